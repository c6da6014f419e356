#pragma once

#include "tool/tiling/cover.h"

// What all functions for rows that offsets cut have in common; see templates/rows/segment.h.

namespace foldsmith {

inline constexpr int kMostChunkBits =
    30;  ///< Of elements, so that sums of positions fit their type.

/// The reduced axis, and the strips of columns that run along it.
struct SegmentedAxis {
  SegmentedAxis(const Planner& planner, const Cover& cover);

  Formula extent;    ///< As much of it as the offsets can reach, 0 included.
  Formula segments;  ///< At least 1.
  Formula low_bits;
  Formula strips;  ///< In a line.
  Formula all_strips;
};

/// Evenly spaced positions of the axis: the chunks' first ones, or probes.
struct Marks {
  Marks(const SegmentedAxis& axis, const Formula& spacing_bits, const Formula& are_used);

  Formula bits;       ///< Of their spacing.
  Formula count = 1;  ///< On the axis.
  Formula used;       ///< In all strips; 0 in a launch that has no use for them.
};

/// A function whose workgroups take `tiles`, and whose teams walk segments with `tiling`.
Function segmented_function(const Planner& planner, const std::string& name, Form form,
                            const Cover& cover, const Tiling& tiling, const Formula& tiles);

/// Lets the function share segments among chunks, in the passes from `first` to `last`. Each chunk
/// has `words` of the workspace. Returns the bytes that all take.
Formula add_chunks(Function& function, const Marks& chunks, const Formula& words, int first,
                   int last);

}  // namespace foldsmith
