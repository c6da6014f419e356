#pragma once

#include "tool/verify/data.h"

namespace foldsmith::verify {

/// The offsets of a kernel with segments. Uniform data gets valid offsets, at random places over
/// the whole axis. Other data gets even, tiny, huge, skewed or mostly empty segments, which may
/// leave the ends out, pass them, or decrease.
Bytes draw_offsets(const Kernel& kernel, const Sizes& sizes, Pattern pattern, uint64_t seed);

}  // namespace foldsmith::verify
