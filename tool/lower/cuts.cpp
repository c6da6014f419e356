#include "tool/lower/cuts.h"

#include <algorithm>

#include "tool/ir/segments.h"
#include "tool/lower/merged_columns.h"
#include "tool/lower/terms.h"

namespace foldsmith {
namespace terms {
namespace {

using enum ExprKind;

/// The entry so many past the segment's own.
Expr clamped_offset(const Kernel& kernel, int later) {
  const Expr entry = Expr{kSegment, DType::kI64} + whole(later);
  const Operand* offsets = offsets_of(kernel);
  const auto slot = static_cast<int>(offsets - kernel.inputs.data());
  const Expr offset = cast({kAt, offsets->dtype, {entry}, slot}, DType::kI64);
  return call(kMin, call(kMax, offset, whole(0)), extent_of(cut_axis(kernel), kernel));
}

class CutSimplifier {
 public:
  explicit CutSimplifier(const Kernel& kernel) : cut_(cut_axis(kernel)), kernel_(kernel) {}

  Kernel run() {
    rebuild(kernel_, [&](Stage stage) { return add(std::move(stage)); });
    return std::move(kernel_);
  }

 private:
  /// Gives a reference to the stage that has its value and its fields.
  Expr add(Stage stage) {
    const Domain domain = kernel_.domain_of(stage);
    if (!stage.has_op() || (domain.axes == kernel_.axes && !domain.joins_segments)) {
      return append_stage(kernel_, std::move(stage));
    }
    if (std::ranges::binary_search(domain.axes, cut_)) return add_in_two_steps(std::move(stage));
    // With segments, an op has a value for no elements. In a dense kernel, that takes a mask.
    if (stage.folds() && selects(stage.op) && !stage.where && may_be_empty(domain)) {
      stage.where = truth(true);
    }
    if (!stage.is_stored() || span_of(domain, kernel_) == Span::kAllSegments) {
      return append_stage(kernel_, std::move(stage));
    }
    Stage copy{.name = stage.name,
               .kind = StageKind::kPerElement,
               .out_dtype = stage.out_dtype,
               .output = std::exchange(stage.output, -1),
               .own = Domain{domain.axes_of_value(stage.kind), {}},
               .at = std::exchange(stage.at, {})};
    copy.finish = append_stage(kernel_, std::move(stage));
    append_stage(kernel_, copy);
    return copy.finish;
  }

  bool may_be_empty(const Domain& domain) const {
    return domain.joins_segments || std::ranges::any_of(domain.axes, [&](int axis) {
             const Size extent = kernel_.shape[axis];
             return (extent.is_named() ? kernel_.dims[extent.dim].min : extent.fixed) == 0;
           });
  }

  /// `index` of an op with these axes, at this place within its segment.
  Expr flat_index(const std::vector<int>& axes, const Expr& within) const {
    Expr index = whole(0);
    for (const int axis : axes) {
      index = axis == cut_ ? index * length_of_segment(kernel_) + within
                           : index * extent_of(axis, kernel_) + coordinate(axis);
    }
    return index;
  }

  /// How many elements an op with this domain has, or how many of them a mask keeps.
  Expr count_in(const Domain& domain, const std::optional<Expr>& mask) {
    if (mask) {
      return add(plain_fold(Op::kCountNonzero, *mask, domain, DType::kI64));
    }
    Expr count = length_of_segment(kernel_);
    for (const int axis : domain.axes) {
      if (axis != cut_) count = count * extent_of(axis, kernel_);
    }
    if (!domain.joins_segments) return count;
    return add(plain_fold(Op::kSum, count, {.joins_segments = true}, DType::kI64));
  }

  Expr add_in_two_steps(Stage stage) {
    const Domain domain = kernel_.domain_of(stage);
    const auto spell_out = [&](Expr& expr, const std::optional<Expr>& mask) {
      const Expr count = has_node(expr, kCount) ? count_in(domain, mask) : Expr();
      expr = with_nodes(expr, [&](const Expr& node) {
        return node.kind == kIndex   ? flat_index(domain.axes, node)
               : node.kind == kCount ? count
                                     : node;
      });
    };
    // The mask comes last, since count_in() wants it as it was written.
    spell_out(stage.map, stage.where);
    spell_out(stage.finish, stage.where);
    for (StateField& field : stage.state) spell_out(field.map, stage.where);
    if (stage.where) spell_out(*stage.where, {});

    Domain rest = domain;
    std::erase(rest.along, cut_);
    std::erase(rest.axes, cut_);
    const Columns columns{
        .first = {domain.along, {cut_}},
        .rest = rest,
        .length = length_of_segment(kernel_),
        .flat_index = [&](const Expr& own) { return flat_index(domain.axes, own); },
        .add = [&](Stage step) { return add(std::move(step)); }};
    return add(merge_columns(std::move(stage), columns));
  }

  const int cut_;
  Kernel kernel_;
};

}  // namespace
}  // namespace terms

Span span_of(const Domain& phase, const Kernel& kernel) {
  if (!has_segments(kernel)) return Span::kNothing;
  if (!std::ranges::binary_search(phase.along, cut_axis(kernel))) return Span::kAllSegments;
  return phase.axes == kernel.axes ? Span::kOneSegment : Span::kAllElements;
}

Expr begin_of_segment(const Kernel& kernel) { return terms::clamped_offset(kernel, 0); }

Expr length_of_segment(const Kernel& kernel) {
  const Expr length =
      terms::call(ExprKind::kSubtract, terms::clamped_offset(kernel, 1), begin_of_segment(kernel));
  return terms::call(ExprKind::kMax, length, terms::whole(0));
}

Kernel with_simple_cuts(const Kernel& kernel) { return terms::CutSimplifier(kernel).run(); }

}  // namespace foldsmith
