#pragma once

#include <string>

#include "tool/support/random.h"

namespace foldsmith::verify {

/// A valid spec of one kernel `k`, whose outputs have axes of their own, subscripts or `at`.
std::string draw_spatial_spec(Random& random);

}  // namespace foldsmith::verify
