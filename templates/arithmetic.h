#pragma once

#include "types.h"

// The operations of the spec's expressions that C++ lacks, or leaves undefined for some operands.

namespace fs {

template <class T>
FS_DEVICE T add(T a, T b) {
  if constexpr (kIsFloat<T>) {
    return a + b;
  } else {
    return static_cast<T>(static_cast<BitsOf<T>>(a) + static_cast<BitsOf<T>>(b));
  }
}

template <class T>
FS_DEVICE T multiply(T a, T b) {
  if constexpr (kIsFloat<T>) {
    return a * b;
  } else {
    return static_cast<T>(static_cast<BitsOf<T>>(a) * static_cast<BitsOf<T>>(b));
  }
}

// Integers only; floats use the operators.
template <class T>
FS_DEVICE T negate(T a) {
  return static_cast<T>(0 - static_cast<BitsOf<T>>(a));
}

template <class T>
FS_DEVICE T subtract(T a, T b) {
  return add(a, negate(b));
}

template <class T>
FS_DEVICE T abs(T a) {
  return a < 1 && kIsSigned<T> ? negate(a) : a;
}

/// Whether the compiler can tell that the magnitude of `value` is below 2^kBits.
template <int kBits, class T>
FS_DEVICE bool is_known_to_fit(T value) {
  if constexpr (8 * sizeof(T) <= kBits) {
    return true;
  } else {
    constexpr T kMost = (u64{1} << kBits) - 1;
    const bool fits = (value <= kMost) & (!kIsSigned<T> || value >= -kMost);
    return FS_IS_CONSTANT(fits) && fits;
  }
}

/// LLVM shortens a division whose operands both have many equal leading bits, and gets it wrong in
/// two ways: it takes leading ones for zeros, and its quotient in floats can be one too high from
/// 2^22 on. So it never sees the range of a divisor, except a constant of 32 bits, which it turns
/// into a multiplication. For a constant of 64 bits, the same is done here.
template <class U>
FS_DEVICE U divide_unsigned(U a, U b) {
  if (!FS_IS_CONSTANT(b)) return a / opaque(b);
  if constexpr (sizeof(U) == 8) {
    if (b == 1) return a;
    const int shift = bit_width(b - 1) - 1;
    const auto multiplier = static_cast<u64>((__uint128_t{(u64{2} << shift) - b} << 64) / b) + 1;
    const u64 high = multiply_high(a, multiplier);
    return (high + ((a - high) >> 1)) >> shift;
  } else {
    return a / b;
  }
}

template <class T>
FS_DEVICE T floor_divide(T a, T b) {
  using U = BitsOf<T>;
  if (FS_IS_CONSTANT(b) && b > 0 && (b & (b - 1)) == 0) return a >> (bit_width(b) - 1);
  // A negative quotient is the complement of (|a| - 1) / |b|.
  const bool backwards = kIsSigned<T> && b < 0;
  const U complement = (backwards ? a > 0 : kIsSigned<T> && a < 0) ? ~U{0} : 0;
  const U dividend = backwards ? (static_cast<U>(a) - 1) ^ ~complement : a ^ complement;
  const U divisor = b == 0 ? 1 : abs(b);
  U quotient = 0;
  if (is_known_to_fit<22>(a) && is_known_to_fit<22>(b)) {
    quotient = static_cast<u32>(dividend) / static_cast<u32>(divisor);
  } else if (is_known_to_fit<32>(a) && is_known_to_fit<32>(b)) {
    quotient = divide_unsigned<u32>(dividend, divisor);
  } else {
    quotient = divide_unsigned(dividend, divisor);
  }
  return b == 0 ? 0 : static_cast<T>(quotient ^ complement);
}

template <class T>
FS_DEVICE T modulo(T a, T b) {
  const T rest = subtract(a, multiply(floor_divide(a, b), b));
  if (b == 0) return 0;
  // The rest lies between 0 and b, so the upper half of the product is not needed.
  if (is_known_to_fit<31>(b)) return static_cast<T>(static_cast<i32>(rest));
  return rest;
}

/// LLVM splits a 64-bit `|` in halves, and if it then finds one to be all ones, keeps the other
/// operand. It also makes a `|` of other bit operations, so none may see such a value coming.
template <class T>
FS_DEVICE bool has_half_of_ones(T value) {
  const auto is_ones = [](u32 half) FS_INLINE { return FS_IS_CONSTANT(half) && half == ~0U; };
  const auto bits = static_cast<u64>(value);
  return sizeof(T) == 8 && is_ones(bits) != is_ones(bits >> 32);
}

template <class T>
FS_DEVICE T bit_operand(T value) {
  return !FS_IS_CONSTANT(value) && has_half_of_ones(value) ? opaque(value) : value;
}

template <class T>
FS_DEVICE T bit_and(T a, T b) {
  return bit_operand(a) & bit_operand(b);
}

template <class T>
FS_DEVICE T bit_or(T a, T b) {
  return bit_operand(a) | bit_operand(b);
}

template <class T>
FS_DEVICE T bit_xor(T a, T b) {
  const bool hides = !FS_IS_CONSTANT(a ^ b) && has_half_of_ones(a ^ b);
  return hides ? opaque(a) ^ opaque(b) : bit_operand(a) ^ bit_operand(b);
}

template <class T>
FS_DEVICE T bit_not(T a) {
  return ~(!FS_IS_CONSTANT(a) && has_half_of_ones(~a) ? opaque(a) : a);
}

template <class T>
FS_DEVICE T shift_left(T a, T count) {
  const auto amount = static_cast<BitsOf<T>>(count);
  return amount < 8 * sizeof(T) ? static_cast<T>(static_cast<BitsOf<T>>(a) << amount) : 0;
}

template <class T>
FS_DEVICE T shift_right(T a, T count) {
  const auto amount = static_cast<BitsOf<T>>(count);
  return amount < 8 * sizeof(T) ? a >> amount : a >> (8 * sizeof(T) - 1) >> 1;
}

template <class T>
FS_DEVICE T rsqrt(T x) {
  return T(1) / sqrt(x);
}

template <class T>
FS_DEVICE bool isinf(T x) {
  return abs(x) == highest<T>();
}

template <class T>
FS_DEVICE bool isfinite(T x) {
  return abs(x) < highest<T>();
}

/// The greater (or lesser) operand that is not NaN.
template <bool kMax, class T>
FS_DEVICE T extreme_number(T a, T b) {
  if constexpr (kIsFloat<T>) {
    return kMax ? max_number(a, b) : min_number(a, b);
  } else {
    return (a < b) == kMax ? b : a;
  }
}

/// The greater (or lesser) operand; NaN propagates.
template <bool kMax, class T>
FS_DEVICE T extreme(T a, T b) {
  const T number = extreme_number<kMax>(a, b);
  if constexpr (kIsFloat<T>) {
    return either_is_nan(a, b) ? quiet_nan<T>() : number;
  } else {
    return number;
  }
}

template <class T>
FS_DEVICE T max(T a, T b) {
  return extreme<true>(a, b);
}

template <class T>
FS_DEVICE T min(T a, T b) {
  return extreme<false>(a, b);
}

/// LLVM selects `0 - x` in f32 as a negation within the instruction that reads it, which makes -0
/// of +0. This keeps it from seeing where a sum or difference comes from.
FS_DEVICE f32 keep_zero_sign(f32 sum) { return opaque(sum); }

/// What an element's `step` within its piece compares with, as its index does with `position`.
/// `start` is its index less its step. That is one value for a whole piece, so each element needs
/// neither an index nor 64 bits of its own.
FS_DEVICE i32 steps_to(i64 position, i64 start) {
  constexpr i64 kFar = 1 << 30;
  // The first bound keeps the difference from wrapping, since no index is negative.
  const i64 distance = subtract<i64>(max<i64>(position, -1), start);
  return static_cast<i32>(min(max(distance, -kFar), kFar));
}

/// Targets differ in the sign and payload that they give a NaN.
template <class T>
FS_DEVICE T canonical_nan(T x) {
  return isnan(x) ? quiet_nan<T>() : x;
}

/// Holds any sum of an expression's 64-bit integers: they are fewer than 2^13.
using Whole = __int128_t;

/// Rounds once, to nearest even.
template <class To>
FS_DEVICE To round_whole(Whole value) {
  if (is_known_to_fit<31>(value)) return static_cast<To>(static_cast<i32>(value));
  if (is_known_to_fit<63>(value)) return static_cast<To>(static_cast<i64>(value));
  const auto high = static_cast<f64>(static_cast<i64>(value >> 32));
  auto low = static_cast<u32>(value);
  if constexpr (kSame<To, f32>) {
    // Where f64 might round too, the bits that it could drop are gathered in one that it keeps.
    constexpr u32 kDropped = 0xffffff;
    if (abs(high) >= 0x1p21) low = (low | ((low & kDropped) + kDropped)) & ~kDropped;
  }
  return static_cast<To>(fma(high, 0x1p32, static_cast<f64>(low)));
}

}  // namespace fs
