#pragma once

#include <string>
#include <string_view>

#include "tool/emit/expression.h"
#include "tool/lower/accumulators.h"
#include "tool/lower/lower.h"

// The pieces of device code that a Program's folds are made of.

namespace foldsmith {

/// Declares the inputs `inN`, the outputs `outN` and the scalars `scalarN`.
std::string write_argument_members(const Kernel& kernel);

/// The members that fold a struct's Elements: State, with `partN` for accumulator N, and
/// identity(), lift(element), combine(a, b) and absorb(state, batch).
std::string write_folds(const Kernel& kernel, const Workload& workload,
                        ExpressionWriter& expressions);

/// Declares the members of a Row for the workload's trials.
std::string write_trials(const Kernel& kernel, const Workload& workload);

/// The result of the fold at `place`, from `state`, by a pattern such as OpInfo::result.
std::string write_result(const FoldResult& result, const Kernel& kernel, const Workload& workload,
                         size_t place);

/// What is converted to the stage's `out_dtype`, given the name of its value.
std::string stored_value(const Kernel& kernel, const Stage& stage, const std::string& value);

}  // namespace foldsmith
