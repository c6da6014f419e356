#pragma once

#include "stores.h"

// Correctly rounded division by a value that a whole row shares, in three instructions for ten.
//
// With r the rounded reciprocal of d, the estimate q = x * r has an exact remainder, and correcting
// q by it gives the rounded quotient (Brisebarre, Muller and Raina, 2004). That fails only where a
// step leaves the range of normal numbers. So a piece is divided once more, in the plain way, if
// there is any sign that one did.

namespace fs {

/// One Newton step makes an estimate within 1 ulp the rounded reciprocal (Markstein, 1990).
FS_DEVICE f32 reciprocal_of_moderate(f32 divisor) {
  const f32 estimate = quick_reciprocal(divisor);
  return fma(fma(-divisor, estimate, 1.0F), estimate, estimate);
}

/// Whether it is positive, and far from both ends of the range.
FS_DEVICE bool is_moderate(f32 value) {
  const u32 least = bit_cast<u32>(0x1p-48F);
  return bit_cast<u32>(value) - least <= bit_cast<u32>(0x1p48F) - least;
}

/// NaN for a divisor that is not moderate, so that every quick quotient is NaN.
FS_DEVICE f32 reciprocal_of_row(f32 divisor) {
  return choose(is_moderate(divisor), reciprocal_of_moderate(divisor), quiet_nan<f32>());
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
      pack_quickly();
      if (is_rare(is_beyond)) pack_exactly();
    } else {
#pragma unroll
      for (int own = 0; own < kCount; ++own) Plain::set(own, exact(divisions[own]));
    }
  }

 private:
  static FS_DEVICE f32 exact(Division division) {
    return kIsFp8<T> ? division.exact() : round(division.exact());
  }

  FS_DEVICE void pack_exactly() {
    replace_in_turn(divisions, [](Division division) FS_INLINE {
      division.dividend = bit_cast<f32>(u32{bit_cast<u8>(convert<T>(exact(division)))});
      return division;
    });
    f32 bytes[kCount];
#pragma unroll
    for (int i = 0; i < kCount; ++i) bytes[i] = divisions[i].dividend;
#pragma unroll
    for (int i = 0; i < kCount; i += 4) this->words[i / 4] = gather_bytes<0>(bytes + i);
  }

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
