#pragma once

// The segments family. Each kernel takes a generated Program, whose member kOffsets points to the
// offsets, and a generated Geometry; see segments/parts.h.

#include "segments/shared.h"
#include "segments/whole.h"

namespace fs {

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
template <auto kOffsets, StagedProgram P, SegmentedGeometry G>
  requires HasProbes<G>
FS_DEVICE void start_segments(const P& program, const G& geometry) {
  const auto offsets = offsets_of(program.*kOffsets, geometry);
  // Each kind of tile has a loop of its own, or both would hold what LLVM hoists out of the other.
  typename G::Output tile = workgroup_x();
  if constexpr (G::kMaySplit) {
#pragma unroll 1
    while (tile < geometry.chunk_tiles) {
      Chunk(program, offsets, tile).run_first_pass();
      if (!next_tile(geometry, tile)) return;
    }
  }
#pragma unroll 1
  do {
    run_whole_segments(program, offsets, tile - geometry.chunk_tiles);
  } while (next_tile(geometry, tile));
}

/// A later pass of the shared segments.
template <auto kOffsets, StagedProgram P, SegmentedGeometry G>
FS_DEVICE void resume_segments(const P& program, const G& geometry) {
  const auto offsets = offsets_of(program.*kOffsets, geometry);
  for_each_tile(geometry, [&](typename G::Output tile) FS_INLINE {
    Chunk(program, offsets, tile).run_later_pass(geometry.pass);
  });
}

}  // namespace fs
