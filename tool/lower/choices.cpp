#include "tool/lower/choices.h"

#include "tool/ir/operation.h"
#include "tool/lower/lower.h"

namespace foldsmith {
namespace {

/// Whether one test can tell that no element of a piece gives the condition that outcome. `steps`
/// bounds the search, since names may be shared many times over.
bool can_rule_out(bool outcome, const Expr& expr, const Kernel& kernel, int& steps) {
  using enum ExprKind;
  const Expr& condition = through_names(expr, kernel);
  if (--steps < 0) return false;
  if (!varies(condition, kernel)) return true;
  const std::vector<Expr>& operands = condition.operands;
  if (condition.kind == kNot) return can_rule_out(!outcome, operands[0], kernel, steps);
  if (condition.kind == kAnd || condition.kind == kOr) {
    return can_rule_out(outcome, operands[0], kernel, steps) &&
           can_rule_out(outcome, operands[1], kernel, steps);
  }
  if (!is_operation(condition) || info_of(condition.kind).typing != Typing::kComparison) {
    return false;
  }
  const auto is_index_beside = [&](int side) {
    return operands[side].kind == kIndex && !varies(operands[1 - side], kernel);
  };
  return (is_index_beside(0) || is_index_beside(1)) &&
         condition.kind != (outcome ? kNotEqual : kEqual);
}

}  // namespace

std::optional<bool> usual_outcome(const Expr& expr, const Kernel& lowered) {
  // The portable order takes its elements one by one.
  if (expr.kind != ExprKind::kSelect || !is_float(expr.type) || lowered.portable) {
    return std::nullopt;
  }
  const auto can_be_usual = [&](bool outcome) {
    int steps = 16;
    return can_rule_out(!outcome, expr.operands[0], lowered, steps);
  };
  const bool mostly_holds = can_be_usual(true);
  if (mostly_holds != can_be_usual(false)) return mostly_holds;
  // What is the same for a whole row, such as the 0 of a mask, is likely to be the exception.
  const bool first_varies = varies(expr.operands[1], lowered);
  if (!mostly_holds || first_varies == varies(expr.operands[2], lowered)) return std::nullopt;
  return first_varies;
}

bool is_mostly_zero(const Expr& expr, const Kernel& lowered) {
  const std::optional<bool> usual = usual_outcome(expr, lowered);
  return usual && expr.operands[*usual ? 1 : 2] == Expr{.type = expr.type};
}

}  // namespace foldsmith
