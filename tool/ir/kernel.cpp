#include "tool/ir/kernel.h"

#include <algorithm>
#include <numeric>

#include "tool/ir/segments.h"

namespace foldsmith {

std::vector<int> row_major_layout(size_t rank) {
  std::vector<int> layout(rank);
  std::iota(layout.rbegin(), layout.rend(), 0);
  return layout;
}

int Operand::packed_place() const {
  if (!is_4_bit(dtype) || axes.empty()) return -1;
  if (strides.empty()) return layout.front();
  const auto unit = std::ranges::find(strides, Size{.fixed = 1});
  return unit == strides.end() ? -1 : static_cast<int>(unit - strides.begin());
}

bool Operand::is_row_major() const {
  return strides.empty() && layout == row_major_layout(axes.size());
}

bool Operand::has_own_axes() const {
  return std::ranges::count(axes, OperandAxis::kOwn, &OperandAxis::axis) != 0;
}

std::vector<int> Domain::kept() const {
  std::vector<int> rest;
  std::ranges::set_difference(along, axes, std::back_inserter(rest));
  return rest;
}

std::vector<const Expr*> Stage::element_expressions() const {
  std::vector<const Expr*> all;
  if (has_op() && !is_custom()) all.push_back(&map);
  if (ranks() || reach) all.push_back(&ranking.by);
  for (const StateField& field : state) all.push_back(&field.map);
  if (where) all.push_back(&*where);
  return all;
}

std::vector<const Expr*> Stage::expressions() const {
  std::vector<const Expr*> all = element_expressions();
  for (const StateField& field : state) all.insert(all.end(), {&field.identity, &field.combine});
  if (eps) all.push_back(&*eps);
  if (reach) all.push_back(&*reach);
  all.push_back(&finish);
  for (const Expr& subscript : at) all.push_back(&subscript);
  return all;
}

std::vector<int> Stage::reads() const {
  std::vector<int> places;
  for (const Expr* expr : expressions()) {
    any_node(*expr, [&](const Expr& node) {
      if (is_reference(node)) places.push_back(node.stage);
      return false;
    });
  }
  return places;
}

void Stage::rewrite(const std::function<Expr(Expr)>& replace) {
  for (const Expr* expr : expressions()) *const_cast<Expr*>(expr) = with_nodes(*expr, replace);
}

bool Kernel::is_per_row(const Operand& operand) const {
  return !operand.subscripts && std::ranges::none_of(operand.axes, [&](const OperandAxis& own) {
    return reduces(own.axis);
  });
}

bool Kernel::reduces(int axis) const { return std::ranges::binary_search(axes, axis); }

std::vector<OperandAxis> Kernel::element_axes() const {
  std::vector<OperandAxis> all;
  for (const Size& extent : shape) all.push_back({static_cast<int>(all.size()), extent});
  return all;
}

std::vector<OperandAxis> Kernel::result_axes() const {
  std::vector<OperandAxis> kept = element_axes();
  std::erase_if(kept, [&](const OperandAxis& own) { return reduces(own.axis); });
  return kept;
}

Domain Kernel::usual_domain(StageKind kind) const {
  Domain domain{std::vector<int>(shape.size()), axes};
  std::iota(domain.along.begin(), domain.along.end(), 0);
  if (kind == StageKind::kPerElement) return {domain.along, {}};
  return kind == StageKind::kPerResult ? Domain{domain.kept(), {}} : domain;
}

Domain Kernel::domain_of(const Stage& stage) const {
  return stage.own.value_or(usual_domain(stage.kind));
}

bool Kernel::has_own_domains() const {
  return std::ranges::any_of(stages, [](const Stage& stage) { return stage.own.has_value(); });
}

std::vector<OperandAxis> Kernel::value_axes(StageKind kind, const Domain& domain) const {
  const std::vector<int> listed = domain.axes_of_value(kind);
  std::vector<OperandAxis> own;
  for (const int axis : listed) own.push_back({axis, shape[axis]});
  if (has_segments(*this) && !domain.joins_segments &&
      !std::ranges::binary_search(listed, cut_axis(*this))) {
    own.insert(std::ranges::upper_bound(own, cut_axis(*this), {}, &OperandAxis::axis),
               {OperandAxis::kSegments, segment_count(*this)});
  }
  return own;
}

Operand Kernel::dense_array(const Stage& stage, DType type) const {
  Operand array{
      .name = stage.name, .dtype = type, .axes = value_axes(stage.kind, domain_of(stage))};
  array.layout = row_major_layout(array.axes.size());
  return array;
}

std::vector<bool> Kernel::needed_stages() const {
  std::vector<bool> is_needed(stages.size());
  for (size_t i = stages.size(); i-- > 0;) {
    if (!is_needed[i] && !stages[i].is_stored()) continue;
    is_needed[i] = true;
    for (const int read : stages[i].reads()) is_needed[read] = true;
  }
  return is_needed;
}

bool Kernel::reads(ExprKind kind, int slot) const {
  return std::ranges::any_of(stages, [&](const Stage& stage) {
    return std::ranges::any_of(stage.expressions(),
                               [&](const Expr* expr) { return has_leaf(*expr, kind, slot); });
  });
}

bool Kernel::reads_top_k() const {
  return std::ranges::any_of(stages, [&](const Stage& stage) {
    return std::ranges::any_of(stage.reads(), [&](int read) { return stages[read].ranks(); });
  });
}

bool Kernel::scatters() const { return std::ranges::any_of(outputs, &Operand::has_own_axes); }

const Stage& Kernel::stage_of(size_t output) const {
  return *std::ranges::find(stages, static_cast<int>(output), &Stage::output);
}

bool is_plain_reduction(const Kernel& kernel) {
  const auto is_plain = [](const Stage& stage) {
    const auto reads_stage = [](const Expr* expr) { return any_node(*expr, is_reference); };
    const auto reads_place = [](const Expr* expr) {
      return has_node(*expr, ExprKind::kCoord) || has_node(*expr, ExprKind::kDim) ||
             has_node(*expr, ExprKind::kAt);
    };
    return !stage.is_per_element() && !stage.ranks() && !stage.where && !stage.own &&
           stage.at.empty() && !has_node(stage.finish, ExprKind::kInput) &&
           std::ranges::none_of(stage.element_expressions(), reads_stage) &&
           std::ranges::none_of(stage.expressions(), reads_place);
  };
  return !has_segments(kernel) && std::ranges::all_of(kernel.stages, is_plain) &&
         std::ranges::all_of(kernel.outputs, [](const Operand& output) {
           return output.is_row_major() && output.may_alias < 0;
         });
}

}  // namespace foldsmith
