#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tool/cli/command.h"
#include "tool/compile/workers.h"
#include "tool/spec/reader.h"
#include "tool/support/error.h"
#include "tool/support/files.h"
#include "tool/support/progress.h"
#include "tool/target/target.h"
#include "tool/verify/verifier.h"

namespace foldsmith::cli {
namespace {

using verify::Failure;
using verify::KernelReport;
using verify::Report;
using verify::VerifyOptions;

std::vector<std::string> all_values(const Arguments& arguments, std::string_view option) {
  const auto found = arguments.options.find(option);
  return found == arguments.options.end() ? std::vector<std::string>() : found->second;
}

VerifyOptions read_options(const Arguments& arguments) {
  VerifyOptions options{
      .device = arguments.text("device"),
      .kernels = all_values(arguments, "kernel"),
      .dims = arguments.integer_assignments("dim"),
      .seed = static_cast<uint64_t>(arguments.integer("seed", 0, INT64_MAX).value_or(0)),
      .max_elements = arguments.integer("max-elements", 1, int64_t{1} << 40)
                          .value_or(verify::kDefaultMaxElements),
      .jobs = static_cast<int>(arguments.integer("jobs", 1, 1024).value_or(available_cores()))};
  for (const std::string& list : all_values(arguments, "target")) {
    for (const std::string& name : split_target_list(list)) {
      const std::optional<Target> target = parse_target(name);
      options.targets.push_back(target ? target->id : name);
    }
  }
  if (options.device == "sim") {
    options.device.reset();
  } else if (!options.device && options.targets.empty()) {
    if (std::ranges::all_of(Device::gpus(), &Device::is_simulated)) {
      fmt::print(stderr, "foldsmith: no GPU found, so simulating the file's targets\n");
    } else {
      options.device = "0";
    }
  }
  return options;
}

std::string shell_word(const std::string& word) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:@=,";
  if (word.find_first_not_of(kPlain) == std::string::npos) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

/// A report, and how to say it.
struct Outcome {
  std::string path;
  VerifyOptions options;
  Report report;

  static std::string_view status(const KernelReport& entry) {
    if (entry.failure) return "failed";
    if (entry.cases == 0) return "skipped";
    return entry.not_run.empty() ? "passed" : "partial";
  }

  size_t count(std::string_view wanted) const {
    return std::ranges::count(report.kernels, wanted, status);
  }

  std::string reproduce_command(const KernelReport& entry, const Failure& failure) const {
    std::string command = fmt::format("foldsmith verify {} --kernel {} --target {}",
                                      shell_word(path), entry.kernel, entry.target);
    if (!failure.device.empty()) command += " --device " + shell_word(failure.device);
    for (const auto& [name, value] : failure.dims)
      command += fmt::format(" --dim {}={}", name, value);
    if (options.max_elements > verify::kDefaultMaxElements)
      command += fmt::format(" --max-elements {}", options.max_elements);
    return command + fmt::format(" --seed {}", options.seed);
  }

  void print_json() const {
    nlohmann::ordered_json results = nlohmann::json::array();
    for (const KernelReport& entry : report.kernels) {
      nlohmann::ordered_json failure;
      if (entry.failure) {
        failure = {{"message", entry.failure->message},
                   {"variant", entry.failure->variant},
                   {"data", entry.failure->pattern},
                   {"dims", std::map(entry.failure->dims.begin(), entry.failure->dims.end())},
                   {"reproduce", reproduce_command(entry, *entry.failure)}};
      }
      results.push_back({{"target", entry.target},
                         {"kernel", entry.kernel},
                         {"status", status(entry)},
                         {"cases", entry.cases},
                         {"boundaries", entry.boundaries},
                         {"variants", entry.variants},
                         {"variants_run", entry.variants_run},
                         {"symbols_run", entry.symbols_run},
                         {"not_run", entry.not_run},
                         {"failure", failure}});
    }
    const nlohmann::ordered_json json = {{"format", 1},
                                         {"passed", exit_status() == 0},
                                         {"simulated", report.simulated},
                                         {"seed", options.seed},
                                         {"results", results}};
    fmt::print("{}\n", json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace));
  }

  void print_table() const {
    size_t target_width = 6;
    size_t kernel_width = 6;
    for (const KernelReport& entry : report.kernels) {
      target_width = std::max(target_width, entry.target.size());
      kernel_width = std::max(kernel_width, entry.kernel.size());
    }
    const auto print_row = [&](const auto& target, const auto& kernel, const auto&... rest) {
      fmt::print("{:<{}}  {:<{}}  {:>8}  {:>10}  {:>5}  {}\n", target, target_width, kernel,
                 kernel_width, rest...);
    };
    print_row("target", "kernel", "variants", "boundaries", "cases", "result");
    for (const KernelReport& entry : report.kernels) {
      print_row(entry.target, entry.kernel,
                fmt::format("{}/{}", entry.variants_run.size(), entry.variants), entry.boundaries,
                entry.cases, entry.failure ? "FAILED" : status(entry));
    }
  }

  void print_omissions() const {
    std::map<std::pair<std::string, std::string>, std::vector<std::string>> targets;
    for (const KernelReport& entry : report.kernels) {
      for (const std::string& what : entry.not_run)
        targets[{entry.kernel, what}].push_back(entry.target);
    }
    if (!targets.empty()) fmt::print("\nNot checked:\n");
    for (const auto& [omission, list] : targets) {
      fmt::print("  {} on {}: {}\n", omission.first, fmt::join(list, ", "), omission.second);
    }
  }

  void print_summary() const {
    size_t cases = 0;
    for (const KernelReport& entry : report.kernels) cases += entry.cases;
    fmt::print("\n{} passed, {} passed in part, {} skipped, {} failed; {} cases {}\n",
               count("passed"), count("partial"), count("skipped"), count("failed"), cases,
               report.simulated ? "in the simulator" : "on " + report.product);
  }

  void print_failures() const {
    std::fflush(stdout);
    for (const KernelReport& entry : report.kernels) {
      if (!entry.failure) continue;
      const Failure& failure = *entry.failure;
      fmt::print(stderr, "foldsmith: error: {} on {}{}: {}\n  to reproduce: {}\n", entry.kernel,
                 entry.target,
                 failure.pattern.empty()
                     ? ""
                     : fmt::format(" (variant {}, {} data)", failure.variant, failure.pattern),
                 failure.message, reproduce_command(entry, failure));
    }
    if (count("failed") == 0 && exit_status() != 0) {
      fmt::print(stderr, "foldsmith: error: {}\n",
                 requires_all ? "not everything was checked, which --require-all asks for"
                              : "nothing was checked");
    }
  }

  int exit_status() const {
    const size_t complete = count("passed");
    if (requires_all) return complete == report.kernels.size() ? 0 : 1;
    return count("failed") == 0 && complete + count("partial") > 0 ? 0 : 1;
  }

  bool requires_all = false;
};

int verify_file(const Arguments& arguments) {
  Outcome outcome{.path = arguments.operands[0], .requires_all = arguments.has("require-all")};
  const std::string bytes = read_file(outcome.path);
  Device::survive_faults(arguments.text("device"));
  outcome.options = read_options(arguments);
  {
    ProgressLine progress;
    VerifyOptions options = outcome.options;
    options.on_progress = [&](size_t done, size_t total, std::string_view what) {
      progress.show(done, total, what);
    };
    outcome.report = verify::verify_fatbin(bytes, outcome.path, options);
  }
  if (arguments.has("json")) {
    outcome.print_json();
  } else {
    outcome.print_table();
    outcome.print_omissions();
    outcome.print_summary();
  }
  outcome.print_failures();
  return outcome.exit_status();
}

const Registration kVerifyCommand([] {
  return Command{
      .name = "verify",
      .summary = "Check every compiled variant against the host reference.",
      .operands = "FATBIN",
      .min_operands = 1,
      .max_operands = 1,
      .options = {{"device", "D",
                   "a GPU's number; sim:TARGET or sim:TARGET@CUS; or sim, for every target "
                   "(default: GPU 0, else sim)"},
                  {"target,targets", "T",
                   "only these of the file's targets, simulated unless --device names a GPU", true},
                  {"kernel", "NAME", "only this kernel", true},
                  {"dim", "NAME=N", "only shapes with this value", true},
                  {"seed", "N",
                   "varies shapes, data, buffer offsets and the order of waves (default: 0)"},
                  {"max-elements", "N", "the largest case to run (default: 67108864)"},
                  {"require-all", "", "fail if anything is listed as not checked"},
                  {"jobs,j", "N", "threads (default: one a core)"},
                  {"json", "", "print the results as JSON"}},
      .examples =
          "  foldsmith verify llm.fatbin\n"
          "  foldsmith verify llm.fatbin --device 0\n"
          "  foldsmith verify llm.fatbin --kernel greedy_f16 --target gfx1100 --dim batch=7\n",
      .run = verify_file};
});

}  // namespace
}  // namespace foldsmith::cli
