#pragma once

#include <string>

#include "tool/emit/expression.h"
#include "tool/lower/schedule.h"

namespace foldsmith {

/// The struct Rankings within the struct `program`; see templates/steps/select/parts.h.
std::string write_rankings(const std::string& program, const Schedule& schedule,
                           ExpressionWriter& expressions);

}  // namespace foldsmith
