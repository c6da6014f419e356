#pragma once

#include "kernels/held.h"
#include "kernels/segments.h"
#include "steps/select/groups.h"
#include "steps/select/teams.h"
#include "steps/select/workgroups.h"

// Kernels with a top-k. A short row is held by a few lanes, and any other is a workgroup's. A long
// one is shared first: earlier launches fold it and find its peaks, and later ones store its
// elements.

namespace fs {

/// Calls body(ranking) for each of those that this function takes.
template <class G, class P, class Body>
FS_DEVICE void for_each_ranking(const P& program, Body body) {
  P::Rankings::template for_each<G::kFirstRanking, G::kRankingsEnd>(program, body);
}

/// Whether this function takes the last of them, and so stores all else.
template <class P, class G>
constexpr bool kEndsRankings = G::kRankingsEnd == P::Rankings::kCount;

template <StagedProgram P, SelectGeometry G>
FS_DEVICE void rank_held_rows(const P& program, const G& geometry) {
  hold_rows(program, geometry, [&](const Lane<G>& lane, auto& held) FS_INLINE {
    typename P::Row rows[G::kTailLoads + 1];
    if constexpr (P::kLastPass > P::kLevels) {
#pragma unroll
      for (auto& row : rows) row = held.group.rows[0];
      settle_windows(program, geometry, held.vectors, rows);
    }
    for_each_ranking<G>(program, [&](const auto& ranking) FS_INLINE {
      rank_in_team(ranking, geometry, lane, held, rows);
    });
    return kEndsRankings<P, G>;
  });
}

template <class P, class G>
FS_DEVICE void rank_part(const Part<P, G>& part, bool has_peaks) {
  part.run_folds();
  for_each_ranking<G>(part.program, [&]<Ranking R>(const R& ranking) FS_INLINE {
    RowSelection<R, P, G> selection(ranking, part.geometry, part.group);
    selection.offer(has_peaks);
    selection.store();
  });
  if (!kEndsRankings<P, G> || (P::kStoresElements && has_peaks)) return;
  part.store_elements();
  part.group.store(part.program, part.geometry, part.lane);
}

template <class P, class G>
FS_DEVICE void find_peaks_of_part(const Part<P, G>& part, u32 sharer) {
  part.run_folds();
  find_peaks_in_row(part.geometry, part.group, sharer,
                    [&](auto body) FS_INLINE { for_each_ranking<G>(part.program, body); });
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
        block_bits(geometry.least_block_bits + (bit_width(this->parts | 1) - 1) / 2) {
    if constexpr (P::kMostRanks > kMostRoomyRanks) {
      block_bits = max<i32>(block_bits, bit_width(span.length() | 1) - kCrampedBlockBits);
    }
    block_team_bits = min<u32>(block_bits - __builtin_ctz(G::kPeakLoads), kMostBlockTeamBits);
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

/// By the whole workgroup.
template <class P, class G>
FS_DEVICE void rank_segment(const P& program, const G& geometry, typename G::Output number) {
  const Offsets<P, G> offsets{program, geometry};
  const auto spot = spot_of(geometry, geometry.segment_divisor, number);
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
}

template <StagedProgram P, SelectGeometry G>
FS_DEVICE void rank_segments(const P& program, const G& geometry) {
  for_each_tile(geometry,
                [&](typename G::Output tile) FS_INLINE { rank_segment(program, geometry, tile); });
}

/// By a team that can hold it.
template <class P, class G>
FS_DEVICE void rank_short_part(const Part<P, G>& part) {
  const auto& [program, geometry, lane, group, number] = part;
  part.run_folds();
  HeldRows<P, G> held{group};
  held.vectors.at.aim(lane.along * G::kDepth, G::kDepth << geometry.along_bits, geometry.tail);
  held.vectors.load_steps(program, geometry, group.origin, 0);
  held.singles.load_singles(program, geometry, group.origin, 0, lane.along,
                            1U << geometry.along_bits);
  for_each_ranking<G>(
      program, [&](const auto& ranking) FS_INLINE { rank_in_team(ranking, geometry, lane, held); });
  if constexpr (kEndsRankings<P, G>) {
    if (P::kStoresElements && group.is_live()) {
      store_batch(program, geometry, group.rows, held.vectors);
      store_batch(program, geometry, group.rows, held.singles);
    }
    group.store(program, geometry, lane);
  }
}

/// Where most segments are short, a tile has one of the `spots` for each 2^kTeamBits lanes. The
/// whole workgroup then takes those that were too long for their teams.
template <StagedProgram P, SelectGeometry G>
FS_DEVICE void rank_short_segments(const P& program, const G& geometry) {
  using Output = typename G::Output;
  constexpr u32 kBits = G::kTeamBits;
  constexpr u32 kTeams = G::kBlock >> kBits;
  constexpr u32 kTooLong = G::kLoads * G::kDepth << kBits;
  for_each_tile(geometry, [&](Output tile) FS_INLINE {
    const auto find = [&](u32 team) FS_INLINE -> Found<G> {
      const bool exists = team < geometry.spots - tile * kTeams;
      const auto spot =
          spot_of(geometry, geometry.segment_divisor, exists ? tile * kTeams + team : 0);
      const auto span = Offsets<P, G>{program, geometry}.span_of(spot.cut);
      return {spot, span, exists && span.length() < kTooLong, exists && span.length() >= kTooLong};
    };
    const Found<G> own = find(thread_id() >> kBits);
    // Each wave looks at all of the tile's, so they agree on which are left.
    u32 left =
        static_cast<u32>(lanes_where(find(thread_id() % kTeams).is_for_wave)) % (1U << kTeams);
    const InSegment<G, kBits, kBits> cut(geometry, kBits, own.spot, own.span, own.is_for_team);
    with_part(program, cut, 0, [](const auto& part) FS_INLINE { rank_short_part(part); });
#pragma unroll 1
    for (; left != 0; left &= left - 1) {
      barrier();
      rank_segment(program, geometry, tile * kTeams + __builtin_ctz(left));
    }
    if constexpr (G::kTileLoop && P::kCandidateBytes > 0) barrier();
  });
}

}  // namespace fs
