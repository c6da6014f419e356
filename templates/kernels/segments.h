#pragma once

#include "kernels/walked.h"
#include "rows/segment.h"

// Segments of any lengths. A wave takes short ones through all passes. Those longer than a chunk
// are shared among workgroups, with a launch for each pass.

namespace fs {

/// Calls body(part) with that part of the segment that `cut` describes.
template <class P, class G, class Body>
FS_DEVICE void with_part(P program, const G& cut, typename G::Position number, Body body) {
  program.count = cut.span.length();
  Group<P, G> group;
  group.origin = cut.line_place(cut.spot.line)
                     .moved(cut.segment_step(), cut.spot.cut)
                     .moved(cut.column_step(), cut.column)
                     .moved(cut.walk_step(), cut.span.begin);
  // The index counts from the segment's begin.
  group.origin.offset[sizeof group.origin / sizeof(i64) - 1] = 0;
  group.first = cut.spot.line * cut.width + cut.column;
  group.repeated = cut.is_live ? 0 : G::kColumns;
  const Lane<G> lane(cut);
  body(Part<P, G>{program, cut, lane, group, number});
}

/// The segment that the chunk at `position` shares, or else `segments`. The first launch notes it
/// for the others. The whole workgroup must call this together.
template <class P, class G>
FS_DEVICE u64 shared_segment(const P& program, const G& geometry, typename G::Output tile,
                             typename G::Position position) {
  constexpr bool kNotes = requires { geometry.notes; };
  if constexpr (kNotes && decltype(G::chunk_pass)::kMax > 0) {
    if (geometry.chunk_pass > 0) return reinterpret_cast<const u64*>(geometry.notes)[tile];
  }
  // NOLINTNEXTLINE(bugprone-dynamic-static-initializers): LDS is never initialised.
  FS_SHARED u64 found;
  if (uniform(thread_id()) == 0) {
    const u64 segment =
        Offsets<P, G>{program, geometry}.long_segment_at(position, chunk_of(geometry));
    if (thread_id() == 0) {
      found = segment;
      if constexpr (kNotes) reinterpret_cast<u64*>(geometry.notes)[tile] = segment;
    }
  }
  barrier();
  const u64 segment = u64{uniform(found >> 32)} << 32 | uniform(static_cast<u32>(found));
  if constexpr (G::kTileLoop) barrier();
  return segment;
}

/// Calls body(part) if the tile's chunk starts within a shared segment, whose geometry is a Cut.
template <class Cut, class P, class G, class Body>
FS_DEVICE void in_chunk(const P& program, const G& geometry, typename G::Output tile, Body body) {
  auto spot = spot_of(geometry, geometry.chunk_divisor, tile);
  const auto chunk = static_cast<typename G::Position>(spot.cut);
  spot.cut = shared_segment(program, geometry, tile, chunk << geometry.chunk_bits);
  if (spot.cut == geometry.segments) return;
  const Cut cut(geometry, spot, Offsets<P, G>{program, geometry}.span_of(spot.cut));
  with_part(program, cut, chunk - cut.first_chunk, body);
}

template <class P, class G>
FS_DEVICE void run_chunk(const P& program, const G& geometry, typename G::Output tile) {
  in_chunk<InSharedSegment<G>>(program, geometry, tile, [&](const auto& part) FS_INLINE {
    if (P::kStoresElements || geometry.chunk_pass < P::kLevels || part.number == 0) part.run();
  });
}

/// Each team of the tiles after the chunks' probes one position, 2^probe_bits after the last, for a
/// segment that is longer than that. The teams of all other tiles take one of the `spots` each.
/// Either way, a wave's segments add up to a few chunks at the most.
template <class G>
concept HasProbes = requires(const G& geometry) {
  G::kHasChunks;
  geometry.probe_bits;
  geometry.probe_divisor;
  geometry.probes;
  geometry.probe_tiles;
  geometry.spots;
  geometry.team_longest;
};

/// What a lane's team has found in its tile: one strip of one segment.
template <class G>
struct Found {
  Spot<typename G::Output> spot;
  Span<typename G::Position> span;
  bool is_for_team = false;
  bool is_for_wave = false;
};

/// The segment of that number, unless a probe or a chunk will find it.
template <class P, HasProbes G>
FS_DEVICE Found<G> find_by_number(const Offsets<P, G>& offsets, typename G::Output number) {
  const G& geometry = offsets.geometry;
  const auto spacing = typename G::Position{1} << geometry.probe_bits;
  const bool exists = number < geometry.spots;
  const auto spot = spot_of(geometry, geometry.segment_divisor, exists ? number : 0);
  const auto span = offsets.span_of(spot.cut);
  const bool is_short = span.length() <= geometry.team_longest;
  bool is_for_wave = exists && !is_short;
  if (G::kHasChunks && is_for_wave && span.length() > spacing) {
    is_for_wave = offsets.long_segment_at(span.begin, spacing) != spot.cut;
  }
  return {spot, span, exists && is_short, is_for_wave};
}

/// The segment in which this probe is the first, if it is longer than their spacing but not shared.
template <class P, HasProbes G>
FS_DEVICE Found<G> find_by_probe(const Offsets<P, G>& offsets, typename G::Output number) {
  using Position = typename G::Position;
  const G& geometry = offsets.geometry;
  if (number >= geometry.probes) return {};
  const auto spacing = Position{1} << geometry.probe_bits;
  const Position probe = geometry.probe_divisor.take_digit(number) << geometry.probe_bits;
  const auto strip = geometry.strip_divisor.take_digit(number);
  const auto segment = offsets.long_segment_at(probe, spacing);
  if (segment == geometry.segments) return {};
  const auto span = offsets.span_of(segment);
  return {{strip, segment, G::kOneLine ? 0 : number},
          span,
          false,
          probe - span.begin < spacing && span.length() <= chunk_of(geometry)};
}

/// Teams are sized for the mean length. A much longer segment would leave the other teams waiting,
/// so the whole wave takes those afterwards.
template <class P, class G>
FS_DEVICE void run_whole_segments(const P& program, const G& geometry, typename G::Output tile) {
  const Offsets<P, G> offsets{program, geometry};
  const Lane<G> lane(geometry);
  const Found<G> found =
      tile < geometry.probe_tiles
          ? find_by_probe(offsets, tile * lane.highs + lane.high)
          : find_by_number(offsets, (tile - geometry.probe_tiles) * lane.highs + lane.high);
  auto waiting = lanes_where(found.is_for_wave && lane.low == 0 && lane.along == 0);

  // One loop serves both sizes of team, which halves the code.
  u32 team_bits = geometry.along_bits;
  Found<G> job = found;
#pragma unroll 1
  for (;;) {
    if (in_any_lane(job.is_for_team)) {
      const InSegment<G, decltype(G::along_bits)::kMin, kWaveBits> cut(
          geometry, team_bits, job.spot, job.span, job.is_for_team);
      with_part(program, cut, 0, [](const auto& part) FS_INLINE { part.run(); });
    }
    if (waiting == 0) return;
    const u32 finder = bit_width(waiting) - 1;
    waiting ^= decltype(waiting){1} << finder;
    const auto of_finder = [&](u32 word) FS_INLINE { return read_lane(word, finder); };
    job = {with_each_word(found.spot, of_finder), with_each_word(found.span, of_finder), true};
    team_bits = kWaveBits - geometry.low_bits;
  }
}

/// Moves on to this workgroup's next tile, if it has one.
template <HasTiles G>
FS_DEVICE bool next_tile(const G& geometry, typename G::Output& tile) {
  if constexpr (G::kTileLoop) {
    tile += geometry.grid;
    return tile < geometry.tiles;
  }
  return false;
}

/// All of the segments that are not shared, and the first pass of those that are.
template <StagedProgram P, HasProbes G>
FS_DEVICE void start_segments(const P& program, const G& geometry) {
  // Each kind of tile has a loop of its own, or both would hold what LLVM hoists out of the other.
  typename G::Output tile = workgroup_x();
  if constexpr (G::kHasChunks) {
#pragma unroll 1
    while (tile < geometry.chunk_tiles) {
      run_chunk(program, geometry, tile);
      if (!next_tile(geometry, tile)) return;
    }
  }
#pragma unroll 1
  do {
    run_whole_segments(program, geometry, tile - geometry.chunk_tiles);
  } while (next_tile(geometry, tile));
}

/// One pass of the shared segments.
template <StagedProgram P, HasChunks G>
FS_DEVICE void walk_chunks(const P& program, const G& geometry) {
  for_each_tile(geometry,
                [&](typename G::Output tile) FS_INLINE { run_chunk(program, geometry, tile); });
}

}  // namespace fs
