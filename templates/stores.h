#pragma once

#include "packing.h"
#include "vector.h"

// What a lane writes to one output at a time: the counterpart of vector.h.

namespace fs {

/// The values for track kTrack of geometry G, which are stored as T.
template <class T, class From, class G, int kTrack>
struct OutputVector {
  static constexpr int kCount = G::kColumns * G::kDepth;
  static constexpr int kSize = sizeof(T);
  /// Neighbours in memory go in whole words, by the widest stores.
  static constexpr int kWords = (G::kContiguousInputs >> kTrack & 1) != 0 ? kCount * kSize / 4 : 0;
  From values[kCount];

  FS_DEVICE void store(T* first, i64 column_stride, i64 depth_stride) {
    if constexpr (kSame<From, f32>) {
#pragma unroll
      for (int i = 0; i + 1 < kCount; i += 2) compute_together(values[i], values[i + 1]);
    }
    if constexpr (kWords > 0) store_packed(first);
#pragma unroll
    for (int i = kWords * 4 / kSize; i < kCount; ++i) {
      first[i % G::kColumns * column_stride + i / G::kColumns * depth_stride] =
          convert<T>(values[i]);
    }
  }

 private:
  FS_DEVICE void store_packed(T* first) const {
    u32 words[kWords];
    pack<T>(values, words);
    if constexpr (kPacksNumbersOnly<T, From> && kIsFloat<From>) {
      if (__builtin_expect(in_any_lane(may_have_nan<kCount>(values)), false)) {
        mend_nans<T>(values, words);
      }
    }
#pragma unroll
    for (int i = 0; i + 4 <= kWords; i += 4) store_words<4>(first + i * 4 / kSize, words + i);
    if constexpr (kWords % 4 != 0) {
      constexpr int kDone = kWords / 4 * 4;
      store_words<kWords % 4>(first + kDone * 4 / kSize, words + kDone);
    }
  }
};

}  // namespace fs
