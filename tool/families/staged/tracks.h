#pragma once

#include <vector>

#include "tool/ir/kernel.h"
#include "tool/tiling/traversal.h"

namespace foldsmith::staged {

/// Whether any expression has this leaf.
bool reads(const Kernel& kernel, ExprKind kind, int slot);

/// A track is anything that moves evenly along each axis: an input, an output, a coordinate or the
/// index. As the inputs of a kernel, they all go through the three passes together.
struct Tracks {
  explicit Tracks(const Kernel& source);

  /// To the next entry on OperandAxis::kRanks or kSegments, which the passes do not see.
  Step step_along(int axis) const;

  /// Its inputs are the source's inputs, its outputs, and then the two below.
  Kernel kernel;
  std::vector<int> of_coordinate;  ///< For each axis; -1 if no expression reads it.
  int of_index = -1;
};

}  // namespace foldsmith::staged
