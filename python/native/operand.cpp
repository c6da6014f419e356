#include "python/native/operand.h"

#include "python/native/errors.h"
#include "python/native/host.h"

namespace foldsmith::python {
namespace {

void take(Operand& operand, std::optional<void*> stream, bool is_written) {
  operand.loan = operand.producer->borrow(operand.plain, stream);
  if (is_written && !operand.loan.is_writable) wrong_value("is read-only");
  operand.device = operand.loan.device();
  operand.loan.describe(operand.view);
}

}  // namespace

void Operand::inspect(nb::handle argument, bool is_written) {
  given = argument;
  plain = nb::borrow(argument);
  if (nb::isinstance<Array>(argument)) {
    ours = nb::inst_ptr<Array>(argument);
    device = ours->block->queue().device;
    view = ours->view;
    return;
  }
  producer = &Producer::of(argument);
  if (is_written && producer->is_immutable()) {
    wrong_value("is immutable; leave it out, and the call makes a new array");
  }
  if (producer->is_numpy()) {
    plain = nb::module_::import_("numpy").attr("asanyarray")(argument);  // For NumPy's scalars.
    const bool is_writable = describe_numpy_array(plain, view) && plain.is(argument);
    if (is_written && !is_writable) wrong_value("is read-only");
    return;
  }
  if (is_tensor() && is_negated(argument)) {
    if (is_written) wrong_value("is a negated view, which a kernel cannot write");
    plain = argument.attr("resolve_neg")();
  }
  if (producer->needs_stream()) device = Producer::device_of(argument);
  if (!is_on_device()) take(*this, std::nullopt, is_written);
}

void Operand::borrow_for(void* stream, bool is_written) {
  if (loan.tensor == nullptr) take(*this, stream, is_written);
}

}  // namespace foldsmith::python
