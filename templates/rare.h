#pragma once
#include "lanes.h"
#include "squares.h"
namespace fs {
template <int kCount, class R, class BatchOf>
FS_DEVICE void absorb_columns(const R& reduction, typename R::State* states, BatchOf batch_of) {
  typename R::State totals[kCount];
  bool needs_care = true;
  if constexpr (kCount > 1 && requires { R::kHasRareCases; }) {
    bool doubt = false;
#pragma unroll
    for (int i = 0; i < kCount; ++i)
      totals[i] = reduction.absorb(states[i], Hopeful<decltype(batch_of(0))>{batch_of(i), doubt});
    needs_care = __builtin_expect(in_any_lane(doubt), false);
  }
  if (needs_care) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) totals[i] = reduction.absorb(states[i], batch_of(i));
  }
#pragma unroll
  for (int i = 0; i < kCount; ++i) states[i] = totals[i];
}
template <int kCount, bool kOneRow, class R, class Fold>
FS_DEVICE void fold_in_order(const R& reduction, typename R::State* states, Fold fold) {
  fold(reduction, states);
}
}  // namespace fs
