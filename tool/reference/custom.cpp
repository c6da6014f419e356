#include "tool/reference/custom.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "tool/reference/evaluate.h"

namespace foldsmith {
namespace {

using enum ExprKind;

constexpr double kUnknown = HUGE_VAL;

/// The relative error of the roundings on the longest path through an expression.
double path_rounding(const Expr& expr) {
  double longest = 0;
  for (const Expr& operand : expr.operands) longest = std::max(longest, path_rounding(operand));
  if (!is_float(expr.type)) return longest;
  int roundings = 2 * allowed_ulps(expr.kind);
  for (const ExprKind kind :
       {kAdd, kSubtract, kMultiply, kDivide, kSqrt, kRsqrt, kRsqrt, kFma, kCast, kExact}) {
    roundings += expr.kind == kind ? 1 : 0;
  }
  return longest + roundings * format_of(expr.type).unit_roundoff();
}

Expr in_f64(Expr expr) {
  if (expr.type == DType::kF32) expr.type = DType::kF64;
  for (Expr& operand : expr.operands) operand = in_f64(std::move(operand));
  return expr;
}

bool reads(const Expr& expr, ExprKind side, size_t field) {
  return (expr.kind == side && expr.slot == static_cast<int>(field)) ||
         std::ranges::any_of(expr.operands,
                             [=](const Expr& operand) { return reads(operand, side, field); });
}

double distance(DType type, Number a, Number b) {
  if (a == b || (is_nan(type, a) && is_nan(type, b))) return 0;
  const double gap = std::abs(a.real() - b.real());
  return is_float(type) && !std::isnan(gap) ? gap : kUnknown;
}

/// What roundings of this relative size can do to a value, where it underflows or overflows too.
double rounding_error(const FloatFormat& format, double rounding, double value) {
  const double magnitude = std::abs(value);
  if (magnitude == 0 || !std::isfinite(magnitude)) return 0;
  return magnitude > format.max ? kUnknown : rounding * std::max(magnitude, format.min_normal());
}

/// The states at place(0) to place(count - 1).
template <typename Place>
States gather(const States& states, size_t count, Place place) {
  States result(states.size(), {std::vector<Number>(count), std::vector<double>(count)});
  for (size_t field = 0; field < states.size(); ++field) {
    for (size_t i = 0; i < count; ++i) {
      const size_t from = place(i);
      result[field].values[i] = states[field].values[from];
      result[field].errors[i] = states[field].errors[from];
    }
  }
  return result;
}

void append(States& states, const States& more) {
  for (size_t field = 0; field < states.size(); ++field) {
    std::ranges::copy(more[field].values, std::back_inserter(states[field].values));
    std::ranges::copy(more[field].errors, std::back_inserter(states[field].errors));
  }
}

size_t count_of(const States& states) { return states.front().values.size(); }

/// The values of a field, each moved by its error.
std::vector<Number> moved(DType type, const FieldEstimates& field, int direction) {
  std::vector<Number> values = field.values;
  for (size_t i = 0; i < values.size(); ++i) {
    if (field.errors[i] == 0) continue;
    values[i] = is_float(type) ? Number::of_real(values[i].real() + direction * field.errors[i])
                               : (direction < 0 ? lowest(type) : highest(type));
  }
  return values;
}

}  // namespace

CustomReducer::CustomReducer(const Stage& stage, std::span<const Number> scalars)
    : stage_(stage), scalars_(scalars) {
  for (const StateField& field : stage.state) {
    fields_.push_back(
        {&field, in_f64(field.combine), is_float(field.dtype) ? path_rounding(field.combine) : 0});
  }
}

States CustomReducer::lift(std::span<const Terms> fields, size_t depth) const {
  States states;
  for (size_t f = 0; f < fields.size(); ++f) {
    const Terms& terms = fields[f];
    const DType type = fields_[f].spec->dtype;
    const double rounding = static_cast<double>(depth) * fields_[f].rounding;
    std::vector<double> errors(terms.low.size());
    for (size_t i = 0; i < errors.size(); ++i) {
      errors[i] =
          distance(type, terms.low[i], terms.high[i]) +
          (rounding > 0 ? rounding_error(format_of(type), rounding, terms.low[i].real()) : 0);
    }
    states.push_back({{terms.low.begin(), terms.low.end()}, std::move(errors)});
  }
  return states;
}

void CustomReducer::leave_out(States& states, const Terms& kept) const {
  const States identity = identities(1);
  for (size_t field = 0; field < states.size(); ++field) {
    for (size_t i = 0; i < kept.low.size(); ++i) {
      if (kept.low[i].bits != 0) continue;
      states[field].values[i] = identity[field].values[0];
      states[field].errors[i] = kept.high[i].bits != 0 ? kUnknown : identity[field].errors[0];
    }
  }
}

States CustomReducer::identities(size_t count) const {
  States states;
  for (const Field& field : fields_) {
    const Range value = evaluate(
        field.spec->identity, [&](const Expr& leaf) { return Range::only(scalars_[leaf.slot]); });
    states.push_back({std::vector(count, value.low),
                      std::vector(count, distance(field.spec->dtype, value.low, value.high))});
  }
  return states;
}

std::vector<Number> CustomReducer::evaluate_field(const Field& field, const States& left,
                                                  const States& right) const {
  std::vector<Number> results(count_of(left));
  const auto leaves = [&](const Expr& leaf, size_t first, std::span<Number> values) {
    if (leaf.kind == kScalar) return std::fill(values.begin(), values.end(), scalars_[leaf.slot]);
    std::copy_n((leaf.kind == kLeft ? left : right)[leaf.slot].values.data() + first, values.size(),
                values.data());
  };
  evaluate(field.combine, leaves, results);
  return results;
}

States CustomReducer::combine(States left, States right) const {
  States results;
  for (const Field& field : fields_) {
    const DType type = field.spec->dtype;
    FieldEstimates result{evaluate_field(field, left, right), std::vector<double>(count_of(left))};
    for (size_t i = 0; field.rounding > 0 && i < result.values.size(); ++i) {
      result.errors[i] = rounding_error(format_of(type), field.rounding, result.values[i].real());
    }
    const auto add_effect_of = [&](FieldEstimates& operand, DType operand_type) {
      if (std::ranges::all_of(operand.errors, [](double error) { return error == 0; })) return;
      const auto moved_by = [&](int direction) {
        std::vector<Number> saved =
            std::exchange(operand.values, moved(operand_type, operand, direction));
        std::vector<Number> values = evaluate_field(field, left, right);
        operand.values = std::move(saved);
        return values;
      };
      const std::vector<Number> down = moved_by(-1);
      const std::vector<Number> up = moved_by(1);
      for (size_t i = 0; i < up.size(); ++i) {
        result.errors[i] += std::max(distance(type, down[i], result.values[i]),
                                     distance(type, up[i], result.values[i]));
      }
    };
    for (size_t f = 0; f < fields_.size(); ++f) {
      if (reads(field.combine, kLeft, f)) add_effect_of(left[f], fields_[f].spec->dtype);
      if (reads(field.combine, kRight, f)) add_effect_of(right[f], fields_[f].spec->dtype);
    }
    results.push_back(std::move(result));
  }
  return results;
}

States CustomReducer::reduce(States states, size_t rows, size_t count) const {
  if (count == 0) return identities(rows);
  // State i of each row goes to place i * rows + row, so that a level is a merge of two halves.
  if (rows > 1)
    states = gather(states, rows * count, [=](size_t i) { return i % rows * count + i / rows; });
  for (; count > 1; count -= count / 2) {
    const size_t half = count / 2 * rows;
    States merged = combine(gather(states, half, [](size_t i) { return i; }),
                            gather(states, half, [=](size_t i) { return half + i; }));
    append(merged, gather(states, count % 2 * rows, [=](size_t i) { return 2 * half + i; }));
    states = std::move(merged);
  }
  return states;
}

/// A kernel cuts a row into other stretches than we do, and the state of one may overflow where no
/// running state does. That may happen near any state of which four copies would overflow.
std::vector<bool> CustomReducer::find_explosive(const States& states) const {
  std::vector<bool> is_explosive(count_of(states));
  States copies = states;
  for (int doubling = 0; doubling < 2; ++doubling) {
    const States single = copies;
    for (size_t f = 0; f < fields_.size(); ++f)
      copies[f].values = evaluate_field(fields_[f], single, single);
  }
  for (size_t f = 0; f < fields_.size(); ++f) {
    const DType type = fields_[f].spec->dtype;
    for (size_t i = 0; is_float(type) && i < count_of(states); ++i) {
      if (std::isfinite(states[f].values[i].real()) &&
          std::abs(copies[f].values[i].real()) > format_of(type).max) {
        is_explosive[i] = true;
      }
    }
  }
  return is_explosive;
}

/// State i of each row is at i * rows + row, and stands for `span` steps. Pairs are merged and
/// scanned, which gives the odd places. Each row's `sure_steps` end before its first explosive
/// state.
States CustomReducer::accumulate(States states, size_t span, std::span<size_t> sure_steps) const {
  const size_t rows = sure_steps.size();
  const size_t count = count_of(states) / rows;
  const std::vector<bool> is_explosive = find_explosive(states);
  for (size_t i = 0; i < is_explosive.size(); ++i) {
    if (is_explosive[i]) sure_steps[i % rows] = std::min(sure_steps[i % rows], i / rows * span);
  }
  if (count < 2) return states;
  const auto alternate = [&](size_t first, size_t taken) {
    return gather(states, taken * rows,
                  [=](size_t i) { return (i / rows * 2 + first) * rows + i % rows; });
  };
  const size_t pairs = count / 2;
  const size_t later_evens = (count - 1) / 2;
  const States odd =
      accumulate(combine(alternate(0, pairs), alternate(1, pairs)), 2 * span, sure_steps);
  States all = alternate(0, 1);
  append(all, combine(gather(odd, later_evens * rows, std::identity()), alternate(2, later_evens)));
  append(all, odd);
  return gather(all, count * rows, [=](size_t i) {
    const size_t step = i / rows;
    return (step / 2 + step % 2 * (count - pairs)) * rows + i % rows;
  });
}

States CustomReducer::scan(const States& states, size_t count) const {
  const size_t size = count_of(states);
  if (size == 0) return states;
  const size_t rows = size / count;
  const auto turned = [&](size_t step) { return stage_.reverse ? count - 1 - step : step; };
  std::vector<size_t> sure_steps(rows, count);
  States through = accumulate(
      gather(states, size, [&](size_t i) { return i % rows * count + turned(i / rows); }), 1,
      sure_steps);
  for (FieldEstimates& field : through) {
    for (size_t i = 0; i < size; ++i) {
      if (i / rows >= sure_steps[i % rows]) field.errors[i] = kUnknown;
    }
  }
  States running = identities(stage_.exclusive ? rows : 0);
  append(running, through);
  return gather(running, size, [&](size_t i) { return turned(i % count) * rows + i / count; });
}

Range CustomReducer::range(const States& states, size_t field, size_t position) const {
  const DType type = fields_[field].spec->dtype;
  const Number value = states[field].values[position];
  const double error = states[field].errors[position];
  if (!std::isfinite(error)) return Range::anything(type);
  return is_float(type) && std::isfinite(value.real()) ? Range::around(type, value.real(), error)
                                                       : Range::only(value);
}

std::optional<size_t> CustomReducer::first_difference(const States& a, const States& b) const {
  for (size_t i = 0; i < count_of(a); ++i) {
    for (size_t f = 0; f < fields_.size(); ++f) {
      if (distance(fields_[f].spec->dtype, a[f].values[i], b[f].values[i]) >
          a[f].errors[i] + b[f].errors[i]) {
        return i;
      }
    }
  }
  return std::nullopt;
}

std::string CustomReducer::describe(const States& states, size_t position) const {
  std::string text;
  for (size_t f = 0; f < fields_.size(); ++f) {
    text += fmt::format("{}{} = {}", f == 0 ? "{" : ", ", fields_[f].spec->name,
                        to_string(fields_[f].spec->dtype, states[f].values[position]));
  }
  return text + "}";
}

std::optional<std::string> CustomReducer::find_broken_law(const States& singles) const {
  // A kernel merges single elements, partial results and identities, with no element used twice.
  const size_t count = count_of(singles) / 6;
  const auto sample = [&](size_t part) {
    const States first = gather(singles, count, [=](size_t i) { return part * count + i; });
    States states = first;
    append(states, combine(first, gather(singles, count,
                                         [=](size_t i) { return (part + 3) * count + i; })));
    return states;
  };
  const States a = sample(0);
  const States b = sample(1);
  const States c = sample(2);

  States any = a;
  append(any, identities(1));
  const States identity = identities(count_of(any));
  for (const States& merged : {combine(identity, any), combine(any, identity)}) {
    if (const auto i = first_difference(merged, any)) {
      return fmt::format("the identity {} is not one: combined with {} it gives {}",
                         describe(identity, *i), describe(any, *i), describe(merged, *i));
    }
  }
  const States ab = combine(a, b);
  const States ba = combine(b, a);
  if (const auto i = stage_.scans() ? std::nullopt : first_difference(ab, ba)) {
    return fmt::format(
        "the combine is not commutative: {} and {} give {}, but {} the other way round",
        describe(a, *i), describe(b, *i), describe(ab, *i), describe(ba, *i));
  }
  const States from_left = combine(ab, c);
  const States from_right = combine(a, combine(b, c));
  if (const auto i = first_difference(from_left, from_right)) {
    return fmt::format(
        "the combine is not associative: {}, {} and {} give {} from the left, but {} from the "
        "right",
        describe(a, *i), describe(b, *i), describe(c, *i), describe(from_left, *i),
        describe(from_right, *i));
  }
  return std::nullopt;
}

}  // namespace foldsmith
