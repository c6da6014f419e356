#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "tool/reference/reference.h"
#include "tool/verify/cases.h"

// Kernels that differ from a given one in one thing, and can be called in its place.

namespace foldsmith::verify {

struct Mutant {
  /// Such as `softmax.total: map = "exp2(x - top)"`: the output, and its line as it now reads.
  std::string name;
  Kernel kernel;
};

std::vector<Mutant> mutants_of(const Kernel& kernel);

/// The smaller of the cases that verify plans for a kernel on gfx942, with the reference's answers.
class HostCases {
 public:
  /// The kernel must outlive it.
  explicit HostCases(const Kernel& kernel);

  /// Whether one has an element for which no right result of the mutant is right for the kernel.
  /// Code that computes the mutant in the kernel's own variants must then fail verify.
  bool refute(const Kernel& mutant);

 private:
  const Kernel& kernel_;
  std::vector<Case> cases_;
  std::map<size_t, std::pair<Problem, Expectation>> known_;  ///< By case.
};

}  // namespace foldsmith::verify
