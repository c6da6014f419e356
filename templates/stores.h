#pragma once

#include "packing.h"
#include "vector.h"

// What a lane writes to one output at a time: the counterpart of vector.h.

namespace fs {

/// The values for track kTrack of geometry G, which are computed as From and stored as T.
template <class T, class From, class G, int kTrack>
struct OutputVector {
  static constexpr int kCount = G::kColumns * G::kDepth;
  static constexpr int kSize = sizeof(T);
  /// Neighbours in memory go in whole words, by the widest stores.
  static constexpr int kWords = (G::kContiguousInputs >> kTrack & 1) != 0 ? kCount * kSize / 4 : 0;
  static constexpr int kPacked = kWords * 4 / kSize;

  From values[kCount];
  u32 words[kWords == 0 ? 1 : kWords];

  /// Call it for each i in turn. The last converts them all.
  FS_DEVICE void set(int i, From value) {
    values[i] = value;
    if constexpr (kWords > 0) {
      if (i == kCount - 1) convert_together();
    }
  }

  FS_DEVICE void store(T* first, i64 column_stride, i64 depth_stride) const {
#pragma unroll
    for (int i = 0; i + 4 <= kWords; i += 4) store_words<4>(first + i * 4 / kSize, words + i);
    if constexpr (kWords % 4 != 0) {
      constexpr int kDone = kWords / 4 * 4;
      store_words<kWords % 4>(first + kDone * 4 / kSize, words + kDone);
    }
#pragma unroll
    for (int i = kPacked; i < kCount; ++i) {
      first[i % G::kColumns * column_stride + i / G::kColumns * depth_stride] =
          convert<T>(values[i]);
    }
  }

 private:
  FS_DEVICE void convert_together() {
    constexpr bool kMends = kPacksNumbersOnly<T, From> && kIsFloat<From>;
    bool has_nan = false;
    if constexpr (kMends) {
      has_nan = may_have_nan<kPacked>(values);  // Its sum has LLVM compute them in pairs too.
    } else if constexpr (kSame<From, f32>) {
      compute_in_pairs(values);
    }
    pack<T>(values, words);
    if constexpr (kMends) {
      if (__builtin_expect(in_any_lane(has_nan), false)) mend_nans<T>(values, words);
    }
  }
};

}  // namespace fs
