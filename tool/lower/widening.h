#pragma once

#include <optional>

#include "tool/lower/phases.h"

// A fold that lacks the innermost axis, such as the softmax of a few weights beside the sum of
// the vectors that they weigh, would take a launch of its own. Instead it can range over that axis
// too. A lane takes several neighbours there, and folds what they have in common only once.

namespace foldsmith {

/// Nothing unless the kernel has such folds, and has just one phase once they are widened.
std::optional<Phases> with_wide_folds(Kernel kernel);

}  // namespace foldsmith
