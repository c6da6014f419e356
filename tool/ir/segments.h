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
  return input.axes.size() == 1 && input.axes.front().axis == OperandAxis::kSegments &&
         input.axes.front().extra == 1;
}

/// Null if the kernel has no segments.
inline const Operand* offsets_of(const Kernel& kernel) {
  const auto found = std::ranges::find_if(kernel.inputs, is_offsets);
  return found == kernel.inputs.end() ? nullptr : &*found;
}

inline bool has_segments(const Kernel& kernel) { return offsets_of(kernel) != nullptr; }

// For these, the kernel must have segments.

inline int cut_axis(const Kernel& kernel) { return kernel.axes.front(); }

inline Size segment_count(const Kernel& kernel) { return offsets_of(kernel)->axes.front().extent; }

/// Whether the stage has a value for each position of the cut axis that lies in a segment.
inline bool keeps_cut_axis(const Stage& stage, const Kernel& kernel) {
  return std::ranges::binary_search(kernel.domain_of(stage).axes_of_value(stage.kind),
                                    cut_axis(kernel));
}

}  // namespace foldsmith
