#pragma once

#include "geometry.h"

// What the kernels with segments need of their generated Geometry beside its tiles and teams. Their
// Program is the staged family's.

namespace fs {

/// The kept axes: rows of `neighbours` groups each, where a group is kColumns columns. Lanes that
/// differ only in their `low` bits take one of a row's `strips` of groups.
template <class G>
concept HasStrips = requires(const G& geometry, typename G::Output group) {
  G::kColumns;
  G::kOneRow;
  geometry.neighbours;
  geometry.strips;
  geometry.strip_divisor;
  geometry.group_place(group);
  geometry.column_step();
};

template <class G>
concept HasSegments = requires(const G& geometry) {
  typename G::Position;
  G::kDepth;  // These five are as in staged/parts.h.
  G::kLoads;
  G::kContiguousInputs;
  G::kNontemporalInputs;
  G::kAscending;
  G::kTwoLevels;
  geometry.extent;  // Offsets are clamped to this.
  geometry.segments;
  geometry.segment_divisor;
  geometry.walk_step();     // To the next element.
  geometry.begin_step();    // The same, but the index stays: it counts from the segment's begin.
  geometry.segment_step();  // To the next segment's results.
};

/// The reduced axis is cut into chunks of 2^chunk_bits. Each chunk of each strip is a tile, and
/// these come before any others. The workspace has a segment's number for each, and their states.
template <class G>
concept HasChunks = requires(const G& geometry) {
  G::kMaySplit;
  geometry.chunk_bits;  // A longer segment is shared among chunks.
  geometry.chunk_divisor;
  geometry.chunk_tiles;
};

/// Each team of the next tiles probes one position, 2^probe_bits after the last, for a segment that
/// is longer than that. The teams of all other tiles take one of the `spots` each. Either way, a
/// wave's segments add up to a few chunks at the most.
template <class G>
concept HasProbes = requires(const G& geometry) {
  geometry.probe_bits;
  geometry.probe_divisor;
  geometry.probes;
  geometry.probe_tiles;
  geometry.spots;
  geometry.team_longest;
};

template <class G>
FS_DEVICE typename G::Position chunk_of(const G& geometry) {
  return typename G::Position{1} << geometry.chunk_bits;
}

template <HasProbes G>
FS_DEVICE typename G::Position spacing_of(const G& geometry) {
  return typename G::Position{1} << geometry.probe_bits;
}

template <class G>
concept SegmentedGeometry = HasTeams<G> && HasStrips<G> && HasSegments<G> && HasChunks<G>;

/// The same geometry, with other teams. Their lanes end at bit kEnd at the most.
template <class G, u32 kLeast, u32 kEnd>
struct WithTeams : G {
  static constexpr u32 kMaxTeamEnd = kEnd;
  static constexpr bool kRepeatsTeams = true;
  Bounded<kLeast, kEnd - decltype(G::low_bits)::kMin> along_bits;
};

/// One strip of one row, at one segment or chunk.
template <class Output>
struct Spot {
  Output strip;
  Output cut;
  Output row;
};

/// Spots are numbered by row, then by segment or chunk, which `cuts` counts, and then by strip.
template <class G, class Cuts>
FS_DEVICE Spot<typename G::Output> spot_of(const G& geometry, const Cuts& cuts,
                                           typename G::Output number) {
  const auto strip = geometry.strip_divisor.take_digit(number);
  if constexpr (G::kOneRow) return {strip, number, 0};
  const auto cut = cuts.take_digit(number);
  return {strip, cut, number};
}

}  // namespace fs
