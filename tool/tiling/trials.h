#pragma once

#include <vector>

#include "tool/target/target.h"
#include "tool/tiling/plan.h"

// Bounds alone cannot rule out every variant: they lose track of what formulas have in common. So
// these try dense arrays of many shapes. That proves nothing, so it may only remove a variant that
// is there for speed.

namespace foldsmith {

/// For each variant, whether one of the shapes selects it.
std::vector<bool> try_variants(const Kernel& kernel, const Target& target, const Plan& plan);

/// Removes the variants in [first, end) that none selects. Their launches, if there are any, go to
/// the variants from `end` on.
void drop_untried_variants(const Kernel& kernel, const Target& target, size_t first, size_t end,
                           Plan& plan);

}  // namespace foldsmith
