#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tool/tiling/knobs.h"

namespace foldsmith::tune {

/// What a search can do with a candidate. Each throws Error if the candidate is no good.
struct Trials {
  /// Builds it. Equal bytes mean an equal candidate.
  std::function<std::string(const Knobs&)> build;
  /// Checks its answers at the size being tuned, then gives its time in microseconds.
  std::function<double(const std::string& fatbin)> time;
  /// Checks all of its variants, since its knobs will apply at every size.
  std::function<void(const std::string& fatbin)> verify;
};

struct Candidate {
  Knobs knobs;
  double microseconds = 0;
  std::string discarded;  ///< Why; empty if it was not.
};

struct SearchResult {
  Knobs knobs;  ///< All unset if the default plan stays.
  double default_microseconds = 0;
  double microseconds = 0;
  std::vector<Candidate> candidates;  ///< The distinct ones, without the default plan.
};

/// A candidate must beat the best so far by this factor, so that noise changes nothing.
inline constexpr double kLeastGain = 1.02;

/// Varies one knob at a time from the best so far, until none helps. Throws Error only if the
/// default plan itself fails.
SearchResult search_knobs(const Trials& trials);

}  // namespace foldsmith::tune
