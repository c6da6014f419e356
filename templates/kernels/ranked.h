#pragma once

#include "kernels/held.h"
#include "kernels/segments.h"
#include "steps/select/teams.h"
#include "steps/select/workgroups.h"

// Kernels with a top-k. A short row is held by a few lanes, and any other is a workgroup's. A long
// one is shared first: earlier launches fold it and find its peaks, and later ones store its
// elements.

namespace fs {

template <StagedProgram P, SelectGeometry G>
FS_DEVICE void rank_held_rows(const P& program, const G& geometry) {
  hold_rows(program, geometry, [&](const Lane<G>& lane, auto& held) FS_INLINE {
    P::Rankings::template for_each<G::kFirstRanking, G::kRankingsEnd>(
        program,
        [&](const auto& ranking) FS_INLINE { rank_in_team(ranking, geometry, lane, held); });
    return G::kRankingsEnd == P::Rankings::kCount;
  });
}

template <class P, class G>
FS_DEVICE void rank_part(const Part<P, G>& part, bool has_peaks) {
  using S = typename P::Rankings;
  // NOLINTBEGIN(bugprone-dynamic-static-initializers): LDS is never initialised.
  FS_SHARED Board<S> board;
  FS_SHARED u32 chosen[S::kMostRanks];
  // NOLINTEND(bugprone-dynamic-static-initializers)
  part.run_folds();
  S::template for_each<G::kFirstRanking, G::kRankingsEnd>(
      part.program, [&]<Ranking R>(const R& ranking) FS_INLINE {
        RowSelection<S, R, P, G> selection(ranking, part.geometry, part.group, board);
        selection.offer(has_peaks, chosen);
        selection.store();
      });
  if (G::kRankingsEnd != S::kCount || (P::kStoresElements && has_peaks)) return;
  part.store_elements();
  part.group.store(part.program, part.geometry, part.lane);
}

template <class P, class G>
FS_DEVICE void find_peaks_of_part(const Part<P, G>& part, u32 sharer) {
  part.run_folds();
  find_peaks_in_row<typename P::Rankings>(part.program, part.geometry, part.group, sharer);
}

/// Calls body(part) for this workgroup's row. Where the portable order asks for smaller teams, all
/// fold the same row.
template <class P, class G, class Body>
FS_DEVICE void with_whole_row(const P& program, const G& geometry, Body body) {
  const Lane<G> lane(geometry);
  for_each_tile(geometry, [&](u32 tile) FS_INLINE {
    Group<P, G> group;
    group.origin = geometry.line_place(tile);
    group.first = tile;
    group.repeated = lane.high;
    body(Part<P, G>{program, geometry, lane, group, 0});
  });
}

template <StagedProgram P, SelectGeometry G>
FS_DEVICE void find_peaks(const P& program, const G& geometry) {
  with_whole_row(program, geometry,
                 [](const Part<P, G>& part) FS_INLINE { find_peaks_of_part(part, workgroup_y()); });
}

/// Follows find_peaks() if the Geometry has blocks.
template <StagedProgram P, SelectGeometry G>
FS_DEVICE void rank_rows(const P& program, const G& geometry) {
  with_whole_row(program, geometry,
                 [](const Part<P, G>& part) FS_INLINE { rank_part(part, HasBlocks<G>); });
}

/// A shared segment, whose blocks' peaks follow the states of its parts.
template <class P, HasChunks G>
struct InBlocks : InSharedSegment<G> {
  // These are as in HasBlocks.
  u32 blocks;
  u32 block_bits;
  u32 block_team_bits;
  u32 block_grid = this->parts;
  i64 first_peak_word = this->slots * G::kStateWords;
  i64 peak_slots;
  // No launch with blocks posts parts.
  Bounded<0, 0> is_split;
  Bounded<0, P::kLevels> pass{P::kLevels};
  static constexpr u32 walk_parts = 1;  // NOLINT(readability-identifier-naming): as in HasSplit.

  FS_DEVICE InBlocks(const G& geometry, Spot<typename G::Output> spot, Span<u32> span)
      : InSharedSegment<G>(geometry, spot, span),
        // Blocks grow as the root of the length, as a row's do.
        block_bits(geometry.least_block_bits + (bit_width(this->parts | 1) - 1) / 2),
        block_team_bits(min<u32>(block_bits - __builtin_ctz(G::kPeakLoads), kMostBlockTeamBits)) {
    peak_slots = blocks = ((span.length() / G::kDepth - 1) >> block_bits) + 1;
  }
};

template <StagedProgram P, SelectGeometry G>
FS_DEVICE void find_peaks_of_chunks(const P& program, const G& geometry) {
  for_each_tile(geometry, [&](typename G::Output tile) FS_INLINE {
    in_chunk<InBlocks<P, G>>(program, geometry, tile, [](const auto& part) FS_INLINE {
      find_peaks_of_part(part, part.number);
    });
  });
}

template <StagedProgram P, SelectGeometry G>
FS_DEVICE void rank_segments(const P& program, const G& geometry) {
  const Offsets<P, G> offsets{program, geometry};
  for_each_tile(geometry, [&](typename G::Output tile) FS_INLINE {
    const auto spot = spot_of(geometry, geometry.segment_divisor, tile);
    const auto span = offsets.span_of(spot.cut);
    const auto rank = [&](const auto& cut, bool is_shared) FS_INLINE {
      with_part(program, cut, 0, [&](const auto& part) FS_INLINE { rank_part(part, is_shared); });
    };
    if constexpr (HasChunks<G>) {
      // Among invalid offsets, the chunks may not have found a long segment.
      const u32 chunk = chunk_of(geometry);
      const bool is_shared =
          span.length() > chunk && offsets.long_segment_at(span.begin, chunk) == spot.cut;
      InBlocks<P, G> cut(geometry, spot, span);
      if (!is_shared) cut.pass = {0};
      rank(cut, is_shared);
    } else {
      rank(InSegment<G>(geometry, geometry.along_bits, spot, span), false);
    }
  });
}

}  // namespace fs
