#include "tool/emit/cases.h"

#include <fmt/format.h>

#include <algorithm>

#include "tool/ir/common.h"
#include "tool/support/error.h"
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

/// Adds the case's functions to `all`, and returns its variants.
std::vector<PlannedVariant> add_case(Case own, Plan plan, JoinedPlan& all) {
  for (PlannedVariant& variant : plan.variants) {
    for (PlannedLaunch& launch : variant.launches) launch.function += std::ssize(all.functions);
  }
  for (Function& function : plan.functions) {
    function.name.insert(0, own.prefix);
    all.functions.push_back(std::move(function));
  }
  own.functions_end = all.functions.size();
  all.cases.push_back(std::move(own));
  return std::move(plan.variants);
}

}  // namespace

JoinedPlan::JoinedPlan(const Kernel& kernel, const Target& target, const Knobs& knobs,
                       bool shortcuts) {
  const auto [phases, scratch] = phases_of(kernel);
  scratch_starts = lay_out(scratch, kernel);
  if (phases.size() > runtime::kMaxPhases) refuse(kernel, runtime::kMaxPhases, "phases");
  for (int phase = 0; phase < std::ssize(phases); ++phase) {
    std::vector<PlannedVariant> choices;
    for (const CommonCase& values : common_cases(kernel)) {
      const Guard guard(kernel, values);
      const std::string prefix =
          guard.prefix + (phases.size() > 1 ? fmt::format("phase{}_", phase + 1) : "");
      Case own{.prefix = prefix,
               .phase = phases[phase],
               .computation =
                   Computation(specialised(phases[phase].kernel, values), phases[phase].window),
               .is_general = guard.prefix.empty()};
      if (own.computation.sources.size() + own.phase.outputs.size() > kMostArrays) {
        refuse(kernel, kMostArrays, "arrays in one launch");
      }
      Plan plan = plan_kernel(own.computation.demands, target, knobs, shortcuts);
      for (PlannedVariant& variant : add_case(std::move(own), std::move(plan), *this)) {
        choices.push_back({prefix + variant.name, both(guard.condition, variant.condition),
                           scratch_starts.back() + variant.workspace_bytes,
                           std::move(variant.launches), phase});
      }
    }
    drop_unreachable_variants(kernel.dims, choices);
    most_variants = std::max(most_variants, choices.size());
    std::ranges::move(choices, std::back_inserter(variants));
  }
  for (const PlannedVariant& variant : variants) {
    if (variant.launches.size() > runtime::kMaxLaunches) {
      refuse(kernel, runtime::kMaxLaunches, "launches");
    }
  }
}

const Case& JoinedPlan::case_of(int function) const {
  return *std::ranges::upper_bound(cases, static_cast<size_t>(function), {}, &Case::functions_end);
}

}  // namespace foldsmith
