#pragma once

#include "stores.h"

// Arrays of 4 bits, with the first of two elements in the low half of a byte. Along their packed
// axis the extent is even, and along all others the stride is. So a contiguous vector of an even
// length is whole bytes, and tiling stores no other kind.

namespace fs {

/// Stands in for a pointer to T, which may be const.
template <class T>
struct Packed {
  T* bytes;
  i64 offset = 0;  ///< In elements.

  // NOLINTNEXTLINE(google-explicit-constructor): a Program is made from its function's arguments.
  FS_DEVICE Packed(T* array, i64 elements = 0) : bytes(array), offset(elements) {}

  FS_DEVICE Packed operator+(i64 elements) const { return {bytes, offset + elements}; }
  FS_DEVICE explicit operator bool() const { return bytes != nullptr; }
  FS_DEVICE T* byte() const { return bytes + (offset >> 1); }

  FS_DEVICE auto operator[](i64 i) const {
    const i64 place = offset + i;
    auto element = bytes[place >> 1];
    element.bits = element.bits >> (place & 1) * 4 & 15;
    return element;
  }
};

template <Nibble T, int kColumns, int kDepth, bool kNontemporal>
struct Vector<T, kColumns, kDepth, true, kNontemporal> {
  static constexpr int kCount = kColumns * kDepth;
  Vector<u8, 1, (kCount + 1) / 2, true, kNontemporal> pairs;

  FS_DEVICE void load(Packed<const T> first, i64 /*column_stride*/, i64 /*depth_stride*/) {
    if constexpr (kCount % 2 == 0) {
      pairs.load(&first.byte()->bits, 0, 0);
    } else {
      set_each([&](int i) FS_INLINE { return first[i]; });
    }
  }

  FS_DEVICE void fill(T element) {
    set_each([&](int) FS_INLINE { return element; });
  }

  FS_DEVICE T operator[](int i) const {
    return {static_cast<u8>(pairs.words[i / 8] >> i % 8 * 4 & 15)};
  }

 private:
  template <class Element>
  FS_DEVICE void set_each(Element element) {
#pragma unroll
    for (u32& word : pairs.words) word = 0;
#pragma unroll
    for (int i = 0; i < kCount; ++i) pairs.words[i / 8] |= u32{element(i).bits} << i % 8 * 4;
  }
};

/// Eight numbers as f4e2m1. A NaN gives anything, and with kConvertsFp4 so may an infinity.
FS_DEVICE u32 fp4_word(const f32* values) {
  if constexpr (kConvertsFp4) return to_fp4_word(values);
  f32 codes[8];
#pragma unroll
  for (int i = 0; i < 8; ++i) codes[i] = fp8_magnitude<f4e2m1>(values[i]);
#pragma unroll
  for (int i = 0; i < 8; i += 2) compute_together(codes[i], codes[i + 1]);
  const auto both = [&](int i) FS_INLINE {
    return high_halves(bit_cast<u32>(codes[i]), bit_cast<u32>(codes[i + 4]));
  };
  const f32 firsts[] = {values[0], values[2], values[4], values[6]};
  const f32 seconds[] = {values[1], values[3], values[5], values[7]};
  const u32 signs =
      (gather_bytes<3>(firsts) >> 4 & 0x08080808) | (gather_bytes<3>(seconds) & 0x80808080);
  return (both(0) | both(1) << 4) >> 6 | both(2) << 2 | both(3) << 6 | signs;
}

template <Nibble T, class From, class G, int kTrack>
struct OutputVector<T, From, G, kTrack> {
  static constexpr int kCount = G::kColumns * G::kDepth;
  static constexpr int kWholeWords = kCount / 8;

  From values[kCount];
  u32 words[(kCount + 7) / 8];

  FS_DEVICE void set(int i, From value) {
    values[i] = value;
    if (i < kCount - 1) return;
    if constexpr (kSame<T, f4e2m1> && kSame<From, f32> && (kCount % 8 == 0 || kConvertsFp4)) {
      f32 terms[kCount];
#pragma unroll
      for (int own = 0; own < kCount; ++own) terms[own] = values[own];
      const f32 sum = sum_of<kCount>(terms);
      const bool is_unusual = kConvertsFp4 ? !isfinite(sum) : isnan(sum);
#pragma unroll
      for (int first = 0; first < kCount; first += 8) {
        f32 eight[8];  // A short vector repeats its values, in bytes that are not stored.
#pragma unroll
        for (int own = 0; own < 8; ++own) eight[own] = values[(first + own) % kCount];
        words[first / 8] = fp4_word(eight);
      }
      if (__builtin_expect(in_any_lane(is_unusual), false)) mend();
    } else {
#pragma unroll
      for (u32& word : words) word = 0;
#pragma unroll
      for (int own = 0; own < kCount; ++own) {
        words[own / 8] |= u32{convert<T>(values[own]).bits} << own % 8 * 4;
      }
    }
  }

  FS_DEVICE void store(Packed<T> first, i64 /*column_stride*/, i64 /*depth_stride*/) const {
    static_assert(kWholeWords <= 4);
    u8* bytes = &first.byte()->bits;
    if constexpr (kWholeWords > 0) store_words<kWholeWords>(bytes, words);
#pragma unroll
    for (int i = 4 * kWholeWords; i < kCount / 2; ++i) bytes[i] = words[i / 4] >> i % 4 * 8;
  }

 private:
  FS_DEVICE void mend() {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      u32 word = words[i / 8] & ~(isnan(values[i]) ? 15U << i % 8 * 4 : 0);
      if (kConvertsFp4 && isinf(values[i])) {
        word = (word & ~(15U << i % 8 * 4)) | (values[i] < 0 ? 15U : 7U) << i % 8 * 4;
      }
      // Pinned, or LLVM would do this rare work without a branch.
      words[i / 8] = pin(word);
    }
  }
};

}  // namespace fs
