#pragma once

#include "steps/fold_held.h"

// The last pass over a batch. Before a piece is stored, the lanes that have one window between them
// fold it: a window's values are to its elements what a row's are, so they go into a copy of the
// Row.

namespace fs {

/// Those lanes, as a team.
template <class P, class G>
struct WindowTeams : G {
  static constexpr u32 kMaxTeamEnd = __builtin_ctz(P::kWindow / G::kDepth);
  static constexpr bool kOneTeam = false;
  static_assert(kMaxTeamEnd <= kWaveBits && decltype(G::low_bits)::kMax == 0 &&
                kMaxTeamEnd <= decltype(G::along_bits)::kMin);

  Bounded<kMaxTeamEnd, kMaxTeamEnd> along_bits;
};

template <int kLevel, class Level, class G, class B>
FS_DEVICE void fold_window(const Level& level, const G& geometry, B& batch, int piece,
                           typename Level::Row& row) {
  const WindowTeams<Level, G> teams{geometry, {}};
  fold_held<1>(level, teams, &row, [&](const auto& own, auto* state) FS_INLINE {
    *state = level.identity();
    absorb_pieces<kLevel, 1>(own, geometry, &row, batch, piece, state);
    share_in_team<1>(level, teams, Lane(teams), state);
  });
  level.template settle<kLevel + 1>(row);
}

template <class P, class G, class B>
FS_DEVICE void store_batch(const P& program, const G& geometry, const typename P::Row* rows,
                           B& batch) {
  static_assert(!B::At::kMovesBack);
#pragma unroll
  for (int i = 0; i < B::At::kCount; ++i) {
    auto& piece = batch.pieces[i];
    if (!piece.present) continue;
    if constexpr (P::kLastPass == P::kLevels) {
      piece.store(program, geometry, rows);
    } else if constexpr (P::kStoresElements && B::At::kCount > 0 && B::At::kDepth == G::kDepth) {
      // Whole windows leave no singles.
      typename P::Row row = rows[0];
      for_levels<P::kLevels, P::kLastPass>(program, [&]<int kLevel>(const auto& level) FS_INLINE {
        fold_window<kLevel>(level, geometry, batch, i, row);
        return true;
      });
      piece.store(program, geometry, &row);
      program.store_window(row, piece.place);
    }
  }
}

}  // namespace fs
