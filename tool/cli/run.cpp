#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tool/arrays/arrays.h"
#include "tool/cli/command.h"
#include "tool/support/error.h"
#include "tool/support/files.h"
#include "tool/verify/verifier.h"

namespace foldsmith::cli {
namespace {

using namespace verify;  // NOLINT(google-build-using-namespace)

/// The values of a NAME=VALUE option, in the order of `names`. Those not given are empty.
std::vector<std::string> values_of(const Arguments& arguments, std::string_view option,
                                   const Kernel& kernel, const std::vector<std::string>& names) {
  std::vector<std::string> values(names.size());
  for (const auto& [name, value] : arguments.assignments(option)) {
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) {
      throw UsageError(
          fmt::format("kernel '{}' has no {} '{}' (it has: {})", kernel.name, option, name,
                      names.empty() ? "none" : fmt::to_string(fmt::join(names, ", "))));
    }
    values[found - names.begin()] = value;
  }
  return values;
}

/// The same, for an option that each of the kernel's `parameters` needs, unless it has a default.
template <typename Parameter>
std::vector<std::string> required_values(const Arguments& arguments, std::string_view option,
                                         const Kernel& kernel,
                                         const std::vector<Parameter>& parameters) {
  std::vector<std::string> names;
  std::ranges::transform(parameters, std::back_inserter(names), &Parameter::name);
  std::vector<std::string> values = values_of(arguments, option, kernel, names);
  for (size_t i = 0; i < names.size(); ++i) {
    if (values[i].empty() && !parameters[i].default_bits)
      throw UsageError(fmt::format("kernel '{}' needs --{} {}=...", kernel.name, option, names[i]));
  }
  return values;
}

std::vector<std::string> output_paths(const Arguments& arguments, const Kernel& kernel) {
  std::vector<std::string> names;
  std::ranges::transform(kernel.outputs, std::back_inserter(names), &Operand::name);
  std::vector<std::string> paths = values_of(arguments, "output", kernel, names);
  if (std::ranges::all_of(paths, &std::string::empty) && !arguments.has("stats")) {
    throw UsageError(fmt::format("kernel '{}' needs --output {}=...", kernel.name, names.front()));
  }
  for (const std::string& path : paths) {
    if (!path.empty() &&
        std::ranges::count(paths, path) + (arguments.text("stats") == path ? 1 : 0) > 1) {
      throw UsageError(fmt::format("'{}' is named for two results", path));
    }
  }
  return paths;
}

std::vector<Number> read_scalars(const Arguments& arguments, const Kernel& kernel) {
  std::vector<Number> values;
  for (const std::string& text : required_values(arguments, "scalar", kernel, kernel.scalars)) {
    const Scalar& scalar = kernel.scalars[values.size()];
    values.push_back(
        text.empty() ? default_value(scalar.dtype, scalar.default_bits.value_or(0))
                     : parse_number(scalar.dtype, text, fmt::format("scalar '{}'", scalar.name)));
  }
  return values;
}

std::string stats_json(const foldsmith_sim_stats& stats) {
  const nlohmann::ordered_json counts = {{"launches", stats.launches},
                                         {"workgroups", stats.workgroups},
                                         {"wave_instructions", stats.wave_instructions},
                                         {"vector_instructions", stats.vector_instructions},
                                         {"issue_slots", stats.vector_issue_slots},
                                         {"longest_wave", stats.longest_waves_summed},
                                         {"round_trips", stats.round_trips},
                                         {"bytes_loaded", stats.bytes_loaded},
                                         {"bytes_stored", stats.bytes_stored},
                                         {"line_bytes_read", stats.line_bytes_read},
                                         {"line_bytes_written", stats.line_bytes_written}};
  return counts.dump(2) + "\n";
}

int run_kernel(const Arguments& arguments) {
  const std::string bytes = read_file(arguments.operands[0]);
  const FatBinary fatbin = parse_fatbin(bytes, arguments.operands[0]);
  const Kernel kernel = find_kernel(fatbin, arguments.operands[1]);
  const std::vector<std::string> paths = output_paths(arguments, kernel);
  const std::vector<Number> scalars = read_scalars(arguments, kernel);
  std::vector<std::optional<Array>> arrays;
  for (const std::string& path : required_values(arguments, "input", kernel, kernel.inputs)) {
    arrays.emplace_back();
    if (!path.empty()) arrays.back() = parse_npy(read_file(path), path);
  }
  const Dims dims = dims_of_arrays(kernel, arrays, arguments.integer_assignments("dim"));

  const Device device = Device::choose(arguments.text("device"), fatbin);
  const std::optional<std::string> stats_path = arguments.text("stats");
  if (stats_path && !device.is_simulated())
    throw UsageError("--stats needs the simulator: add --device sim:TARGET");
  const Library library(device, bytes);
  library.workspace_bytes(library.find(kernel.name),
                          dims);  // Refuses bad dims before they cost memory.
  const Problem problem = problem_of_arrays(kernel, std::move(arrays), dims, scalars);
  const std::vector<Bytes> outputs = run(library, problem);

  std::map<std::string, std::string> contents;
  for (size_t i = 0; i < paths.size(); ++i) {
    if (paths[i].empty()) continue;
    contents[paths[i]] =
        format_npy(array_of_output(kernel.outputs[i].dtype, problem.sizes.outputs[i], outputs[i]));
  }
  if (stats_path) contents[*stats_path] = stats_json(device.take_stats());
  std::vector<FileContent> files;
  files.reserve(contents.size());
  for (const auto& [path, content] : contents) files.push_back({path, content});
  write_files(files);
  return 0;
}

const Registration kRunCommand([] {
  return Command{
      .name = "run",
      .summary = "Run one kernel on .npy files.",
      .operands = "FATBIN KERNEL",
      .min_operands = 2,
      .max_operands = 2,
      .options = {{"input", "NAME=FILE", "an input, in its own logical shape; once for each input",
                   true},
                  {"output", "NAME=FILE", "where to save an output", true},
                  {"scalar", "NAME=VALUE", "a scalar's value; once for each scalar", true},
                  {"dim", "NAME=N",
                   "a named stride (default: dense), or an extent that no array gives", true},
                  {"device", "D",
                   "a GPU's number, or sim:TARGET (default: GPU 0, else the simulator)"},
                  {"stats", "FILE", "save the simulator's counts as JSON"}},
      .examples =
          "  foldsmith run llm.fatbin greedy_f16 --input x=logits.npy --output out=tokens.npy\n"
          "  foldsmith run norms.fatbin rstd --input x=x.npy --output out=rstd.npy \\\n"
          "      --scalar eps=1e-6 --device sim:gfx942 --stats stats.json\n",
      .run = run_kernel};
});

}  // namespace
}  // namespace foldsmith::cli
