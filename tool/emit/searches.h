#pragma once

#include <string>

#include "tool/emit/expression.h"
#include "tool/lower/schedule.h"

namespace foldsmith {

/// The members of a Program that size its LDS, and say which levels are sifted.
std::string write_selection_constants(const Schedule& schedule);

/// The members of a level that is a search; see templates/steps/select/candidates.h.
std::string write_search(const Schedule& schedule, int level, ExpressionWriter& expressions);

/// The further members of a level that templates/kernels/sifted.h may run; else nothing.
std::string write_sifted(const Schedule& schedule, int level, ExpressionWriter& expressions);

}  // namespace foldsmith
