#include "tool/tiling/passes.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

namespace foldsmith {
namespace {

/// A guess at the magnitude, good enough to sort by. Any order gives the right answer.
double typical_size(const Product& product, const Space& space) {
  double size = std::abs(static_cast<double>(product.factor));
  for (const int index : product.dims) {
    const Dim& dim = space.dims[index];
    const double bound =
        std::max(std::abs(static_cast<double>(dim.min)), static_cast<double>(dim.max));
    size *= std::clamp(bound, 2.0, dim.is_stride ? 0x1p62 : 0x1p16);
  }
  return size;
}

}  // namespace

Axes logical_axes(const Space& space) {
  Axes axes;
  for (int axis = 0; axis < std::ssize(space.extents); ++axis) {
    Run run{.reduced = std::ranges::count(space.axes, axis) != 0, .extent = space.extents[axis]};
    // Empty segments have results too, so an axis that is always empty is planned as one of 1.
    if (space.segments && run.reduced && run.extent.factor == 0) run.extent = {1};
    for (const Access& access : space.accesses) run.strides.push_back(access.strides[axis]);
    axes.runs.push_back(std::move(run));
  }
  return axes;
}

int leading_access(const Space& space) {
  const auto weight = [&](const Access& access) {
    // What subscripts move counts as whole, but less than any array that truly is.
    double bytes = access.has_subscripts ? 0.9 : access.bytes;
    for (size_t axis = 0; axis < space.extents.size(); ++axis) {
      if (access.strides[axis].factor != 0 || access.has_subscripts) {
        bytes *= typical_size(space.extents[axis], space);
      }
    }
    return std::tuple(access.stores_pairs, access.bytes != 0 && !access.is_per_row, bytes);
  };
  return static_cast<int>(std::ranges::max_element(space.accesses, {}, weight) -
                          space.accesses.begin());
}

Axes drop_unit_axes(Axes axes) {
  std::erase_if(axes.runs, [](const Run& run) { return run.extent == Product{1}; });
  return axes;
}

Axes order_by_stride(Axes axes, const Space& space) {
  const int lead = leading_access(space);
  const Product minus_one{-1};
  for (Run& run : axes.runs) {
    if (run.strides[lead].factor >= 0 || (space.segments && run.reduced)) continue;
    axes.reversed.push_back(run);
    for (Product& stride : run.strides) stride = stride * minus_one;
  }
  std::ranges::stable_sort(axes.runs, std::greater(), [&](const Run& run) {
    const Product& stride = run.strides[lead];
    return stride.factor == 0 ? std::numeric_limits<double>::infinity()
                              : typical_size(stride, space);
  });
  return axes;
}

Axes merge_neighbours(Axes axes, const Space& space, bool per_row) {
  std::vector<Run> merged;
  for (Run& inner : axes.runs) {
    bool adjoins = !merged.empty() && merged.back().reduced == inner.reduced;
    for (size_t i = 0; adjoins && i < inner.strides.size(); ++i) {
      adjoins = space.accesses[i].is_per_row != per_row ||
                merged.back().strides[i] == inner.strides[i] * inner.extent;
    }
    if (adjoins) {
      inner.extent = inner.extent * merged.back().extent;
      merged.pop_back();
    }
    merged.push_back(std::move(inner));
  }
  axes.runs = std::move(merged);
  return axes;
}

PassResults run_passes(const Space& space) {
  PassResults results{.logical = logical_axes(space)};
  results.without_units = drop_unit_axes(results.logical);
  results.ordered = order_by_stride(results.without_units, space);
  results.canonical = merge_neighbours(results.ordered, space);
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

}  // namespace foldsmith
