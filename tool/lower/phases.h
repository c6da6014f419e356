#pragma once

#include <cstdint>
#include <vector>

#include "tool/ir/kernel.h"

namespace foldsmith {

/// Which of a launch's arrays an operand is.
struct Home {
  enum class Kind : uint8_t { kInput, kOutput, kScratch };

  Kind kind = Kind::kInput;
  size_t index = 0;

  bool operator==(const Home&) const = default;
};

/// A kernel whose ops reduce its axes or its window, and whose outputs replace nothing that
/// subscripts read from another window.
struct Phase {
  Kernel kernel;
  std::vector<Home> inputs;
  std::vector<Home> outputs;
  int window = 0;  ///< Its elements, if the phase has one; see windows.h.
};

/// A kernel as phases that run one after another. Ops over the same axes share a phase where their
/// order allows. Their results reach later phases through scratch arrays, while a stage without an
/// op is computed again wherever it is read.
struct Phases {
  std::vector<Phase> phases;
  std::vector<Operand> scratch;  ///< Dense, and in the workspace.
};

Phases phases_of(const Kernel& written);

}  // namespace foldsmith
