#include "tool/reference/evaluate.h"

#include <algorithm>
#include <limits>
#include <stdexcept>
#include <type_traits>

#include "tool/reference/philox.h"
#include "tool/reference/whole.h"

namespace foldsmith {
namespace {

using enum ExprKind;
using Operands = std::array<const Number*, 3>;

/// Long enough to hide the cost of walking the tree, short enough to stay in the L1 cache.
constexpr size_t kBlock = 256;

template <typename T>
T as(Number value) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(value.real());
  } else {
    return static_cast<T>(value.bits);
  }
}

template <typename T>
Number number(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return Number::of_real(value);
  } else {
    return {static_cast<uint64_t>(value)};
  }
}

/// The loop around one operation on operands of type T.
template <typename T>
struct Loop {
  const Operands& in;
  std::span<Number> out;

  template <typename Function>
  void operator()(Function function) const {
    for (size_t i = 0; i < out.size(); ++i) {
      if constexpr (std::is_invocable_v<Function, T>) {
        out[i] = number(function(as<T>(in[0][i])));
      } else if constexpr (std::is_invocable_v<Function, T, T>) {
        out[i] = number(function(as<T>(in[0][i]), as<T>(in[1][i])));
      } else {
        out[i] = number(function(as<T>(in[0][i]), as<T>(in[1][i]), as<T>(in[2][i])));
      }
    }
  }
};

template <typename T>
void apply_comparison(ExprKind kind, Loop<T> loop) {
  switch (kind) {
    case kEqual:
      return loop([](T a, T b) { return a == b; });
    case kNotEqual:
      return loop([](T a, T b) { return a != b; });
    case kLess:
      return loop([](T a, T b) { return a < b; });
    case kLessEqual:
      return loop([](T a, T b) { return a <= b; });
    case kGreater:
      return loop([](T a, T b) { return a > b; });
    case kGreaterEqual:
      return loop([](T a, T b) { return a >= b; });
    default:
      throw std::logic_error("an expression has an operation that its type lacks");
  }
}

template <typename T>
void apply_to_floats(ExprKind kind, Loop<T> loop) {
  switch (kind) {
    case kNegate:
      return loop([](T a) { return -a; });
    case kAbs:
      return loop([](T a) { return std::abs(a); });
    case kSign:
      return loop([](T a) { return static_cast<T>((0 < a) - (a < 0)); });
    case kAdd:
      return loop([](T a, T b) { return a + b; });
    case kSubtract:
      return loop([](T a, T b) { return a - b; });
    case kMultiply:
      return loop([](T a, T b) { return a * b; });
    case kDivide:
      return loop([](T a, T b) { return a / b; });
    case kMin:
      return loop(
          [](T a, T b) { return std::isnan(a) || a < b || (a == b && std::signbit(a)) ? a : b; });
    case kMax:
      return loop(
          [](T a, T b) { return std::isnan(a) || a > b || (a == b && std::signbit(b)) ? a : b; });
    case kSqrt:
      return loop([](T a) { return std::sqrt(a); });
    case kRsqrt:
      return loop([](T a) { return 1 / std::sqrt(a); });
    case kFma:
      return loop([](T a, T b, T c) { return std::fma(a, b, c); });
    case kFloor:
      return loop([](T a) { return std::floor(a); });
    case kCeil:
      return loop([](T a) { return std::ceil(a); });
    case kTrunc:
      return loop([](T a) { return std::trunc(a); });
    case kRound:
      return loop([](T a) { return std::nearbyint(a); });
    case kLdexp:
      // A range of exponents may hold values that no kernel can give.
      return loop([](T a, T b) {
        return std::ldexp(a,
                          static_cast<int>(std::fmin(std::fmax(b, -kMostExponent), kMostExponent)));
      });
    case kIlogb:
      return loop([](T a) {
        return a == 0 ? INT32_MIN : std::isfinite(a) ? std::ilogb(a) : INT32_MAX;
      });
    case kIsNan:
      return loop([](T a) { return std::isnan(a); });
    case kIsInf:
      return loop([](T a) { return std::isinf(a); });
    case kIsFinite:
      return loop([](T a) { return std::isfinite(a); });
    default:
      return apply_comparison(kind, loop);
  }
}

template <typename T>
T wrapping_negate(T a) {
  return static_cast<T>(0 - static_cast<uint64_t>(a));
}

template <typename T>
T floor_modulo(T a, T b) {
  if (b == 0 || (std::is_signed_v<T> && b == static_cast<T>(-1))) return 0;
  const T rest = a % b;
  return rest != 0 && (rest > 0) != (b > 0) ? rest + b : rest;
}

template <typename T>
T floor_divide(T a, T b) {
  if (b == 0) return 0;
  if (std::is_signed_v<T> && b == static_cast<T>(-1)) return wrapping_negate(a);
  return a / b - (floor_modulo(a, b) != a % b ? 1 : 0);
}

template <typename T>
void apply_to_integers(ExprKind kind, Loop<T> loop) {
  using Bits = std::make_unsigned_t<T>;
  constexpr Bits kWidth = 8 * sizeof(T);
  switch (kind) {
    case kNegate:
      return loop([](T a) { return wrapping_negate(a); });
    case kAbs:
      return loop([](T a) { return a > 0 ? a : wrapping_negate(a); });
    case kSign:
      return loop([](T a) { return static_cast<T>(a > 0 ? 1 : a == 0 ? 0 : -1); });
    case kAdd:
      return loop([](Bits a, Bits b) { return static_cast<T>(a + b); });
    case kSubtract:
      return loop([](Bits a, Bits b) { return static_cast<T>(a - b); });
    case kMultiply:
      return loop([](Bits a, Bits b) { return static_cast<T>(a * b); });
    case kFloorDivide:
      return loop(floor_divide<T>);
    case kModulo:
      return loop(floor_modulo<T>);
    case kMin:
      return loop([](T a, T b) { return std::min(a, b); });
    case kMax:
      return loop([](T a, T b) { return std::max(a, b); });
    case kBitNot:
      return loop([](T a) { return ~a; });
    case kNot:
      return loop([](T a) { return a == 0; });
    case kBitAnd:
    case kAnd:
      return loop([](T a, T b) { return a & b; });
    case kBitOr:
    case kOr:
      return loop([](T a, T b) { return a | b; });
    case kBitXor:
      return loop([](T a, T b) { return a ^ b; });
    case kShiftLeft:
      return loop(
          [](Bits a, Bits count) { return static_cast<T>(count < kWidth ? a << count : 0); });
    case kShiftRight:
      return loop(
          [](T a, Bits count) { return count < kWidth ? a >> count : a >> (kWidth - 1) >> 1; });
    default:
      return apply_comparison(kind, loop);
  }
}

template <typename T>
T approximate_in(ExprKind kind, T x, T y) {
  switch (kind) {
    case kExp:
      return std::exp(x);
    case kExp2:
      return std::exp2(x);
    case kExpm1:
      return std::expm1(x);
    case kLog:
      return std::log(x);
    case kLog2:
      return std::log2(x);
    case kLog1p:
      return std::log1p(x);
    case kPow:
      return std::pow(x, y);
    case kTanh:
      return std::tanh(x);
    case kErf:
      return std::erf(x);
    case kSin:
      return std::sin(x);
    case kCos:
      return std::cos(x);
    case kHypot:
      return std::hypot(x, y);
    case kSigmoid:
      return 1 / (1 + std::exp(-x));
    case kSilu:
      return std::max(x, std::numeric_limits<T>::lowest()) / (1 + std::exp(-x));
    case kGelu:
      return std::max(x, std::numeric_limits<T>::lowest()) / 2 * std::erfc(-x / std::sqrt(T{2}));
    case kSoftplus:
      return std::max(x, T{0}) + std::log1p(std::exp(-std::abs(x)));
    default:
      throw std::logic_error("the reference lacks a function");
  }
}

void evaluate_block(const Expr& expr, const LeafValues& leaves, size_t first,
                    std::span<Number> results) {
  if (expr.kind == kLiteral) {
    std::ranges::fill(results, literal_value(expr));
    return;
  }
  if (expr.operands.empty()) return leaves(expr, first, results);
  if (expr.kind == kExact) {
    for (size_t i = 0; i < results.size(); ++i) {
      const auto evaluate_part = [&](const Expr& part) {
        Number value{};
        evaluate_block(part, leaves, first + i, {&value, 1});
        return Range::only(value);
      };
      results[i] = evaluate_exactly(expr, evaluate_part).low;
    }
    return;
  }
  std::array<std::array<Number, kBlock>, 2> others;  // NOLINT(*-member-init): written below.
  evaluate_block(expr.operands[0], leaves, first, results);
  for (size_t i = 1; i < expr.operands.size(); ++i) {
    evaluate_block(expr.operands[i], leaves, first, {others[i - 1].data(), results.size()});
  }
  apply(operation_of(expr), {results.data(), others[0].data(), others[1].data()}, results);
}

}  // namespace

// The limits of OpenCL C's full profile, which AMD's device library is written to meet. The
// functions that it lacks add up the errors of their steps.
int allowed_ulps(ExprKind kind) {
  switch (kind) {
    case kLog1p:
      return 2;
    case kExp:
    case kExp2:
    case kExpm1:
    case kLog:
    case kLog2:
      return 3;
    case kSin:
    case kCos:
    case kHypot:
      return 4;
    case kTanh:
    case kSigmoid:
    case kSoftplus:
      return 5;
    case kSilu:
      return 8;
    case kPow:
    case kErf:
    case kGelu:
      return 16;
    default:
      return 0;
  }
}

bool keeps_every_value(DType to, DType from) {
  if (is_float(from)) {
    return is_float(to) && (to == from ? !is_fp8(to) : size_of(to) >= std::max(size_of(from), 4));
  }
  return to == from ||
         (is_integer(to) && bits_of(to) > bits_of(from) && (is_signed(to) || !is_signed(from)));
}

long double approximate(ExprKind kind, DType type, double x, double y) {
  return type == DType::kF64 ? approximate_in<long double>(kind, x, y) : approximate_in(kind, x, y);
}

Number literal_value(const Expr& literal) {
  return is_float(literal.type)
             ? Number::of_real(literal.real)
             : convert(Number::of_integer(literal.integer), DType::kI64, literal.type);
}

void apply(const TypedOperation& node, const Operands& operands, std::span<Number> results) {
  const DType type = node.operand_type;
  if (node.kind == kCast) return convert(operands[0], type, node.type, results);
  if (node.kind == kSelect) {
    for (size_t i = 0; i < results.size(); ++i) {
      results[i] = operands[0][i].bits != 0 ? operands[1][i] : operands[2][i];
    }
    return;
  }
  if (node.kind == kRandom) return Loop<uint64_t>{operands, results}(random_fraction);
  if (allowed_ulps(node.kind) > 0) {
    for (size_t i = 0; i < results.size(); ++i) {
      const double y = node.kind == kPow || node.kind == kHypot ? operands[1][i].real() : 0;
      const double value = approximate_in(node.kind, operands[0][i].real(), y);
      results[i] = Number::of_real(type == DType::kF32 ? static_cast<float>(value) : value);
    }
    return;
  }
  switch (type) {
    case DType::kF32:
      return apply_to_floats<float>(node.kind, {operands, results});
    case DType::kF64:
      return apply_to_floats<double>(node.kind, {operands, results});
    case DType::kI32:
      return apply_to_integers<int32_t>(node.kind, {operands, results});
    case DType::kU32:
      return apply_to_integers<uint32_t>(node.kind, {operands, results});
    case DType::kI64:
      return apply_to_integers<int64_t>(node.kind, {operands, results});
    case DType::kU64:
    case DType::kBool:
      return apply_to_integers<uint64_t>(node.kind, {operands, results});
    default:
      throw std::logic_error("an expression computes in a storage type");
  }
}

void evaluate(const Expr& expr, const LeafValues& leaves, std::span<Number> results) {
  for (size_t first = 0; first < results.size(); first += kBlock) {
    evaluate_block(expr, leaves, first,
                   results.subspan(first, std::min(kBlock, results.size() - first)));
  }
}

}  // namespace foldsmith
