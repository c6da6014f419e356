#pragma once

#include "folds.h"
#include "functions.h"

// Conversions of several values at once, into the words that hold them in memory. They give the
// bits of convert(), in fewer instructions.

namespace fs {

template <class T>
constexpr bool kIsFp8 = requires { T::kIsFnuz; };

/// A value that needs no more rounding to be stored as a bf16.
struct AlreadyBf16 {
  f32 value;
};

FS_DEVICE f32 widen(AlreadyBf16 rounded) { return rounded.value; }

/// Whether pack() takes no care of NaN, so that mend_nans() must follow if there may be one.
template <class T, class From>
constexpr bool kPacksNumbersOnly = (kSame<T, bf16> && !kSame<From, AlreadyBf16>) || kIsFp8<T> ||
                                   (kSame<From, f32> && (kSame<T, i8> || kSame<T, u8>));

/// Each becomes what a cast to bf16 and back gives.
template <int kCount>
FS_DEVICE void replace_by_bf16(f32 (&values)[kCount]) {
  f32 rounded[kCount];
#pragma unroll
  for (int i = 0; i < kCount; ++i)
    rounded[i] = bit_cast<f32>(rounded_to_bf16(values[i]) & 0xffff0000);
  if (kCount < 4 || is_rare(may_have_nan<kCount>(values))) {
#pragma unroll
    for (int i = 0; i < kCount; ++i)
      rounded[i] = choose(isnan(values[i]), quiet_nan<f32>(), rounded[i]);
  }
#pragma unroll
  for (int i = 0; i < kCount; ++i) values[i] = rounded[i];
}

FS_DEVICE u32 bf16_word(const f32 (&values)[2]) {
  if constexpr (kConvertsBf16) return to_bf16_word(values[0], values[1]);
  return high_halves(rounded_to_bf16(values[0]), rounded_to_bf16(values[1]));
}

/// The low bytes of the nearest integers, for magnitudes below 2^22.
FS_DEVICE u32 word_of_rounded(const f32* values) {
  f32 shifted[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) shifted[i] = values[i] + 0x1.8p23F;  // The sum's last place is 1.
  compute_in_pairs(shifted);
  return gather_bytes<0>(shifted);
}

template <class T>
FS_DEVICE u32 integer_word(const f32 (&values)[4]) {
  f32 bounded[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) bounded[i] = middle_of(trunc(values[i]), lowest<T>(), highest<T>());
  return word_of_rounded(bounded);
}

template <class T>
constexpr bool kConvertsInHardware = kConvertsFnuz || (kConvertsOcp && !T::kIsFnuz);

/// What the hardware must be given for a 1. An fnuz code means half of what OCP's does.
template <class T>
constexpr f32 kHardwareUnit = kConvertsFnuz && !T::kIsFnuz ? 0.5 : 1;

/// From values within the range, times kHardwareUnit. An fnuz code has no -0, so for OCP's types
/// the signs are put back.
template <class T>
FS_DEVICE u32 fp8_word_of_scaled(const f32* scaled) {
  const u32 word = to_fp8_word<T::kIsE5>(scaled);
  return kHardwareUnit<T> == 1 ? word : word | (gather_bytes<3>(scaled) & 0x80808080);
}

template <class T>
FS_DEVICE u32 fp8_word(const f32* values) {
  if constexpr (kConvertsInHardware<T>) {
    f32 scaled[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      scaled[i] = middle_of(values[i], -T::kGreatest, T::kGreatest) * kHardwareUnit<T>;
    }
    if constexpr (kHardwareUnit<T> != 1) compute_in_pairs(scaled);
    return fp8_word_of_scaled<T>(scaled);
  } else {
    f32 codes[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) codes[i] = fp8_magnitude<T>(values[i]);
    compute_in_pairs(codes);
    const auto both = [&](int i) FS_INLINE {
      return high_halves(bit_cast<u32>(codes[i]), bit_cast<u32>(codes[i + 2]));
    };
    const u32 word = both(0) >> (T::kDroppedBits - 16) | both(1) << (24 - T::kDroppedBits);
    // The sum has the top bit of each byte that is not 0.
    const u32 signed_bytes = T::kIsFnuz ? (word + 0x7f7f7f7f) & 0x80808080 : 0x80808080;
    return word | (gather_bytes<3>(values) & signed_bytes);
  }
}

/// Fills the words with values, each converted to T; but see kPacksNumbersOnly.
template <class T, class From, int kWords>
FS_DEVICE void pack(const From* values, u32 (&words)[kWords]) {
  constexpr int kSize = sizeof(T);
  if constexpr (kPacksNumbersOnly<T, From>) {
#pragma unroll
    for (int word = 0; word < kWords; ++word) {
      f32 floats[4 / kSize];
#pragma unroll
      for (int i = 0; i < 4 / kSize; ++i) floats[i] = round_to_odd(values[word * 4 / kSize + i]);
      if constexpr (kSame<T, bf16>) {
        words[word] = bf16_word(floats);
      } else if constexpr (kIsFp8<T>) {
        words[word] = fp8_word<T>(floats);
      } else {
        words[word] = integer_word<T>(floats);
      }
    }
  } else if constexpr (kSame<T, f16>) {
    // Hidden, or LLVM would pair other halves, and shuffle them back.
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      words[i] =
          opaque(convert<T>(values[2 * i]).bits | u32{convert<T>(values[2 * i + 1]).bits} << 16);
    }
  } else if constexpr (kSame<From, AlreadyBf16>) {
    static_assert(kSame<T, bf16>);
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      words[i] = high_halves(bit_cast<u32>(values[2 * i]), bit_cast<u32>(values[2 * i + 1]));
    }
  } else {
#pragma unroll
    for (int i = 0; i < kWords; ++i) words[i] = 0;
#pragma unroll
    for (int i = 0; i < 4 * kWords / kSize; ++i) {
      const u64 bits = bit_cast<BitsOf<T>>(convert<T>(values[i]));
      words[i * kSize / 4] |= static_cast<u32>(bits) << i * kSize % 4 * 8;
      if constexpr (kSize == 8) words[2 * i + 1] = bits >> 32;
    }
  }
}

/// Puts T's value for NaN in the place of each NaN.
template <class T, class From, int kWords>
FS_DEVICE void mend_nans(const From* values, u32 (&words)[kWords]) {
  constexpr int kSize = sizeof(T);
  const u32 code = bit_cast<BitsOf<T>>(convert<T>(quiet_nan<f32>()));
#pragma unroll
  for (int i = 0; i < 4 * kWords / kSize; ++i) {
    const u32 shift = i * kSize % 4 * 8;
    u32& word = words[i * kSize / 4];
    const u32 mended = (word & ~(u32{highest<BitsOf<T>>()} << shift)) | code << shift;
    // Pinned, or LLVM would do this rare work without a branch.
    word = pin(isnan(values[i]) ? mended : word);
  }
}

}  // namespace fs
