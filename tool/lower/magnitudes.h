#pragma once

#include "tool/ir/expr.h"

namespace foldsmith {

/// Whether the types that a float expression reads keep its finite values, and their differences,
/// so near 1 that sums of their squares need no scaling. templates/squares.h has the range.
bool is_moderate(const Expr& expr);

/// The same for a sum of the values themselves, which can only overflow; see templates/rare.h.
bool has_modest_terms(const Expr& expr);

}  // namespace foldsmith
