#pragma once

#include <span>
#include <vector>

#include "tool/tiling/plan.h"

namespace foldsmith {

/// The variants that run one of `first` and then one of `second`, for each pair that a launch can
/// choose. Both use the same workspace.
std::vector<PlannedVariant> in_sequence(std::span<const Dim> dims,
                                        std::vector<PlannedVariant> first,
                                        std::vector<PlannedVariant> second);

}  // namespace foldsmith
