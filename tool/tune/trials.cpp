#include "tool/tune/trials.h"

#include <fmt/ranges.h>

#include <memory>

#include "tool/compile/workers.h"
#include "tool/device/supervisor.h"
#include "tool/ir/segments.h"
#include "tool/pipeline/pipeline.h"
#include "tool/support/digest.h"
#include "tool/support/error.h"
#include "tool/tiling/tuning_file.h"
#include "tool/tune/timing.h"
#include "tool/verify/data.h"
#include "tool/verify/verifier.h"

namespace foldsmith::tune {
namespace {

verify::Pattern pattern_to_time(const Kernel& kernel) {
  // The others may come with any offsets, and so with any amount of work.
  return has_segments(kernel) ? verify::Pattern::kUniform : verify::patterns_for(kernel).front();
}

/// Test data and its answers, made once for all candidates.
struct Exam {
  explicit Exam(const TimedCase& timed)
      : problem(
            verify::make_problem(*timed.kernel, timed.sizes, pattern_to_time(*timed.kernel), 0)),
        expectation(expect(problem)) {}

  Problem problem;
  Expectation expectation;
};

/// After a candidate has crashed the process, the search runs again from the journal.
Trials with_journal(const Trials& plain, const std::string& kernel, const std::string& device) {
  Trials trials;
  trials.build = [build = plain.build, kernel](const Knobs& knobs) {
    return journalled(fmt::format("build {} {}", kernel, fmt::join(describe_knobs(knobs), " ")),
                      [&] { return build(knobs); });
  };
  trials.time = [time = plain.time, device](const std::string& fatbin) {
    return std::stod(Device::named(device).guard(digest({"time", fatbin}),
                                                 [&] { return fmt::to_string(time(fatbin)); }));
  };
  trials.verify = [verify = plain.verify](const std::string& fatbin) {
    journalled(digest({"verify", fatbin}), [&] {
      verify(fatbin);
      return "";
    });
  };
  return trials;
}

}  // namespace

Trials make_trials(const TimedCase& timed, const Target& target, const std::string& device) {
  Trials trials;
  trials.build = [spec = Spec{"candidate", {}, {*timed.kernel}}, target](const Knobs& knobs) {
    const BuildResult result = build_fatbin(
        spec, {&target, 1}, {.knobs = [&](const Kernel&, const Target&) { return knobs; }});
    // A variant that spills may be one that this case does not reach, and so is never timed.
    if (knobs != Knobs{} && !result.warnings.empty()) throw Error(result.warnings.front());
    return write_fatbin(result.fatbin);
  };
  trials.time = [exam = std::make_shared<const Exam>(timed), device](const std::string& fatbin) {
    const Library library(Device::named(device), fatbin);
    if (const auto fault = verify::check(library, exam->problem, exam->expectation, 0)) {
      throw Error(*fault);
    }
    return time_kernel(library, exam->problem, effort_for(library.device())).microseconds;
  };
  trials.verify = [device](const std::string& fatbin) {
    const verify::Report report =
        verify::verify_fatbin(fatbin, "a candidate", {.device = device, .jobs = available_cores()});
    if (const auto& failure = report.kernels.at(0).failure) throw Error(failure->message);
  };
  return with_journal(trials, timed.kernel->name, device);
}

}  // namespace foldsmith::tune
