#pragma once

#include "tool/emit/assemble.h"
#include "tool/tiling/knobs.h"

namespace foldsmith {

/// Hands the kernel to the family that runs its kind, once for each case of its common values.
GeneratedKernel generate_kernel(const Kernel& kernel, const Target& target,
                                const Knobs& knobs = {});

}  // namespace foldsmith
