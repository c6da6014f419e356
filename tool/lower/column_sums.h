#pragma once

#include <optional>

#include "tool/lower/phases.h"

// A sum across the rows, such as a weight's gradient, would read the inputs once more in a phase of
// its own. Instead, the workgroups that take the rows can each add up the terms of theirs, as one
// part. A last phase then adds up the parts.

namespace foldsmith {

struct SummingPhases : Phases {
  size_t rows = 0;  ///< The phase that makes the parts. Its last outputs are those.
  /// The kernel's, and then the number of parts. Only the last phase and the scratch have that.
  std::vector<Dim> dims;
  int summed_bytes = 0;  ///< For each column.
};

/// Nothing unless the kernel has such sums, and only results for each column read them.
std::optional<SummingPhases> with_column_sums(const Kernel& kernel);

/// Whether the stage is stored to a part: it has a value for each element, and its output no rows.
bool is_summed(const Kernel& phase, const Stage& stage);

}  // namespace foldsmith
