#pragma once

#include "tool/tiling/plan.h"

// The two launches of sums across the rows; see tool/lower/column_sums.h.

namespace foldsmith {

struct SummingPlan : PartialPlan {
  Formula parts = 1;  ///< The workgroups, where it applies.
};

/// For work whose lanes also keep sums of `summed_bytes` for each element of a row.
SummingPlan plan_summing_rows(const Demands& demands, int summed_bytes, const Target& target,
                              const Knobs& knobs);

/// For the sum of the parts. It has no variant if the work is not one trip down columns.
Plan plan_sum_of_parts(const Demands& demands, const Target& target);

}  // namespace foldsmith
