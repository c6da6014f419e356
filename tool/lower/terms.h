#pragma once

#include <utility>

#include "tool/ir/kernel.h"

// Short ways to write the expressions and stages that lowering adds. Operands must have one type.

namespace foldsmith::terms {

/// In a stage that has no place yet: the `stage` of its own fields.
inline constexpr int kItself = -1;

inline Expr whole(int64_t value) { return {.type = DType::kI64, .integer = value}; }
inline Expr truth(bool value) { return {.integer = value ? 1 : 0}; }
inline Expr real(double value, DType type = DType::kF64) { return {.type = type, .real = value}; }
inline Expr coordinate(int axis) { return {ExprKind::kCoord, DType::kI64, {}, axis}; }

inline Expr extent_of(int axis, const Kernel& kernel) {
  const Size size = kernel.shape[axis];
  return size.is_named() ? Expr{ExprKind::kDim, DType::kI64, {}, size.dim} : whole(size.fixed);
}

inline Expr cast(const Expr& a, DType type) {
  return a.type == type ? a : Expr{ExprKind::kCast, type, {a}};
}
inline Expr call(ExprKind kind, const Expr& a) { return {kind, a.type, {a}}; }
inline Expr call(ExprKind kind, const Expr& a, const Expr& b) { return {kind, a.type, {a, b}}; }
inline Expr test(ExprKind kind, const Expr& a, const Expr& b) {
  return {kind, DType::kBool, {a, b}};
}
inline Expr choice(const Expr& condition, const Expr& a, const Expr& b) {
  return {ExprKind::kSelect, a.type, {condition, a, b}};
}

inline Expr operator+(const Expr& a, const Expr& b) { return call(ExprKind::kAdd, a, b); }
inline Expr operator-(const Expr& a, const Expr& b) { return call(ExprKind::kSubtract, a, b); }
inline Expr operator*(const Expr& a, const Expr& b) { return call(ExprKind::kMultiply, a, b); }
inline Expr operator/(const Expr& a, const Expr& b) { return call(ExprKind::kDivide, a, b); }

/// An unstored fold that computes in the type of its map.
inline Stage plain_fold(Op op, const Expr& map, const Domain& domain, DType result) {
  return {.op = op,
          .map = map,
          .acc_dtype = map.type,
          .result_type = result,
          .finish = {ExprKind::kAcc, result},
          .out_dtype = result,
          .own = domain};
}

/// Returns a reference to its value.
inline Expr append_stage(Kernel& kernel, Stage stage) {
  const auto place = static_cast<int>(kernel.stages.size());
  stage.rewrite([&](Expr node) {
    if (node.stage == kItself) node.stage = place;
    return node;
  });
  kernel.stages.push_back(std::move(stage));
  return {.kind = ExprKind::kStage, .type = kernel.stages.back().finish.type, .stage = place};
}

/// Makes the kernel's stages anew. add(stage) appends what stands for each, whose references are up
/// to date, and returns a reference to the stage that has its value and its fields.
template <typename Add>
void rebuild(Kernel& kernel, const Add& add) {
  std::vector<int> places;
  for (Stage& stage : std::exchange(kernel.stages, {})) {
    places.push_back(kItself);
    stage.rewrite([&](Expr node) {
      if (is_reference(node)) node.stage = places[node.stage];
      return node;
    });
    places.back() = add(std::move(stage)).stage;
  }
}

/// `index` or `count` over these axes, from their coordinates and extents; any other node itself.
inline Expr spelt_out(const Expr& node, const std::vector<int>& axes, const Kernel& kernel) {
  if (node.kind != ExprKind::kIndex && node.kind != ExprKind::kCount) return node;
  Expr total = whole(node.kind == ExprKind::kCount ? 1 : 0);
  for (const int axis : axes) {
    total = total * extent_of(axis, kernel);
    if (node.kind == ExprKind::kIndex) total = total + coordinate(axis);
  }
  return total;
}

}  // namespace foldsmith::terms
