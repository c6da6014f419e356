#pragma once

#include "rare.h"
#include "rows/group.h"
#include "steps/program.h"
#include "walk/walk.h"

// The step that folds batches in the order that docs/determinism.md defines, which depends on
// nothing but the number of elements. A round gives each of the order's slots four elements.
//
// Where lanes read along a row, each has four neighbouring slots. Where they read neighbouring
// columns, too few are left for that. So a lane takes a subtree of the slots, one after another,
// and so does each of the workgroups that share a chunk.

namespace fs {

/// A lane's slots: G::kSlots of one row, or one in each of G::kColumns. It is a walk's visitor,
/// and computes with the `ops` that fold_in_order() gives.
template <int kPass, class Level, class Ops, class G>
struct Slots {
  using State = typename Level::State;
  static constexpr int kCount = G::kSlots * G::kColumns;

  const Level& level;
  const Ops& ops;
  const G& geometry;
  const typename Level::Row* rows;
  State (&slot)[kCount];

  template <class B>
  FS_DEVICE void visit(B& batch) {
    constexpr int kSteps = B::At::kCount / kAdjacent<G>;
#pragma unroll
    for (int first = 0; first < kSteps; first += kPortableSteps) {
      State lifted[kPortableSteps][kCount];
#pragma unroll
      for (int i = 0; i < kPortableSteps * kAdjacent<G>; ++i) {
        if (first * kAdjacent<G> + i >= B::At::kCount) break;
        lift(batch, first * kAdjacent<G> + i,
             lifted[i / kAdjacent<G>] + i % kAdjacent<G> * G::kDepth);
      }
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        const auto pair = [&](int step) FS_INLINE {
          return first + step + 1 < kSteps ? ops.combine(lifted[step][i], lifted[step + 1][i])
                                           : lifted[step][i];
        };
        slot[i] =
            ops.combine(slot[i], first + 2 < kSteps ? ops.combine(pair(0), pair(2)) : pair(0));
      }
    }
  }

  FS_DEVICE void end_batch() const {}

 private:
  /// The states of a piece's elements. Combining with the identity changes no bit of the result, so
  /// it stands for those past the end.
  template <class B>
  FS_DEVICE void lift(B& batch, int piece, State* states) const {
    constexpr int kSize = G::kColumns * G::kDepth;
    const auto element = [&](int i) FS_INLINE {
      return batch.pieces[piece].template element<kPass>(level, geometry, rows, i / G::kDepth,
                                                         i % G::kDepth);
    };
#pragma unroll
    for (int i = 0; i < kSize; ++i) states[i] = ops.identity();
    if (!batch.pieces[piece].present) return;
    const i32 late = batch.at.repeated(piece);
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      auto own = element(i);
      if constexpr (B::At::kEdge == Edge::kOverlaps) {
        // A vector that has moved back holds its elements so many places late.
#pragma unroll
        for (int later = i + 1; later < kSize; ++later) {
          const auto shifted = element(later);
          if (late == later - i) own = shifted;
        }
      }
      const State state = ops.lift(own);
      if (i % G::kDepth + late < G::kDepth) states[i] = state;
    }
  }
};

/// The subtrees that wait for their right neighbours, one for each bit of a counter.
template <class R, int kColumns, u32 kLevels>
struct OpenSubtrees {
  typename R::State lowest[kColumns];
  OpenSubtrees<R, kColumns, kLevels - 1> higher;

  /// `states` is subtree `number` of the lowest level. After the last, it is the whole tree.
  FS_DEVICE void add(const R& reduction, u32 number, typename R::State* states) {
#pragma unroll
    for (int i = 0; i < kColumns; ++i) {
      if (number % 2 == 0) {
        lowest[i] = states[i];
      } else {
        states[i] = reduction.combine(lowest[i], states[i]);
      }
    }
    if (number % 2 != 0) higher.add(reduction, number / 2, states);
  }
};

template <class R, int kColumns>
struct OpenSubtrees<R, kColumns, 0> {
  FS_DEVICE void add(const R& /*reduction*/, u32 /*number*/, typename R::State* /*states*/) {}
};

/// Sets a lane's states from its slots in one part of its rows.
template <int kPass, class P, class Level, class G>
FS_DEVICE void fold_walked_slots(const Level& level, const G& geometry, const Lane<G>& lane,
                                 const Group<P, G>& group, typename G::Position part,
                                 typename Level::State* states) {
  const auto fold = [&]<class Ops>(const Ops& ops, typename Level::State* totals) FS_INLINE {
    if constexpr (G::kSlots > 1) {
      typename Level::State own[G::kSlots];
      set_to_identity(level, own);
      Slots<kPass, Level, Ops, G> slots{level, ops, geometry, group.rows, own};
      walk_row<P>(level, geometry, lane, group.origin, part, slots);
      totals[0] = ops.combine(ops.combine(own[0], own[1]), ops.combine(own[2], own[3]));
    } else {
      // 2^group_bits parts share a chunk, and a lane has 2^slot_bits slots of it.
      const u32 sharer = part & ((1U << geometry.group_bits) - 1);
      const u32 first = ((sharer << geometry.along_bits) + lane.along) << geometry.slot_bits;
      OpenSubtrees<Ops, G::kColumns, decltype(G::slot_bits)::kMax> subtrees{};
      u32 own = 0;
#pragma unroll 1
      do {
        typename Level::State slot[G::kColumns];
        set_to_identity(level, slot);
        Slots<kPass, Level, Ops, G> slots{level, ops, geometry, group.rows, slot};
        const Walker<P, G, decltype(G::order_bits)> walker{level, geometry, geometry.order_bits,
                                                           first + own};
        walker.walk(group.origin, 0, part >> geometry.group_bits, slots);
#pragma unroll
        for (int i = 0; i < G::kColumns; ++i) totals[i] = slot[i];
        subtrees.add(ops, own, totals);
      } while (++own < 1U << geometry.slot_bits);
    }
  };
  fold_in_order<G::kColumns, (G::kSlots > 1)>(level, states, fold);
}

/// Each lane of a team has posted the slots of its round. This adds up kOwn of the slots over all
/// rounds in turn, and returns their tree. Lanes that no slot is left for get the identity.
template <int kOwn, class Level, class G>
FS_DEVICE auto add_rounds(const Level& level, const G& geometry, const Lane<G>& lane,
                          const typename Level::State* posted) {
  constexpr u32 kRoundSlots = kPortableSlots << kPortableShortTeamBits;
  // A team has a multiple of so many rounds, and those past the row's end change nothing.
  constexpr u32 kAtOnce = kOwn == 1 ? 4 : 2;
  if (lane.along >= kRoundSlots / kOwn) return level.identity();
  return sparing_scales<Level>([&](auto read) FS_INLINE {
    typename Level::State sums[kOwn];
    set_to_identity(level, sums);
    u32 first = 0;
#pragma unroll 1
    do {
#pragma unroll
      for (u32 i = 0; i < kAtOnce * kOwn; ++i) {
        const u32 slot = first + i / kOwn * kRoundSlots + lane.along * kOwn + i % kOwn;
        sums[i % kOwn] = level.combine(sums[i % kOwn], read(posted[slot]));
      }
      first += kAtOnce * kRoundSlots;
    } while (first * kPortableSteps < geometry.tail);
    return combine_spaced<kOwn>(level, sums, 1, kOwn, read);
  });
}

/// A lane's state from the round that it holds, or if further lanes hold further rounds, from its
/// share of the slots. The whole workgroup must call this together.
template <int kPass, class Level, class G, class B>
FS_DEVICE auto fold_held_slots(const Level& level, const G& geometry, const Lane<G>& lane,
                               const typename Level::Row* rows, B& round) {
  struct Four {
    typename Level::State slot[kPortableSlots];
  } own;
  fold_in_order<kPortableSlots, true>(
      level, own.slot, [&]<class Ops>(const Ops& ops, auto* into) FS_INLINE {
        Four fresh;
        set_to_identity(level, fresh.slot);
        Slots<kPass, Level, Ops, G>{level, ops, geometry, rows, fresh.slot}.visit(round);
#pragma unroll
        for (int i = 0; i < kPortableSlots; ++i) into[i] = fresh.slot[i];
      });
  using Along = decltype(G::along_bits);
  if constexpr (Along::kMax > kPortableShortTeamBits) {
    if (geometry.along_bits > kPortableShortTeamBits) {
      // NOLINTNEXTLINE(bugprone-dynamic-static-initializers): LDS is never initialised.
      alignas(16) FS_SHARED typename Level::State posted[G::kBlock * kPortableSlots];
      auto* team = posted + (lane.high << geometry.along_bits) * kPortableSlots;
#pragma unroll
      for (int i = 0; i < kPortableSlots; ++i) team[lane.along * kPortableSlots + i] = own.slot[i];
      barrier();
      constexpr int kOwn = Along::kMin >= kPortableShortTeamBits + 2 ? 1 : 2;
      const auto state = add_rounds<kOwn>(level, geometry, lane, team);
      if constexpr (G::kRepeatsTeams) barrier();
      return state;
    }
  }
  return combine_spaced<kPortableSlots>(level, own.slot, 1, kPortableSlots);
}

}  // namespace fs
