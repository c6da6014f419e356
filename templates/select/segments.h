#pragma once

#include "select/segment.h"
#include "select/workgroups.h"

// A workgroup ranks each segment of each row. A long one is first shared as a long row is: other
// launches fold it and find its peaks, and store its elements afterwards. Their tiles are chunks of
// the axis, and each works for the segment that holds its first position.

namespace fs {

template <Rankings S, auto kOffsets, StagedProgram P, SelectGeometry G>
FS_DEVICE void select_in_segments(const P& program, const G& geometry) {
  const auto offsets = offsets_of(program.*kOffsets, geometry);
  for_each_tile(geometry, [&](typename G::Output row) FS_INLINE {
    const auto number = geometry.segment_divisor.take_digit(row);
    const Segment<P, G> segment{program, geometry, row, number, offsets.span_of(number)};
    const auto select = [&](const auto& cut, bool is_shared) FS_INLINE {
      segment.with_part(cut, 0, [&](const auto& part) FS_INLINE {
        run_folds(part, is_shared);
        select_and_store<S>(part, is_shared);
      });
    };
    if constexpr (SharesSegments<G>) {
      // Among invalid offsets, the chunks may not have found a long segment.
      const u32 chunk = chunk_of(geometry);
      const bool is_shared = segment.span.length() > chunk &&
                             offsets.long_segment_at(segment.span.begin, chunk) == number;
      InSharedSegment<G> cut(geometry, row, segment.span);
      cut.part_length = cut.vectors;  // Only a segment that is not shared is walked here.
      select(cut, is_shared);
    } else {
      select(InSegment<G>(geometry, segment.span.length()), false);
    }
  });
}

/// Calls body(segment, cut, sharer) for each of this workgroup's chunks that shares a segment.
template <auto kOffsets, class P, SharesSegments G, class Body>
FS_DEVICE void for_each_sharing_chunk(const P& program, const G& geometry, Body body) {
  const auto offsets = offsets_of(program.*kOffsets, geometry);
  for_each_tile(geometry, [&](typename G::Output row) FS_INLINE {
    const auto chunk = static_cast<u32>(geometry.chunk_divisor.take_digit(row));
    const auto number = offsets.long_segment_at(chunk << geometry.chunk_bits, chunk_of(geometry));
    if (number == geometry.segments) return;
    const Segment<P, G> segment{program, geometry, row, number, offsets.span_of(number)};
    InSharedSegment<G> cut(geometry, row, segment.span);
    body(segment, cut, chunk - cut.first_chunk);
  });
}

template <Rankings S, auto kOffsets, StagedProgram P, SelectGeometry G>
FS_DEVICE void find_peaks_of_segments(const P& program, const G& geometry) {
  const auto find = [](const auto& segment, const auto& cut, u32 sharer) FS_INLINE {
    segment.with_part(cut, 0, [&](const auto& part) FS_INLINE {
      run_folds(part, true);
      find_peaks_in_row<S>(part, sharer);
    });
  };
  for_each_sharing_chunk<kOffsets>(program, geometry, find);
}

/// One pass that folds, or stores elements or results.
template <Rankings, auto kOffsets, StagedProgram P, SelectGeometry G>
FS_DEVICE void walk_shared_segments(const P& program, const G& geometry) {
  const auto walk = [&](const auto& segment, auto& cut, u32 sharer) FS_INLINE {
    cut.first_pass = cut.last_pass = geometry.pass;
    const u32 parts = geometry.pass > P::kLevels ? 1 : cut.parts;
#pragma unroll 1
    for (u32 number = sharer; number < parts; number += cut.sharers) {
      segment.with_part(cut, number, [](const auto& part) FS_INLINE { part.run(); });
    }
  };
  for_each_sharing_chunk<kOffsets>(program, geometry, walk);
}

}  // namespace fs
