#include "tool/lower/column_sums.h"

#include <algorithm>
#include <ranges>

#include "tool/ir/segments.h"
#include "tool/lower/terms.h"

namespace foldsmith {
namespace {

/// A lane keeps so much for each of its elements, and the second launch posts it in LDS.
constexpr int kMostSummedBytes = 32;

bool counts_elements(const std::vector<const Expr*>& expressions) {
  return std::ranges::any_of(expressions, [](const Expr* expr) {
    return has_node(*expr, ExprKind::kIndex) || has_node(*expr, ExprKind::kCount);
  });
}

/// Cuts a kernel in two: all that does not read the sums, and all that does.
class ColumnSummer {
 public:
  ColumnSummer(const Kernel& kernel, Domain across)
      : kernel_(kernel), across_(std::move(across)), early_(kernel), late_(kernel) {
    result_.dims = kernel.dims;
    result_.dims.push_back({.name = "parts", .min = 1, .max = 1 << 22});
  }

  std::optional<SummingPhases> run() {
    const std::vector<bool> is_needed = kernel_.needed_stages();
    std::vector<bool> is_late(kernel_.stages.size());
    for (size_t i = 0; i < kernel_.stages.size(); ++i) {
      const Stage& stage = kernel_.stages[i];
      const auto reads_late = [&](const Expr* expr) {
        return any_node(
            *expr, [&](const Expr& node) { return is_reference(node) && is_late[node.stage]; });
      };
      const bool is_sum = is_needed[i] && stage.folds() && stage.op == Op::kSum &&
                          kernel_.domain_of(stage) == across_ &&
                          !counts_elements(stage.element_expressions()) &&
                          std::ranges::none_of(stage.element_expressions(), reads_late);
      is_late[i] = is_sum || std::ranges::any_of(stage.expressions(), reads_late);
      (is_late[i] ? early_ : late_).stages[i].output = -1;
      if (is_sum) add_parts(late_.stages[i]);
    }
    if (parts_.empty() || result_.summed_bytes > kMostSummedBytes) return std::nullopt;
    static_cast<Phases&>(result_) = phases_of(early_);
    const Phases late = phases_of(late_);
    if (late.phases.size() != 1 || !find_rows() || !add_last(late.phases.front()))
      return std::nullopt;
    std::ranges::move(parts_, std::back_inserter(result_.scratch));
    return std::move(result_);
  }

 private:
  Size extent_in_parts(int axis) const {
    if (axis == across_.axes.front()) return {.dim = static_cast<int>(kernel_.dims.size())};
    return std::ranges::binary_search(across_.axes, axis) ? Size{.fixed = 1} : kernel_.shape[axis];
  }

  /// The early kernel stores the sum's terms to a new output, and the sum reads a new input.
  void add_parts(Stage& sum) {
    const Expr term =
        sum.where ? terms::choice(*sum.where, sum.map, {.type = sum.acc_dtype}) : sum.map;
    early_.stages.push_back({.kind = StageKind::kPerElement,
                             .finish = term,
                             .out_dtype = sum.acc_dtype,
                             .output = static_cast<int>(early_.outputs.size())});
    early_.outputs.push_back(kernel_.dense_array(sum, sum.acc_dtype));

    Operand parts{.name = sum.name, .dtype = sum.acc_dtype};
    for (const int axis : across_.along) parts.axes.push_back({axis, extent_in_parts(axis)});
    parts.layout = row_major_layout(parts.axes.size());
    std::ranges::stable_partition(
        parts.layout, [&](int axis) { return !std::ranges::binary_search(across_.axes, axis); });
    sum.map = {ExprKind::kInput, sum.acc_dtype, {}, static_cast<int>(late_.inputs.size())};
    sum.where.reset();
    late_.inputs.push_back(parts);
    parts_.push_back(std::move(parts));
    result_.summed_bytes += size_of(sum.acc_dtype);
  }

  /// Moves the arrays that add_parts() has added to the scratch. Returns how many there are.
  size_t rehome(std::vector<Home>& homes, Home::Kind kind, size_t first) const {
    return std::ranges::count_if(homes, [&](Home& home) {
      if (home.kind != kind || home.index < first) return false;
      home = {Home::Kind::kScratch, result_.scratch.size() + home.index - first};
      return true;
    });
  }

  /// Whether one phase has all the terms, and other work on the same rows.
  bool find_rows() {
    for (Phase& phase : result_.phases) {
      const size_t found = rehome(phase.outputs, Home::Kind::kOutput, kernel_.outputs.size());
      if (found == 0) {
        ++result_.rows;
        continue;
      }
      std::vector<Stage>& stages = phase.kernel.stages;
      if (std::ranges::none_of(stages, &Stage::has_op)) {
        phase.kernel.axes = across_.kept();
        for (Stage& stage : stages) stage.kind = StageKind::kPerElement;
      }
      return found == parts_.size() && phase.outputs.size() > found && phase.window == 0 &&
             phase.kernel.axes == across_.kept() &&
             std::ranges::all_of(stages, [](const Stage& stage) {
               return (stage.folds() && !stage.reach) || !stage.has_op();
             });
    }
    return false;
  }

  /// Whether the phase does no more than add up the parts and finish them.
  bool add_last(Phase phase) {
    const auto suits = [&](const Stage& stage) {
      return !stage.is_per_element() && !counts_elements(stage.expressions());
    };
    const auto is_replaced = [&](const Home& input) {
      return std::ranges::any_of(early_.stages, [&](const Stage& stage) {
        return stage.is_stored() && input.kind == Home::Kind::kInput &&
               std::cmp_equal(early_.outputs[stage.output].may_alias, input.index);
      });
    };
    rehome(phase.inputs, Home::Kind::kInput, kernel_.inputs.size());
    const std::vector<Stage>& stages = phase.kernel.stages;
    if (std::cmp_not_equal(std::ranges::count_if(stages, &Stage::has_op), parts_.size()) ||
        !std::ranges::all_of(stages, suits) || std::ranges::any_of(phase.inputs, is_replaced)) {
      return false;
    }
    phase.kernel.dims = result_.dims;
    for (const int axis : across_.axes) phase.kernel.shape[axis] = extent_in_parts(axis);
    result_.phases.push_back(std::move(phase));
    return true;
  }

  const Kernel& kernel_;
  const Domain across_;
  Kernel early_;
  Kernel late_;
  std::vector<Operand> parts_;
  SummingPhases result_;
};

}  // namespace

std::optional<SummingPhases> with_column_sums(const Kernel& kernel) {
  if (!kernel.has_own_domains() || kernel.portable || has_segments(kernel)) return std::nullopt;
  for (const Stage& stage : kernel.stages) {
    const Domain domain = kernel.domain_of(stage);
    if (stage.folds() && stage.op == Op::kSum && domain.along.size() == kernel.shape.size() &&
        !domain.axes.empty() && domain.axes.back() != domain.along.back()) {
      return ColumnSummer(kernel, domain).run();
    }
  }
  return std::nullopt;
}

bool is_summed(const Kernel& phase, const Stage& stage) {
  if (stage.kind != StageKind::kPerElement || !stage.is_stored()) return false;
  const Operand& output = phase.outputs[stage.output];
  return !output.has_own_axes() &&
         std::ranges::any_of(phase.result_axes(), [&](const OperandAxis& own) {
           return own.extent != Size{.fixed = 1} &&
                  std::ranges::count(output.axes, own.axis, &OperandAxis::axis) == 0;
         });
}

}  // namespace foldsmith
