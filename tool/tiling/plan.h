#pragma once

#include <string>
#include <vector>

#include "tool/target/target.h"
#include "tool/tiling/function.h"
#include "tool/tiling/knobs.h"

namespace foldsmith {

struct PlannedLaunch {
  int function = 0;  ///< A place in Plan::functions.
  int pass = 0;
  Formula height = 1;  ///< Workgroups in y.
  int block = 0;       ///< Threads in a workgroup, unless that is the function's most.
};

/// The launches for the extents that meet `condition` and no earlier variant's.
struct PlannedVariant {
  std::string name;
  Formula condition;
  Formula workspace_bytes;
  std::vector<PlannedLaunch> launches;
  int phase = 0;  ///< As in Variant.
};

/// How one kernel runs on one target.
struct Plan {
  std::vector<Function> functions;
  std::vector<PlannedVariant> variants;
};

/// A plan for only some extents.
struct PartialPlan : Plan {
  Formula applies = 0;  ///< Its variants are for the launches that meet this.
};

/// The product of the reduced extents, or of the kept ones, 0 included.
Formula total_extent(const Space& space, bool reduced);

/// `shortcuts` allows the variants for particular strides and extents of 1. They only add speed, at
/// the cost of many formulas.
Plan plan_kernel(const Demands& demands, const Target& target, const Knobs& knobs = {},
                 bool shortcuts = true);

/// For the launches in which a lane takes several columns, and its team holds all their elements.
PartialPlan plan_held_columns(const Demands& demands, const Target& target, const Knobs& knobs);

}  // namespace foldsmith
