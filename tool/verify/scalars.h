#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "tool/verify/patterns.h"
#include "tool/verify/roles.h"

namespace foldsmith::verify {

/// A draw of Pattern::kScalars.
struct ScalarTrial {
  std::map<size_t, Number> values;  ///< Of the scalars that are not ordinary.
  /// What every other row of floats is multiplied by. A tiny `eps` shows only beside small data.
  double data_size = 1;

  bool operator==(const ScalarTrial&) const = default;
};

/// The first so many trials make all scalars negative, tiny and huge at once.
inline constexpr int kJointScalarTrials = 3;

/// After those each scalar has its own, as an extreme one may hide what another does. Scalars that
/// a custom reducer reads get no extreme values, for which its laws may not hold.
std::vector<ScalarTrial> scalar_trials(const Kernel& kernel);

/// The scalars of one case, and the size of its data.
struct DrawnScalars {
  std::vector<Number> values;
  double data_size = 1;
};
DrawnScalars draw_scalars(const Kernel& kernel, const Roles& roles, Data data, uint64_t seed);

}  // namespace foldsmith::verify
