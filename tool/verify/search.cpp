#include "tool/verify/search.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <tuple>

#include "tool/arrays/segments.h"
#include "tool/ir/common.h"
#include "tool/ir/segments.h"
#include "tool/support/random.h"

namespace foldsmith::verify {
namespace {

/// A stride without a value follows the extents, as in a dense array.
using Point = std::vector<std::optional<int64_t>>;

constexpr int kStartsPerDim = 40;
constexpr int kRandomPoints = 400;
constexpr int kLargestExponent = 40;
/// A boundary whose example costs more is worth a search for a cheaper one.
constexpr int64_t kDearCost = 1 << 22;

int64_t cost_of(const Kernel& kernel, const Sizes& sizes, size_t free_bytes) {
  const auto elements = static_cast<double>(sizes.elements);
  double cost = elements + 16 * static_cast<double>(sizes.rows);
  if (has_segments(kernel)) {
    cost += 16 * static_cast<double>(sizes.inputs[offsets_input(kernel)].elements) *
            (static_cast<double>(sizes.rows) + 2);
  }
  double bytes = 0;
  const auto add = [&](const Placement& array) {
    const auto own = static_cast<double>(array.elements);
    const double span = static_cast<double>(array.span()) * array.element_bytes;
    // At worst each element lies in a page of its own.
    const double touched = std::min(span, 4096 * own);
    cost += std::max(touched / 16 - std::min(own, elements), 0.0) + span / 0x1p16;
    // The host keeps every element of an array with its own shape, even where strides overlap.
    if (own > std::max(elements, touched)) cost += own;
    bytes += span;
  };
  std::ranges::for_each(sizes.inputs, add);
  std::ranges::for_each(sizes.outputs, add);
  for (const Placement& output : sizes.outputs) {
    if (output.row_length > 1) cost += static_cast<double>(output.elements);
  }
  // The rest is left for the workspace and for HIP.
  const bool fits = bytes <= 0.875 * static_cast<double>(free_bytes);
  return fits && cost < 0x1p61 ? static_cast<int64_t>(cost) : kDoesNotFit;
}

/// Values of all sizes, odd and even, within the dim's bounds.
std::vector<int64_t> ladder(const Dim& dim) {
  std::set<int64_t> values = {nearest_allowed(dim, 0)};
  const auto add = [&](int64_t value) {
    values.insert(nearest_allowed(dim, value));
    if (dim.is_stride) values.insert(nearest_allowed(dim, -value));
  };
  values.insert(dim.common.begin(), dim.common.end());
  for (int exponent = 0; exponent <= kLargestExponent; ++exponent) {
    add(int64_t{1} << exponent);
    if (exponent <= 16) add((int64_t{1} << exponent) + 1);
    if (exponent <= 12) add(int64_t{3} << exponent);
  }
  return {values.begin(), values.end()};
}

class Surveyor {
 public:
  Surveyor(const Setting& setting, const Point& fixed, uint64_t seed, Survey& survey)
      : setting_(setting), kernel_(*setting.kernel), fixed_(fixed), random_(seed), survey_(survey) {
    for (size_t dim = 0; dim < fixed.size(); ++dim) {
      if (fixed[dim]) continue;
      free_.push_back(dim);
      if (!kernel_.dims[dim].is_stride) free_extents_.push_back(dim);
    }
  }

  void run(bool sweeps_strides) {
    visit(least_point());
    for (const size_t dim : sweeps_strides ? free_ : free_extents_) {
      const std::vector<int64_t> values = ladder(kernel_.dims[dim]);
      for (const Point& start : starts(dim)) sweep(start, dim, values);
    }
    for (const auto& [boundary, example] : survey_.boundaries) shrink(boundary.dim, example);
    for (int i = 0; i < kRandomPoints && !free_.empty(); ++i)
      visit(random_point(random_.real(2, 24)));
  }

 private:
  Point least_point() const {
    Point point = fixed_;
    for (const size_t dim : free_extents_) point[dim] = nearest_allowed(kernel_.dims[dim], 1);
    return point;
  }

  /// Its free extents multiply to about 2^exponent.
  Point random_point(double exponent) {
    std::vector<double> shares(free_extents_.size());
    for (double& share : shares) share = std::pow(random_.real(0.01, 1), 2);
    const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
    Point point = fixed_;
    for (size_t i = 0; i < shares.size(); ++i) {
      const size_t dim = free_extents_[i];
      point[dim] =
          nearest_allowed(kernel_.dims[dim], std::llround(std::exp2(exponent * shares[i] / total)));
    }
    return point;
  }

  /// Points from which to walk along `dim`: the least one, those that differ from it in one other
  /// extent, and some that differ in all.
  std::set<Point> starts(size_t dim) {
    std::set<Point> points;
    const auto add = [&](Point point) {
      point[dim].reset();
      points.insert(std::move(point));
    };
    add(least_point());
    for (const size_t other : free_extents_) {
      for (int exponent = 1; exponent <= 20; exponent += free_extents_.size() > 3 ? 4 : 1) {
        Point point = least_point();
        point[other] =
            nearest_allowed(kernel_.dims[other], (int64_t{1} << exponent) + exponent % 2);
        add(point);
      }
    }
    for (int i = 0; i < kStartsPerDim && free_extents_.size() > 2; ++i)
      add(random_point(random_.real(2, 20)));
    return points;
  }

  std::optional<Shape> visit(const Point& point) {
    std::optional<Shape> shape = setting_.shape_at(complete_strides(kernel_, point));
    if (!shape) return shape;
    for (const size_t variant : shape->variants) survey_.shapes[variant].push_back(*shape);
    return shape;
  }

  std::optional<Shape> visit(Point point, size_t dim, int64_t value) {
    point[dim] = value;
    return visit(point);
  }

  void sweep(const Point& start, size_t dim, const std::vector<int64_t>& values) {
    std::optional<Shape> previous;
    for (const int64_t value : values) {
      std::optional<Shape> shape = visit(start, dim, value);
      if (previous && shape) bisect(start, dim, *previous, *shape);
      previous = std::move(shape);
    }
  }

  /// Walks along `dim` again with each other extent smaller in turn. `example` improves meanwhile.
  void shrink(size_t dim, const std::vector<Shape>& example) {
    const std::vector<int64_t> values = ladder(kernel_.dims[dim]);
    for (const size_t other : free_extents_) {
      for (const int64_t value : ladder(kernel_.dims[other])) {
        const Shape& known = example[1];
        if (other == dim || known.cost <= kDearCost || value >= known.dims[other]) break;
        Point start = fixed_;
        for (const size_t extent : free_extents_) start[extent] = known.dims[extent];
        start[other] = value;
        sweep(start, dim, values);
      }
    }
  }

  void bisect(const Point& start, size_t dim, const Shape& low, const Shape& high) {
    if (low.variants == high.variants) return;
    const Dim& bounds = kernel_.dims[dim];
    const int64_t steps = (high.dims[dim] - low.dims[dim]) / bounds.multiple_of;
    if (steps > 1) {
      if (const auto middle = visit(start, dim, low.dims[dim] + steps / 2 * bounds.multiple_of)) {
        bisect(start, dim, low, *middle);
        bisect(start, dim, *middle, high);
      }
      return;
    }
    for (size_t phase = 0; phase < low.variants.size(); ++phase) {
      const Boundary boundary{dim, low.variants[phase], high.variants[phase]};
      if (boundary.variant_below == boundary.variant_at) continue;
      std::vector<Shape>& known = survey_.boundaries[boundary];
      if (!known.empty() && known[1].cost <= high.cost) continue;
      known = {low, high};
      if (high.dims[dim] > bounds.max - bounds.multiple_of) continue;
      if (const auto above = visit(start, dim, high.dims[dim] + bounds.multiple_of))
        known.push_back(*above);
    }
  }

  const Setting& setting_;
  const Kernel& kernel_;
  const Point& fixed_;
  Random random_;
  Survey& survey_;
  std::vector<size_t> free_;
  std::vector<size_t> free_extents_;
};

/// The point at which this axis is the innermost of each input that names its stride.
Point with_unit_stride(const Kernel& kernel, Point point, int axis) {
  for (const Operand& input : kernel.inputs) {
    for (size_t own = 0; own < input.strides.size(); ++own) {
      const int dim = input.strides[own].dim;
      if (input.axes[own].axis != axis || dim < 0 || !kernel.dims[dim].is_stride) continue;
      if (!point[dim]) point[dim] = nearest_allowed(kernel.dims[dim], 1);
    }
  }
  return point;
}

}  // namespace

std::optional<Shape> Setting::shape_at(Dims dims) const {
  const Decision decision = evaluator.decide(dims);
  if (decision.refused()) return std::nullopt;
  Sizes sizes(*kernel, std::move(dims));
  const int64_t cost = cost_of(*kernel, sizes, free_bytes);
  return Shape{std::move(sizes.dims), decision.variants, cost, sizes.elements};
}

Survey survey(const Setting& setting, const Point& fixed, uint64_t seed) {
  const Kernel& kernel = *setting.kernel;
  Survey found;
  for (Point point : common_cases(kernel)) {
    for (size_t dim = 0; dim < point.size(); ++dim) {
      if (fixed[dim]) point[dim] = fixed[dim];
    }
    Surveyor(setting, point, seed, found).run(true);
    for (int axis = 0; axis < std::ssize(kernel.shape); ++axis) {
      const Point turned = with_unit_stride(kernel, point, axis);
      if (turned != point) Surveyor(setting, turned, seed, found).run(false);
    }
  }
  for (auto& [variant, shapes] : found.shapes) {
    std::ranges::sort(shapes, {},
                      [](const Shape& shape) { return std::tie(shape.cost, shape.dims); });
    shapes.erase(std::ranges::unique(shapes, {}, &Shape::dims).begin(), shapes.end());
  }
  return found;
}

}  // namespace foldsmith::verify
