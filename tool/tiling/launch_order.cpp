#include "tool/tiling/launch_order.h"

#include <algorithm>
#include <ranges>

namespace foldsmith {
namespace {

/// Sorting takes formulas in the square of this.
constexpr size_t kMostAxes = 6;

Loop select_loop(const Formula& condition, const Loop& if_true, const Loop& if_false) {
  const auto pick = [&](const Formula& a, const Formula& b) {
    return a.is_constant() && b.is(a.min()) ? a : select(condition, a, b);
  };
  Loop loop{pick(if_true.extent, if_false.extent),
            {.index = pick(if_true.step.index, if_false.step.index)}};
  for (size_t i = 0; i < if_true.step.offsets.size(); ++i) {
    loop.step.offsets.push_back(pick(if_true.step.offsets[i], if_false.step.offsets[i]));
  }
  return loop;
}

/// By falling stride. An axis of one element, or a broadcast, goes outermost.
void sort_by_stride(std::vector<Loop>& loops, int lead) {
  std::vector<Formula> keys;
  for (const Loop& loop : loops) {
    const Formula& stride = loop.step.offsets[lead];
    const Formula is_idle = either(equal(loop.extent, 1), equal(stride, 0));
    keys.push_back(select(is_idle, kUnbounded, max(stride, 0 - stride)));
  }
  for (size_t end = loops.size(); end > 1; --end) {
    for (size_t i = 1; i < end; ++i) {
      const Formula swaps = less(keys[i - 1], keys[i]);
      std::tie(loops[i - 1], loops[i]) = std::pair(select_loop(swaps, loops[i], loops[i - 1]),
                                                   select_loop(swaps, loops[i - 1], loops[i]));
      std::tie(keys[i - 1], keys[i]) =
          std::pair(max(keys[i - 1], keys[i]), min(keys[i - 1], keys[i]));
    }
  }
}

/// Takes off the innermost loop, with all that adjoin it. Those stay behind with an extent of 1.
Loop take_innermost(std::vector<Loop>& loops, bool keep_index) {
  Loop inner = loops.back();
  loops.pop_back();
  Formula adjoins = 1;
  for (Loop& outer : std::views::reverse(loops)) {
    for (size_t i = 0; i < inner.step.offsets.size(); ++i) {
      adjoins = both(adjoins, equal(outer.step.offsets[i], inner.step.offsets[i] * inner.extent));
    }
    if (keep_index) {
      adjoins = both(adjoins, equal(outer.step.index, inner.step.index * inner.extent));
    }
    inner.extent = inner.extent * select(adjoins, outer.extent, 1);
    outer.extent = select(adjoins, 1, outer.extent);
  }
  return inner;
}

/// Sets the loop's step to 1 in each input whose strides are all named, and gives when that is so.
Formula assume_unit_stride(const Kernel& kernel, int lead, Loop& loop) {
  Formula guard = less(1, loop.extent);
  for (int i = 0; i < std::ssize(kernel.inputs); ++i) {
    const std::vector<Size>& strides = kernel.inputs[i].strides;
    const bool is_named =
        strides.size() == kernel.shape.size() && std::ranges::all_of(strides, &Size::is_named);
    if (i != lead && !is_named) continue;
    guard = both(guard, equal(loop.step.offsets[i], 1));
    loop.step.offsets[i] = 1;
  }
  return guard;
}

bool has_unknown_order(const Axes& axes, const Kernel& kernel, int lead) {
  bool is_named = false;
  for (const Run& run : axes.runs) {
    const Product& stride = run.strides[lead];
    if (stride.dims.empty() && std::abs(stride.factor) == 1) return false;
    is_named |=
        std::ranges::any_of(stride.dims, [&](int dim) { return kernel.dims[dim].is_stride; });
  }
  return is_named && axes.runs.size() <= kMostAxes;
}

}  // namespace

LaunchOrders order_at_launch(const Kernel& kernel, bool with_index, bool logically) {
  const int lead = leading_input(kernel);
  Axes axes = drop_unit_axes(logical_axes(kernel));
  if (!has_unknown_order(axes, kernel, lead)) return {};
  std::ranges::stable_partition(axes.runs, [](const Run& run) { return !run.reduced; });
  const bool reduces = axes.runs.back().reduced;

  Traversal base = traverse(axes, kernel, with_index);
  if (base.by_columns) base.rows.push_back(base.columns);
  base.by_columns = false;
  base.columns = {.step = base.origin};
  const std::vector<Formula> dims = dim_formulas(kernel);
  for (size_t i = 0; i < base.rows.size(); ++i) {
    base.rows[i].step.index = formula_of(axes.runs[i].logical.back().stride, dims);
  }
  sort_by_stride(base.rows, lead);
  base.destination = base.rows;
  for (Loop& row : base.rows) row.step.index = 0;
  if (reduces && !logically) {
    base.outer.push_back(base.walk);
    sort_by_stride(base.outer, lead);
    base.walk = take_innermost(base.outer, with_index);
    base.ascending = base.outer.empty();
  }

  LaunchOrders orders;
  if (reduces && !logically) {
    Traversal traversal = base;
    const Formula guard = assume_unit_stride(kernel, lead, traversal.walk);
    orders.by_rows = {guard, traversal};
  }
  if (!base.rows.empty()) {
    base.by_columns = true;
    base.columns = take_innermost(base.rows, false);
    const Formula guard = assume_unit_stride(kernel, lead, base.columns);
    orders.by_columns = {guard, base};
  }
  return orders;
}

}  // namespace foldsmith
