#include "tool/families/fold/plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "tool/families/fold/planner.h"
#include "tool/tiling/launch_order.h"
#include "tool/tiling/trials.h"

namespace foldsmith::fold {
namespace {

struct Shortcut {
  Scope scope;
  Traversal traversal;
};

/// Logical order, with the innermost kept run as columns if it is contiguous.
Traversal traverse_portably(const Kernel& kernel, const Workload& workload) {
  Traversal traversal = traverse_logically(kernel);
  if (!traversal.rows.empty() && traversal.rows.back().step.offsets[leading_input(kernel)].is(1) &&
      suits_portable_columns(workload, traversal)) {
    traversal.by_columns = true;
    traversal.columns = traversal.rows.back();
    traversal.rows.pop_back();
  }
  return traversal;
}

/// The launches for which `usual` would walk memory in a poor order.
std::vector<Shortcut> find_shortcuts(const Kernel& kernel, const Workload& workload,
                                     const Traversal& usual) {
  const bool portable = is_ordered_portably(kernel);
  const bool with_index = workload.needs_index && !portable;
  std::vector<Shortcut> shortcuts;
  const auto [by_rows, by_columns] = order_at_launch(kernel, with_index, portable);
  if (by_rows) shortcuts.push_back({{"ordered_", by_rows->guard, false}, by_rows->traversal});
  if (by_columns && (!portable || suits_portable_columns(workload, by_columns->traversal))) {
    shortcuts.push_back({{"ordered_", by_columns->guard, false}, by_columns->traversal});
  }

  const Formula& length = usual.walk.extent;
  if (!portable && !usual.by_columns && !usual.outer.empty() && length.min() == 1) {
    // Batched rows of one element are columns.
    Axes axes = run_passes(kernel, with_index).canonical;
    axes.runs.pop_back();
    const Traversal flat = traverse(axes, kernel, with_index).where(length, 1, 1);
    if (flat.columns.step.offsets[leading_input(kernel)].is(1)) {
      shortcuts.push_back({{"flat_", equal(length, 1), false}, flat});
    }
  }
  return shortcuts;
}

void plan_traversal(Planner& planner, const Traversal& traversal) {
  if (is_ordered_portably(planner.kernel)) {
    (traversal.by_columns ? plan_portable_columns : plan_portable)(planner, traversal);
  } else {
    (traversal.by_columns ? plan_columns : plan_rows)(planner, traversal);
  }
  planner.add_finish(traversal);
}

FoldPlan plan_without(const std::set<std::string>& spared, const Kernel& kernel,
                      const Target& target, const Knobs& knobs, bool shortcuts) {
  FoldPlan plan(kernel);
  plan.spared = spared;
  const Formula outputs = plan.rows;
  plan.workload = describe_workload(kernel, plan.count.max());

  Planner planner(kernel, target, knobs, plan);
  plan.add({.name = "no_outputs", .condition = equal(outputs, 0)});
  if (!plan.require_elements(kernel)) {
    planner.add_fill(equal(plan.count, 0), outputs.within(1, kUnbounded));
  }
  if (outputs.is(0) || plan.count.is(0)) return plan;

  const bool with_index = plan.workload.needs_index;
  const Traversal traversal =
      is_ordered_portably(kernel)
          ? traverse_portably(kernel, plan.workload)
          : traverse(run_passes(kernel, with_index).canonical, kernel, with_index);
  const size_t first = plan.variants.size();
  if (shortcuts) {
    for (const Shortcut& shortcut : find_shortcuts(kernel, plan.workload, traversal)) {
      Planner guarded(kernel, target, knobs, plan, shortcut.scope);
      plan_traversal(guarded, shortcut.traversal);
    }
  }
  const size_t end = plan.variants.size();
  plan_traversal(planner, traversal);
  if (end != first) drop_untried_variants(kernel, target, first, end, plan);
  return plan;
}

/// Whether some extents are bounded, and the named ones few enough for trials to cover them.
bool suits_trials(const Kernel& kernel) {
  constexpr int kMostExtents = 4;
  const auto is_bounded = [](const Dim& dim) {
    return !dim.is_stride && dim.min != dim.max && dim.max < INT32_MAX;
  };
  return std::ranges::any_of(kernel.dims, is_bounded) &&
         std::ranges::count(kernel.dims, false, &Dim::is_stride) <= kMostExtents;
}

}  // namespace

bool is_ordered_portably(const Kernel& kernel) {
  return kernel.portable && describe_workload(kernel, kUnbounded).rounds;
}

FoldPlan plan_fold(const Kernel& kernel, const Target& target, const Knobs& knobs, bool shortcuts) {
  FoldPlan plan = plan_without({}, kernel, target, knobs, shortcuts);
  if (!suits_trials(kernel)) return plan;
  const std::vector<bool> is_tried = try_variants(kernel, target, plan);
  std::set<std::string> untried;
  for (size_t i = 0; i < is_tried.size(); ++i) {
    if (!is_tried[i]) untried.insert(plan.variants[i].name);
  }
  return untried.empty() ? plan : plan_without(untried, kernel, target, knobs, shortcuts);
}

}  // namespace foldsmith::fold
