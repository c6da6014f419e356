#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <stdexcept>
#include <string_view>

#include "tool/ir/expr.h"

// The operators and functions of expressions.

namespace foldsmith {

/// What an operation takes and gives.
enum class Typing : uint8_t {
  kNumbers,      ///< Integers or floats, to the same.
  kFloats,       ///< Integers become floats.
  kApproximate,  ///< As kFloats, but the last bits depend on the target.
  kFloatTest,    ///< As kFloats, to bool.
  kExponent,     ///< As kFloats, to an integer.
  kScaling,      ///< A float and an integer, to a float.
  kDrawing,      ///< Integers, to an f32.
  kIntegers,     ///< Bools become integers.
  kBits,         ///< Integers or bools, to the same.
  kComparison,   ///< Anything, to bool.
  kLogic,        ///< Conditions, to bool.
  kConditional,  ///< A condition and two values.
  kClamp,        ///< min(max(x, low), high).
};

/// How a GPU computes an operation.
enum class Cost : uint8_t {
  kOne,           ///< About one instruction.
  kNewton,        ///< An estimate and a dozen instructions that refine it.
  kLongDivision,  ///< GPUs have no integer division.
  kPhilox,        ///< Ten rounds of integer products, which four neighbours may share.
  kInline,        ///< A series that the compiler expands in f32; AMD's device library in f64.
  kLibrary,       ///< AMD's device library.
};

// Higher levels bind tighter.
inline constexpr int kFunctionLevel = 0;
inline constexpr int kConditionalLevel = 1;
inline constexpr int kComparisonLevel = 4;
inline constexpr int kUnaryLevel = 11;

struct Operation {
  std::string_view spelling;
  size_t arity;
  ExprKind kind;
  Typing typing;
  int precedence;
  Cost cost;
  std::string_view device_code;  ///< A pattern, with {} for each operand.
  /// One for each operand, with ';' between them: an expression of the operands `a`, `b` and `c`
  /// and the result `y`. Ties and kinks follow PyTorch. A branch of 0 passes exactly 0.
  std::string_view derivatives;
  /// If it differs: C++ leaves signed overflow undefined.
  std::string_view device_code_for_integers;
};

// Bit operators bind tighter than comparisons, as in Python, so `x & 1 == 0` means what it says.
// An operator comes before any other that is its prefix, and `clamp` after the `min` it ends in.
inline constexpr auto kOperations = std::to_array<Operation>({
    {"?", 3, ExprKind::kSelect, Typing::kConditional, kConditionalLevel, Cost::kOne,
     "({} ? {} : {})", "0; a ? 1 : 0; a ? 0 : 1"},
    {"||", 2, ExprKind::kOr, Typing::kLogic, 2, Cost::kOne, "({} || {})"},
    {"&&", 2, ExprKind::kAnd, Typing::kLogic, 3, Cost::kOne, "({} && {})"},
    {"<<", 2, ExprKind::kShiftLeft, Typing::kIntegers, 8, Cost::kOne, "shift_left({}, {})"},
    {">>", 2, ExprKind::kShiftRight, Typing::kIntegers, 8, Cost::kOne, "shift_right({}, {})"},
    {"==", 2, ExprKind::kEqual, Typing::kComparison, kComparisonLevel, Cost::kOne, "({} == {})"},
    {"!=", 2, ExprKind::kNotEqual, Typing::kComparison, kComparisonLevel, Cost::kOne, "({} != {})"},
    {"<=", 2, ExprKind::kLessEqual, Typing::kComparison, kComparisonLevel, Cost::kOne,
     "({} <= {})"},
    {">=", 2, ExprKind::kGreaterEqual, Typing::kComparison, kComparisonLevel, Cost::kOne,
     "({} >= {})"},
    {"<", 2, ExprKind::kLess, Typing::kComparison, kComparisonLevel, Cost::kOne, "({} < {})"},
    {">", 2, ExprKind::kGreater, Typing::kComparison, kComparisonLevel, Cost::kOne, "({} > {})"},
    {"|", 2, ExprKind::kBitOr, Typing::kBits, 5, Cost::kOne, "bool({} | {})", "", "bit_or({}, {})"},
    {"^", 2, ExprKind::kBitXor, Typing::kBits, 6, Cost::kOne, "({} != {})", "", "bit_xor({}, {})"},
    {"&", 2, ExprKind::kBitAnd, Typing::kBits, 7, Cost::kOne, "bool({} & {})", "",
     "bit_and({}, {})"},
    {"+", 2, ExprKind::kAdd, Typing::kNumbers, 9, Cost::kOne, "({} + {})", "1; 1", "add({}, {})"},
    {"-", 2, ExprKind::kSubtract, Typing::kNumbers, 9, Cost::kOne, "({} - {})", "1; -1",
     "subtract({}, {})"},
    {"*", 2, ExprKind::kMultiply, Typing::kNumbers, 10, Cost::kOne, "({} * {})", "b; a",
     "multiply({}, {})"},
    {"//", 2, ExprKind::kFloorDivide, Typing::kIntegers, 10, Cost::kLongDivision,
     "floor_divide({}, {})"},
    {"/", 2, ExprKind::kDivide, Typing::kFloats, 10, Cost::kNewton, "({} / {})", "1 / b; -y / b"},
    {"%", 2, ExprKind::kModulo, Typing::kIntegers, 10, Cost::kLongDivision, "modulo({}, {})"},
    {"-", 1, ExprKind::kNegate, Typing::kNumbers, kUnaryLevel, Cost::kOne, "(-{})", "-1",
     "negate({})"},
    {"~", 1, ExprKind::kBitNot, Typing::kBits, kUnaryLevel, Cost::kOne, "bit_not({})"},
    {"!", 1, ExprKind::kNot, Typing::kLogic, kUnaryLevel, Cost::kOne, "(!{})"},
    {"abs", 1, ExprKind::kAbs, Typing::kNumbers, kFunctionLevel, Cost::kOne, "abs({})", "sign(a)"},
    {"sign", 1, ExprKind::kSign, Typing::kNumbers, kFunctionLevel, Cost::kOne, "sign({})", "0"},
    {"min", 2, ExprKind::kMin, Typing::kNumbers, kFunctionLevel, Cost::kOne, "min({}, {})",
     "a > b ? 0 : a == b ? 0.5 : 1; b > a ? 0 : a == b ? 0.5 : 1"},
    {"max", 2, ExprKind::kMax, Typing::kNumbers, kFunctionLevel, Cost::kOne, "max({}, {})",
     "a < b ? 0 : a == b ? 0.5 : 1; b < a ? 0 : a == b ? 0.5 : 1"},
    {"clamp", 3, ExprKind::kMin, Typing::kClamp, kFunctionLevel, Cost::kOne, "",
     "a >= b && a <= c ? 1 : 0; a < b && b < c ? 1 : 0; a > c || c < b ? 1 : 0"},
    {"sqrt", 1, ExprKind::kSqrt, Typing::kFloats, kFunctionLevel, Cost::kNewton, "sqrt({})",
     "0.5 / y"},
    {"rsqrt", 1, ExprKind::kRsqrt, Typing::kFloats, kFunctionLevel, Cost::kNewton, "rsqrt({})",
     "-0.5 * y * y * y"},
    {"fma", 3, ExprKind::kFma, Typing::kFloats, kFunctionLevel, Cost::kOne, "fma({}, {}, {})",
     "b; a; 1"},
    {"floor", 1, ExprKind::kFloor, Typing::kFloats, kFunctionLevel, Cost::kOne, "floor({})", "0"},
    {"ceil", 1, ExprKind::kCeil, Typing::kFloats, kFunctionLevel, Cost::kOne, "ceil({})", "0"},
    {"trunc", 1, ExprKind::kTrunc, Typing::kFloats, kFunctionLevel, Cost::kOne, "trunc({})", "0"},
    {"round", 1, ExprKind::kRound, Typing::kFloats, kFunctionLevel, Cost::kOne, "round({})", "0"},
    {"ldexp", 2, ExprKind::kLdexp, Typing::kScaling, kFunctionLevel, Cost::kOne,
     "ldexp({}, static_cast<i32>({}))", "ldexp(1, b); 0"},
    {"ilogb", 1, ExprKind::kIlogb, Typing::kExponent, kFunctionLevel, Cost::kOne, "ilogb({})"},
    {"random", 2, ExprKind::kRandom, Typing::kDrawing, kFunctionLevel, Cost::kPhilox,
     "random({}, {})"},
    {"exp", 1, ExprKind::kExp, Typing::kApproximate, kFunctionLevel, Cost::kInline, "exp({})", "y"},
    {"exp2", 1, ExprKind::kExp2, Typing::kApproximate, kFunctionLevel, Cost::kInline, "exp2({})",
     "y * 0.6931471805599453"},
    {"expm1", 1, ExprKind::kExpm1, Typing::kApproximate, kFunctionLevel, Cost::kLibrary,
     "expm1({})", "exp(a)"},
    {"log", 1, ExprKind::kLog, Typing::kApproximate, kFunctionLevel, Cost::kInline, "log({})",
     "1 / a"},
    {"log2", 1, ExprKind::kLog2, Typing::kApproximate, kFunctionLevel, Cost::kInline, "log2({})",
     "1.4426950408889634 / a"},
    {"log1p", 1, ExprKind::kLog1p, Typing::kApproximate, kFunctionLevel, Cost::kInline, "log1p({})",
     "1 / (1 + a)"},
    {"pow", 2, ExprKind::kPow, Typing::kApproximate, kFunctionLevel, Cost::kLibrary, "pow({}, {})",
     "b == 0 ? 0 : b * pow(a, b - 1); a == 0 && b >= 0 ? 0 : y * log(a)"},
    {"tanh", 1, ExprKind::kTanh, Typing::kApproximate, kFunctionLevel, Cost::kLibrary, "tanh({})",
     "fma(-y, y, 1)"},
    {"erf", 1, ExprKind::kErf, Typing::kApproximate, kFunctionLevel, Cost::kLibrary, "erf({})",
     "exp(-a * a) * 1.1283791670955126"},
    {"sin", 1, ExprKind::kSin, Typing::kApproximate, kFunctionLevel, Cost::kLibrary, "sin({})",
     "cos(a)"},
    {"cos", 1, ExprKind::kCos, Typing::kApproximate, kFunctionLevel, Cost::kLibrary, "cos({})",
     "-sin(a)"},
    {"hypot", 2, ExprKind::kHypot, Typing::kApproximate, kFunctionLevel, Cost::kNewton,
     "hypot({}, {})", "a / y; b / y"},
    {"sigmoid", 1, ExprKind::kSigmoid, Typing::kApproximate, kFunctionLevel, Cost::kInline,
     "sigmoid({})", "y * (1 - y)"},
    {"silu", 1, ExprKind::kSilu, Typing::kApproximate, kFunctionLevel, Cost::kInline, "silu({})",
     "sigmoid(a) * fma(a, 1 - sigmoid(a), 1)"},
    {"gelu", 1, ExprKind::kGelu, Typing::kApproximate, kFunctionLevel, Cost::kInline, "gelu({})",
     "a * 0.3989422804014327 * exp(-0.5 * a * a) + 0.5 * (1 + erf(a * 0.7071067811865476))"},
    {"softplus", 1, ExprKind::kSoftplus, Typing::kApproximate, kFunctionLevel, Cost::kInline,
     "softplus({})", "sigmoid(a)"},
    {"isnan", 1, ExprKind::kIsNan, Typing::kFloatTest, kFunctionLevel, Cost::kOne, "isnan({})"},
    {"isinf", 1, ExprKind::kIsInf, Typing::kFloatTest, kFunctionLevel, Cost::kOne, "isinf({})"},
    {"isfinite", 1, ExprKind::kIsFinite, Typing::kFloatTest, kFunctionLevel, Cost::kOne,
     "isfinite({})"},
});

/// Those that no spec can name.
inline constexpr auto kLoweredOperations = std::to_array<Operation>({
    {"", 1, ExprKind::kRowReciprocal, Typing::kFloats, kFunctionLevel, Cost::kNewton,
     "reciprocal_of_row({})"},
    {"", 3, ExprKind::kQuotient, Typing::kFloats, kFunctionLevel, Cost::kOne, "({} / {})"},
    {"", 3, ExprKind::kCoarseQuotient, Typing::kFloats, kFunctionLevel, Cost::kOne, "({} / {})"},
    {"", 1, ExprKind::kKeyOfLargest, Typing::kNumbers, kFunctionLevel, Cost::kOne,
     "rank_key<true>({})"},
    {"", 1, ExprKind::kKeyOfLeast, Typing::kNumbers, kFunctionLevel, Cost::kOne,
     "rank_key<false>({})"},
});

/// For any kind but a leaf, a cast, kExact or a lookup.
constexpr const Operation& info_of(ExprKind kind) {
  for (const auto table : {std::span<const Operation>(kOperations), {kLoweredOperations}}) {
    const auto found = std::ranges::find(table, kind, &Operation::kind);
    if (found != table.end()) return *found;
  }
  throw std::logic_error("an expression's kind is in no table");
}

/// Whether the node applies one of kOperations.
inline bool is_operation(const Expr& expr) {
  return !expr.operands.empty() && expr.kind != ExprKind::kCast && expr.kind != ExprKind::kExact &&
         !is_lookup(expr);
}

}  // namespace foldsmith
