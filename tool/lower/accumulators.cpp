#include "tool/lower/accumulators.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "tool/ir/operation.h"
#include "tool/lower/magnitudes.h"

namespace foldsmith {
namespace {

constexpr int kCostOfExpInF64 = 60;

Expr cast(const Expr& value, DType type) {
  return value.type == type ? value : Expr{ExprKind::kCast, type, {value}};
}

Expr magnitude(const Expr& value) {
  return is_unsigned(value.type) ? value : Expr{ExprKind::kAbs, value.type, {value}};
}

/// A widened value of 16 bits or fewer as an i32, in which sums are far cheaper than in i64 or f64
/// and just as exact.
Expr narrowed(const Expr& map) {
  if (map.kind != ExprKind::kCast || size_of(map.type) != 8) return map;
  const Expr& value = map.operands.front();
  const bool small = !is_float(value.type) && size_of(value.type) <= 2;
  const bool keeps_value = !(is_signed(value.type) && is_unsigned(map.type));
  return small && keeps_value ? cast(value, DType::kI32) : map;
}

Expr term_of(const Stage& stage, bool portable) {
  const Expr& map = stage.map;
  switch (info_of(stage.op).term) {
    case Term::kMagnitude:
      return magnitude(map);
    case Term::kSquare:
      return {ExprKind::kMultiply, map.type, {map, map}};
    case Term::kValue:
      break;
  }
  const bool any_order = !(portable && is_float(map.type));
  return info_of(stage.op).reducer == Reducer::kSum && any_order ? narrowed(map) : map;
}

/// The reducer that scales its values, where their type does not rule out the need.
std::optional<Reducer> whole_range_reducer(const Stage& stage, bool portable) {
  using enum Reducer;
  const OpInfo& op = info_of(stage.op);
  if (stage.op == Op::kMean && !has_modest_terms(stage.map))
    return portable ? kPortableMean : kMean;
  if ((op.reducer != kMoments && op.term != Term::kSquare) || is_moderate(stage.map)) return {};
  if (op.reducer == kMoments) return portable ? kScaledPortableMoments : kScaledMoments;
  return portable ? kPortableSquares : kNorm;
}

Accumulator lower(const Stage& stage, int index, bool portable, DType counter) {
  const Reducer reducer = info_of(stage.op).reducer;
  if (!stage.folds() || stage.is_custom()) {
    return {.reducer = Reducer::kCustom, .custom_stage = index};
  }
  if (is_top_k(stage.op)) {
    return {.reducer = Reducer::kLeaders,
            .type = stage.acc_dtype,
            .map = stage.map,
            .ranks = stage.ranking.k};
  }
  if (yields(stage.op, Yield::kCount)) return {reducer, counter, cast(stage.map, DType::kI32)};
  if (yields(stage.op, Yield::kTruth)) return {reducer, DType::kU32, cast(stage.map, DType::kU32)};
  if (const std::optional<Reducer> wide = whole_range_reducer(stage, portable)) {
    return {*wide, stage.acc_dtype, stage.map};
  }
  if (reducer == Reducer::kMoments && portable) {
    return {Reducer::kPortableMoments, stage.acc_dtype, stage.map};
  }
  const Expr term = term_of(stage, portable);
  if (!yields(stage.op, Yield::kMagnitude)) return {reducer, stage.acc_dtype, term};
  return {reducer, stage.result_type, cast(term, stage.result_type)};
}

/// A state may hold another's result too. An arg op's extreme is the first zero of either sign,
/// though, where a portable min or max promises which.
void share_states(std::vector<Accumulator>& wanted) {
  using enum Reducer;
  constexpr std::pair<Reducer, Reducer> kHeldBy[] = {
      {kMin, kArgMin}, {kMax, kArgMax}, {kSum, kMean}};
  for (Accumulator& accumulator : wanted) {
    for (const auto& [own, other] : kHeldBy) {
      Accumulator holder = accumulator;
      holder.reducer = other;
      if (accumulator.reducer == own && std::ranges::count(wanted, holder) != 0)
        accumulator = holder;
    }
  }
}

/// The value that leaves the reducer's state as it is, if there is one.
std::optional<Expr> neutral_value(Reducer reducer, DType type) {
  using enum Reducer;
  const auto greatest =
      static_cast<int64_t>(~uint64_t{0} >> (64 - 8 * size_of(type) + (is_signed(type) ? 1 : 0)));
  const auto literal = [&](double real, int64_t integer) {
    return is_float(type) ? Expr{.type = type, .real = real}
                          : Expr{.type = type, .integer = integer};
  };
  if (info_of(reducer).adds || reducer == kBitOr || reducer == kBitXor || reducer == kLeaders)
    return literal(0, 0);
  if (reducer == kProduct) return literal(1, 1);
  if (reducer == kBitAnd) return literal(0, is_signed(type) ? -1 : greatest);
  if (reducer == kMin) return literal(HUGE_VAL, greatest);
  if (reducer == kMax || reducer == kLogSumExp)
    return literal(-HUGE_VAL, is_signed(type) ? ~greatest : 0);
  return std::nullopt;
}

/// A mask then costs one choice an element, and its reducer need not know of it.
void move_mask_into_map(Accumulator& accumulator) {
  const DType type = accumulator.map.type;
  const std::optional<Expr> neutral = neutral_value(accumulator.reducer, type);
  if (!accumulator.where || !neutral) return;
  // To count what a mask keeps is to add up the mask, as a mean beside it does.
  if (accumulator.reducer == Reducer::kSum && accumulator.map == cast({.integer = 1}, type)) {
    accumulator.map = cast(*std::exchange(accumulator.where, std::nullopt), type);
    return;
  }
  accumulator.map = {ExprKind::kSelect, type, {*accumulator.where, accumulator.map, *neutral}};
  accumulator.where.reset();
}

/// To fold a held row again, when that is needed, costs less than to take care in every step.
void leave_care_to_trials(Accumulator& accumulator) {
  using enum Reducer;
  Reducer& reducer = accumulator.reducer;
  if (reducer == kMean) reducer = kTriedMean;
  if (reducer == kNorm || reducer == kPortableSquares) reducer = kTriedNorm;
  if (reducer == kScaledPortableMoments) reducer = kTriedKeptMoments;
  if (reducer == kMoments || reducer == kScaledMoments) {
    reducer = accumulator.where ? kTriedKeptMoments : kTriedMoments;
  }
}

void find_eps(const Kernel& kernel, Workload& workload) {
  for (int i = 0; i < std::ssize(workload.accumulators); ++i) {
    std::vector<std::optional<Expr>> added;
    for (size_t place = 0; place < kernel.stages.size(); ++place) {
      const Stage& stage = kernel.stages[place];
      if (workload.accumulator_of[place] == i && stage.op != Op::kCenter)
        added.push_back(stage.eps);
    }
    Accumulator& accumulator = workload.accumulators[i];
    const bool takes_eps = info_of(accumulator.reducer).rescales ||
                           accumulator.reducer == Reducer::kTriedNorm ||
                           (accumulator.reducer == Reducer::kTriedKeptMoments && kernel.portable);
    if (takes_eps && !added.empty() &&
        std::ranges::count(added, added.front()) == std::ssize(added)) {
      accumulator.eps = added.front();
    }
  }
}

bool uses_index(const Expr& expr) {
  return expr.kind == ExprKind::kIndex || std::ranges::any_of(expr.operands, uses_index);
}

int instructions_of(Cost cost, DType type) {
  switch (cost) {
    case Cost::kNewton:
      return 12;
    case Cost::kLongDivision:
      return 64;
    case Cost::kPhilox:
      return 32;
    case Cost::kInline:
      return type == DType::kF32 ? 10 : 8 * size_of(type);
    case Cost::kLibrary:
      return 8 * size_of(type);
    case Cost::kOne:
      break;
  }
  return 1;
}

void count_custom(const Stage& stage, Workload& workload) {
  for (const StateField& field : stage.state) {
    workload.state_bytes += std::max(4, size_of(field.dtype));
    workload.maps_use_index |= uses_index(field.map);
    workload.rounds |= is_float(field.dtype);
    workload.cost += cost_of(field.map) + cost_of(field.combine);
  }
}

void count_built_in(const Accumulator& accumulator, Workload& workload) {
  const ReducerInfo& reducer = info_of(accumulator.reducer);
  workload.maps_use_index |= uses_index(accumulator.map);
  workload.cost += cost_of(accumulator.map) + reducer.cost;
  if (reducer.calls_exp && accumulator.type == DType::kF64) workload.cost += kCostOfExpInF64;
  workload.state_bytes += accumulator.ranks * reducer.values * size_of(accumulator.type);
  if (reducer.has_index) workload.state_bytes += size_of(workload.index_type);
  const int scaled_words = reducer.scaled_values * size_of(accumulator.type) / 4;
  for (int i = 0; i < scaled_words + (reducer.has_scale ? 1 : 0); ++i) {
    workload.scale_words.push_back(workload.state_bytes / 4);
    workload.state_bytes += 4;
  }
  workload.needs_index |= reducer.has_index;
  workload.rounds |= reducer.rounds && is_float(accumulator.type);
}

}  // namespace

int cost_of(const Expr& expr) {
  int cost = expr.operands.empty() ? 0 : 1;
  if (is_operation(expr)) cost = instructions_of(info_of(expr.kind).cost, expr.type);
  if (is_minifloat(expr.type)) cost = 4;
  if (expr.kind == ExprKind::kAt) cost = 12;
  for (const Expr& operand : expr.operands) cost += cost_of(operand);
  return cost;
}

Workload describe_workload(const Kernel& kernel, int64_t max_count, bool is_held) {
  Workload workload;
  // The greatest value of the type marks a state that has seen no element.
  if (max_count < std::numeric_limits<uint32_t>::max()) workload.index_type = DType::kU32;

  std::vector<Accumulator> wanted;
  for (const Stage& stage : kernel.stages) {
    wanted.push_back(
        lower(stage, static_cast<int>(wanted.size()), kernel.portable, workload.index_type));
    wanted.back().where = stage.where;
  }
  if (!kernel.portable) share_states(wanted);
  std::ranges::for_each(wanted, move_mask_into_map);
  if (is_held) std::ranges::for_each(wanted, leave_care_to_trials);

  for (size_t i = 0; i < wanted.size(); ++i) {
    const Stage& stage = kernel.stages[i];
    const auto found = std::ranges::find(workload.accumulators, wanted[i]);
    const auto position = static_cast<int>(found - workload.accumulators.begin());
    workload.accumulator_of.push_back(stage.folds() ? position : -1);
    if (!stage.folds() || found != workload.accumulators.end()) continue;
    workload.accumulators.push_back(wanted[i]);
    if (stage.op == Op::kCustom) {
      count_custom(stage, workload);
    } else {
      count_built_in(wanted[i], workload);
    }
  }
  find_eps(kernel, workload);
  workload.needs_index |= workload.maps_use_index;
  return workload;
}

bool is_plain_byte(const Expr& map) {
  if (map.kind != ExprKind::kCast || map.type != DType::kI32) return false;
  const Expr& value = map.operands.front();
  return value.kind == ExprKind::kInput && value.slot == 0 &&
         (value.type == DType::kI8 || value.type == DType::kU8);
}

}  // namespace foldsmith
