#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "tool/ir/kernel.h"
#include "tool/reference/tallies.h"

namespace foldsmith {

/// kMaxMergeDepth holds, with any tuning, for inputs of up to this many elements.
inline constexpr int64_t kMostBoundedElements = int64_t{1} << 28;

/// The operands of one reduction, of type Stage::acc_dtype. Each lies between its `low` and its
/// `high`, which are one and the same array if the map is exact.
struct Terms {
  std::span<const Number> low;
  std::span<const Number> high;

  bool is_exact() const { return low.data() == high.data(); }
};

/// What a built-in op may give for the terms so far, as Stage::result_type, in any order of at most
/// kMaxMergeDepth merges.
struct RunningBound {
  /// Takes further terms, which follow or precede all others. `first` is the index of the first.
  std::function<void(const Terms& terms, size_t first)> add;
  std::function<Range()> result;
};

/// `eps` is the value of Stage::eps.
RunningBound running_bound(const Stage& stage, double eps);

/// Its result for a whole row.
Range bound_reduction(const Stage& stage, const Terms& terms, double eps = 0);

/// The same for a mean that divides by any of `count`, which are i64.
Range bound_mean(DType type, const Terms& terms, const Range& count);

}  // namespace foldsmith
