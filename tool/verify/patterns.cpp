#include "tool/verify/patterns.h"

#include <algorithm>
#include <array>

#include "tool/ir/segments.h"
#include "tool/verify/roles.h"
#include "tool/verify/scalars.h"
#include "tool/verify/thresholds.h"

namespace foldsmith::verify {
namespace {

using enum Pattern;

std::vector<Pattern> most_telling(const Stage& stage) {
  if (!stage.has_state()) return {};
  const OpInfo& op = info_of(stage.op);
  if (op.reducer == Reducer::kCustom) return {kSpikes, kUniform, kSigns};
  if (op.yield == Yield::kCount || op.reducer == Reducer::kBitXor) return {kUniform};
  if (op.reducer == Reducer::kMoments) return {kSpikes, kOffset, kScaled, kLevel};
  if (op.term == Term::kSquare || op.op == Op::kMean) return {kBalanced, kSpikes, kScaled};
  if (op.reducer == Reducer::kProduct) return {kSigns};
  if (op.reducer == Reducer::kBitAnd) return {kHoles};
  if (op.reducer == Reducer::kMin || op.reducer == Reducer::kArgMin) return {kHoles, kSpikes};
  const bool adds = info_of(op.reducer).rounds && !info_of(op.reducer).calls_exp;
  return adds ? std::vector{kBalanced, kSpikes} : std::vector{kSpikes};
}

/// Whether more decides a result than one op over the inputs of a whole row.
bool is_staged(const Kernel& kernel) {
  return has_segments(kernel) || std::ranges::any_of(kernel.stages, [](const Stage& stage) {
           const auto reads_stage = [](const Expr* expr) { return any_node(*expr, is_reference); };
           return stage.is_per_element() || stage.ranks() || stage.where ||
                  std::ranges::any_of(stage.element_expressions(), reads_stage);
         });
}

int draws_of(const Kernel& kernel, Pattern pattern) {
  switch (pattern) {
    case kOffset:
      return 2;
    case kScaled:
    case kAwkward:
      return 3;
    case kThresholds:
      return kThresholdRows;
    case kScalars:
      return static_cast<int>(scalar_trials(kernel).size());
    default:
      return has_rare_values(pattern) ? kLateDraw + 1 : 1;
  }
}

}  // namespace

std::string_view name_of(Pattern pattern) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"uniform", "positive", "balanced", "spikes", "holes", "signs", "offset", "awkward",
       "constant", "level", "scaled", "peaks", "voids", "spread", "thresholds", "scalars",
       "mixed"});
  return kNames[static_cast<size_t>(pattern)];
}

bool has_rare_values(Pattern pattern) {
  return std::ranges::count(std::array{kSpikes, kHoles, kSigns, kAwkward, kPeaks, kSpread},
                            pattern) > 0;
}

std::vector<Pattern> patterns_for(const Kernel& kernel) {
  std::vector<Pattern> patterns;
  const auto add = [&](const std::vector<Pattern>& more) {
    for (const Pattern pattern : more) {
      if (std::ranges::count(patterns, pattern) == 0) patterns.push_back(pattern);
    }
  };
  // Order, and then ties.
  const auto orders = [](const Stage& stage) { return stage.has_op() && has_order(stage.op); };
  if (std::ranges::any_of(kernel.stages, orders)) add({kSpread, kSpikes});
  if (is_staged(kernel)) {
    using enum ExprKind;
    add({kPeaks});
    if (takes_any_value(kernel) && uses(kernel, {kExp, kExp2, kIsNan, kIsInf, kIsFinite}))
      add({kVoids});
    add({kBalanced});
  }
  for (const Stage& stage : kernel.stages) add(most_telling(stage));
  if (has_thresholds(kernel)) add({kThresholds});
  add({kUniform, kPositive});
  if (takes_any_value(kernel)) add({kAwkward, kConstant, kOffset, kScaled});
  if (!scalar_trials(kernel).empty()) add({kScalars});
  // Exact sums would give the same bits in any order.
  if (kernel.portable) std::iter_swap(patterns.begin() + 1, std::ranges::find(patterns, kUniform));
  return patterns;
}

std::vector<Data> all_data_for(const Kernel& kernel) {
  std::vector<Data> all;
  for (const Pattern pattern : patterns_for(kernel)) {
    const int draws = draws_of(kernel, pattern);
    for (int draw = 0; draw < draws; ++draw) all.push_back({pattern, draw});
  }
  std::ranges::stable_sort(all, {}, &Data::draw);
  return all;
}

}  // namespace foldsmith::verify
