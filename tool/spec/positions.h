#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "tool/ir/kernel.h"
#include "tool/spec/typing.h"

// Indices and counts grow with the extents, and must not wrap where a spec keeps one in a narrow
// type. A cast asks for the wrap, so its result is no longer followed.

namespace foldsmith::spec {

/// Value::position of an operation on these operands, should it give an integer.
std::optional<Reach> position_of(ExprKind kind, std::span<const Value> operands);

/// Value::caps_position of one, should it give a bool.
bool caps_position(const Operation& operation, std::span<const Value> operands);

/// Adds the limit under which `type` holds the value, if that is a position and `type` is narrow.
/// `holder` is what has that type, as in "output 'best'". An error at `at` if no launch can meet
/// it.
void limit_count(const Value& value, DType type, std::string_view holder, Offset at, Kernel& kernel,
                 Diagnostics& diagnostics);

}  // namespace foldsmith::spec
