#pragma once

#include <cstdint>

#include "tool/arrays/number.h"
#include "tool/support/random.h"
#include "tool/verify/patterns.h"
#include "tool/verify/roles.h"

// Single values of test data.

namespace foldsmith::verify {

/// Negative numbers wrap in an unsigned type, so that they still cancel.
Number whole(DType type, int64_t value);
/// Of a float type.
Number real(DType type, double value);

/// Of any type: the finite value nearest to `value`, and the inverse.
Number nearest(DType type, double value);
double to_double(DType type, Number value);

/// That of a power of two from a float type's whole range.
int any_exponent(DType type, Random& random);

/// What most of a row holds.
Number common_value(DType type, Pattern pattern, Random& random);
/// For the few places in a row that stand out.
Number rare_value(DType type, Pattern pattern, Random& random);

/// A length or a label: mostly in range, often at an end, and at times -100, which PyTorch ignores.
int64_t draw_position(const Role& role, Random& random);

}  // namespace foldsmith::verify
