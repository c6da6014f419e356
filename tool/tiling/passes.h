#pragma once

#include <cstdint>
#include <vector>

#include "tool/ir/product.h"

// The three passes, which turn any reduction into a short alternation of kept and reduced runs.

namespace foldsmith {

/// Part of the way back from a position in a run to a logical index: the index of the output for a
/// kept run, or the index within the reduced axes for a reduced one.
struct Digit {
  Product extent;
  Product stride;

  bool operator==(const Digit&) const = default;
};

/// One axis, or several that have been merged.
struct Run {
  bool reduced = false;
  Product extent;
  std::vector<Product> strides;  ///< In elements, one an input.
  std::vector<Digit> logical;    ///< Major first. Their extents multiply to `extent`.
};

/// The axes of a reduction at some stage of the passes.
struct Axes {
  std::vector<Run> runs;  ///< Major first.
  /// Axes that are now walked backwards, as they were before. The walk starts at their far end.
  std::vector<Run> reversed;
};

/// The kernel's axes in logical order.
Axes logical_axes(const Kernel& kernel);

/// The input whose strides decide the order: the one with the most bytes to read.
int leading_input(const Kernel& kernel);

/// Pass 1. Leaves no run at all of a single element; the op still applies to that.
Axes drop_unit_axes(Axes axes);

/// Pass 2. Orders by falling stride in the leading input, and reverses axes whose stride there is
/// negative. A named stride counts as larger than any fixed one, and a broadcast goes outermost.
Axes order_by_stride(Axes axes, const Kernel& kernel);

/// Pass 3. Merges neighbours of one kind where every input's strides allow it. With `keep_index`,
/// reduced runs merge only if the logical index then still advances evenly, which keeps division
/// out of the inner loop.
Axes merge_neighbours(Axes axes, bool keep_index);

/// The kernel's axes after each of the three passes.
struct PassResults {
  Axes logical;
  Axes without_units;
  Axes ordered;
  Axes canonical;
};

PassResults run_passes(const Kernel& kernel, bool keep_index);

/// A name for the pattern of kept and reduced runs, such as "rows".
std::string_view strategy_of(const Axes& canonical);

/// The digits with every pair merged that counts like one digit.
std::vector<Digit> simplify(const std::vector<Digit>& digits);

}  // namespace foldsmith
