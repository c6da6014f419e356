#pragma once

#include <string>

#include "tool/emit/expression.h"

namespace foldsmith {

/// The members of a Program that templates/kernels/summed.h needs; empty if no stage is summed.
std::string write_column_sums(const Kernel& lowered, ExpressionWriter& expressions);

}  // namespace foldsmith
