#pragma once

#include <optional>

#include "tool/ir/kernel.h"

namespace foldsmith {

/// For a `?:` that is likely to go one way for whole pieces of a row: whether its condition then
/// holds. Such a condition is *steady*. It is made of values that a row shares, and of comparisons
/// of `index` with those.
std::optional<bool> usual_outcome(const Expr& expr, const Kernel& lowered);

/// Whether it is such a choice, whose usual outcome gives 0.
bool is_mostly_zero(const Expr& expr, const Kernel& lowered);

}  // namespace foldsmith
