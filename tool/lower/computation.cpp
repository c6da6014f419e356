#include "tool/lower/computation.h"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/formula.h"
#include "tool/ir/segments.h"

namespace foldsmith {
namespace {

/// Where ops reduce no axis, the inputs that only they read get one of a single element. They are
/// then loaded in vectors, as any row's elements are.
Kernel with_reduced_axis(Kernel kernel) {
  const auto has_op = [](const Stage& stage) { return stage.folds() || stage.ranks(); };
  if (!kernel.axes.empty() || std::ranges::none_of(kernel.stages, has_op)) return kernel;
  const int axis = static_cast<int>(kernel.shape.size());
  kernel.shape.push_back({.fixed = 1});
  kernel.axes = {axis};
  for (int slot = 0; slot < std::ssize(kernel.inputs); ++slot) {
    const auto finishes_with_it = [&](const Stage& stage) {
      return has_leaf(stage.finish, ExprKind::kInput, slot);
    };
    if (std::ranges::any_of(kernel.stages, finishes_with_it)) continue;
    Operand& input = kernel.inputs[slot];
    if (!input.strides.empty()) input.strides.push_back({});
    input.layout.push_back(static_cast<int>(input.axes.size()));
    input.axes.push_back({axis, kernel.shape.back()});
  }
  return kernel;
}

bool reads(const Kernel& kernel, ExprKind kind, int slot) {
  return std::ranges::any_of(kernel.stages, [&](const Stage& stage) {
    return std::ranges::any_of(stage.expressions(),
                               [&](const Expr* expr) { return has_leaf(*expr, kind, slot); });
  });
}

Access access_of(const Operand& operand, const Kernel& kernel) {
  Access access{.rank_stride = stride_of(operand, OperandAxis::kRanks, kernel),
                .segment_stride = stride_of(operand, OperandAxis::kSegments, kernel),
                .is_per_row = kernel.is_per_row(operand),
                .is_full = true};
  for (const OperandAxis& own : kernel.element_axes()) {
    access.strides.push_back(stride_of(operand, own.axis, kernel));
    access.is_full &= access.strides.back().factor != 0 || own.extent == Size{.fixed = 1};
  }
  access.has_named_strides = access.is_full && !operand.strides.empty() &&
                             std::ranges::all_of(operand.strides, [](const Size& stride) {
                               return stride.is_named() || stride.fixed == 0;
                             });
  return access;
}

/// A row-major array over some axes has the flat index within them as its offset.
Access counter_of(const std::vector<OperandAxis>& axes, const Kernel& kernel) {
  return access_of({.axes = axes, .layout = row_major_layout(axes.size())}, kernel);
}

/// Returns the place of each axis's coordinate among the accesses.
std::vector<int> add_accesses(const Kernel& kernel, bool with_index,
                              std::vector<Access>& accesses) {
  for (const Operand& input : kernel.inputs) {
    accesses.push_back(access_of(input, kernel));
    accesses.back().bytes = size_of(input.dtype);
    accesses.back().is_input = true;
  }
  for (size_t i = 0; i < kernel.outputs.size(); ++i) {
    accesses.push_back(access_of(kernel.outputs[i], kernel));
    accesses.back().bytes = size_of(kernel.outputs[i].dtype);
    accesses.back().is_per_row = kernel.stage_of(i).kind != StageKind::kPerElement;
  }
  std::vector<int> places;
  std::vector<OperandAxis> reduced;
  for (const OperandAxis& own : kernel.element_axes()) {
    const bool is_read = reads(kernel, ExprKind::kCoord, own.axis);
    places.push_back(is_read ? static_cast<int>(accesses.size()) : -1);
    if (is_read) accesses.push_back(counter_of({own}, kernel));
    if (with_index && kernel.reduces(own.axis)) reduced.push_back(own);
  }
  accesses.push_back(counter_of(reduced, kernel));
  accesses.back().is_per_row = false;
  return places;
}

int64_t longest_row(const Kernel& kernel) {
  int64_t longest = 1;
  for (const int axis : kernel.axes) {
    const Size& extent = kernel.shape[axis];
    longest = runtime::apply(runtime::FormulaOp::kMultiply, longest,
                             extent.is_named() ? kernel.dims[extent.dim].max : extent.fixed, 0);
  }
  const Operand* offsets = offsets_of(kernel);
  return offsets != nullptr && offsets->dtype == DType::kI32 ? std::min<int64_t>(longest, INT32_MAX)
                                                             : longest;
}

/// A segment may be shorter, and so may what a mask keeps.
void require_elements(const Kernel& kernel, Demands& demands) {
  if (has_segments(kernel)) return;
  const auto without_identity = std::ranges::find_if(kernel.stages, [](const Stage& stage) {
    return stage.folds() && selects(stage.op) && !stage.where;
  });
  if (const int ranks = demands.work().ranks; ranks > 0) {
    demands.least_count = ranks;
    demands.too_short = fmt::format("a top-k with k = {0} needs rows of at least {0} element{1}",
                                    ranks, ranks == 1 ? "" : "s");
  } else if (demands.work().stores_results && without_identity != kernel.stages.end()) {
    demands.least_count = 1;
    demands.too_short =
        fmt::format("{} of no elements has no answer", name_of(without_identity->op));
  }
}

}  // namespace

Computation::Computation(const Kernel& kernel) {
  const Kernel reducing = with_reduced_axis(kernel);
  for (size_t i = 0; i < schedules.size(); ++i) {
    schedules[i] = schedule_of(reducing, static_cast<Memory>(i), longest_row(kernel));
    demands.works[i] = schedules[i].work;
  }
  demands.follows_portable_order = kernel.portable && demands.work().rounds;
  require_elements(kernel, demands);

  const Kernel& lowered = schedules.front().kernel;
  Space& space = demands.space;
  space = {.dims = kernel.dims, .axes = lowered.axes};
  for (const Size& extent : lowered.shape) space.extents.push_back(product_of(extent, kernel));
  if (has_segments(kernel)) {
    space.segments = {product_of(segment_count(kernel), kernel), longest_row(kernel)};
  }
  access_of_coordinate = add_accesses(lowered, demands.work().reads_index, space.accesses);
  for (int dim = 0; dim < std::ssize(kernel.dims); ++dim) {
    if (reads(kernel, ExprKind::kDim, dim)) dims_read.push_back(dim);
  }
}

}  // namespace foldsmith
