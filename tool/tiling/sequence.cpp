#include "tool/tiling/sequence.h"

#include "tool/tiling/reach.h"

namespace foldsmith {

std::vector<PlannedVariant> in_sequence(std::span<const Dim> dims,
                                        std::vector<PlannedVariant> first,
                                        std::vector<PlannedVariant> second) {
  drop_unreachable_variants(dims, first);
  drop_unreachable_variants(dims, second);
  // In this order, the first pair that applies has the first of each that applies.
  std::vector<PlannedVariant> pairs;
  for (const PlannedVariant& a : first) {
    for (const PlannedVariant& b : second) {
      PlannedVariant pair{a.name + "+" + b.name, both(a.condition, b.condition),
                          max(a.workspace_bytes, b.workspace_bytes), a.launches};
      pair.launches.insert(pair.launches.end(), b.launches.begin(), b.launches.end());
      pairs.push_back(std::move(pair));
    }
  }
  return pairs;
}

}  // namespace foldsmith
