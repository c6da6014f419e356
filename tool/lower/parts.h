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

/// A kernel in which no stage has a domain of its own, and no output replaces what subscripts read.
struct Part {
  Kernel kernel;
  std::vector<Home> inputs;
  std::vector<Home> outputs;
};

/// A kernel as parts that run one after another. Ops over the same axes share a part where their
/// order allows. Their results reach later parts through scratch arrays, while a stage without an
/// op is computed again wherever it is read.
struct Parts {
  std::vector<Part> parts;
  std::vector<Operand> scratch;  ///< Dense, and in the workspace.
};

Parts parts_of(const Kernel& kernel);

}  // namespace foldsmith
