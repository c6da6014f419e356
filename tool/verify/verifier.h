#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tool/verify/checks.h"

namespace foldsmith::verify {

inline constexpr int64_t kDefaultMaxElements = int64_t{1} << 26;

struct VerifyOptions {
  /// As Device::named() takes it. Without one, every target is simulated.
  std::optional<std::string> device;
  std::vector<std::string> targets;  ///< If not empty, only these.
  std::vector<std::string> kernels;  ///< If not empty, only these.
  /// Each applies to the kernels that have a dim of that name.
  std::map<std::string, int64_t> dims;
  uint64_t seed = 0;
  int64_t max_elements = kDefaultMaxElements;
  int jobs = 1;
  /// Called from one thread at a time.
  std::function<void(size_t done, size_t total, std::string_view what)> on_progress;
};

struct Failure {
  std::string message;
  /// Where it happened; empty if the kernel is at fault on every device and shape.
  std::string device;
  std::string variant;
  std::string pattern;
  std::vector<std::pair<std::string, int64_t>> dims;
};

/// How one kernel fared on one target.
struct KernelReport {
  std::string target;
  std::string kernel;
  size_t cases = 0;
  size_t boundaries = 0;
  size_t variants = 0;                    ///< Of its Dispatch.
  std::vector<std::string> variants_run;  ///< Their names.
  std::vector<std::string> symbols_run;
  std::vector<std::string> not_run;  ///< Each thing that is left unchecked, and why.
  std::optional<Failure> failure;    ///< That of its cheapest failing case.
};

struct Report {
  bool simulated = true;
  std::string product;                ///< The GPU's name, unless simulated.
  std::vector<KernelReport> kernels;  ///< By target, then by kernel.
};

/// Runs every variant of a fat binary against the host reference. `origin` names it in messages.
/// A kernel that fails is in the report; Error is thrown only if nothing can be checked.
Report verify_fatbin(std::string_view bytes, std::string_view origin, const VerifyOptions& options);

/// The kernel of that name. Throws Error, which lists the others.
Kernel find_kernel(const FatBinary& fatbin, const std::string& name);

}  // namespace foldsmith::verify
