#pragma once

#include "reducers.h"

// `where`: folding only the elements of a batch that a condition keeps.

namespace fs {

/// A batch whose invalid elements are those left out. Unlike the copies that reducers.h allows for,
/// they may hold anything.
template <class Batch>
struct KeptBatch {
  static constexpr int kSize = Batch::kSize;
  static constexpr bool kHasByteWords = false;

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

/// What a reducer's absorb() needs in order to leave an element out.
enum class Leaving : u8 {
  kUnknown,
  kInvalid,  ///< That valid() is false for it.
  kLowest,   ///< The lowest value in its place.
  kHighest,
};

template <class Reducer>
constexpr Leaving kLeaving = Leaving::kUnknown;
template <class T>
constexpr Leaving kLeaving<Sum<T>> = Leaving::kInvalid;
template <class T>
constexpr Leaving kLeaving<Mean<T>> = Leaving::kInvalid;
template <class T>
constexpr Leaving kLeaving<Norm<T>> = Leaving::kInvalid;
template <class T>
constexpr Leaving kLeaving<Moments<T>> = Leaving::kInvalid;
template <class T>
constexpr Leaving kLeaving<ScaledMoments<T>> = Leaving::kInvalid;
template <class T>
constexpr Leaving kLeaving<LogSumExp<T>> = Leaving::kLowest;
template <class T, bool kMax>
constexpr Leaving kLeaving<Extremum<T, kMax>> = kMax ? Leaving::kLowest : Leaving::kHighest;

/// Reducer::absorb() of the elements for which keeps(element) holds.
template <class Reducer, class Batch, class Value, class Keeps, class... Eps>
FS_DEVICE auto absorb_kept(typename Reducer::State state, const Batch& batch, Value value,
                           Keeps keeps, Eps... eps) {
  using State = typename Reducer::State;
  using T = decltype(value(0));
  const KeptBatch kept(batch, keeps);
  if constexpr (kLeaving<Reducer> == Leaving::kInvalid) {
    return Reducer::absorb(state, kept, value, eps...);
  } else if constexpr (kLeaving<Reducer> == Leaving::kUnknown) {
    return absorb_one_by_one(
        state, kept, Reducer::identity(),
        [&](int i) FS_INLINE { return Reducer::lift(value(i), batch[i].index); },
        [](State a, State b) FS_INLINE { return Reducer::combine(a, b); });
  } else {
    const T neutral = kLeaving<Reducer> == Leaving::kLowest ? lowest<T>() : highest<T>();
    return Reducer::absorb(state, batch, [&](int i) FS_INLINE {
      const T own = value(i);
      return kept.valid(i) ? own : neutral;
    });
  }
}

/// An arg op's index, or -1 if its state has seen no element.
template <class Index>
FS_DEVICE i64 index_or_none(Index index) {
  return index == ~Index{0} ? -1 : static_cast<i64>(index);
}

}  // namespace fs
