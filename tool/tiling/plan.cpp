#include "tool/tiling/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <stdexcept>

#include "tool/tiling/launch_order.h"
#include "tool/tiling/strategies.h"

namespace foldsmith {
namespace {

struct Shortcut {
  Scope scope;
  Traversal traversal;
};

Traversal usual_traversal(const Demands& demands) {
  const Space& space = demands.space;
  if (space.window > 0 || demands.work().searches) return traverse_logically(space);
  const bool is_in_order = demands.work().is_in_order;
  if (!demands.follows_portable_order && demands.work().ranks == 0 && !is_in_order) {
    return traverse(run_passes(space).ordered, space);
  }
  Traversal traversal = traverse_logically(space);
  traversal.ascending &= !is_in_order;  // It may start from the end.
  if (!traversal.lines.empty() && traversal.lines.back().step[leading_access(space)].is(1) &&
      (is_in_order || suits_portable_columns(demands, traversal))) {
    traversal.by_columns = true;
    traversal.columns = traversal.lines.back();
    traversal.lines.pop_back();
  }
  return traversal;
}

/// The launches for which `usual` would walk memory in a poor order.
std::vector<Shortcut> find_shortcuts(const Demands& demands, const Traversal& usual) {
  const Space& space = demands.space;
  const bool portable = demands.follows_portable_order;
  std::vector<Shortcut> shortcuts;
  const auto [by_rows, by_columns] = order_at_launch(space, portable);
  if (by_rows) shortcuts.push_back({{"ordered_", by_rows->guard, false}, by_rows->traversal});
  if (by_columns && (!portable || suits_portable_columns(demands, by_columns->traversal))) {
    shortcuts.push_back({{"ordered_", by_columns->guard, false}, by_columns->traversal});
  }

  const Formula& length = usual.walk.extent;
  if (!portable && !usual.by_columns && !usual.outer.empty() && length.min() == 1 &&
      demands.work().is_one_trip()) {
    // Batched rows of one element are columns.
    Axes axes = run_passes(space).ordered;
    const Product merged = run_passes(space).canonical.runs.back().extent;
    for (Product dropped; dropped != merged; axes.runs.pop_back()) {
      dropped = dropped * axes.runs.back().extent;
    }
    const Traversal flat = traverse(axes, space).where(length, 1, 1);
    if (flat.columns.step[leading_access(space)].is(1)) {
      shortcuts.push_back({{"flat_", equal(length, 1), false}, flat});
    }
  }
  return shortcuts;
}

void plan_traversal(Planner& planner, const Traversal& traversal) {
  if (!planner.work.is_one_trip()) {
    for (const Cover& cover : covers_of(planner, traversal)) {
      (planner.work.ranks > 0 ? plan_ranks : plan_passes)(planner, cover);
    }
    return;
  }
  if (planner.demands.follows_portable_order) {
    (traversal.by_columns ? plan_portable_columns : plan_portable)(planner, traversal);
  } else {
    (traversal.by_columns ? plan_columns : plan_rows)(planner, traversal);
  }
}

/// Whether a row's number leads to the same results in both.
bool have_same_results(const Traversal& a, const Traversal& b) {
  FormulaTable table;
  const auto terms_of = [&](const Traversal& traversal) {
    std::vector<NodeId> terms;
    for (const Formula& offset : traversal.result_origin) terms.push_back(table.add(offset));
    for (const Loop& loop : traversal.results) {
      terms.push_back(table.add(loop.extent));
      for (const Formula& offset : loop.step) terms.push_back(table.add(offset));
    }
    return terms;
  };
  return terms_of(a) == terms_of(b);
}

/// Rows without elements: each lane stores the results of one.
void add_no_elements(Planner& planner, const Formula& condition, const Traversal& usual) {
  const Step still(usual.origin.size());
  const Traversal rows{.origin = still,
                       .lines = {{usual.rows(), still}},
                       .columns = {1, still},
                       .walk = {0, still},
                       .result_origin = usual.result_origin,
                       .results = usual.results};
  Function function = planner.start("no_elements", Form::kHoldRows, rows, {});
  function.walk = {};
  planner.add_variant(condition, std::move(function));
}

/// LLVM's time grows with the square of a function's size, so each takes only a few rankings. The
/// last one stores all else.
void deal_out_rankings(int rankings, Plan& plan) {
  constexpr int kMostRankings = 2;
  std::map<std::pair<int, int>, int> places;  // By function and first ranking.
  for (PlannedVariant& variant : plan.variants) {
    for (const PlannedLaunch& whole : std::exchange(variant.launches, {})) {
      if (plan.functions[whole.function].form < Form::kRankHeldRows) {
        variant.launches.push_back(whole);
        continue;
      }
      for (int first = 0; first < rankings; first += kMostRankings) {
        const auto [place, is_new] =
            places.try_emplace({whole.function, first}, plan.functions.size());
        variant.launches.push_back({place->second, whole.pass, whole.height});
        if (!is_new) continue;
        Function some = plan.functions[whole.function];
        if (first > 0) some.name += fmt::format("_from_{}", first);
        some.members.push_back({Member::Kind::kConstant, "kFirstRanking", first});
        some.members.push_back(
            {Member::Kind::kConstant, "kRankingsEnd", std::min(first + kMostRankings, rankings)});
        plan.functions.push_back(std::move(some));
      }
    }
  }
}

/// Two lanes that stored the halves of one byte would race, so no plan that might is let through.
void require_whole_bytes(const Space& space, const Function& function) {
  if (function.traversal.walk.extent.is(0)) return;
  const bool is_even =
      function.tiling.columns * function.tiling.depth % 2 == 0 && function.walk.single_loads == 0;
  for (size_t i = 0; i < space.accesses.size(); ++i) {
    if (space.accesses[i].stores_pairs && (!is_even || (function.walk.contiguous >> i & 1) == 0)) {
      throw std::logic_error(function.name + " would store half a byte");
    }
  }
}

void add_variants(Planner& planner, Plan& plan, bool shortcuts) {
  const Demands& demands = planner.demands;
  const Work& work = planner.work;
  const Traversal traversal = usual_traversal(demands);
  if (demands.space.segments) {
    return (work.ranks > 0 ? plan_ranks_in_segments : plan_segments)(planner, traversal);
  }
  const Formula count = total_extent(demands.space, true);
  if (work.stores_results && demands.least_count == 0) {
    add_no_elements(planner, equal(count, 0), traversal);
  }
  if (count.is(0)) return;
  std::vector<Shortcut> ways;
  if (shortcuts && demands.space.window == 0 && !work.selects() && !work.is_in_order &&
      !stores_pairs(demands.space)) {
    ways = find_shortcuts(demands, traversal);
  }
  for (size_t i = 0; i < ways.size(); ++i) {
    Planner guarded(demands, planner.target, planner.knobs, plan, ways[i].scope);
    plan_traversal(guarded, ways[i].traversal);
    const Traversal& next = i + 1 < ways.size() ? ways[i + 1].traversal : traversal;
    if (work.is_one_trip() && !have_same_results(ways[i].traversal, next)) {
      guarded.add_finish(ways[i].traversal);
    }
  }
  plan_traversal(planner, traversal);
  if (work.is_one_trip()) planner.add_finish(traversal);
}

}  // namespace

Formula total_extent(const Space& space, bool reduced) {
  Product total;
  for (int axis = 0; axis < std::ssize(space.extents); ++axis) {
    if ((std::ranges::count(space.axes, axis) != 0) == reduced) total = total * space.extents[axis];
  }
  return formula_of(total, dim_formulas(space.dims));
}

Plan plan_kernel(const Demands& demands, const Target& target, const Knobs& knobs, bool shortcuts) {
  const Space& space = demands.space;
  const Work& work = demands.work();
  const Formula count = total_extent(space, true);
  Formula results = total_extent(space, false);
  if (space.segments)
    results = results * formula_of(space.segments->count, dim_formulas(space.dims));

  Plan plan;
  Planner planner(demands, target, knobs, plan);
  const Formula has_no_outputs = equal(work.stores_results ? results : results * count, 0);
  planner.add_variant({.name = "no_outputs", .condition = has_no_outputs});
  if (!has_no_outputs.is(1)) add_variants(planner, plan, shortcuts);
  deal_out_rankings(work.rankings, plan);
  for (const Function& function : plan.functions) require_whole_bytes(space, function);
  return plan;
}

PartialPlan plan_held_columns(const Demands& demands, const Target& target, const Knobs& knobs) {
  const Formula elements = total_extent(demands.space, false) * total_extent(demands.space, true);
  if (elements.is(0)) return {};
  const Traversal traversal = usual_traversal(demands);
  PartialPlan plan;
  Planner planner(demands, target, knobs, plan);
  const std::vector<Cover> covers = covers_of(planner, traversal);
  const Cover& widest = covers.back();
  if (widest.tiling.columns == 1) return {};
  const Formula fits = less(widest.vectors, plan_held(planner, widest) + 1);
  plan.applies =
      both(both(less(0, elements), fits), covers.size() > 1 ? 1 - covers[0].condition : 1);
  for (const Function& function : plan.functions) require_whole_bytes(demands.space, function);
  return plan;
}

}  // namespace foldsmith
