#include "tool/lower/widening.h"

#include <algorithm>

#include "tool/ir/product.h"
#include "tool/ir/segments.h"
#include "tool/lower/terms.h"

namespace foldsmith {
namespace {

/// Of the equal values along the axes that it lacks, only the first is stored: their coordinates
/// are the subscript of a further axis, of one element.
void store_once(Stage& stage, Kernel& kernel) {
  Operand& output = kernel.outputs[stage.output];
  for (OperandAxis& own : output.axes) {
    if (own.axis == OperandAxis::kOwn) continue;
    stage.at.push_back(terms::coordinate(std::exchange(own.axis, OperandAxis::kOwn)));
  }
  Expr place = terms::whole(0);
  for (const int axis : kernel.usual_domain(StageKind::kPerResult).along) {
    if (std::ranges::binary_search(kernel.domain_of(stage).along, axis)) continue;
    place = terms::call(ExprKind::kBitOr, place, terms::coordinate(axis));
  }
  stage.at.push_back(std::move(place));
  if (output.strides.empty()) {
    output.layout.push_back(static_cast<int>(output.axes.size()));
  } else {
    output.strides.push_back({});
  }
  output.axes.push_back({OperandAxis::kOwn, {.fixed = 1}});
}

}  // namespace

std::optional<Phases> with_wide_folds(Kernel kernel) {
  const int last = static_cast<int>(kernel.shape.size()) - 1;
  const auto lies_along_last = [&](const Operand& input) {
    const Product stride = stride_of(input, last, kernel);
    return stride.factor == 0 || stride == Product{1};
  };
  const auto has_last = [&](const Stage& stage) {
    return std::ranges::binary_search(kernel.domain_of(stage).along, last);
  };
  const auto is_narrow_fold = [&](const Stage& stage) { return stage.folds() && !has_last(stage); };
  const auto is_whole_fold = [&](const Stage& stage) { return stage.folds() && !stage.own; };
  if (kernel.portable || has_segments(kernel) || kernel.axes.empty() || kernel.reduces(last) ||
      std::ranges::none_of(kernel.stages, is_narrow_fold) ||
      std::ranges::none_of(kernel.stages, is_whole_fold) ||
      !std::ranges::all_of(kernel.inputs, lies_along_last)) {
    return std::nullopt;
  }
  for (Stage& stage : kernel.stages) {
    const Domain domain = kernel.domain_of(stage);
    if (stage.has_op() && (!stage.folds() || domain.axes != kernel.axes)) return std::nullopt;
    const auto is_kept = [&](int axis) { return !kernel.reduces(axis); };
    if (has_last(stage) || stage.is_per_element() || !std::ranges::all_of(domain.kept(), is_kept))
      continue;
    if (stage.is_stored()) {
      // Other workgroups would still read what it replaces.
      if (kernel.outputs[stage.output].may_alias >= 0) return std::nullopt;
      store_once(stage, kernel);
    }
    stage.own.reset();
  }
  Phases wide = phases_of(kernel);
  if (wide.phases.size() != 1) return std::nullopt;
  return wide;
}

}  // namespace foldsmith
