#include "tool/tiling/passes.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace foldsmith {
namespace {

/// A guess at the magnitude, good enough to sort by. Any order gives the right answer.
double typical_size(const Product& product, const Kernel& kernel) {
  double size = std::abs(static_cast<double>(product.factor));
  for (const int index : product.dims) {
    const Dim& dim = kernel.dims[index];
    const double bound =
        std::max(std::abs(static_cast<double>(dim.min)), static_cast<double>(dim.max));
    size *= std::clamp(bound, 2.0, dim.is_stride ? 0x1p62 : 0x1p16);
  }
  return size;
}

}  // namespace

Axes logical_axes(const Kernel& kernel) {
  const int rank = static_cast<int>(kernel.shape.size());
  Axes axes{.runs = std::vector<Run>(rank)};
  Product kept_stride;
  Product reduced_stride;
  for (int axis = rank - 1; axis >= 0; --axis) {
    Run& run = axes.runs[axis];
    run.reduced = kernel.reduces(axis);
    run.extent = product_of(kernel.shape[axis], kernel);
    Product& stride = run.reduced ? reduced_stride : kept_stride;
    run.logical = {{run.extent, stride}};
    stride = stride * run.extent;
  }
  for (const Operand& input : kernel.inputs) {
    const std::vector<Product> strides = strides_of(input, kernel);
    for (int axis = 0; axis < rank; ++axis) axes.runs[axis].strides.push_back(strides[axis]);
  }
  return axes;
}

int leading_input(const Kernel& kernel) {
  const Axes axes = logical_axes(kernel);
  std::vector<double> bytes;
  for (const Operand& input : kernel.inputs) {
    double total = size_of(input.dtype);
    for (const Run& run : axes.runs) {
      if (run.strides[bytes.size()].factor != 0) total *= typical_size(run.extent, kernel);
    }
    bytes.push_back(total);
  }
  return static_cast<int>(std::ranges::max_element(bytes) - bytes.begin());
}

Axes drop_unit_axes(Axes axes) {
  std::erase_if(axes.runs, [](const Run& run) { return run.extent == Product{1}; });
  return axes;
}

Axes order_by_stride(Axes axes, const Kernel& kernel) {
  const int lead = leading_input(kernel);
  const Product minus_one{-1};
  for (Run& run : axes.runs) {
    if (run.strides[lead].factor >= 0) continue;
    axes.reversed.push_back(run);
    for (Product& stride : run.strides) stride = stride * minus_one;
    for (Digit& digit : run.logical) digit.stride = digit.stride * minus_one;
  }
  std::ranges::stable_sort(axes.runs, std::greater(), [&](const Run& run) {
    const Product& stride = run.strides[lead];
    return stride.factor == 0 ? std::numeric_limits<double>::infinity()
                              : typical_size(stride, kernel);
  });
  return axes;
}

Axes merge_neighbours(Axes axes, bool keep_index) {
  std::vector<Run> merged;
  for (Run& inner : axes.runs) {
    if (!merged.empty() && merged.back().reduced == inner.reduced) {
      const Run& outer = merged.back();
      std::vector<Digit> logical = outer.logical;
      logical.insert(logical.end(), inner.logical.begin(), inner.logical.end());
      logical = simplify(logical);
      const bool adjoin =
          std::ranges::equal(outer.strides, inner.strides, {}, {},
                             [&](const Product& stride) { return stride * inner.extent; });
      if (adjoin && (!inner.reduced || !keep_index || logical.size() == 1)) {
        inner.extent = inner.extent * outer.extent;
        inner.logical = std::move(logical);
        merged.pop_back();
      }
    }
    merged.push_back(std::move(inner));
  }
  axes.runs = std::move(merged);
  return axes;
}

PassResults run_passes(const Kernel& kernel, bool keep_index) {
  PassResults results{.logical = logical_axes(kernel)};
  results.without_units = drop_unit_axes(results.logical);
  results.ordered = order_by_stride(results.without_units, kernel);
  results.canonical = merge_neighbours(results.ordered, keep_index);
  return results;
}

std::string_view strategy_of(const Axes& canonical) {
  std::string kinds;
  for (const Run& run : canonical.runs) kinds += run.reduced ? 'R' : 'K';
  if (kinds.find('R') == std::string::npos) return "elementwise";
  if (kinds == "R") return "full";
  if (kinds == "KR") return "rows";
  if (kinds == "RK") return "columns";
  if (kinds == "KRK") return "batched columns";
  return kinds == "RKR" ? "batched rows" : "general";
}

std::vector<Digit> simplify(const std::vector<Digit>& digits) {
  std::vector<Digit> result;
  for (const Digit& digit : digits) {
    if (!result.empty() && result.back().stride == digit.stride * digit.extent) {
      result.back() = {result.back().extent * digit.extent, digit.stride};
    } else {
      result.push_back(digit);
    }
  }
  return result;
}

}  // namespace foldsmith
