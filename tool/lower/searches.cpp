#include "tool/lower/searches.h"

#include <algorithm>
#include <set>

#include "tool/lower/selections.h"

namespace foldsmith {
namespace {

/// Adds the searches that an element must be in, for the condition to hold.
void add_implied(const Expr& condition, const Kernel& kernel, std::set<int>& searches) {
  if (const std::optional<int> search = search_tested_by(condition)) searches.insert(*search);
  if (condition.kind == ExprKind::kAnd || condition.kind == ExprKind::kBitAnd) {
    for (const Expr& operand : condition.operands) add_implied(operand, kernel, searches);
  } else if (condition.kind == ExprKind::kStage && !kernel.stages[condition.stage].has_op()) {
    add_implied(kernel.stages[condition.stage].finish, kernel, searches);
  }
}

/// Those of `searches` that mask every fold of the level.
std::set<int> masking(const Schedule& schedule, int level, std::set<int> searches) {
  const Kernel& kernel = schedule.kernel;
  for (size_t i = 0; i < kernel.stages.size(); ++i) {
    const Timing& timing = schedule.timings[i];
    if (!kernel.stages[i].has_state() || !timing.is_needed || timing.ready != level + 1) continue;
    std::set<int> implied;
    const Expr* mask = kernel.stages[i].folds() ? mask_of(kernel.stages[i]) : nullptr;
    if (mask != nullptr) add_implied(*mask, kernel, implied);
    std::erase_if(searches, [&](int search) { return !implied.contains(search); });
  }
  return searches;
}

/// The first search gives the order. Later levels follow while they keep no element but those that
/// it keeps, and any search among them has that order too.
void find_sifted_levels(Schedule& schedule) {
  Work& work = schedule.work;
  const std::vector<Stage>& stages = schedule.kernel.stages;
  const Stage& first = stages[schedule.searches[work.first_sifted]];
  std::set<int> sifted;
  for (int& level = work.sifted_end = work.first_sifted; level < work.levels; ++level) {
    const std::set<int> masks = masking(schedule, level, sifted);
    const int search = schedule.searches[level];
    if (masks.empty() && (search < 0 || stages[search].where != first.where)) break;
    if (search >= 0) {
      const Ranking& own = stages[search].ranking;
      if (own.by != first.ranking.by || own.largest != first.ranking.largest) break;
      sifted.insert(search);
    }
    if (!masks.empty()) schedule.floors[level] = *masks.rbegin();
  }
  work.peak_words = std::max(work.peak_words, peak_words(first));
}

}  // namespace

int separate_searches(Schedule& schedule, int levels) {
  const std::vector<Stage>& stages = schedule.kernel.stages;
  const std::vector<Timing> before = schedule.timings;
  const int row_levels = schedule.work.levels;
  for (int ready = 1; ready <= levels; ++ready) {
    std::vector<int> folds;
    std::vector<int> searches;
    std::vector<int> others;
    for (int i = 0; i < std::ssize(stages); ++i) {
      if (before[i].ready != ready) continue;
      const bool runs = before[i].is_needed && stages[i].has_state();
      (!runs ? others : is_search(stages[i]) ? searches : folds).push_back(i);
    }
    const auto end_with = [&](const std::vector<int>& places) {
      for (const int i : places) schedule.timings[i].ready = std::ssize(schedule.searches);
    };
    if (!folds.empty() || searches.empty()) schedule.searches.push_back(-1);
    end_with(folds);
    for (const int search : searches) {
      schedule.searches.push_back(search);
      end_with({search});
    }
    end_with(others);
    if (ready == row_levels) schedule.work.levels = std::ssize(schedule.searches);
  }
  return std::ssize(schedule.searches);
}

Workload workload_of_search(const Stage& search) {
  constexpr int kRoundsCost = 16;
  int cost = kRoundsCost;
  for (const Expr* expr : search.element_expressions()) cost += cost_of(*expr);
  return {.state_bytes = size_of(key_type(search.ranking)) + 4, .needs_index = true, .cost = cost};
}

void describe_searches(Schedule& schedule, Memory memory) {
  Work& work = schedule.work;
  schedule.floors.assign(schedule.searches.size(), -1);
  int held_bytes = 0;
  for (int level = work.levels; level-- > 0;) {
    if (schedule.searches[level] < 0) continue;
    const Stage& search = schedule.kernel.stages[schedule.searches[level]];
    held_bytes =
        std::max(held_bytes, size_of(search.ranking.by.type) + (has_weights(search) ? 12 : 4));
    work.searches = true;
    work.first_sifted = level;
  }
  if (memory != Memory::kNothing) work.element_bytes += held_bytes;
  if (work.searches) find_sifted_levels(schedule);
}

const Expr* mask_of(const Stage& fold) {
  if (fold.where) return &*fold.where;
  return fold.op == Op::kCountNonzero ? &fold.map : nullptr;
}

int candidate_bytes(const Stage& search) {
  return size_of(search.ranking.by.type) + 4 + (has_weights(search) ? size_of(search.map.type) : 0);
}

}  // namespace foldsmith
