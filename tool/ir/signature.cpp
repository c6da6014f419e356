#include "tool/ir/signature.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace foldsmith {
namespace {

std::vector<Parameter> parameters_of(const std::vector<Operand>& operands) {
  std::vector<Parameter> parameters;
  for (const Operand& operand : operands) {
    Parameter parameter{.name = operand.name,
                        .dtype = operand.dtype,
                        .strides = operand.strides,
                        .may_alias = operand.may_alias,
                        .default_bits = operand.default_bits};
    if (operand.strides.empty()) parameter.layout = operand.layout;
    for (const auto& [axis, extent, extra] : operand.axes) {
      parameter.shape.push_back(extent.is_named() ? Parameter::Extent{{.dim = extent.dim}, extra}
                                                  : Parameter::Extent{{extent.fixed + extra}});
    }
    parameters.push_back(std::move(parameter));
  }
  return parameters;
}

}  // namespace

Signature signature_of(const Kernel& kernel) {
  return {.name = kernel.name,
          .definition = kernel.definition,
          .inputs = parameters_of(kernel.inputs),
          .outputs = parameters_of(kernel.outputs),
          .dims = kernel.dims,
          .scalars = kernel.scalars,
          .shape = kernel.shape,
          .axes = kernel.axes,
          .format = kernel.format};
}

std::string describe_extent(const Signature& signature, const Parameter::Extent& extent) {
  if (!extent.size.is_named()) return std::to_string(extent.size.fixed + extent.extra);
  const std::string& name = signature.dims[extent.size.dim].name;
  return extent.extra == 0 ? name : fmt::format("{} + {}", name, extent.extra);
}

std::string describe_shape(const Signature& signature, const Parameter& array) {
  std::vector<std::string> extents;
  for (const auto& extent : array.shape) extents.push_back(describe_extent(signature, extent));
  return fmt::format("[{}]", fmt::join(extents, ", "));
}

std::string describe_placement(const Signature& signature, const Parameter& array) {
  std::vector<std::string> strides;
  for (const Size& stride : array.strides) strides.push_back(describe_extent(signature, {stride}));
  if (!strides.empty()) return fmt::format("strides [{}]", fmt::join(strides, ", "));
  if (array.layout == row_major_layout(array.layout.size())) return "";
  return fmt::format("layout [{}]", fmt::join(array.layout, ", "));
}

}  // namespace foldsmith
