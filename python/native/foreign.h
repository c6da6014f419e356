#pragma once

#include <dlpack/dlpack.h>
#include <nanobind/nanobind.h>

#include <memory>
#include <optional>

#include "python/native/array.h"

// Arrays of other libraries, through DLPack. All of this needs the GIL.

namespace foldsmith::python {

/// Stands for the host where a device's number is expected.
constexpr int kHost = -1;

/// Keeps another library's array alive, and describes it.
struct Loan {
  std::unique_ptr<void, void (*)(void*)> managed{nullptr, nullptr};
  const DLTensor* tensor = nullptr;
  const ElementType* type = nullptr;  ///< Unless it is null, this overrules the tensor's.
  bool is_writable = true;

  /// These throw Mismatch if no kernel can take the array.
  int device() const;
  void describe(View& view) const;
};

/// What is known of a Python type that is given as an array.
class Producer {
 public:
  /// Throws Mismatch if it is no array.
  static Producer& of(nb::handle array);

  bool is_numpy() const { return is_numpy_; }
  bool is_torch() const { return is_torch_; }
  bool is_immutable() const { return is_immutable_; }

  /// Whether only `__dlpack__` leads to its arrays, which must be told the stream of one that is on
  /// a device.
  bool needs_stream() const { return exchange_ == nullptr && export_.is_none(); }

  /// Asks `__dlpack_device__`. Throws Mismatch unless it is the host or an AMD GPU.
  static int device_of(nb::handle array);

  /// The stream that the library is working on, if it tells.
  std::optional<Stream> current_stream(int device) const;

  /// If it needs_stream(), later work on `stream` is ordered after the array's producer.
  Loan borrow(nb::handle array, std::optional<void*> stream);

 private:
  explicit Producer(nb::handle type);
  nb::object request_capsule(nb::handle array, std::optional<void*> stream);

  nb::object type_;  ///< Kept alive, so that no other type takes its address.
  bool is_numpy_ = false;
  bool is_torch_ = false;
  bool is_immutable_ = false;
  const DLPackExchangeAPI* exchange_ = nullptr;
  nb::object export_;
  nb::object stream_finder_;
  bool takes_max_version_ = true;
};

}  // namespace foldsmith::python
