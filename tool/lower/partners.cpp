#include "tool/lower/partners.h"

#include <algorithm>
#include <bit>

#include "tool/ir/product.h"
#include "tool/lower/terms.h"
#include "tool/lower/views.h"
#include "tool/lower/windows.h"

namespace foldsmith {
namespace terms {
namespace {

using enum ExprKind;

/// The bits that the subscript flips in the coordinate on this axis, if that is all it does.
std::optional<int64_t> flipped_by(const Expr& subscript, int axis, Size extent) {
  if (subscript == coordinate(axis) || (extent == Size{.fixed = 1} && subscript == whole(0)))
    return 0;
  if (extent.is_named() || subscript.operands.size() != 2) return std::nullopt;
  const Expr own = coordinate(axis);
  const int64_t half = extent.fixed / 2;
  if (subscript == whole(extent.fixed - 1) - own) return extent.fixed - 1;
  if (subscript == call(kModulo, own + whole(half), whole(extent.fixed))) return half;
  const Expr& other = subscript.operands[subscript.operands[0] == own ? 1 : 0];
  const bool flips = subscript.kind == kBitXor &&
                     std::ranges::count(subscript.operands, own) == 1 && other.kind == kLiteral &&
                     other.integer >= 0 && other.integer < extent.fixed;
  return flips ? std::optional(other.integer) : std::nullopt;
}

struct Partner {
  int window = 0;  ///< The least that holds it; 0 if the node is no partner.
  int64_t flipped = 0;
};

Partner partner_of(const Expr& node, const Kernel& kernel) {
  if (node.kind != kAt || kernel.inputs[node.slot].axes != kernel.element_axes()) return {};
  Partner partner;
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(kernel.shape); ++axis) {
    const std::optional<int64_t> bits = flipped_by(node.operands[axis], axis, kernel.shape[axis]);
    if (!bits) return {};
    if (*bits != 0 || !axes.empty()) axes.push_back(axis);
  }
  if (!kernel.axes.empty() && !std::ranges::includes(kernel.axes, axes)) return {};
  partner.window = window_size(kernel, axes);
  for (size_t i = 0; i < axes.size() && partner.window > 0; ++i) {
    const Size extent = kernel.shape[axes[i]];
    partner.flipped = partner.flipped * extent.fixed +
                      flipped_by(node.operands[axes[i]], axes[i], extent).value_or(0);
  }
  return partner;
}

/// Joins two places of the array's axes, if the first is just outside the second in memory.
bool join_places(Operand& array, size_t outer, size_t inner, const Kernel& kernel) {
  Size& extent = array.axes[inner].extent;
  if (stride_at(array, outer, kernel) != stride_at(array, inner, kernel) * Product{extent.fixed}) {
    return false;
  }
  extent.fixed *= std::exchange(array.axes[outer].extent.fixed, 1);
  return true;
}

class AxisJoiner {
 public:
  explicit AxisJoiner(const Kernel& kernel)
      : kernel_(kernel), last_(static_cast<int>(kernel.shape.size()) - 1) {}

  std::optional<Kernel> run() {
    const Size inner = kernel_.shape[last_];
    for (int slot = 0; slot < std::ssize(kernel_.inputs); ++slot) {
      if (!join(kernel_.inputs[slot]) && !read_as_table(slot)) return std::nullopt;
    }
    for (Stage& stage : kernel_.stages) {
      stage.rewrite([&](const Expr& node) {
        if (node == coordinate(last_)) return call(kBitAnd, node, whole(inner.fixed - 1));
        if (node != coordinate(last_ - 1)) return node;
        return call(kShiftRight, coordinate(last_), whole(std::countr_zero<uint64_t>(inner.fixed)));
      });
    }
    for (Stage& stage : kernel_.stages) {
      if (stage.is_stored() && !join_output(stage)) return std::nullopt;
    }
    kernel_.shape[last_].fixed *= std::exchange(kernel_.shape[last_ - 1].fixed, 1);
    return std::move(kernel_);
  }

 private:
  /// Whether the array has neither of the axes, or now has both as one.
  bool join(Operand& array) const {
    const auto count = std::ranges::count_if(
        array.axes, [&](const OperandAxis& own) { return own.axis >= last_ - 1; });
    const size_t rank = array.axes.size();
    return count == 0 || (count == 2 && join_places(array, rank - 2, rank - 1, kernel_));
  }

  bool read_as_table(int slot) {
    Operand& input = kernel_.inputs[slot];
    if (input.subscripts || input.default_bits || is_4_bit(input.dtype)) return false;
    if (input.axes.size() == kernel_.shape.size()) return false;
    Expr element{kAt, input.dtype, {}, slot};
    for (OperandAxis& own : input.axes) {
      element.operands.push_back(coordinate(std::exchange(own.axis, OperandAxis::kOwn)));
    }
    for (Stage& stage : kernel_.stages) {
      stage.rewrite([&](const Expr& node) {
        return node.kind == kInput && node.slot == slot ? element : node;
      });
    }
    return true;
  }

  /// Its `at` has been rewritten, and must end in what both coordinates have become.
  bool join_output(Stage& stage) {
    Operand& output = kernel_.outputs[stage.output];
    if (stage.at.empty()) return join(output);
    const size_t rank = stage.at.size();
    const Size inner = kernel_.shape[last_];
    if (rank < 2 || output.axes[rank - 1].extent != inner ||
        output.axes[rank - 2].extent != kernel_.shape[last_ - 1] ||
        stage.at[rank - 1] != call(kBitAnd, coordinate(last_), whole(inner.fixed - 1)) ||
        stage.at[rank - 2] !=
            call(kShiftRight, coordinate(last_), whole(std::countr_zero<uint64_t>(inner.fixed)))) {
      return false;
    }
    stage.at[rank - 2] = whole(0);
    stage.at[rank - 1] = coordinate(last_);
    return join_places(output, rank - 2, rank - 1, kernel_);
  }

  Kernel kernel_;
  const int last_;
};

}  // namespace
}  // namespace terms

int window_of_partners(const Kernel& kernel) {
  // A lane that holds a row for an op mostly has its partners itself, and does less for each row.
  if (std::ranges::any_of(kernel.stages, &Stage::has_op)) return 0;
  int window = 0;
  for (const Stage& stage : kernel.stages) {
    for (const Expr* expr : stage.expressions()) {
      any_node(*expr, [&](const Expr& node) {
        window = std::max(window, terms::partner_of(node, kernel).window);
        return false;
      });
    }
  }
  return window;
}

void add_partners(Kernel& kernel, int window, std::vector<int>& sources) {
  for (Stage& stage : kernel.stages) {
    stage.rewrite([&](const Expr& node) {
      const terms::Partner partner = terms::partner_of(node, kernel);
      if (partner.window == 0 || partner.window > window) return node;
      Operand view = kernel.inputs[node.slot];
      view.subscripts = {
          {{ExprKind::kInput, view.dtype, {}, node.slot}, terms::whole(partner.flipped)}};
      return Expr{
          ExprKind::kInput, node.type, {}, add_input(std::move(view), node.slot, kernel, sources)};
    });
  }
}

void lengthen_last_axis(Kernel& kernel) {
  constexpr int kLongEnough = 8;
  constexpr int kLongestVector = 16;
  const int last = static_cast<int>(kernel.shape.size()) - 1;
  if (last < 1 || kernel.has_own_domains() || kernel.reduces(last - 1) != kernel.reduces(last))
    return;
  const Size outer = kernel.shape[last - 1];
  const Size inner = kernel.shape[last];
  if (outer.is_named() || inner.fixed >= kLongEnough ||
      outer.fixed * inner.fixed % kLongestVector != 0)
    return;
  if (std::optional<Kernel> joined = terms::AxisJoiner(kernel).run()) kernel = *std::move(joined);
}

}  // namespace foldsmith
