#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "tool/ir/dtype.h"

namespace foldsmith {

/// What an expression node computes. Every case is total, so that kernels and the host agree on
/// all inputs. Integer arithmetic wraps.
enum class ExprKind : uint8_t {
  // Leaves.
  kLiteral,  ///< `real` for a float type (already rounded to it), else `integer`.
  kInput,    ///< The current element of input `slot`, in that input's own type.
  kScalar,   ///< Scalar `slot`, in its own type.
  kIndex,    ///< i64: the element's flat row-major position within the reduced axes.
  kCoord,    ///< i64: the element's, or the row's, coordinate on axis `slot`.
  kDim,      ///< i64: the value of dim `slot`.
  kCount,    ///< i64: the length of a row; in an op's `map` and `finish`, what its `where` keeps.
  kSegment,  ///< i64: the number of the segment that the element or the row belongs to.
  kAcc,      ///< In `finish`: the op's result, of type Stage::result_type.
  kTotal,    ///< In a top-k's `finish`: the sum of kAcc over the ranks that have an element.
  kField,    ///< Field `slot` of the final or running state of the custom stage `stage`.
  kLeft,     ///< In `combine`: field `slot` of the first state.
  kRight,    ///< In `combine`: field `slot` of the second state.
  kStage,    ///< The value of the earlier stage `stage`: its `finish`, before out_dtype. For a
  ///< top-k, the total of that over the ranks that have an element.

  /// The element of input `slot` at the operands, an i64 for each of its axes. Outside the array it
  /// is NaN, false, or an integer with all bits set.
  kAt,
  /// The same for the values of the top-k `stage`, whose last axis is its ranks.
  kRank,

  /// To `type`. To a float: rounded once, to nearest even, and to fp8 saturating. Float to
  /// integer: towards zero, saturating, NaN gives 0. Integer to integer: wraps. To bool: `!= 0`, so
  /// NaN is true.
  kCast,
  /// To the float `type`: the operand with no rounding inside it, rounded once. That is a tree of
  /// kAdd, kSubtract, kNegate, kAbs, kMin, kMax and kSelect in f64, over kCasts of integers.
  kExact,

  // Operands and result have one type.
  kNegate,
  kAbs,
  kSign,  ///< -1, 0 or 1. NaN gives 0, as in PyTorch.
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,       ///< Floats only.
  kFloorDivide,  ///< Integers only; as NumPy's `//`: rounds down, and x // 0 is 0.
  kModulo,       ///< Integers only; as NumPy's `%`: the divisor's sign, and x % 0 is 0.
  kMin,          ///< NaN propagates; -0 is below +0.
  kMax,
  kBitNot,  ///< Integers only.
  kBitAnd,  ///< Integers and bool, like kBitOr and kBitXor.
  kBitOr,
  kBitXor,
  kShiftLeft,   ///< Integers only. A count outside [0, width) gives 0.
  kShiftRight,  ///< Arithmetic if signed. A count outside [0, width) gives 0 or -1.

  // Floats only; correctly rounded.
  kSqrt,
  kRsqrt,  ///< Exactly 1 / sqrt(x): two roundings.
  kFma,
  kFloor,
  kCeil,
  kTrunc,
  kRound,  ///< Halves go to even.
  kLdexp,  ///< The second operand is a whole number, within kMostExponent of 0.
  kIlogb,  ///< Gives an i64: the least i32 for 0, and the greatest for infinities and NaN.

  kRandom,  ///< An f32 of two u64: a seed and a counter.

  // Floats only; within a few ulp, so not the same bits on every target.
  kExp,
  kExp2,
  kExpm1,
  kLog,
  kLog2,
  kLog1p,
  kPow,
  kTanh,
  kErf,
  kSin,
  kCos,
  kHypot,
  kSigmoid,
  kSilu,
  kGelu,
  kSoftplus,

  // The result is bool; operands have one type.
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,
  kGreater,
  kGreaterEqual,
  kIsNan,  ///< Floats only, like kIsInf and kIsFinite.
  kIsInf,
  kIsFinite,
  kNot,  ///< Bool only, like kAnd and kOr.
  kAnd,
  kOr,

  kSelect,  ///< operands[0] (bool) ? operands[1] : operands[2].

  // Only lowering makes these, in f32; see templates/quotients.h.
  kRowReciprocal,
  kQuotient,        ///< operands[0] / operands[1], whose kRowReciprocal is operands[2].
  kCoarseQuotient,  ///< The same for a result that is rounded to 8 bits or to an integer.
  // Nor does a spec have these: an unsigned key that is the greater, the earlier a score ranks.
  kKeyOfLargest,
  kKeyOfLeast,
};

/// Scaling by 2 to this power takes any float out of range.
inline constexpr int kMostExponent = 4096;

/// A type-checked expression. All conversions are explicit kCast nodes. Only kInput, kAt, kRank,
/// kScalar and kCast may have a storage type; everything else computes in bool, i32, u32, i64, u64,
/// f32 or f64.
struct Expr {
  ExprKind kind = ExprKind::kLiteral;
  DType type = DType::kBool;
  std::vector<Expr> operands;
  int slot = 0;
  int stage = 0;
  int64_t integer = 0;
  double real = 0;

  bool operator==(const Expr&) const = default;
};

/// Whether the test holds for any node of the expression.
template <typename Test>
bool any_node(const Expr& expr, const Test& test) {
  return test(expr) || std::ranges::any_of(expr.operands, [&](const Expr& operand) {
           return any_node(operand, test);
         });
}

/// The expression with each node, operands first, replaced by what `replace` makes of it.
template <typename Replace>
Expr with_nodes(Expr expr, const Replace& replace) {
  for (Expr& operand : expr.operands) operand = with_nodes(std::move(operand), replace);
  return replace(std::move(expr));
}

inline bool has_node(const Expr& expr, ExprKind kind) {
  return any_node(expr, [=](const Expr& node) { return node.kind == kind; });
}

inline bool has_leaf(const Expr& expr, ExprKind kind, int slot) {
  return any_node(expr, [=](const Expr& node) { return node.kind == kind && node.slot == slot; });
}

/// Whether its operands are subscripts.
inline bool is_lookup(const Expr& node) {
  return node.kind == ExprKind::kAt || node.kind == ExprKind::kRank;
}

/// Whether the node is a value of another stage, or a field of its state.
inline bool is_reference(const Expr& node) {
  return node.kind == ExprKind::kStage || node.kind == ExprKind::kField ||
         node.kind == ExprKind::kRank;
}

}  // namespace foldsmith
