#pragma once

#include <array>
#include <vector>

#include "tool/lower/schedule.h"

namespace foldsmith {

/// What a kernel computes, whatever the target and however memory is covered. It must be a Phase.
struct Computation {
  explicit Computation(const Kernel& kernel, int window = 0);

  const Schedule& schedule(Memory memory) const { return schedules[static_cast<size_t>(memory)]; }

  std::array<Schedule, 3> schedules;
  Demands demands;
  std::vector<int> access_of_coordinate;  ///< For each axis; -1 if no expression reads it.
  int access_of_segment = -1;             ///< The same for the segment's number.
  std::vector<int> dims_read;             ///< By expressions, and to follow subscripts.
  /// For each input of the schedules, the kernel's own input whose pointer it takes.
  std::vector<int> sources;
};

}  // namespace foldsmith
