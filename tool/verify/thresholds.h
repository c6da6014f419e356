#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "tool/arrays/number.h"
#include "tool/ir/kernel.h"
#include "tool/support/random.h"

// A kernel does one thing on one side of a comparison, and another on the other side; so do min,
// max and abs. Random data never meets `id == 50256`, so the values at which each turns are
// searched for. The search only evaluates the expressions, so it needs to know no function's
// inverse.

namespace foldsmith::verify {

/// For each operand, the values on either side of each turn, and on it. An operand that decides
/// nothing has none.
struct Thresholds {
  std::vector<std::vector<Number>> inputs;
  std::vector<std::vector<Number>> scalars;
};

bool has_thresholds(const Kernel& kernel);

/// Moves one operand at a time, while the others keep an ordinary value, which is among their own
/// thresholds so that they meet. With `scalars` those are fixed and the inputs are searched;
/// otherwise the scalars are. Unless the kernel takes any value, its inputs get only thresholds of
/// a moderate size, and the NaNs and infinities that its custom reducers test for themselves.
Thresholds find_thresholds(const Kernel& kernel, std::optional<std::span<const Number>> scalars,
                           Random& random);

/// The finite numbers other than 0 that the kernel's comparisons hold.
std::vector<double> compared_literals(const Kernel& kernel);

/// Those of them that meet an index, a coordinate, a count or an extent.
std::vector<int64_t> compared_extents(const Kernel& kernel);

}  // namespace foldsmith::verify
