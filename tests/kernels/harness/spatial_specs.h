#pragma once

#include <string>

#include "tool/support/random.h"

namespace foldsmith::verify {

/// A valid spec of one kernel `k`, whose outputs have axes of their own, subscripts or `at`.
std::string draw_spatial_spec(Random& random);

/// One with folds that lack the last axis, and that can run in the launch of those that have it.
std::string draw_narrow_folds_spec(Random& random);

}  // namespace foldsmith::verify
