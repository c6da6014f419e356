#include "tool/spec/gradient/transpose.h"

#include <fmt/format.h>

// A subscript that is the same all along its axis picks one element, which a comparison finds. One
// that shifts, mirrors or rotates its axis can be undone, which tells an element who read it.

namespace foldsmith::spec::gradient {
namespace {

using enum ExprKind;

class Transposer {
 public:
  Transposer(Graph& graph, Id element) : graph_(graph), element_(graph[element]) {}

  std::pair<Axes, Term> run(Term term) {
    const Operand& input = graph_.kernel().inputs[element_.slot].operand;
    std::vector<std::pair<int, Id>> changed;
    for (size_t i = 0; i < input.axes.size(); ++i) {
      const int axis = input.axes[i].axis;
      if (element_.operands[i] == graph_.coordinate(axis)) continue;
      changed.emplace_back(axis, element_.operands[i]);
      changed_ |= axis_bit(axis);
    }
    if (graph_.kernel().space.offsets && (changed_ & graph_.row_axes()) != 0) {
      refuse("this subscript may lead into another segment");
    }
    Term moved{.scale = term.scale};
    for (const auto& [axis, subscript] : changed) {
      if ((element_.axes & axis_bit(axis)) == 0) {
        require(graph_, term, graph_.apply(kEqual, {graph_.coordinate(axis), subscript}));
      } else {
        undo(axis, subscript, moved);
      }
    }
    for (const auto& [value, divides] : term.factors) {
      multiply(graph_, moved, at_reader(value), divides);
    }
    for (const auto& [test, holds, mask] : term.conditions) {
      require(graph_, moved, at_reader(test), holds);
    }
    return {element_.axes | changed_, std::move(moved)};
  }

 private:
  [[noreturn]] void refuse(std::string_view why) const {
    throw Refusal{element_.head.at,
                  fmt::format("{} has no gradient: {}", quote(element_.head.name), why)};
  }

  /// Finds the coordinate at which the subscript is the current one, and requires that there is
  /// one.
  void undo(int axis, Id subscript, Term& moved) {
    const Id own = graph_.coordinate(axis);
    const Id extent = graph_.extent(axis_bit(axis));
    const Vertex& vertex = graph_[subscript];
    const bool rotates = vertex.is(kModulo) && vertex.operands[1] == extent;
    Id reader = solved(rotates ? vertex.operands[0] : subscript, own, axis, rotates);
    if (rotates) reader = graph_.apply(kModulo, {reader, extent});
    readers_[own] = reader;
    moved_ |= axis_bit(axis);
    const std::optional<double> size = graph_.constant(extent);
    const bool mirrors = size && vertex.is(kSubtract) && vertex.operands[1] == own &&
                         graph_.constant(vertex.operands[0]) == *size - 1;
    if (rotates || mirrors) return;
    require(graph_, moved, graph_.apply(kGreaterEqual, {reader, graph_.whole(0)}));
    require(graph_, moved, graph_.apply(kLess, {reader, extent}));
  }

  /// The coordinate at which `side` equals `other`.
  Id solved(Id side, Id other, int axis, bool rotates) {
    const Vertex& vertex = graph_[side];
    if (side == graph_.coordinate(axis)) return other;
    const auto solve = [&](Id inner, ExprKind kind, std::vector<Id> operands) {
      return solved(inner, graph_.apply(kind, std::move(operands)), axis, rotates);
    };
    if (vertex.is(kNegate)) return solve(vertex.operands[0], kNegate, {other});
    if (vertex.is(kAdd) || vertex.is(kSubtract) || (vertex.is(kBitXor) && !rotates)) {
      const bool is_left = (graph_[vertex.operands[0]].axes & changed_) != 0;
      const Id inner = vertex.operands[is_left ? 0 : 1];
      if (const Id rest = vertex.operands[is_left ? 1 : 0]; (graph_[rest].axes & changed_) == 0) {
        if (vertex.is(kBitXor)) return solve(inner, kBitXor, {other, rest});
        if (vertex.is(kAdd)) return solve(inner, kSubtract, {other, rest});
        return is_left ? solve(inner, kAdd, {other, rest}) : solve(inner, kSubtract, {rest, other});
      }
    }
    refuse(
        fmt::format("a subscript must be the same all along its axis, or be coord({}) shifted, "
                    "mirrored or rotated",
                    axis));
  }

  /// The value that an expression has where the current element was read.
  Id at_reader(Id id) {
    const Vertex& vertex = graph_[id];
    if ((vertex.axes & moved_) == 0) return id;
    if (const auto known = readers_.find(id); known != readers_.end()) return known->second;
    if (vertex.kind == Vertex::Kind::kOp) {
      refuse("this subscript moves along an axis that an op's result varies along");
    }
    std::vector<Id> operands = vertex.operands;
    if (vertex.kind == Vertex::Kind::kInput) {
      for (const int axis : listed(vertex.axes)) operands.push_back(graph_.coordinate(axis));
    }
    for (Id& operand : operands) operand = at_reader(operand);
    return readers_[id] = vertex.kind == Vertex::Kind::kInput
                              ? graph_.element(vertex.slot, std::move(operands), element_.head.at)
                              : graph_.with_operands(id, std::move(operands));
  }

  Graph& graph_;
  const Vertex& element_;
  Axes changed_ = 0;  ///< The axes whose subscript is not the current coordinate,
  Axes moved_ = 0;    ///< and those of them along which it varies.
  std::map<Id, Id> readers_;
};

}  // namespace

std::pair<Axes, Term> transposed(Graph& graph, Id element, Term term) {
  return Transposer(graph, element).run(std::move(term));
}

}  // namespace foldsmith::spec::gradient
