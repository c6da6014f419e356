#include "python/native/dims.h"

#include <algorithm>
#include <vector>

#include "python/native/errors.h"
#include "runtime/formula.h"

namespace foldsmith::python {
namespace {

/// Empty if the value is within the dim's bounds.
std::string broken_bound(const foldsmith_dim& dim, int64_t value) {
  if (value < dim.min) return "at least " + std::to_string(dim.min);
  if (value > dim.max) return "at most " + std::to_string(dim.max);
  if (dim.multiple_of > 1 && value % dim.multiple_of != 0) {
    return "a multiple of " + std::to_string(dim.multiple_of);
  }
  return {};
}

/// The least allowed value that is at least `distance`, else the greatest that is at most its
/// negative, else the greatest of all.
int64_t allowed_stride(const foldsmith_dim& dim, int64_t distance) {
  const auto round_up = [&](int64_t value) {
    return product(runtime::apply(runtime::FormulaOp::kDivideUp, value, dim.multiple_of, 0),
                   dim.multiple_of);
  };
  const int64_t forwards = round_up(std::max(distance, dim.min));
  if (forwards <= dim.max) return forwards;
  const int64_t backwards = -round_up(std::max(distance, product(dim.max, -1)));
  return backwards >= dim.min ? backwards : -round_up(product(dim.max, -1));
}

// A view of an array of 4 bits counts bytes. These give the elements in each of its units.

int64_t extent_unit(const foldsmith_array& array, size_t axis) {
  return array.packed_axis == static_cast<int>(axis) ? 2 : 1;
}

int64_t stride_unit(const foldsmith_array& array, size_t axis) {
  return array.packed_axis < 0 ? 1 : 2 / extent_unit(array, axis);
}

std::string packing_remark(const foldsmith_array& array) {
  return array.packed_axis < 0 ? "" : " in elements of 4 bits, two to a byte";
}

bool has_stride(const foldsmith_array& array, size_t dim) {
  return std::ranges::count(std::span(array.strides, array.rank), static_cast<int>(dim),
                            &foldsmith_size::dim) > 0;
}

template <typename Visit>
void for_each_strided_array(const foldsmith_signature& signature, const Visit& visit) {
  for (const auto& arrays : {std::span(signature.input_arrays, signature.input_count),
                             std::span(signature.output_arrays, signature.output_count)}) {
    for (const foldsmith_array* array : arrays) {
      if (array->strides != nullptr) visit(*array);
    }
  }
}

}  // namespace

Dims::Dims(const foldsmith_signature& signature, int folded_dim)
    : signature_(signature), folded_dim_(folded_dim) {
  std::fill_n(values_.begin(), signature.dim_count, 0);
  std::fill_n(sources_.begin(), signature.dim_count, nullptr);
}

int64_t Dims::value_of(foldsmith_size size) const {
  return runtime::apply(runtime::FormulaOp::kAdd, size.constant,
                        size.dim < 0 ? 0 : values_[size.dim], 0);
}

std::optional<std::string> Dims::match(foldsmith_size size, int64_t value, const char* source) {
  if (size.dim < 0) return value == size.constant ? std::nullopt : std::optional<std::string>("");
  const foldsmith_dim& dim = signature_.dims[size.dim];
  value = runtime::apply(runtime::FormulaOp::kSubtract, value, size.constant, 0);
  if (is_known(size.dim)) {
    if (value == values_[size.dim]) return {};
    return std::string(", where ") + dim.name + " is " + std::to_string(values_[size.dim]) +
           " as in " + sources_[size.dim];
  }
  if (const std::string bound = broken_bound(dim, value); !bound.empty()) {
    return std::string(", where ") + dim.name + " is " + bound;
  }
  values_[size.dim] = value;
  sources_[size.dim] = source;
  return {};
}

void Dims::set(size_t dim, int64_t value, const char* source) {
  if (const std::string bound = broken_bound(signature_.dims[dim], value); !bound.empty()) {
    wrong_value("is " + std::to_string(value) + ", but must be " + bound);
  }
  values_[dim] = value;
  sources_[dim] = source;
}

std::optional<std::string> Dims::match_leading(std::span<const int64_t> extents,
                                               const char* source) {
  if (leading_source_ == nullptr) {
    leading_.rank = extents.size();
    std::ranges::copy(extents, leading_.extents.begin());
    leading_source_ = source;
    return match({0, folded_dim_}, leading_.count(), source);
  }
  if (std::ranges::equal(extents, leading_.shape())) return {};
  return std::string(", where ") + signature_.dims[folded_dim_].name + " is " +
         (leading_.rank == 1 ? std::to_string(leading_.count()) : to_text(leading_.shape())) +
         " as in " + leading_source_;
}

size_t Dims::axes_for(foldsmith_size extent) const {
  return is_folded(extent) && leading_source_ != nullptr ? leading_.rank : 1;
}

void Dims::read_extents(const foldsmith_array& array, const View& view, const char* source) {
  const std::span shape(array.shape, array.rank);
  const auto refuse = [&](const std::string& reason) {
    wrong_value("has the shape " + to_text(view.shape()) + ", but must have " +
                to_text(signature_, shape) + packing_remark(array) + reason);
  };
  const bool folds = std::ranges::any_of(shape, [&](auto extent) { return is_folded(extent); });
  if (folds ? view.rank + 1 < array.rank : view.rank != array.rank) refuse("");
  size_t axis = 0;
  for (size_t own = 0; own < array.rank; ++own) {
    const foldsmith_size extent = shape[own];
    const size_t axes = is_folded(extent) ? view.rank + 1 - array.rank : 1;
    const auto reason =
        is_folded(extent)
            ? match_leading(view.shape().subspan(axis, axes), source)
            : match(extent, product(view.extents[axis], extent_unit(array, own)), source);
    if (reason) refuse(*reason);
    axis += axes;
  }
}

std::optional<std::string> Dims::match_strides(const foldsmith_array& array, const View& view,
                                               const char* source) {
  if (view.is_empty()) return {};
  Strides dense;
  if (array.strides == nullptr) dense = strides_of(array);
  size_t axis = view.rank;
  for (size_t own = array.rank; own-- > 0;) {
    const foldsmith_size wanted =
        array.strides != nullptr ? array.strides[own] : foldsmith_size{dense[own], -1};
    int64_t inner = 1;  // Leading axes must step as one axis does.
    for (size_t left = axes_for(array.shape[own]); left > 0; --left) {
      if (view.extents[--axis] == 1) continue;  // Frameworks give such an axis any stride.
      if (inner > 1 && view.strides[axis] % inner != 0) return "";
      const int64_t stride = inner > 1 ? view.strides[axis] / inner : view.strides[axis];
      if (auto reason = match(wanted, product(stride, stride_unit(array, own)), source))
        return reason;
      inner = product(inner, view.extents[axis]);
    }
  }
  return {};
}

void Dims::read_strides(const foldsmith_array& array, const View& view, const char* source) {
  const auto reason = match_strides(array, view, source);
  if (!reason) return;
  View dense;
  place(array, dense);
  wrong_value("has the strides " + to_text(view.steps()) + ", in elements, but must have " +
              (array.strides != nullptr
                   ? to_text(signature_, {array.strides, array.rank}) + packing_remark(array)
                   : to_text(dense.steps())) +
              *reason);
}

bool Dims::try_strides(const foldsmith_array& array, const View& view, const char* source) {
  const auto is_learnt = [&](size_t dim) {
    return signature_.dims[dim].is_stride != 0 && sources_[dim] == source;
  };
  bool fits = !match_strides(array, view, source);
  for (size_t dim = 0; fits && dim < signature_.dim_count; ++dim) {
    if (!is_learnt(dim) || view.has_elements_apart()) continue;
    // Another array would have to repeat its elements too.
    for_each_strided_array(signature_, [&](const foldsmith_array& other) {
      if (&other != &array && has_stride(other, dim)) fits = false;
    });
  }
  for (size_t dim = 0; !fits && dim < signature_.dim_count; ++dim) {
    if (!is_learnt(dim)) continue;
    values_[dim] = 0;
    sources_[dim] = nullptr;
  }
  return fits;
}

Dims::Strides Dims::strides_of(const foldsmith_array& array) const {
  Strides strides;
  int64_t dense = 1;
  for (size_t i = 0; i < array.rank; ++i) {
    if (array.strides != nullptr) {
      strides[i] = value_of(array.strides[i]);
    } else {
      strides[array.layout[i]] = dense;
      dense = product(dense, std::max<int64_t>(value_of(array.shape[array.layout[i]]), 1));
    }
  }
  return strides;
}

void Dims::place(const foldsmith_array& array, View& view) const {
  size_t axis = 0;
  for (const foldsmith_size extent : std::span(array.shape, array.rank)) axis += axes_for(extent);
  view.set_rank(axis);
  const Strides strides = strides_of(array);
  for (size_t own = array.rank; own-- > 0;) {
    const foldsmith_size extent = array.shape[own];
    const bool is_leading = is_folded(extent) && leading_source_ != nullptr;
    int64_t stride = strides[own] / stride_unit(array, own);
    for (size_t left = axes_for(extent); left-- > 0;) {
      view.extents[--axis] =
          is_leading ? leading_.extents[left] : value_of(extent) / extent_unit(array, own);
      view.strides[axis] = stride;
      stride = product(stride, std::max<int64_t>(view.extents[axis], 1));
    }
  }
}

bool Dims::keeps_elements_apart(size_t dim) const {
  bool are_apart = true;
  for_each_strided_array(signature_, [&](const foldsmith_array& array) {
    if (!has_stride(array, dim)) return;
    View view;
    place(array, view);
    are_apart = are_apart && view.has_nested_strides();
  });
  return are_apart;
}

void Dims::choose_stride(size_t dim) {
  // An axis can go innermost, or just outside any other.
  std::vector<int64_t> distances = {1};
  for_each_strided_array(signature_, [&](const foldsmith_array& array) {
    if (!has_stride(array, dim)) return;
    View view;
    place(array, view);
    for (size_t axis = 0; axis < view.rank; ++axis) {
      const int64_t distance =
          product(product(view.strides[axis], view.extents[axis]), array.packed_axis < 0 ? 1 : 2);
      distances.push_back(std::max({distance, product(distance, -1), int64_t{1}}));
    }
  });
  std::ranges::sort(distances);
  sources_[dim] = signature_.dims[dim].name;
  for (const int64_t distance : distances) {
    values_[dim] = allowed_stride(signature_.dims[dim], distance);
    if (keeps_elements_apart(dim)) return;
  }
}

void Dims::choose_strides() {
  // Dims are in order of first use, so this makes arrays row-major where it is free to.
  for (size_t dim = signature_.dim_count; dim-- > 0;) {
    if (!is_known(dim)) choose_stride(dim);
  }
}

std::string to_text(const foldsmith_signature& signature, std::span<const foldsmith_size> sizes) {
  std::string text;
  for (const foldsmith_size& size : sizes) {
    if (!text.empty()) text += ", ";
    if (size.dim >= 0) text += signature.dims[size.dim].name;
    if (size.dim >= 0 && size.constant != 0) text += " + ";
    if (size.dim < 0 || size.constant != 0) text += std::to_string(size.constant);
  }
  return "(" + text + (sizes.size() == 1 ? ",)" : ")");
}

}  // namespace foldsmith::python
