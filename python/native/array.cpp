#include "python/native/array.h"

#include <type_traits>

#include "python/native/errors.h"

namespace foldsmith::python {
namespace {

/// hipStreamLegacy and hipStreamPerThread.
constexpr uintptr_t kLegacyStream = 1;
constexpr uintptr_t kPerThreadStream = 2;

template <typename Managed>
constexpr const char* kCapsuleName =
    std::is_same_v<Managed, DLManagedTensor> ? "dltensor" : "dltensor_versioned";

/// Its deleter needs no Python, so a consumer may call it from any thread.
template <typename Managed>
struct Export {
  explicit Export(const Array& array) : view(array.view), block(array.block) {}

  View view;
  std::shared_ptr<Block> block;
  Managed managed;
};

template <typename Managed>
nb::object make_capsule(const Array& array) {
  auto made = std::make_unique<Export<Managed>>(array);
  View& view = made->view;
  Managed& managed = made->managed;
  managed.dl_tensor = {.data = view.data,
                       .device = {kDLROCM, array.block->queue().device},
                       .ndim = static_cast<int32_t>(view.rank),
                       .dtype = {view.type->code, static_cast<uint8_t>(view.type->bytes * 8), 1},
                       .shape = view.extents.data(),
                       .strides = view.strides.data()};
  managed.manager_ctx = made.get();
  managed.deleter = [](Managed* self) { delete static_cast<Export<Managed>*>(self->manager_ctx); };
  if constexpr (std::is_same_v<Managed, DLManagedTensorVersioned>) {
    managed.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
    managed.flags = 0;
  }
  // A consumer renames the capsule, and then calls the deleter itself.
  PyObject* capsule = PyCapsule_New(&managed, kCapsuleName<Managed>, [](PyObject* self) {
    if (PyCapsule_IsValid(self, kCapsuleName<Managed>) == 0) return;
    auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(self, kCapsuleName<Managed>));
    unused->deleter(unused);
  });
  if (capsule == nullptr) nb::raise_python_error();
  std::ignore = made.release();
  return nb::steal(capsule);
}

}  // namespace

nb::object export_array(const Array& array, nb::handle stream, nb::handle max_version,
                        nb::handle dl_device, nb::handle copy) {
  const int device = array.block->queue().device;
  if (copy.is(Py_True) ||
      (!dl_device.is_none() && !dl_device.equal(nb::make_tuple(int{kDLROCM}, device)))) {
    throw nb::buffer_error("a foldsmith.Array is exported without a copy; to_numpy() makes one");
  }
  if (int64_t number = 0; nb::try_cast(stream, number) && number == -1) {
    array.block->share();
  } else {
    const DeviceScope scope(device);
    array.block->prepare_for({device, stream.is_none() ? nullptr : stream_of(stream).handle},
                             false);
  }
  const bool is_versioned = !max_version.is_none() && nb::cast<int>(max_version[0]) >= 1;
  return is_versioned ? make_capsule<DLManagedTensorVersioned>(array)
                      : make_capsule<DLManagedTensor>(array);
}

Stream stream_of(nb::handle stream) {
  uintptr_t handle = 0;
  const auto has = [&](const char* name) {
    return nb::try_cast(nb::getattr(stream, name, nb::none()), handle);
  };
  if (!nb::try_cast(stream, handle, false) && !has("cuda_stream") && !has("ptr") &&
      !has("native_handle")) {
    wrong_type("must be a hipStream_t as an integer, or a stream of PyTorch or CuPy");
  }
  return {checked_stream(reinterpret_cast<void*>(handle)), nb::borrow(stream)};
}

void* checked_stream(void* handle) {
  const auto number = reinterpret_cast<uintptr_t>(handle);
  if (number == kPerThreadStream) wrong_value("is hipStreamPerThread, which DLPack cannot name");
  return number == kLegacyStream ? nullptr : handle;
}

nb::tuple to_tuple(std::span<const int64_t> numbers) {
  auto tuple = nb::steal<nb::tuple>(PyTuple_New(std::ssize(numbers)));
  if (!tuple.is_valid()) nb::raise_python_error();
  for (Py_ssize_t i = 0; i < std::ssize(numbers); ++i) {
    PyTuple_SetItem(tuple.ptr(), i, nb::int_(numbers[i]).release().ptr());
  }
  return tuple;
}

void read_sizes(nb::handle shape, nb::handle strides, View& view) {
  view.set_rank(nb::len(shape));
  for (size_t axis = 0; axis < view.rank; ++axis) {
    view.extents[axis] = nb::cast<int64_t>(shape[axis]);
    view.strides[axis] = nb::cast<int64_t>(strides[axis]);
  }
}

}  // namespace foldsmith::python
