#pragma once

#include "rare.h"
#include "rows/group.h"
#include "steps/program.h"
#include "steps/share.h"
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

  /// The states of a piece's elements. Combining with the identity changes no bit of the result, so
  /// it stands for those past the end.
  template <class B>
  FS_DEVICE void lift(B& batch, int piece, State* states) const {
    constexpr int kSize = G::kColumns * G::kDepth;
#pragma unroll
    for (int i = 0; i < kSize; ++i) states[i] = ops.identity();
    if (!batch.pieces[piece].present) return;
    typename Level::Element all[kSize];
    batch.pieces[piece].template elements<kPass>(level, geometry, rows, all);
    const auto element = [&](int i)
                             FS_INLINE { return all[i % G::kDepth * G::kColumns + i / G::kDepth]; };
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

/// What a lane holds of its row: four slots of a round, with all their steps. Where rows are few,
/// it has just one step, of a round for each of its loads. The other three are then 4, 8 and 12
/// lanes away, so that DPP can reach them, and each four lanes still load neighbouring bytes.
template <class G>
struct Seat {
  static constexpr bool kHasOneStep = G::kTailLoads < kPortableSteps * kAdjacent<G>;
  static constexpr u32 kRounds = kHasOneStep ? G::kTailLoads : 1;
  /// Of the lanes that share a round of the most slots.
  static constexpr u32 kLaneBits = kPortableShortTeamBits + (kHasOneStep ? 2 : 0);

  u32 slot;  ///< The first, counted through all rounds.
  u32 step = 0;
  u32 position;
  u32 spacing;  ///< Between loads.

  FS_DEVICE Seat(const G& geometry, const Lane<G>& lane) : slot(lane.along * kPortableSlots) {
    if constexpr (kHasOneStep) {
      slot = (lane.along & ~15U) | lane.along % 4 * kPortableSlots;
      step = lane.along / 4 % kPortableSteps;
    }
    const u32 width = kPortableSlots << geometry.round_bits;
    position = (slot & -width) * kPortableSteps + step * width + (slot & (width - 1));
    spacing = kHasOneStep ? kPortableSlots << geometry.along_bits : width;
  }
};

template <class State>
struct OwnSlots {
  State slot[kPortableSlots];
};

/// A lane's slots from the steps that it holds of one of its rounds.
template <int kPass, class Level, class G, class B>
FS_DEVICE auto fold_round(const Level& level, const G& geometry, const typename Level::Row* rows,
                          B& batch, int round) {
  OwnSlots<typename Level::State> own;
  fold_in_order<kPortableSlots, true>(
      level, own.slot, [&]<class Ops>(const Ops& ops, auto* into) FS_INLINE {
        decltype(own) fresh;
        set_to_identity(level, fresh.slot);
        Slots<kPass, Level, Ops, G> slots{level, ops, geometry, rows, fresh.slot};
        if constexpr (Seat<G>::kHasOneStep) {
          slots.lift(batch, round, fresh.slot);
        } else {
          slots.visit(batch);
        }
#pragma unroll
        for (int i = 0; i < kPortableSlots; ++i) into[i] = fresh.slot[i];
      });
  return own;
}

/// Combines the steps of lanes that have one each, in the lane that has the last.
template <u32 kBit = 2, class Level, class Own, class Read>
FS_DEVICE Own combine_steps(const Level& level, Own own, Read read) {
  const auto pinned = [](auto state) FS_INLINE {
    return with_each_word(
        state, [](u32 word) FS_INLINE { return FS_IS_CONSTANT(word) ? word : pin(word); });
  };
  constexpr bool kFuses = kIsMergedByWord<Level> && !kHasScales<Level>;
#pragma unroll
  for (auto& slot : own.slot) {
    if constexpr (kBit == 2) slot = read(slot);
    const auto lower = with_each_word(slot, [](u32 word) FS_INLINE {
      return FS_IS_CONSTANT(word) ? word : unpinned_from_lower_lane<kBit, false>(word);
    });
    slot = level.combine(kFuses ? lower : pinned(lower), slot);
  }
  if constexpr (kFuses) own = pinned(own);
  if constexpr (kBit == 2) return combine_steps<3>(level, own, read);
  return own;
}

/// A team has posted the slots of its rounds. This adds up kOwn of the slots from `posted` on, over
/// all rounds in turn, and returns their tree.
template <int kOwn, class Level, class G>
FS_DEVICE auto add_rounds(const Level& level, const G& geometry,
                          const typename Level::State* posted) {
  constexpr u32 kRoundSlots = kPortableSlots << kPortableShortTeamBits;
  // A team has a power of two of rounds, and those past the row's end change nothing.
  using Along = decltype(G::along_bits);
  constexpr u32 kFewest =
      Along::kMin > kPortableShortTeamBits ? 1U << Along::kMin >> Seat<G>::kLaneBits : 2;
  constexpr u32 kMost = Seat<G>::kRounds << Along::kMax >> Seat<G>::kLaneBits;
  constexpr bool kIsUnrolled = kIsMergedByWord<Level> && !kHasScales<Level>;
  return sparing_scales<Level>([&](auto read) FS_INLINE {
    typename Level::State sums[kOwn];
    set_to_identity(level, sums);
    const auto add = [&](u32 round) FS_INLINE {
#pragma unroll
      for (u32 i = 0; i < kOwn; ++i) {
        sums[i] = level.combine(sums[i], read(posted[round * kRoundSlots + i]));
      }
    };
    const auto has = [&](u32 round)
                         FS_INLINE { return round * kRoundSlots * kPortableSteps < geometry.tail; };
    if constexpr (kIsUnrolled) {
#pragma unroll
      for (u32 round = 0; round < kMost; ++round) {
        const bool starts_run = round % 8 == 0 || (round & (round - 1)) == 0;
        if (round >= kFewest && starts_run && !has(round)) break;
        add(round);
      }
    } else {
      constexpr u32 kAtOnce = kFewest * kOwn <= 4 ? kFewest : 4 / kOwn;
      u32 first = 0;
#pragma unroll 1
      do {
#pragma unroll
        for (u32 i = 0; i < kAtOnce; ++i) add(first + i);
        first += kAtOnce;
      } while (has(first));
    }
    return combine_spaced<kOwn>(level, sums, 1, kOwn, read);
  });
}

/// Where the teams of a workgroup post their slots, and then the totals of the waves that add them
/// up. All trials of a level have the same.
template <class Level, class G>
struct PostedRounds {
  static constexpr u32 kSlotBits = kPortableShortTeamBits + 2;
  /// Of the lanes that add. Each takes one slot, or two if a team may have too few lanes for that.
  static constexpr u32 kAddingBits =
      decltype(G::along_bits)::kMin >= kSlotBits ? kSlotBits : kSlotBits - 1;
  static constexpr u32 kShares = 1U << (kAddingBits - kWaveBits);
  static constexpr u32 kSlotsALane = Seat<G>::kRounds << kSlotBits >> Seat<G>::kLaneBits;

  alignas(16) typename Level::State slots[G::kBlock * kSlotsALane];
  typename Level::State shares[G::kBlock >> kAddingBits][kShares];

  static FS_DEVICE PostedRounds& in_lds() {
    // NOLINTNEXTLINE(bugprone-dynamic-static-initializers): LDS is never initialised.
    FS_SHARED PostedRounds posted;
    return posted;
  }
};

/// The total of a team that holds several rounds, or several steps apart. Its first waves take the
/// slots of the order, and the others only wait.
template <class Level, class G, class SlotsOf>
FS_DEVICE auto share_rounds(const Level& level, const G& geometry, const Lane<G>& lane,
                            SlotsOf slots_of) {
  using State = typename Level::State;
  using Along = decltype(G::along_bits);
  using Rounds = PostedRounds<Level, G>;
  constexpr u32 kAddingBits = Rounds::kAddingBits;
  constexpr u32 kOwn = 1U << (Rounds::kSlotBits - kAddingBits);
  const auto wait = [&]() FS_INLINE { spans_waves(geometry) ? barrier() : wave_barrier(); };

  State* team = Rounds::in_lds().slots + (lane.high << geometry.along_bits) * Rounds::kSlotsALane;
  State* shares = Rounds::in_lds().shares[lane.high];
  const Seat seat(geometry, lane);
#pragma unroll
  for (u32 round = 0; round < Seat<G>::kRounds; ++round) {
    if (round > 0 && round * seat.spacing >= geometry.tail) break;
    auto own = slots_of(round);
    if constexpr (Seat<G>::kHasOneStep) {
      own = sparing_scales<Level>([&](auto read)
                                      FS_INLINE { return combine_steps(level, own, read); });
      if (seat.step != kPortableSteps - 1) continue;
    }
#pragma unroll
    for (u32 i = 0; i < kPortableSlots; ++i) {
      team[(round << geometry.along_bits) + seat.slot + i] = own.slot[i];
    }
  }
  wait();
  if (Along::kMax == kAddingBits || uniform(lane.along) >> kAddingBits == 0) {
    State state = add_rounds<kOwn>(level, geometry, team + lane.along * kOwn);
    combine_in_wave<1>(level, WaveShares<kWaveBits>{}, &state);
    if constexpr (Along::kMax == kWaveBits) {
      wave_barrier();
      return with_each_word(state, [](u32 word) FS_INLINE { return from_last_lane(word); });
    }
    if (lane.along % kWaveSize == kWaveSize - 1) shares[lane.along / kWaveSize] = state;
  }
  wait();
  return combine_spaced<Rounds::kShares>(level, shares, 1, Rounds::kShares);
}

/// Teams that hold no more than a round, and so lie within a wave.
template <class G>
struct OneRound : G {
  using Any = decltype(G::along_bits);
  static constexpr u32 kMaxTeamEnd =
      Any::kMax < kPortableShortTeamBits ? Any::kMax : kPortableShortTeamBits;

  Bounded<Any::kMin, kMaxTeamEnd> along_bits;
};

/// Gives all lanes of a team the total of their slots, which slots_of(round) gives as fold_round()
/// does. The whole workgroup must call this together, unless its teams lie within waves.
template <class Level, class G, class SlotsOf>
FS_DEVICE auto share_slots(const Level& level, const G& geometry, const Lane<G>& lane,
                           SlotsOf slots_of) {
  using Along = decltype(G::along_bits);
  if constexpr (Along::kMin > kPortableShortTeamBits) {
    return share_rounds(level, geometry, lane, slots_of);
  } else {
    const auto own = slots_of(0);
    if constexpr (Along::kMax > kPortableShortTeamBits) {
      if (geometry.along_bits > kPortableShortTeamBits)
        return share_rounds(level, geometry, lane, [&](u32 /*round*/) FS_INLINE { return own; });
    }
    auto state = combine_spaced<kPortableSlots>(level, own.slot, 1, kPortableSlots);
    const OneRound<G> teams{geometry, {geometry.along_bits}};
    share_in_team<1>(level, teams, Lane(teams), &state);
    return state;
  }
}

}  // namespace fs
