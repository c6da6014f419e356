#pragma once

#include "builtins.h"

// Element types as they lie in memory, and the conversions between all types.

namespace fs {

struct f16 {
  u16 bits;
};

struct bf16 {
  u16 bits;
};

/// A bool in memory: any byte but 0 is true.
struct bool8 {
  u8 bits;
};

enum class Fp8 : u8 { kE4M3Fn, kE5M2, kE4M3Fnuz, kE5M2Fnuz };

template <Fp8 kFormat>
struct fp8 {
  static constexpr bool kIsFnuz = kFormat == Fp8::kE4M3Fnuz || kFormat == Fp8::kE5M2Fnuz;
  static constexpr bool kIsE5 = kFormat == Fp8::kE5M2 || kFormat == Fp8::kE5M2Fnuz;
  static constexpr f32 kGreatest = kIsE5 ? 57344 : kIsFnuz ? 240 : 448;
  static constexpr u32 kBias = (kIsE5 ? 15 : 7) + (kIsFnuz ? 1 : 0);
  static constexpr int kDroppedBits = kIsE5 ? 21 : 20;  ///< Of an f32's mantissa.

  u8 bits;
};

using f8e4m3fn = fp8<Fp8::kE4M3Fn>;
using f8e5m2 = fp8<Fp8::kE5M2>;
using f8e4m3fnuz = fp8<Fp8::kE4M3Fnuz>;
using f8e5m2fnuz = fp8<Fp8::kE5M2Fnuz>;

/// 2^(bits - 127), and NaN at 255.
struct f8e8m0 {
  u8 bits;
};

// One element of 4 bits, in the low half. Memory holds two in a byte: see nibbles.h.

struct f4e2m1 {
  static constexpr bool kIsNibble = true;
  static constexpr f32 kGreatest = 6;
  static constexpr u32 kBias = 1;
  static constexpr int kDroppedBits = 22;

  u8 bits;
};

template <i32 kLeastValue>
struct Integer4 {
  static constexpr bool kIsNibble = true;
  static constexpr i32 kLeast = kLeastValue;

  u8 bits;
};

using i4 = Integer4<-8>;
using u4 = Integer4<0>;

template <class T>
concept Nibble = T::kIsNibble;

template <class A, class B>
constexpr bool kSame = false;
template <class A>
constexpr bool kSame<A, A> = true;

template <class T>
constexpr bool kIsFloat = kSame<T, f32> || kSame<T, f64>;

template <class T>
constexpr bool kIsSigned = T(-1) < T(0);

template <int kBytes>
struct UnsignedOfSize;
template <>
struct UnsignedOfSize<1> {
  using Type = u8;
};
template <>
struct UnsignedOfSize<2> {
  using Type = u16;
};
template <>
struct UnsignedOfSize<4> {
  using Type = u32;
};
template <>
struct UnsignedOfSize<8> {
  using Type = u64;
};
template <>
struct UnsignedOfSize<16> {
  using Type = __uint128_t;
};

template <class T>
using BitsOf = typename UnsignedOfSize<sizeof(T)>::Type;

template <class T>
FS_DEVICE bool isnan(T x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}

/// Computes both, where `?:` may branch for each element to save a few instructions.
template <class T>
FS_DEVICE T choose(bool condition, T if_true, T if_false) {
  return condition ? if_true : if_false;
}

/// The greatest value; for a float, infinity.
template <class T>
FS_DEVICE T highest() {
  if constexpr (kIsFloat<T>) {
    return bit_cast<f32>(0x7f800000U);
  } else {
    return static_cast<T>(static_cast<BitsOf<T>>(-1) >> (kIsSigned<T> ? 1 : 0));
  }
}

template <class T>
FS_DEVICE T lowest() {
  if constexpr (kIsFloat<T>) {
    return -highest<T>();
  } else {
    return static_cast<T>(~highest<T>());
  }
}

template <class T>
FS_DEVICE T quiet_nan() {
  return bit_cast<f32>(0x7fc00000U);
}

/// The value in a type that has arithmetic. Always exact.
template <class T>
FS_DEVICE T widen(T value) {
  return value;
}
FS_DEVICE bool widen(bool8 value) { return value.bits != 0; }
FS_DEVICE f32 widen(f16 value) { return from_half_bits(value.bits); }
FS_DEVICE f32 widen(bf16 value) { return bit_cast<f32>(u32{value.bits} << 16); }

FS_DEVICE i32 widen(u4 value) { return value.bits; }
FS_DEVICE i32 widen(i4 value) { return static_cast<i32>(u32{value.bits} << 28) >> 28; }

FS_DEVICE f32 widen(f8e8m0 value) {
  const u32 power = value.bits == 0 ? 1U << 22 : u32{value.bits} << 23;
  return value.bits == 255 ? quiet_nan<f32>() : bit_cast<f32>(power);
}

FS_DEVICE f32 widen(f4e2m1 value) {
  // The shift copies the sign down, and the mask takes the copies away.
  const i32 spread = static_cast<i32>(u32{value.bits} << 28) >> 6;
  return bit_cast<f32>(spread & 0x81c00000) * 0x1p126F;
}

template <Fp8 kFormat>
FS_DEVICE f32 widen(fp8<kFormat> value) {
  if constexpr (kFormat == Fp8::kE5M2) {
    return from_half_bits(static_cast<u16>(value.bits << 8));
  } else {
    // Exponent and mantissa go to the low end of an f32's, and a multiplication corrects the bias.
    // That is right for denormals too, since they are not flushed.
    constexpr bool kE5 = kFormat == Fp8::kE5M2Fnuz;
    constexpr f32 kRebias = kE5 ? 0x1p111F : kFormat == Fp8::kE4M3Fn ? 0x1p120F : 0x1p119F;
    const u32 magnitude = value.bits & 0x7fU;
    const u32 sign = (value.bits & 0x80U) << 24;
    const bool nan = kFormat == Fp8::kE4M3Fn ? magnitude == 0x7f : value.bits == 0x80;
    return nan ? quiet_nan<f32>() : bit_cast<f32>(sign | magnitude << (kE5 ? 21 : 20)) * kRebias;
  }
}

/// Rounds to f32 with an inexact result made odd. Rounding that again, to fewer bits, gives the
/// same as rounding the original once.
template <class T>
FS_DEVICE f32 round_to_odd(T value) {
  if constexpr (kSame<T, f32>) {
    return value;
  } else if constexpr (kSame<T, f64>) {
    const auto nearest = static_cast<f32>(value);
    const f64 back = nearest;
    if (back == value || isnan(value)) return nearest;
    return bit_cast<f32>((bit_cast<u32>(nearest) - (abs(back) > abs(value) ? 1 : 0)) | 1);
  } else if constexpr (sizeof(T) == 8) {
    constexpr T kDropped = 0x7ff;
    const bool exact = abs(static_cast<f64>(value)) < 0x1p53 || (value & kDropped) == 0;
    return round_to_odd(static_cast<f64>(exact ? value : (value & ~kDropped) | (kDropped + 1)));
  } else {
    return round_to_odd(static_cast<f64>(value));
  }
}

/// Towards zero; saturates; NaN gives 0.
template <class To, class From>
FS_DEVICE To float_to_integer(From value) {
  // Choices between values that are all at hand, so that none becomes a branch.
  const bool high = value >= static_cast<From>(highest<To>());
  const bool inside = (value > static_cast<From>(lowest<To>())) & !high;
  const auto whole = static_cast<To>(inside ? value : 0);
  const To end = high ? highest<To>() : lowest<To>();
  return (inside | isnan(value)) ? whole : end;
}

/// The nearest bf16, in the high half. A NaN gives anything.
FS_DEVICE u32 rounded_to_bf16(f32 value) {
  const u32 bits = bit_cast<u32>(value);
  return bits + 0x7fff + (bits >> 16 & 1);
}

/// The code of a number's magnitude, above To::kDroppedBits zeros in the bits of the result. To
/// nearest even; saturates.
template <class To>
FS_DEVICE f32 fp8_magnitude(f32 value) {
  constexpr f32 kSplit = 1 << To::kDroppedBits;
  const f32 magnitude = middle_of(abs(value), 0, To::kGreatest);
  // Taking away a number whose last place is the result's makes the hardware do the rounding. For
  // denormals that is a little over the least normal's, so that the difference keeps its exponent.
  const auto least = bit_cast<f32>((128 - To::kBias) << 23 | 64);
  const f32 size = middle_of(abs(value), least, To::kGreatest);
  const f32 rounded = fma(size, kSplit, fma(size, -kSplit, magnitude));
  // With its exponent rebiased, the code is the f32's leading bits, for denormals too.
  return rounded * bit_cast<f32>(To::kBias << 23);
}

template <class To>
FS_DEVICE To to_fp8(f32 value) {
  const u32 code = bit_cast<u32>(fp8_magnitude<To>(value)) >> To::kDroppedBits;
  const u32 sign = To::kIsFnuz && code == 0 ? 0 : bit_cast<u32>(value) >> 24 & 0x80;
  return {static_cast<u8>(!isnan(value) ? sign | code
                          : To::kIsFnuz ? 0x80
                          : To::kIsE5   ? 0x7e
                                        : 0x7f)};
}

/// Rounds up, and saturates at both ends.
FS_DEVICE f8e8m0 to_e8m0(f32 value) {
  const u32 code = (bit_cast<u32>(middle_of(value, 0, 0x1p127F)) + 0x7fffff) >> 23;
  return {static_cast<u8>(isnan(value) ? 255 : value > 0x1p-127F ? code : 0)};
}

/// The type has no NaN, which gives 0.
FS_DEVICE f4e2m1 to_fp4(f32 value) {
  const u32 code = bit_cast<u32>(fp8_magnitude<f4e2m1>(value)) >> f4e2m1::kDroppedBits;
  return {static_cast<u8>(isnan(value) ? 0 : code | (bit_cast<u32>(value) >> 28 & 8))};
}

template <class To, class From>
FS_DEVICE To to_integer4(From value) {
  if constexpr (kIsFloat<From>) {
    const i32 whole = float_to_integer<i8>(value);
    constexpr i32 kMost = To::kLeast + 15;
    return {static_cast<u8>((whole < To::kLeast ? To::kLeast
                             : whole > kMost    ? kMost
                                                : whole) &
                            15)};
  } else {
    return {static_cast<u8>(value & 15)};
  }
}

/// The spec's cast. A float result is rounded once, to nearest even unless it is f8e8m0.
template <class To, class From>
FS_DEVICE To convert(From stored) {
  auto value = widen(stored);
  if constexpr (kSame<To, bool>) {
    return value != 0;
  } else if constexpr (kSame<To, bool8>) {
    return {value != 0};
  } else if constexpr (kSame<To, f16>) {
    return {to_half_bits(round_to_odd(value))};
  } else if constexpr (kSame<To, bf16>) {
    return {static_cast<u16>(isnan(value) ? 0x7fc0 : rounded_to_bf16(round_to_odd(value)) >> 16)};
  } else if constexpr (requires { To::kIsFnuz; }) {
    return to_fp8<To>(round_to_odd(value));
  } else if constexpr (kSame<To, f8e8m0>) {
    return to_e8m0(round_to_odd(value));
  } else if constexpr (kSame<To, f4e2m1>) {
    return to_fp4(round_to_odd(value));
  } else if constexpr (Nibble<To>) {
    return to_integer4<To>(value);
  } else if constexpr (kIsFloat<decltype(value)> && !kIsFloat<To>) {
    return float_to_integer<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace fs
