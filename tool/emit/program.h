#pragma once

#include <string>

#include "tool/emit/expression.h"
#include "tool/lower/computation.h"

namespace foldsmith {

/// Every value is a member of `e`, which is a Row or an Element.
std::string write_reference(const Expr& leaf);

/// The struct `name`, which meets StagedProgram of templates/steps/program.h. Its members are, in
/// order: inputs `inN`, outputs `outN`, scalars `scalarN`, `count`, and `dimN` for the dims read.
std::string write_program(const std::string& name, const Computation& computation, Memory memory,
                          ExpressionWriter& expressions);

}  // namespace foldsmith
