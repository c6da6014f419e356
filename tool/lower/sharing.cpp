#include "tool/lower/sharing.h"

#include <algorithm>

namespace foldsmith {
namespace {

class SharedWork {
 public:
  SharedWork(const Kernel& kernel, int axis) : kernel_(kernel), axis_(axis) {
    for (const Stage& stage : kernel.stages) {
      stages_.push_back(true);
      stages_.back() = stage.has_op() || moves(stage.finish);
    }
  }

  bool moves(const Operand& input) const {
    return std::ranges::count(input.axes, axis_, &OperandAxis::axis) != 0 ||
           (input.subscripts &&
            std::ranges::any_of(*input.subscripts, [&](const Expr& own) { return moves(own); }));
  }

  bool moves(const Expr& expr) const {
    return any_node(expr, [&](const Expr& node) {
      return (node.kind == ExprKind::kCoord && node.slot == axis_) ||
             (node.kind == ExprKind::kInput && moves(kernel_.inputs[node.slot])) ||
             (is_reference(node) && stages_[node.stage]);
    });
  }

  int cost_in(const Expr& expr) const {
    if (!moves(expr)) return cost_of(expr);
    int cost = 0;
    for (const Expr& operand : expr.operands) cost += cost_in(operand);
    return cost;
  }

 private:
  const Kernel& kernel_;
  const int axis_;
  std::vector<bool> stages_;  ///< Whether each moves along the axis.
};

}  // namespace

void discount_shared_work(Schedule& schedule) {
  constexpr int kColumns = 8;
  const Kernel& kernel = schedule.kernel;
  Work& work = schedule.work;
  const int last = static_cast<int>(kernel.shape.size()) - 1;
  if (!work.is_one_trip() || last < 0 || kernel.reduces(last)) return;
  if (!kernel.shape[last].is_named() && kernel.shape[last].fixed < kColumns) return;

  const SharedWork shared(kernel, last);
  int bytes = 0;
  bool has_vectors = false;
  for (const Operand& input : kernel.inputs) {
    if (input.is_table() || kernel.is_per_row(input)) continue;
    const Product stride = stride_of(input, last, kernel);
    if (stride.factor != 0 && stride != Product{1}) return;
    has_vectors |= stride.factor != 0;
    if (!shared.moves(input)) bytes += size_of(input.dtype);
  }
  if (!has_vectors) return;
  int cost = 0;
  for (size_t i = 0; i < kernel.stages.size(); ++i) {
    const Stage& stage = kernel.stages[i];
    if (!schedule.timings[i].is_needed) continue;
    if (stage.kind == StageKind::kPerElement) cost += shared.cost_in(stage.finish);
    if (stage.folds() && !stage.is_custom()) cost += shared.cost_in(stage.map);
  }
  work.cost = std::max(work.cost - cost + cost / kColumns, 1);
  // A subscript's register is free again once its load is under way.
  work.element_bytes = std::max(work.element_bytes - bytes + bytes / (2 * kColumns), 1);
}

}  // namespace foldsmith
