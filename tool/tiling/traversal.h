#pragma once

#include <vector>

#include "tool/tiling/formula.h"
#include "tool/tiling/passes.h"

namespace foldsmith {

/// A distance in each access's elements.
using Step = std::vector<Formula>;

struct Loop {
  Formula extent = 1;
  Step step;
};

/// The runs by the part that they play in a kernel. All extents are at least 1 here: empty
/// reductions never get this far. Accesses with a value for each row move only in `results`, and
/// the others everywhere else.
struct Traversal {
  Step origin;              ///< From the pointers to the first element visited.
  std::vector<Loop> lines;  ///< The kept runs, major first, without `columns`.
  Loop columns;             ///< The innermost run if it is kept, else of extent 1.
  std::vector<Loop> outer;  ///< The reduced runs, major first, without `walk`.
  Loop walk;                ///< The innermost reduced run; of extent 1 if there is none.
  Step result_origin;
  std::vector<Loop> results;  ///< From a row's number in memory order to its place.
  bool by_columns = false;    ///< The innermost run is kept.
  bool ascending = false;     ///< Memory order meets the elements in logical order.
  // These two are for flattened().
  std::vector<Loop> runs;  ///< All the reduced runs, if they are several.
  Formula singles;

  Formula line_count() const;
  Formula outer_count() const;
  Formula rows() const { return line_count() * columns.extent; }
  Formula count() const { return outer_count() * walk.extent + singles; }
  Formula run_length() const { return runs.empty() ? walk.extent : runs.back().extent; }

  /// The same where `extent` lies in [least, most], which bounds the strides that are made of it.
  Traversal where(const Formula& extent, int64_t least, int64_t most) const;

  /// The same where there are no more rows than that.
  Traversal with_rows_up_to(int64_t most) const;

  /// The same with no outer runs. `walk` counts the steps of all runs that fill vectors of `depth`,
  /// and `singles` the rest.
  Traversal flattened(int depth) const;
};

/// The step with zeros for the accesses that have a value for each row, or else for the others.
Step only(bool per_row, Step step, const Space& space);

/// To the next entry on an axis that the passes do not see.
Step step_along(Product Access::* stride, const Space& space);

/// From axes in the order in which to visit them. With `merges`, neighbours are merged first.
Traversal traverse(const Axes& ordered, const Space& space, bool merges = true);

/// The reduced runs in logical order, whatever their strides, and no columns.
Traversal traverse_logically(const Space& space);

}  // namespace foldsmith
