#include "python/native/host.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "python/native/errors.h"

namespace foldsmith::python {
namespace {

nb::object helper(const char* name) { return nb::module_::import_("foldsmith._numpy").attr(name); }

/// Calls visit(in a, in b, bytes) for each run of elements that are neighbours in both.
template <typename Visit>
void for_each_run(const View& a, const View& b, const Visit& visit) {
  size_t rank = a.rank;
  int64_t bytes = a.type->bytes;
  while (rank > 0 && a.byte_stride(rank - 1) == bytes && b.byte_stride(rank - 1) == bytes) {
    bytes *= a.extents[--rank];
  }
  const auto walk = [&](const auto& self, size_t axis, char* in_a, char* in_b) -> void {
    if (axis == rank) return visit(in_a, in_b, bytes);
    for (int64_t i = 0; i < a.extents[axis]; ++i) {
      self(self, axis + 1, in_a + i * a.byte_stride(axis), in_b + i * b.byte_stride(axis));
    }
  };
  walk(walk, 0, a.data, b.data);
}

void copy_elements(const View& to, const View& from) {
  for_each_run(to, from, [](char* a, const char* b, size_t bytes) { std::memcpy(a, b, bytes); });
}

bool have_equal_elements(const View& first, const View& second) {
  bool are_equal = true;
  for_each_run(first, second, [&](const char* a, const char* b, size_t bytes) {
    are_equal = are_equal && std::memcmp(a, b, bytes) == 0;
  });
  return are_equal;
}

/// The host's twin of all that a device array reaches.
struct Mirror {
  explicit Mirror(const View& device) : bytes(device.reach().bytes), view(device) {
    view.data = bytes.data() - device.reach().first;
  }

  void swap_bytes() {
    for (auto element = bytes.begin(); element != bytes.end(); element += view.type->bytes) {
      std::reverse(element, element + view.type->bytes);
    }
  }

  std::vector<char> bytes;
  View view;
};

/// Copies on the default stream, since the array's own may be capturing by now.
void read_array(const Array& array, const View& host) {
  const Queue queue{array.block->queue().device};
  const DeviceScope scope(queue.device);
  {
    const nb::gil_scoped_release released;
    array.block->wait_for_writes();
  }
  download(queue, array.view, host);
}

View row_major_at(const char* data, View view) {
  view.data = const_cast<char*>(data);
  view.make_row_major();
  return view;
}

}  // namespace

bool describe_numpy_array(nb::handle array, View& view) {
  if (nb::hasattr(array, "mask")) wrong_type("is a masked array, whose mask a kernel cannot see");
  const nb::object dtype = array.attr("dtype");
  view.type = &element_type(nb::cast<nb::str>(dtype.attr("name")).c_str());
  view.is_byte_swapped = !nb::cast<bool>(dtype.attr("isnative"));
  view.has_byte_strides = true;
  read_sizes(array.attr("shape"), array.attr("strides"), view);
  view.data = reinterpret_cast<char*>(nb::cast<uintptr_t>(array.attr("ctypes").attr("data")));
  return nb::cast<bool>(array.attr("flags").attr("writeable"));
}

nb::object make_numpy_array(View& view) {
  nb::object array = helper("empty")(view.type->numpy_name, to_tuple(view.shape()),
                                     to_tuple(view.steps()), view.reach().bytes);
  view.data = reinterpret_cast<char*>(nb::cast<uintptr_t>(array.attr("ctypes").attr("data")));
  return array;
}

void upload(const Queue& queue, const View& host, const View& device) {
  if (host.is_empty()) return;
  const nb::gil_scoped_release released;
  Mirror mirror(device);
  copy_elements(mirror.view, host);
  if (!device.has_elements_apart() && !have_equal_elements(mirror.view, host)) {
    refuse_unequal_elements(device);
  }
  if (host.is_byte_swapped) mirror.swap_bytes();
  queue.copy(device.data + device.reach().first, mirror.bytes.data(), mirror.bytes.size(),
             runtime::kHipHostToDevice);
}

void download(const Queue& queue, const View& device, const View& host) {
  if (host.is_empty()) return;
  const nb::gil_scoped_release released;
  Mirror mirror(device);
  queue.copy(mirror.bytes.data(), device.data + device.reach().first, mirror.bytes.size(),
             runtime::kHipDeviceToHost);
  if (host.is_byte_swapped) mirror.swap_bytes();
  copy_elements(host, mirror.view);
}

Array copy_to_device(int device, const View& host, const View& placed) {
  const Queue queue{device};
  const DeviceScope scope(device);
  Array array{placed};
  array.block = allocate(queue, array.view);
  upload(queue, host, array.view);
  array.block->settle();
  return array;
}

nb::object to_numpy(const Array& array) {
  View host = array.view;
  host.make_strides_positive();
  nb::object result = make_numpy_array(host);
  read_array(array, host);
  return result;
}

nb::bytes to_bytes(const Array& array) {
  std::vector<char> values(array.view.count() * array.view.type->bytes);
  read_array(array, row_major_at(values.data(), array.view));
  return nb::bytes(values.data(), values.size());
}

Array from_bytes(int device, const nb::bytes& values, const View& placed) {
  if (std::ranges::any_of(placed.shape(), [](int64_t extent) { return extent < 0; }) ||
      static_cast<int64_t>(values.size()) != product(placed.count(), placed.type->bytes)) {
    wrong_value("has values that do not fill its shape");
  }
  return copy_to_device(device, row_major_at(values.c_str(), placed), placed);
}

}  // namespace foldsmith::python
