#include "tool/reference/batch.h"

#include <algorithm>
#include <utility>

#include "tool/ir/order.h"
#include "tool/ir/segments.h"
#include "tool/reference/ranks.h"
#include "tool/reference/row.h"
#include "tool/reference/segments.h"

namespace foldsmith {
namespace {

/// The laws are tried on states that are this many merges deep.
constexpr size_t kLawDepth = 4;
/// Short rows go through the stages together, about this many elements at a time.
constexpr size_t kBatchElements = 4096;

void copy_ranges(std::span<const Range> ranges, size_t first, Block& block) {
  block.singles();
  for (size_t i = 0; i < block.size; ++i) block.set(i, 1, ranges[first + i]);
}

/// By field.
std::vector<std::vector<Range>> ranges_of(const CustomReducer& reducer, const States& states) {
  std::vector<std::vector<Range>> fields(states.size());
  for (size_t field = 0; field < fields.size(); ++field) {
    for (size_t i = 0; i < states[field].values.size(); ++i)
      fields[field].push_back(reducer.range(states, field, i));
  }
  return fields;
}

void mark_stages_read(const Expr& expr, std::vector<bool>& read) {
  if (expr.kind == ExprKind::kStage) read[expr.stage] = true;
  for (const Expr& operand : expr.operands) mark_stages_read(operand, read);
}

/// What a lookup may give where its subscripts have these ranges. value_at(place) gives an element.
template <typename ValueAt>
void look_up(DType type, std::span<const int64_t> extents, std::span<const int64_t> strides,
             std::span<const Block> subscripts, const ValueAt& value_at, Block& block) {
  const Range missing = is_float(type)
                            ? Range::only_nan()
                            : Range::only(convert(Number::of_integer(type == DType::kBool ? 0 : -1),
                                                  DType::kI64, type));
  block.singles();
  for (size_t i = 0; i < block.size; ++i) {
    bool is_inside = true;
    bool is_certain = true;
    uint64_t place = 0;
    for (size_t axis = 0; axis < subscripts.size(); ++axis) {
      const Range subscript = subscripts[axis][i];
      is_certain = is_certain && subscript.is_single();
      is_inside = is_inside && subscript.low.bits < static_cast<uint64_t>(extents[axis]);
      place += subscript.low.bits * strides[axis];
    }
    block.set(i, 1, !is_certain ? Range::anything(type) : is_inside ? value_at(place) : missing);
  }
}

void look_up_input(const Problem& problem, const Expr& element, std::span<const Block> subscripts,
                   Block& block) {
  const Placement& array = problem.sizes.inputs[element.slot];
  const auto value_at = [&](uint64_t place) {
    return Range::only(
        load(element.type, &problem.inputs[element.slot][place * array.element_bytes]));
  };
  look_up(element.type, array.extents, array.row_strides, subscripts, value_at, block);
}

/// `ranks` has all the values of the top-k, and `steps` leads to those of a row.
void look_up_rank(const Problem& problem, const Expr& rank, std::span<const Range> ranks,
                  std::span<const int64_t> steps, std::span<const Block> subscripts, Block& block) {
  const Stage& stage = problem.kernel->stages[rank.stage];
  std::vector<int64_t> extents;
  std::vector<int64_t> strides;
  for (const auto& [axis, extent, extra] : problem.kernel->dense_array(stage, rank.type).axes) {
    extents.push_back(extent.is_named() ? problem.sizes.dims[extent.dim] : extent.fixed);
    strides.push_back((axis == OperandAxis::kSegments ? steps.back() : steps[axis]) *
                      stage.ranking.k);
  }
  extents.push_back(stage.ranking.k);
  strides.push_back(1);
  look_up(
      rank.type, extents, strides, subscripts, [&](uint64_t place) { return ranks[place]; }, block);
}

}  // namespace

Terms Batch::Column::terms(size_t first, size_t count) const {
  return {std::span(low).subspan(first, count),
          std::span(high.empty() ? low : high).subspan(first, count)};
}

Range Batch::Column::operator[](size_t place) const {
  return {low[place], (high.empty() ? low : high)[place],
          std::ranges::binary_search(maybe_nan, place)};
}

Batch::Batch(const Problem& problem)
    : Batch(problem, problem.kernel->usual_domain(StageKind::kFold), nullptr) {}

Batch::Batch(const Problem& problem, const Domain& domain, const std::vector<Finished>* earlier)
    : problem_(problem),
      stages_(problem.kernel->stages),
      earlier_(earlier),
      element_grid_(problem, domain, true),
      row_grid_(problem, domain, false),
      count_(element_grid_.row_length()),
      kernel_count_(problem.sizes.count),
      values_(stages_.size()),
      fields_(stages_.size()),
      running_counts_(stages_.size()),
      blocks_(stages_.size()) {}

void Batch::run(size_t first_row, size_t rows, const Sink& sink, const StateSink& on_states) {
  first_row_ = first_row;
  rows_ = rows;
  std::vector<bool> stored_elements(stages_.size());
  for (size_t i = 0; i < stages_.size(); ++i) {
    const Stage& stage = stages_[i];
    if (!runs(i)) continue;
    if (stage.scans()) scan(stage, choose_elements(stage), on_states);
    if (stage.reach) find_in_top(stage, choose_elements(stage));
    if (stage.is_per_element()) {
      stored_elements[i] = stage.is_stored() || earlier_ != nullptr;
      continue;
    }
    const PerRow counts = choose_elements(stage);
    if (stage.ranks()) {
      rank(stage, counts, sink);
      continue;
    }
    if (stage.is_custom()) fields_[i] = fold_custom(stage, counts, on_states);
    const PerRow results = stage.folds() && !stage.is_custom() ? fold(stage, counts) : PerRow();
    values_[i] = finish(stage, results, counts, sink);
  }
  if (std::ranges::count(stored_elements, true) == 0) return;
  for_each_block(stored_elements, [&](size_t first, size_t) {
    for (size_t i = 0; i < stages_.size(); ++i) {
      if (stored_elements[i]) sink(stages_[i], first_row_ * count_ + first, blocks_[i]);
    }
  });
}

void Batch::run_all(const Sink& sink, const StateSink& on_states) {
  const size_t rows = row_grid_.size();
  const size_t step = kBatchElements / (count_ + 1) + 1;
  for (size_t first = 0; first < rows; first += step) {
    run(first, std::min(step, rows - first), sink, on_states);
  }
}

void Batch::run_segments(const Domain& domain, const PlacedSink& sink, const StateSink& on_states) {
  std::vector<std::vector<int64_t>> steps(stages_.size());
  std::vector<Number> places;
  const Sink with_places = [&](const Stage& stage, size_t first, const Block& block) {
    std::vector<int64_t>& own = steps[&stage - stages_.data()];
    if (own.empty()) own = steps_of_values(problem_, stage);
    const size_t ranks = stage.ranks() ? stage.ranking.k : 1;
    places.resize(block.size);
    const Grid& grid = stage.is_per_element() ? element_grid_ : row_grid_;
    grid.weigh(own, first / ranks, places);
    for (Number& place : places) place.bits = place.bits * ranks + first % ranks;
    sink(stage, first, block, places);
  };
  if (!has_segments(*problem_.kernel)) return run_all(with_places, on_states);
  for_each_cut(problem_, domain,
               [&](std::span<const Station> stations, int64_t number, size_t length) {
                 const Station only{.segment = number};
                 element_grid_.cut(stations);
                 row_grid_.cut(row_grid_.has_cut_axis() ? stations : std::span(&only, 1));
                 count_ = element_grid_.row_length();
                 kernel_count_ = length;
                 run_all(with_places, on_states);
               });
}

void Batch::run_stages(const Problem& problem, const Sink& sink, const StateSink& on_states) {
  const Kernel& kernel = *problem.kernel;
  std::vector<Finished> finished;
  for (const Stage& stage : kernel.stages) {
    Batch batch(problem, walked_domain(kernel, stage), &finished);
    Finished own{.steps = steps_of_values(problem, stage),
                 .values = PerRow(count_values(problem, stage))};
    own.fields.assign(stage.state.size(), own.values);
    if (stage.ranks())
      own.ranks = std::exchange(own.values, PerRow(own.values.size() / stage.ranking.k));
    const PlacedSink keep = [&](const Stage&, size_t first, const Block& block,
                                std::span<const Number> places) {
      for (size_t i = 0; i < block.size; ++i) {
        (stage.ranks() ? own.ranks : own.values)[places[i].bits] = block[i];
        if (const size_t k = stage.ranking.k; stage.ranks()) {
          own.values[places[i].bits / k] =
              batch.values_[finished.size()][first / k - batch.first_row_];
        }
        for (size_t field = 0; field < own.fields.size(); ++field) {
          own.fields[field][places[i].bits] =
              batch.fields_[finished.size()][field]
                           [first - batch.first_row_ * (stage.scans() ? batch.count_ : 1) + i];
        }
      }
      if (stage.is_stored()) send_to_places(stage, block, places, sink);
    };
    batch.run_segments(kernel.domain_of(stage), keep, on_states);
    finished.push_back(std::move(own));
    for (const size_t place : places_in_overlaps(problem, stage)) {
      finished.back().values[place] = Range::anything(stage.finish.type);
      for (size_t field = 0; field < stage.state.size(); ++field) {
        finished.back().fields[field][place] = Range::anything(stage.state[field].dtype);
      }
    }
  }
}

void Batch::run_kernel(const Problem& problem, const Sink& sink) {
  const Kernel& kernel = *problem.kernel;
  if (has_phases(kernel)) return run_stages(problem, sink);
  if (!has_segments(kernel)) return Batch(problem).run_all(sink);
  const PlacedSink send = [&](const Stage& stage, size_t, const Block& block,
                              std::span<const Number> places) {
    send_to_places(stage, block, places, sink);
  };
  Batch(problem).run_segments(kernel.usual_domain(StageKind::kFold), send, {});
}

Number Batch::whole_count() const {
  const bool has_own_rows = earlier_ == nullptr || stages_[earlier_->size()].has_op();
  return has_own_rows ? Number{count_} : Number{kernel_count_};
}

void Batch::evaluate_on(const Grid& grid, size_t first, const Expr& expr, const LeafBlock& leaves,
                        Block& block) const {
  const auto all_leaves = [&](const Expr& leaf, Block& values) {
    if (is_lookup(leaf)) {
      std::vector<Block> subscripts(leaf.operands.size());
      for (size_t axis = 0; axis < subscripts.size(); ++axis) {
        subscripts[axis].size = values.size;
        evaluate_on(grid, first, leaf.operands[axis], leaves, subscripts[axis]);
      }
      if (leaf.kind == ExprKind::kAt) return look_up_input(problem_, leaf, subscripts, values);
      const Finished& top_k = (*earlier_)[leaf.stage];
      return look_up_rank(problem_, leaf, top_k.ranks, top_k.steps, subscripts, values);
    }
    if (!is_reference(leaf) || runs(leaf.stage)) return leaves(leaf, values);
    const Finished& stage = (*earlier_)[leaf.stage];
    const PerRow& ranges = leaf.kind == ExprKind::kField ? stage.fields[leaf.slot] : stage.values;
    std::vector<Number> places(values.size);
    grid.weigh(stage.steps, first, places);
    values.singles();
    for (size_t i = 0; i < values.size; ++i) values.set(i, 1, ranges[places[i].bits]);
  };
  evaluate(expr, std::ref(all_leaves), block);
}

void Batch::for_each_block(std::vector<bool> wanted,
                           const std::function<void(size_t, size_t)>& visit) {
  for (size_t i = stages_.size(); i-- > 0;) {
    wanted[i] = wanted[i] && stages_[i].is_per_element() && runs(i);
    if (wanted[i]) mark_stages_read(stages_[i].finish, wanted);
  }
  for (size_t first = 0; first < rows_ * count_; first += Block::kMaxSize) {
    const size_t size = std::min(Block::kMaxSize, rows_ * count_ - first);
    for (size_t i = 0; i < stages_.size(); ++i) {
      if (!wanted[i]) continue;
      blocks_[i].size = size;
      finish_at(i, first, blocks_[i]);
    }
    visit(first, size);
  }
}

void Batch::read_leaf(const Expr& leaf, const PerRow& counts, size_t first, Block& values) const {
  if (leaf.kind == ExprKind::kStage && stages_[leaf.stage].is_per_element()) {
    values = blocks_[leaf.stage];
  } else if (is_reference(leaf) && stages_[leaf.stage].scans()) {
    copy_ranges(referred_to(leaf), first, values);
  } else if (is_reference(leaf)) {
    spread(referred_to(leaf), first, values);
  } else if (leaf.kind != ExprKind::kCount) {
    element_grid_.read(leaf, first_row_ * count_ + first, values.singles());
  } else if (counts.empty()) {
    std::ranges::fill(values.singles(), whole_count());
  } else {
    spread(counts, first, values);
  }
}

void Batch::evaluate_at(const Expr& expr, const PerRow& counts, size_t first, Block& block) const {
  const auto leaves = [&](const Expr& leaf, Block& values) {
    read_leaf(leaf, counts, first, values);
  };
  evaluate_on(element_grid_, first_row_ * count_ + first, expr, std::ref(leaves), block);
}

void Batch::finish_at(size_t place, size_t first, Block& block) const {
  const auto leaves = [&](const Expr& leaf, Block& values) {
    if (leaf.kind == ExprKind::kAcc) return copy_ranges(values_[place], first, values);
    if (leaf.kind == ExprKind::kCount && stages_[place].has_op()) {
      return copy_ranges(running_counts_[place], first, values);
    }
    read_leaf(leaf, {}, first, values);
  };
  evaluate_on(element_grid_, first_row_ * count_ + first, stages_[place].finish, std::ref(leaves),
              block);
}

/// Gives each element the range of its row.
void Batch::spread(const PerRow& ranges, size_t first, Block& block) const {
  block.singles();
  for (size_t done = 0, row = first / count_; done < block.size; ++row) {
    const size_t end = std::min((row + 1) * count_ - first, block.size);
    block.set(done, end - done, ranges[row]);
    done = end;
  }
}

const Batch::PerRow& Batch::referred_to(const Expr& reference) const {
  return reference.kind == ExprKind::kField ? fields_[reference.stage][reference.slot]
                                            : values_[reference.stage];
}

void Batch::compute(const Expr& expr, const PerRow& counts, Column& column) {
  column.low.resize(rows_ * count_);
  column.high.clear();
  column.maybe_nan.clear();
  std::vector<bool> wanted(stages_.size());
  mark_stages_read(expr, wanted);
  Block block;
  for_each_block(wanted, [&](size_t first, size_t size) {
    block.size = size;
    evaluate_at(expr, counts, first, block);
    if (column.high.empty() && !block.is_single) column.high = column.low;
    std::ranges::copy(block.lows(), &column.low[first]);
    if (!column.high.empty()) std::ranges::copy(block.highs(), &column.high[first]);
    for (size_t i = 0; i < size && !block.is_single; ++i) {
      if (block.or_nan[i]) column.maybe_nan.push_back(first + i);
    }
  });
}

/// Evaluates `where`, and returns how many it keeps of each row; nothing if the stage has none.
Batch::PerRow Batch::choose_elements(const Stage& stage) {
  if (!stage.where) return {};
  compute(*stage.where, {}, kept_);
  PerRow counts(rows_);
  for (size_t row = 0; row < rows_; ++row) {
    counts[row] = count_kept(kept_.terms(row * count_, count_));
  }
  return counts;
}

bool Batch::may_keep_nan(const Stage& stage, const Column& column, size_t first,
                         size_t count) const {
  return std::any_of(std::ranges::lower_bound(column.maybe_nan, first),
                     std::ranges::lower_bound(column.maybe_nan, first + count), [&](size_t place) {
                       return !stage.where || kept_.terms(place, 1).high[0].bits != 0;
                     });
}

double Batch::eps_of(const Stage& stage) const {
  const auto scalar = [&](const Expr& leaf) { return Range::only(problem_.scalars[leaf.slot]); };
  return stage.eps ? evaluate(*stage.eps, scalar).low.real() : 0;
}

Batch::PerRow Batch::fold(const Stage& stage, const PerRow& counts) {
  compute(stage.map, counts, mapped_);
  const double eps = eps_of(stage);
  PerRow results(rows_);
  for (size_t row = 0; row < rows_; ++row) {
    const size_t first = row * count_;
    results[row] = may_keep_nan(stage, mapped_, first, count_)
                       ? Range::anything(stage.result_type)
                       : reduce_row(stage, problem_.kernel->portable, mapped_.terms(first, count_),
                                    stage.where ? kept_.terms(first, count_) : Terms(), eps);
  }
  return results;
}

States Batch::lift(const Stage& stage, const CustomReducer& reducer, const PerRow& counts,
                   size_t depth) {
  const size_t size = rows_ * count_;
  std::vector<Column> maps(stage.state.size());
  std::vector<Terms> terms;
  for (size_t field = 0; field < maps.size(); ++field) {
    compute(stage.state[field].map, counts, maps[field]);
    terms.push_back(maps[field].terms(0, size));
  }
  States states = reducer.lift(terms, depth);
  for (size_t field = 0; field < maps.size(); ++field) {
    for (const size_t place : maps[field].maybe_nan) states[field].errors[place] = HUGE_VAL;
  }
  if (stage.where) reducer.leave_out(states, kept_.terms(0, size));
  return states;
}

std::vector<Batch::PerRow> Batch::fold_custom(const Stage& stage, const PerRow& counts,
                                              const StateSink& on_states) {
  const CustomReducer reducer(stage, problem_.scalars);
  if (on_states) on_states(stage, reducer, lift(stage, reducer, counts, kLawDepth));
  const States states =
      reducer.reduce(lift(stage, reducer, counts, std::min(count_, kMaxMergeDepth)), rows_, count_);
  return ranges_of(reducer, states);
}

void Batch::scan(const Stage& stage, const PerRow& counts, const StateSink& on_states) {
  const size_t place = &stage - stages_.data();
  const size_t size = rows_ * count_;
  const auto kept = [&](size_t first) {
    return stage.where ? kept_.terms(first, count_) : Terms();
  };
  running_counts_[place].resize(has_node(stage.finish, ExprKind::kCount) ? size : 0);
  for (size_t first = 0; first < running_counts_[place].size(); first += count_) {
    count_running(stage, kept(first), std::span(running_counts_[place]).subspan(first, count_));
  }
  if (stage.is_custom()) {
    const CustomReducer reducer(stage, problem_.scalars);
    if (on_states) on_states(stage, reducer, lift(stage, reducer, counts, kLawDepth));
    const States states =
        reducer.scan(lift(stage, reducer, counts, std::min(count_, kMaxMergeDepth)), count_);
    fields_[place] = ranges_of(reducer, states);
    return;
  }
  compute(stage.map, counts, mapped_);
  PerRow& values = values_[place];
  values.resize(size);
  for (size_t i = 0; i < size; ++i) values[i] = mapped_[i];
  for (size_t first = 0; first < size; first += count_) {
    scan_row(stage, problem_.kernel->portable, kept(first), eps_of(stage),
             std::span(values).subspan(first, count_));
  }
}

Batch::PerRow Batch::finish(const Stage& stage, const PerRow& results, const PerRow& counts,
                            const Sink& sink) {
  PerRow finished(rows_);
  Block block;
  for (size_t first = 0; first < rows_; first += Block::kMaxSize) {
    const auto leaves = [&](const Expr& leaf, Block& values) {
      const PerRow* known = leaf.kind == ExprKind::kAcc     ? &results
                            : leaf.kind == ExprKind::kCount ? &counts
                            : is_reference(leaf)            ? &referred_to(leaf)
                                                            : nullptr;
      if (known == nullptr) return row_grid_.read(leaf, first_row_ + first, values.singles());
      values.singles();
      for (size_t i = 0; i < values.size; ++i) {
        values.set(i, 1, known->empty() ? Range::only(whole_count()) : (*known)[first + i]);
      }
    };
    block.size = std::min(Block::kMaxSize, rows_ - first);
    evaluate_on(row_grid_, first_row_ + first, stage.finish, std::ref(leaves), block);
    for (size_t i = 0; i < block.size; ++i) finished[first + i] = block[i];
    if (stage.is_stored() || earlier_ != nullptr) sink(stage, first_row_ + first, block);
  }
  return finished;
}

void Batch::find_in_top(const Stage& stage, const PerRow& counts) {
  const auto place = static_cast<size_t>(&stage - stages_.data());
  compute(stage.ranking.by, counts, scores_);
  compute(stage.map, counts, mapped_);
  const PerRow reaches =
      finish({.finish = *stage.reach}, {}, counts, [](const Stage&, size_t, const Block&) {});
  values_[place].clear();
  running_counts_[place].clear();
  for (size_t row = 0; row < rows_; ++row) {
    const size_t start = row * count_;
    const PerRow members = find_members(
        stage, count_, [&](size_t i) { return scores_[start + i]; },
        [&](size_t i) { return mapped_[start + i]; }, reaches[row],
        stage.where ? kept_.terms(start, count_) : Terms());
    values_[place].insert(values_[place].end(), members.begin(), members.end());
    running_counts_[place].resize(start + count_,
                                  counts.empty() ? Range::only({count_}) : counts[row]);
  }
}

void Batch::rank(const Stage& stage, const PerRow& counts, const Sink& sink) {
  compute(stage.ranking.by, counts, scores_);
  if (!is_arg_op(stage.op)) compute(stage.map, counts, mapped_);
  Block block;
  block.size = 1;
  PerRow& totals = values_[&stage - stages_.data()];
  totals.clear();
  for (size_t row = 0; row < rows_; ++row) {
    const size_t start = row * count_;
    const auto value = [&](size_t i) {
      return is_arg_op(stage.op) ? Range::only({i}) : mapped_[start + i];
    };
    const RankedRow ranked = rank_row(
        stage, count_, [&](size_t i) { return scores_[start + i]; }, value,
        stage.where ? kept_.terms(start, count_) : Terms());
    std::optional<Range> total;
    const auto of_row = [&](const Expr& leaf) {
      if (leaf.kind == ExprKind::kTotal) {
        if (!total) total = sum_ranks(ranked.terms, stage.result_type, leaf.type);
        return *total;
      }
      if (leaf.kind == ExprKind::kCount)
        return counts.empty() ? Range::only({count_}) : counts[row];
      if (is_reference(leaf)) return referred_to(leaf)[row];
      Number number{};
      row_grid_.read(leaf, first_row_ + row, {&number, 1});
      return Range::only(number);
    };
    PerRow finished;
    for (const Range& acc : ranked.values) {
      const auto leaves = [&](const Expr& leaf, Block& values) {
        values.singles();
        values.set(0, 1, leaf.kind == ExprKind::kAcc ? acc : of_row(leaf));
      };
      evaluate_on(row_grid_, first_row_ + row, stage.finish, std::ref(leaves), block);
      finished.push_back(block[0]);
    }
    if (earlier_ != nullptr) totals.push_back(sum_finished(ranked, finished, stage.finish.type));
    for (size_t rank = 0; rank < finished.size() && (stage.is_stored() || earlier_ != nullptr);
         ++rank) {
      copy_ranges(finished, rank, block);
      sink(stage, (first_row_ + row) * finished.size() + rank, block);
    }
  }
}

}  // namespace foldsmith
