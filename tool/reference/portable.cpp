#include "tool/reference/portable.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <stdexcept>
#include <vector>

namespace foldsmith {
namespace {

using Values = std::span<const Number>;

struct Row {
  Values values;
  Values kept;  ///< Empty if all are.

  bool keeps(const Number& value) const {
    return kept.empty() || kept[&value - values.data()].bits != 0;
  }
  size_t count() const { return values.size() - std::ranges::count(kept, Number{0}); }
};

constexpr size_t kChunk = 65536;
constexpr size_t kStrands = 256;

size_t slot_count(size_t count) {
  return 4 * (count > 16384 ? 256 : std::min<size_t>(32, std::bit_ceil((count + 15) / 16)));
}

/// A balanced tree of neighbours. Only states at the end are ever absent.
template <typename State, typename Combine>
State combine_neighbours(std::vector<State>& states, Combine combine) {
  for (size_t step = 1; step < states.size(); step *= 2) {
    for (size_t i = 0; i + step < states.size(); i += 2 * step) {
      states[i] = combine(states[i], states[i + step]);
    }
  }
  return states.front();
}

template <typename State, typename Combine>
void accumulate(std::vector<State>& states, size_t place, State state, Combine combine) {
  if (place == states.size()) {
    states.push_back(state);
  } else {
    states[place] = combine(states[place], state);
  }
}

template <typename Lift, typename Combine>
auto reduce_chunk(Values chunk, size_t width, Lift lift, Combine combine) {
  const auto pair_at = [&](size_t i) {
    return i + width < chunk.size() ? combine(lift(chunk[i]), lift(chunk[i + width]))
                                    : lift(chunk[i]);
  };
  std::vector<decltype(lift(chunk[0]))> slots;
  slots.reserve(width);
  for (size_t round = 0; round < chunk.size(); round += 4 * width) {
    for (size_t slot = 0; slot < width && round + slot < chunk.size(); ++slot) {
      const size_t i = round + slot;
      const bool has_second_pair = i + 2 * width < chunk.size();
      accumulate(slots, slot,
                 has_second_pair ? combine(pair_at(i), pair_at(i + 2 * width)) : pair_at(i),
                 combine);
    }
  }
  return combine_neighbours(slots, combine);
}

template <typename State, typename Lift, typename Combine>
State reduce_all(Values values, State empty, Lift lift, Combine combine) {
  if (values.empty()) return empty;
  std::vector<State> strands;
  for (size_t first = 0; first < values.size(); first += kChunk) {
    const Values chunk = values.subspan(first, std::min(kChunk, values.size() - first));
    accumulate(strands, first / kChunk % kStrands,
               reduce_chunk(chunk, slot_count(values.size()), lift, combine), combine);
  }
  return combine_neighbours(strands, combine);
}

/// An element that is left out is an absent operand in its own place.
template <typename State, typename Lift, typename Combine>
State reduce_in_order(const Row& row, State empty, Lift lift, Combine combine) {
  if (row.kept.empty()) return reduce_all(row.values, empty, lift, combine);
  using Maybe = std::optional<State>;
  return reduce_all(
             row.values, Maybe(),
             [&](const Number& value) { return row.keeps(value) ? Maybe(lift(value)) : Maybe(); },
             [&](Maybe a, Maybe b) { return a && b ? Maybe(combine(*a, *b))
                                            : a    ? a
                                                   : b; })
      .value_or(empty);
}

template <typename T, typename Term>
T sum(const Row& row, Term term) {
  const auto lift = [term](Number x) { return term(static_cast<T>(x.real())); };
  return reduce_in_order(row, T{0}, lift, std::plus()) + T{0};
}

/// Takes back a result that only rounding has taken to infinity.
template <typename T>
T at_most_greatest(long double value) {
  const long double most = std::numeric_limits<T>::max();
  return static_cast<T>(std::isfinite(value) ? std::clamp(value, -most, most) : value);
}

/// Its sum has the digits of T, and no greatest exponent.
template <typename T>
T mean(const Row& row) {
  const auto count = static_cast<T>(row.count());
  if (const T plain = sum<T>(row, std::identity()); std::isfinite(plain)) return plain / count;
  const auto unit_for = [](long double size) {
    return size < std::numeric_limits<T>::max() / 4 ? 1.0L : 0x1p64L;
  };
  const auto add = [&](long double a, long double b) {
    const long double unit = unit_for(std::max(std::abs(a), std::abs(b)));
    return (static_cast<T>(a / unit) + static_cast<T>(b / unit)) * unit;
  };
  const long double total =
      reduce_in_order(row, 0.0L, [](Number x) -> long double { return x.real(); }, add) + 0;
  const long double unit = unit_for(std::abs(total));
  return at_most_greatest<T>(static_cast<T>(total / unit) / count * unit);
}

template <typename T>
struct Spread {
  T count;
  T mean;
  T squares;
};

/// The squares that the op adds up, of the terms as `scale` gives them.
template <typename T, typename Scale>
Spread<T> add_squares(const Row& row, Op op, Scale scale) {
  if (op == Op::kNorm2 || op == Op::kRms) {
    return {0, 0, sum<T>(row, [&](T x) { return scale(x) * scale(x); })};
  }
  const auto lift = [&](Number value) {
    const T x = scale(static_cast<T>(value.real()));
    return Spread<T>{1, x, x - x};  // NOLINT(misc-redundant-expression): NaN unless x is finite.
  };
  const auto combine = [](Spread<T> a, Spread<T> b) {
    const T count = a.count + b.count;
    const T share = b.count / count;
    const T gap = b.mean - a.mean;
    return Spread<T>{count, a.mean + gap * share,
                     (a.squares + b.squares) + (gap * (a.count * share)) * gap};
  };
  return reduce_in_order(row, Spread<T>{0, 0, NAN}, lift, combine);
}

/// norm2, rms, center, var or std.
template <typename T>
T from_squares(const Stage& stage, const Row& row, T eps) {
  constexpr bool kIsF32 = sizeof(T) == 4;
  constexpr T kLeastNormal = std::numeric_limits<T>::min();
  const Op op = stage.op;
  const auto count = static_cast<T>(op == Op::kNorm2 ? row.values.size() : row.count());
  const T divisor = std::max(count - static_cast<T>(stage.correction), T{0});
  Spread<T> total = add_squares<T>(row, op, std::identity());
  int shift = 0;
  if (!std::isfinite(total.squares)) {
    shift = kIsF32 ? 96 : 600;
    total = add_squares<T>(row, op, [=](T x) {
      return std::abs(x) < (kIsF32 ? 0x1p30 : 0x1p400) ? 0 : std::ldexp(x, -shift);
    });
  } else if (total.squares < divisor * kLeastNormal && eps < kLeastNormal && op != Op::kCenter) {
    shift = kIsF32 ? -96 : -600;
    total = add_squares<T>(row, op, [=](T x) {
      return std::abs(x) < (kIsF32 ? 0x1p-16 : 0x1p-400) ? std::ldexp(x, -shift) : 0;
    });
  }
  if (op == Op::kNorm2) return std::ldexp(std::sqrt(total.squares), shift);
  if (op == Op::kVar) return std::ldexp(total.squares / divisor, 2 * shift);
  const T scaled = op == Op::kCenter
                       ? total.mean + total.squares * -T{0}
                       : std::sqrt(total.squares / divisor + std::ldexp(eps, -2 * shift));
  const long double result = std::ldexp(static_cast<long double>(scaled), shift);
  return stage.correction == 0 ? at_most_greatest<T>(result) : static_cast<T>(result);
}

/// min, max or absmax, which here tell the zeros apart.
Number extreme(const Row& row, Op op) {
  Number best = Number::of_real(op == Op::kMin ? HUGE_VAL : -HUGE_VAL);
  for (const Number& given : row.values) {
    if (!row.keeps(given)) continue;
    if (std::isnan(given.real())) return given;
    const Number value = op == Op::kAbsMax ? Number::of_real(std::abs(given.real())) : given;
    if (precedes(DType::kF64, value, best) == (op == Op::kMin)) best = value;
  }
  return best;
}

template <typename T>
std::optional<Number> reduce_floats(const Stage& stage, const Row& row, double eps) {
  switch (stage.op) {
    case Op::kSum:
      return Number::of_real(sum<T>(row, std::identity()));
    case Op::kMean:
      return Number::of_real(mean<T>(row));
    case Op::kNorm1:
      return Number::of_real(sum<T>(row, [](T x) { return std::abs(x); }));
    case Op::kProd:
      return Number::of_real(reduce_in_order(
          row, T{1}, [](Number x) { return static_cast<T>(x.real()); }, std::multiplies()));
    case Op::kNorm2:
    case Op::kRms:
    case Op::kCenter:
    case Op::kVar:
    case Op::kStd:
      return Number::of_real(from_squares(stage, row, static_cast<T>(eps)));
    case Op::kMin:
    case Op::kMax:
    case Op::kAbsMax:
      return extreme(row, stage.op);
    default:
      if (selects(stage.op)) return std::nullopt;
      throw std::logic_error("the reference lacks an op's portable order");
  }
}

}  // namespace

std::optional<Number> portable_reduction(const Stage& stage, Values terms, Values kept,
                                         double eps) {
  if (stage.acc_dtype == DType::kF32) return reduce_floats<float>(stage, {terms, kept}, eps);
  if (stage.acc_dtype == DType::kF64) return reduce_floats<double>(stage, {terms, kept}, eps);
  return std::nullopt;
}

}  // namespace foldsmith
