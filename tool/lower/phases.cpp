#include "tool/lower/phases.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "tool/ir/order.h"
#include "tool/ir/segments.h"
#include "tool/lower/cuts.h"
#include "tool/lower/groups.h"
#include "tool/lower/selections.h"
#include "tool/lower/terms.h"
#include "tool/lower/windows.h"

namespace foldsmith {
namespace {

using enum ExprKind;

bool is_replaced_under_subscripts(const Kernel& kernel, const Operand& output) {
  return output.may_alias >= 0 && kernel.reads(kAt, output.may_alias);
}

/// Of a phase that only stores this stage's values.
Domain storing_domain(const Stage& stage, const Kernel& kernel) {
  const bool is_cut = has_segments(kernel) && keeps_cut_axis(stage, kernel);
  return {kernel.domain_of(stage).axes_of_value(stage.kind),
          is_cut ? kernel.axes : std::vector<int>()};
}

/// The domains of the small ops that every element waits for, and that wait for no op themselves,
/// such as the count of a mean loss. If they go first, the elements need no second phase.
std::vector<Domain> leading_domains(const Kernel& kernel) {
  const std::vector<Stage>& stages = kernel.stages;
  const std::vector<bool> is_needed = kernel.needed_stages();
  const auto is_whole = [&](const Stage& stage) {
    return kernel.domain_of(stage).along.size() == kernel.shape.size();
  };
  std::vector<bool> is_awaited(stages.size());
  for (size_t i = stages.size(); i-- > 0;) {
    if (!is_needed[i] || (!is_awaited[i] && !is_whole(stages[i]))) continue;
    for (const int read : stages[i].reads()) is_awaited[read] = true;
  }
  std::vector<Domain> domains;
  std::vector<bool> is_past_op(stages.size());
  for (size_t i = 0; i < stages.size() && !has_segments(kernel); ++i) {
    const Stage& stage = stages[i];
    const bool waits =
        std::ranges::any_of(stage.reads(), [&](int read) { return is_past_op[read]; });
    is_past_op[i] = waits || stage.has_op();
    if (stage.folds() && is_awaited[i] && !waits && !is_whole(stage) &&
        std::ranges::count(domains, kernel.domain_of(stage)) == 0) {
      domains.push_back(kernel.domain_of(stage));
    }
  }
  return domains;
}

/// Which phase computes each op, and stores each output.
struct Assignment {
  explicit Assignment(const Kernel& kernel)
      : domains(leading_domains(kernel)), phase_of(kernel.stages.size(), -1) {
    const std::vector<Stage>& stages = kernel.stages;
    const std::vector<bool> is_needed = kernel.needed_stages();
    // For each stage, the last phase whose ops it depends on.
    std::vector<int> ready(stages.size());
    // The first phase whose rows can read it. A window's values come too late for their own phase.
    std::vector<int> settled(stages.size());
    for (size_t i = 0; i < stages.size(); ++i) {
      for (const int read : stages[i].reads()) {
        ready[i] = std::max(ready[i], ready[read]);
        settled[i] = std::max(settled[i], settled[read]);
      }
      if (!is_needed[i] || !stages[i].has_op()) continue;
      const Domain domain = kernel.domain_of(stages[i]);
      const auto phase = static_cast<size_t>(ready[i]);
      std::vector<bool> is_in_phase;
      for (const int other : phase_of) is_in_phase.push_back(other == ready[i]);
      if (phase < domains.size() && may_take(ready[i], Order::kOther) &&
          fits_window(kernel, stages[i], domains[phase], is_in_phase) &&
          windows.try_emplace(ready[i], domain.axes).first->second == domain.axes) {
        phase_of[i] = ready[i];
        settled[i] = ready[i] + 1;
        orders[ready[i]] = Order::kOther;
      } else {
        const Order order = order_of(stages[i], kernel);
        settled[i] = ready[i] = phase_of[i] = place(settled[i], domain, [&](const Domain& other) {
          return other == domain && may_take(&other - domains.data(), order);
        });
        if (order != Order::kAny) orders[phase_of[i]] = order;
        // A top-k is only stored, in the last pass.
        if (stages[i].ranks()) settled[i] = ++ready[i];
      }
    }
    for (size_t i = 0; i < stages.size(); ++i) {
      if (stages[i].has_op() || !stages[i].is_stored()) continue;
      const Domain own = storing_domain(stages[i], kernel);
      phase_of[i] = place(ready[i], own, [&](const Domain& domain) {
        return span_of(domain, kernel) != Span::kAllElements &&
               (domain.along == own.along ||
                (domain.kept() == own.along && !domain.joins_segments));
      });
    }
  }

  std::vector<Domain> domains;              ///< Of the phases.
  std::map<int, std::vector<int>> windows;  ///< The axes of each phase's, if it folds one.
  std::vector<int> phase_of;  ///< For each stage; -1 if it is computed only where it is read.
  std::map<ptrdiff_t, Order> orders;  ///< Of the phases that have one.

  bool may_take(ptrdiff_t phase, Order order) const {
    const auto own = orders.find(phase);
    return order == Order::kAny || own == orders.end() || own->second == order;
  }

 private:
  template <typename Suits>
  int place(int first, const Domain& otherwise, const Suits& suits) {
    const auto phase =
        std::find_if(domains.begin() + first, domains.end(), suits) - domains.begin();
    if (phase == std::ssize(domains)) domains.push_back(otherwise);
    return static_cast<int>(phase);
  }
};

class Splitter {
 public:
  explicit Splitter(const Kernel& kernel) : kernel_(kernel), assignment_(kernel) {}

  Phases run() {
    for (const Domain& domain : assignment_.domains) add_phase(domain, span_of(domain, kernel_));
    for (const auto& [phase, axes] : assignment_.windows) {
      result_.phases[phase].window = window_size(kernel_, axes);
    }
    for (int i = 0; i < std::ssize(kernel_.stages); ++i) {
      if (const int phase = assignment_.phase_of[i]; phase >= 0) stage_in(phase, i);
    }
    for (int i = 0; i < std::ssize(kernel_.stages); ++i) {
      if (kernel_.stages[i].is_stored()) store(i);
    }
    if (owners_) find_owners(*owners_);
    for (Phase& phase : result_.phases) phase.kernel.has_other_phases = result_.phases.size() > 1;
    return std::move(result_);
  }

 private:
  int add_phase(const Domain& domain, Span span) {
    Kernel phase{.name = kernel_.name,
                 .shape = std::vector<Size>(kernel_.shape.size(), {.fixed = 1}),
                 .axes = domain.axes,
                 .dims = kernel_.dims,
                 .scalars = kernel_.scalars,
                 .count_limits = kernel_.count_limits,
                 .portable = kernel_.portable};
    for (const int axis : domain.along) phase.shape[axis] = kernel_.shape[axis];
    if (span == Span::kAllSegments) phase.shape[cut_axis(kernel_)] = segment_count(kernel_);
    if (domain.joins_segments) {
      phase.axes.insert(std::ranges::upper_bound(phase.axes, cut_axis(kernel_)), cut_axis(kernel_));
    }
    const auto place = static_cast<int>(result_.phases.size());
    result_.phases.push_back({std::move(phase)});
    spans_.push_back(span);
    if (span == Span::kOneSegment) {
      input_in(place, {Home::Kind::kInput, size_t(offsets_of(kernel_) - kernel_.inputs.data())});
    }
    return place;
  }

  int add_stage(int phase, Stage stage) {
    return terms::append_stage(result_.phases[phase].kernel, std::move(stage)).stage;
  }

  /// A dense phase has the segments as its cut axis, or else reaches them through subscripts.
  Operand as_seen_by(int phase, Operand array) const {
    const auto has = [&](int axis) {
      return std::ranges::count(array.axes, axis, &OperandAxis::axis) != 0;
    };
    const Span span = spans_[phase];
    const bool is_table = span == Span::kAllSegments
                              ? is_offsets(array) || has(cut_axis(kernel_))
                              : span == Span::kAllElements && has(OperandAxis::kSegments);
    for (OperandAxis& own : array.axes) {
      if (is_table) own.axis = OperandAxis::kOwn;
      if (span == Span::kAllSegments && own.axis == OperandAxis::kSegments) {
        own.axis = cut_axis(kernel_);
      }
    }
    return array;
  }

  int input_in(int phase, Home home) {
    auto& [kernel, inputs, outputs, window] = result_.phases[phase];
    const auto slot = std::ranges::find(inputs, home) - inputs.begin();
    if (slot == std::ssize(inputs)) {
      inputs.push_back(home);
      kernel.inputs.push_back(as_seen_by(
          phase, (home.kind == Home::Kind::kInput ? kernel_.inputs : result_.scratch)[home.index]));
    }
    return static_cast<int>(slot);
  }

  void add_output(int phase, int stage, Operand output, Home home) {
    auto& [kernel, inputs, outputs, window] = result_.phases[phase];
    kernel.stages[stage].output = static_cast<int>(outputs.size());
    kernel.stages[stage].out_dtype = output.dtype;
    kernel.outputs.push_back(as_seen_by(phase, std::move(output)));
    outputs.push_back(home);
  }

  Home add_scratch(int phase, int stage, DType type, const Stage& source, bool has_ranks = false) {
    const Home home{Home::Kind::kScratch, result_.scratch.size()};
    Operand& array = result_.scratch.emplace_back(kernel_.dense_array(source, type));
    if (has_ranks) {
      array.axes.push_back({OperandAxis::kRanks, {.fixed = source.ranking.k}});
      array.layout = row_major_layout(array.axes.size());
    }
    add_output(phase, stage, array, home);
    return home;
  }

  Expr read_scratch(int phase, Home home) {
    Expr value{kInput, result_.scratch[home.index].dtype, {}, input_in(phase, home)};
    if (!result_.phases[phase].kernel.inputs[value.slot].is_table()) return value;
    value.kind = kAt;
    for (const OperandAxis& own : std::vector(result_.scratch[home.index].axes)) {
      value.operands.push_back(own.axis >= 0 ? terms::coordinate(own.axis) : segment_in(phase));
    }
    return value;
  }

  Expr segment_in(int phase) {
    if (spans_[phase] == Span::kOneSegment) return {kSegment, DType::kI64};
    if (spans_[phase] == Span::kAllSegments) return terms::coordinate(cut_axis(kernel_));
    if (!owners_) {
      owners_ = {Home::Kind::kScratch, result_.scratch.size()};
      const Stage positions{.name = "segment", .own = Domain{kernel_.axes, {}}};
      result_.scratch.push_back(kernel_.dense_array(positions, DType::kI64));
    }
    return read_scratch(phase, *owners_);
  }

  /// Two phases before all others give each position of the cut axis -1, and then its segment.
  void find_owners(Home owners) {
    for (const bool is_cut : {false, true}) {
      const Domain domain{kernel_.axes, is_cut ? kernel_.axes : std::vector<int>()};
      const int phase = add_phase(domain, span_of(domain, kernel_));
      const Expr owner = is_cut ? segment_in(phase) : terms::whole(-1);
      add_output(phase, add_stage(phase, {.kind = StageKind::kPerElement, .finish = owner}),
                 result_.scratch[owners.index], owners);
    }
    std::ranges::rotate(result_.phases, result_.phases.end() - 2);
  }

  /// Where an op's value, a field of its state or a top-k's ranks wait for later phases. A top-k
  /// whose array has no ranks stores its total.
  Home scratch_of(const Expr& reference) {
    const bool has_ranks = reference.kind == kRank;
    const std::pair key(reference.stage,
                        reference.kind == kField || has_ranks ? reference.slot : -1);
    if (const auto known = scratch_.find(key); known != scratch_.end()) return known->second;
    const int phase = assignment_.phase_of[reference.stage];
    const Stage& source = kernel_.stages[reference.stage];
    Stage copy{.kind = StageKind::kPerResult};
    if (source.ranks()) {
      const int place = stage_in(phase, reference.stage);
      copy = result_.phases[phase].kernel.stages[place];
    } else {
      if (source.is_per_element()) copy.kind = StageKind::kPerElement;
      copy.finish = node_in(phase, reference);
    }
    return scratch_[key] = add_scratch(phase, add_stage(phase, std::move(copy)), reference.type,
                                       source, has_ranks);
  }

  Expr look_up_rank(int phase, Expr rank) {
    const int slot = input_in(phase, scratch_of(rank));
    for (OperandAxis& own : result_.phases[phase].kernel.inputs[slot].axes)
      own.axis = OperandAxis::kOwn;
    return {kAt, rank.type, std::move(rank.operands), slot};
  }

  /// An element that is in no segment has had no value stored, and reads 0.
  Expr read_earlier_phase(int phase, const Expr& reference) {
    Expr value = read_scratch(phase, scratch_of(reference));
    if (spans_[phase] != Span::kAllElements || !kernel_.stages[reference.stage].is_per_element() ||
        spans_[assignment_.phase_of[reference.stage]] != Span::kOneSegment) {
      return value;
    }
    return terms::choice(terms::test(kLess, segment_in(phase), terms::whole(0)),
                         {.type = value.type}, value);
  }

  Expr node_in(int phase, Expr node) {
    if (node.kind == kSegment) return segment_in(phase);
    if (node.kind == kRank) return look_up_rank(phase, std::move(node));
    if (node.kind == kInput || node.kind == kAt) {
      node.slot = input_in(phase, {Home::Kind::kInput, static_cast<size_t>(node.slot)});
    } else if (is_reference(node)) {
      if (kernel_.stages[node.stage].has_op() && assignment_.phase_of[node.stage] != phase) {
        return read_earlier_phase(phase, node);
      }
      node.stage = stage_in(phase, node.stage);
    }
    return node;
  }

  /// Outside an op, `index` and `count` go by the kernel's axes, which need not be the phase's.
  Expr spelt_out(const Expr& node) const {
    if (node.kind != kIndex && node.kind != kCount) return node;
    if (has_segments(kernel_)) {
      if (node.kind == kCount) return length_of_segment(kernel_);
      return terms::call(kSubtract, terms::coordinate(cut_axis(kernel_)),
                         begin_of_segment(kernel_));
    }
    return terms::spelt_out(node, kernel_.axes, kernel_);
  }

  /// The stage's place in the phase. What it reads is added first.
  int stage_in(int phase, int source) {
    if (const auto known = places_.find({phase, source}); known != places_.end()) {
      return known->second;
    }
    Stage stage = kernel_.stages[source];
    const std::vector<int>& reduced = assignment_.domains[phase].axes;
    const auto spell_out = [&](const Expr& node) { return spelt_out(node); };
    if (assignment_.phase_of[source] != phase) stage.at.clear();
    if (!stage.has_op()) {
      const std::vector<int> own = kernel_.domain_of(stage).along;
      const bool varies = std::ranges::find_first_of(own, reduced) != own.end() ||
                          assignment_.domains[phase].joins_segments;
      const bool is_whole = own == assignment_.domains[phase].along && !has_ops(phase);
      stage.kind = varies || is_whole ? StageKind::kPerElement : StageKind::kPerResult;
      if (reduced != kernel_.axes || reduced.empty()) stage.rewrite(spell_out);
    }
    if (stage.has_op() && kernel_.domain_of(stage).axes != reduced) {
      count_within_window(stage, result_.phases[phase].window);
    }
    const auto is_own_field = [&](const Expr& node) {
      return node.kind == kField && node.stage == source;
    };
    stage.rewrite([&](Expr node) {
      if (!is_own_field(node)) return node_in(phase, std::move(node));
      node.stage = terms::kItself;
      return node;
    });
    // Even where its op reduces no axis, a scan has a value for each element.
    const auto varies = [&](int read) {
      return result_.phases[phase].kernel.stages[read].is_per_element();
    };
    if (!stage.has_op() && std::ranges::any_of(stage.reads(), varies))
      stage.kind = StageKind::kPerElement;
    if (!stage.has_op() || kernel_.domain_of(stage).axes == reduced)
      stage.own.reset();
    else
      stage.own = kernel_.domain_of(stage);
    stage.output = -1;
    return places_[{phase, source}] = add_stage(phase, std::move(stage));
  }

  bool has_ops(int phase) const {
    return std::ranges::any_of(std::views::iota(size_t{0}, kernel_.stages.size()), [&](size_t i) {
      return kernel_.stages[i].has_op() && assignment_.phase_of[i] == phase;
    });
  }

  /// Gives the phase a window that holds all that subscripts read of the input, if it can.
  bool keep_to_windows(int place, int input) {
    Phase& phase = result_.phases[place];
    const std::optional<std::vector<int>> axes = window_of_subscripts(kernel_, input);
    if (!axes || !assignment_.may_take(place, Order::kOther) ||
        (has_ops(place) && !std::ranges::includes(phase.kernel.axes, *axes)))
      return false;
    const int size = window_size(kernel_, *axes);
    if (!assignment_.windows.contains(place)) phase.window = std::max(phase.window, size);
    return phase.window >= size;
  }

  /// An output that would replace an input too early waits in scratch, for a last phase to copy it.
  void store(int source) {
    const Stage& stage = kernel_.stages[source];
    int phase = assignment_.phase_of[source];
    int place = stage_in(phase, source);
    Operand output = kernel_.outputs[stage.output];
    const Home replaced{Home::Kind::kInput, static_cast<size_t>(output.may_alias)};
    const auto reads_it = [&](const Phase& later) {
      return std::ranges::count(later.inputs, replaced) != 0;
    };
    if (std::ranges::any_of(result_.phases | std::views::drop(phase + 1), reads_it) ||
        (is_replaced_under_subscripts(kernel_, output) &&
         !keep_to_windows(phase, output.may_alias))) {
      const Home waiting = add_scratch(phase, place, output.dtype, stage);
      const Domain domain = storing_domain(stage, kernel_);
      const bool has_no_segment = kernel_.domain_of(stage).joins_segments;
      phase = add_phase(domain, has_no_segment ? Span::kNothing : span_of(domain, kernel_));
      const Expr value = read_scratch(phase, waiting);
      place = add_stage(phase, {.kind = StageKind::kPerElement, .finish = value});
    }
    const std::vector<Home>& inputs = result_.phases[phase].inputs;
    const auto slot = std::ranges::find(inputs, replaced) - inputs.begin();
    output.may_alias = slot == std::ssize(inputs) ? -1 : static_cast<int>(slot);
    add_output(phase, place, std::move(output),
               {Home::Kind::kOutput, static_cast<size_t>(stage.output)});
  }

  const Kernel& kernel_;
  const Assignment assignment_;
  Phases result_;
  std::vector<Span> spans_;  ///< By phase.
  /// The segment of each position of the cut axis, if a phase that keeps that axis needs it.
  std::optional<Home> owners_;
  std::map<std::pair<int, int>, int> places_;    ///< By phase and stage.
  std::map<std::pair<int, int>, Home> scratch_;  ///< By stage and field.
};

Phases as_one_phase(const Kernel& kernel, int window = 0) {
  Phase whole{.kernel = kernel, .window = window};
  for (size_t i = 0; i < kernel.inputs.size(); ++i) whole.inputs.push_back({Home::Kind::kInput, i});
  for (size_t i = 0; i < kernel.outputs.size(); ++i) {
    whole.outputs.push_back({Home::Kind::kOutput, i});
  }
  return {{std::move(whole)}};
}

}  // namespace

Phases phases_of(const Kernel& written) {
  const Kernel folded = with_folded_totals(written);
  if (const std::optional<GroupedKernel> grouped = as_grouped(folded)) {
    return as_one_phase(with_searches(grouped->kernel), grouped->window);
  }
  const Kernel kernel = with_searches(folded);
  const auto must_wait = [&](const Operand& output) {
    return is_replaced_under_subscripts(kernel, output);
  };
  if (has_phases(kernel) || std::ranges::any_of(kernel.outputs, must_wait)) {
    return Splitter(has_segments(kernel) ? with_simple_cuts(kernel) : kernel).run();
  }
  return as_one_phase(kernel);
}

}  // namespace foldsmith
