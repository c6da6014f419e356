#pragma once

#include "rows/group.h"
#include "rows/offsets.h"

// Rows that offsets cut. A segment is given a Geometry that makes it look like a dense row of its
// own, so that the same walk and the same steps serve it.

namespace fs {

/// Lanes that differ only in their `low` bits take one of a line's `strips` of groups.
template <class G>
concept HasSegments = HasRows<G> && HasWalk<G> && requires(const G& geometry) {
  G::kOneLine;
  geometry.strips;
  geometry.strip_divisor;
  geometry.extent;  // Offsets are clamped to this.
  geometry.segments;
  geometry.segment_divisor;
  geometry.segment_step();  // To the next segment's results.
};

/// The reduced axis is cut into `chunks` of 2^chunk_bits, and a longer segment is shared among the
/// chunks that start within it. Each chunk of each strip is a tile. The workspace, `notes`, has a
/// segment's number for each of these, and then `chunk_words` for each.
template <class G>
concept HasChunks = requires(const G& geometry) {
  geometry.chunks;
  geometry.chunk_bits;
  geometry.chunk_divisor;
  geometry.chunk_tiles;
  geometry.chunk_words;
  geometry.chunk_pass;
};

template <HasChunks G>
FS_DEVICE typename G::Position chunk_of(const G& geometry) {
  return typename G::Position{1} << geometry.chunk_bits;
}

/// One strip of one line, at one segment or chunk.
template <class Output>
struct Spot {
  Output strip;
  Output cut;
  Output line;
};

/// Spots are numbered by line, then by segment or chunk, which `cuts` counts, and then by strip.
template <class G, class Cuts>
FS_DEVICE Spot<typename G::Output> spot_of(const G& geometry, const Cuts& cuts,
                                           typename G::Output number) {
  const auto strip = geometry.strip_divisor.take_digit(number);
  if constexpr (G::kOneLine) return {strip, number, 0};
  const auto cut = cuts.take_digit(number);
  return {strip, cut, number};
}

/// The geometry of one segment, which no other team shares. Its team has at least kLeast bits, and
/// its lanes end at bit kEnd at the most.
template <HasSegments G, u32 kLeast = decltype(G::along_bits)::kMin, u32 kEnd = G::kMaxTeamEnd>
struct InSegment : G {
  using Output = typename G::Output;
  using Position = typename G::Position;
  static constexpr u32 kMaxTeamEnd = kEnd;
  static constexpr int kMostSingles = (G::kDepth - 1 + (1 << kLeast) - 1) >> kLeast;
  static constexpr int kSingles = kMostSingles < 4 ? kMostSingles : 4;

  Bounded<kLeast, kEnd - decltype(G::low_bits)::kMin> along_bits;
  Spot<Output> spot;
  Span<Position> span;
  Output column;
  bool is_live;
  Position whole;
  u32 tail;
  u32 singles;

  /// A lane without work has no elements, and still takes part in cross-lane steps.
  FS_DEVICE InSegment(const G& geometry, u32 team_bits, Spot<Output> where, Span<Position> stretch,
                      bool has_work = true)
      : G(geometry), along_bits{team_bits}, spot(where), span(stretch) {
    const u32 low = thread_id() & ((1U << geometry.low_bits) - 1);
    const Output wanted = ((spot.strip << geometry.low_bits) + low) * G::kColumns;
    column = min<Output>(wanted, geometry.width - G::kColumns);
    is_live = has_work && wanted == column;
    const Position length = has_work ? span.length() : 0;
    const u32 batch_bits = __builtin_ctz(G::kLoads) + along_bits;
    const Position vectors = length / G::kDepth;
    whole = (vectors >> batch_bits << batch_bits) * G::kDepth;
    tail = (static_cast<u32>(vectors) & ((1U << batch_bits) - 1)) * G::kDepth;
    singles = length % G::kDepth;
  }

  FS_DEVICE auto result_place(u64 row) const {
    return G::result_place(row).moved(this->segment_step(), spot.cut);
  }
};

/// A segment that a whole workgroup takes a part of, for one chunk. Its parts are kept in the words
/// of the chunks that share it.
template <HasChunks G>
struct InSharedSegment : InSegment<G, __builtin_ctz(G::kBlock) - decltype(G::low_bits)::kMax,
                                   __builtin_ctz(G::kBlock)> {
  using Position = typename G::Position;
  static constexpr bool kRepeatsTeams = true;

  Position first_chunk;
  // These are as in HasSplit.
  Bounded<1, 1> is_split;
  decltype(G::chunk_pass) pass;
  u32 parts;
  u32 walk_parts;
  u64 first_row;
  i64 slots;
  u32* partials = nullptr;

  FS_DEVICE InSharedSegment(const G& geometry, Spot<typename G::Output> spot, Span<Position> span)
      : InSharedSegment::InSegment(geometry, __builtin_ctz(G::kBlock) - geometry.low_bits, spot,
                                   span),
        first_chunk((span.begin + chunk_of(geometry) - 1) >> geometry.chunk_bits),
        pass(geometry.chunk_pass),
        parts(((span.end - 1) >> geometry.chunk_bits) + 1 - first_chunk),
        walk_parts(parts),
        first_row(u64{spot.line} * geometry.width +
                  (spot.strip << geometry.low_bits) * G::kColumns),
        slots(i64{parts} << geometry.partial_bits) {
    if constexpr (requires { geometry.notes; }) {
      const u64 strip = u64{spot.line} * geometry.strips + spot.strip;
      partials = geometry.notes + 2 * u64{geometry.chunk_tiles} +
                 (strip * geometry.chunks + first_chunk) * geometry.chunk_words;
    }
  }
};

}  // namespace fs
