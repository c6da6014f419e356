#pragma once

#include <optional>
#include <span>

#include "tool/arrays/number.h"
#include "tool/ir/kernel.h"

namespace foldsmith {

/// The result that `determinism = "portable"` promises for these terms of type Stage::acc_dtype,
/// by the order that the docs define. Nothing if no order could change the op's result.
/// `kept` is empty, or has a bool for each term.
std::optional<Number> portable_reduction(const Stage& stage, std::span<const Number> terms,
                                         std::span<const Number> kept, double eps = 0);

}  // namespace foldsmith
