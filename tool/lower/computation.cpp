#include "tool/lower/computation.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "runtime/formula.h"
#include "tool/ir/segments.h"
#include "tool/lower/partners.h"
#include "tool/lower/sharing.h"
#include "tool/lower/views.h"

namespace foldsmith {
namespace {

/// Where ops reduce no axis, the inputs that only they read get one of a single element. They are
/// then loaded in vectors, as any row's elements are.
Kernel with_reduced_axis(Kernel kernel) {
  if (!kernel.axes.empty() || std::ranges::none_of(kernel.stages, &Stage::has_op)) return kernel;
  const int axis = static_cast<int>(kernel.shape.size());
  kernel.shape.push_back({.fixed = 1});
  kernel.axes = {axis};
  for (int slot = 0; slot < std::ssize(kernel.inputs); ++slot) {
    const auto finishes_with_it = [&](const Stage& stage) {
      const auto reads_it = [&](const Expr& expr) {
        return has_leaf(expr, ExprKind::kInput, slot);
      };
      return reads_it(stage.finish) || std::ranges::any_of(stage.at, reads_it);
    };
    Operand& input = kernel.inputs[slot];
    if (input.is_table() || std::ranges::any_of(kernel.stages, finishes_with_it)) continue;
    if (!input.strides.empty()) input.strides.push_back({});
    input.layout.push_back(static_cast<int>(input.axes.size()));
    input.axes.push_back({axis, kernel.shape.back()});
  }
  return kernel;
}

/// With no axes and no folds, rows have one element each. All elements then make one row, which can
/// be cut into vectors whatever its length.
Kernel as_one_row(Kernel kernel) {
  if (!kernel.axes.empty()) return kernel;
  kernel.axes = kernel.usual_domain(StageKind::kPerElement).along;
  for (Stage& stage : kernel.stages) {
    stage.kind = StageKind::kPerElement;
    stage.rewrite([](Expr node) {
      if (node.kind != ExprKind::kIndex && node.kind != ExprKind::kCount) return node;
      return Expr{.type = DType::kI64, .integer = node.kind == ExprKind::kCount ? 1 : 0};
    });
  }
  return kernel;
}

bool reads(const Kernel& kernel, ExprKind kind, int slot) {
  const auto has_it = [&](const Expr& expr) { return has_leaf(expr, kind, slot); };
  return kernel.reads(kind, slot) || std::ranges::any_of(kernel.inputs, [&](const Operand& input) {
           return input.subscripts && std::ranges::any_of(*input.subscripts, has_it);
         });
}

/// Whether it takes this dim to find where an array's subscripts lead.
bool follows_subscripts(int dim, const Kernel& kernel) {
  const auto needs_it = [&](const Operand& array) {
    const auto has_it = [&](const OperandAxis& own) { return own.extent.dim == dim; };
    return array.has_own_axes() && (std::ranges::any_of(array.axes, has_it) ||
                                    std::ranges::count(array.strides, dim, &Size::dim) != 0);
  };
  return std::ranges::any_of(kernel.inputs, needs_it) ||
         std::ranges::any_of(kernel.outputs, needs_it);
}

Access access_of(const Operand& operand, const Kernel& kernel) {
  Access access{.rank_stride = stride_of(operand, OperandAxis::kRanks, kernel),
                .segment_stride = stride_of(operand, OperandAxis::kSegments, kernel),
                .is_per_row = kernel.is_per_row(operand),
                .is_full = true,
                .has_subscripts = operand.has_own_axes() && !operand.is_table()};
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

/// An output with a value for each window, as if that were spread over the window's elements. So
/// it merges with any array, and the first element's offset is `window` times the real one.
Access window_access(const Operand& output, const Kernel& kernel, int window) {
  Access access{.strides = access_of(output, kernel).strides};
  for (Product& stride : access.strides) stride = stride * Product{window};
  int64_t within = 1;
  for (size_t axis = kernel.shape.size(); within < window; within *= kernel.shape[axis].fixed) {
    access.strides[--axis] = {within};
  }
  return access;
}

/// Returns the place of each axis's coordinate among the accesses.
std::vector<int> add_accesses(const Kernel& kernel, int window, bool with_index,
                              std::vector<Access>& accesses) {
  for (const Operand& input : kernel.inputs) {
    accesses.push_back(access_of(input, kernel));
    accesses.back().bytes = size_of(input.dtype);
    accesses.back().is_input = true;
  }
  for (size_t i = 0; i < kernel.outputs.size(); ++i) {
    if (is_per_window(kernel, kernel.stage_of(i))) {
      accesses.push_back(window_access(kernel.outputs[i], kernel, window));
      continue;
    }
    accesses.push_back(access_of(kernel.outputs[i], kernel));
    accesses.back().bytes = size_of(kernel.outputs[i].dtype);
    accesses.back().stores_pairs = is_4_bit(kernel.outputs[i].dtype);
    accesses.back().is_per_row = kernel.stage_of(i).kind != StageKind::kPerElement;
    accesses.back().has_subscripts = kernel.outputs[i].has_own_axes();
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
  const std::vector<bool> is_needed = kernel.needed_stages();
  const auto without_identity = std::ranges::find_if(kernel.stages, [&](const Stage& stage) {
    return is_needed[&stage - kernel.stages.data()] && stage.folds() && selects(stage.op) &&
           !stage.where && !stage.own;
  });
  int ranks = 0;
  for (const Stage& stage : kernel.stages) {
    if (!stage.own) ranks = std::max(ranks, stage.ranking.k);
  }
  if (ranks > 0) {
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

Computation::Computation(const Kernel& kernel, int window) : sources(kernel.inputs.size()) {
  std::iota(sources.begin(), sources.end(), 0);
  Kernel reducing = kernel;
  if (window == 0) window = window_of_partners(kernel);
  add_partners(reducing, window, sources);
  add_tables(reducing, sources);
  if (window > 0) lengthen_last_axis(reducing);
  reducing = as_one_row(with_reduced_axis(std::move(reducing)));
  add_views(reducing, sources);
  for (size_t i = 0; i < schedules.size(); ++i) {
    schedules[i] = schedule_of(reducing, static_cast<Memory>(i), longest_row(kernel));
    discount_shared_work(schedules[i]);
    demands.works[i] = schedules[i].work;
  }
  demands.follows_portable_order = kernel.portable && demands.work().rounds;
  require_elements(kernel, demands);

  const Kernel& lowered = schedules.front().kernel;
  Space& space = demands.space;
  space = {.dims = kernel.dims, .axes = lowered.axes, .window = window};
  for (const Size& extent : lowered.shape) space.extents.push_back(product_of(extent, kernel));
  if (has_segments(kernel)) {
    space.segments = {product_of(segment_count(kernel), kernel), longest_row(kernel)};
  }
  access_of_coordinate = add_accesses(lowered, window, demands.work().reads_index, space.accesses);
  for (size_t i = 0; i < sources.size(); ++i) {
    if (sources[i] != static_cast<int>(i) && !is_partner(lowered.inputs[i])) {
      space.accesses[i].is_shared = space.accesses[sources[i]].is_shared = true;
    }
  }
  if (lowered.reads(ExprKind::kSegment, 0)) {
    access_of_segment = static_cast<int>(space.accesses.size()) - 1;
    space.accesses.insert(space.accesses.end() - 1,
                          counter_of({{OperandAxis::kSegments, segment_count(kernel)}}, lowered));
  }
  for (int dim = 0; dim < std::ssize(kernel.dims); ++dim) {
    if (reads(reducing, ExprKind::kDim, dim) || follows_subscripts(dim, reducing)) {
      dims_read.push_back(dim);
    }
  }
}

}  // namespace foldsmith
