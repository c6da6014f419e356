#include "tool/tiling/plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "tool/tiling/traversal.h"

namespace foldsmith {
namespace {

/// Kernels compute byte offsets in i64 and need the top bit of a position clear.
constexpr int64_t kAddressLimit = int64_t{1} << 62;

Formula total_extent(const Kernel& kernel, bool reduced) {
  Product total;
  for (const OperandAxis& own : kernel.element_axes()) {
    if (kernel.reduces(own.axis) == reduced) total = total * product_of(own.extent, kernel);
  }
  return formula_of(total, dim_formulas(kernel));
}

/// The bytes that an array spans, or that a dense one of its shape would if that is more.
Formula reach(const Operand& operand, const Kernel& kernel) {
  const std::vector<Formula> dims = dim_formulas(kernel);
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
  const std::vector<Formula> dims = dim_formulas(kernel);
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

Plan::Plan(const Kernel& kernel)
    : rows(total_extent(kernel, false)), count(total_extent(kernel, true)) {
  Formula most = max(rows * sizeof(int64_t), rows * count);
  for (const auto* operands : {&kernel.inputs, &kernel.outputs}) {
    for (const Operand& operand : *operands) most = max(most, reach(operand, kernel));
  }
  require({Requirement::Kind::kNoOverflow, less(most, kAddressLimit),
           "the extents and strides describe 2^62 bytes or more"});
  for (const Operand& output : kernel.outputs) {
    require({Requirement::Kind::kNoOverlap, strides_nest(output, kernel),
             fmt::format("the strides of {} make its elements overlap", output.name)});
  }
  for (const CountLimit& limit : kernel.count_limits) {
    const Formula extent =
        limit.extent ? formula_of(product_of(*limit.extent, kernel), dim_formulas(kernel)) : count;
    require({Requirement::Kind::kNoOverflow, either(less(extent, limit.most + 1), equal(rows, 0)),
             limit.message});
  }
}

bool Plan::can_reach(const Formula& condition) const {
  return !condition.is(0) && (variants.empty() || !variants.back().condition.is(1));
}

void Plan::add(PlannedVariant variant) {
  if (can_reach(variant.condition)) variants.push_back(std::move(variant));
}

void Plan::require(Precondition precondition) {
  if (!precondition.condition.is(1)) preconditions.push_back(std::move(precondition));
}

bool Plan::require_elements(const Kernel& kernel) {
  const auto without_identity = std::ranges::find_if(kernel.stages, [](const Stage& stage) {
    return stage.folds() && selects(stage.op) && !stage.where;
  });
  if (without_identity == kernel.stages.end()) return false;
  require({Requirement::Kind::kNotEmpty, either(less(0, count), equal(rows, 0)),
           fmt::format("{} of no elements has no answer", name_of(without_identity->op))});
  return true;
}

}  // namespace foldsmith
