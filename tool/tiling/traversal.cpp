#include "tool/tiling/traversal.h"

#include <algorithm>
#include <ranges>

namespace foldsmith {
namespace {

Formula total_extent(const std::vector<Loop>& loops) {
  Formula total = 1;
  for (const Loop& loop : loops) total = total * loop.extent;
  return total;
}

Loop loop_of(const Run& run, const Space& space) {
  std::vector<Formula> dims = dim_formulas(space.dims);
  for (const Product& extent : space.extents) {
    for (const int dim : extent.dims) dims[dim] = dims[dim].within(1, kUnbounded);
  }
  Loop loop{formula_of(run.extent, dims)};
  for (const Product& stride : run.strides) loop.step.push_back(formula_of(stride, dims));
  return loop;
}

bool is_ascending(const std::vector<Run>& runs) {
  Product inner;
  for (const Run& run : std::views::reverse(runs)) {
    if (!run.reduced) continue;
    if (run.strides.back() != inner) return false;
    inner = inner * run.extent;
  }
  return true;
}

}  // namespace

Formula Traversal::line_count() const { return total_extent(lines); }

Formula Traversal::outer_count() const { return total_extent(outer); }

Traversal Traversal::where(const Formula& extent, int64_t least, int64_t most) const {
  Traversal result = *this;
  const auto narrow = [&](Loop& loop) {
    loop.extent = loop.extent.assuming(extent, least, most);
    for (Formula& offset : loop.step) offset = offset.assuming(extent, least, most);
  };
  for (auto* loops : {&result.lines, &result.outer, &result.runs, &result.results}) {
    std::ranges::for_each(*loops, narrow);
  }
  narrow(result.columns);
  narrow(result.walk);
  return result;
}

Traversal Traversal::with_rows_up_to(int64_t most) const {
  Traversal result = *this;
  for (const auto* loops : {&lines, &results}) {
    for (const Loop& loop : *loops) result = result.where(loop.extent, 1, most);
  }
  return result;
}

Traversal Traversal::flattened(int depth) const {
  Traversal result = *this;
  result.singles = outer_count() * (walk.extent % depth);
  result.walk.extent =
      outer_count() * (result.singles.is(0) ? walk.extent : walk.extent / depth * depth);
  if (outer.empty()) return result;
  result.runs = std::exchange(result.outer, {});
  result.runs.push_back(walk);
  result.ascending = false;
  return result;
}

Step only(bool per_row, Step step, const Space& space) {
  for (size_t i = 0; i < step.size(); ++i) {
    if (space.accesses[i].is_per_row != per_row) step[i] = 0;
  }
  return step;
}

Step step_along(Product Access::* stride, const Space& space) {
  Step step;
  for (const Access& access : space.accesses) {
    step.push_back(formula_of(access.*stride, dim_formulas(space.dims)));
  }
  return step;
}

Traversal traverse(const Axes& ordered, const Space& space, bool merges) {
  Step origin(space.accesses.size());
  Traversal traversal{.columns = {.step = origin}, .walk = {.step = origin}};
  for (const Run& run : ordered.reversed) {
    const Loop loop = loop_of(run, space);
    for (size_t i = 0; i < origin.size(); ++i)
      origin[i] = origin[i] + (loop.extent - 1) * loop.step[i];
  }
  traversal.origin = only(false, origin, space);
  traversal.result_origin = only(true, origin, space);

  const auto loops_of = [&](Axes axes, bool reduced, bool per_row) {
    if (per_row) std::erase_if(axes.runs, [](const Run& run) { return run.reduced; });
    if (merges) axes = merge_neighbours(std::move(axes), space, per_row);
    std::vector<Loop> loops;
    for (const Run& run : axes.runs) {
      if (run.reduced != reduced) continue;
      const Loop loop = loop_of(run, space);
      loops.push_back({loop.extent, only(per_row, loop.step, space)});
    }
    return loops;
  };
  traversal.lines = loops_of(ordered, false, false);
  traversal.outer = loops_of(ordered, true, false);
  traversal.results = loops_of(ordered, false, true);
  traversal.ascending = is_ascending(ordered.runs);
  traversal.by_columns = !ordered.runs.empty() && !ordered.runs.back().reduced;
  if (traversal.by_columns) {
    traversal.columns = traversal.lines.back();
    traversal.lines.pop_back();
  }
  if (!traversal.outer.empty()) {
    traversal.walk = traversal.outer.back();
    traversal.outer.pop_back();
  }
  return traversal;
}

Traversal traverse_logically(const Space& space) {
  Axes axes = drop_unit_axes(logical_axes(space));
  std::vector<Run> reduced;
  std::ranges::copy_if(axes.runs, std::back_inserter(reduced), &Run::reduced);
  std::erase_if(axes.runs, [](const Run& run) { return run.reduced; });
  if (reduced.empty()) {
    reduced.push_back({.reduced = true, .strides = {space.accesses.size(), Product{0}}});
  }
  axes = order_by_stride(std::move(axes), space);
  axes.runs.insert(axes.runs.end(), reduced.begin(), reduced.end());
  return traverse(axes, space);
}

}  // namespace foldsmith
