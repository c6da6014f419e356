#pragma once

#include "python/native/foreign.h"
#include "python/native/tensors.h"

namespace foldsmith::python {

/// An input or an output of one call.
struct Operand {
  // NOLINTNEXTLINE(modernize-use-equals-default): that would clear the views in every call.
  Operand() {}

  /// Finds what the argument is and where, and its view unless that needs a stream. This and the
  /// next throw Mismatch.
  void inspect(nb::handle argument, bool is_written);
  /// Finds the view, if inspect() could not. Later work on `stream` comes after the array's
  /// producer.
  void borrow_for(void* stream, bool is_written);

  bool is_given() const { return given.is_valid(); }
  bool is_on_host() const { return is_given() && device == kHost; }
  bool is_on_device() const { return device != kHost; }
  bool is_tensor() const { return producer != nullptr && producer->is_torch(); }

  // What the caller gave.
  nb::handle given;
  Array* ours = nullptr;
  Producer* producer = nullptr;
  int device = kHost;
  nb::object plain;  ///< An array with the values of `given` in its memory, mostly that itself.
  Loan loan;
  View view;  ///< Of `plain`, or of a result that is made on the host.

  // What the kernel gets in its place, unless it takes the caller's memory.
  bool is_in_place = false;
  View placed;
  std::shared_ptr<Block> block;
  Tensor made;  ///< Or a result that is made on the host, which may be a NumPy array.
};

}  // namespace foldsmith::python
