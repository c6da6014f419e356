#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tool/lower/computation.h"
#include "tool/lower/phases.h"
#include "tool/tiling/plan.h"

namespace foldsmith {

/// One phase of a kernel, with some of its dims fixed at a common value or with none.
struct Case {
  std::string prefix;  ///< Of the names of its functions and programs.
  Phase phase;
  Computation computation;
  bool is_general = true;  ///< It is planned for every launch that is allowed.
  /// Where in the workspace each scratch array starts, and last what the phase's splits use.
  std::vector<Formula> scratch_starts;
  /// The value of its last dim, if the kernel has no such: the parts of sums across the rows.
  std::optional<Formula> parts;
  size_t functions_end = 0;  ///< Its own are before this place, and after the last case's.

  /// One of its functions' formulas, in the kernel's own dims.
  Formula resolved(const Formula& formula) const;
};

/// The plans of all of a kernel's cases as one.
struct JoinedPlan : Plan {
  JoinedPlan() = default;
  JoinedPlan(const Kernel& kernel, const Target& target, const Knobs& knobs, bool shortcuts);

  const Case& case_of(int function) const;

  std::vector<Case> cases;
  size_t most_variants = 0;  ///< Of one phase.
};

}  // namespace foldsmith
