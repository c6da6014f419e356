#pragma once

#include "stores.h"

// Correctly rounded division by a value that a whole row shares, in three instructions for ten.
//
// With r the rounded reciprocal of d, the estimate q = x * r has an exact remainder, and correcting
// q by it gives the rounded quotient (Brisebarre, Muller and Raina, 2004). That fails only where a
// step leaves the range of normal numbers. So a piece is divided once more, in the plain way, if
// there is any sign that one did.

namespace fs {

/// NaN for a divisor that is not positive and moderate, so that every quick quotient is NaN. For
/// the others, one Newton step makes an estimate within 1 ulp the rounded reciprocal (Markstein,
/// 1990).
FS_DEVICE f32 reciprocal_of_row(f32 divisor) {
  const u32 least = bit_cast<u32>(0x1p-48F);
  const bool is_moderate = bit_cast<u32>(divisor) - least <= bit_cast<u32>(0x1p48F) - least;
  const f32 estimate = quick_reciprocal(divisor);
  return choose(is_moderate, fma(fma(-divisor, estimate, 1.0F), estimate, estimate),
                quiet_nan<f32>());
}

struct Division {
  f32 dividend;
  f32 divisor;
  f32 reciprocal;

  FS_DEVICE f32 exact() const { return dividend / divisor; }

  /// An overflow makes it NaN.
  FS_DEVICE f32 quick() const {
    const f32 estimate = dividend * reciprocal;
    // The remainder is negated, which keeps the sign of a zero.
    return fma(-fma(estimate, divisor, -dividend), reciprocal, estimate);
  }
};

/// The stores of a quantiser, whose divisor comes from the `peak` of its dividends' magnitudes. So
/// one test of a row's values shows that no quotient is NaN or needs to saturate. T is a type of
/// fp8, or i8 for quotients that are rounded.
template <class T, class G, int kTrack>
struct QuantisedVector : OutputVector<T, f32, G, kTrack> {
  using Plain = OutputVector<T, f32, G, kTrack>;
  static constexpr int kCount = Plain::kCount;

  Division divisions[kCount];
  bool is_beyond = false;

  FS_DEVICE void set(int i, Division division, f32 peak) {
    divisions[i] = division;
    is_beyond |= !(peak * division.reciprocal <= limit());
    if (i < kCount - 1) return;
    if constexpr (Plain::kPacked == kCount) {
      if (!is_rare(is_beyond)) return pack_quickly();
    }
#pragma unroll
    for (int own = 0; own < kCount; ++own) {
      Plain::set(own, kIsFp8<T> ? divisions[own].exact() : round(divisions[own].exact()));
    }
  }

 private:
  /// Well below where rounding would pass the type's greatest value.
  static FS_DEVICE f32 limit() {
    if constexpr (kIsFp8<T>) {
      return T::kGreatest * (1 + 0x1p-6F);
    } else {
      return 127.25;
    }
  }

  FS_DEVICE void pack_quickly() {
    f32 quotients[kCount];
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      Division division = divisions[i];
      if constexpr (kIsFp8<T>) {
        division.divisor /= kHardwareUnit<T>;
        division.reciprocal *= kHardwareUnit<T>;
      }
      quotients[i] = division.quick();
    }
    if constexpr (kIsFp8<T>) compute_in_pairs(quotients);
#pragma unroll
    for (int i = 0; i < kCount; i += 4) {
      if constexpr (!kIsFp8<T>) {
        this->words[i / 4] = word_of_rounded(quotients + i);
      } else if constexpr (kConvertsInHardware<T>) {
        this->words[i / 4] = fp8_word_of_scaled<T>(quotients + i);
      } else {
        this->words[i / 4] = fp8_word<T>(quotients + i);
      }
    }
  }
};

}  // namespace fs
