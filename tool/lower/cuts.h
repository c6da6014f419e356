#pragma once

#include <cstdint>

#include "tool/ir/kernel.h"

// Stages with axes of their own, in a kernel with segments. Only a phase that reduces the cut axis
// alone is tiled by segments. All others are dense kernels.

namespace foldsmith {

/// What a phase has in the place of the cut axis.
enum class Span : uint8_t {
  kNothing,      ///< The kernel has no segments, or the phase only what has joined them.
  kOneSegment,   ///< The elements of a segment, which it reduces.
  kAllSegments,  ///< The segments, each as one element.
  kAllElements,  ///< The whole axis, which it keeps. It stores no output.
};

Span span_of(const Domain& phase, const Kernel& kernel);

/// Where a segment begins on the cut axis, and its length, from the offsets.
Expr begin_of_segment(const Kernel& kernel);
Expr length_of_segment(const Kernel& kernel);

/// The same computation, in which an op reduces the cut axis either alone or not at all. One that
/// reduced more takes each segment's columns first, and then merges their results. One that keeps
/// the axis has an `each` store it, which leaves out what lies in no segment.
Kernel with_simple_cuts(const Kernel& kernel);

}  // namespace foldsmith
