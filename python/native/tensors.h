#pragma once

#include "python/native/foreign.h"

// What a call asks of PyTorch. It all goes through Python, so one build serves every release.

namespace foldsmith::python {

/// A tensor of the call's own, which stays alive and in place as long as this does.
struct Tensor {
  nb::object object;
  Loan loan;
};

/// A tensor on the device of `like`, from PyTorch's allocator, for the type, shape and strides of
/// `view`, which gets its address. A tensor's strides cannot be negative, so it sees those axes
/// reversed.
Tensor make_tensor(nb::handle like, View& view);

/// These work on PyTorch's current stream, with a tensor that make_tensor() gave for `view`.
void fill_tensor(const Tensor& tensor, const View& view, nb::handle source);
/// It waits for the device.
bool tensor_holds(const Tensor& tensor, const View& view, nb::handle source);
void undo_reversal(const Tensor& tensor, const View& view);

/// Whether the tensor's values are the negatives of those in its memory.
bool is_negated(nb::handle tensor);

/// Whether autograd records what is made from this value, which may be any object.
bool needs_gradient(nb::handle value);

/// Whether something follows tensors that no `requires_grad` shows: a trace, a dispatch mode, or
/// forward-mode differentiation.
bool is_watched();

/// Tells autograd that a kernel is about to write `outputs`, from `sources`. Raises where
/// PyTorch could not follow that.
void record_writes(const std::string& kernel, const nb::list& outputs, const nb::list& sources);

}  // namespace foldsmith::python
