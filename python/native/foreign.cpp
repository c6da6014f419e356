#include "python/native/foreign.h"

#include <algorithm>
#include <unordered_map>

#include "python/native/array.h"
#include "python/native/errors.h"

namespace foldsmith::python {
namespace {

/// Made once and never destroyed, since Python is gone by the time static destructors run.
struct State {
  nb::str dlpack{"__dlpack__"};
  nb::str dlpack_device{"__dlpack_device__"};
  nb::tuple version = nb::make_tuple(DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION);
  nb::tuple old_keywords = nb::make_tuple(nb::steal(PyUnicode_InternFromString("stream")));
  nb::tuple keywords =
      nb::make_tuple(old_keywords[0], nb::steal(PyUnicode_InternFromString("max_version")));
  std::unordered_map<PyObject*, Producer> producers;
};

State& state() {
  static auto* const made = new State;
  return *made;
}

template <typename Managed>
Loan take_loan(Managed* managed) {
  return {managed, [](void* pointer) {
            auto* self = static_cast<Managed*>(pointer);
            if (self->deleter != nullptr) self->deleter(self);
          }};
}

void require_amd_gpu(int device_type) {
  if (device_type == kDLROCM) return;
  if (device_type == kDLCPU) {
    wrong_value("is on the CPU, but must be on an AMD GPU, or be a NumPy array");
  }
  wrong_value(std::string("is on ") +
              (device_type == kDLCUDA ? "a CUDA device"
                                      : "DLPack's device type " + std::to_string(device_type)) +
              ", but must be on an AMD GPU");
}

void read_tensor(const DLTensor& tensor, const Queue& queue, View& view) {
  require_amd_gpu(tensor.device.device_type);
  require_device(tensor.device.device_id, queue);
  view.type = &element_type(tensor.dtype);
  view.data = static_cast<char*>(tensor.data) + tensor.byte_offset;
  view.set_rank(tensor.ndim);
  std::copy_n(tensor.shape, view.rank, view.extents.begin());
  if (tensor.strides == nullptr) return view.make_row_major();
  std::copy_n(tensor.strides, view.rank, view.strides.begin());
}

Loan read_versioned(DLManagedTensorVersioned* managed, const Queue& queue, bool is_written,
                    View& view) {
  Loan loan = take_loan(managed);
  if (managed->version.major != DLPACK_MAJOR_VERSION) {
    wrong_type("comes in version " + std::to_string(managed->version.major) + " of DLPack");
  }
  if (is_written &&
      (managed->flags & (DLPACK_FLAG_BITMASK_READ_ONLY | DLPACK_FLAG_BITMASK_IS_COPIED)) != 0) {
    wrong_value("is read-only");
  }
  read_tensor(managed->dl_tensor, queue, view);
  return loan;
}

const DLPackExchangeAPI* find_exchange_api(nb::handle type) {
  constexpr const char* kName = "dlpack_exchange_api";
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), kName) == 0) return nullptr;
  auto* header = static_cast<DLPackExchangeAPIHeader*>(PyCapsule_GetPointer(capsule.ptr(), kName));
  while (header != nullptr && header->version.major != DLPACK_MAJOR_VERSION) {
    header = header->prev_api;
  }
  return reinterpret_cast<const DLPackExchangeAPI*>(header);
}

}  // namespace

Producer::Producer(nb::handle type) : type_(nb::borrow(type)), exchange_(find_exchange_api(type)) {
  const nb::module_ frameworks = nb::module_::import_("foldsmith._frameworks");
  is_numpy_ = nb::cast<bool>(frameworks.attr("is_numpy")(type));
  stream_finder_ = frameworks.attr("stream_finder")(type);
}

Producer& Producer::of(nb::handle array) {
  auto& known = state().producers;
  const nb::handle type = array.type();
  if (const auto found = known.find(type.ptr()); found != known.end()) return found->second;
  Producer producer(type);
  if (!producer.is_numpy_ && !nb::hasattr(array, state().dlpack)) {
    wrong_type(std::string("is of type ") + nb::type_name(type).c_str() +
               ", but must be a NumPy array or have __dlpack__");
  }
  return known.emplace(type.ptr(), std::move(producer)).first->second;
}

int Producer::device_of(nb::handle array) {
  const nb::object device = array.attr(state().dlpack_device)();
  require_amd_gpu(nb::cast<int>(nb::int_(device[0])));
  return nb::cast<int>(device[1]);
}

std::optional<void*> Producer::current_stream(int device) const {
  if (exchange_ != nullptr) {
    void* stream = nullptr;
    if (exchange_->current_work_stream(kDLROCM, device, &stream) != 0) nb::raise_python_error();
    return stream_of(nb::int_(reinterpret_cast<uintptr_t>(stream)));
  }
  if (stream_finder_.is_none()) return std::nullopt;
  return stream_of(stream_finder_(device));
}

nb::object Producer::request_capsule(nb::handle array, const Queue& queue) {
  const nb::int_ stream(reinterpret_cast<uintptr_t>(queue.stream));
  const auto call = [&](nb::handle keywords) {
    PyObject* arguments[] = {array.ptr(), stream.ptr(), state().version.ptr()};
    return PyObject_VectorcallMethod(state().dlpack.ptr(), arguments, 1, keywords.ptr());
  };
  PyObject* capsule = call(takes_max_version_ ? state().keywords : state().old_keywords);
  if (capsule == nullptr && takes_max_version_ && PyErr_ExceptionMatches(PyExc_TypeError) != 0) {
    PyErr_Clear();  // So the standard tells a producer from before DLPack 1.
    capsule = call(state().old_keywords);
    takes_max_version_ = capsule == nullptr;
  }
  if (capsule == nullptr) nb::raise_python_error();
  return nb::steal(capsule);
}

Loan Producer::borrow(nb::handle array, const Queue& queue, bool is_current, bool is_written,
                      View& view) {
  if (exchange_ != nullptr && is_current) {
    DLManagedTensorVersioned* managed = nullptr;
    if (exchange_->managed_tensor_from_py_object_no_sync(array.ptr(), &managed) != 0) {
      nb::raise_python_error();
    }
    return read_versioned(managed, queue, is_written, view);
  }
  // A producer on another device would take the stream for one of its own.
  require_device(device_of(array), queue);
  const nb::object capsule = request_capsule(array, queue);
  const auto consume = [&](const char* name, const char* used_name) -> void* {
    if (PyCapsule_IsValid(capsule.ptr(), name) == 0) return nullptr;
    void* managed = PyCapsule_GetPointer(capsule.ptr(), name);
    PyCapsule_SetName(capsule.ptr(), used_name);
    return managed;
  };
  if (void* managed = consume("dltensor_versioned", "used_dltensor_versioned")) {
    return read_versioned(static_cast<DLManagedTensorVersioned*>(managed), queue, is_written, view);
  }
  auto* managed = static_cast<DLManagedTensor*>(consume("dltensor", "used_dltensor"));
  if (managed == nullptr) wrong_type("has a __dlpack__ that gives no fresh DLPack capsule");
  Loan loan = take_loan(managed);
  read_tensor(managed->dl_tensor, queue, view);
  return loan;
}

void require_device(int device, const Queue& queue) {
  if (device == queue.device) return;
  wrong_value("is on device " + std::to_string(device) +
              ", but the arrays before it are on device " + std::to_string(queue.device));
}

}  // namespace foldsmith::python
