#include "tool/reference/bounds.h"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <vector>

namespace foldsmith {
namespace {

using Values = std::span<const Number>;
using Wide = long double;

constexpr double kInfinity = HUGE_VAL;

Range only_real(double value) { return Range::only(Number::of_real(value)); }

size_t merge_depth(Values values) { return std::min(values.size(), kMaxMergeDepth); }

/// The most relative error that this many roundings can add up to.
Wide gamma(DType type, size_t roundings) {
  const double total = static_cast<double>(roundings) * format_of(type).unit_roundoff();
  return total < 0.5 ? total / (1 - total) : std::expm1(static_cast<Wide>(total));
}

/// The sum of term(x) by halves, in a type so much wider than `type` that its own error is far
/// below one rounding of that. `term` takes a double or a Wide, and computes in it.
template <typename Term>
Wide sum_of(DType type, Values values, Term term) {
  if (values.size() > 256) {
    const size_t half = values.size() / 2;
    return sum_of(type, values.first(half), term) + sum_of(type, values.subspan(half), term);
  }
  std::array<double, 8> lanes{};
  size_t i = 0;
  for (; type == DType::kF32 && i + lanes.size() <= values.size(); i += lanes.size()) {
    for (size_t lane = 0; lane < lanes.size(); ++lane) lanes[lane] += term(values[i + lane].real());
  }
  Wide sum = std::accumulate(lanes.begin(), lanes.end(), 0.0);
  for (; i < values.size(); ++i) sum += term(static_cast<Wide>(values[i].real()));
  return sum;
}

struct Specials {
  bool nan = false;
  bool plus_infinity = false;
  bool minus_infinity = false;

  explicit Specials(Values values) {
    // Only a full exponent carries into the sign bit. Unlike a branch, this loop is vectorised.
    uint64_t carries = 0;
    for (const Number value : values) carries |= (value.bits & INT64_MAX) + (uint64_t{1} << 52);
    if (carries <= INT64_MAX) return;
    for (const Number value : values) {
      if (std::isfinite(value.real())) continue;
      nan = nan || std::isnan(value.real());
      plus_infinity = plus_infinity || value.real() > 0;
      minus_infinity = minus_infinity || value.real() < 0;
    }
  }
  bool infinity() const { return plus_infinity || minus_infinity; }
};

/// Whether the values are whole multiples of one power of two, and add up to so few of them that
/// every partial sum, in any order, fits the type.
bool sums_exactly(DType type, Values values, Wide magnitudes) {
  constexpr double kScale = 0x1p16;
  // Adding this rounds to a whole number, and leaves that in the low bits.
  constexpr double kShift = 0x1.8p52;
  if (magnitudes * kScale >= 0x1p51) return false;
  uint64_t used_bits = uint64_t{1} << 51;
  uint64_t fractions = 0;
  for (const Number value : values) {
    const double scaled = std::abs(value.real()) * kScale;
    used_bits |= std::bit_cast<uint64_t>(scaled + kShift);
    fractions |= std::bit_cast<uint64_t>(scaled + kShift - kShift - scaled);
  }
  if (fractions != 0) return false;
  const uint64_t multiples =
      static_cast<uint64_t>(magnitudes * kScale) >> std::countr_zero(used_bits);
  return multiples <= uint64_t{1} << format_of(type).digits;
}

Range float_sum(DType type, Values values) {
  const FloatFormat& format = format_of(type);
  const Specials specials(values);
  if (specials.nan || (specials.plus_infinity && specials.minus_infinity)) return Range::only_nan();
  std::vector<Number> finite;
  if (specials.infinity()) {
    std::ranges::copy_if(values, std::back_inserter(finite),
                         [](Number x) { return std::isfinite(x.real()); });
    values = finite;
  }
  const Wide sum = sum_of(type, values, std::identity());
  const Wide magnitudes = sum_of(type, values, [](auto x) { return std::abs(x); });
  if (!specials.infinity() && sums_exactly(type, values, magnitudes))
    return Range::around(type, sum, 0);

  // One more rounding, and its underflow, allows for a product that is fused into the sum.
  Wide error = gamma(type, merge_depth(values) + 1) * magnitudes;
  if (error < format.min_normal())
    error += static_cast<Wide>(values.size()) * format.min_denormal();
  const bool may_rise = (magnitudes + sum) / 2 + error > format.max;
  const bool may_fall = (magnitudes - sum) / 2 + error > format.max;
  Range range = specials.infinity() ? only_real(specials.plus_infinity ? kInfinity : -kInfinity)
                                    : Range::around(type, sum, error);
  if (may_rise && !specials.infinity()) range.high = highest(type);
  if (may_fall && !specials.infinity()) range.low = lowest(type);
  range.or_nan = (may_rise || specials.plus_infinity) && (may_fall || specials.minus_infinity);
  return range;
}

/// For a result that lies between finite terms, which no rounding may take to infinity.
Range within_range(DType type, Range range) {
  const double most = format_of(type).max;
  for (Number* end : {&range.low, &range.high})
    *end = Number::of_real(std::clamp(end->real(), -most, most));
  return range;
}

Range float_mean(DType type, Values values, const Range& count) {
  const Range divisor = convert(count, DType::kI64, type);
  const Range sum = float_sum(type, values);
  const Specials specials(values);
  if (specials.nan || (specials.plus_infinity && specials.minus_infinity)) return sum;
  if (specials.infinity()) {
    return apply(ExprKind::kDivide, type,
                 only_real(specials.plus_infinity ? kInfinity : -kInfinity), divisor);
  }
  if (std::isfinite(sum.low.real()) && std::isfinite(sum.high.real())) {
    return apply(ExprKind::kDivide, type, sum, divisor);
  }
  // A sum that overflows goes on with a wider exponent.
  const Wide total = sum_of(type, values, std::identity());
  const Wide error = gamma(type, merge_depth(values) + 2) *
                     sum_of(type, values, [](auto x) { return std::abs(x); });
  const auto divided_by = [&](Number end) {
    const double by = std::max(end.real(), 1.0);
    return Range::around(type, total / by, error / by);
  };
  Range range = within_range(type, hull(type, divided_by(divisor.low), divided_by(divisor.high)));
  range.or_nan = count.low.bits == 0;
  return range;
}

/// Any order may multiply all the large factors first, or all the small ones.
Range product_of_magnitudes(DType type, Values values) {
  constexpr Wide kFar = 1e2000L;
  const FloatFormat& format = format_of(type);
  const Specials specials(values);
  Wide large = 1;
  Wide small = 1;
  size_t roundings = 0;
  bool has_zero = false;
  for (const Number value : values) {
    const double x = value.real();
    has_zero = has_zero || x == 0;
    if (x == 0 || x == 1 || !std::isfinite(x)) continue;
    ++roundings;
    (x > 1 ? large : small) = std::clamp((x > 1 ? large : small) * x, 1 / kFar, kFar);
  }
  if (specials.nan || (has_zero && specials.infinity())) return Range::only_nan();
  const Wide slack = 1 + gamma(type, roundings);
  const bool may_overflow = large * slack > format.max;
  const bool may_underflow = small / slack < format.min_normal();
  Range range = only_real(has_zero ? 0 : kInfinity);
  if (!has_zero && !specials.infinity()) {
    const Wide most = large * (may_underflow ? format.min_normal() : small) * slack;
    range.low = Number::of_real(may_underflow ? 0 : round_to(type, large * small / slack));
    range.high = Number::of_real(may_overflow ? kInfinity : round_to(type, most));
  }
  range.or_nan = (may_overflow || specials.infinity()) && (may_underflow || has_zero);
  return range;
}

/// A quantity that is not negative, free of the accumulator's limits on its exponent.
struct Estimate {
  Wide least;
  Wide most;

  Estimate root() const { return {std::sqrt(least), std::sqrt(most)}; }

  /// After a further relative error, and a rounding that may be to a denormal or to infinity.
  Range rounded(DType type, Wide slack) const {
    return {Number::of_real(round_to(type, least * (1 - slack))),
            Number::of_real(round_to(type, most * (1 + slack)))};
  }
};

/// The root of `square` plus `eps`. `is_bounded` says that it cannot exceed the greatest term.
Range root_with(DType type, Estimate square, double eps, bool is_bounded) {
  if (std::isnan(eps)) return Range::only_nan();
  // The quotient is a product with a reciprocal of 1 ulp, and may be a denormal.
  const Wide slack = gamma(type, 3);
  const Wide underflow = eps == 0 ? 0 : std::min<Wide>(format_of(type).min_denormal(), square.most);
  const Wide least = square.least * (1 - slack) - underflow + eps;
  const Wide most = square.most * (1 + slack) + underflow + eps;
  if (most < 0) return Range::only_nan();
  Range range = Estimate{std::max<Wide>(least, 0), most}.root().rounded(type, slack);
  if (is_bounded && std::isfinite(most)) range = within_range(type, range);
  range.or_nan = least < 0;
  return range;
}

/// The mean that var and std measure from. Each merge rounds a mean, and a share of the distance
/// between two.
Range center_of(DType type, const Terms& terms) {
  const Specials low(terms.low);
  const Specials high(terms.high);
  if (terms.low.empty() || low.nan || low.plus_infinity || high.minus_infinity ||
      (terms.is_exact() && low.infinity())) {
    return Range::only_nan();
  }
  if (low.infinity() || high.infinity()) return Range::anything(type);
  const Wide least = std::ranges::min(terms.low, {}, &Number::real).real();
  const Wide most = std::ranges::max(terms.high, {}, &Number::real).real();
  if (least == most) return Range::around(type, least, 0);
  const size_t depth = merge_depth(terms.low);
  const auto mean_of = [&](Values values) {
    const auto count = static_cast<Wide>(values.size());
    const Wide size = sum_of(type, values, [](auto x) { return std::abs(x); }) / count;
    return Range::around(type, sum_of(type, values, std::identity()) / count,
                         gamma(type, depth + 4) * size + gamma(type, 4 * depth) * (most - least) +
                             static_cast<Wide>(depth) * format_of(type).min_denormal());
  };
  return within_range(type, hull(type, mean_of(terms.low), mean_of(terms.high)));
}

/// The sum of squared deviations, by the bound of Chan, Golub and LeVeque for updating methods.
Estimate squared_deviations(DType type, const Terms& terms) {
  const Values values = terms.low;
  Wide spread = 0;
  for (size_t i = 0; !terms.is_exact() && i < values.size(); ++i) {
    const Wide width = static_cast<Wide>(terms.high[i].real()) - values[i].real();
    spread += width * width;
  }
  const auto is_first = [&](Number value) { return value.real() == values[0].real(); };
  if ((values.size() == 1 || spread == 0) && std::ranges::all_of(values, is_first)) return {0, 0};
  const Wide count = static_cast<Wide>(values.size());
  const Wide mean = sum_of(type, values, std::identity()) / count;
  const Wide deviations = sum_of(type, values, [mean](auto x) {
    x -= static_cast<decltype(x)>(mean);
    return x * x;
  });
  const Wide squares = deviations + count * mean * mean;
  const Wide relative = gamma(type, 2 * merge_depth(values) + 8);
  // Moving the values by a vector moves the root of the result by no more than its length.
  const Wide shift = relative * std::sqrt(squares) + std::sqrt(spread);
  const Wide error = relative * deviations + shift * (2 * std::sqrt(deviations) + shift);
  return {std::max<Wide>(deviations - error, 0), deviations + error};
}

/// var, or std.
Range spread_of(const Stage& stage, const Terms& terms, double eps) {
  const DType type = stage.acc_dtype;
  const Specials low(terms.low);
  const Specials high(terms.high);
  if (terms.low.empty() || low.nan || low.plus_infinity || high.minus_infinity ||
      (terms.is_exact() && low.infinity())) {
    return Range::only_nan();
  }
  if (low.infinity() || high.infinity()) return {Number::of_real(0), highest(type), true};
  if (std::isnan(eps)) return Range::only_nan();
  const double count = round_to(type, static_cast<Wide>(terms.low.size()));
  const double divisor = round_to(type, std::max(count - round_to(type, stage.correction), 0.0));
  const Estimate deviations = squared_deviations(type, terms);
  if (divisor == 0) {
    if (deviations.most == 0) return Range::only_nan();
    return {highest(type), highest(type), deviations.least == 0 || eps == -kInfinity};
  }
  const Estimate variance{deviations.least / divisor, deviations.most / divisor};
  if (stage.op == Op::kStd) return root_with(type, variance, eps, stage.correction == 0);
  return variance.rounded(type, gamma(type, 2));
}

/// The sum of the squares of finite magnitudes.
Estimate squares_of(DType type, Values magnitudes) {
  const Wide squares = sum_of(type, magnitudes, [](auto x) { return x * x; });
  // The squares of small whole numbers add up exactly, so that one missing element shows.
  const bool is_exact =
      squares <= std::ldexp(1, format_of(type).digits) &&
      std::ranges::all_of(magnitudes, [](Number x) { return x.real() == std::floor(x.real()); });
  const Wide error = is_exact ? 0 : gamma(type, merge_depth(magnitudes) + 1) * squares;
  return {squares - error, squares + error};
}

Range norm(DType type, Values magnitudes) {
  const Specials specials(magnitudes);
  if (specials.nan) return Range::only_nan();
  if (specials.infinity()) return only_real(kInfinity);
  // A root that is all but a tie may go either way.
  return squares_of(type, magnitudes).root().rounded(type, gamma(type, 1) / 256);
}

Range root_mean_square(DType type, Values magnitudes, double eps) {
  const Specials specials(magnitudes);
  if (specials.nan || magnitudes.empty()) return Range::only_nan();
  if (specials.infinity()) return only_real(kInfinity + eps);
  const double count = round_to(type, static_cast<Wide>(magnitudes.size()));
  const Estimate squares = squares_of(type, magnitudes);
  return root_with(type, {squares.least / count, squares.most / count}, eps, true);
}

Range log_sum_exp(DType type, Values values) {
  if (Specials(values).nan) return Range::only_nan();
  double max = -kInfinity;
  for (const Number value : values) max = std::max(max, value.real());
  if (std::isinf(max)) return only_real(max);
  const Wide log_sum = std::log(
      sum_of(type, values, [max](auto x) { return std::exp(static_cast<double>(x - max)); }));
  // A merge rescales by an exp2 of 1 ulp, multiplies and adds. The rounding of the exponents,
  // weighted by each term's share, grows with the logarithm of the count.
  const size_t roundings = 4 * merge_depth(values) + 4 * std::bit_width(values.size()) + 8;
  return Range::around(type, max + log_sum,
                       gamma(type, roundings) + gamma(type, 4) * (std::abs(max) + log_sum));
}

template <typename T, typename Better>
size_t first_best(Values values, Better better) {
  size_t best = 0;
  T best_value = std::bit_cast<T>(values[0].bits);
  for (size_t i = 0; i < values.size(); ++i) {
    const T value = std::bit_cast<T>(values[i].bits);
    if (std::is_floating_point_v<T> && std::isnan(value)) return i;
    if (better(value, best_value)) {
      best = i;
      best_value = value;
    }
  }
  return best;
}

/// The position of the first NaN, or else of the first of the best values.
template <typename Better>
size_t first_best(DType type, Values values, Better better) {
  if (is_float(type)) return first_best<double>(values, better);
  return is_signed(type) ? first_best<int64_t>(values, better)
                         : first_best<uint64_t>(values, better);
}

template <typename Better>
Range extreme(DType type, Values values, Better better) {
  const Number best = values[first_best(type, values, better)];
  return is_float(type) && best.real() == 0 ? Range::around(type, 0, 0) : Range::only(best);
}

/// Any term may win that at its best is not beaten by another at its worst.
template <typename Better>
Range winners(DType type, Values at_worst, Values at_best, Better better) {
  const size_t sure = first_best(type, at_worst, better);
  Range range = Range::only({sure});
  if (at_worst.data() == at_best.data() || is_nan(type, at_worst[sure])) return range;
  for (size_t i = 0; i < at_best.size(); ++i) {
    // The earlier of two equals wins.
    const std::array pair =
        i < sure ? std::array{at_best[i], at_worst[sure]} : std::array{at_worst[sure], at_best[i]};
    if (first_best(type, pair, better) == (i < sure ? 0 : 1)) {
      range = hull(DType::kI64, range, Range::only({i}));
    }
  }
  return range;
}

template <typename Combine>
Range fold_bits(DType type, Values values, uint64_t identity, Combine combine) {
  uint64_t result = identity;
  for (const Number value : values) result = combine(result, value.bits);
  return Range::only(convert(Number{result}, DType::kU64, type));
}

/// For an op that never falls when a term rises.
template <typename Reduce>
Range monotone(DType type, const Terms& terms, Reduce reduce) {
  const Range least = reduce(type, terms.low);
  return terms.is_exact() ? least : hull(type, least, reduce(type, terms.high));
}

/// The same for a sum, in which one term may reach an infinity and another the opposite one.
template <typename Reduce>
Range monotone_sum(DType type, const Terms& terms, Reduce reduce) {
  Range range = monotone(type, terms, reduce);
  range.or_nan |=
      range.low.real() == -kInfinity && range.high.real() == kInfinity && !terms.is_exact();
  return range;
}

bool all_single(const Terms& terms) {
  return terms.is_exact() || std::ranges::equal(terms.low, terms.high);
}

Range sum(DType type, const Terms& terms) {
  if (is_float(type)) return monotone_sum(type, terms, float_sum);
  Range range = fold_bits(type, terms.low, 0, std::plus());
  Wide width = 0;
  for (size_t i = 0; !terms.is_exact() && i < terms.low.size(); ++i) {
    width += static_cast<Wide>(terms.high[i].bits - terms.low[i].bits);
  }
  if (width > static_cast<Wide>(highest(type).bits - range.low.bits)) return Range::anything(type);
  range.high.bits += static_cast<uint64_t>(width);
  return range;
}

/// The terms' absolute values. Those of a signed type have its unsigned twin.
class Magnitudes {
 public:
  Magnitudes(DType type, const Terms& terms) {
    const auto magnitude = [=](Number value) {
      if (!is_float(type))
        return is_signed(type) && value.integer() < 0 ? Number{0 - value.bits} : value;
      return Number::of_real(std::abs(value.real()));
    };
    low_.resize(terms.low.size());
    std::ranges::transform(terms.low, low_.begin(), magnitude);
    if (terms.is_exact()) return;
    high_.resize(low_.size());
    std::ranges::transform(terms.high, high_.begin(), magnitude);
    for (size_t i = 0; i < low_.size(); ++i) {
      // With the sign gone, bits are in the order of their values.
      if (low_[i].bits > high_[i].bits) std::swap(low_[i], high_[i]);
      if (contains(type, {terms.low[i], terms.high[i]}, {0})) low_[i] = {0};
    }
  }

  Terms terms() const { return {low_, high_.empty() ? low_ : high_}; }

 private:
  std::vector<Number> low_;
  std::vector<Number> high_;
};

Range float_product(DType type, const Terms& terms) {
  const Range magnitude = monotone(type, Magnitudes(type, terms).terms(), product_of_magnitudes);
  const Range negated = apply(ExprKind::kNegate, type, magnitude);
  bool negative = false;
  for (size_t i = 0; i < terms.low.size(); ++i) {
    const bool sign = std::signbit(terms.low[i].real());
    if (sign != std::signbit(terms.high[i].real())) return hull(type, negated, magnitude);
    negative = negative != sign;
  }
  return negative ? negated : magnitude;
}

Range greatest(DType type, Values values) { return extreme(type, values, std::greater()); }
Range least(DType type, Values values) { return extreme(type, values, std::less()); }

template <typename Combine>
Range exact_fold(DType type, const Terms& terms, uint64_t identity, Combine combine) {
  return all_single(terms) ? fold_bits(type, terms.low, identity, combine) : Range::anything(type);
}

}  // namespace

Range bound_mean(DType type, const Terms& terms, const Range& count) {
  return monotone_sum(type, terms,
                      [&](DType, Values values) { return float_mean(type, values, count); });
}

Range bound_reduction(const Stage& stage, const Terms& terms, double eps) {
  const DType type = stage.acc_dtype;
  switch (stage.op) {
    case Op::kSum:
      return sum(type, terms);
    case Op::kCountNonzero:
      return sum(DType::kI64, terms);
    case Op::kAny:
      return convert(sum(DType::kI64, terms), DType::kI64, DType::kBool);
    case Op::kAll:
      return terms.low.empty() ? Range::only({1}) : monotone(type, terms, least);
    case Op::kMean:
      return bound_mean(type, terms, Range::only({terms.low.size()}));
    case Op::kCenter:
      return center_of(type, terms);
    case Op::kNorm1:
      return sum(type, Magnitudes(type, terms).terms());
    case Op::kNorm2:
      return monotone(type, Magnitudes(type, terms).terms(), norm);
    case Op::kRms:
      return monotone(type, Magnitudes(type, terms).terms(), [=](DType, Values magnitudes) {
        return root_mean_square(type, magnitudes, eps);
      });
    case Op::kProd:
      return is_float(type) ? float_product(type, terms)
                            : exact_fold(type, terms, 1, std::multiplies());
    case Op::kMin:
      return monotone(type, terms, least);
    case Op::kMax:
      return monotone(type, terms, greatest);
    case Op::kAbsMax:
      return monotone(stage.result_type, Magnitudes(type, terms).terms(), greatest);
    case Op::kArgMin:
      return winners(type, terms.high, terms.low, std::less());
    case Op::kArgMax:
      return winners(type, terms.low, terms.high, std::greater());
    case Op::kVar:
    case Op::kStd:
      return spread_of(stage, terms, eps);
    case Op::kLogSumExp:
      return monotone(type, terms, log_sum_exp);
    case Op::kBitAnd:
      return exact_fold(type, terms, UINT64_MAX, std::bit_and());
    case Op::kBitOr:
      return exact_fold(type, terms, 0, std::bit_or());
    case Op::kBitXor:
      return exact_fold(type, terms, 0, std::bit_xor());
    case Op::kTopK:
    case Op::kArgTopK:
    case Op::kCustom:
      break;
  }
  throw std::logic_error("not a built-in reduction");
}

}  // namespace foldsmith
