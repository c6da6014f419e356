#pragma once

#include "types.h"

// What a lane reads from one input at a time: kDepth steps along the reduced axis, by kColumns
// steps along the kept one. Element `depth * kColumns + column` is at that position.

namespace fs {

template <class T, int kColumns, int kDepth, bool kContiguous, bool kNontemporal>
struct Vector;

/// Neighbours in memory: read by the widest loads, and kept packed until they are used.
template <class T, int kColumns, int kDepth, bool kNontemporal>
struct Vector<T, kColumns, kDepth, true, kNontemporal> {
  static constexpr int kSize = sizeof(T);
  static constexpr int kBytes = kColumns * kDepth * kSize;
  static constexpr int kWholeWords = kBytes / 4;
  u32 words[(kBytes + 3) / 4];

  FS_DEVICE void load(const T* first, i64 /*column_stride*/, i64 /*depth_stride*/) {
#pragma unroll
    for (int i = 0; i + 4 <= kWholeWords; i += 4) {
      load_words<4, kNontemporal>(words + i, first + i * 4 / kSize);
    }
    if constexpr (kWholeWords % 4 != 0) {
      constexpr int kDone = kWholeWords / 4 * 4;
      load_words<kWholeWords % 4, kNontemporal>(words + kDone, first + kDone * 4 / kSize);
    }
    if constexpr (kBytes % 4 != 0) {
      u32 last = 0;
#pragma unroll
      for (int i = 0; i < kBytes % 4; i += kSize) {
        last |= u32{bit_cast<BitsOf<T>>(first[(kWholeWords * 4 + i) / kSize])} << 8 * i;
      }
      words[kWholeWords] = last;
    }
  }

  FS_DEVICE void assign(const T* elements) {
#pragma unroll
    for (u32& word : words) word = 0;
#pragma unroll
    for (int i = 0; i < kColumns * kDepth; ++i) {
      const u64 bits = bit_cast<BitsOf<T>>(elements[i]);
      words[i * kSize / 4] |= static_cast<u32>(bits) << i * kSize % 4 * 8;
      if constexpr (kSize == 8) words[2 * i + 1] = bits >> 32;
    }
  }

  FS_DEVICE void fill(T element) {
    const u64 repeated = bit_cast<BitsOf<T>>(element) * (~u64{0} / highest<BitsOf<T>>());
#pragma unroll
    for (int i = 0; i < (kBytes + 3) / 4; ++i) words[i] = repeated >> i % 2 * 32;
  }

  FS_DEVICE T operator[](int i) const {
    if constexpr (kSize == 8) {
      // Else LLVM joins the halves beside their load, which makes it wait early or load one twice.
      return bit_cast<T>(u64{opaque(words[2 * i + 1])} << 32 | opaque(words[2 * i]));
    } else {
      return bit_cast<T>(static_cast<BitsOf<T>>(words[i * kSize / 4] >> i * kSize % 4 * 8));
    }
  }
};

/// Any strides. The compiler merges the loads of a broadcast.
template <class T, int kColumns, int kDepth, bool kNontemporal>
struct Vector<T, kColumns, kDepth, false, kNontemporal> {
  T elements[kColumns * kDepth];

  template <class Pointer>
  FS_DEVICE void load(Pointer first, i64 column_stride, i64 depth_stride) {
#pragma unroll
    for (int i = 0; i < kColumns * kDepth; ++i) {
      elements[i] = first[i % kColumns * column_stride + i / kColumns * depth_stride];
    }
  }

  FS_DEVICE void assign(const T* given) {
#pragma unroll
    for (int i = 0; i < kColumns * kDepth; ++i) elements[i] = given[i];
  }

  FS_DEVICE void fill(T element) {
#pragma unroll
    for (T& own : elements) own = element;
  }

  FS_DEVICE T operator[](int i) const {
    if constexpr (kSame<T, f16> || kSame<T, bf16>) {
      // Else LLVM widens a broadcast in the branch that loads it, and waits for it there.
      return {static_cast<u16>(opaque(u32{elements[i].bits}))};
    } else {
      return elements[i];
    }
  }
};

/// widen(vector[i]). The e4m3 types have a faster way: a word's four bytes become f16 together,
/// with their exponents in the low bits, and a multiplication corrects the bias.
template <class T, int kColumns, int kDepth, bool kContiguous, bool kNontemporal>
FS_DEVICE auto widened(const Vector<T, kColumns, kDepth, kContiguous, kNontemporal>& vector,
                       int i) {
  constexpr bool kFnuz = kSame<T, f8e4m3fnuz>;
  if constexpr (kContiguous && (kFnuz || kSame<T, f8e4m3fn>)) {
    constexpr u32 kSigns = 0x80808080;
    const u32 word = vector.words[i / 4];
    const u32 is_number = kFnuz ? unequal_bytes(word, 0x80) : unequal_bytes(word | kSigns, 0xff);
    const u32 high = (word & kSigns) | (word >> 1 & 0x3f3f3f3f) | ~is_number;
    const u32 low = word << 7 & kSigns;
    const u32 pair =
        i % 4 < 2 ? interleave_bytes<false>(low, high) : interleave_bytes<true>(low, high);
    const u32 scaled = multiply_halves(pair, kFnuz ? 128 : 256);
    return from_half_bits(static_cast<u16>(scaled >> i % 2 * 16));
  } else {
    return widen(vector[i]);
  }
}

/// The Vector that geometry G uses for input number kInput.
template <class T, class G, int kInput>
using InputVector = Vector<T, G::kColumns, G::kDepth, (G::kContiguousInputs >> kInput & 1) != 0,
                           (G::kNontemporalInputs >> kInput & 1) != 0>;

}  // namespace fs
