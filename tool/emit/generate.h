#pragma once

#include <string>

#include "tool/emit/cases.h"

namespace foldsmith {

/// One kernel, planned and written out for one target.
struct GeneratedKernel {
  /// Freestanding HIP that defines every symbol in `dispatch`, and no other external one. Symbols
  /// are unique among the kernels of a spec. It includes device_headers() by name.
  std::string source;
  bool needs_device_libraries = false;  ///< It calls __ocml_* functions.
  bool needs_fp8_conversions = false;   ///< It calls the builtins behind Target::fp8.
  Dispatch dispatch;
  JoinedPlan plan;  ///< What the above were made from. Its variants are those of `dispatch`.
};

/// Lowers, plans and prints the kernel, once for each of its cases.
GeneratedKernel generate_kernel(const Kernel& kernel, const Target& target,
                                const Knobs& knobs = {});

}  // namespace foldsmith
