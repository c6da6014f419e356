#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/format.h"
#include "runtime/formula.h"

namespace foldsmith {

/// An index into Dispatch::nodes.
using NodeId = uint16_t;

/// One explicit kernel argument. Arguments follow each other at their natural alignment.
struct Argument {
  using Kind = runtime::ArgumentKind;

  Kind kind = Kind::kInput;
  uint16_t index = 0;

  bool operator==(const Argument&) const = default;
};

struct Launch {
  std::string symbol;
  NodeId grid[3] = {};  ///< In workgroups.
  uint32_t block[3] = {1, 1, 1};
  std::vector<Argument> arguments;
};

/// What to launch when its condition holds.
struct Variant {
  std::string name;  ///< For people, such as "wave_per_row"; unique within its Dispatch.
  NodeId condition = 0;
  NodeId workspace_bytes = 0;    ///< The workspace must be aligned to 16 bytes, and may be dirty.
  std::vector<Launch> launches;  ///< None if there is no output element to write.
  uint16_t phase = 0;
};

/// A launch is refused, with this message, if the condition is 0.
struct Requirement {
  using Kind = runtime::RequirementKind;

  Kind kind = Kind::kNoOverflow;
  NodeId condition = 0;
  std::string message;
};

/// How one kernel runs on one target. Dims are checked against their bounds first, then the
/// requirements in order; then, for each phase in turn, its first variant whose condition is not 0
/// runs. They share one workspace, as large as the most that any of them needs.
struct Dispatch {
  std::vector<runtime::FormulaNode> nodes;
  std::vector<Requirement> requirements;
  std::vector<Variant> variants;  ///< Sorted by phase.
};

/// What one call runs: a place in Dispatch::variants for each phase.
using ChosenVariants = std::vector<size_t>;

}  // namespace foldsmith
