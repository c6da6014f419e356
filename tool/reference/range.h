#pragma once

#include <array>
#include <functional>
#include <string>

#include "tool/arrays/number.h"
#include "tool/ir/expr.h"
#include "tool/reference/evaluate.h"

namespace foldsmith {

/// The values that a right kernel may give for one quantity: those from `low` to `high`, and NaN
/// if `or_nan`. If NaN is the only one, both ends are NaN.
struct Range {
  Number low;
  Number high;
  bool or_nan = false;

  static Range only(Number value) { return {value, value}; }
  static Range only_nan() { return only(Number::of_real(NAN)); }
  static Range anything(DType type) { return {lowest(type), highest(type), is_float(type)}; }
  /// The floats of `type` within `error` of `center`. A zero may have either sign.
  static Range around(DType type, long double center, long double error);

  bool is_single() const { return low == high && !or_nan; }
  bool operator==(const Range&) const = default;
};

/// The least range that holds both.
Range hull(DType type, const Range& a, const Range& b);

/// Zeros of either sign count as equal.
inline bool contains(DType type, const Range& range, Number value) {
  if (!is_float(type))
    return !precedes(type, value, range.low) && !precedes(type, range.high, value);
  if (std::isnan(value.real())) return range.or_nan || std::isnan(range.low.real());
  return range.low.real() <= value.real() && value.real() <= range.high.real();
}

std::string to_string(DType type, const Range& range);

/// What an operation may give for any operands, of type `type`, in these ranges.
Range convert(const Range& range, DType from, DType to);
Range apply(ExprKind kind, DType type, const Range& a, const Range& b = {});
Range apply_to_ranges(const TypedOperation& operation, const std::array<Range, 3>& in);

/// What a function with allowed_ulps() may give near these operands. Only kPow and kHypot read `y`.
Range approximately(const TypedOperation& operation, double x, double y = 0);

/// The range of a kAt, or of a leaf other than a literal.
using LeafRange = std::function<Range(const Expr& leaf)>;

/// What `expr` may give for any leaves in their ranges. Rounding never reverses an order, so a
/// correctly rounded operation adds no slack: single values give a single value.
Range evaluate(const Expr& expr, const LeafRange& leaves);

}  // namespace foldsmith
