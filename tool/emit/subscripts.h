#pragma once

#include <string>
#include <vector>

#include "tool/emit/expression.h"

// The code that finds where subscripts lead; templates/subscripts.h loads and stores there.

namespace foldsmith {

/// A Program's members addressN(subscripts...), one for each access N that has kOwn axes.
std::string write_address_functions(const Kernel& kernel);

/// A call of one of them.
std::string write_address(size_t access, const std::vector<Expr>& subscripts,
                          ExpressionWriter& expressions);

}  // namespace foldsmith
