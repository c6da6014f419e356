#pragma once

#include "addressing.h"

// A generated Geometry says how a GPU function covers its arrays. It is made of parts, each with a
// concept; these two are in every one, and rows/parts.h has the others. A member is a constant
// wherever the spec fixes it.

namespace fs {

/// How workgroups share the outputs. A tile is what one workgroup takes at a time.
template <class G>
concept HasTiles = requires {
  typename G::Output;  // Counts outputs, in 32 bits where their bounds allow.
  G::kBlock;           // The most threads in a workgroup; a power of two.
  G::kOneTile;
  G::kTileLoop;    // Whether the grid is capped. If so, `grid` workgroups stride over `tiles`.
  G::kTileLayers;  // Whether the grid's z counts layers of `grid` tiles, the last of them partial.
};

/// How a workgroup's lanes form teams; lanes.h explains the bit fields.
template <class G>
concept HasTeams = HasTiles<G> && requires(const G& geometry) {
  geometry.low_bits;
  geometry.along_bits;
  G::kOneTeam;       // A workgroup is one team, and is launched with just its lanes.
  G::kMaxTeamEnd;    // The most that those two add up to.
  G::kRepeatsTeams;  // Whether a team may combine more than once, and so use its LDS again.
};

/// Calls body(tile) for each tile that this workgroup takes.
template <HasTiles G, class Body>
FS_DEVICE void for_each_tile(const G& geometry, Body body) {
  typename G::Output tile = G::kOneTile ? 0 : workgroup_x();
  if constexpr (G::kTileLoop) {
#pragma unroll 1
    do {
      body(tile);
      tile += geometry.grid;
    } while (tile < geometry.tiles);
  } else if constexpr (G::kTileLayers) {
    const u32 layered = workgroup_z() * geometry.grid + workgroup_x();
    if (layered <= geometry.last_tile) body(layered);
  } else {
    body(tile);
  }
}

}  // namespace fs
