#include "tool/reference/range.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <optional>

#include "tool/reference/whole.h"

namespace foldsmith {
namespace {

using enum ExprKind;
using Ranges = std::array<Range, 3>;

/// A range of at most this many integers is tried value by value.
constexpr uint64_t kFewIntegers = 8;

bool is_few(DType type, const Range& range) {
  return !is_float(type) && range.high.bits - range.low.bits < kFewIntegers;
}

/// The values of a range at which an operation can be least or greatest: its ends, and the points
/// where some operation changes direction.
class Extremes {
 public:
  Extremes(DType type, const Range& range) {
    add(range.low);
    if (range.or_nan) add(Number::of_real(NAN));
    if (range.low == range.high) return;
    add(range.high);
    if (is_few(type, range)) {
      for (uint64_t bits = range.low.bits + 1; bits != range.high.bits; ++bits) add({bits});
      return;
    }
    for (const double turn : {-1.0, -0.0, 0.0, 1.0}) {
      const Number point =
          is_float(type) ? Number::of_real(turn) : Number::of_integer(static_cast<int64_t>(turn));
      if (precedes(type, range.low, point) && precedes(type, point, range.high)) add(point);
    }
  }

  const Number* begin() const { return values_.data(); }
  const Number* end() const { return values_.data() + count_; }

 private:
  void add(Number value) { values_[count_++] = value; }

  std::array<Number, kFewIntegers> values_{};
  size_t count_ = 0;
};

/// `value` is the true result, in a type wider than `Result`.
template <typename Result, typename Wide>
Range with_allowed_error(Wide value, int ulps) {
  if (value == 0 || !std::isfinite(value)) {
    return Range::only(Number::of_real(static_cast<double>(value)));
  }
  using Limits = std::numeric_limits<Result>;
  const Wide magnitude = std::abs(value);
  const Wide error = ulps * Wide{Limits::epsilon()} * std::max<Wide>(magnitude, Limits::min());
  const double least = static_cast<Result>(std::max<Wide>(magnitude - error, 0));
  const double most = static_cast<Result>(magnitude + error);
  return value > 0 ? Range{Number::of_real(least), Number::of_real(most)}
                   : Range{Number::of_real(-most), Number::of_real(-least)};
}

Range apply_at(const TypedOperation& operation, Number a, Number b, Number c) {
  if (allowed_ulps(operation.kind) > 0) return approximately(operation, a.real(), b.real());
  Number result{};
  apply(operation, {&a, &b, &c}, {&result, 1});
  return Range::only(result);
}

Range apply_at_extremes(const TypedOperation& operation, const Ranges& in) {
  const DType type = operation.operand_type;
  const Extremes firsts(operation.kind == kSelect ? DType::kBool : type, in[0]);
  const Extremes seconds(type, in[1]);
  const Extremes thirds(type, in[2]);
  std::optional<Range> result;
  for (const Number a : firsts) {
    for (const Number b : seconds) {
      for (const Number c : thirds) {
        const Range here = apply_at(operation, a, b, c);
        result = result ? hull(operation.type, *result, here) : here;
      }
    }
  }
  return result.value_or(Range::anything(operation.type));
}

/// sin and cos move no faster than their argument.
Range apply_periodic(const TypedOperation& operation, const Range& x) {
  const double width = x.high.real() - x.low.real();
  if (!std::isfinite(width)) return Range::anything(operation.type);
  const long double error =
      width + 2 * allowed_ulps(operation.kind) * format_of(operation.type).unit_roundoff();
  Range result = Range::around(operation.type,
                               approximate(operation.kind, operation.type, x.low.real(), 0), error);
  result.or_nan = x.or_nan;
  return result;
}

/// silu and gelu fall to one least value, and rise from there.
Range apply_dipping(const TypedOperation& operation, const Range& x) {
  const double lowest_at = operation.kind == kSilu ? -1.2784645427610738 : -0.7517915246935645;
  const Range ends = apply_at_extremes(operation, {x});
  if (!(x.low.real() < lowest_at && lowest_at < x.high.real())) return ends;
  return hull(operation.type, ends, approximately(operation, lowest_at));
}

/// Whether an operation on integers can wrap or jump between the extremes of its operands.
bool may_jump(const TypedOperation& operation, const Ranges& in) {
  const DType type = operation.operand_type;
  if (is_float(type) || !is_integer(operation.type)) return false;
  if (operation.kind == kMin || operation.kind == kMax || operation.kind == kSelect) return false;
  if (is_few(type, in[0]) && is_few(type, in[1])) return false;
  const auto keeps = [&](Number end) {
    return convert(end, type, operation.type) == end &&
           (is_signed(type) == is_signed(operation.type) || end.integer() >= 0);
  };
  return operation.kind != kCast || !keeps(in[0].low) || !keeps(in[0].high);
}

}  // namespace

Range approximately(const TypedOperation& operation, double x, double y) {
  const long double value = approximate(operation.kind, operation.type, x, y);
  const int ulps = allowed_ulps(operation.kind);
  return operation.type == DType::kF32 ? with_allowed_error<float>(static_cast<double>(value), ulps)
                                       : with_allowed_error<double>(value, ulps);
}

Range apply_to_ranges(const TypedOperation& operation, const Ranges& in) {
  // C fixes this one result. It makes the total of a softmax of equal values exact.
  if ((operation.kind == kExp || operation.kind == kExp2) && in[0].low.real() == 0 &&
      in[0].high.real() == 0) {
    return {Number::of_real(1), Number::of_real(1), in[0].or_nan};
  }
  if (std::ranges::all_of(in, &Range::is_single)) {
    return apply_at(operation, in[0].low, in[1].low, in[2].low);
  }
  const DType type = operation.operand_type;
  if (operation.kind == kRandom) return {Number::of_real(0x1p-24), Number::of_real(1 - 0x1p-24)};
  if (operation.kind == kSin || operation.kind == kCos) return apply_periodic(operation, in[0]);
  if (operation.kind == kSilu || operation.kind == kGelu) return apply_dipping(operation, in[0]);
  const bool may_meet = contains(type, in[0], in[1].low) || contains(type, in[1], in[0].low);
  if (((operation.kind == kEqual || operation.kind == kNotEqual) && may_meet) ||
      (operation.kind == kPow && std::signbit(in[0].low.real()) && !in[1].is_single()) ||
      may_jump(operation, in)) {
    return Range::anything(operation.type);
  }
  return apply_at_extremes(operation, in);
}

Range Range::around(DType type, long double center, long double error) {
  const double low = round_to(type, center - error);
  const double high = round_to(type, center + error);
  return {Number::of_real(low == 0 ? -0.0 : low), Number::of_real(high == 0 ? 0.0 : high)};
}

Range hull(DType type, const Range& a, const Range& b) {
  if (is_nan(type, a.low)) return {b.low, b.high, !is_nan(type, b.low)};
  if (is_nan(type, b.low)) return {a.low, a.high, true};
  return {precedes(type, a.low, b.low) ? a.low : b.low,
          precedes(type, a.high, b.high) ? b.high : a.high, a.or_nan || b.or_nan};
}

std::string to_string(DType type, const Range& range) {
  return fmt::format("{}{}{}", to_string(type, range.low),
                     range.low == range.high ? "" : " to " + to_string(type, range.high),
                     range.or_nan ? " or nan" : "");
}

Range convert(const Range& range, DType from, DType to) {
  if (keeps_every_value(to, from)) return range;
  return apply_to_ranges({kCast, to, from}, {range});
}

Range apply(ExprKind kind, DType type, const Range& a, const Range& b) {
  return apply_to_ranges({kind, type, type}, {a, b});
}

Range evaluate(const Expr& expr, const LeafRange& leaves) {
  if (expr.kind == kLiteral) return Range::only(literal_value(expr));
  if (expr.operands.empty() || is_lookup(expr)) return leaves(expr);
  if (expr.kind == kExact) {
    return evaluate_exactly(expr, [&](const Expr& part) { return evaluate(part, leaves); });
  }
  Ranges operands{};
  for (size_t i = 0; i < expr.operands.size(); ++i)
    operands[i] = evaluate(expr.operands[i], leaves);
  return apply_to_ranges(operation_of(expr), operands);
}

}  // namespace foldsmith
