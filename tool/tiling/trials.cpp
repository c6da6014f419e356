#include "tool/tiling/trials.h"

#include <algorithm>
#include <array>
#include <optional>

#include "tool/support/random.h"

namespace foldsmith {
namespace {

/// Extents of any size, with the leading input dense in a random order, and the others like it.
/// Nothing if the dims' bounds forbid that.
std::optional<std::vector<int64_t>> draw_dims(const Kernel& kernel, Random& random) {
  std::vector<int64_t> values;
  for (const Dim& dim : kernel.dims) {
    const int64_t power = int64_t{1} << random.below(random.one_in(2) ? 4 : 22);
    const int64_t drawn = random.pick(std::array{power, power + 1, 3 * power});
    const int64_t wanted = std::clamp(drawn, dim.min, dim.max);
    values.push_back(wanted / dim.multiple_of * dim.multiple_of);
    if (values.back() < std::max<int64_t>(dim.min, 1)) values.back() += dim.multiple_of;
  }
  std::vector<int> order = row_major_layout(kernel.shape.size());
  for (size_t i = order.size(); i > 1; --i) std::swap(order[i - 1], order[random.below(i)]);
  for (const Operand& input : kernel.inputs) {
    if (input.strides.empty()) continue;
    int64_t dense = 1;
    for (const int axis : order) {
      const auto own = std::ranges::find(input.axes, axis, &OperandAxis::axis);
      if (own == input.axes.end()) continue;
      const Size& stride = input.strides[own - input.axes.begin()];
      if (stride.is_named() && kernel.dims[stride.dim].is_stride) {
        const Dim& dim = kernel.dims[stride.dim];
        values[stride.dim] = std::clamp(dense, dim.min, dim.max);
        if (dense == 1 && dim.multiple_of > 1) return std::nullopt;
      }
      const int64_t extent = own->extent.is_named() ? values[own->extent.dim] : own->extent.fixed;
      dense = runtime::apply(runtime::FormulaOp::kMultiply, dense, extent, 0);
    }
  }
  return values;
}

}  // namespace

std::vector<bool> try_variants(const Kernel& kernel, const Target& target, const Plan& plan) {
  constexpr int kTrials = 4000;
  FormulaTable table;
  std::vector<NodeId> conditions;
  std::vector<bool> is_tried;
  for (const PlannedVariant& variant : plan.variants) {
    conditions.push_back(table.add(variant.condition));
    is_tried.push_back(variant.name.starts_with("no_"));  // No shape here is empty.
  }
  Random random(1);
  for (int trial = 0; trial < kTrials && std::ranges::count(is_tried, false) != 0; ++trial) {
    const auto dims = draw_dims(kernel, random);
    if (!dims) continue;
    const std::vector<int64_t> values = table.at(*dims, trial % 2 == 0 ? 2 : target.typical_units);
    const auto chosen =
        std::ranges::find_if(conditions, [&](NodeId id) { return values[id] != 0; });
    if (chosen != conditions.end()) is_tried[chosen - conditions.begin()] = true;
  }
  return is_tried;
}

void drop_untried_variants(const Kernel& kernel, const Target& target, size_t first, size_t end,
                           Plan& plan) {
  const std::vector<bool> is_tried = try_variants(kernel, target, plan);
  // A variant counts on those before it to have taken their launches.
  std::vector<PlannedVariant> kept;
  Formula is_dropped = 0;
  for (size_t i = 0; i < plan.variants.size(); ++i) {
    PlannedVariant& variant = plan.variants[i];
    if (i >= first && i < end && !is_tried[i]) {
      is_dropped = either(is_dropped, variant.condition);
      continue;
    }
    if (i < end) variant.condition = both(variant.condition, 1 - is_dropped);
    kept.push_back(std::move(variant));
  }
  plan.variants = std::move(kept);
}

}  // namespace foldsmith
