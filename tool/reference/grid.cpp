#include "tool/reference/grid.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>
#include <utility>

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
      axes_(has_reduced_axes ? domain.along : domain.kept()),
      is_in_order_of_inputs_(domain == problem.kernel->usual_domain(StageKind::kFold)) {
  const std::vector<int64_t>& extents = problem.sizes.extents;
  std::ranges::reverse(axes_);
  std::ranges::stable_sort(axes_, {}, [&](int axis) {
    return std::ranges::binary_search(domain.axes, axis) ? 0
           : problem.kernel->reduces(axis)               ? 1
                                                         : 2;
  });
  std::erase_if(axes_, [&](int axis) { return extents[axis] == 1; });
  for (const int axis : axes_) positions_ *= extents[axis];
  for (const int axis : domain.axes) row_length_ *= extents[axis];
}

std::vector<int64_t> Grid::steps() const { return dense_strides(problem_.sizes.extents, axes_); }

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
      steps[leaf.slot] = 1;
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
  const std::vector<int64_t>& extents = problem_.sizes.extents;
  PerAxis coordinates{};
  int64_t sum = 0;
  for (const int axis : axes_) {
    coordinates[axis] = static_cast<int64_t>(first % extents[axis]);
    first /= extents[axis];
    sum += coordinates[axis] * steps[axis];
  }
  for (Number& value : sums) {
    value = Number::of_integer(sum);
    for (const int axis : axes_) {
      sum += steps[axis];
      if (++coordinates[axis] < extents[axis]) break;
      sum -= extents[axis] * steps[axis];
      coordinates[axis] = 0;
    }
  }
}

void Grid::read_input(size_t input, size_t first, std::span<Number> values) const {
  const Operand& operand = problem_.kernel->inputs[input];
  const Placement& placement = problem_.sizes.inputs[input];
  const Bytes& elements = problem_.inputs[input];
  const size_t size = placement.element_bytes;
  if (is_in_order_of_inputs_ && std::cmp_equal(placement.elements, positions_)) {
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
