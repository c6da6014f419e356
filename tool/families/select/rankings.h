#pragma once

#include <string>
#include <vector>

#include "tool/families/staged/program.h"

namespace foldsmith::selection {

/// For each distinct order of a kernel's top-k stages, the places of those that have it.
std::vector<std::vector<size_t>> share_rankings(const Kernel& kernel);

/// What the workspace keeps for one block of a row, for this stage's ranking.
int peak_words(const Stage& stage);

/// The struct `name`, which meets Rankings of templates/select/parts.h for the struct `program`.
staged::ProgramSource write_rankings(const std::string& name, const std::string& program,
                                     const Schedule& schedule);

}  // namespace foldsmith::selection
