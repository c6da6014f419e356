#pragma once

#include <dlpack/dlpack.h>
#include <nanobind/nanobind.h>

#include <memory>
#include <optional>
#include <vector>

#include "python/native/hip.h"
#include "python/native/view.h"

// Arrays of other libraries, through DLPack. All of this needs the GIL.

namespace foldsmith::python {

namespace nb = nanobind;

/// Keeps another library's array alive.
using Loan = std::unique_ptr<void, void (*)(void*)>;

/// What is known of a Python type that is given as an array.
class Producer {
 public:
  /// Throws Mismatch if it is no array.
  static Producer& of(nb::handle array);

  bool is_numpy() const { return is_numpy_; }

  /// Throws Mismatch unless it is an AMD GPU.
  static int device_of(nb::handle array);

  /// The stream that the array's library is working on, if it tells.
  std::optional<void*> current_stream(int device) const;

  /// Fills `view`, and orders the queue's later work after the array's producer. `is_current` says
  /// that the queue is the one that current_stream() gives.
  Loan borrow(nb::handle array, const Queue& queue, bool is_current, bool is_written, View& view);

 private:
  explicit Producer(nb::handle type);
  nb::object request_capsule(nb::handle array, const Queue& queue);

  nb::object type_;  ///< Kept alive, so that no other type takes its address.
  bool is_numpy_ = false;
  const DLPackExchangeAPI* exchange_ = nullptr;
  nb::object stream_finder_;
  bool takes_max_version_ = true;
};

/// Throws Mismatch unless an array on `device` can be used in the queue.
void require_device(int device, const Queue& queue);

}  // namespace foldsmith::python
