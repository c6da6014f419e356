#pragma once

#include "trials.h"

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

  /// The same additions as in a Sum of the mask, so that the two share them.
  FS_DEVICE int valid_count() const {
    return sum_batch(*this, [](int /*i*/) FS_INLINE { return 1; });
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

/// Reducer::absorb() of values that change nothing unless may_count(element).
template <class Reducer, class Batch, class Value, class MayCount>
FS_DEVICE auto absorb_rarely(typename Reducer::State state, const Batch& batch, Value value,
                             MayCount may_count) {
  bool counts = false;
#pragma unroll
  for (int i = 0; i < Batch::kSize; ++i) counts |= may_count(batch[i]);
  return Batch::kSize < 4 || is_rare(batch, counts) ? Reducer::absorb(state, batch, value) : state;
}

/// A count among so many elements. Where those are known to be few, it crosses lanes as one word.
FS_DEVICE Single<u64> count_among(i64 length, Single<u64> count) {
  return {is_known_to_fit<32>(length) ? static_cast<u32>(count.value) : count.value};
}

/// The same for the total of a wave, which its last lane gets.
template <class Wave>
FS_DEVICE Single<u64> count_across(const Wave& wave, i64 length, Single<u64> count) {
  if (!is_known_to_fit<32>(length)) return wave.template combine<Sum<u64>>(count);
  return {wave.template combine<Sum<u32>>({static_cast<u32>(count.value)}).value};
}

/// An arg op's index, or -1 if its state has seen no element.
template <class Index>
FS_DEVICE i64 index_or_none(Index index) {
  return index == ~Index{0} ? -1 : static_cast<i64>(index);
}

}  // namespace fs
