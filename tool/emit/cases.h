#pragma once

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
  bool is_general = true;    ///< No dim is fixed.
  size_t functions_end = 0;  ///< Its own are before this place, and after the last case's.
};

/// The plans of all of a kernel's cases as one.
struct JoinedPlan : Plan {
  JoinedPlan() = default;
  JoinedPlan(const Kernel& kernel, const Target& target, const Knobs& knobs, bool shortcuts);

  const Case& case_of(int function) const;

  std::vector<Case> cases;
  size_t most_variants = 0;  ///< Of one phase.
  /// Where in the workspace each scratch array starts, and last what the phases' splits use.
  std::vector<Formula> scratch_starts;
};

}  // namespace foldsmith
