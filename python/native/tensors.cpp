#include "python/native/tensors.h"

#include <algorithm>
#include <unordered_map>

#include "python/native/array.h"

namespace foldsmith::python {
namespace {

/// Made once a tensor has been seen, and never destroyed, since Python is gone by then.
struct Torch {
  nb::module_ module = nb::module_::import_("torch");
  nb::module_ helpers = nb::module_::import_("foldsmith._tensors");
  nb::module_ autograd = nb::module_::import_("foldsmith._autograd");
  nb::object forward_mode = module.attr("autograd").attr("forward_ad");
  nb::object is_grad_enabled = module.attr("is_grad_enabled");
  nb::object is_tracing = module.attr("_C").attr("_is_tracing");
  nb::object count_modes = module.attr("_C").attr("_len_torch_dispatch_stack");
  nb::object forward_level = interned("_current_level");
  nb::object is_neg = interned("is_neg");
  nb::object requires_grad = interned("requires_grad");
  nb::object new_empty_strided = interned("new_empty_strided");
  nb::tuple dtype_keyword = nb::make_tuple(interned("dtype"));
  std::unordered_map<const ElementType*, nb::object> dtypes;

  nb::handle dtype(const ElementType& type) {
    if (const auto found = dtypes.find(&type); found != dtypes.end()) return found->second;
    const nb::object named = module.attr(type.numpy_name);
    return dtypes[&type] = named;
  }
};

Torch& torch() {
  // An import lets other threads run, so C++'s lock on a static's initialiser would deadlock.
  static Torch* made = nullptr;
  if (made == nullptr) made = new Torch;
  return *made;
}

}  // namespace

Tensor make_tensor(nb::handle like, View& view) {
  View forwards = view;
  forwards.make_strides_positive();
  const Reach reach = view.reach();
  const nb::tuple shape = to_tuple(view.shape());
  const nb::tuple strides = to_tuple(forwards.steps());
  PyObject* arguments[] = {like.ptr(), shape.ptr(), strides.ptr(), torch().dtype(*view.type).ptr()};
  Tensor tensor{nb::steal(PyObject_VectorcallMethod(torch().new_empty_strided.ptr(), arguments, 3,
                                                    torch().dtype_keyword.ptr()))};
  if (!tensor.object.is_valid()) nb::raise_python_error();
  tensor.loan = Producer::of(tensor.object).borrow(tensor.object, std::nullopt);
  tensor.loan.describe(forwards);  // One of PyTorch's modes may have made it without memory.
  view.data = forwards.data - reach.first;
  return tensor;
}

void fill_tensor(const Tensor& tensor, const View& view, nb::handle source) {
  torch().helpers.attr("fill")(tensor.object, to_tuple(view.steps()), source);
}

bool tensor_holds(const Tensor& tensor, const View& view, nb::handle source) {
  return torch().helpers.attr("holds")(tensor.object, to_tuple(view.steps()), source).is(Py_True);
}

void undo_reversal(const Tensor& tensor, const View& view) {
  if (std::ranges::any_of(view.steps(), [](int64_t stride) { return stride < 0; })) {
    fill_tensor(tensor, view, tensor.object);
  }
}

bool is_negated(nb::handle tensor) { return tensor.attr(torch().is_neg)().is(Py_True); }

bool needs_gradient(nb::handle value) {
  return nb::getattr(value, torch().requires_grad, Py_False).is(Py_True) &&
         torch().is_grad_enabled().is(Py_True);
}

bool is_watched() {
  const Torch& names = torch();
  return nb::cast<int>(names.forward_mode.attr(names.forward_level)) >= 0 ||
         names.is_tracing().is(Py_True) || nb::cast<int>(names.count_modes()) > 0;
}

void record_writes(const std::string& kernel, const nb::list& outputs, const nb::list& sources) {
  torch().helpers.attr("refuse_traces")(kernel.c_str());
  torch().autograd.attr("record_writes")(kernel.c_str(), outputs, sources);
}

}  // namespace foldsmith::python
