#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tool/arrays/problem.h"
#include "tool/fatbin/fatbin.h"
#include "tool/verify/data.h"

namespace foldsmith::verify {

/// One launch to check.
struct Case {
  int compute_units = 0;
  Dims dims;
  Pattern pattern = Pattern::kUniform;
  ChosenVariants variants;
  int draw = 0;  ///< See Data.
};

/// What to run of one kernel on one target, and what that leaves out.
struct CasePlan {
  std::vector<Case> cases;
  /// More data, which runs only if the cases leave a mask, a branch or an output unchecked.
  std::vector<Case> reserve;
  std::map<size_t, std::string> unreached_variants;  ///< Each with the reason.
  size_t boundaries = 0;                             ///< Those that the cases test.
  std::vector<std::string> unreached_boundaries;
};

struct CaseOptions {
  int compute_units = 0;          ///< The device's own count.
  bool may_change_units = false;  ///< Whether cases may ask for a simulated device with another.
  size_t free_bytes = SIZE_MAX;   ///< Of device memory.
  std::vector<std::optional<int64_t>> fixed_dims;  ///< One for each dim.
  int64_t max_elements = 0;
  uint64_t seed = 0;
  /// Whether an axis goes past 2^16 even where that takes a third of `max_elements`. What only such
  /// a case shows is unlikely to depend on the target, so one target of a file is enough.
  bool goes_far = false;
};

/// Chooses cases that reach every variant and straddle every boundary of a Dispatch, go far along
/// every axis, and hold every kind of data. Throws Error if all dims are fixed, to values that the
/// loader refuses.
CasePlan plan_cases(const Kernel& kernel, const Dispatch& dispatch, const CaseOptions& options);

/// The seed of a case's data and of its run. It depends on nothing else, so a case can be run
/// alone.
uint64_t case_seed(uint64_t seed, const Dims& dims, Pattern pattern);

}  // namespace foldsmith::verify
