#pragma once

#include <optional>

#include "tool/tiling/traversal.h"

// Where strides are named, only the launch tells which axis is innermost. Here the loader's
// formulas do the work of the passes: they order the axes, and merge those that adjoin.

namespace foldsmith {

struct GuardedTraversal {
  Formula guard;  ///< Whether the innermost run has a stride of 1, as `traversal` takes it to.
  Traversal traversal;
};

/// Neither is set if the passes can find the innermost axis themselves, or the axes are too many.
struct LaunchOrders {
  std::optional<GuardedTraversal> by_rows;
  std::optional<GuardedTraversal> by_columns;
};

/// With `logically`, the reduced axes keep their order, as in traverse_logically().
LaunchOrders order_at_launch(const Space& space, bool logically);

}  // namespace foldsmith
