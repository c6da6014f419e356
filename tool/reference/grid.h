#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "tool/arrays/problem.h"

namespace foldsmith {

/// The positions of a problem's elements, or of its rows, in row order. It gives the leaves that
/// follow from the position alone. The problem must outlive it.
class Grid {
 public:
  /// The elements of a domain, or else its rows. Rows follow each other as an output's do.
  Grid(const Problem& problem, const Domain& domain, bool has_reduced_axes);

  size_t size() const { return positions_; }
  size_t row_length() const { return row_length_; }
  /// For each axis of the kernel, how far apart two positions are that are neighbours on it.
  std::vector<int64_t> steps() const;

  /// The values of an input, a scalar, a dim, a coordinate or the index, from position `first` on.
  void read(const Expr& leaf, size_t first, std::span<Number> values) const;

  /// Each position's sum of coordinate times step, with a step for each axis of the kernel.
  void weigh(std::span<const int64_t> steps, size_t first, std::span<Number> sums) const;

 private:
  void read_input(size_t input, size_t first, std::span<Number> values) const;

  const Problem& problem_;
  std::vector<int> axes_;  ///< From minor to major, without those of extent 1.
  size_t positions_ = 1;
  size_t row_length_ = 1;
  bool is_in_order_of_inputs_;
};

}  // namespace foldsmith
