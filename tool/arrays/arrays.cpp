#include "tool/arrays/arrays.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "tool/support/error.h"

namespace foldsmith {
namespace {

using PartialDims = std::vector<std::optional<int64_t>>;

std::optional<int64_t> value_of(const Size& size, const PartialDims& dims) {
  return size.is_named() ? dims[size.dim] : size.fixed;
}

/// Such as "(rows=3, 64)". With `least`, an axis whose stride is 0 has the extent 1.
std::string wanted_shape(const Kernel& kernel, const Operand& input, const PartialDims& dims,
                         bool least) {
  std::vector<std::string> wanted;
  for (const OperandAxis& axis : input.axes) {
    if (least && !input.strides.empty() && value_of(input.strides[wanted.size()], dims) == 0) {
      wanted.emplace_back("1");
      continue;
    }
    const std::optional<int64_t> value = value_of(axis.extent, dims);
    const bool is_named = axis.extent.is_named();
    wanted.push_back(fmt::format("{}{}{}{}", is_named ? kernel.dims[axis.extent.dim].name : "",
                                 is_named && value ? "=" : "", value ? fmt::to_string(*value) : "",
                                 axis.extra > 0 ? fmt::format(" + {}", axis.extra) : ""));
  }
  return fmt::format("({}{})", fmt::join(wanted, ", "), wanted.size() == 1 ? "," : "");
}

/// Names the shape without repeats, if the input is broadcast.
std::string broadcast_advice(const Kernel& kernel, const Operand& input, const PartialDims& dims) {
  const std::string least = wanted_shape(kernel, input, dims, true);
  if (least == wanted_shape(kernel, input, dims, false)) return "";
  return fmt::format("; a stride of 0 repeats its values, so give it the shape {}", least);
}

[[noreturn]] void refuse_shape(const Kernel& kernel, const Operand& input, const Array& array,
                               const PartialDims& dims) {
  throw Error(fmt::format("input '{}' has shape {}, but kernel '{}' takes {}{}", input.name,
                          shape_text(array.shape), kernel.name,
                          wanted_shape(kernel, input, dims, false),
                          broadcast_advice(kernel, input, dims)));
}

/// A shape at a higher rank, by NumPy's rule for broadcasting.
std::vector<int64_t> at_rank(std::vector<int64_t> shape, size_t rank) {
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

/// The array's shape without the extents of 1 that stand for axes which the input lacks.
std::vector<int64_t> squeezed(const Kernel& kernel, const Operand& input, const Array& array) {
  const size_t rank = kernel.shape.size();
  if (array.shape.size() <= input.axes.size() || array.shape.size() > rank) return array.shape;
  std::vector<int64_t> own;
  int axis = 0;
  for (const int64_t extent : at_rank(array.shape, rank)) {
    if (std::ranges::count(input.axes, axis++, &OperandAxis::axis) > 0) {
      own.push_back(extent);
    } else if (extent != 1) {
      return array.shape;
    }
  }
  return own;
}

void read_extents(const Kernel& kernel, const Operand& input, const Array& array,
                  PartialDims& dims) {
  const size_t rank = input.axes.size();
  const std::vector<int64_t> given = squeezed(kernel, input, array);
  if (given.size() > rank) refuse_shape(kernel, input, array, dims);
  const std::vector<int64_t> shape = at_rank(given, rank);
  PartialDims found = dims;
  for (size_t place = 0; place < rank; ++place) {
    if (shape[place] == 1 && !input.strides.empty() && value_of(input.strides[place], dims) == 0)
      continue;
    const Size& size = input.axes[place].extent;
    const int64_t extent = shape[place] - input.axes[place].extra;
    if (place + given.size() < rank || extent < 0 ||
        value_of(size, found).value_or(extent) != extent) {
      refuse_shape(kernel, input, array, dims);
    }
    if (size.is_named()) found[size.dim] = extent;
  }
  dims = std::move(found);
}

bool is_an_inputs_extent(const Kernel& kernel, const std::vector<std::optional<Array>>& arrays,
                         int dim) {
  return std::ranges::any_of(kernel.inputs, [&](const Operand& input) {
    return arrays[&input - kernel.inputs.data()] &&
           std::ranges::any_of(input.axes,
                               [=](const OperandAxis& axis) { return axis.extent.dim == dim; });
  });
}

/// A wider integer would quietly wrap.
void require_4_bits(const Operand& input, const Array& array) {
  if (!is_4_bit(input.dtype) || is_float(input.dtype)) return;
  for (const std::byte& element : array.data) {
    const Number value = load(array.dtype, &element);
    if (load(input.dtype, &element) == value) continue;
    throw Error(fmt::format("input '{}' holds {}, which {} cannot; give one value for each element",
                            input.name, value.integer(), name_of(input.dtype)));
  }
}

}  // namespace

Dims dims_of_arrays(const Kernel& kernel, const std::vector<std::optional<Array>>& arrays,
                    const std::map<std::string, int64_t>& given) {
  PartialDims dims = dims_by_name(kernel, given);
  for (size_t i = 0; i < arrays.size(); ++i) {
    const Operand& input = kernel.inputs[i];
    const std::optional<Array>& array = arrays[i];
    if (!array) continue;
    if (array->dtype != numpy_type(input.dtype)) {
      throw Error(fmt::format("input '{}' holds {}, but kernel '{}' takes {}{}", input.name,
                              numpy_name(array->dtype), kernel.name, numpy_name(input.dtype),
                              input.dtype == numpy_type(input.dtype)
                                  ? ""
                                  : fmt::format(", which it rounds to {}", name_of(input.dtype))));
    }
    read_extents(kernel, input, *array, dims);
  }
  for (int dim = 0; dim < std::ssize(dims); ++dim) {
    if (dims[dim] || kernel.dims[dim].is_stride) continue;
    if (!is_an_inputs_extent(kernel, arrays, dim)) {
      throw UsageError(fmt::format("kernel '{}' needs --dim {}=..., which no input's shape gives",
                                   kernel.name, kernel.dims[dim].name));
    }
    dims[dim] = 1;  // Only broadcast axes have it.
  }
  return complete_strides(kernel, dims);
}

Problem problem_of_arrays(const Kernel& kernel, std::vector<std::optional<Array>> arrays,
                          const Dims& dims, std::vector<Number> scalars) {
  const Sizes sizes(kernel, dims);
  std::vector<Bytes> inputs;
  for (size_t i = 0; i < arrays.size(); ++i) {
    std::optional<Array>& given = arrays[i];
    if (!given) {
      inputs.push_back(default_values(kernel.inputs[i], sizes.inputs[i]));
      continue;
    }
    require_4_bits(kernel.inputs[i], *given);
    const Array array = convert(std::move(*given), kernel.inputs[i].dtype);
    const Placement& placement = sizes.inputs[i];
    const std::vector<int64_t> shape =
        at_rank(squeezed(kernel, kernel.inputs[i], array), placement.extents.size());
    std::vector<int64_t> strides = row_major_strides(shape);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] != placement.extents[axis]) strides[axis] = 0;
    }
    const int size = placement.element_bytes;
    copy_elements(placement.extents, size, array.data.data(), strides,
                  inputs.emplace_back(placement.elements * size).data(), placement.row_strides);
  }
  Problem problem(kernel, sizes, inputs, std::move(scalars));
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (problem.inputs[i] != inputs[i]) {
      throw Error(fmt::format(
          "the strides {} of input '{}' put elements with different values at one address{}",
          shape_text(sizes.inputs[i].strides), kernel.inputs[i].name,
          broadcast_advice(kernel, kernel.inputs[i], {dims.begin(), dims.end()})));
    }
  }
  return problem;
}

Array array_of_output(DType type, const Placement& placement, const Bytes& values) {
  Array array{type, placement.extents, Bytes(values.size())};
  copy_elements(array.shape, placement.element_bytes, values.data(), placement.row_strides,
                array.data.data(), row_major_strides(array.shape));
  return convert(std::move(array), numpy_type(type));
}

Array convert(Array array, DType to) {
  if (array.dtype == to) return array;
  const size_t from_size = size_of(array.dtype);
  const size_t count = array.data.size() / from_size;
  Array result{to, array.shape, Bytes(count * size_of(to))};
  for (size_t i = 0; i < count; ++i) {
    store(to, represent(load(array.dtype, &array.data[i * from_size]), array.dtype, to),
          &result.data[i * size_of(to)]);
  }
  return result;
}

}  // namespace foldsmith
