#pragma once

#include <vector>

#include "tool/tiling/formula.h"
#include "tool/tiling/passes.h"

namespace foldsmith {

/// A distance in each input's elements, and in the logical index.
struct Step {
  std::vector<Formula> offsets;
  Formula index;
};

struct Loop {
  Formula extent = 1;
  Step step;
};

/// The runs by the part that they play in a kernel. All extents are at least 1 here: empty
/// reductions never get this far.
struct Traversal {
  Step origin;              ///< From the pointers to the first element visited.
  std::vector<Loop> rows;   ///< The kept runs, major first, without `columns`.
  Loop columns;             ///< The innermost run if it is kept, else of extent 1.
  std::vector<Loop> outer;  ///< The reduced runs, major first, without `walk`.
  Loop walk;                ///< The innermost reduced run; of extent 1 if there is none.
  /// From an output's number in memory order to its place in the output, in `index`.
  std::vector<Loop> destination;
  Formula destination_origin;
  bool by_columns = false;  ///< The innermost run is kept.
  bool ascending = false;   ///< Memory order meets the elements in logical order.

  Formula row_count() const;
  Formula outer_count() const;
  Formula outputs() const { return row_count() * columns.extent; }
  Formula count() const { return outer_count() * walk.extent; }

  /// The same where `extent` lies in [least, most], which bounds the strides that are made of it.
  Traversal where(const Formula& extent, int64_t least, int64_t most) const;
};

/// One formula for each of the kernel's dims.
std::vector<Formula> dim_formulas(const Kernel& kernel);

Formula formula_of(const Product& product, const std::vector<Formula>& dims);

/// `with_index` says whether the logical index is needed; without, it stays 0.
Traversal traverse(const Axes& canonical, const Kernel& kernel, bool with_index);

/// For portable results: reduced runs in logical order, whatever their strides, and no columns.
Traversal traverse_logically(const Kernel& kernel);

}  // namespace foldsmith
