#pragma once

#include "steps/fold_held.h"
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

  /// The group must have its place. A lone one chooses its caching here, and several do together.
  template <bool kStreams>
  FS_DEVICE void load(const P& program, const G& geometry, const Lane<G>& lane) {
    if constexpr (P::kScanLevels != 0) {
      load_in_order(vectors, program, geometry, lane, group.origin, 0, geometry.tail);
      load_singles_in_order(singles, program, geometry, lane, group.origin, 0);
      return group.load_rows(program, geometry);
    }
    if constexpr (G::kSlots > 0) {
      const Seat seat(geometry, lane);
      vectors.at.aim(seat.position, seat.spacing, geometry.tail);
    } else {
      vectors.at.aim(lane.along * G::kDepth, G::kDepth << geometry.along_bits, geometry.tail);
    }
    vectors.template load_steps<kStreams, G::kRepeat == 1>(program, geometry, group.origin, 0);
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
  FS_DEVICE void fold(const Level& level, const G& geometry, typename Level::State* states) {
#pragma unroll
    for (int i = 0; i < G::kColumns; ++i) states[i] = level.identity();
    absorb_batch<kLevel>(level, geometry, group.rows, vectors, states);
    absorb_batch<kLevel>(level, geometry, group.rows, singles, states);
  }

  /// Gives every lane the level's results.
  template <int kLevel, class Level>
  FS_DEVICE void run_folds(const Level& level, const G& geometry, const Lane<G>& lane) {
    if constexpr (Cutting<Level>) {
      level.keep(search_held(level, geometry, lane, *this), group.rows[0]);
    } else {
      const auto find_totals = [&](const auto& own, auto* states) FS_INLINE {
        if constexpr (G::kSlots > 0) {
          *states = share_slots(level, geometry, lane, [&](u32 round) FS_INLINE {
            return fold_round<kLevel>(own, geometry, group.rows, vectors, round);
          });
        } else {
          fold<kLevel>(own, geometry, states);
          // Columns that read the same values have the same totals.
          constexpr int kDistinct = (Level::kInputsRead & ~G::kSteadyInputs) == 0 ? 1 : G::kColumns;
          share_in_team<kDistinct>(level, geometry, lane, states);
#pragma unroll
          for (int i = kDistinct; i < G::kColumns; ++i) states[i] = states[0];
        }
      };
      fold_held<G::kColumns>(level, geometry, group.rows, find_totals);
    }
#pragma unroll
    for (auto& row : group.rows) level.template settle<kLevel + 1>(row);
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
    for (int i = 0; i < G::kRepeat; ++i) sets[i].group.place(geometry, lane, tile, i);
    choose_caching<(G::kRepeat > 1)>(geometry, [&]<bool kStreams>() FS_INLINE {
#pragma unroll
      for (auto& set : sets) set.template load<kStreams>(program, geometry, lane);
    });
    issue_loads();
#pragma unroll
    for (auto& set : sets) set.group.start(program);
    issue_loads();  // What a row looks up need not wait for its elements.

    if constexpr (P::kOneTrip) {
      const typename P::template Level<0> level{program};
      static_assert(!requires { P::template Level<0>::kIsTried; }, "one trip is one trial");
      typename decltype(level)::State states[G::kRepeat * G::kColumns];
      Group<P, G> groups[G::kRepeat];
#pragma unroll
      for (int i = 0; i < G::kRepeat; ++i) {
        sets[i].template fold<0>(level, geometry, states + i * G::kColumns);
        groups[i] = sets[i].group;
      }
      finish_team<G::kRepeat>(level, geometry, lane, groups, 0, states);
    } else {
      static_assert(G::kRepeat == 1);
      HeldRows<P, G>& held = sets[0];
      for_levels<0, P::kLevels>(program, [&]<int kLevel>(const auto& level) FS_INLINE {
        if constexpr ((P::kScanLevels >> kLevel & 1) != 0)
          held.template scan<kLevel>(program, geometry, lane);
        if constexpr ((P::kFoldLevels >> kLevel & 1) != 0)
          held.template run_folds<kLevel>(level, geometry, lane);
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
