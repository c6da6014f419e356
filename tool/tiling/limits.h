#pragma once

#include <string>
#include <vector>

#include "tool/lower/demands.h"
#include "tool/tiling/formula.h"

namespace foldsmith {

/// A launch is refused, with this message, if the condition is 0.
struct Precondition {
  Requirement::Kind kind;
  Formula condition;
  std::string message;
};

/// Those that the dims' bounds do not already meet. They are the same for every tiling.
std::vector<Precondition> limits_of(const Kernel& kernel, const Demands& demands);

}  // namespace foldsmith
