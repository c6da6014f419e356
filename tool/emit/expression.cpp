#include "tool/emit/expression.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <stdexcept>

#include "tool/emit/subscripts.h"
#include "tool/ir/operation.h"

namespace foldsmith {
namespace {

bool calls_device_library(const Expr& expr) {
  const Cost cost = info_of(expr.kind).cost;
  return cost == Cost::kLibrary || (cost == Cost::kInline && expr.type == DType::kF64);
}

bool is_costly(const Expr& node) {
  return is_operation(node) && info_of(node.kind).cost != Cost::kOne;
}

/// If it compares `index` with a value that is likely to be a row's: which operand that is. Else
/// -1.
int index_compared(const Expr& expr) {
  if (info_of(expr.kind).typing != Typing::kComparison) return -1;
  for (const int side : {0, 1}) {
    const Expr& other = expr.operands[1 - side];
    const ExprKind kind = (other.kind == ExprKind::kCast ? other.operands[0] : other).kind;
    const bool is_named =
        kind == ExprKind::kStage || kind == ExprKind::kInput || kind == ExprKind::kScalar;
    if (expr.operands[side].kind == ExprKind::kIndex && is_named) return side;
  }
  return -1;
}

bool is_nonzero_literal(const Expr& expr) {
  return expr.kind == ExprKind::kLiteral && expr.real != 0;
}

bool is_float_from_memory(const Expr& expr) {
  if (!is_float(expr.type)) return false;
  if (expr.kind == ExprKind::kCast) return is_float_from_memory(expr.operands[0]);
  return expr.kind == ExprKind::kInput || expr.kind == ExprKind::kScalar;
}

/// Whether it comes from a float in memory in such a way that no compiler can turn it into a
/// constant 0. It looks through so many `names` of the kernel's per-element stages.
bool is_unforeseeable(const Expr& expr, const Kernel* lowered, int names = 3) {
  using enum ExprKind;
  const auto own = [&](const Expr& operand) { return is_unforeseeable(operand, lowered, names); };
  if (expr.kind == kStage) {
    return lowered != nullptr && names > 0 &&
           lowered->stages[expr.stage].kind == StageKind::kPerElement &&
           is_unforeseeable(lowered->stages[expr.stage].finish, lowered, names - 1);
  }
  if (expr.kind == kSelect) {
    return std::ranges::all_of(expr.operands | std::views::drop(1), [&](const Expr& outcome) {
      return own(outcome) || (outcome.kind == kLiteral && std::isinf(outcome.real));
    });
  }
  constexpr ExprKind kArithmetic[] = {kAdd, kSubtract, kMultiply, kDivide, kNegate, kAbs, kFma};
  return is_float_from_memory(expr) || (std::ranges::count(kArithmetic, expr.kind) != 0 &&
                                        std::ranges::any_of(expr.operands, own));
}

/// Whether the optimiser might turn it into `0 - x`, which needs keep_zero_sign(). That keeps it
/// out of packed instructions. Within a choice, the condition may tell the optimiser what an input
/// is.
bool may_subtract_from_zero(const Expr& expr, const Kernel* lowered, bool within_choice) {
  using enum ExprKind;
  if (expr.type != DType::kF32) return false;
  if (expr.kind != kAdd && expr.kind != kSubtract && expr.kind != kFma) return false;
  const Expr& first = expr.operands.front();
  const Expr& last = expr.operands.back();
  if (is_nonzero_literal(last) || (expr.kind != kSubtract && is_float_from_memory(last))) {
    return false;
  }
  if (expr.kind != kFma && (is_nonzero_literal(first) || is_float_from_memory(first))) return false;
  if (within_choice || !is_unforeseeable(first, lowered)) return true;
  // A product becomes a negation only where one factor is -1.
  const Expr& factor = expr.operands[1];
  const bool stays_fused =
      expr.kind == kFma && factor.kind == kLiteral && std::abs(factor.real) != 1;
  return expr.kind != kSubtract && !stays_fused && !is_unforeseeable(last, lowered);
}

std::string literal(const Expr& expr) {
  if (is_float(expr.type)) return float_literal(expr.real, expr.type);
  if (expr.type == DType::kBool) return expr.integer != 0 ? "true" : "false";
  // The least i64 has no decimal spelling.
  return expr.integer < -(int64_t{1} << 62)
             ? fmt::format("{}({:#x}ULL)", value_type(expr.type),
                           static_cast<uint64_t>(expr.integer))
             : fmt::format("{}({})", value_type(expr.type), expr.integer);
}

}  // namespace

std::string_view value_type(DType type) { return name_of(type); }

std::string_view storage_type(DType type) { return type == DType::kBool ? "bool8" : name_of(type); }

std::string_view scalar_type(const Scalar& scalar) {
  return value_type(scalar.dtype == DType::kBool ? DType::kU8 : scalar.dtype);
}

std::string float_literal(double value, DType type) {
  const std::string_view name = value_type(type);
  if (std::isnan(value)) return fmt::format("quiet_nan<{}>()", name);
  if (std::isinf(value)) return fmt::format("{}<{}>()", value > 0 ? "highest" : "lowest", name);
  return fmt::format("{}({:#})", name, value);
}

std::string ExpressionWriter::write_leaf(const Expr& expr) const {
  // States hold a bool in a word.
  const auto field = [&](const std::string& word) {
    return expr.type == DType::kBool ? fmt::format("({} != 0)", word) : word;
  };
  switch (expr.kind) {
    case ExprKind::kInput:
      return fmt::format(fmt::runtime(expr.type == DType::kBool ? "widen(e.in{})" : "e.in{}"),
                         expr.slot);
    case ExprKind::kScalar:
      return fmt::format(fmt::runtime(expr.type == DType::kBool ? "(scalar{} != 0)" : "scalar{}"),
                         expr.slot);
    case ExprKind::kIndex:
      return "e.index";
    case ExprKind::kCount:
      return "count";
    case ExprKind::kSegment:
      return "e.segment";
    case ExprKind::kAcc:
      return "acc";
    case ExprKind::kTotal:
      return "total";
    case ExprKind::kField:
      return field(write_reference_(expr));
    case ExprKind::kLeft:
      return field(fmt::format("a.field{}", expr.slot));
    case ExprKind::kRight:
      return field(fmt::format("b.field{}", expr.slot));
    case ExprKind::kStage:
      return write_reference_(expr);
    case ExprKind::kCoord:
      return fmt::format("e.coord{}", expr.slot);
    case ExprKind::kDim:
      return fmt::format("dim{}", expr.slot);
    case ExprKind::kLiteral:
      return literal(expr);
    default:
      throw std::logic_error("an operation has no operands");
  }
}

std::string ExpressionWriter::write_whole(const Expr& expr) {
  if (expr.kind == ExprKind::kCast) return fmt::format("Whole({})", write(expr.operands[0], true));
  std::array<std::string, 3> operands;
  for (size_t i = 0; i < expr.operands.size(); ++i) {
    const Expr& operand = expr.operands[i];
    operands[i] = is_float(operand.type) ? write_whole(operand) : write(operand, true);
  }
  return fmt::format(fmt::runtime(info_of(expr.kind).device_code), operands[0], operands[1],
                     operands[2]);
}

std::string ExpressionWriter::write(const Expr& expr, bool within_choice) {
  if (expr.operands.empty()) return write_leaf(expr);
  if (expr.kind == ExprKind::kAt) {
    const std::string element =
        fmt::format("fetch(in{}, {})", expr.slot, write_address(expr.slot, expr.operands, *this));
    return expr.type == DType::kBool ? "widen(" + element + ")" : element;
  }
  if (expr.kind == ExprKind::kExact) {
    return fmt::format("round_whole<{}>({})", value_type(expr.type), write_whole(expr.operands[0]));
  }
  const bool chooses =
      expr.kind == ExprKind::kSelect || expr.kind == ExprKind::kAnd || expr.kind == ExprKind::kOr;
  std::array<std::string, 3> operands;
  for (size_t i = 0; i < expr.operands.size(); ++i) {
    operands[i] = write(expr.operands[i], within_choice || (chooses && i > 0));
  }
  if (expr.kind == ExprKind::kCast) {
    return fmt::format("convert<{}>({})", value_type(expr.type), operands[0]);
  }
  if (const int side = index_compared(expr); side >= 0) {
    operands[1 - side] = fmt::format("steps_to({}, e.start)", operands[1 - side]);
    operands[side] = "e.step";
  }
  if (expr.kind == ExprKind::kSelect && !any_node(expr, is_costly)) {
    return fmt::format("choose<{}>({})", value_type(expr.type), fmt::join(operands, ", "));
  }
  needs_device_libraries_ |= calls_device_library(expr);
  const Operation& operation = info_of(expr.kind);
  const bool integers = is_integer(expr.type) && !operation.device_code_for_integers.empty();
  const std::string text = fmt::format(
      fmt::runtime(integers ? operation.device_code_for_integers : operation.device_code),
      operands[0], operands[1], operands[2]);
  return may_subtract_from_zero(expr, lowered_, within_choice) ? "keep_zero_sign(" + text + ")"
                                                               : text;
}

}  // namespace foldsmith
