#include "tool/emit/cases.h"

#include <fmt/format.h>

#include <algorithm>

#include "tool/ir/common.h"
#include "tool/lower/column_sums.h"
#include "tool/lower/widening.h"
#include "tool/support/error.h"
#include "tool/tiling/column_sums.h"
#include "tool/tiling/reach.h"

namespace foldsmith {
namespace {

/// The launches that have a case's values.
struct Guard {
  Guard(const Kernel& kernel, const CommonCase& values) {
    for (int i = 0; i < std::ssize(values); ++i) {
      const std::optional<int64_t> value = values[i];
      if (!value) continue;
      prefix += fmt::format("{}{}_{}{}_", prefix.empty() ? "at_" : "", kernel.dims[i].name,
                            *value < 0 ? "minus_" : "", std::abs(*value));
      condition = both(condition, equal(Formula::dim(i, kernel.dims[i]), *value));
    }
  }

  std::string prefix;
  Formula condition = 1;
};

/// To the widest load.
Formula aligned(const Formula& bytes) { return (bytes + 15) / 16 * 16; }

std::vector<Formula> lay_out(const std::vector<Operand>& scratch, const Kernel& kernel) {
  std::vector<Formula> starts = {0};
  for (const Operand& array : scratch) {
    Product bytes{size_of(array.dtype)};
    for (const OperandAxis& own : array.axes) bytes = bytes * product_of(own.extent, kernel);
    starts.push_back(starts.back() + aligned(formula_of(bytes, dim_formulas(kernel.dims))));
  }
  return starts;
}

[[noreturn]] void refuse(const Kernel& kernel, size_t limit, std::string_view what) {
  throw Error(
      fmt::format("{} needs more than the limit of {} {}; fix or bound some of its dims, or make "
                  "two kernels of it",
                  kernel.name, limit, what));
}

/// Plans a kernel's cases, and keeps their variants apart by phase.
class Joiner {
 public:
  Joiner(const Kernel& kernel, const Target& target, const Knobs& knobs, bool shortcuts,
         JoinedPlan& all)
      : kernel_(kernel), target_(target), knobs_(knobs), shortcuts_(shortcuts), all_(all) {}

  void run() {
    const Phases usual = phases_of(kernel_);
    const std::optional<SummingPhases> summing = with_column_sums(kernel_);
    const std::optional<Phases> wide = with_wide_folds(kernel_);
    choices_.resize(std::max(usual.phases.size(), summing ? summing->phases.size() : 0));
    if (choices_.size() > runtime::kMaxPhases) refuse(kernel_, runtime::kMaxPhases, "phases");
    for (const CommonCase& values : common_cases(kernel_)) {
      if (summing) add_summing(*summing, values);
      if (wide) add_wide(*wide, values);
      const Guard guard(kernel_, values);
      const std::vector<Formula> starts = lay_out(usual.scratch, kernel_);
      for (size_t phase = 0; phase < usual.phases.size(); ++phase) {
        Case own = case_of(usual, phase, values, guard.prefix);
        own.is_general = guard.prefix.empty();
        own.scratch_starts = starts;
        Plan plan = plan_kernel(own.computation.demands, target_, knobs_, shortcuts_);
        add(phase, std::move(own), std::move(plan), guard.condition);
      }
      skip_from(usual.phases.size(), guard.prefix, guard.condition);
    }
    for (std::vector<PlannedVariant>& variants : choices_) {
      drop_unreachable_variants(kernel_.dims, variants);
      all_.most_variants = std::max(all_.most_variants, variants.size());
      std::ranges::move(variants, std::back_inserter(all_.variants));
    }
  }

 private:
  std::string prefix_of(size_t phase, const std::string& start) const {
    return choices_.size() > 1 ? fmt::format("{}phase{}_", start, phase + 1) : start;
  }

  Case case_of(const Phases& all, size_t place, CommonCase values, const std::string& start) const {
    const Phase& phase = all.phases[place];
    values.resize(phase.kernel.dims.size());
    Case own{.prefix = prefix_of(place, start),
             .phase = phase,
             .computation = Computation(specialised(phase.kernel, values), phase.window)};
    if (own.computation.sources.size() + phase.outputs.size() > kMostArrays) {
      refuse(kernel_, kMostArrays, "arrays in one launch");
    }
    return own;
  }

  void add_summing(const SummingPhases& summing, const CommonCase& values) {
    const Guard guard(kernel_, values);
    const std::string start = guard.prefix + "summing_";
    std::vector<Case> cases;
    for (size_t phase = 0; phase < summing.phases.size(); ++phase) {
      cases.push_back(case_of(summing, phase, values, start));
    }
    const SummingPlan rows = plan_summing_rows(cases[summing.rows].computation.demands,
                                               summing.summed_bytes, target_, knobs_);
    const Formula condition = both(guard.condition, rows.applies);
    if (condition.is(0)) return;
    const Plan last = plan_sum_of_parts(cases.back().computation.demands, target_);
    if (last.variants.empty()) return;
    cases.back().parts = rows.parts;
    std::vector<Formula> starts = lay_out(summing.scratch, {.dims = summing.dims});
    for (Formula& own : starts) own = cases.back().resolved(own);
    for (size_t phase = 0; phase < cases.size(); ++phase) {
      Case& own = cases[phase];
      own.is_general = false;
      own.scratch_starts = starts;
      Plan plan = phase == summing.rows ? static_cast<const Plan&>(rows)
                  : own.parts ? last
                              : plan_kernel(own.computation.demands, target_, knobs_, shortcuts_);
      add(phase, std::move(own), std::move(plan), condition);
    }
    skip_from(cases.size(), start, condition);
  }

  void add_wide(const Phases& wide, const CommonCase& values) {
    const Guard guard(kernel_, values);
    const std::string start = guard.prefix + "widened_";
    Case own = case_of(wide, 0, values, start);
    own.is_general = false;
    own.scratch_starts = {0};
    const PartialPlan plan = plan_held_columns(own.computation.demands, target_, knobs_);
    const Formula condition = both(guard.condition, plan.applies);
    if (condition.is(0)) return;
    add(0, std::move(own), static_cast<const Plan&>(plan), condition);
    skip_from(1, start, condition);
  }

  void add(size_t phase, Case own, Plan plan, const Formula& condition) {
    for (PlannedVariant& variant : plan.variants) {
      if (variant.launches.size() > runtime::kMaxLaunches) {
        refuse(kernel_, runtime::kMaxLaunches, "launches");
      }
      for (PlannedLaunch& launch : variant.launches) launch.function += std::ssize(all_.functions);
      choices_[phase].push_back({own.prefix + variant.name, both(condition, variant.condition),
                                 own.scratch_starts.back() + variant.workspace_bytes,
                                 std::move(variant.launches), static_cast<int>(phase)});
    }
    for (Function& function : plan.functions) {
      function.name.insert(0, own.prefix);
      all_.functions.push_back(std::move(function));
    }
    own.functions_end = all_.functions.size();
    all_.cases.push_back(std::move(own));
  }

  /// Launches that meet the condition have no further phases.
  void skip_from(size_t first, const std::string& start, const Formula& condition) {
    for (size_t phase = first; phase < choices_.size(); ++phase) {
      choices_[phase].push_back(
          {prefix_of(phase, start) + "skipped", condition, 0, {}, static_cast<int>(phase)});
    }
  }

  const Kernel& kernel_;
  const Target& target_;
  const Knobs& knobs_;
  const bool shortcuts_;
  JoinedPlan& all_;
  std::vector<std::vector<PlannedVariant>> choices_;
};

}  // namespace

Formula Case::resolved(const Formula& formula) const {
  return parts ? formula.with_dim(static_cast<int>(phase.kernel.dims.size()) - 1, *parts) : formula;
}

JoinedPlan::JoinedPlan(const Kernel& kernel, const Target& target, const Knobs& knobs,
                       bool shortcuts) {
  Joiner(kernel, target, knobs, shortcuts, *this).run();
}

const Case& JoinedPlan::case_of(int function) const {
  return *std::ranges::upper_bound(cases, static_cast<size_t>(function), {}, &Case::functions_end);
}

}  // namespace foldsmith
