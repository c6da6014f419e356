#include "tool/spec/whole.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <utility>

namespace foldsmith::spec {
namespace {

using enum ExprKind;

/// No value of an integer or bool expression has a greater magnitude.
double integer_bound(const Expr& expr) {
  if (expr.kind == kLiteral && expr.type != DType::kU64) {
    return std::abs(static_cast<double>(expr.integer));
  }
  if (expr.kind == kCast && holds_all(expr.type, expr.operands[0].type)) {
    return integer_bound(expr.operands[0]);
  }
  if (expr.kind == kIndex || expr.kind == kCount || expr.kind == kCoord || expr.kind == kSegment)
    return 0x1p62;
  return expr.type == DType::kBool ? 1 : std::ldexp(1, bits_of(expr.type));
}

std::span<const Expr> terms_of(const Expr& whole) {
  return std::span(whole.operands).subspan(whole.kind == kCast || whole.kind == kSelect ? 1 : 0);
}

/// The same for the operand of a kExact, and for each part of it.
double bound(const Expr& whole) {
  double most = whole.kind == kCast ? integer_bound(whole.operands[0]) : 0;
  const bool adds = whole.kind == kAdd || whole.kind == kSubtract;
  for (const Expr& term : terms_of(whole)) {
    most = adds ? most + bound(term) : std::max(most, bound(term));
  }
  return most;
}

bool has_any(const Expr& whole, std::initializer_list<ExprKind> kinds) {
  return std::ranges::count(kinds, whole.kind) != 0 ||
         std::ranges::any_of(terms_of(whole), [&](const Expr& e) { return has_any(e, kinds); });
}

}  // namespace

std::optional<Expr> whole_of(const Value& value) {
  if (value.whole || is_float(value.expr.type)) return value.whole;
  return Expr{kCast, DType::kF64, {value.expr}};
}

std::optional<Expr> take_whole(const Operation& operation, std::span<Value> operands) {
  constexpr ExprKind kKinds[] = {kAdd, kSubtract, kNegate, kAbs, kMin, kMax, kSelect};
  const std::span<Value> values = operands.subspan(operation.kind == kSelect ? 1 : 0);
  const auto is_real = [](const Value& value) { return is_float(value.expr.type); };
  if (std::ranges::count(kKinds, operation.kind) == 0 ||
      std::ranges::any_of(values, [&](const Value& v) { return is_real(v) && !v.whole; })) {
    return std::nullopt;
  }
  const bool gives_float = std::ranges::any_of(values, is_real);
  Expr result{operation.kind, DType::kF64};
  if (result.kind == kSelect) result.operands.push_back(convert(operands[0].expr, DType::kBool));
  for (Value& value : values) {
    const bool takes = value.whole && is_real(value) == gives_float;
    std::optional<Expr> whole = takes ? std::exchange(value.whole, std::nullopt) : whole_of(value);
    if (!whole) return std::nullopt;
    if (operation.typing == Typing::kClamp && result.operands.size() == 2) {
      result.operands = {Expr{kMax, DType::kF64, std::move(result.operands)}};
    }
    result.operands.push_back(std::move(*whole));
  }
  return result;
}

void make_exact(Value& sum) {
  const DType type = sum.expr.type;
  if (!sum.whole || !is_float(type)) return;
  if (sum.whole->kind != kAdd && sum.whole->kind != kSubtract) return;
  // Small integers are exact as floats too, and cheaper, but a negated 0 would keep its sign.
  const double exact_up_to = type == DType::kF32 ? 0x1p24 : 0x1p52;
  if (bound(*sum.whole) > exact_up_to || has_any(*sum.whole, {kNegate})) {
    sum.expr = {kExact, type};
    sum.expr.operands.push_back(*sum.whole);
  }
}

Expr convert_implicitly(Value value, DType type) {
  const DType from = value.expr.type;
  if (value.whole && is_float(type) && is_integer(from) &&
      has_any(*value.whole, {kAdd, kSubtract, kNegate, kAbs}) &&
      (from == DType::kU64 || bound(*value.whole) >= 0x1p63)) {
    Expr exact{kExact, type};
    exact.operands.push_back(std::move(*value.whole));
    return exact;
  }
  return convert(std::move(value.expr), type);
}

}  // namespace foldsmith::spec
