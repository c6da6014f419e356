#pragma once

#include <string>

#include "tool/emit/expression.h"

namespace foldsmith {

/// The call of templates/together.h that sets this stage of a lowered kernel in `all` elements of a
/// piece. It is empty if they compute it one by one.
std::string write_together(const Kernel& lowered, size_t place, ExpressionWriter& expressions);

/// A further argument: a function of an element that is true if any in its piece of kDepth steps
/// may lack the choice's usual outcome.
std::string write_may_be_unusual(const Expr& choice, const Kernel& lowered,
                                 ExpressionWriter& expressions);

}  // namespace foldsmith
