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
  size_t least_taken = 0;     ///< The ranks that have an element,
  size_t most_taken = 0;      ///< and those that may have.
};

/// A range for each element of the row, by its index.
using ElementRanges = std::function<Range(size_t index)>;

/// Where rounding decides the order, a rank's range holds the values of all that may have it.
/// `kept` has the stage's `where`, if it has one.
RankedRow rank_row(const Stage& stage, size_t count, const ElementRanges& scores,
                   const ElementRanges& values, const Terms& kept);

/// `sum(acc)`, in the order that docs/top-k.md promises.
Range sum_ranks(std::vector<Range> terms, DType from, DType type);

/// The same for `sum(NAME)`, where the ranks' `finish` has these values.
Range sum_finished(const RankedRow& row, std::vector<Range> finished, DType type);

/// Whether each element is in an in_top. `reach` is an f64. Where the error that docs/in-top.md
/// allows a sum could decide that, it may be either.
std::vector<Range> find_members(const Stage& stage, size_t count, const ElementRanges& scores,
                                const ElementRanges& weights, const Range& reach,
                                const Terms& kept);

}  // namespace foldsmith
