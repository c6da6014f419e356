#pragma once

#include "steps/fold.h"
#include "steps/portable.h"
#include "steps/results.h"
#include "steps/scan.h"
#include "steps/select/search.h"
#include "steps/store.h"

// Rows that fit in one batch. A team keeps them in registers through all passes, so each element is
// loaded once. Inputs that only a later pass reads are loaded at the start too, which hides their
// latency. Where a batch is too few loads to keep the memory busy, a lane takes G::kRepeat groups.

namespace fs {

template <class P, class G>
struct HeldRows {
  Group<P, G> group;
  Tail<P, G> vectors;
  Singles<P, G> singles;

  FS_DEVICE void load(const P& program, const G& geometry, const Lane<G>& lane, u32 tile,
                      u32 repeat) {
    group.place(geometry, lane, tile, repeat);
    if constexpr (P::kScanLevels != 0) {
      load_in_order(vectors, program, geometry, lane, group.origin, 0, geometry.tail);
      load_singles_in_order(singles, program, geometry, lane, group.origin, 0);
      return group.load_rows(program, geometry);
    }
    if constexpr (G::kSlots > 0) {
      // A round is for 2^round_bits lanes, and further lanes take further rounds.
      const u32 bits = geometry.round_bits;
      const u32 round = lane.along >> bits;
      const u32 slot = (round * kPortableSteps << bits) + (lane.along & ((1U << bits) - 1));
      vectors.at.aim(slot * G::kSlots, G::kSlots << bits, geometry.tail);
    } else {
      vectors.at.aim(lane.along * G::kDepth, G::kDepth << geometry.along_bits, geometry.tail);
    }
    vectors.template load_steps<false, true>(program, geometry, group.origin, 0);
    singles.load_singles(program, geometry, group.origin, 0, lane.along, 1U << geometry.along_bits);
    // Last, or a wait for an argument would wait for these scalar loads too.
    group.load_rows(program, geometry);
  }

  template <int kLevel>
  FS_DEVICE void scan(const P& program, const G& geometry, const Lane<G>& lane) {
    using State = typename P::template Scan<kLevel>::State;
    State totals[G::kColumns];
    State unused[G::kColumns];
    set_to_identity(typename P::template Scan<kLevel>{program}, totals);
    scan_batch<kLevel>(program, geometry, lane, group.rows, vectors, static_cast<State*>(nullptr),
                       totals);
    if (geometry.singles != 0)
      scan_batch<kLevel>(program, geometry, lane, group.rows, singles, +totals, unused);
  }

  template <int kLevel, class Level>
  FS_DEVICE void fold(const Level& level, const G& geometry, const Lane<G>& lane,
                      typename Level::State* states) {
    if constexpr (G::kSlots > 0) {
      states[0] = fold_held_slots<kLevel>(level, geometry, lane, group.rows, vectors);
    } else {
#pragma unroll
      for (int i = 0; i < G::kColumns; ++i) states[i] = level.identity();
      absorb_batch<kLevel>(level, geometry, group.rows, vectors, states);
      absorb_batch<kLevel>(level, geometry, group.rows, singles, states);
    }
  }
};

/// after_folds(lane, held) runs before anything is stored, and returns whether to store.
template <StagedProgram P, DenseGeometry G, class... AfterFolds>
FS_DEVICE void hold_rows(P program, const G& geometry, AfterFolds... after_folds) {
  static_assert(
      G::kRepeat == 1 || G::kMaxTeamEnd <= kWaveBits || decltype(G::along_bits)::kMax == 0,
      "the LDS step picks its column at run time, and cannot pick its repeat too");
  // The same number, with bounds that make dividing by it cheaper.
  program.count = geometry.tail + static_cast<u32>(geometry.singles);
  const Lane<G> lane(geometry);
  for_each_tile(geometry, [&](u32 tile) FS_INLINE {
    HeldRows<P, G> sets[G::kRepeat];
#pragma unroll
    for (int i = 0; i < G::kRepeat; ++i) sets[i].load(program, geometry, lane, tile, i);
    issue_loads();
#pragma unroll
    for (auto& set : sets) set.group.start(program);

    if constexpr (P::kOneTrip) {
      const typename P::template Level<0> level{program};
      typename decltype(level)::State states[G::kRepeat * G::kColumns];
      Group<P, G> groups[G::kRepeat];
#pragma unroll
      for (int i = 0; i < G::kRepeat; ++i) {
        sets[i].template fold<0>(level, geometry, lane, states + i * G::kColumns);
        groups[i] = sets[i].group;
      }
      finish_team<G::kRepeat>(level, geometry, lane, groups, 0, states);
    } else {
      static_assert(G::kRepeat == 1);
      HeldRows<P, G>& held = sets[0];
      for_levels<0, P::kLevels>(program,
                                [&]<int kLevel, class Level>(const Level& level) FS_INLINE {
                                  if constexpr ((P::kScanLevels >> kLevel & 1) != 0)
                                    held.template scan<kLevel>(program, geometry, lane);
                                  if constexpr ((P::kFoldLevels >> kLevel & 1) != 0) {
                                    typename Level::State states[G::kColumns];
                                    if constexpr (Cutting<Level>) {
                                      states[0] = search_held(level, geometry, lane, held);
                                    } else {
                                      held.template fold<kLevel>(level, geometry, lane, states);
                                      share_in_team<G::kColumns>(level, geometry, lane, states);
                                    }
                                    held.group.template finish<kLevel>(level, states);
                                  }
                                  return true;
                                });
      if (!(after_folds(lane, held) && ...)) return;
      if (P::kStoresElements && held.group.is_live()) {
        store_batch(program, geometry, held.group.rows, held.vectors);
        store_batch(program, geometry, held.group.rows, held.singles);
      }
      held.group.store(program, geometry, lane);
    }
  });
}

}  // namespace fs
