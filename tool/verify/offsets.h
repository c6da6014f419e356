#pragma once

#include "tool/arrays/problem.h"
#include "tool/verify/patterns.h"

namespace foldsmith::verify {

/// The offsets of a kernel with segments. Uniform data gets valid offsets, at random places over
/// the whole axis. Other data gets even, tiny, huge, skewed or mostly empty segments, which may
/// leave the ends out, pass them, or decrease; but not in the late draw, whose telling values lie
/// at the end.
Bytes draw_offsets(const Kernel& kernel, const Sizes& sizes, Data data, uint64_t seed);

}  // namespace foldsmith::verify
