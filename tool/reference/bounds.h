#pragma once

#include <cstddef>
#include <span>

#include "tool/ir/kernel.h"
#include "tool/reference/range.h"

namespace foldsmith {

/// The kernels' promise: on its way into a result, a value goes through no more merges than this.
inline constexpr size_t kMaxMergeDepth = 160;
/// It holds, with any tuning, for inputs of up to this many elements.
inline constexpr int64_t kMostBoundedElements = int64_t{1} << 28;

/// The operands of one reduction, of type Stage::acc_dtype. Each lies between its `low` and its
/// `high`, which are one and the same array if the map is exact.
struct Terms {
  std::span<const Number> low;
  std::span<const Number> high;

  bool is_exact() const { return low.data() == high.data(); }
};

/// What a built-in op may give, as Stage::result_type, in any order of at most kMaxMergeDepth
/// merges. docs/verification.md derives the bounds.
/// `eps` is the value of Stage::eps.
Range bound_reduction(const Stage& stage, const Terms& terms, double eps = 0);

/// The same for a mean that divides by any of `count`, which are i64.
Range bound_mean(DType type, const Terms& terms, const Range& count);

}  // namespace foldsmith
