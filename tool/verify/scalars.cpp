#include "tool/verify/scalars.h"

#include <algorithm>
#include <array>

#include "tool/verify/thresholds.h"
#include "tool/verify/values.h"

namespace foldsmith::verify {
namespace {

/// A value for a scalar of each kind. Integers are clamped to their type.
struct Extreme {
  double real;
  double integer;
  double data_size = 1;
};

constexpr auto kExtremes = std::to_array<Extreme>({
    {-0.7, -3},
    {1.3e-6, 0, 1e-3},
    {1234.567, 70001, 1e-3},
    {1.3e-33, 301, 3e-17},
    {1.3e12, 1e30},
    {-1234.567, -1e30},
    {0, 1},
});

Number extreme_value(DType type, const Extreme& extreme) {
  return nearest(type, is_float(type) ? extreme.real : extreme.integer);
}

Number ordinary_scalar(DType type, const Role& role, Pattern pattern, Random& random) {
  if (!role.limits.empty()) {
    const bool is_ignored = random.one_in(2) && pattern != Pattern::kPeaks;
    return whole(type, is_ignored ? -100 : draw_position(role, random));
  }
  if (type == DType::kBool) return {random.below(2)};
  if (!is_float(type)) return whole(type, random.between(1, 9));
  return real(type, pattern == Pattern::kBalanced ? random.pick(std::array{0.5, 2.0})
                                                  : random.real(0.25, 2));
}

std::set<size_t> read_by_custom_reducers(const Kernel& kernel) {
  std::set<size_t> scalars;
  for (const Stage& stage : kernel.stages) {
    for (const StateField& field : stage.state) {
      for (const Expr* expr : {&field.identity, &field.map, &field.combine})
        scalars.merge(operands_read(kernel, stage, *expr).scalars);
    }
  }
  return scalars;
}

/// By scalar. A float's may be denormal or huge, which a custom reducer need not take.
std::vector<std::vector<Number>> thresholds_of_scalars(const Kernel& kernel) {
  Random random(0);
  auto thresholds = find_thresholds(kernel, std::nullopt, random).scalars;
  for (const size_t scalar : read_by_custom_reducers(kernel)) {
    if (is_float(kernel.scalars[scalar].dtype)) thresholds[scalar].clear();
  }
  return thresholds;
}

}  // namespace

std::vector<ScalarTrial> scalar_trials(const Kernel& kernel) {
  if (kernel.scalars.empty()) return {};
  const std::set<size_t> ordinary = read_by_custom_reducers(kernel);
  const auto thresholds = thresholds_of_scalars(kernel);
  std::vector<ScalarTrial> trials;
  const auto add = [&](const ScalarTrial& trial) {
    if (!trial.values.empty() && std::ranges::count(trials, trial) == 0) trials.push_back(trial);
  };
  for (const Extreme& extreme : std::span(kExtremes).first(kJointScalarTrials)) {
    ScalarTrial trial{.data_size = extreme.data_size};
    for (size_t scalar = 0; scalar < kernel.scalars.size(); ++scalar) {
      if (ordinary.contains(scalar)) continue;
      trial.values[scalar] = extreme_value(kernel.scalars[scalar].dtype, extreme);
    }
    add(trial);
  }
  for (size_t scalar = 0; scalar < kernel.scalars.size(); ++scalar) {
    const DType type = kernel.scalars[scalar].dtype;
    for (const Number value : thresholds[scalar]) add({{{scalar, value}}});
    if (ordinary.contains(scalar)) continue;
    for (const Extreme& extreme : kExtremes) {
      add({{{scalar, extreme_value(type, extreme)}}, is_float(type) ? extreme.data_size : 1});
    }
  }
  return trials;
}

DrawnScalars draw_scalars(const Kernel& kernel, const Roles& roles, Data data, uint64_t seed) {
  Random random(seed);
  DrawnScalars drawn;
  for (size_t i = 0; i < kernel.scalars.size(); ++i) {
    drawn.values.push_back(
        ordinary_scalar(kernel.scalars[i].dtype, roles.scalars[i], data.pattern, random));
  }
  if (data.pattern == Pattern::kScalars) {
    const ScalarTrial trial = scalar_trials(kernel).at(data.draw);
    for (const auto& [scalar, value] : trial.values) drawn.values[scalar] = value;
    if (takes_any_value(kernel)) drawn.data_size = trial.data_size;
  } else if (data.pattern == Pattern::kThresholds && data.draw > 0) {
    const auto thresholds = thresholds_of_scalars(kernel);
    for (size_t i = 0; i < thresholds.size(); ++i) {
      if (!thresholds[i].empty()) drawn.values[i] = random.pick(thresholds[i]);
    }
  }
  return drawn;
}

}  // namespace foldsmith::verify
