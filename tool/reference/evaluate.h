#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <span>

#include "tool/arrays/number.h"
#include "tool/ir/expr.h"

namespace foldsmith {

/// How many units in the last place a kernel's function may be off; 0 if the language fixes the
/// bits of its result.
int allowed_ulps(ExprKind kind);

/// Whether a cast changes no value.
bool keeps_every_value(DType to, DType from);

/// A function with allowed_ulps(), in a higher precision than `type`. Only kPow and kHypot read
/// `y`.
long double approximate(ExprKind kind, DType type, double x, double y);

/// An expression node, other than a leaf, apart from its operands.
struct TypedOperation {
  ExprKind kind;
  DType type;
  DType operand_type;  ///< For kSelect, that of the two choices.
};

inline TypedOperation operation_of(const Expr& node) {
  return {node.kind, node.type, node.operands.back().type};
}

Number literal_value(const Expr& literal);

/// Computes an operation for each position of `results`, which may replace an operand.
void apply(const TypedOperation& node, const std::array<const Number*, 3>& operands,
           std::span<Number> results);

/// Fills `values` with those of a leaf other than a literal, from position `first` on.
using LeafValues = std::function<void(const Expr& leaf, size_t first, std::span<Number> values)>;

/// Evaluates `expr` at positions 0 to results.size() - 1, each operation in its own type.
void evaluate(const Expr& expr, const LeafValues& leaves, std::span<Number> results);

}  // namespace foldsmith
