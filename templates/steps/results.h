#pragma once

#include "constants.h"
#include "rows/group.h"
#include "steps/program.h"
#include "steps/share.h"

// Where a team's states go: into the workspace if its row is split, and else to the outputs.

namespace fs {

/// Where a level keeps one part of one row. Rows lie in blocks of 2^partial_bits, and a block's
/// parts follow each other, so a later launch reads whole cache lines.
template <class Level, HasSplit G>
FS_DEVICE typename Level::State* partial_slot(const G& geometry, u64 row, u64 part) {
  const u32 bits = geometry.partial_bits;
  row -= geometry.first_row;
  auto* first = geometry.partials + geometry.slots * (Level::kEarlierStateBytes / 4);
  return reinterpret_cast<typename Level::State*>(first) +
         ((((row >> bits) * geometry.parts + part) << bits) + (row & ((1U << bits) - 1)));
}

/// A lane's share of the parts of kCount rows from `row` on. Lane k of a team folds parts k,
/// k + team size, ... in that order, which portable results rely on. With `subtree_bits`, it takes
/// that many levels of the tree over all parts instead.
template <int kCount, class Level, HasSplit G>
FS_DEVICE void gather_parts(const Level& level, const G& geometry, const Lane<G>& lane, u64 row,
                            typename Level::State* states) {
  using State = typename Level::State;
#pragma unroll
  for (int i = 0; i < kCount; ++i) states[i] = level.identity();
  __builtin_assume(geometry.parts > 0);
  if constexpr (requires { geometry.subtree_bits; }) {
    if (const u32 first = lane.along << geometry.subtree_bits; geometry.subtree_bits > 0) {
      if (first >= geometry.parts) return;
      states[0] = combine_spaced<1U << decltype(G::subtree_bits)::kMax>(
          level, partial_slot<Level>(geometry, row, first), 1, 1U << geometry.subtree_bits);
      return;
    }
  }
  const u32 span = G::kPartLoads << geometry.along_bits;
  // Distances are in bytes, which a load adds to a scalar address for free.
  const u32 spacing = sizeof(State) << geometry.partial_bits;
  // Rounding error grows with the length of a chain, so a long one ends, and joins a second.
  State earlier[kCount];
  set_to_identity(level, earlier);
  const auto join_earlier = [&]() FS_INLINE {
#pragma unroll
    for (int i = 0; i < kCount; ++i) states[i] = level.combine(earlier[i], states[i]);
  };
  const u32 chain = kPartChain << geometry.along_bits;
#pragma unroll 1
  for (typename G::Position start = 0; start < geometry.parts; start += span) {
    if (G::kChainsParts && __builtin_expect(start != 0 && start % chain == 0, false)) {
      join_earlier();
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        earlier[i] = states[i];
        states[i] = level.identity();
      }
    }
    State loaded[kCount][G::kPartLoads];
    // uniform() hides the loop's counter, which LLVM would widen, and each comparison with it.
    const u32 last = uniform(min<typename G::Position>(geometry.parts - 1 - start, span) * spacing);
    const auto distance = [&](int load) FS_INLINE {
      return ((load << geometry.along_bits) + lane.along) * spacing;
    };
#pragma unroll
    for (int i = 0; i < kCount * G::kPartLoads; ++i) {
      const auto* first = partial_slot<Level>(geometry, row + i % kCount, 0);
      const auto* batch = reinterpret_cast<const u8*>(first) + u64{start} * spacing;
      loaded[i % kCount][i / kCount] =
          *reinterpret_cast<const State*>(batch + min(distance(i / kCount), last));
    }
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      states[i] = sparing_scales<Level>([&](auto read) FS_INLINE {
        auto total = read(states[i]);
#pragma unroll
        for (int load = 0; load < G::kPartLoads; ++load) {
          const auto with_part = level.combine(total, read(loaded[i][load]));
          if (distance(load) <= last) total = with_part;
        }
        return total;
      });
    }
  }
  if (G::kChainsParts && __builtin_expect(geometry.parts > chain, false)) join_earlier();
}

/// Stores one part of each of kCount rows from `row` on, and returns whether this launch does that
/// at this level.
template <int kCount, int kLevel, class Level, class G>
FS_DEVICE bool post_parts(const G& geometry, u64 row, u64 part, const typename Level::State* states,
                          bool is_poster = true) {
  if constexpr (decltype(G::is_split)::kMax > 0 && decltype(G::pass)::kMin <= kLevel) {
    if (!geometry.is_split || geometry.pass != kLevel) return false;
    if (!is_poster) return true;
#pragma unroll
    for (int i = 0; i < kCount; ++i) *partial_slot<Level>(geometry, row + i, part) = states[i];
    return true;
  }
  return false;
}

// The rest is for programs of one trip. A state then goes to just one lane, which is cheaper than
// giving it to all.

template <int kCount, class Level, class G>
FS_DEVICE void deliver(const Level& level, const G& geometry, u64 row, u64 part,
                       const typename Level::State* states) {
  if (post_parts<kCount, 0, Level>(geometry, row, part, states)) return;
  if constexpr (decltype(G::is_split)::kMin == 0 || decltype(G::pass)::kMax > 0) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const auto at = geometry.result_place(row + i);
      auto values = level.load_row(at);
      level.template settle<0>(values);
      level.keep(states[i], values);
      level.template settle<1>(values);
      level.store_row(values, at);
    }
  }
}

/// All of a lane's columns, where it is a team of one. Their stores merge into wide ones.
template <class Level, class P, class G>
FS_DEVICE void deliver_all(const Level& level, const G& geometry, const Group<P, G>& group,
                           u64 part, const typename Level::State* states) {
  if (group.is_live()) {
    deliver<G::kColumns>(level, geometry, group.first, part, states);
  } else if constexpr (!G::kWholeColumns) {
    // opaque() keeps LLVM from vectorising this rare loop, which triples its code.
#pragma unroll 1
    for (u32 column = group.repeated; column < G::kColumns; column = opaque(column + 1)) {
      auto state = states[1];
#pragma unroll
      for (u32 i = 2; i < G::kColumns; ++i) {
        const auto later = states[i];
        if (column == i) state = later;
      }
      deliver<1>(level, geometry, u64{group.first} + column, part, &state);
    }
  }
}

/// Combines the team's states for kSets groups, and delivers them.
template <int kSets, class Level, class P, class G>
FS_DEVICE void finish_team(const Level& level, const G& geometry, const Lane<G>& lane,
                           const Group<P, G>* groups, u64 part, typename Level::State* states) {
  using State = typename Level::State;
  if constexpr (decltype(G::along_bits)::kMax == 0) {
#pragma unroll
    for (int i = 0; i < kSets * G::kColumns; ++i) {
      // Otherwise a set's loads sink into the branch that stores it, and wait for each other.
      if constexpr (kSets > 1) states[i] = with_each_word(states[i], pin);
    }
#pragma unroll
    for (int i = 0; i < kSets; ++i) {
      deliver_all(level, geometry, groups[i], part, states + i * G::kColumns);
    }
  } else {
    combine_team<kSets * G::kColumns>(
        level, geometry, lane, states, [&](u32 i, State state) FS_INLINE {
          const u32 set = kSets == 1 ? 0 : i / G::kColumns;
          const u32 column = i - set * G::kColumns;
          if (!groups[set].owns(column)) return;
          deliver<1>(level, geometry, u64{groups[set].first} + column, part, &state);
        });
  }
}

}  // namespace fs
