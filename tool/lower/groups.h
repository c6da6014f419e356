#pragma once

#include <optional>

#include "tool/ir/kernel.h"

// A small top-k of a short row may read values of the row's windows, and an in_top among those
// windows, all in one phase. That is how experts are chosen from the best few groups.

namespace foldsmith {

struct GroupedKernel {
  /// Only its ops over a window, and those among the windows, have domains of their own. The latter
  /// are searches without fields, whose value is whether the window is in.
  Kernel kernel;
  int window = 0;
};

std::optional<GroupedKernel> as_grouped(Kernel kernel);

}  // namespace foldsmith
