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
/// The distance between two elements is a Place too. A function has hundreds of them, and to unroll
/// a loop for each would take a tenth of its compile, so kEach lists the offsets.
template <int... kEach>
struct ListedPlace {
  i64 offset[sizeof...(kEach)];

  FS_DEVICE i64 index() const { return offset[sizeof...(kEach) - 1]; }

  FS_DEVICE ListedPlace moved(const ListedPlace& step, i64 times) const {
    return {{(offset[kEach] + step.offset[kEach] * times)...}};
  }

  FS_DEVICE ListedPlace or_if(bool condition, const ListedPlace& other) const {
    return {{(condition ? other.offset[kEach] : offset[kEach])...}};
  }
};

template <int kCount, int... kEach>
struct Listing : Listing<kCount - 1, kCount - 1, kEach...> {};
template <int... kEach>
struct Listing<0, kEach...> {
  using Type = ListedPlace<kEach...>;
};

template <int kCount>
using Place = typename Listing<kCount>::Type;

}  // namespace fs
