#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <utility>

#include "tool/cli/command.h"
#include "tool/cli/explanation.h"
#include "tool/pipeline/targets.h"
#include "tool/spec/reader.h"
#include "tool/support/error.h"

namespace foldsmith::cli {
namespace {

using Json = nlohmann::ordered_json;
using GivenDims = std::map<std::string, int64_t>;

/// A longer formula tells a reader less than a run with --dim does.
constexpr size_t kLongestFormula = 72;

std::string text_of(const Json& value) {
  if (value.is_array()) {
    std::vector<std::string> items;
    std::ranges::transform(value, std::back_inserter(items), text_of);
    return fmt::format("[{}]", fmt::join(items, ", "));
  }
  const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
  return text.size() <= kLongestFormula ? text : "...";
}

void print_passes(const Json& kernel) {
  const Json* before = nullptr;
  for (const auto& [label, key] : {std::pair{"as written", "logical"},
                                   {"drop size-1 axes", "without_unit_axes"},
                                   {"order by stride", "ordered"},
                                   {"merge neighbours", "canonical"}}) {
    const Json& axes = kernel[key];
    fmt::print("  {:<18}{}\n", label,
               before != nullptr && *before == axes
                   ? "no change"
                   : fmt::format("shape {}, axes {}, strides {}", text_of(axes["shape"]),
                                 text_of(axes["axes"]), text_of(axes["strides"])));
    before = &axes;
  }
  fmt::print("  {:<18}{}\n", "strategy", text_of(kernel["strategy"]));
}

void print_variant(const Json& variant, bool is_first) {
  const Json& condition = variant["condition"];
  fmt::print("    {}{}\n", text_of(variant["name"]),
             !condition.is_null() ? ", if " + text_of(condition)
             : is_first           ? ""
                                  : ", otherwise");
  for (const Json& launch : variant["launches"]) {
    fmt::print("      {}: grid {}, block {}\n", text_of(launch["symbol"]), text_of(launch["grid"]),
               text_of(launch["block"]));
    fmt::print(
        "        lanes an output: {}; outputs a lane: {}; loads in flight: {}; elements a load: "
        "{}\n",
        text_of(launch["lanes_per_output"]), text_of(launch["outputs_per_lane"]),
        text_of(launch["loads_in_flight"]), text_of(launch["elements_per_load"]));
    if (launch.contains("modelled_ns")) {
      fmt::print("        modelled, not timed: {:.1f} us\n",
                 launch["modelled_ns"].get<double>() / 1000);
    }
  }
  if (variant["workspace_bytes"] != 0) {
    fmt::print("      workspace bytes: {}\n", text_of(variant["workspace_bytes"]));
  }
}

void print_kernel(const Json& kernel) {
  fmt::print("{}\n", text_of(kernel["name"]));
  print_passes(kernel);
  int number = 1;
  for (const Json& phase : kernel.value("later_phases", Json::array())) {
    fmt::print("  then phase {}\n", ++number);
    print_passes(phase);
  }
  const Json& targets = kernel["targets"];
  for (auto target = targets.begin(); target != targets.end(); ++target) {
    const Json& variants = (*target)["variants"];
    const auto twin = std::find_if(
        targets.begin(), target, [&](const Json& other) { return other["variants"] == variants; });
    fmt::print("  {} (wave{}; {} CUs, as HIP counts them on {}){}\n", text_of((*target)["target"]),
               text_of((*target)["wave_size"]), text_of((*target)["compute_units"]),
               text_of((*target)["part"]),
               twin == target ? "" : ": like " + text_of((*twin)["target"]));
    if (twin != target) continue;
    int phase = -1;
    for (const Json& variant : variants) {
      const int own = variant.value("phase", 0);
      print_variant(variant, std::exchange(phase, own) != own);
    }
  }
}

/// As one spec, which ends the output.
void print_derived(const Json& kernels) {
  bool is_first = true;
  for (const Json& kernel : kernels) {
    if (!kernel.contains("spec")) continue;
    if (std::exchange(is_first, false)) fmt::print("\n# Derived from `gradient`:\n");
    const auto definition = kernel["spec"].get<std::string>();
    fmt::print("{}", definition.substr(definition.find("\n[kernel.")));
  }
}

void keep_only(const std::string& name, Spec& spec) {
  std::vector<std::string> names;
  for (const Kernel& kernel : spec.kernels) names.push_back(kernel.name);
  std::erase_if(spec.kernels, [&](const Kernel& kernel) { return kernel.name != name; });
  if (spec.kernels.empty()) {
    throw Error(
        fmt::format("the spec has no kernel '{}'; it has {}", name, fmt::join(names, ", ")));
  }
}

void check_used(const GivenDims& given, const Spec& spec) {
  for (const auto& [name, value] : given) {
    const auto has_it = [&](const Kernel& kernel) {
      return std::ranges::count(kernel.dims, name, &Dim::name) != 0;
    };
    if (std::ranges::none_of(spec.kernels, has_it)) {
      throw Error(fmt::format("--dim {}: no kernel to be explained has that dim", name));
    }
  }
}

/// Nothing if none of the kernel's dims is given.
std::optional<std::vector<int64_t>> dims_for(const Kernel& kernel, const GivenDims& given) {
  std::vector<int64_t> values;
  std::vector<std::string> missing;
  for (const Dim& dim : kernel.dims) {
    if (const auto found = given.find(dim.name); found != given.end()) {
      values.push_back(found->second);
    } else {
      missing.push_back("--dim " + dim.name + "=N");
    }
  }
  if (missing.empty()) return values;
  if (values.empty()) return std::nullopt;
  throw Error(fmt::format("{} also needs {}", kernel.name, fmt::join(missing, " and ")));
}

int explain(const Arguments& arguments) {
  const std::string& path = arguments.operands[0];
  const GivenDims given = arguments.integer_assignments("dim");
  Spec spec = read_spec(path);
  fmt::print(stderr, "{}", spec.warnings);
  std::set<std::string> derived;
  for (size_t i = 1; i < spec.kernels.size(); ++i) {
    if (!spec.kernels[i - 1].gradient.empty()) derived.insert(spec.kernels[i].name);
  }
  if (arguments.operands.size() > 1) keep_only(arguments.operands[1], spec);
  check_used(given, spec);
  const std::vector<Target> targets =
      arguments.has("target") ? resolve_targets(arguments.list("target").value())
                              : resolve_targets(spec.targets, describe_compiler(), path);
  const Tuning tuning =
      arguments.has("tuning") ? read_tuning(arguments.text("tuning").value()) : Tuning{};

  Json kernels = Json::array();
  for (const Kernel& kernel : spec.kernels) {
    kernels.push_back(explain_kernel(kernel, targets, tuning, dims_for(kernel, given)));
    if (derived.contains(kernel.name)) kernels.back()["spec"] = kernel.definition;
  }
  if (arguments.has("json")) {
    fmt::print("{}\n", Json{{"kernels", kernels}}.dump(2));
    return 0;
  }
  for (const Json& kernel : kernels) {
    if (&kernel != &kernels.front()) fmt::print("\n");
    print_kernel(kernel);
  }
  print_derived(kernels);
  return 0;
}

const Registration kExplainCommand([] {
  return Command{
      .name = "explain",
      .summary = "Show how a spec's kernels are planned and launched",
      .operands = "SPEC [KERNEL]",
      .min_operands = 1,
      .max_operands = 2,
      .options = {{"dim", "NAME=N", "show only what is launched for this extent or stride", true},
                  {"target,targets", "T", "these targets, not the spec's", true},
                  {"tuning", "FILE", "plan with this tuning file"},
                  {"json", "", "print JSON"}},
      .examples =
          "  foldsmith explain llm.toml\n"
          "  foldsmith explain llm.toml greedy_f16 --dim batch=8 --target gfx942\n",
      .run = explain,
  };
});

}  // namespace
}  // namespace foldsmith::cli
