#pragma once

#include "packing.h"

// Correctly rounded division by a value that a whole row shares, in three instructions for ten.
//
// With r the rounded reciprocal of d, the estimate q = x * r has an exact remainder, and correcting
// q by it gives the rounded quotient (Brisebarre, Muller and Raina, 2004). That fails only where a
// step leaves the range of normal numbers. So a piece is first computed in the hope that none does,
// and once more by plain division if there is any sign that one did.

namespace fs {

/// NaN for a divisor that is not positive and moderate, so that all hope fails. For the others, one
/// Newton step makes an estimate within 1 ulp the rounded reciprocal (Markstein, 1990).
FS_DEVICE f32 reciprocal_of_row(f32 divisor) {
  const u32 least = bit_cast<u32>(0x1p-48F);
  const bool is_moderate = bit_cast<u32>(divisor) - least <= bit_cast<u32>(0x1p48F) - least;
  const f32 estimate = quick_reciprocal(divisor);
  return choose(is_moderate, fma(fma(-divisor, estimate, 1.0F), estimate, estimate),
                quiet_nan<f32>());
}

/// One element's quotients.
struct Hope {
  bool is_on = false;
  f32 witness = -0.0F;                  ///< Their sum. An overflow makes it NaN.
  i32 least_exponent = highest<i32>();  ///< Of their dividends.

  /// With kCoarse, quotients below 2^-24 need only be tiny and have the right sign.
  template <bool kCoarse>
  FS_DEVICE f32 quotient(f32 dividend, f32 divisor, f32 reciprocal) {
    if (!is_on) return dividend / divisor;
    const f32 estimate = dividend * reciprocal;
    // The remainder is negated, which keeps the sign of a zero.
    const f32 result = fma(-fma(estimate, divisor, -dividend), reciprocal, estimate);
    witness += result;
    if constexpr (!kCoarse) least_exponent = min(least_exponent, exponent_of(dividend));
    return result;
  }
};

/// Calls stored.set(i, element(i)) for each of kCount elements, twice if their Hope fails.
template <class Stored, int kCount, class Held, class Element>
FS_DEVICE void set_hopefully(Stored& stored, Held (&held)[kCount], Element element) {
  if constexpr (requires { held[0].hope; }) {
    constexpr i32 kLeastExponent = -72;
    f32 witnesses[kCount];
    i32 least = highest<i32>();
    bool fails = false;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      held[i].hope = {true};
      stored.set(i, element(i), &fails);
      witnesses[i] = held[i].hope.witness;
      least = min(least, held[i].hope.least_exponent);
      held[i].hope = {};
    }
    fails |= may_have_nan<kCount>(witnesses) | (least < kLeastExponent);
    if (__builtin_expect(!in_any_lane(fails), true)) return;
  }
#pragma unroll
  for (int i = 0; i < kCount; ++i) stored.set(i, element(i), nullptr);
}

}  // namespace fs
