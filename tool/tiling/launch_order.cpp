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
  Loop loop{pick(if_true.extent, if_false.extent)};
  std::ranges::transform(if_true.step, if_false.step, std::back_inserter(loop.step), pick);
  return loop;
}

/// By falling stride. An axis of one element, or a broadcast, goes outermost.
void sort_by_stride(std::vector<Loop>& loops, int lead) {
  std::vector<Formula> keys;
  for (const Loop& loop : loops) {
    const Formula& stride = loop.step[lead];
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
Loop take_innermost(std::vector<Loop>& loops) {
  Loop inner = loops.back();
  loops.pop_back();
  Formula adjoins = 1;
  for (Loop& outer : std::views::reverse(loops)) {
    for (size_t i = 0; i < inner.step.size(); ++i) {
      adjoins = both(adjoins, equal(outer.step[i], inner.step[i] * inner.extent));
    }
    inner.extent = inner.extent * select(adjoins, outer.extent, 1);
    outer.extent = select(adjoins, 1, outer.extent);
  }
  return inner;
}

/// Sets the loop's step to 1 in each array whose strides are all named, and gives when that is so.
Formula assume_unit_stride(const Space& space, int lead, Loop& loop) {
  Formula guard = less(1, loop.extent);
  for (int i = 0; i < std::ssize(space.accesses); ++i) {
    const Access& access = space.accesses[i];
    if (i != lead && (access.is_per_row || !access.has_named_strides)) continue;
    guard = both(guard, equal(loop.step[i], 1));
    loop.step[i] = 1;
  }
  return guard;
}

bool has_unknown_order(const Axes& axes, const Space& space, int lead) {
  bool is_named = false;
  for (const Run& run : axes.runs) {
    const Product& stride = run.strides[lead];
    if (stride.dims.empty() && std::abs(stride.factor) == 1) return false;
    is_named |=
        std::ranges::any_of(stride.dims, [&](int dim) { return space.dims[dim].is_stride; });
  }
  return is_named && axes.runs.size() <= kMostAxes;
}

}  // namespace

LaunchOrders order_at_launch(const Space& space, bool logically) {
  const int lead = leading_access(space);
  Axes axes = drop_unit_axes(logical_axes(space));
  if (space.accesses[lead].is_per_row || !has_unknown_order(axes, space, lead)) return {};
  std::ranges::stable_partition(axes.runs, [](const Run& run) { return !run.reduced; });

  Traversal base = traverse(axes, space, false);
  if (base.by_columns) base.lines.push_back(std::exchange(base.columns, {.step = base.origin}));
  base.by_columns = false;
  // The results' runs go through the same exchanges.
  for (size_t run = 0; run < base.lines.size(); ++run) {
    Step& step = base.lines[run].step;
    std::ranges::transform(step, base.results[run].step, step.begin(), std::plus());
  }
  sort_by_stride(base.lines, lead);
  base.results = base.lines;
  for (Loop& loop : base.results) loop.step = only(true, loop.step, space);
  for (Loop& loop : base.lines) loop.step = only(false, loop.step, space);

  LaunchOrders orders;
  if (axes.runs.back().reduced && !logically) {
    base.outer.push_back(base.walk);
    sort_by_stride(base.outer, lead);
    base.walk = take_innermost(base.outer);
    base.ascending = base.outer.empty();
    Traversal traversal = base;
    const Formula guard = assume_unit_stride(space, lead, traversal.walk);
    orders.by_rows = {guard, traversal};
  }
  if (!base.lines.empty()) {
    base.by_columns = true;
    base.columns = take_innermost(base.lines);
    const Formula guard = assume_unit_stride(space, lead, base.columns);
    orders.by_columns = {guard, base};
  }
  return orders;
}

}  // namespace foldsmith
