#include "python/native/foreign.h"

#include <algorithm>
#include <unordered_map>

#include "python/native/errors.h"

namespace foldsmith::python {
namespace {

/// Made once and never destroyed, since Python is gone by the time static destructors run.
struct State {
  nb::object dlpack = interned("__dlpack__");
  nb::object dlpack_device = interned("__dlpack_device__");
  nb::tuple version = nb::make_tuple(DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION);
  nb::tuple old_keywords = nb::make_tuple(interned("stream"));
  nb::tuple keywords = nb::make_tuple(old_keywords[0], interned("max_version"));
  std::unordered_map<PyObject*, Producer> producers;
};

State& state() {
  static auto* const made = new State;
  return *made;
}

template <typename Managed>
Loan take_loan(Managed* managed) {
  const auto give_back = [](void* pointer) {
    auto* self = static_cast<Managed*>(pointer);
    if (self->deleter != nullptr) self->deleter(self);
  };
  return {{managed, give_back}, &managed->dl_tensor};
}

Loan take_versioned_loan(DLManagedTensorVersioned* managed) {
  Loan loan = take_loan(managed);
  if (managed->version.major != DLPACK_MAJOR_VERSION) {
    wrong_type("comes in version " + std::to_string(managed->version.major) + " of DLPack");
  }
  loan.is_writable =
      (managed->flags & (DLPACK_FLAG_BITMASK_READ_ONLY | DLPACK_FLAG_BITMASK_IS_COPIED)) == 0;
  return loan;
}

Loan consume_capsule(nb::handle capsule) {
  const auto consume = [&](const char* name, const char* used_name) -> void* {
    if (PyCapsule_IsValid(capsule.ptr(), name) == 0) return nullptr;
    void* managed = PyCapsule_GetPointer(capsule.ptr(), name);
    PyCapsule_SetName(capsule.ptr(), used_name);
    return managed;
  };
  if (void* managed = consume("dltensor_versioned", "used_dltensor_versioned")) {
    return take_versioned_loan(static_cast<DLManagedTensorVersioned*>(managed));
  }
  auto* managed = static_cast<DLManagedTensor*>(consume("dltensor", "used_dltensor"));
  if (managed == nullptr) wrong_type("has a __dlpack__ that gives no fresh DLPack capsule");
  return take_loan(managed);
}

int device_number(int type, int number) {
  if (type == kDLROCM) return number;
  // The last two are pinned memory.
  if (type == kDLCPU || type == kDLROCMHost || type == kDLCUDAHost) return kHost;
  wrong_value(std::string("is on ") +
              (type == kDLCUDA ? "a CUDA device" : "DLPack's device type " + std::to_string(type)) +
              ", but must be on an AMD GPU or the CPU");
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

int Loan::device() const {
  return device_number(tensor->device.device_type, tensor->device.device_id);
}

void Loan::describe(View& view) const {
  view.type = type != nullptr ? type : &element_type(tensor->dtype);
  view.data = static_cast<char*>(tensor->data) + tensor->byte_offset;
  view.set_rank(tensor->ndim);
  std::copy_n(tensor->shape, view.rank, view.extents.begin());
  if (tensor->strides == nullptr) {
    view.make_row_major();
  } else {
    std::copy_n(tensor->strides, view.rank, view.strides.begin());
  }
  if (tensor->data == nullptr && !view.is_empty()) wrong_value("has no memory of its own");
}

Producer::Producer(nb::handle type) : type_(nb::borrow(type)), exchange_(find_exchange_api(type)) {
  const nb::object traits =
      nb::module_::import_("foldsmith._frameworks").attr("traits_of")(type, exchange_ != nullptr);
  is_numpy_ = nb::cast<bool>(traits.attr("is_numpy"));
  is_torch_ = nb::cast<bool>(traits.attr("is_torch"));
  is_immutable_ = nb::cast<bool>(traits.attr("is_immutable"));
  export_ = traits.attr("export");
  stream_finder_ = traits.attr("current_stream");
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
  return device_number(nb::cast<int>(nb::int_(device[0])), nb::cast<int>(device[1]));
}

std::optional<Stream> Producer::current_stream(int device) const {
  if (!stream_finder_.is_none()) return stream_of(stream_finder_(device));
  if (exchange_ == nullptr) return std::nullopt;
  void* stream = nullptr;
  if (exchange_->current_work_stream(kDLROCM, device, &stream) != 0) nb::raise_python_error();
  return Stream{checked_stream(stream)};
}

nb::object Producer::request_capsule(nb::handle array, std::optional<void*> stream) {
  const nb::object number = stream ? nb::cast(reinterpret_cast<uintptr_t>(*stream)) : nb::none();
  const auto call = [&](nb::handle keywords) {
    PyObject* arguments[] = {array.ptr(), number.ptr(), state().version.ptr()};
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

Loan Producer::borrow(nb::handle array, std::optional<void*> stream) {
  if (exchange_ != nullptr) {
    DLManagedTensorVersioned* managed = nullptr;
    if (exchange_->managed_tensor_from_py_object_no_sync(array.ptr(), &managed) != 0) {
      nb::raise_python_error();
    }
    return take_versioned_loan(managed);
  }
  if (export_.is_none()) return consume_capsule(request_capsule(array, stream));
  const nb::object exported = export_(array);
  Loan loan = consume_capsule(exported[0]);
  loan.type = &element_type(nb::cast<nb::str>(exported[1]).c_str());
  return loan;
}

}  // namespace foldsmith::python
