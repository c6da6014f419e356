#pragma once

#include <string>

#include "tool/lower/accumulators.h"

namespace foldsmith::fold {

struct ReductionSource {
  std::string text;
  bool needs_device_libraries = false;
};

/// The struct Reduction, which tells the templates what to compute. Its members are, in order:
/// inputs `inN`, stored outputs `outN`, scalars `scalarN`, and `count`.
ReductionSource write_reduction(const Kernel& kernel, const Workload& workload);

}  // namespace foldsmith::fold
