#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tool/verify/cases.h"
#include "tool/verify/conditions.h"
#include "tool/verify/judgement.h"
#include "tool/verify/verifier.h"

namespace foldsmith::verify {

/// What a case's data puts to the test, on any target.
struct Coverage {
  std::vector<Demand> outputs;
  Conditions::Ways ways;
  int64_t row_length = 0;
};

/// Keeps the account of one kernel on one target: what ran, what failed and what is left
/// unchecked. Any thread may use it, once it has its plan.
class Trial {
 public:
  /// All three must outlive it.
  Trial(const Kernel& kernel, const Conditions& conditions, const std::string& target,
        const Dispatch& dispatch);

  const Kernel& kernel() const { return kernel_; }
  const Conditions& conditions() const { return conditions_; }
  const Dispatch& dispatch() const { return dispatch_; }
  std::string name() const;

  void record(const Case& test, const Coverage& coverage, std::optional<Failure> failure);
  /// For a fault that is found without running a case.
  void fail(std::string message);
  void leave_unchecked(std::string what);
  void note_lack_of_memory(const Case& test);

  bool has_failed() const;
  Conditions::Ways untaken_ways() const;
  /// Whether more data might check a mask, a branch or an output that is unchecked so far.
  bool wants_more_data() const;

  /// Call it once all threads are done.
  KernelReport report() const;

  CasePlan plan;

 private:
  std::vector<std::string> gaps_in_data() const;
  void report_variants(KernelReport& report) const;

  const Kernel& kernel_;
  const Conditions& conditions_;
  const Dispatch& dispatch_;

  mutable std::mutex mutex_;
  KernelReport report_;
  std::map<size_t, std::vector<Demand>> demands_;  ///< By variant that ran, and by output.
  Conditions::Ways untaken_;
  int64_t longest_row_ = 0;
  std::map<size_t, std::set<Dims>> lacked_memory_;  ///< By variant.
};

}  // namespace foldsmith::verify
