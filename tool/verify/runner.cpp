#include "tool/verify/runner.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tool/support/parallel.h"

namespace foldsmith::verify {
namespace {

/// Larger cases take turns, so that many threads do not exhaust the memory.
constexpr int64_t kSharedElements = 1 << 24;
/// Cases up to this size run twice, to see that the bits stay the same.
constexpr int64_t kRepeatedElements = 1 << 16;

}  // namespace

/// A job's data, and its answers.
struct Runner::Exam {
  Exam(const Job& job, const std::vector<Run>& runs, uint64_t seed_of_run)
      : seed(case_seed(seed_of_run, job.dims, job.data.pattern)),
        problem(make_problem(runs.front().trial->kernel(),
                             Sizes(runs.front().trial->kernel(), job.dims), job.data.pattern, seed,
                             job.data.draw)),
        expectation(expect(problem)) {
    for (const Operand& output : problem.kernel->outputs) {
      coverage.outputs.push_back(demand_on(output.dtype, expectation[coverage.outputs.size()]));
    }
    Conditions::Ways wanted;
    for (const Run& run : runs) wanted.merge(run.trial->untaken_ways());
    coverage.ways = runs.front().trial->conditions().taken(problem, wanted);
    coverage.row_length = problem.sizes.count;
  }

  uint64_t seed;
  Problem problem;
  Expectation expectation;
  Coverage coverage;
};

void Runner::add(size_t subject, Trial& trial, const std::vector<Case>& cases) {
  for (const Case& test : cases) {
    const bool is_own_count = test.compute_units == subjects_.all()[subject].compute_units;
    const Job job{Sizes(trial.kernel(), test.dims).elements,
                  trial.kernel().name,
                  test.dims,
                  {test.pattern, test.draw}};
    rounds_[{is_own_count ? 0 : test.compute_units, subject / Subjects::kMaxDevices}][job]
        .push_back({subject, &trial, &test});
  }
  total_ += cases.size();
}

void Runner::run() {
  for (const auto& [setting, jobs] : std::exchange(rounds_, {})) run_round(setting.first, jobs);
}

void Runner::run_round(int units, const Jobs& jobs) {
  std::vector<const Jobs::value_type*> list;
  std::set<size_t> subjects;
  for (const auto& job : jobs) {
    list.push_back(&job);
    for (const Run& run : job.second) subjects.insert(run.subject);
  }
  Stations stations = subjects_.open(subjects, units, options_.jobs);
  in_parallel(list.size(), options_.jobs, [&](size_t i, size_t thread) {
    run_job(list[i]->first, list[i]->second, stations, thread);
  });
}

void Runner::run_job(const Job& job, const std::vector<Run>& runs, Stations& stations,
                     size_t thread) {
  std::unique_lock turn(large_case_mutex_, std::defer_lock);
  if (job.elements > kSharedElements) turn.lock();
  std::optional<Exam> exam;
  for (const auto& [subject, trial, test] : runs) {
    show_progress(*trial);
    if (trial->has_failed()) continue;
    std::deque<Station>& copies = stations.at(subject);
    try {
      if (!exam) exam.emplace(job, runs, options_.seed);
      trial->record(*test, exam->coverage, run_case(copies[thread % copies.size()], job, *exam));
    } catch (const std::bad_alloc&) {
      trial->note_lack_of_memory(*test);
    } catch (const Error& error) {
      trial->fail(fmt::format("the file allows a launch in which {}", error.what()));
    }
  }
}

/// Throws std::bad_alloc if the host or the device lacks the memory.
std::optional<Failure> Runner::run_case(Station& station, const Job& job, const Exam& exam) const {
  const std::scoped_lock lock(station.mutex);
  const auto examine = [&] {
    const Library& library = *station.library;
    std::optional<std::string> fault = check(library, exam.problem, exam.expectation, exam.seed);
    if (!fault && job.data.pattern == Pattern::kUniform && job.elements <= kRepeatedElements)
      fault = check_repeatable(library, exam.problem, exam.seed);
    if (fault) throw Error(*fault);
    return "";
  };
  try {
    if (station.error) std::rethrow_exception(station.error);
    station.library->device().guard(
        fmt::format("{} {} {} {} {}", digest_, job.kernel, fmt::join(job.dims, " "),
                    name_of(job.data.pattern), job.data.draw),
        examine);
    return std::nullopt;
  } catch (const OutOfMemory&) {
    throw std::bad_alloc();
  } catch (const Error& error) {
    return Failure{error.what(), station.library ? station.library->device().name() : ""};
  }
}

void Runner::show_progress(const Trial& trial) {
  const std::scoped_lock lock(progress_mutex_);
  if (options_.on_progress) options_.on_progress(done_++, total_, trial.name());
}

}  // namespace foldsmith::verify
