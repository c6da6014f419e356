#include "tool/reference/tallies.h"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <numeric>
#include <vector>

namespace foldsmith::tally {
namespace {

constexpr double kInfinity = HUGE_VAL;

Range only_real(double value) { return Range::only(Number::of_real(value)); }

size_t merge_depth(size_t count) { return std::min(count, kMaxMergeDepth); }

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

/// For a result that lies between finite terms, which no rounding may take to infinity.
Range within_range(DType type, Range range) {
  const double most = format_of(type).max;
  for (Number* end : {&range.low, &range.high})
    *end = Number::of_real(std::clamp(end->real(), -most, most));
  return range;
}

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

}  // namespace

bool Specials::add(Values values) {
  // Only a full exponent carries into the sign bit. Unlike a branch, this loop is vectorised.
  uint64_t carries = 0;
  for (const Number value : values) carries |= (value.bits & INT64_MAX) + (uint64_t{1} << 52);
  if (carries <= INT64_MAX) return true;
  for (const Number value : values) {
    if (std::isfinite(value.real())) continue;
    nan = nan || std::isnan(value.real());
    plus_infinity = plus_infinity || value.real() > 0;
    minus_infinity = minus_infinity || value.real() < 0;
  }
  return false;
}

void Total::add(Wide term) {
  const Wide sum = sum_ + term;
  lost_ += std::abs(sum_) >= std::abs(term) ? sum_ - sum + term : term - sum + sum_;
  sum_ = sum;
}

void Sum::add(DType type, Values values) {
  std::vector<Number> finite;
  if (!specials_.add(values)) {
    std::ranges::copy_if(values, std::back_inserter(finite),
                         [](Number x) { return std::isfinite(x.real()); });
    values = finite;
  }
  count_ += values.size();
  sum_.add(sum_of(type, values, std::identity()));
  magnitudes_.add(sum_of(type, values, [](auto x) { return std::abs(x); }));
  has_fractions_ = has_fractions_ || magnitudes_.value() * kScale >= 0x1p51;
  if (has_fractions_) return;
  // Adding this rounds to a whole number, and leaves that in the low bits.
  constexpr double kShift = 0x1.8p52;
  uint64_t used_bits = used_bits_;
  uint64_t fractions = 0;
  for (const Number value : values) {
    const double scaled = std::abs(value.real()) * kScale;
    used_bits |= std::bit_cast<uint64_t>(scaled + kShift);
    fractions |= std::bit_cast<uint64_t>(scaled + kShift - kShift - scaled);
  }
  used_bits_ = used_bits;
  has_fractions_ = fractions != 0;
}

/// Whether the values are whole multiples of one power of two, and add up to so few of them that
/// every partial sum, in any order, fits the type.
bool Sum::is_exact(DType type) const {
  return !has_fractions_ && !specials_.infinity() &&
         static_cast<uint64_t>(magnitudes_.value() * kScale) >> std::countr_zero(used_bits_) <=
             uint64_t{1} << format_of(type).digits;
}

Range Sum::bound(DType type) const {
  const FloatFormat& format = format_of(type);
  const Specials& specials = specials_;
  if (specials.nan || (specials.plus_infinity && specials.minus_infinity)) return Range::only_nan();
  const Wide sum = sum_.value();
  const Wide magnitudes = magnitudes_.value();
  if (is_exact(type)) return Range::around(type, sum, 0);

  // One more rounding, and its underflow, allows for a product that is fused into the sum.
  Wide error = gamma(type, merge_depth(count_) + 1) * magnitudes;
  if (error < format.min_normal()) error += static_cast<Wide>(count_) * format.min_denormal();
  const bool may_rise = (magnitudes + sum) / 2 + error > format.max;
  const bool may_fall = (magnitudes - sum) / 2 + error > format.max;
  Range range = specials.infinity() ? only_real(specials.plus_infinity ? kInfinity : -kInfinity)
                                    : Range::around(type, sum, error);
  if (may_rise && !specials.infinity()) range.high = highest(type);
  if (may_fall && !specials.infinity()) range.low = lowest(type);
  range.or_nan = (may_rise || specials.plus_infinity) && (may_fall || specials.minus_infinity);
  return range;
}

Range Sum::mean(DType type, const Range& count) const {
  const Range divisor = convert(count, DType::kI64, type);
  const Range sum = bound(type);
  const Specials& specials = specials_;
  if (specials.nan || (specials.plus_infinity && specials.minus_infinity)) return sum;
  if (specials.infinity()) {
    return apply(ExprKind::kDivide, type,
                 only_real(specials.plus_infinity ? kInfinity : -kInfinity), divisor);
  }
  if (std::isfinite(sum.low.real()) && std::isfinite(sum.high.real())) {
    return apply(ExprKind::kDivide, type, sum, divisor);
  }
  // A sum that overflows goes on with a wider exponent.
  const Wide total = sum_.value();
  const Wide error = gamma(type, merge_depth(count_) + 2) * magnitudes_.value();
  const auto divided_by = [&](Number end) {
    const double by = std::max(end.real(), 1.0);
    return Range::around(type, total / by, error / by);
  };
  Range range = within_range(type, hull(type, divided_by(divisor.low), divided_by(divisor.high)));
  range.or_nan = count.low.bits == 0;
  return range;
}

void Product::add(DType /*type*/, Values magnitudes) {
  constexpr Wide kFar = 1e2000L;
  specials_.add(magnitudes);
  for (const Number value : magnitudes) {
    const double x = value.real();
    has_zero_ = has_zero_ || x == 0;
    if (x == 0 || x == 1 || !std::isfinite(x)) continue;
    ++roundings_;
    Wide& product = x > 1 ? large_ : small_;
    product = std::clamp(product * x, 1 / kFar, kFar);
  }
}

Range Product::bound(DType type) const {
  const FloatFormat& format = format_of(type);
  if (specials_.nan || (has_zero_ && specials_.infinity())) return Range::only_nan();
  const Wide slack = 1 + gamma(type, roundings_);
  const bool may_overflow = large_ * slack > format.max;
  const bool may_underflow = small_ / slack < format.min_normal();
  Range range = only_real(has_zero_ ? 0 : kInfinity);
  if (!has_zero_ && !specials_.infinity()) {
    const Wide most = large_ * (may_underflow ? format.min_normal() : small_) * slack;
    range.low = Number::of_real(may_underflow ? 0 : round_to(type, large_ * small_ / slack));
    range.high = Number::of_real(may_overflow ? kInfinity : round_to(type, most));
  }
  range.or_nan = (may_overflow || specials_.infinity()) && (may_underflow || has_zero_);
  return range;
}

Range Estimate::rounded(DType type, Wide slack) const {
  return {Number::of_real(round_to(type, least * (1 - slack))),
          Number::of_real(round_to(type, most * (1 + slack)))};
}

void Squares::add(DType type, Values magnitudes) {
  count_ += magnitudes.size();
  if (!specials_.add(magnitudes)) return;
  squares_.add(sum_of(type, magnitudes, [](auto x) { return x * x; }));
  are_small_and_whole_ =
      are_small_and_whole_ && squares_.value() <= std::ldexp(1, format_of(type).digits) &&
      std::ranges::all_of(magnitudes, [](Number x) { return x.real() == std::floor(x.real()); });
}

Estimate Squares::estimate(DType type) const {
  const Wide squares = squares_.value();
  // The squares of small whole numbers add up exactly, so that one missing element shows.
  const Wide error = are_small_and_whole_ ? 0 : gamma(type, merge_depth(count_) + 1) * squares;
  return {squares - error, squares + error};
}

Range Squares::norm(DType type) const {
  if (specials_.nan) return Range::only_nan();
  if (specials_.infinity()) return only_real(kInfinity);
  // A root that is all but a tie may go either way.
  return estimate(type).root().rounded(type, gamma(type, 1) / 256);
}

Range Squares::root_mean(DType type, double eps) const {
  if (specials_.nan || count_ == 0) return Range::only_nan();
  if (specials_.infinity()) return only_real(kInfinity + eps);
  const double count = round_to(type, static_cast<Wide>(count_));
  const Estimate squares = estimate(type);
  return root_with(type, {squares.least / count, squares.most / count}, eps, true);
}

void Exponentials::add(DType type, Values values) {
  specials_.add(values);
  count_ += values.size();
  const double earlier = max_;
  for (const Number value : values) max_ = std::max(max_, value.real());
  if (std::isinf(max_)) return;
  if (max_ > earlier) sum_ *= std::exp(static_cast<Wide>(earlier) - max_);
  sum_ +=
      sum_of(type, values, [max = max_](auto x) { return std::exp(static_cast<double>(x - max)); });
}

Range Exponentials::bound(DType type) const {
  if (specials_.nan) return Range::only_nan();
  if (std::isinf(max_)) return only_real(max_);
  const Wide log_sum = std::log(sum_);
  // A merge rescales by an exp2 of 1 ulp, multiplies and adds. The rounding of the exponents,
  // weighted by each term's share, grows with the logarithm of the count.
  const size_t roundings = 4 * merge_depth(count_) + 4 * std::bit_width(count_) + 8;
  return Range::around(type, max_ + log_sum,
                       gamma(type, roundings) + gamma(type, 4) * (std::abs(max_) + log_sum));
}

void Moments::add(DType type, Values low, Values high) {
  if (low.empty()) return;
  const auto earlier = static_cast<Wide>(low_.count_);
  const Wide earlier_sum = low_.sum_.value();
  if (is_exact_ && low.data() != high.data()) high_ = low_;
  is_exact_ = is_exact_ && low.data() == high.data();
  low_.add(type, low);
  if (!is_exact_) high_.add(type, high);
  if (is_nan() || may_be_infinite()) return;
  for (size_t i = 0; i < low.size(); ++i) {
    least_ = std::min(least_, low[i].real());
    most_ = std::max(most_, high[i].real());
    if (is_exact_) continue;
    const Wide width = static_cast<Wide>(high[i].real()) - low[i].real();
    widths_ += width * width;
  }
  const auto count = static_cast<Wide>(low.size());
  const Wide mean = sum_of(type, low, std::identity()) / count;
  deviations_.add(sum_of(type, low, [mean](auto x) {
    x -= static_cast<decltype(x)>(mean);
    return x * x;
  }));
  if (earlier == 0) return;
  const Wide gap = mean - earlier_sum / earlier;
  deviations_.add(gap * gap * earlier * count / (earlier + count));
}

bool Moments::is_nan() const {
  const Specials& low = low_.specials_;
  return low.nan || low.plus_infinity || high().specials_.minus_infinity ||
         (low_.count_ == 0 && !low.infinity());
}

/// Each merge rounds a mean, and a share of the distance between two.
Range Moments::center(DType type) const {
  if (is_nan()) return Range::only_nan();
  if (may_be_infinite()) return Range::anything(type);
  if (least_ == most_) return Range::around(type, least_, 0);
  const size_t depth = merge_depth(low_.count_);
  const auto mean_of = [&](const Sum& values) {
    const auto count = static_cast<Wide>(values.count_);
    return Range::around(type, values.sum_.value() / count,
                         gamma(type, depth + 4) * values.magnitudes_.value() / count +
                             gamma(type, 4 * depth) * (Wide{most_} - least_) +
                             static_cast<Wide>(depth) * format_of(type).min_denormal());
  };
  return within_range(type, hull(type, mean_of(low_), mean_of(high())));
}

/// By the bound of Chan, Golub and LeVeque for updating methods.
Estimate Moments::squared_deviations(DType type) const {
  if (low_.count_ == 1 || least_ == most_) return {0, 0};
  const Wide deviations = deviations_.value();
  const Wide sum = low_.sum_.value();
  const Wide squares = deviations + sum * sum / static_cast<Wide>(low_.count_);
  const Wide relative = gamma(type, 2 * merge_depth(low_.count_) + 8);
  // Moving the values by a vector moves the root of the result by no more than its length.
  const Wide shift = relative * std::sqrt(squares) + std::sqrt(widths_);
  const Wide error = relative * deviations + shift * (2 * std::sqrt(deviations) + shift);
  return {std::max<Wide>(deviations - error, 0), deviations + error};
}

/// With `eps`, its root.
Range Moments::spread(DType type, double correction, std::optional<double> eps) const {
  if (is_nan()) return Range::only_nan();
  if (may_be_infinite()) return {Number::of_real(0), highest(type), true};
  if (std::isnan(eps.value_or(0))) return Range::only_nan();
  const double count = round_to(type, static_cast<Wide>(low_.count_));
  const double divisor = round_to(type, std::max(count - round_to(type, correction), 0.0));
  const Estimate deviations = squared_deviations(type);
  if (divisor == 0) {
    if (deviations.most == 0) return Range::only_nan();
    return {highest(type), highest(type), deviations.least == 0 || eps == -kInfinity};
  }
  const Estimate variance{deviations.least / divisor, deviations.most / divisor};
  return eps ? root_with(type, variance, *eps, correction == 0)
             : variance.rounded(type, gamma(type, 2));
}

}  // namespace foldsmith::tally
