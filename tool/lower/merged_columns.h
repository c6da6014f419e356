#pragma once

#include <functional>

#include "tool/ir/kernel.h"

namespace foldsmith {

/// The elements of a fold, as columns along one of its axes.
struct Columns {
  Domain first;  ///< Of a fold of each column,
  Domain rest;   ///< and of a fold of their results.
  Expr length;   ///< Of a column.
  /// The fold's `index`, from that within a column.
  std::function<Expr(const Expr&)> flat_index;
  /// Adds a stage to the kernel, and gives its value.
  std::function<Expr(Stage)> add;
};

/// Adds stages that fold each column, and returns the one that takes the fold's place by merging
/// their results. The fold must read neither `index` nor `count`.
Stage merge_columns(Stage fold, const Columns& columns);

}  // namespace foldsmith
