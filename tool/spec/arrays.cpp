#include "tool/spec/arrays.h"

#include <fmt/format.h>

#include <map>

#include "tool/ir/product.h"

namespace foldsmith::spec {
namespace {

/// Whether the fixed strides fail to nest even at the least extents that tell them apart.
bool must_overlap(const Operand& output, const Kernel& kernel) {
  std::multimap<__int128, int64_t> extents_by_stride;
  for (size_t own = 0; own < output.strides.size(); ++own) {
    const Size extent = output.axes[own].extent;
    const Size stride = output.strides[own];
    if (stride.is_named()) continue;
    int64_t least = extent.fixed;
    if (extent.is_named()) {
      const Dim& dim = kernel.dims[extent.dim];
      least = std::max<int64_t>(dim.min, stride.fixed == 0 && dim.max > 1 ? 2 : 1);
    }
    if (least == 0) return false;
    if (least > 1) extents_by_stride.emplace(std::abs(stride.fixed), least);
  }
  __int128 reach = 0;
  for (const auto& [stride, extent] : extents_by_stride) {
    if (stride <= reach) return true;
    reach += stride * (extent - 1);
  }
  return false;
}

bool lies_alike(const Operand& a, const Operand& b, const Kernel& kernel) {
  return std::ranges::all_of(a.axes, [&](const OperandAxis& own) {
    return product_of(own.extent, kernel) == Product{1} ||
           stride_of(a, own.axis, kernel) == stride_of(b, own.axis, kernel);
  });
}

/// How an output differs from the input that it may alias; empty if it does not.
std::string difference(const Operand& output, const Operand& input, const Kernel& kernel) {
  if (output.has_own_axes()) return "with 'at' it keeps what its array held, and needs no input";
  if (output.axes != input.axes) return "they have different axes";
  if (output.dtype != input.dtype) {
    return fmt::format("one is {} and the other {}; set 'out_dtype'", name_of(output.dtype),
                       name_of(input.dtype));
  }
  return lies_alike(output, input, kernel)
             ? ""
             : "they lie differently in memory; give both the same 'layout' or 'strides'";
}

}  // namespace

void check_output_array(const OutputDraft& draft, const Kernel& kernel, Diagnostics& diagnostics) {
  const Operand& output = kernel.outputs[draft.position];
  if (must_overlap(output, kernel)) {
    diagnostics.error(draft.array.strides_at,
                      "these strides make elements overlap: each must step past all that the "
                      "smaller ones reach");
  }
  if (output.may_alias < 0) return;
  const Operand& input = kernel.inputs[output.may_alias];
  if (const std::string how = difference(output, input, kernel); !how.empty()) {
    diagnostics.error(draft.may_alias_at, fmt::format("{} cannot alias {}: {}", quote(output.name),
                                                      quote(input.name), how));
  }
}

}  // namespace foldsmith::spec
