#pragma once

#include "arithmetic.h"

// The small value types that a generated Geometry is made of.

namespace fs {

/// A number whose bounds the optimiser may use. It is given at launch unless they are equal.
template <u32 kLeast, u32 kMost>
struct Bounded {
  static constexpr u32 kMin = kLeast;
  static constexpr u32 kMax = kMost;
  u32 given = kLeast;

  // NOLINTNEXTLINE(google-explicit-constructor): stands wherever a constant could.
  FS_DEVICE operator u32() const {
    __builtin_assume(given >= kLeast && given <= kMost);
    return kLeast == kMost ? kLeast : given;
  }
};

/// Division by multiplication: GPUs have no divide instruction. Numerators must leave the top bit
/// of T clear.
template <class T>
struct Divisor {
  T value;
  T multiplier;
  u32 shift;

  /// Divides `number` in place and returns the remainder.
  FS_DEVICE T take_digit(T& number) const {
    const T quotient = (multiply_high(number, multiplier) + number) >> shift;
    const T remainder = number - quotient * value;
    number = quotient;
    return remainder;
  }
};

template <class T, int kShift>
struct PowerOfTwo {
  static FS_DEVICE T take_digit(T& number) {
    const T remainder = number & ((T{1} << kShift) - 1);
    number >>= kShift;
    return remainder;
  }
};

/// Where one element is: its offset in each array, and last its logical index within the row.
/// The distance between two elements is a Place too.
template <int kCount>
struct Place {
  i64 offset[kCount];

  FS_DEVICE i64 index() const { return offset[kCount - 1]; }

  FS_DEVICE Place moved(const Place& step, i64 times) const {
    Place result;
#pragma unroll
    for (int i = 0; i < kCount; ++i) result.offset[i] = offset[i] + step.offset[i] * times;
    return result;
  }

  FS_DEVICE Place or_if(bool condition, const Place& other) const {
    Place result;
#pragma unroll
    for (int i = 0; i < kCount; ++i) result.offset[i] = condition ? other.offset[i] : offset[i];
    return result;
  }
};

}  // namespace fs
