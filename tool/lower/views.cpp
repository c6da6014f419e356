#include "tool/lower/views.h"

#include <algorithm>

#include "tool/lower/lower.h"

namespace foldsmith {
namespace {

using enum ExprKind;

/// Past this, a kAt is loaded where it stands. That leaves room in a 64-bit mask for the outputs.
constexpr size_t kMostInputs = 30;

/// Gives the array an axis of the kernel for each subscript that walks all along one, and returns
/// the other subscripts.
std::vector<Expr> adopt_coordinates(Operand& array, const std::vector<Expr>& subscripts,
                                    const Kernel& kernel) {
  std::vector<Expr> rest;
  for (size_t i = 0; i < subscripts.size(); ++i) {
    const Expr& subscript = subscripts[i];
    const bool walks = subscript.kind == kCoord &&
                       kernel.shape[subscript.slot] == array.axes[i].extent &&
                       std::ranges::count(array.axes, subscript.slot, &OperandAxis::axis) == 0;
    if (walks) {
      array.axes[i].axis = subscript.slot;
    } else {
      rest.push_back(subscript);
    }
  }
  return rest;
}

/// Whether an element has this node's value only after its loads.
bool is_late(const Expr& node, const Kernel& kernel) {
  return is_reference(node) || node.kind == kCount || node.kind == kSegment ||
         (node.kind == kCoord && !kernel.reduces(node.slot)) ||
         (node.kind == kInput && kernel.is_per_row(kernel.inputs[node.slot]) &&
          std::ranges::count(kernel.outputs, node.slot, &Operand::may_alias) != 0);
}

Expr through_view(Expr element, Kernel& kernel, std::vector<int>& sources) {
  if (element.kind != kAt || kernel.inputs.size() >= kMostInputs ||
      !any_node(element, [&](const Expr& node) { return is_per_element(node, kernel); })) {
    return element;
  }
  Operand view = kernel.inputs[element.slot];
  std::vector<Expr> subscripts = adopt_coordinates(view, element.operands, kernel);
  const auto is_known_late = [&](const Expr& subscript) {
    return any_node(subscript, [&](const Expr& node) { return is_late(node, kernel); });
  };
  if (std::ranges::any_of(subscripts, is_known_late)) return element;
  // Loads know nothing of their row, so they read what it has once more.
  const auto for_each_element = [&](Expr node) {
    if (node.kind != kInput || is_per_element(node, kernel)) return node;
    Operand repeated = kernel.inputs[node.slot];
    repeated.subscripts.emplace();
    node.slot = add_input(std::move(repeated), node.slot, kernel, sources);
    return node;
  };
  for (Expr& subscript : subscripts) subscript = with_nodes(subscript, for_each_element);
  view.subscripts = std::move(subscripts);
  return {.kind = kInput,
          .type = element.type,
          .slot = add_input(std::move(view), element.slot, kernel, sources)};
}

}  // namespace

int add_input(Operand input, int source, Kernel& kernel, std::vector<int>& sources) {
  const auto slot = std::ranges::find(kernel.inputs, input) - kernel.inputs.begin();
  if (slot < std::ssize(sources) && sources[slot] == sources[source]) return static_cast<int>(slot);
  kernel.inputs.push_back(std::move(input));
  sources.push_back(sources[source]);
  return static_cast<int>(sources.size()) - 1;
}

void add_tables(Kernel& kernel, std::vector<int>& sources) {
  for (Stage& stage : kernel.stages) {
    stage.rewrite([&](Expr node) {
      if (node.kind != kAt) return node;
      Operand table = kernel.inputs[node.slot];
      for (OperandAxis& own : table.axes) own.axis = OperandAxis::kOwn;
      node.slot = add_input(std::move(table), node.slot, kernel, sources);
      return node;
    });
  }
}

void add_views(Kernel& kernel, std::vector<int>& sources) {
  for (Stage& stage : kernel.stages) {
    stage.rewrite([&](Expr node) { return through_view(std::move(node), kernel, sources); });
    if (!stage.at.empty())
      stage.at = adopt_coordinates(kernel.outputs[stage.output], stage.at, kernel);
  }
}

}  // namespace foldsmith
