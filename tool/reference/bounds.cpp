#include "tool/reference/bounds.h"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <vector>

namespace foldsmith {
namespace {

using tally::Values;
using tally::Wide;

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

/// A tally of the terms' low ends, and one of their high ends, for an op that never falls when a
/// term rises.
template <typename Tally>
class Ends {
 public:
  void add(DType type, const Terms& terms) {
    if (!terms.is_exact() && !high_) high_ = low_;
    low_.add(type, terms.low);
    if (high_) high_->add(type, terms.high);
  }

  template <typename Member, typename... Arguments>
  Range operator()(Member bound, DType type, const Arguments&... arguments) const {
    const Range least = (low_.*bound)(type, arguments...);
    return high_ ? hull(type, least, (*high_.*bound)(type, arguments...)) : least;
  }

  /// In a sum, one term may reach an infinity and another the opposite one.
  Range with_opposites(Range range) const {
    range.or_nan |= high_ && range.low.real() == -HUGE_VAL && range.high.real() == HUGE_VAL;
    return range;
  }

 private:
  Tally low_;
  std::optional<Tally> high_;
};

template <typename Better>
class Extreme {
 public:
  void add(DType type, Values values) {
    if (values.empty()) return;
    const Number own = values[first_best(type, values, Better())];
    const std::array pair{best_.value_or(own), own};
    best_ = pair[first_best(type, pair, Better())];
  }

  Range bound(DType type) const {
    const Number best = best_.value_or(Number{1});  // Only `all` is asked about no terms.
    return is_float(type) && best.real() == 0 ? Range::around(type, 0, 0) : Range::only(best);
  }

 private:
  std::optional<Number> best_;
};

/// The places of the terms that may be the best.
template <typename Better>
class Contest {
 public:
  void add(DType type, Values at_worst, Values at_best, size_t first) {
    Field own{winners(type, at_worst, at_best, Better())};
    const bool is_exact = at_worst.data() == at_best.data();
    own.sure = at_worst[is_exact ? own.places.low.bits : first_best(type, at_worst, Better())];
    own.possible = is_exact ? own.sure : at_best[first_best(type, at_best, Better())];
    own.places = {{own.places.low.bits + first}, {own.places.high.bits + first}};
    if (field_) {
      own = first < field_->places.low.bits ? meet(type, own, *field_) : meet(type, *field_, own);
    }
    field_ = own;
  }

  Range bound() const { return field_.value_or(Field{}).places; }

 private:
  struct Field {
    Range places;
    Number sure;      ///< The winner is at least this good,
    Number possible;  ///< and at most this.
  };

  static Field meet(DType type, const Field& earlier, const Field& later) {
    const auto first_wins = [&](Number a, Number b) {
      return first_best(type, std::array{a, b}, Better()) == 0;
    };
    if (first_wins(earlier.sure, later.possible)) return earlier;
    if (!first_wins(earlier.possible, later.sure)) return later;
    return {{earlier.places.low, later.places.high},
            first_wins(earlier.sure, later.sure) ? earlier.sure : later.sure,
            first_wins(earlier.possible, later.possible) ? earlier.possible : later.possible};
  }

  std::optional<Field> field_;
};

// Each of these gives a RunningBound. Its two functions share one state.

template <typename State, typename Add, typename Result>
RunningBound running(State start, Add add, Result result) {
  auto state = std::make_shared<State>(std::move(start));
  return {[state, add](const Terms& terms, size_t first) { add(*state, terms, first); },
          [state, result] { return result(*state); }};
}

template <typename Tally, typename Member, typename... Arguments>
RunningBound of_ends(DType type, Member bound, Arguments... arguments) {
  return running(
      Ends<Tally>(), [=](auto& ends, const Terms& terms, size_t) { ends.add(type, terms); },
      [=](const auto& ends) { return ends(bound, type, arguments...); });
}

template <typename Better>
RunningBound extreme(DType type) {
  return of_ends<Extreme<Better>>(type, &Extreme<Better>::bound);
}

RunningBound of_magnitudes(DType type, RunningBound bound) {
  bound.add = [type, add = std::move(bound.add)](const Terms& terms, size_t first) {
    add(Magnitudes(type, terms).terms(), first);
  };
  return bound;
}

template <typename Better>
RunningBound contest(DType type, bool takes_greatest) {
  const auto add = [=](Contest<Better>& state, const Terms& terms, size_t first) {
    state.add(type, takes_greatest ? terms.low : terms.high,
              takes_greatest ? terms.high : terms.low, first);
  };
  return running(Contest<Better>(), add, [](const auto& state) { return state.bound(); });
}

/// An op on integers. With `grows`, it rises with each term for as long as it does not wrap.
template <typename Combine>
RunningBound of_bits(DType type, uint64_t identity, Combine combine, bool grows = false) {
  struct State {
    uint64_t bits;
    Wide width = 0;
  };
  const auto add = [=](State& state, const Terms& terms, size_t) {
    uint64_t bits = state.bits;
    for (const Number value : terms.low) bits = combine(bits, value.bits);
    state.bits = bits;
    for (size_t i = 0; !terms.is_exact() && i < terms.low.size(); ++i) {
      state.width += static_cast<Wide>(terms.high[i].bits - terms.low[i].bits);
    }
  };
  return running(State{identity}, add, [=](const State& state) {
    Range range = Range::only(convert(Number{state.bits}, DType::kU64, type));
    const uint64_t room = grows ? highest(type).bits - range.low.bits : 0;
    if (state.width > static_cast<Wide>(room)) return Range::anything(type);
    range.high.bits += static_cast<uint64_t>(state.width);
    return range;
  });
}

RunningBound sum(DType type) {
  if (!is_float(type)) return of_bits(type, 0, std::plus(), /*grows=*/true);
  return running(
      Ends<tally::Sum>(), [=](auto& ends, const Terms& terms, size_t) { ends.add(type, terms); },
      [=](const auto& ends) { return ends.with_opposites(ends(&tally::Sum::bound, type)); });
}

RunningBound mean(DType type) {
  struct State {
    Ends<tally::Sum> ends;
    size_t count = 0;
  };
  const auto add = [=](State& state, const Terms& terms, size_t) {
    state.ends.add(type, terms);
    state.count += terms.low.size();
  };
  return running(State(), add, [=](const State& state) {
    return state.ends.with_opposites(
        state.ends(&tally::Sum::mean, type, Range::only({state.count})));
  });
}

RunningBound float_product(DType type) {
  struct State {
    Ends<tally::Product> magnitudes;
    bool is_negative = false;
    bool has_either_sign = false;
  };
  const auto add = [=](State& state, const Terms& terms, size_t) {
    state.magnitudes.add(type, Magnitudes(type, terms).terms());
    for (size_t i = 0; i < terms.low.size(); ++i) {
      const bool sign = std::signbit(terms.low[i].real());
      state.has_either_sign |= sign != std::signbit(terms.high[i].real());
      state.is_negative = state.is_negative != sign;
    }
  };
  return running(State(), add, [=](const State& state) {
    const Range magnitude = state.magnitudes(&tally::Product::bound, type);
    const Range negated = apply(ExprKind::kNegate, type, magnitude);
    if (state.has_either_sign) return hull(type, negated, magnitude);
    return state.is_negative ? negated : magnitude;
  });
}

RunningBound moments(const Stage& stage, double eps) {
  const DType type = stage.acc_dtype;
  return running(
      tally::Moments(),
      [=](auto& state, const Terms& terms, size_t) { state.add(type, terms.low, terms.high); },
      [=, op = stage.op, correction = stage.correction](const auto& state) {
        if (op == Op::kCenter) return state.center(type);
        return op == Op::kVar ? state.variance(type, correction)
                              : state.deviation(type, correction, eps);
      });
}

}  // namespace

Range bound_mean(DType type, const Terms& terms, const Range& count) {
  Ends<tally::Sum> ends;
  ends.add(type, terms);
  return ends.with_opposites(ends(&tally::Sum::mean, type, count));
}

RunningBound running_bound(const Stage& stage, double eps) {
  const DType type = stage.acc_dtype;
  switch (stage.op) {
    case Op::kSum:
      return sum(type);
    case Op::kCountNonzero:
      return sum(DType::kI64);
    case Op::kAny: {
      const RunningBound count = sum(DType::kI64);
      return {count.add, [=] { return convert(count.result(), DType::kI64, DType::kBool); }};
    }
    case Op::kMean:
      return mean(type);
    case Op::kCenter:
    case Op::kVar:
    case Op::kStd:
      return moments(stage, eps);
    case Op::kNorm1:
      return of_magnitudes(type, sum(type));
    case Op::kNorm2:
      return of_magnitudes(type, of_ends<tally::Squares>(type, &tally::Squares::norm));
    case Op::kRms:
      return of_magnitudes(type, of_ends<tally::Squares>(type, &tally::Squares::root_mean, eps));
    case Op::kProd:
      return is_float(type) ? float_product(type) : of_bits(type, 1, std::multiplies());
    case Op::kAll:
    case Op::kMin:
      return extreme<std::less<>>(type);
    case Op::kMax:
      return extreme<std::greater<>>(type);
    case Op::kAbsMax:
      return of_magnitudes(type, extreme<std::greater<>>(stage.result_type));
    case Op::kArgMin:
      return contest<std::less<>>(type, /*takes_greatest=*/false);
    case Op::kArgMax:
      return contest<std::greater<>>(type, /*takes_greatest=*/true);
    case Op::kLogSumExp:
      return of_ends<tally::Exponentials>(type, &tally::Exponentials::bound);
    case Op::kBitAnd:
      return of_bits(type, UINT64_MAX, std::bit_and());
    case Op::kBitOr:
      return of_bits(type, 0, std::bit_or());
    case Op::kBitXor:
      return of_bits(type, 0, std::bit_xor());
    default:
      throw std::logic_error("not a built-in reduction");
  }
}

Range bound_reduction(const Stage& stage, const Terms& terms, double eps) {
  const RunningBound bound = running_bound(stage, eps);
  bound.add(terms, 0);
  return bound.result();
}

}  // namespace foldsmith
