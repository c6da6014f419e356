#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <vector>

#include "tool/ir/kernel.h"
#include "tool/target/target.h"
#include "tool/tiling/tuning_file.h"

namespace foldsmith::cli {

/// One entry of "kernels" in `explain --json`. With `dims`, in the kernel's order, it has only the
/// variant that the loader would choose. Throws Error if the loader would refuse them.
nlohmann::ordered_json explain_kernel(const Kernel& kernel, std::span<const Target> targets,
                                      const Tuning& tuning,
                                      const std::optional<std::vector<int64_t>>& dims);

}  // namespace foldsmith::cli
