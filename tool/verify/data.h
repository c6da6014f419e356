#pragma once

#include <cstdint>

#include "tool/arrays/problem.h"
#include "tool/verify/patterns.h"

namespace foldsmith::verify {

/// Draws inputs and scalars; see Data for `draw`. Equal arguments give equal data.
Problem make_problem(const Kernel& kernel, Sizes sizes, Pattern pattern, uint64_t seed,
                     int draw = 0);

}  // namespace foldsmith::verify
