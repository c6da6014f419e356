#pragma once

#include "steps/fold.h"
#include "steps/share.h"

// The step that folds what a team holds, as often as the reducers of trials.h ask for.

namespace fs {

/// A held value as a further trial reads it. If the compiler saw that it is the same, it would keep
/// all that the first trial made of it in registers.
template <class T>
FS_DEVICE T afresh(T value) {
  if constexpr (kIsFloat<T>) return opaque(value);
  return value;
}

/// The level in a further trial, whose held values have all been computed.
template <class Level>
struct Again : Level {
  template <int kPass, int kCount, int kDepth>
  FS_DEVICE void compute(typename Level::Element* all, typename Level::Held* held) const {
    Level::template compute<kPass, kCount, kDepth, true>(all, held);
  }
};

/// Gives kCount rows the results of a level. fold(level, states) must give all lanes of a team its
/// totals. The whole workgroup must call this together, unless its teams lie within waves.
template <int kCount, class Level, class G, class Fold>
FS_DEVICE void fold_held(const Level& level, const G& geometry, typename Level::Row* rows,
                         Fold fold) {
  typename Level::State states[kCount];
  const auto keep = [&]() FS_INLINE {
#pragma unroll
    for (int i = 0; i < kCount; ++i) level.keep(states[i], rows[i]);
  };
  fold(level, +states);
  if constexpr (requires { Level::kIsTried; }) {
    const auto is_doubtful = [&]() FS_INLINE {
      bool any = false;
#pragma unroll
      for (int i = 0; i < kCount; ++i) any |= level.is_doubtful(states[i], rows[i]);
      return in_any_team(geometry, any);
    };
    if (__builtin_expect(is_doubtful(), false)) {
      int retrials = 0;
#pragma unroll 1
      do {
#pragma unroll
        for (int i = 0; i < kCount; ++i) level.revise(states[i], rows[i]);
        if (spans_waves(geometry)) barrier();  // Other waves may still read what was posted.
        fold(Again<Level>{level}, +states);
      } while (++retrials < kMostRetrials && is_doubtful());
      return keep();
    }
  }
  keep();
}

}  // namespace fs
