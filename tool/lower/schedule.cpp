#include "tool/lower/schedule.h"

#include <algorithm>
#include <bit>

#include "tool/lower/searches.h"

namespace foldsmith {
namespace {

template <typename Visit>
void for_each_node(const Stage& stage, const Visit& visit) {
  for (const Expr* expr : stage.expressions()) {
    any_node(*expr, [&](const Expr& node) {
      visit(node);
      return false;
    });
  }
}

/// Sets Work::levels, and returns how many there are with those of windows.
int find_needed_and_ready(Schedule& schedule) {
  const std::vector<Stage>& stages = schedule.kernel.stages;
  std::vector<Timing>& timings = schedule.timings;
  const std::vector<bool> is_needed = schedule.kernel.needed_stages();
  for (size_t i = 0; i < stages.size(); ++i) {
    timings[i].is_needed = is_needed[i];
    // A count reads only its fold's mask, and comes before the fold.
    if (const int count = schedule.results[i].count_stage; is_needed[i] && count >= 0) {
      timings[count].is_needed = true;
    }
  }
  // Windows come after all the levels of rows, which the first round counts.
  int levels = 0;
  for (const bool with_windows : {false, true}) {
    schedule.work.levels = levels;
    for (size_t i = 0; i < stages.size(); ++i) {
      int& ready = timings[i].ready = stages[i].own ? schedule.work.levels : 0;
      for (const int read : stages[i].reads()) ready = std::max(ready, timings[read].ready);
      if (stages[i].has_state() && (with_windows || !stages[i].own)) ++ready;
      if (timings[i].is_needed) levels = std::max(levels, ready);
    }
  }
  return levels;
}

/// Of a level's folds, or of its scans.
Workload workload_of(const Schedule& schedule, int level, StageKind kind, Memory memory,
                     int64_t max_count) {
  if (const int search = schedule.searches[level]; search >= 0 && kind == StageKind::kFold) {
    return workload_of_search(schedule.kernel.stages[search]);
  }
  Kernel kernel = schedule.kernel;
  for (size_t i = 0; i < kernel.stages.size(); ++i) {
    const Timing& timing = schedule.timings[i];
    const bool is_own =
        timing.is_needed && timing.ready == level + 1 && kernel.stages[i].kind == kind;
    kernel.stages[i].kind = is_own ? StageKind::kFold : StageKind::kPerResult;
  }
  return describe_workload(kernel, max_count,
                           kind == StageKind::kFold && memory != Memory::kNothing);
}

void find_scans_read(Schedule& schedule) {
  schedule.scans_read.resize(schedule.last_pass() + 1);
  for (size_t i = 0; i < schedule.kernel.stages.size(); ++i) {
    const Stage& stage = schedule.kernel.stages[i];
    Timing& timing = schedule.timings[i];
    if (!timing.is_needed) continue;
    uint32_t read = 0;
    for (const int place : stage.reads()) read |= schedule.timings[place].scans;
    // A count may be of the same level, and then it runs with its scan.
    if (const int count = schedule.results[i].count_stage; count >= 0 && stage.scans()) {
      read |= schedule.timings[count].scans & ~(1U << (timing.ready - 1));
    }
    if (stage.has_state()) schedule.scans_read[timing.ready - 1] |= read;
    if (stage.is_per_element())
      timing.scans = read | (stage.scans() ? 1U << (timing.ready - 1) : 0);
    if (stage.is_stored()) schedule.scans_read.back() |= timing.scans;
  }
  // The scans of one level run together, so each needs what the others read.
  for (uint32_t& levels : schedule.scans_read) {
    for (int level = schedule.last_pass(); level-- > 0;) {
      if ((levels >> level & 1) != 0) levels |= schedule.scans_read[level];
    }
  }
}

/// Sets the passes of each per-element stage, and returns those of each input.
std::vector<uint32_t> find_passes(Schedule& schedule, Memory memory) {
  const Kernel& kernel = schedule.kernel;
  std::vector<uint32_t> of_inputs(kernel.inputs.size());
  for (size_t i = kernel.stages.size(); i-- > 0;) {
    const Stage& stage = kernel.stages[i];
    Timing& timing = schedule.timings[i];
    if (!timing.is_needed || stage.kind == StageKind::kPerResult) continue;
    uint32_t computed_in = 0;
    if (stage.has_state()) {
      computed_in = 1U << (timing.ready - 1);
      timing.is_held = stage.scans();
    } else if (stage.ranks()) {
      computed_in = 1U << schedule.last_pass();
      for (const Expr* expr : stage.element_expressions()) schedule.work.cost += cost_of(*expr);
    } else {
      if (stage.is_stored()) timing.passes |= 1U << schedule.last_pass();
      // A bool would take a scalar register for each element, and an integer two vector ones.
      timing.is_held = memory == Memory::kHoldsValues && std::popcount(timing.passes) > 1 &&
                       is_float(stage.finish.type);
      computed_in = timing.is_held ? 1U << std::countr_zero(timing.passes) : timing.passes;
      schedule.work.cost += cost_of(stage.finish) * std::popcount(computed_in);
    }
    for_each_node(stage, [&](const Expr& node) {
      if (!is_per_element(node, kernel)) return;
      if (node.kind == ExprKind::kInput) of_inputs[node.slot] |= computed_in;
      if (!is_reference(node)) return;
      schedule.timings[node.stage].passes |= computed_in;
      if (!timing.is_held) {
        schedule.timings[node.stage].passes_again |=
            stage.folds() ? computed_in : timing.passes_again;
      }
    });
  }
  return of_inputs;
}

int element_bytes(const Schedule& schedule, const std::vector<uint32_t>& of_inputs, Memory memory) {
  const Kernel& kernel = schedule.kernel;
  int most = 1;
  for (int pass = 0; pass <= schedule.last_pass(); ++pass) {
    const auto spans = [&](uint32_t passes) {
      return passes >> pass != 0 && std::countr_zero(passes) < pass;
    };
    int bytes = 0;
    for (size_t i = 0; i < of_inputs.size(); ++i) {
      const int size = size_of(kernel.inputs[i].dtype);
      if (memory == Memory::kNothing) {
        bytes += (of_inputs[i] >> pass & 1) != 0 ? size : 0;
      } else if (of_inputs[i] >> pass != 0) {
        // The compiler keeps what an earlier pass has unpacked.
        bytes += spans(of_inputs[i]) ? std::max(size, 4) : size;
      }
    }
    for (size_t i = 0; i < kernel.stages.size(); ++i) {
      const Timing& timing = schedule.timings[i];
      if (timing.is_held && !kernel.stages[i].scans() && spans(timing.passes)) {
        bytes += std::max(size_of(kernel.stages[i].finish.type), 4);
      }
    }
    int states = 0;
    for (const Workload& scans : schedule.scans) states += scans.state_bytes;
    // A running state takes the register of what it was made from.
    most = std::max({most, bytes + states - (states > 0 ? 4 : 0), states});
  }
  return most;
}

void share_rankings(Schedule& schedule) {
  const std::vector<Stage>& stages = schedule.kernel.stages;
  for (size_t place = 0; place < stages.size(); ++place) {
    const Stage& stage = stages[place];
    if (!stage.ranks() || !stage.is_stored()) continue;
    const auto same = std::ranges::find_if(schedule.rankings, [&](const auto& places) {
      const Stage& other = stages[places.front()];
      return other.ranking.by == stage.ranking.by &&
             other.ranking.largest == stage.ranking.largest && other.where == stage.where;
    });
    schedule.work.ranks = std::max(schedule.work.ranks, stage.ranking.k);
    if (same != schedule.rankings.end()) {
      same->insert(stage.ranking.k > stages[same->front()].ranking.k ? same->begin() : same->end(),
                   place);
      continue;
    }
    schedule.rankings.push_back({place});
    ++schedule.work.rankings;
    schedule.work.peak_words += peak_words(stage);
  }
}

void add_scoring_pass(Schedule& schedule) {
  const std::vector<Stage>& stages = schedule.kernel.stages;
  std::vector<bool> scores(stages.size());
  const auto mark = [&](const Expr& expr) {
    any_node(expr, [&](const Expr& node) {
      if (is_reference(node)) scores[node.stage] = true;
      return false;
    });
  };
  for (const std::vector<size_t>& places : schedule.rankings) {
    const Stage& stage = stages[places.front()];
    mark(stage.ranking.by);
    if (stage.where) mark(*stage.where);
  }
  for (size_t i = stages.size(); i-- > 0;) {
    if (!scores[i] || !stages[i].is_per_element()) continue;
    mark(stages[i].finish);
    uint32_t& passes = schedule.timings[i].passes;
    passes |= (passes >> schedule.last_pass() & 1) << schedule.scoring_pass();
  }
}

/// Whether a pass reads, itself or through other stages, an input that a per-row output may
/// replace.
bool reads_replaced_input(const Kernel& kernel) {
  std::vector<bool> depends;
  for (const Stage& stage : kernel.stages) {
    bool own = false;
    for_each_node(stage, [&](const Expr& node) {
      own |= is_reference(node) && depends[node.stage];
      own |= node.kind == ExprKind::kInput && kernel.is_per_row(kernel.inputs[node.slot]) &&
             std::ranges::count(kernel.outputs, node.slot, &Operand::may_alias) != 0;
    });
    if (own && stage.kind != StageKind::kPerResult) return true;
    depends.push_back(own);
  }
  return false;
}

void count_stage(const Stage& stage, const Kernel& kernel, Work& work) {
  work.has_masks |= stage.where.has_value();
  work.reads_index |= stage.ranks();
  for_each_node(stage,
                [&](const Expr& node) { work.reads_index |= node.kind == ExprKind::kIndex; });
  if (!stage.is_stored()) return;
  const bool per_element = stage.kind == StageKind::kPerElement || is_per_window(kernel, stage);
  (per_element ? work.stores_elements : work.stores_results) = true;
  work.aliases_results |= !per_element && kernel.outputs[stage.output].may_alias >= 0;
  if (per_element) work.cost += is_minifloat(stage.out_dtype) ? 6 : 4;
}

}  // namespace

int peak_words(const Stage& stage) {
  return size_of(stage.ranking.by.type) / 4 + (stage.where ? 1 : 0);
}

Schedule schedule_of(const Kernel& kernel, Memory memory, int64_t max_count) {
  Schedule schedule{
      lower(kernel, memory == Memory::kNothing ? Softmax::kOnePass : Softmax::kTwoPasses)};
  Work& work = schedule.work;
  schedule.timings.resize(schedule.kernel.stages.size());
  const int levels = separate_searches(schedule, find_needed_and_ready(schedule));
  for (int level = 0; level < levels; ++level) {
    schedule.levels.push_back(workload_of(schedule, level, StageKind::kFold, memory, max_count));
    schedule.scans.push_back(workload_of(schedule, level, StageKind::kScan, memory, max_count));
    for (const Workload* workload : {&schedule.levels.back(), &schedule.scans.back()}) {
      if (level < work.levels) work.state_bytes += workload->state_bytes;
      work.cost += workload->cost;
      work.rounds |= workload->rounds;
      work.reads_index |= workload->needs_index;
    }
    // An element of a scan is merged twice, and with all the care that its op has.
    work.cost += 2 * schedule.scans.back().cost;
    work.is_in_order |= schedule.scans.back().state_bytes > 0;
    work.split_levels += schedule.levels.back().state_bytes == 0 ? 1 : 0;
  }
  find_scans_read(schedule);
  work.element_bytes = element_bytes(schedule, find_passes(schedule, memory), memory);
  share_rankings(schedule);
  describe_searches(schedule, memory);
  add_scoring_pass(schedule);
  for (const Stage& stage : schedule.kernel.stages) count_stage(stage, kernel, work);
  // In one trip, only the lane that stores a result reads what else its `finish` needs.
  if (work.levels == 1 && work.walks() == 1 && max_count > 1) {
    work.aliases_results &= reads_replaced_input(schedule.kernel);
  }
  for (const Operand& input : kernel.inputs) {
    const auto has_index = [](const Expr& expr) { return has_node(expr, ExprKind::kIndex); };
    work.reads_index |= input.subscripts && std::ranges::any_of(*input.subscripts, has_index);
  }
  work.cost = std::max(work.cost, 1);
  return schedule;
}

}  // namespace foldsmith
