#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "tests/unit/spec/helpers.h"
#include "tool/emit/generate.h"

namespace foldsmith {

using Dims = std::vector<int64_t>;
using Names = std::vector<std::string>;

inline Kernel sum_of(const std::string& lines) {
  return kernel_of("op='sum'\ndtype='f32'\n" + lines);
}

inline Names variants_of(const Kernel& kernel) {
  Names names;
  for (const PlannedVariant& variant :
       generate_kernel(kernel, *parse_target("gfx942")).plan.variants) {
    names.push_back(variant.name);
  }
  return names;
}

inline Names variants_of(const std::string& lines) { return variants_of(sum_of(lines)); }

/// A plan as one launch sees it.
struct Launched {
  Launched(const Kernel& kernel, Dims values, const std::string& id = "gfx942",
           const Knobs& knobs = {})
      : target(*parse_target(id)),
        plan(generate_kernel(kernel, target, knobs).plan),
        dims(std::move(values)) {}

  /// Of an f32 sum.
  Launched(const std::string& lines, Dims values, const std::string& id = "gfx942",
           const Knobs& knobs = {})
      : Launched(sum_of(lines), std::move(values), id, knobs) {}

  int64_t at(const Formula& formula) const { return formula.at(dims, target.typical_units); }

  const PlannedVariant& variant() const {
    const auto chosen = std::ranges::find_if(
        plan.variants, [&](const PlannedVariant& own) { return at(own.condition) != 0; });
    return plan.variants.at(chosen - plan.variants.begin());
  }

  const Function& function(size_t launch) const {
    return plan.functions[variant().launches.at(launch).function];
  }
  const Function& first() const { return function(0); }

  int64_t workgroups() const {
    return at(first().tiles.grid * first().tiles.layers * variant().launches.at(0).height);
  }

  /// A member that only some forms have.
  int64_t member(const Function& function, const std::string& name) const {
    const auto found = std::ranges::find(function.members, name, &Member::name);
    return at(function.members.at(found - function.members.begin()).value);
  }

  Target target;
  JoinedPlan plan;
  Dims dims;
};

}  // namespace foldsmith
