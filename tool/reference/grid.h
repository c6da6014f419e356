#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "tool/arrays/problem.h"

namespace foldsmith {

/// A position on the axis that segments cut, as part of one segment.
struct Station {
  int64_t position = 0;
  int64_t segment = 0;
};

/// The positions of a problem's elements, or of its rows, in row order. It gives the leaves that
/// follow from the position alone. The problem must outlive it.
class Grid {
 public:
  /// The elements of a domain, or else its rows. Rows follow each other as an output's do.
  Grid(const Problem& problem, const Domain& domain, bool has_reduced_axes);

  /// From now on, the cut axis is these stations. A grid without that axis takes only one.
  void cut(std::span<const Station> stations);
  bool has_cut_axis() const;

  size_t size() const { return positions_; }
  size_t row_length() const { return row_length_; }
  /// For each axis of the kernel, how far apart two positions are that are neighbours on it. A last
  /// step, for the segment's number, is 0.
  std::vector<int64_t> steps() const;

  /// The values of an input, a scalar, a dim, a coordinate, the segment or the index, from position
  /// `first` on.
  void read(const Expr& leaf, size_t first, std::span<Number> values) const;

  /// Each position's sum of coordinate times step, with steps like those of steps().
  void weigh(std::span<const int64_t> steps, size_t first, std::span<Number> sums) const;

 private:
  void read_input(size_t input, size_t first, std::span<Number> values) const;

  void count_positions();

  const Problem& problem_;
  std::vector<int64_t> extents_;
  std::vector<int> reduced_;
  int cut_axis_;  ///< -1 without segments.
  std::vector<Station> stations_;
  bool is_cut_ = false;
  std::vector<int> axes_;  ///< From minor to major, without those that stay at extent 1.
  size_t positions_ = 1;
  size_t row_length_ = 1;
  bool is_in_order_of_inputs_;
};

}  // namespace foldsmith
