#pragma once

#include "reducers.h"

// `where`, for the reducers that have no value which could stand in for an element that is left
// out. For all others, the mask is part of the map.

namespace fs {

/// A batch whose invalid elements are those left out. Unlike the copies that reducers.h allows for,
/// they may hold anything.
template <class Batch>
struct KeptBatch {
  static constexpr int kSize = Batch::kSize;
  static constexpr bool kHasNeighbours = Batch::kHasNeighbours;

  bool kept[kSize];

  template <class Keeps>
  FS_DEVICE KeptBatch(const Batch& batch, Keeps keeps) {
#pragma unroll
    for (int i = 0; i < kSize; ++i) kept[i] = batch.valid(i) & keeps(batch[i]);
  }

  FS_DEVICE bool valid(int i) const { return kept[i]; }
  FS_DEVICE int valid_count() const {
    int count = 0;
#pragma unroll
    for (const bool one : kept) count += one ? 1 : 0;
    return count;
  }
};

/// Reducer::absorb() of the elements for which keeps(element) holds.
template <class Reducer, class Batch, class Value, class Keeps, class... Eps>
FS_DEVICE auto absorb_kept(typename Reducer::State state, const Batch& batch, Value value,
                           Keeps keeps, Eps... eps) {
  if constexpr (requires { Reducer::kNowhere; }) {
    return Reducer::absorb(state, batch, value, [&](int i) FS_INLINE { return keeps(batch[i]); });
  } else {
    return Reducer::absorb(state, KeptBatch(batch, keeps), value, eps...);
  }
}

/// An arg op's index, or -1 if its state has seen no element.
template <class Index>
FS_DEVICE i64 index_or_none(Index index) {
  return index == ~Index{0} ? -1 : static_cast<i64>(index);
}

}  // namespace fs
