#include "tool/tiling/limits.h"

#include <fmt/format.h>

#include "tool/ir/segments.h"
#include "tool/tiling/plan.h"

namespace foldsmith {
namespace {

/// Kernels compute byte offsets in i64 and need the top bit of a position clear.
constexpr int64_t kAddressLimit = int64_t{1} << 62;

/// The bytes that an array spans, or that a dense one of its shape would if that is more.
Formula reach(const Operand& operand, const Kernel& kernel) {
  const std::vector<Formula> dims = dim_formulas(kernel.dims);
  Formula span = 1;
  Product elements;
  for (size_t own = 0; own < operand.axes.size(); ++own) {
    const Product extent = product_of(operand.axes[own].extent, kernel);
    elements = elements * extent;
    if (operand.strides.empty()) continue;
    const Formula stride = formula_of(product_of(operand.strides[own], kernel), dims);
    span = span + max(formula_of(extent, dims) - 1, 0) * max(stride, 0 - stride);
  }
  return max(span, formula_of(elements, dims)) * size_of(operand.dtype);
}

/// Whether each stride steps past all that the smaller ones reach, or there are no elements.
Formula strides_nest(const Operand& output, const Kernel& kernel) {
  const std::vector<Formula> dims = dim_formulas(kernel.dims);
  std::vector<Formula> extents;
  std::vector<Formula> strides;
  Formula is_empty = 0;
  for (size_t own = 0; own < output.strides.size(); ++own) {
    extents.push_back(formula_of(product_of(output.axes[own].extent, kernel), dims));
    const Formula stride = formula_of(product_of(output.strides[own], kernel), dims);
    strides.push_back(max(stride, 0 - stride).within(0, kUnbounded));
    is_empty = either(is_empty, equal(extents.back(), 0));
  }
  Formula nests = 1;
  for (size_t i = 0; i < strides.size(); ++i) {
    Formula below = 0;
    for (size_t j = 0; j < strides.size(); ++j) {
      if (j != i)
        below = below + select(less(strides[i], strides[j]), 0, (extents[j] - 1) * strides[j]);
    }
    nests = both(nests, either(less(extents[i], 2), less(below, strides[i])));
  }
  return either(is_empty, nests);
}

}  // namespace

std::vector<Precondition> limits_of(const Kernel& kernel, const Demands& demands) {
  using enum Requirement::Kind;
  const Formula rows = total_extent(demands.space, false);
  const Formula count = total_extent(demands.space, true);
  const auto value_of = [&](const Size& size) {
    return formula_of(product_of(size, kernel), dim_formulas(kernel.dims));
  };
  Formula most = max(rows * sizeof(int64_t), rows * count);
  for (const auto* operands : {&kernel.inputs, &kernel.outputs}) {
    for (const Operand& operand : *operands) most = max(most, reach(operand, kernel));
  }
  std::vector<Precondition> limits = {{kNoOverflow, less(most, kAddressLimit),
                                       "the extents and strides describe 2^62 bytes or more"}};
  for (const Operand& output : kernel.outputs) {
    limits.push_back({kNoOverlap, strides_nest(output, kernel),
                      fmt::format("the strides of {} make its elements overlap", output.name)});
  }
  for (const CountLimit& limit : kernel.count_limits) {
    Formula extent = 1;
    for (const Size& size : limit.extents) extent = extent * value_of(size);
    limits.push_back(
        {kNoOverflow, either(less(extent, limit.most + 1), equal(rows, 0)), limit.message});
  }
  if (has_segments(kernel)) {
    limits.push_back({kNoOverflow, less(rows * value_of(segment_count(kernel)), int64_t{1} << 59),
                      "the extents describe 2^59 segments or more"});
  }
  limits.push_back(
      {kNotEmpty, either(less(demands.least_count - 1, count), equal(rows, 0)), demands.too_short});
  std::erase_if(limits, [](const Precondition& limit) { return limit.condition.is(1); });
  return limits;
}

}  // namespace foldsmith
