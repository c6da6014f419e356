#pragma once

#include "kernels/held.h"

// Held rows whose workgroup also adds up terms down the columns. A lane has the same columns in
// every row that it takes, so their sums stay in its registers until the last.

namespace fs {

/// A lane's sums: one of P::Sums for each element of its pieces.
template <class P, class G>
struct ColumnSums {
  using Sums = typename P::Sums;
  static constexpr int kCount = G::kTailLoads * G::kDepth;

  Sums sums[kCount] = {};

  /// The last pass over a row: it stores the elements, and adds their terms.
  FS_DEVICE void take(const P& program, const G& geometry, HeldRows<P, G>& held) {
#pragma unroll
    for (int load = 0; load < G::kTailLoads; ++load) {
      auto& piece = held.vectors.pieces[load];
      if (!piece.present) continue;
      typename P::Element all[G::kDepth];
      piece.store(program, geometry, held.group.rows, all);
#pragma unroll
      for (int i = 0; i < G::kDepth; ++i) {
        Sums& sum = sums[load * G::kDepth + i];
        sum = P::total_of(sum, P::terms_of(all[i]));
      }
    }
  }

  /// Leaves the totals of all teams in the first. The whole workgroup must call this together.
  FS_DEVICE void gather_teams(const G& geometry) {
    constexpr int kAtOnce = 32 / sizeof(Sums);
    // NOLINTNEXTLINE(bugprone-dynamic-static-initializers): LDS is never initialised.
    FS_SHARED Sums posted[kAtOnce][G::kBlock / 2];
    const u32 thread = thread_id();
#pragma unroll 1
    for (u32 half = G::kBlock / 2; half >> geometry.along_bits != 0; half /= 2) {
#pragma unroll
      for (int first = 0; first < kCount; first += kAtOnce) {
        const int count = min(kAtOnce, kCount - first);
        if (thread - half < half) {
#pragma unroll
          for (int i = 0; i < count; ++i) posted[i][thread - half] = sums[first + i];
        }
        barrier();
        if (thread < half) {
#pragma unroll
          for (int i = 0; i < count; ++i) {
            sums[first + i] = P::total_of(sums[first + i], posted[i][thread]);
          }
        }
        barrier();
      }
    }
  }

  FS_DEVICE void store(const P& program, const G& geometry, const Lane<G>& lane) const {
#pragma unroll
    for (int load = 0; load < G::kTailLoads; ++load) {
      const u32 position = (lane.along + (load << geometry.along_bits)) * G::kDepth;
      if (lane.high != 0 || position >= geometry.tail) continue;
      auto place = geometry.line_place(0);
      if constexpr (G::kOneRun) {
        place = place.moved(geometry.walk_step(), position);
      } else {
        place = geometry.step_place(place, position);
      }
#pragma unroll
      for (int i = 0; i < G::kDepth; ++i) {
        program.store_sums(sums[load * G::kDepth + i], workgroup_x(),
                           place.moved(geometry.walk_step(), i));
      }
    }
  }
};

/// Each workgroup takes every `grid`th tile, and stores its sums as the part of its own number.
template <StagedProgram P, DenseGeometry G>
FS_DEVICE void sum_held_rows(const P& program, const G& geometry) {
  static_assert(G::kTileLoop && G::kColumns == 1 && G::kRepeat == 1 && G::kSingles == 0);
  ColumnSums<P, G> sums;
  hold_rows(program, geometry, [&](const Lane<G>& lane, HeldRows<P, G>& held) FS_INLINE {
    if (held.group.is_live()) sums.take(program, geometry, held);
    held.group.store(program, geometry, lane);
    return false;
  });
  sums.gather_teams(geometry);
  sums.store(program, geometry, Lane<G>(geometry));
}

}  // namespace fs
