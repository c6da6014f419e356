#pragma once

#include <string_view>

#include "tool/ir/kernel.h"

// A kernel with segments has one reduced axis, which one of its inputs cuts up.

namespace foldsmith {

inline constexpr std::string_view kOffsetsName = "offsets";

inline Operand offsets_operand(DType type, Size count) {
  return {.name = std::string(kOffsetsName),
          .dtype = type,
          .axes = {{OperandAxis::kSegments, count, 1}},
          .layout = {0}};
}

inline bool is_offsets(const Operand& input) {
  return input.axes.size() == 1 && input.axes.front().axis == OperandAxis::kSegments;
}

/// Null if the kernel has no segments.
inline const Operand* offsets_of(const Kernel& kernel) {
  const auto found = std::ranges::find_if(kernel.inputs, is_offsets);
  return found == kernel.inputs.end() ? nullptr : &*found;
}

inline bool has_segments(const Kernel& kernel) { return offsets_of(kernel) != nullptr; }

/// The kernel must have segments.
inline Size segment_count(const Kernel& kernel) { return offsets_of(kernel)->axes.front().extent; }

}  // namespace foldsmith
