#include "tool/arrays/problem.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "tool/support/error.h"

namespace foldsmith {
namespace {

/// What lies between elements: huge or NaN in every type, so that reading it spoils a result.
constexpr std::byte kFiller{0x7f};

int64_t value_of(const Size& size, const Dims& dims) {
  return size.is_named() ? dims[size.dim] : size.fixed;
}

int64_t saturating_sum(int64_t a, int64_t b) { return std::min(a, INT64_MAX - b) + b; }

Placement place(const Kernel& kernel, const Operand& operand, const Dims& dims) {
  Placement placement{.element_bytes = size_of(operand.dtype),
                      .packed_axis = operand.packed_place()};
  std::vector<int64_t> within_row;
  const auto is_within_row = [&](int place) {
    const int axis = operand.axes[place].axis;
    if (axis == OperandAxis::kOwn) return place + 1 == std::ssize(operand.axes);
    return axis == OperandAxis::kRanks || kernel.reduces(axis);
  };
  for (int place = 0; place < std::ssize(operand.axes); ++place) {
    const OperandAxis& axis = operand.axes[place];
    placement.extents.push_back(saturating_sum(value_of(axis.extent, dims), axis.extra));
    if (is_within_row(place)) within_row.push_back(placement.extents.back());
  }
  placement.elements = element_count(placement.extents);
  placement.row_length = element_count(within_row);
  std::vector<int> row_order = row_major_layout(operand.axes.size());
  std::ranges::stable_partition(row_order, is_within_row);
  placement.row_strides = dense_strides(placement.extents, row_order);
  placement.strides = dense_strides(placement.extents, operand.layout);
  std::ranges::transform(operand.strides, placement.strides.begin(),
                         [&](const Size& stride) { return value_of(stride, dims); });
  return placement;
}

}  // namespace

Sizes::Sizes(const Kernel& kernel, Dims values) : dims(std::move(values)) {
  const Placement all = place(kernel, {.axes = kernel.element_axes()}, dims);
  extents = all.extents;
  elements = all.elements;
  count = all.row_length;
  rows = place(kernel, {.axes = kernel.result_axes()}, dims).elements;
  for (const Operand& input : kernel.inputs) inputs.push_back(place(kernel, input, dims));
  for (const Operand& output : kernel.outputs) outputs.push_back(place(kernel, output, dims));
}

int64_t nearest_allowed(const Dim& dim, int64_t value) {
  const __int128 clamped = std::clamp(value, dim.min, dim.max);
  const __int128 above = clamped + (dim.multiple_of - clamped % dim.multiple_of) % dim.multiple_of;
  return static_cast<int64_t>(above <= dim.max ? above : above - dim.multiple_of);
}

Dims complete_strides(const Kernel& kernel, std::vector<std::optional<int64_t>> dims,
                      int64_t padding) {
  Dims values;
  for (const std::optional<int64_t>& value : dims) values.push_back(value.value_or(0));
  // Strides are listed in order of first use, so the last is most likely the minor one.
  for (int dim = static_cast<int>(dims.size()) - 1; dim >= 0; --dim) {
    if (dims[dim]) continue;
    int64_t least = 1;
    for (const auto* operands : std::array{&kernel.inputs, &kernel.outputs}) {
      for (const Operand& operand : *operands) {
        if (std::ranges::count(operand.strides, dim, &Size::dim) == 0) continue;
        const Placement so_far = place(kernel, operand, values);
        least = std::max(least, span_of(so_far.extents, so_far.strides));
      }
    }
    values[dim] = nearest_allowed(kernel.dims[dim], saturating_sum(least, padding));
  }
  return values;
}

std::vector<std::optional<int64_t>> dims_by_name(const Kernel& kernel,
                                                 const std::map<std::string, int64_t>& values) {
  std::vector<std::string> names;
  std::ranges::transform(kernel.dims, std::back_inserter(names), &Dim::name);
  std::vector<std::optional<int64_t>> dims(names.size());
  for (const auto& [name, value] : values) {
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) {
      throw UsageError(
          fmt::format("kernel '{}' has no dim '{}' (it has: {})", kernel.name, name,
                      names.empty() ? "none" : fmt::to_string(fmt::join(names, ", "))));
    }
    dims[found - names.begin()] = value;
  }
  return dims;
}

std::string describe(const Kernel& kernel, const Dims& dims) {
  std::string text;
  for (size_t i = 0; i < dims.size(); ++i) {
    text += fmt::format("{}{}={}", i == 0 ? "" : ", ", kernel.dims[i].name, dims[i]);
  }
  return text;
}

Bytes default_values(const Operand& input, const Placement& placement) {
  const auto element = std::bit_cast<std::array<std::byte, 8>>(input.default_bits.value_or(0));
  Bytes values(placement.elements * placement.element_bytes);
  for (size_t i = 0; i < values.size(); ++i) values[i] = element[i % placement.element_bytes];
  return values;
}

Number default_value(DType type, uint64_t bits) {
  return load(type, reinterpret_cast<const std::byte*>(&bits));
}

Problem::Problem(const Kernel& called, Sizes given_sizes, std::vector<Bytes> values,
                 std::vector<Number> scalar_values)
    : kernel(&called),
      sizes(std::move(given_sizes)),
      inputs(std::move(values)),
      scalars(std::move(scalar_values)) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Placement& placement = sizes.inputs[i];
    Image& image = images.emplace_back(placement);
    image.add_pieces(placement, kFiller);
    image.write(placement, inputs[i]);
    if (placement.may_overlap()) inputs[i] = image.read(placement);
  }
}

}  // namespace foldsmith
