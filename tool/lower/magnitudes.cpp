#include "tool/lower/magnitudes.h"

#include <algorithm>
#include <cmath>

namespace foldsmith {
namespace {

/// Every finite value is a multiple of 2^least, and at most 2^most in magnitude.
struct Exponents {
  int least;
  int most;
};

Exponents of_type(DType type) {
  if (!is_float(type)) return {0, bits_of(type)};
  if (type == DType::kF64) return {-1074, 1024};
  if (type == DType::kF32 || type == DType::kBF16 || type == DType::kF8E8M0) return {-149, 128};
  return {-24, 16};
}

Exponents of_literal(double value) {
  if (value == 0 || !std::isfinite(value)) return {0, 0};
  int least = std::ilogb(value);
  while (std::fmod(value, std::ldexp(1, least)) != 0) --least;
  return {least, std::ilogb(value) + 1};
}

Exponents of_operation(const Expr& expr);

Exponents exponents_of(const Expr& expr) {
  const Exponents own = of_operation(expr);
  const Exponents limits = of_type(expr.type);
  if (is_unsigned(expr.type)) return limits;  // What is negative wraps.
  return {std::max(own.least, limits.least), std::min(own.most, limits.most)};
}

Exponents of_operation(const Expr& expr) {
  using enum ExprKind;
  if (expr.kind == kLiteral) {
    return of_literal(is_float(expr.type) ? expr.real : static_cast<double>(expr.integer));
  }
  if (expr.operands.empty()) return of_type(expr.type);
  const Exponents b = exponents_of(expr.operands.back());
  if (expr.kind == kCast && !is_float(expr.type) && is_float(expr.operands[0].type)) {
    return of_type(expr.type);  // An infinity saturates.
  }
  if (expr.kind == kCast || expr.kind == kExact || expr.kind == kNegate || expr.kind == kAbs) {
    return b;
  }
  if (expr.operands.size() < 2) return of_type(expr.type);
  const Exponents a = exponents_of(expr.operands[expr.operands.size() - 2]);
  const Exponents either{std::min(a.least, b.least), std::max(a.most, b.most)};
  if (expr.kind == kMultiply) return {a.least + b.least, a.most + b.most};
  if (expr.kind == kAdd || expr.kind == kSubtract) return {either.least, either.most + 1};
  return expr.kind == kMin || expr.kind == kMax || expr.kind == kSelect ? either
                                                                        : of_type(expr.type);
}

}  // namespace

bool is_moderate(const Expr& expr) {
  const int reach = expr.type == DType::kF32 ? 38 : 400;
  const Exponents exponents = exponents_of(expr);
  return exponents.least >= -reach && exponents.most <= reach;
}

bool has_modest_terms(const Expr& expr) {
  return exponents_of(expr).most <= (expr.type == DType::kF32 ? 80 : 960);
}

}  // namespace foldsmith
