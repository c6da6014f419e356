#include "python/native/host.h"

#include "python/native/errors.h"

namespace foldsmith::python {
namespace {

nb::object helper(const char* name) { return nb::module_::import_("foldsmith._numpy").attr(name); }

}  // namespace

void describe_host_array(nb::handle array, bool is_written, View& view) {
  view.type = &element_type(nb::cast<nb::str>(array.attr("dtype").attr("name")).c_str());
  const nb::object shape = array.attr("shape");
  view.set_rank(nb::len(shape));
  for (size_t axis = 0; axis < view.rank; ++axis)
    view.extents[axis] = nb::cast<int64_t>(shape[axis]);
  if (nb::hasattr(array, "mask")) wrong_type("is a masked array, whose mask a kernel cannot see");
  if (is_written && !nb::cast<bool>(helper("is_writable")(array))) wrong_value("is read-only");
}

Array upload(const Queue& queue, nb::handle array, const View& placed) {
  if (queue.is_capturing()) wrong_value("is a NumPy array, which a stream capture cannot copy");
  Array copy = allocate_array(queue, placed);
  const Reach reach = placed.reach();
  const nb::object packed =
      helper("pack")(array, to_tuple(placed.steps()), reach.first, reach.count);
  if (packed.is_none()) {
    wrong_value("has elements that differ where the kernel's strides, " + to_text(placed.steps()) +
                ", read the same one");
  }
  const auto bytes = nb::cast<nb::bytearray>(packed);
  const void* from = bytes.data();
  const size_t size = bytes.size();
  {
    const nb::gil_scoped_release released;
    queue.copy(copy.block->data(), from, size, runtime::kHipHostToDevice);
  }
  copy.block->settle();
  return copy;
}

nb::object download(const Array& array, nb::handle destination) {
  const View& view = array.view;
  const Reach reach = view.reach();
  const size_t size = reach.count * view.type->bytes;
  nb::bytearray bytes(nullptr, size);
  void* to = bytes.data();
  const Queue queue = array.block->queue();
  {
    const nb::gil_scoped_release released;
    const DeviceScope scope(queue.device);
    // Whoever it was exported to may have written it on a stream of their own.
    if (array.block->is_shared()) check_hip(hip().device_synchronize(), "hipDeviceSynchronize");
    queue.copy(to, array.block->data(), size, runtime::kHipDeviceToHost);
  }
  return helper("unpack")(bytes, view.type->numpy_name, to_tuple(view.shape()),
                          to_tuple(view.steps()), reach.first, destination);
}

}  // namespace foldsmith::python
