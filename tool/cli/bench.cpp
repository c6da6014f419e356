#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tool/cli/timing_options.h"
#include "tool/spec/reader.h"
#include "tool/support/error.h"
#include "tool/support/files.h"
#include "tool/support/progress.h"
#include "tool/tune/timing.h"
#include "tool/verify/data.h"

namespace foldsmith::cli {
namespace {

struct Row {
  const tune::TimedCase* timed;
  tune::Timing timing;

  uint64_t bytes() const { return timed->input_bytes + timed->output_bytes; }
  double gigabytes_per_second() const {
    return timing.microseconds > 0 ? static_cast<double>(bytes()) / timing.microseconds / 1e3 : 0;
  }
  std::string dims() const { return describe(*timed->kernel, timed->sizes.dims); }
};

void print_json(const Library& library, std::optional<double> peak, const std::vector<Row>& rows) {
  using Json = nlohmann::ordered_json;
  Json kernels = Json::array();
  for (const Row& row : rows) {
    const Kernel& kernel = *row.timed->kernel;
    Json dims = Json::object();
    for (size_t i = 0; i < kernel.dims.size(); ++i) {
      dims[kernel.dims[i].name] = row.timed->sizes.dims[i];
    }
    kernels.push_back({{"name", kernel.name},
                       {"dims", dims},
                       {"bytes", row.bytes()},
                       {"microseconds", row.timing.microseconds},
                       {"fastest_microseconds", row.timing.fastest_microseconds},
                       {"gb_per_s", row.gigabytes_per_second()},
                       {"share_of_peak", peak ? Json(row.gigabytes_per_second() / *peak) : Json()},
                       {"copies", row.timing.copies},
                       {"may_be_cached", row.timing.may_be_cached}});
  }
  const Device& device = library.device();
  const Json json = {{"format", 1},
                     {"clock", device.is_simulated() ? "modelled" : "measured"},
                     {"device", device.product()},
                     {"target", library.target()},
                     {"peak_gb_per_s", peak ? Json(*peak) : Json()},
                     {"kernels", kernels}};
  fmt::print("{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace));
}

void print_table(const Device& device, std::optional<double> peak, const std::vector<Row>& rows) {
  fmt::print("Times are {}.\n{}\n\n", tune::describe_clock(device),
             peak ? fmt::format("Peak bandwidth: {:.0f} GB/s.", *peak)
                  : "The peak bandwidth is unknown; --peak gives it.");
  size_t name_width = 6;
  size_t dims_width = 4;
  for (const Row& row : rows) {
    name_width = std::max(name_width, row.timed->kernel->name.size());
    dims_width = std::max(dims_width, row.dims().size());
  }
  fmt::print("{:<{}}  {:<{}}  {:>9}  {:>11}  {:>8}  {:>7}\n", "kernel", name_width, "dims",
             dims_width, "MiB", device.is_simulated() ? "modelled us" : "us", "GB/s", "of peak");
  for (const Row& row : rows) {
    const double rate = row.gigabytes_per_second();
    fmt::print("{:<{}}  {:<{}}  {:>9.2f}  {:>11.2f}  {:>8.1f}  {:>7}{}\n", row.timed->kernel->name,
               name_width, row.dims(), dims_width, static_cast<double>(row.bytes()) / (1 << 20),
               row.timing.microseconds, rate,
               peak ? fmt::format("{:.0f}%", 100 * rate / *peak) : "-",
               row.timing.may_be_cached ? "  may fit in the caches" : "");
  }
}

/// Throws Error, also if the process died in it before.
tune::Timing time_case(const Library& library, const tune::TimedCase& timed) {
  const Device& device = library.device();
  const auto measure = [&] {
    const Problem problem =
        verify::make_problem(*timed.kernel, timed.sizes, verify::Pattern::kUniform, 0);
    const auto [median, fastest, copies, may_be_cached] =
        time_kernel(library, problem, tune::effort_for(device));
    return nlohmann::json{median, fastest, copies, may_be_cached}.dump();
  };
  const auto figures = nlohmann::json::parse(device.guard("bench " + timed.kernel->name, measure));
  return {figures[0], figures[1], figures[2], figures[3]};
}

int bench(const Arguments& arguments) {
  std::optional<double> peak = arguments.integer("peak", 1, 1'000'000);
  const std::string bytes = read_file(arguments.operands[0]);
  const FatBinary fatbin = parse_fatbin(bytes, arguments.operands[0]);
  std::vector<Kernel> kernels;
  kernels.reserve(fatbin.kernels.size());
  for (const Signature& kernel : fatbin.kernels) {
    kernels.push_back(parse_definition(kernel.definition));
  }
  Device::survive_faults(arguments.text("device"));
  const Device device = Device::choose(arguments.text("device"), fatbin);
  const std::vector<tune::TimedCase> cases =
      tune::choose_cases(kernels, read_selection(arguments, device));
  const Library library(device, bytes);
  if (!peak) peak = tune::peak_bandwidth(device);

  std::vector<Row> rows;
  std::string errors;  // A new process would print them again, so they wait until the end.
  ProgressLine progress;
  for (size_t i = 0; i < cases.size(); ++i) {
    const Kernel& kernel = *cases[i].kernel;
    progress.show(i, cases.size(), "timing " + kernel.name);
    try {
      rows.push_back({&cases[i], time_case(library, cases[i])});
    } catch (const Error& error) {
      errors += fmt::format("foldsmith: error: {}: {}\n", kernel.name, error.what());
    }
  }
  progress.erase();
  fmt::print(stderr, "{}", errors);
  if (arguments.has("json")) {
    print_json(library, peak, rows);
  } else {
    print_table(device, peak, rows);
  }
  return rows.size() == cases.size() ? 0 : 1;
}

const Registration kBenchCommand([] {
  return Command{.name = "bench",
                 .summary = "Time each kernel, in GB/s and as a share of the peak bandwidth.",
                 .operands = "FATBIN",
                 .min_operands = 1,
                 .max_operands = 1,
                 .options = timing_options(
                     {{"peak", "GB/S", "the peak bandwidth (default: from HIP's figures)"},
                      {"json", "", "print the results as JSON"}}),
                 .examples =
                     "  foldsmith bench llm.fatbin\n"
                     "  foldsmith bench llm.fatbin --kernel greedy_f16 --dim batch=32\n",
                 .run = bench};
});

}  // namespace
}  // namespace foldsmith::cli
