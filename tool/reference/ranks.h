#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "tool/ir/kernel.h"
#include "tool/reference/bounds.h"

namespace foldsmith {

/// What a top-k's `finish` may be given for one row.
struct RankedRow {
  std::vector<Range> values;  ///< `acc`, for each rank.
  std::vector<Range> terms;   ///< The same, with 0 for a vacant rank.
};

/// A range for each element of the row, by its index.
using ElementRanges = std::function<Range(size_t index)>;

/// Where rounding decides the order, a rank's range holds the values of all that may have it.
/// `kept` has the stage's `where`, if it has one.
RankedRow rank_row(const Stage& stage, size_t count, const ElementRanges& scores,
                   const ElementRanges& values, const Terms& kept);

/// `sum(acc)`, in the order that docs/top-k.md promises.
Range sum_ranks(std::vector<Range> terms, DType from, DType type);

}  // namespace foldsmith
