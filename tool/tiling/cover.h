#pragma once

#include "tool/tiling/planner.h"

namespace foldsmith {

/// One way to cut the arrays into vectors that never overlap, as stores need.
struct Cover {
  std::string name;
  Formula condition = 1;  ///< It serves the extents that meet this and no earlier cover's.
  Traversal source;
  Traversal traversal;  ///< The same, flattened.
  Tiling tiling;        ///< Only its columns, depth and slots.
  Formula vectors;      ///< In a row.
  /// It is only for extents that suit no wider cover, so it gets few functions.
  bool is_fallback = false;

  /// The traversal where a row has that many vectors.
  Traversal with_vectors(const Formula& length) const;
  /// The same with narrower vectors along the rows.
  Cover with_depth(int depth) const;
  /// How many groups of rows follow each other in memory.
  Formula neighbours() const { return traversal.columns.extent / tiling.columns; }
  Formula groups() const { return traversal.line_count() * neighbours(); }
};

/// Whether an output has two elements to a byte. It then leads the order of the axes, and every
/// cover has whole vectors of an even width, so that no two lanes share a byte.
bool stores_pairs(const Space& space);

/// The covers that together serve every shape with elements.
std::vector<Cover> covers_of(const Planner& planner, const Traversal& traversal);

}  // namespace foldsmith
