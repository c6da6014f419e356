#pragma once

#include <optional>

#include "tool/ir/kernel.h"

// A window is the last few axes of a kernel, where they are fixed and so short that neighbouring
// lanes of one wave can take all their elements at once. Those lanes can then fold a window between
// a load and a store, and can replace it in place whichever of its elements each has read.

namespace foldsmith {

/// How many elements these axes have, if they can be a window; else 0.
int window_size(const Kernel& kernel, const std::vector<int>& axes);
/// The same, even beside a top-k.
int size_of_last_axes(const Kernel& kernel, const std::vector<int>& axes);

/// Has `index` and `count` go by a window. Where a mask decides `count`, lowering knows.
void count_within_window(Stage& fold, int window);

/// Whether the op can be folded as a window of a phase with this domain. `is_in_phase` says for
/// each stage whether that phase computes it.
bool fits_window(const Kernel& kernel, const Stage& stage, const Domain& phase,
                 const std::vector<bool>& is_in_phase);

/// The least window that no subscript of this input leads out of, if there is one.
std::optional<std::vector<int>> window_of_subscripts(const Kernel& kernel, int input);

}  // namespace foldsmith
