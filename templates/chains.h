#pragma once

#include "constants.h"
#include "lanes.h"

namespace fs {

/// A lane's states. Rounding error grows with the length of a chain of additions, so with
/// G::kTwoLevels each chain ends after kChain batches and joins a second one.
template <class R, class G>
struct Accumulators {
  using State = typename R::State;

  State recent[G::kColumns];
  State earlier[G::kColumns];
  u32 batches = 0;

  FS_DEVICE explicit Accumulators(const R& reduction) {
#pragma unroll
    for (int i = 0; i < G::kColumns; ++i) recent[i] = earlier[i] = reduction.identity();
  }

  FS_DEVICE void end_chain(const R& reduction) {
#pragma unroll
    for (int i = 0; i < G::kColumns; ++i) {
      earlier[i] = sparing_scales<R>([&](auto read) FS_INLINE {
        return reduction.combine(read(earlier[i]), read(recent[i]));
      });
      recent[i] = reduction.identity();
    }
  }

  FS_DEVICE void count_batch(const R& reduction) {
    if constexpr (G::kTwoLevels) {
      if (__builtin_expect(++batches % kChain == 0, false)) end_chain(reduction);
    }
  }

  FS_DEVICE State* totals(const R& reduction) {
    if constexpr (!G::kTwoLevels) return recent;
    end_chain(reduction);
    if constexpr (G::kLargestPiece > 0 && sizeof(State) == sizeof(f32)) pair_columns();
    return earlier;
  }

 private:
  /// Among the branches of a tail in pieces, LLVM may pair columns the other way round for its
  /// packed instructions. It then swaps the words of each load, and waits for the load to do so.
  FS_DEVICE void pair_columns() {
#pragma unroll
    for (int i = 1; i < G::kColumns; i += 2) {
      auto first = bit_cast<f32>(earlier[i - 1]);
      auto second = bit_cast<f32>(earlier[i]);
      compute_together(first, second);
      earlier[i - 1] = bit_cast<State>(first);
      earlier[i] = bit_cast<State>(second);
    }
  }
};

}  // namespace fs
