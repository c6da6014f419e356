#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "tool/arrays/problem.h"
#include "tool/cli/timing_options.h"
#include "tool/device/supervisor.h"
#include "tool/pipeline/targets.h"
#include "tool/spec/reader.h"
#include "tool/support/error.h"
#include "tool/support/files.h"
#include "tool/support/progress.h"
#include "tool/tiling/tuning_file.h"
#include "tool/tune/timing.h"
#include "tool/tune/trials.h"

namespace foldsmith::cli {
namespace {

std::string settings(const Knobs& knobs) {
  return knobs == Knobs{} ? "the default plan stays"
                          : fmt::to_string(fmt::join(describe_knobs(knobs), ", "));
}

struct Subject {
  Device device;
  Target target;
};

/// The target is the one that the loader would pick from a build of the spec. If there is none it
/// is the device's processor, since a build may be given other targets than the spec's.
Subject choose_subject(const Arguments& arguments, const Spec& spec) {
  const CompilerInfo compiler = describe_compiler();
  const std::optional<std::string> list = arguments.list("targets");
  const std::vector<Target> targets =
      list ? resolve_targets(*list, compiler)
           : resolve_targets(spec.targets, compiler, arguments.operands[0]);
  FatBinary outline;
  for (const Target& target : targets) outline.targets.push_back({target.id});
  const Device device = Device::choose(arguments.text("device"), outline);
  const std::string& architecture = device.architecture();
  if (const int chosen = choose_target(outline, architecture); chosen >= 0) {
    return {device, targets[chosen]};
  }
  return {device, resolve_targets(architecture.substr(0, architecture.find(':')), compiler).at(0)};
}

void print_result(const std::string& name, const tune::SearchResult& result, bool verbose) {
  const auto is_discarded = [](const tune::Candidate& c) { return !c.discarded.empty(); };
  fmt::print("{}: {:.2f} us -> {:.2f} us; {} ({} tried, {} discarded)\n", name,
             result.default_microseconds, result.microseconds, settings(result.knobs),
             result.candidates.size(), std::ranges::count_if(result.candidates, is_discarded));
  for (const tune::Candidate& candidate : result.candidates) {
    if (is_discarded(candidate)) {
      fmt::print("  discarded {}: {}\n", settings(candidate.knobs), candidate.discarded);
    } else if (verbose) {
      fmt::print("  {:.2f} us with {}\n", candidate.microseconds, settings(candidate.knobs));
    }
  }
  std::fflush(stdout);
}

/// Keeps what `work` prints from being repeated when a GPU fault makes the command start again.
bool once(const std::string& key, const std::function<bool()>& work) {
  return journalled(key, [&] {
           const bool succeeded = work();
           std::fflush(stdout);
           return succeeded ? "succeeded" : "failed";
         }) == "succeeded";
}

int tune_spec(const Arguments& arguments) {
  const Spec spec = read_spec(arguments.operands[0]);
  Device::survive_faults(arguments.text("device"));
  fmt::print(stderr, "{}", spec.warnings);
  const std::filesystem::path path = arguments.text("output").value_or(spec.name + ".tuning.toml");
  Tuning tuning = std::filesystem::is_regular_file(path) ? read_tuning(path) : Tuning{};
  const Subject subject = choose_subject(arguments, spec);
  const std::vector<tune::TimedCase> cases =
      tune::choose_cases(spec.kernels, read_selection(arguments, subject.device));
  const bool modelled = subject.device.is_simulated();
  const std::string clock = tune::describe_clock(subject.device);
  if (path.has_parent_path()) make_folder(path.parent_path());
  once("heading", [&] {
    fmt::print("Times are {}.\n", clock);
    return true;
  });

  ProgressLine progress;
  const auto tune_case = [&](size_t i) {
    const Kernel& kernel = *cases[i].kernel;
    const auto known = tuning.entries.find({kernel.name, subject.target.id});
    if (modelled && known != tuning.entries.end() && !known->second.modelled) {
      fmt::print("{}: keeps its entry, which is not from a model\n", kernel.name);
      return true;
    }
    progress.show(i, cases.size(), "tuning " + kernel.name);
    tune::SearchResult result;
    try {
      result = search_knobs(make_trials(cases[i], subject.target, subject.device.name()));
    } catch (const Error& error) {
      progress.erase();
      fmt::print(stderr, "foldsmith: error: {} fails with its default plan: {}\n", kernel.name,
                 error.what());
      return false;
    }
    progress.erase();
    const std::string dims = describe(kernel, cases[i].sizes.dims);
    const std::string at = dims.empty() ? "" : " at " + dims;
    print_result(kernel.name + at, result, arguments.has("verbose"));
    tuning.entries[{kernel.name, subject.target.id}] = {
        result.knobs, modelled,
        fmt::format("{:.2f} us{}, default {:.2f} us; {}", result.microseconds, at,
                    result.default_microseconds, clock)};
    // After each kernel, so that stopping a long search loses little.
    write_file(path, format_tuning(tuning));
    return true;
  };
  int status = 0;
  for (size_t i = 0; i < cases.size(); ++i) {
    if (!once("tune " + cases[i].kernel->name, [&] { return tune_case(i); })) status = 1;
  }
  if (!tuning.entries.empty()) {
    fmt::print("The settings are in {}, for `foldsmith build --tuning`.\n", path.string());
  }
  return status;
}

const Registration kTuneCommand([] {
  return Command{
      .name = "tune",
      .summary = "Search for faster settings on one device, and write a tuning file.",
      .operands = "SPEC",
      .min_operands = 1,
      .max_operands = 1,
      .options = timing_options(
          {{"output,o", "FILE", "the tuning file to write or update (default: NAME.tuning.toml)"},
           {"targets,target", "A,B", "the targets that will be built, if not the spec's", true},
           {"verbose,v", "", "list every candidate"}}),
      .examples =
          "  foldsmith tune llm.toml --dim batch=32\n"
          "  foldsmith build llm.toml --tuning llm.tuning.toml\n",
      .run = tune_spec};
});

}  // namespace
}  // namespace foldsmith::cli
