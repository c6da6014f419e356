#include "tool/reference/grid.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "tool/ir/segments.h"

namespace foldsmith {
namespace {

using PerAxis = std::array<int64_t, kMaxRank + 1>;

template <size_t kBytes>
void gather(const Bytes& from, std::span<const Number> places, std::byte* to) {
  for (size_t i = 0; i < places.size(); ++i) {
    std::memcpy(to + i * kBytes, &from[places[i].bits * kBytes], kBytes);
  }
}

}  // namespace

Grid::Grid(const Problem& problem, const Domain& domain, bool has_reduced_axes)
    : problem_(problem),
      extents_(problem.sizes.extents),
      reduced_(domain.axes),
      cut_axis_(has_segments(*problem.kernel) ? cut_axis(*problem.kernel) : -1),
      axes_(has_reduced_axes ? domain.along : domain.kept()),
      is_in_order_of_inputs_(domain == problem.kernel->usual_domain(StageKind::kFold)) {
  std::ranges::reverse(axes_);
  std::ranges::stable_sort(axes_, {}, [&](int axis) {
    return std::ranges::binary_search(domain.axes, axis) ? 0
           : problem.kernel->reduces(axis)               ? 1
                                                         : 2;
  });
  std::erase_if(axes_, [&](int axis) { return extents_[axis] == 1 && axis != cut_axis_; });
  count_positions();
}

void Grid::count_positions() {
  positions_ = row_length_ = 1;
  for (const int axis : axes_) positions_ *= extents_[axis];
  for (const int axis : reduced_) row_length_ *= extents_[axis];
}

void Grid::cut(std::span<const Station> stations) {
  stations_.assign(stations.begin(), stations.end());
  extents_[cut_axis_] = std::ssize(stations);
  is_cut_ = true;
  count_positions();
}

bool Grid::has_cut_axis() const { return std::ranges::count(axes_, cut_axis_) != 0; }

std::vector<int64_t> Grid::steps() const {
  std::vector<int64_t> steps = dense_strides(extents_, axes_);
  steps.push_back(0);
  return steps;
}

void Grid::read(const Expr& leaf, size_t first, std::span<Number> values) const {
  PerAxis steps{};
  switch (leaf.kind) {
    case ExprKind::kInput:
      return read_input(leaf.slot, first, values);
    case ExprKind::kScalar:
      return std::fill(values.begin(), values.end(), problem_.scalars[leaf.slot]);
    case ExprKind::kDim:
      return std::fill(values.begin(), values.end(),
                       Number::of_integer(problem_.sizes.dims[leaf.slot]));
    case ExprKind::kCoord:
    case ExprKind::kSegment:
      steps[leaf.kind == ExprKind::kCoord ? leaf.slot : extents_.size()] = 1;
      return weigh(steps, first, values);
    case ExprKind::kIndex: {
      uint64_t index = first % row_length_;
      for (Number& value : values) {
        value = {index};
        index = index + 1 == row_length_ ? 0 : index + 1;
      }
      return;
    }
    default:
      throw std::logic_error("an expression reads what its place lacks");
  }
}

void Grid::weigh(std::span<const int64_t> steps, size_t first, std::span<Number> sums) const {
  PerAxis coordinates{};
  int64_t sum = 0;
  for (const int axis : axes_) {
    coordinates[axis] = static_cast<int64_t>(first % extents_[axis]);
    first /= extents_[axis];
    sum += coordinates[axis] * steps[axis];
  }
  for (Number& value : sums) {
    int64_t shift = 0;
    if (is_cut_) {
      const Station& station = stations_[coordinates[cut_axis_]];
      shift = (station.position - coordinates[cut_axis_]) * steps[cut_axis_] +
              station.segment * steps[extents_.size()];
    }
    value = Number::of_integer(sum + shift);
    for (const int axis : axes_) {
      sum += steps[axis];
      if (++coordinates[axis] < extents_[axis]) break;
      sum -= extents_[axis] * steps[axis];
      coordinates[axis] = 0;
    }
  }
}

void Grid::read_input(size_t input, size_t first, std::span<Number> values) const {
  const Operand& operand = problem_.kernel->inputs[input];
  const Placement& placement = problem_.sizes.inputs[input];
  const Bytes& elements = problem_.inputs[input];
  const size_t size = placement.element_bytes;
  if (is_in_order_of_inputs_ && !is_cut_ && std::cmp_equal(placement.elements, positions_)) {
    return load(operand.dtype, &elements[first * size], values);
  }
  PerAxis steps{};
  for (size_t i = 0; i < operand.axes.size(); ++i) {
    steps[operand.axes[i].axis] = placement.row_strides[i];
  }
  weigh(steps, first, values);
  Bytes gathered(values.size() * size);
  (size == 1   ? gather<1>
   : size == 2 ? gather<2>
   : size == 4 ? gather<4>
               : gather<8>)(elements, values, gathered.data());
  load(operand.dtype, gathered.data(), values);
}

}  // namespace foldsmith
