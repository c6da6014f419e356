#include "tool/verify/verifier.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <deque>

#include "tool/spec/reader.h"
#include "tool/support/digest.h"
#include "tool/support/error.h"
#include "tool/support/parallel.h"
#include "tool/verify/runner.h"

namespace foldsmith::verify {
namespace {

/// A kernel to verify, and what is known of it on every target.
struct Candidate {
  Candidate(const FatBinary& fatbin, size_t place_in_file, const VerifyOptions& options)
      : place(place_in_file),
        kernel(parse_definition(fatbin.kernels[place].definition)),
        fixed_dims(given_dims(options)),
        conditions(kernel, fixed_dims),
        broken_law(check_laws(kernel, options.seed)) {}

  std::vector<std::optional<int64_t>> given_dims(const VerifyOptions& options) const {
    std::map<std::string, int64_t> own = options.dims;
    std::erase_if(own, [&](const auto& given) { return !has_dim(given.first); });
    return dims_by_name(kernel, own);
  }

  bool has_dim(const std::string& name) const {
    return std::ranges::count(kernel.dims, name, &Dim::name) > 0;
  }

  size_t place;
  Kernel kernel;
  std::vector<std::optional<int64_t>> fixed_dims;
  Conditions conditions;
  std::optional<std::string> broken_law;
};

std::deque<Candidate> choose_kernels(const FatBinary& fatbin, const VerifyOptions& options) {
  for (const std::string& name : options.kernels) find_kernel(fatbin, name);
  std::deque<Candidate> candidates;
  for (size_t i = 0; i < fatbin.kernels.size(); ++i) {
    if (options.kernels.empty() || std::ranges::count(options.kernels, fatbin.kernels[i].name) > 0)
      candidates.emplace_back(fatbin, i, options);
  }
  for (const auto& given : options.dims) {
    const auto has_it = [&](const Candidate& candidate) { return candidate.has_dim(given.first); };
    if (std::ranges::none_of(candidates, has_it))
      throw UsageError(fmt::format("no kernel to verify has a dim '{}'", given.first));
  }
  return candidates;
}

/// By subject, and then by kernel.
std::deque<Trial> plan_trials(const std::deque<Candidate>& candidates, const Subjects& subjects,
                              const VerifyOptions& options) {
  std::deque<Trial> trials;
  for (const Subject& subject : subjects.all()) {
    for (const Candidate& candidate : candidates) {
      trials.emplace_back(candidate.kernel, candidate.conditions, subject.code->target,
                          subject.code->dispatches[candidate.place]);
    }
  }
  const auto first_to_run = std::ranges::find_if(subjects.all(), &Subject::compute_units);
  in_parallel(trials.size(), options.jobs, [&](size_t i, size_t) {
    const Candidate& candidate = candidates[i % candidates.size()];
    const Subject& subject = subjects.all()[i / candidates.size()];
    Trial& trial = trials[i];
    if (candidate.broken_law) return trial.fail(*candidate.broken_law);
    if (subject.compute_units == 0)
      return trial.leave_unchecked("the simulator cannot run this target");
    trial.plan = plan_cases(candidate.kernel, trial.dispatch(),
                            {.compute_units = subject.compute_units,
                             .may_change_units = subjects.may_change_units(),
                             .free_bytes = subject.free_bytes,
                             .fixed_dims = candidate.fixed_dims,
                             .max_elements = options.max_elements,
                             .seed = options.seed,
                             .goes_far = &subject == std::to_address(first_to_run)});
  });
  return trials;
}

}  // namespace

Report verify_fatbin(std::string_view bytes, std::string_view origin,
                     const VerifyOptions& options) {
  const FatBinary fatbin = parse_fatbin(bytes, origin);
  const std::deque<Candidate> candidates = choose_kernels(fatbin, options);
  const Subjects subjects(bytes, fatbin, options);
  std::deque<Trial> trials = plan_trials(candidates, subjects, options);

  Runner runner(subjects, digest({bytes}), options);
  for (const bool is_reserve : {false, true}) {
    for (size_t i = 0; i < trials.size(); ++i) {
      Trial& trial = trials[i];
      if (is_reserve && !trial.wants_more_data()) continue;
      runner.add(i / candidates.size(), trial, is_reserve ? trial.plan.reserve : trial.plan.cases);
    }
    runner.run();
  }

  Report report{.simulated = subjects.are_simulated(),
                .product = subjects.device() ? subjects.device()->product() : ""};
  for (const Trial& trial : trials) report.kernels.push_back(trial.report());
  return report;
}

Kernel find_kernel(const FatBinary& fatbin, const std::string& name) {
  std::vector<std::string> names;
  for (const Signature& signature : fatbin.kernels) {
    if (signature.name == name) return parse_definition(signature.definition);
    names.push_back(signature.name);
  }
  throw Error(
      fmt::format("the file has no kernel '{}' (it has: {})", name, fmt::join(names, ", ")));
}

}  // namespace foldsmith::verify
