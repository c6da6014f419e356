#include "python/native/launcher.h"

#include <algorithm>

#include "python/native/call.h"
#include "python/native/errors.h"
#include "python/native/host.h"
#include "python/native/ordering.h"

namespace foldsmith::python {
namespace {

bool has_gaps(const View& view) { return view.reach().bytes != view.count() * view.type->bytes; }

/// Whether a copy with the strides of `placed` holds `view`, whatever its values.
bool surely_holds(const View& placed, const View& view) {
  for (size_t axis = 0; axis < view.rank; ++axis) {
    if (view.extents[axis] > 1 && placed.strides[axis] == 0 && view.strides[axis] != 0)
      return false;
  }
  return placed.has_nested_strides();
}

/// Gives a call's checked arguments their memory, launches, and makes the results.
class Run {
 public:
  Run(Call& call, const Ordering& ordering)
      : call_(call), operands_(call.operands), ordering_(ordering), queue_(ordering.queue()) {}

  nb::object operator()() {
    provide_memory();
    tell_autograd();
    launch();
    return results();
  }

 private:
  bool is_partly_written(size_t operand) const {
    return call_.is_output(operand) && call_.launcher.is_partly_written[operand - call_.inputs];
  }

  void provide_memory() {
    // This refuses what the loader would, before any memory is spent on it.
    call_.subject = nullptr;
    call_.launcher.library->prepare_for_devices();
    size_t workspace_bytes = 0;
    check(foldsmith_workspace_size(call_.kernel, call_.dims->values().data(),
                                   call_.dims->values().size(), &workspace_bytes));
    ordering_.enter();  // It may draw the queue into a capture, which allocation must know of.
    for (size_t i = 0; i < operands_.size(); ++i) {
      Operand& operand = operands_[i];
      call_.look_at(i);
      if (operand.ours != nullptr) {
        operand.ours->block->prepare_for(queue_, call_.is_output(i));
        if (call_.is_output(i)) operand.ours->stream_owner = nb::borrow(ordering_.stream_owner());
      }
      if (operand.is_in_place || (!call_.is_output(i) && !operand.is_given())) continue;
      call_.dims->place(call_.array_of(i), operand.placed);
      if (operand.is_on_device()) {
        allocate_on_device(operand);
        fill_tensor(operand.made, operand.placed, operand.plain);
        if (!surely_holds(operand.placed, operand.view) &&
            !tensor_holds(operand.made, operand.placed, operand.plain)) {
          refuse_unequal_elements(operand.placed);
        }
      } else if (operand.is_on_host() || call_.first_on_device == nullptr) {
        stage(i);
      } else {
        allocate_on_device(operand);
      }
    }
    call_.subject = nullptr;
    workspace_.placed.type = &element_type(FOLDSMITH_U8);
    workspace_.placed.rank = 1;
    workspace_.placed.extents[0] = static_cast<int64_t>(workspace_bytes);
    workspace_.placed.strides[0] = 1;
    if (workspace_bytes > 0) allocate_on_device(workspace_);
  }

  void allocate_on_device(Operand& operand) {
    if (call_.device_tensor) {
      operand.made = make_tensor(call_.device_tensor, operand.placed);
    } else {
      operand.block = allocate(queue_, operand.placed);
    }
  }

  /// For an array on the host, or a result that will be.
  void stage(size_t i) {
    Operand& operand = operands_[i];
    if (queue_.is_capturing())
      wrong_value("is on the CPU, which a stream capture cannot copy from");
    operand.block = allocate(queue_, operand.placed);
    if (operand.is_given()) {
      if (!call_.is_output(i) || is_partly_written(i)) upload(queue_, operand.view, operand.placed);
      return;
    }
    View& result = operand.view = operand.placed;
    result.make_strides_positive();
    operand.made =
        call_.any_tensor ? make_tensor(call_.any_tensor, result) : Tensor{make_numpy_array(result)};
    if (has_gaps(result)) std::fill_n(result.data, result.reach().bytes, 0);
  }

  /// It comes before the launch, since PyTorch refuses to let some tensors be written.
  void tell_autograd() {
    if (!call_.any_tensor) return;
    const size_t count = operands_.size() + call_.signature->scalar_count;
    const auto may_be_source = [&](size_t i) {
      if (i < operands_.size()) return !call_.is_output(i) && operands_[i].is_tensor();
      const nb::handle scalar = call_.arguments[i];
      return !PyFloat_CheckExact(scalar.ptr()) && !PyLong_CheckExact(scalar.ptr());
    };
    // Mostly there is nothing to tell, and finding that out here is quicker than in Python.
    bool has_news =
        std::ranges::any_of(operands_.subspan(call_.inputs), &Operand::is_tensor) || is_watched();
    for (size_t i = 0; i < count && !has_news; ++i) {
      has_news = may_be_source(i) && needs_gradient(call_.arguments[i]);
    }
    if (!has_news) return;
    nb::list outputs;
    nb::list sources;
    for (size_t i = 0; i < count; ++i) {
      if (may_be_source(i)) sources.append(call_.arguments[i]);
    }
    for (const Operand& output : operands_.subspan(call_.inputs)) {
      if (output.is_tensor()) outputs.append(output.given);
      if (output.made.object) outputs.append(output.made.object);
    }
    record_writes(call_.launcher.name, outputs, sources);
  }

  void launch() {
    std::array<void*, 3 * runtime::kMaxParameters> pointers;
    for (size_t i = 0; i < operands_.size(); ++i) {
      pointers[i] = (operands_[i].is_in_place ? operands_[i].view : operands_[i].placed).data;
    }
    void** scalars = &pointers[operands_.size()];
    for (size_t i = 0; i < call_.signature->scalar_count; ++i) scalars[i] = &call_.scalars[i];
    const foldsmith_arguments given = {pointers.data(),
                                       call_.inputs,
                                       &pointers[call_.inputs],
                                       call_.signature->output_count,
                                       call_.dims->values().data(),
                                       call_.dims->values().size(),
                                       scalars,
                                       call_.signature->scalar_count,
                                       workspace_.placed.data,
                                       static_cast<size_t>(workspace_.placed.count())};
    const nb::gil_scoped_release released;  // A launch waits while the device's queue is full.
    if (call_.device_tensor)
      ordering_.enter();  // PyTorch's copies and memory belong to its stream.
    for (size_t i = call_.inputs; i < operands_.size(); ++i) {
      // Subscripts may repeat, and segments overlap.
      const View& written = operands_[i].is_in_place ? operands_[i].view : operands_[i].placed;
      if (is_partly_written(i) && written.count() > 0) allow_conflicts(written.data);
      // New memory must not show what it held before.
      const View& placed = operands_[i].placed;
      if (operands_[i].is_given() || !(is_partly_written(i) || has_gaps(placed))) continue;
      queue_.clear(placed.data + placed.reach().first, placed.reach().bytes);
    }
    check(foldsmith_launch(call_.kernel, &given, queue_.stream));
    ordering_.leave();
  }

  nb::object result(Operand& output) const {
    if (output.is_in_place) return nb::borrow(output.given);
    if (output.is_given() || call_.first_on_device == nullptr) {
      download(queue_, output.placed, output.view);
      return output.is_given() ? nb::borrow(output.given) : output.made.object;
    }
    if (output.block) {
      return nb::cast(
          Array{output.placed, std::move(output.block), nb::borrow(ordering_.stream_owner())});
    }
    undo_reversal(output.made, output.placed);
    return output.made.object;
  }

  nb::object results() {
    if (call_.signature->output_count == 1) return result(operands_.back());
    nb::list list;
    for (size_t i = call_.inputs; i < operands_.size(); ++i) list.append(result(operands_[i]));
    return list;
  }

  Call& call_;
  std::span<Operand> operands_;
  const Ordering& ordering_;
  const Queue& queue_;
  Operand workspace_;
};

}  // namespace

nb::object Launcher::call(const nb::args& arguments) const {
  if (arguments.size() != parameters.size()) throw nb::type_error("wrong number of arguments");
  Call call(*this, arguments);
  bool is_checked = false;
  try {
    const int device = call.inspect_arrays();
    const Ordering ordering(device, call.named_stream(), call.operands);
    call.subject = call.first_on_device;
    const DeviceScope scope(device);
    call.check(ordering);
    is_checked = true;
    return Run(call, ordering)();
  } catch (const Mismatch& mismatch) {
    const std::string subject = call.subject == nullptr ? "the workspace" : call.subject;
    throw Mismatch(mismatch.kind, name + ": " + subject + " " + mismatch.what());
  } catch (nb::python_error& error) {
    // Later exceptions, such as PyTorch's for a full device, are no argument's fault.
    if (is_checked || call.subject == nullptr || !error.matches(PyExc_Exception) ||
        error.matches(PyExc_MemoryError)) {
      throw;
    }
    nb::raise_from(error, PyExc_ValueError, "%s: %s cannot be used: %S", name.c_str(), call.subject,
                   error.value().ptr());
  }
}

}  // namespace foldsmith::python
