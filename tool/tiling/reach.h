#pragma once

#include <span>

#include "tool/tiling/plan.h"

namespace foldsmith {

/// Removes the variants that no launch can choose, on a device of any size. It cuts the dims'
/// ranges in halves until the bounds of the conditions decide each piece, so what it removes is
/// proved needless. A variant that it cannot decide on in a bounded time stays.
void drop_unreachable_variants(std::span<const Dim> dims, std::vector<PlannedVariant>& variants);

}  // namespace foldsmith
