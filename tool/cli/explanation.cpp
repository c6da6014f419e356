#include "tool/cli/explanation.h"

#include <cmath>

#include "tool/emit/generate.h"
#include "tool/fatbin/evaluate.h"
#include "tool/lower/computation.h"
#include "tool/support/error.h"
#include "tool/tiling/estimate.h"

namespace foldsmith::cli {
namespace {

using Json = nlohmann::ordered_json;

class Explainer {
 public:
  Explainer(const Kernel& kernel, const std::optional<std::vector<int64_t>>& dims)
      : kernel_(kernel), dims_(dims), dim_formulas_(dim_formulas(kernel.dims)) {}

  Json axes(const Axes& axes, int lead) const {
    Json json = {{"shape", Json::array()}, {"axes", Json::array()}, {"strides", Json::array()}};
    for (const Run& run : axes.runs) {
      if (run.reduced) json["axes"].push_back(json["shape"].size());
      json["shape"].push_back(value(formula_of(run.extent, dim_formulas_), 0));
      json["strides"].push_back(value(formula_of(run.strides[lead], dim_formulas_), 0));
    }
    return json;
  }

  Json target(const Target& target, const GeneratedKernel& generated) const {
    const Dispatch& dispatch = generated.dispatch;
    Json variants = Json::array();
    if (dims_) {
      const Decision decision =
          DispatchEvaluator(signature_of(kernel_), dispatch, target.typical_units).decide(*dims_);
      if (decision.refused()) throw Error(decision.refusal);
      // What all phases run is shown as one variant.
      Json launches = Json::array();
      Formula condition = 1;
      for (const size_t i : decision.variants) {
        condition = both(condition, generated.plan.variants[i].condition);
        add_launches(generated, i, target, launches);
      }
      variants.push_back(variant(name_of(decision.variants, dispatch), condition,
                                 decision.workspace_bytes, launches));
    } else {
      for (size_t i = 0; i < dispatch.variants.size(); ++i) {
        const PlannedVariant& planned = generated.plan.variants[i];
        Json launches = Json::array();
        add_launches(generated, i, target, launches);
        variants.push_back(variant(planned.name, planned.condition,
                                   value(planned.workspace_bytes, target.typical_units), launches));
        if (dispatch.variants.back().phase > 0) variants.back()["phase"] = planned.phase + 1;
      }
    }
    return {{"target", target.id},
            {"wave_size", target.wave_size},
            {"part", target.typical_part},
            {"compute_units", target.typical_units},
            {"variants", variants}};
  }

 private:
  /// A number, or else the formula as text.
  Json value(const Formula& formula, int compute_units) const {
    if (dims_) return formula.at(*dims_, compute_units);
    return formula.is_constant() ? Json(formula.min()) : Json(formula.to_string(kernel_.dims));
  }

  void add_launches(const GeneratedKernel& generated, size_t index, const Target& target,
                    Json& launches) const {
    const int units = target.typical_units;
    const std::vector<PlannedLaunch>& planned = generated.plan.variants[index].launches;
    for (size_t i = 0; i < planned.size(); ++i) {
      const PlannedLaunch& launch = planned[i];
      const Function& function = generated.plan.functions[launch.function];
      const Tiling& tiling = function.tiling;
      const Json grid = {value(function.tiles.grid, units), value(launch.height, units),
                         value(function.tiles.layers, units)};
      launches.push_back({{"symbol", generated.dispatch.variants[index].launches[i].symbol},
                          {"grid", grid},
                          {"block", launch.block == 0 ? function.tiles.block : launch.block},
                          {"lanes_per_output", value(power_of_two(function.team_bits()), units)},
                          {"outputs_per_lane", tiling.columns * tiling.repeat},
                          {"elements_per_load", tiling.columns * tiling.depth},
                          {"loads_in_flight", tiling.loads * tiling.rows * tiling.repeat}});
      if (!dims_) continue;
      const Case& own = generated.plan.case_of(launch.function);
      std::vector<int64_t> dims = *dims_;
      if (own.parts) dims.push_back(own.parts->at(*dims_, units));
      launches.back()["modelled_ns"] =
          std::llround(modelled_time(own.computation.demands, target, function, launch, dims));
    }
  }

  Json variant(const std::string& name, const Formula& condition, const Json& workspace_bytes,
               const Json& launches) const {
    return {{"name", name},
            {"condition", condition.is(1) ? Json() : Json(condition.to_string(kernel_.dims))},
            {"workspace_bytes", workspace_bytes},
            {"launches", launches}};
  }

  const Kernel& kernel_;
  const std::optional<std::vector<int64_t>>& dims_;
  const std::vector<Formula> dim_formulas_;
};

std::string strategy_of(const Demands& demands, const Axes& canonical) {
  const Work& work = demands.work();
  const std::string runs(demands.follows_portable_order ? "portable" : strategy_of(canonical));
  if (work.selects()) return "top-k " + runs;
  return demands.space.segments ? "segmented " + runs
         : work.is_one_trip()   ? runs
                                : "staged " + runs;
}

}  // namespace

Json explain_kernel(const Kernel& kernel, std::span<const Target> targets, const Tuning& tuning,
                    const std::optional<std::vector<int64_t>>& dims) {
  const Explainer explainer(kernel, dims);
  Json json = {{"name", kernel.name}};
  for (const Phase& phase : phases_of(kernel).phases) {
    const Demands demands = Computation(phase.kernel, phase.window).demands;
    const PassResults passes = run_passes(demands.space);
    const int lead = leading_access(demands.space);
    const Json own = {{"logical", explainer.axes(passes.logical, lead)},
                      {"without_unit_axes", explainer.axes(passes.without_units, lead)},
                      {"ordered", explainer.axes(passes.ordered, lead)},
                      {"canonical", explainer.axes(passes.canonical, lead)},
                      {"strategy", strategy_of(demands, passes.canonical)}};
    if (json.contains("strategy")) {
      json["later_phases"].push_back(own);
    } else {
      json.update(own);
    }
  }
  json["targets"] = Json::array();
  for (const Target& target : targets) {
    json["targets"].push_back(explainer.target(
        target, generate_kernel(kernel, target, tuning.knobs_for(kernel, target))));
  }
  return json;
}

}  // namespace foldsmith::cli
