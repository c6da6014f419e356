#pragma once

#include "segments/offsets.h"
#include "select/row.h"

// A segment is made to look like a row of its own, so that the code for rows serves it.

namespace fs {

/// The same geometry, with one segment's length.
template <class G>
struct InSegment : G {
  u32 vectors;
  u32 leftover;
  u32 part_length;

  FS_DEVICE InSegment(const G& geometry, u32 length)
      : G(geometry),
        vectors(length / G::kDepth),
        leftover(length % G::kDepth),
        part_length(vectors) {}
};

/// A segment longer than a chunk. The chunks that start within it share its parts and its blocks,
/// and lend it their workspace. A part is as long as a chunk, so there may be one more of them.
/// For a segment that is not shared, only the members of InSegment mean anything.
template <SharesSegments G>
struct InSharedSegment : InSegment<G> {
  static constexpr bool kMaySplit = true;
  static constexpr u32 kLoadBits = __builtin_ctz(G::kPeakLoads);

  u32 first_chunk;
  u32 sharers;
  // The rest are as in HasParts and HasBlocks.
  u32 parts;
  u32 first_pass = 0;
  u32 last_pass = 0;
  u32* partials;
  i64 slots;
  u32 blocks;
  u32 block_bits;
  u32 block_team_bits;
  u32 block_grid;
  u32* peaks;
  i64 first_peak_word;
  i64 peak_slots;

  FS_DEVICE InSharedSegment(const G& geometry, u64 row, Span<u32> span)
      : InSegment<G>(geometry, span.length()) {
    const auto count_of = [](u32 length, u32 bits) FS_INLINE { return ((length - 1) >> bits) + 1; };
    const u32 chunk_bits = geometry.chunk_bits;
    const u32 part_bits = chunk_bits - __builtin_ctz(G::kDepth);
    first_chunk = (span.begin + (1U << chunk_bits) - 1) >> chunk_bits;
    block_grid = sharers = count_of(span.end, chunk_bits) - first_chunk;
    this->part_length = 1U << part_bits;
    slots = parts = count_of(this->vectors, part_bits);
    // Blocks grow as the root of the length, as a row's do.
    block_bits = geometry.least_block_bits + (bit_width(sharers | 1) - 1) / 2;
    block_team_bits = min<u32>(block_bits - kLoadBits, kMostBlockTeamBits);
    peak_slots = blocks = count_of(this->vectors, block_bits);
    peaks = partials =
        geometry.notes + (row * geometry.chunks + first_chunk) * geometry.chunk_words;
    first_peak_word = slots * G::kStateWords;
  }
};

/// One segment of one row.
template <class P, class G>
struct Segment {
  const P& program;
  const G& geometry;
  typename G::Output row;
  typename G::Output number;
  Span<u32> span;

  /// Calls body(part) with that part of the segment, which `cut` describes.
  template <class Cut, class Body>
  FS_DEVICE void with_part(const Cut& cut, u32 part, Body body) const {
    P own = program;
    own.count = span.length();
    const auto origin = geometry.group_place(row)
                            .moved(geometry.segment_step(), number)
                            .moved(geometry.begin_step(), span.begin);
    const Lane<Cut> lane(cut);
    Group<P, Cut> group(own, cut, origin, true);
    body(Part<P, Cut>{own, cut, lane, group, part});
  }
};

}  // namespace fs
