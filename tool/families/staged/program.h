#pragma once

#include <string>

#include "tool/families/staged/tracks.h"
#include "tool/lower/schedule.h"

namespace foldsmith::staged {

struct ProgramSource {
  std::string text;
  bool needs_device_libraries = false;
};

/// Every value is a member of `e`, which is a Row or an Element.
std::string write_reference(const Expr& leaf);

/// The dims that the kernel's expressions read.
std::vector<int> dims_read(const Kernel& kernel);

/// The struct `name`, which meets StagedProgram of templates/staged/parts.h. Its members are, in
/// order: inputs `inN`, outputs `outN`, scalars `scalarN`, `count`, and `dimN` for dims_read().
ProgramSource write_program(const std::string& name, const Schedule& schedule,
                            const Tracks& tracks);

}  // namespace foldsmith::staged
