#include "tool/lower/windows.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "tool/ir/product.h"
#include "tool/ir/segments.h"

namespace foldsmith {
namespace {

using enum ExprKind;

constexpr int64_t kMostLanes = 32;  ///< The narrowest wave.
constexpr int64_t kMostDepth = 8;

/// Windows make lanes follow the last axis, which is slow unless memory does too.
bool is_innermost(const Kernel& kernel, int axis) {
  const auto suits = [&](const Operand& array) {
    return array.axes.size() < kernel.shape.size() || array.has_own_axes() ||
           stride_of(array, axis, kernel) == Product{1};
  };
  return std::ranges::all_of(kernel.inputs, suits) && std::ranges::all_of(kernel.outputs, suits);
}

/// Whether a phase has the node's value before it looks at any element.
bool is_known_to_row(const Expr& node, const Kernel& kernel, const Domain& phase) {
  const auto is_reduced = [&](int axis) { return std::ranges::binary_search(phase.axes, axis); };
  if (node.kind == kCoord) return !is_reduced(node.slot);
  if (node.kind == kInput) {
    return std::ranges::none_of(kernel.inputs[node.slot].axes, is_reduced, &OperandAxis::axis);
  }
  return !is_reference(node) ||
         std::ranges::none_of(kernel.domain_of(kernel.stages[node.stage]).kept(), is_reduced);
}

}  // namespace

void count_within_window(Stage& fold, int window) {
  const auto whole = [](int value) { return Expr{.type = DType::kI64, .integer = value}; };
  const auto within = [&](bool has_mask) {
    return [=](Expr node) {
      if (node.kind == kIndex) return Expr{kBitAnd, node.type, {node, whole(window - 1)}};
      return node.kind == kCount && !has_mask ? whole(window) : node;
    };
  };
  const std::optional<Expr> where = fold.where;
  fold.rewrite(within(where.has_value()));
  if (where) fold.where = with_nodes(*where, within(false));
}

int window_size(const Kernel& kernel, const std::vector<int>& axes) {
  return std::ranges::any_of(kernel.stages, &Stage::ranks) ? 0 : size_of_last_axes(kernel, axes);
}

int size_of_last_axes(const Kernel& kernel, const std::vector<int>& axes) {
  const int last = static_cast<int>(kernel.shape.size()) - 1;
  if (axes.empty() || axes.front() + std::ssize(axes) != last + 1 || kernel.portable ||
      has_segments(kernel) || !is_innermost(kernel, last)) {
    return 0;
  }
  const int64_t most = kMostLanes * std::min(kernel.shape.back().fixed, kMostDepth);
  int64_t size = 1;
  for (const int axis : axes) {
    const Size extent = kernel.shape[axis];
    if (extent.is_named() || extent.fixed > most || size * extent.fixed > most) return 0;
    size *= extent.fixed;
  }
  const bool is_even =
      kernel.shape.back().fixed > 1 && std::has_single_bit(static_cast<uint64_t>(size));
  return is_even ? static_cast<int>(size) : 0;
}

bool fits_window(const Kernel& kernel, const Stage& stage, const Domain& phase,
                 const std::vector<bool>& is_in_phase) {
  const Domain own = kernel.domain_of(stage);
  const auto is_late = [&](const Expr& node) {
    if (is_reference(node) && (is_in_phase[node.stage] || &kernel.stages[node.stage] == &stage))
      return false;
    return !is_known_to_row(node, kernel, phase);
  };
  const bool may_alias = stage.is_stored() && kernel.outputs[stage.output].may_alias >= 0;
  return stage.folds() && !is_arg_op(stage.op) && !stage.reach && stage.at.empty() && !may_alias &&
         own.along == phase.along && own.axes.size() < phase.axes.size() &&
         std::ranges::includes(phase.axes, own.axes) && window_size(kernel, own.axes) > 0 &&
         !any_node(stage.finish, is_late);
}

std::optional<std::vector<int>> window_of_subscripts(const Kernel& kernel, int input) {
  const int rank = static_cast<int>(kernel.shape.size());
  if (std::ssize(kernel.inputs[input].axes) != rank) return std::nullopt;
  int first = rank - 1;
  const auto widen = [&](const Expr& node) {
    for (int axis = 0; node.kind == kAt && node.slot == input && axis < first; ++axis) {
      const Expr& subscript = node.operands[axis];
      const bool stays = subscript.kind == kCoord && subscript.slot == axis;
      if (!stays && kernel.shape[axis] != Size{.fixed = 1}) first = axis;
    }
    return false;
  };
  for (const Stage& stage : kernel.stages) {
    for (const Expr* expr : stage.expressions()) any_node(*expr, widen);
  }
  std::vector<int> axes(rank - first);
  std::iota(axes.begin(), axes.end(), first);
  return window_size(kernel, axes) > 0 ? std::optional(axes) : std::nullopt;
}

}  // namespace foldsmith
