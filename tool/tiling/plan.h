#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tool/tiling/dispatch.h"
#include "tool/tiling/formula.h"

namespace foldsmith {

/// The launches for the extents that meet `condition` and no earlier variant's.
struct PlannedVariant {
  std::string name;
  Formula condition;
  Formula workspace_bytes;
  std::vector<int> functions;  ///< Places in the family's list of GPU functions.
};

struct Precondition {
  Requirement::Kind kind;
  Formula condition;
  std::string message;
};

/// What every family plans for one kernel on one target.
struct Plan {
  /// Starts with what holds in any family: the bound on addresses.
  explicit Plan(const Kernel& kernel);

  Formula rows;   ///< The product of the kept extents, 0 included.
  Formula count;  ///< Elements in a row, 0 included.
  std::vector<Precondition> preconditions;
  std::vector<PlannedVariant> variants;  ///< Only those that the dims' bounds can reach.

  /// Whether a variant with this condition could still be chosen.
  bool can_reach(const Formula& condition) const;
  /// These two add nothing that the dims' bounds make pointless.
  void add(PlannedVariant variant);
  void require(Precondition precondition);
  /// Refuses rows of no elements if a fold has no answer for them, and returns whether one has
  /// none.
  bool require_elements(const Kernel& kernel);
};

}  // namespace foldsmith
