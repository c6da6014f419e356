#pragma once

#include <string_view>
#include <vector>

#include "tool/lower/demands.h"

// The three passes, which turn any reduction into a short alternation of kept and reduced runs.

namespace foldsmith {

/// One axis, or several that have been merged.
struct Run {
  bool reduced = false;
  Product extent;
  std::vector<Product> strides;  ///< In elements, one for each access.
};

/// The axes of a reduction at some stage of the passes.
struct Axes {
  std::vector<Run> runs;  ///< Major first.
  /// Axes that are now walked backwards, as they were before. The walk starts at their far end.
  std::vector<Run> reversed;
};

/// The axes in logical order.
Axes logical_axes(const Space& space);

/// The access whose strides decide the order: of those with a value for each element, the one with
/// the most bytes.
int leading_access(const Space& space);

/// Pass 1. Leaves no run at all of a single element; the op still applies to that.
Axes drop_unit_axes(Axes axes);

/// Pass 2. Orders by falling stride in the leading access, and reverses axes whose stride there is
/// negative, unless offsets cut them. A named stride counts as larger than any fixed one, and a
/// broadcast goes outermost.
Axes order_by_stride(Axes axes, const Space& space);

/// Pass 3. Merges neighbours of one kind where the strides of every access with a value for each
/// element allow it; or with `per_row`, those of the other accesses.
Axes merge_neighbours(Axes axes, const Space& space, bool per_row = false);

/// The axes after each of the three passes.
struct PassResults {
  Axes logical;
  Axes without_units;
  Axes ordered;
  Axes canonical;
};

PassResults run_passes(const Space& space);

/// A name for the pattern of kept and reduced runs, such as "rows".
std::string_view strategy_of(const Axes& canonical);

}  // namespace foldsmith
