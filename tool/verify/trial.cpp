#include "tool/verify/trial.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "tool/fatbin/evaluate.h"

namespace foldsmith::verify {

Trial::Trial(const Kernel& kernel, const Conditions& conditions, const std::string& target,
             const Dispatch& dispatch)
    : kernel_(kernel),
      conditions_(conditions),
      dispatch_(dispatch),
      report_{.target = target, .kernel = kernel.name, .variants = dispatch.variants.size()},
      untaken_(conditions.all()) {}

std::string Trial::name() const { return fmt::format("{} on {}", report_.kernel, report_.target); }

void Trial::record(const Case& test, const Coverage& coverage, std::optional<Failure> failure) {
  const std::scoped_lock lock(mutex_);
  ++report_.cases;
  for (const size_t variant : test.variants) {
    std::vector<Demand>& demands = demands_[variant];
    demands.resize(kernel_.outputs.size());
    for (size_t i = 0; i < demands.size(); ++i)
      demands[i] = std::max(demands[i], coverage.outputs[i]);
  }
  for (const size_t way : coverage.ways) untaken_.erase(way);
  longest_row_ = std::max(longest_row_, coverage.row_length);
  if (!failure || report_.failure) return;
  failure->variant = name_of(test.variants, dispatch_);
  failure->pattern = name_of(test.pattern);
  for (size_t i = 0; i < test.dims.size(); ++i)
    failure->dims.emplace_back(kernel_.dims[i].name, test.dims[i]);
  report_.failure = std::move(failure);
}

void Trial::fail(std::string message) {
  const std::scoped_lock lock(mutex_);
  if (!report_.failure) report_.failure = Failure{std::move(message)};
}

void Trial::leave_unchecked(std::string what) {
  const std::scoped_lock lock(mutex_);
  report_.not_run.push_back(std::move(what));
}

void Trial::note_lack_of_memory(const Case& test) {
  const std::scoped_lock lock(mutex_);
  for (const size_t variant : test.variants) lacked_memory_[variant].insert(test.dims);
}

bool Trial::has_failed() const {
  const std::scoped_lock lock(mutex_);
  return report_.failure.has_value();
}

Conditions::Ways Trial::untaken_ways() const {
  const std::scoped_lock lock(mutex_);
  return untaken_;
}

bool Trial::wants_more_data() const {
  const std::scoped_lock lock(mutex_);
  return !gaps_in_data().empty();
}

std::vector<std::string> Trial::gaps_in_data() const {
  if (report_.failure || report_.cases == 0) return {};
  const std::set<std::string> untaken = conditions_.describe(untaken_);
  std::vector<std::string> gaps(untaken.begin(), untaken.end());
  for (size_t output = 0; output < kernel_.outputs.size(); ++output) {
    const std::string& name = kernel_.outputs[output].name;
    Demand most = Demand::kNothing;
    for (const auto& [variant, demands] : demands_) {
      most = std::max(most, demands[output]);
      if (demands[output] != Demand::kLittle) continue;
      gaps.push_back(fmt::format("variant {} ran, but the reference cannot bound its output '{}'",
                                 dispatch_.variants[variant].name, name));
    }
    // The variance and the argmax of one element are rightly always 0.
    if (most == Demand::kBlank && longest_row_ > 1) {
      gaps.push_back(
          fmt::format("output '{}' was judged only where it had to be 0, NaN or infinite", name));
    }
  }
  return gaps;
}

void Trial::report_variants(KernelReport& report) const {
  const std::vector<Variant>& variants = dispatch_.variants;
  std::set<std::string> symbols;
  for (const auto& [variant, demands] : demands_) {
    report.variants_run.push_back(variants[variant].name);
    for (const Launch& launch : variants[variant].launches) symbols.insert(launch.symbol);
  }
  report.symbols_run.assign(symbols.begin(), symbols.end());
  for (const auto& [variant, reason] : plan.unreached_variants) {
    std::vector<std::string> idle;
    for (const Launch& launch : variants[variant].launches) {
      if (!symbols.contains(launch.symbol)) idle.push_back(launch.symbol);
    }
    report.not_run.push_back(fmt::format(
        "variant {} ({}): {}", variants[variant].name,
        idle.empty() ? "no code of its own" : fmt::to_string(fmt::join(idle, ", ")), reason));
  }
  for (const auto& [variant, shapes] : lacked_memory_) {
    report.not_run.push_back(
        fmt::format("variant {}: memory ran out{}{}", variants[variant].name,
                    kernel_.dims.empty() ? "" : " at " + describe(kernel_, *shapes.begin()),
                    shapes.size() == 1 ? "" : fmt::format(", and at {} more", shapes.size() - 1)));
  }
}

KernelReport Trial::report() const {
  KernelReport report = report_;
  report.boundaries = plan.boundaries;
  std::ranges::copy(gaps_in_data(), std::back_inserter(report.not_run));
  report_variants(report);
  std::ranges::copy(plan.unreached_boundaries, std::back_inserter(report.not_run));
  return report;
}

}  // namespace foldsmith::verify
