#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tool/compile/cache.h"
#include "tool/emit/device_headers.h"
#include "tool/fatbin/fatbin.h"
#include "tool/ir/kernel.h"
#include "tool/target/target.h"
#include "tool/tiling/knobs.h"

namespace foldsmith {

/// Every member is optional.
struct BuildOptions {
  int jobs = 0;            ///< Compiler processes; 0 for one a core.
  Cache* cache = nullptr;  ///< The output is the same with and without one.
  std::function<Knobs(const Kernel&, const Target&)> knobs;
  /// Empty for device_headers(). Tests pass a copy in which they have edited one.
  std::span<const DeviceHeader> headers;
  /// Sees each kernel's source before anything is compiled.
  std::function<void(const Kernel&, const Target&, const std::string& source)> on_source;
  std::function<void(size_t done, size_t total, std::string_view what)> on_progress;
};

struct BuildResult {
  FatBinary fatbin;
  std::vector<std::string> warnings;
  size_t compiled = 0;  ///< The pairs of a kernel and a target that the cache did not have.
};

/// Plans and compiles each kernel on its own for each target, in worker processes, and links one
/// code object a target. Targets of one family share the optimiser's work: see optimise(). Throws
/// Error.
BuildResult build_fatbin(const Spec& spec, std::span<const Target> targets,
                         const BuildOptions& options = {});

}  // namespace foldsmith
