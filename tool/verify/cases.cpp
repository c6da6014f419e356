#include "tool/verify/cases.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <tuple>
#include <utility>

#include "tool/ir/segments.h"
#include "tool/support/error.h"
#include "tool/support/random.h"
#include "tool/verify/scalars.h"
#include "tool/verify/search.h"
#include "tool/verify/thresholds.h"

namespace foldsmith::verify {
namespace {

/// With so few CUs, small shapes fill the device and make capped grids loop.
constexpr int kFewUnits = 2;
/// Tried when a variant is still out of reach.
constexpr std::array kOtherUnits = {1, 8, 32, 128, 512, 2048};

// Limits on Shape::cost.
constexpr int64_t kSmall = 1 << 14;
constexpr int64_t kMedium = 1 << 17;
constexpr int64_t kLarge = 1 << 20;

/// Past what 16 bits hold, by an odd number of elements.
constexpr int64_t kLongExtent = (1 << 16) + 259;
/// Of the extents that a spec compares with.
constexpr size_t kMostNamedExtents = 8;

constexpr int kSamplesPerVariant = 3;
constexpr size_t kAllPatterns = SIZE_MAX;

class CaseChooser {
 public:
  CaseChooser(const Kernel& kernel, const Dispatch& dispatch, const CaseOptions& options)
      : kernel_(kernel), dispatch_(dispatch), options_(options), patterns_(patterns_for(kernel)) {}

  CasePlan plan() {
    const bool is_one_shape =
        std::ranges::count(options_.fixed_dims, std::optional<int64_t>()) == 0;
    if (is_one_shape && !kernel_.dims.empty()) return plan_one_shape();
    if (options_.may_change_units) add_survey(kFewUnits);
    add_survey(options_.compute_units);
    for (const int units : kOtherUnits) {
      if (options_.may_change_units && !reaches_every_variant()) add_survey(units);
    }
    for (size_t variant = 0; variant < dispatch_.variants.size(); ++variant) cover_variant(variant);
    cover_boundaries();
    cover_data_and_axes();
    return std::move(plan_);
  }

 private:
  struct Surveyed : Setting {
    int units;
    Survey survey;
  };

  Setting setting_of(int units) const {
    return {&kernel_, DispatchEvaluator(signature_of(kernel_), dispatch_, units),
            options_.free_bytes};
  }

  CasePlan plan_one_shape() {
    const Dims dims = complete_strides(kernel_, options_.fixed_dims);
    const Setting setting = setting_of(options_.compute_units);
    const std::optional<Shape> shape = setting.shape_at(dims);
    if (!shape && dims.empty()) {
      plan_.unreached_boundaries.push_back(setting.evaluator.decide(dims).refusal);
      return std::move(plan_);
    }
    if (!shape) throw Error(setting.evaluator.decide(dims).refusal);
    for (const size_t variant : shape->variants) {
      if (shape->cost > options_.max_elements)
        plan_.unreached_variants[variant] = too_large(*shape);
    }
    add(options_.compute_units, *shape, kAllPatterns);
    // A failure's command names only its shape, so this has all the data that any shape may get.
    add_late_draws(options_.compute_units, *shape, kAllPatterns);
    add(options_.compute_units, *shape, {Pattern::kMixed, kLateDraw});
    cover_data(options_.compute_units, *shape);
    return std::move(plan_);
  }

  void add_survey(int units) {
    if (std::ranges::count(settings_, units, &Surveyed::units) > 0) return;
    Setting setting = setting_of(units);
    Survey found = survey(setting, options_.fixed_dims, options_.seed);
    settings_.push_back({std::move(setting), units, std::move(found)});
  }

  /// A variant's shapes, the cheapest first, without the empty ones unless it has no others.
  static std::vector<Shape> shapes_of(const Surveyed& setting, size_t variant) {
    const auto found = setting.survey.shapes.find(variant);
    if (found == setting.survey.shapes.end()) return {};
    std::vector<Shape> shapes = found->second;
    std::erase_if(shapes, [](const Shape& shape) { return shape.elements == 0; });
    return shapes.empty() ? found->second : shapes;
  }

  bool reaches_every_variant() const {
    std::set<size_t> reached;
    for (const Surveyed& setting : settings_) {
      for (const auto& [variant, shapes] : setting.survey.shapes) {
        if (shapes.front().cost <= options_.max_elements) reached.insert(variant);
      }
    }
    return reached.size() == dispatch_.variants.size();
  }

  std::string too_large(const Shape& shape) const {
    return fmt::format(
        "needs {}{}",
        shape.cost == kDoesNotFit ? "more memory than the device has"
                                  : fmt::format("--max-elements {}", shape.cost),
        shape.dims.empty() ? "" : fmt::format(" (at {})", describe(kernel_, shape.dims)));
  }

  /// Returns whether the case is a new one.
  bool add(int units, const Shape& shape, Data data, std::vector<Case>& list) {
    if (shape.cost > options_.max_elements || !added_.emplace(units, shape.dims, data).second)
      return false;
    list.push_back({units, shape.dims, data.pattern, shape.variants, data.draw});
    return true;
  }
  bool add(int units, const Shape& shape, Data data) {
    return add(units, shape, data, plan_.cases);
  }

  /// Adds the shape with the most telling patterns and, if it gets several, one that varies.
  void add(int units, const Shape& shape, size_t pattern_count) {
    std::vector<Pattern> patterns = patterns_;
    if (shape.elements == 0) pattern_count = 1;
    if (pattern_count > 1 && pattern_count < patterns.size()) {
      const size_t choice =
          case_seed(options_.seed, shape.dims, {}) % (patterns.size() - pattern_count + 1);
      patterns[pattern_count - 1] = patterns[pattern_count - 1 + choice];
    }
    patterns.resize(std::min(pattern_count, patterns.size()));
    for (const Pattern pattern : patterns) add(units, shape, Data{pattern});
  }

  void add(int units, const Shape& shape) {
    add(units, shape, shape.cost <= kSmall ? 4 : shape.cost <= kMedium ? 2 : 1);
  }

  void cover_variant(size_t variant) {
    const Surveyed* best = nullptr;
    std::vector<Shape> best_shapes;
    for (const Surveyed& setting : settings_) {
      std::vector<Shape> shapes = shapes_of(setting, variant);
      if (shapes.empty()) continue;
      if (setting.units == options_.compute_units) cover_on_real_part(shapes);
      if (best != nullptr && best_shapes.front().cost <= shapes.front().cost) continue;
      best = &setting;
      best_shapes = std::move(shapes);
    }
    if (best == nullptr) {
      plan_.unreached_variants[variant] = options_.may_change_units
                                              ? "no dims that were tried select it"
                                              : "no dims that were tried select it on this device";
    } else if (best_shapes.front().cost > options_.max_elements) {
      plan_.unreached_variants[variant] = too_large(best_shapes.front());
    } else {
      cover_in_depth(*best, variant, best_shapes);
    }
  }

  static size_t count_within(const std::vector<Shape>& shapes, int64_t cost) {
    return std::ranges::upper_bound(shapes, cost, {}, &Shape::cost) - shapes.begin();
  }

  static const Shape& largest_of_first(const std::vector<Shape>& shapes, size_t count) {
    return *std::ranges::max_element(std::span(shapes).first(count), {}, &Shape::elements);
  }

  void cover_on_real_part(const std::vector<Shape>& shapes) {
    const size_t medium = count_within(shapes, kMedium);
    if (medium > 0) {
      add(options_.compute_units, largest_of_first(shapes, medium));
    } else if (shapes.front().cost <= options_.max_elements / 16 || plan_.cases.empty()) {
      add(options_.compute_units, shapes.front());
    }
  }

  /// A small one of the shapes, which are the cheapest first. The larger its least extent, the more
  /// rows, tails and tiles it has at once.
  const Shape& typical_of(const std::vector<Shape>& shapes) const {
    const int64_t least = shapes.front().cost;
    const auto small =
        std::span(shapes).first(count_within(shapes, std::max(kSmall, least + least / 2)));
    return *std::ranges::max_element(small, {}, [&](const Shape& shape) {
      int64_t least_extent = INT64_MAX;
      for (size_t i = 0; i < shape.dims.size(); ++i) {
        if (!kernel_.dims[i].is_stride) least_extent = std::min(least_extent, shape.dims[i]);
      }
      return least_extent;
    });
  }

  void cover_in_depth(const Surveyed& setting, size_t variant, const std::vector<Shape>& shapes) {
    add(setting.units, shapes.front());
    const Shape& typical = typical_of(shapes);
    add(setting.units, typical,
        typical.cost <= kMedium  ? kAllPatterns
        : typical.cost <= kLarge ? 4
                                 : 1);
    if (typical.cost > kMedium) add(setting.units, typical, {Pattern::kMixed, kLateDraw});
    add_stride_variants(setting, typical);

    Random random(mix(options_.seed, variant));
    const size_t medium = count_within(shapes, kMedium);
    for (int i = 0; i < kSamplesPerVariant && medium > 0; ++i)
      add(setting.units, shapes[random.below(medium)]);
    if (const size_t large = count_within(shapes, kLarge / 2); large > 0)
      add(setting.units, largest_of_first(shapes, large));
  }

  void add_stride_variants(const Surveyed& setting, const Shape& shape) {
    const auto add_dims = [&](const Dims& dims) {
      if (const auto other = setting.shape_at(dims))
        add(setting.units, *other, shape.cost <= kMedium ? 2 : 1);
    };
    std::vector<std::optional<int64_t>> extents = options_.fixed_dims;
    std::vector<size_t> strides;
    for (size_t dim = 0; dim < extents.size(); ++dim) {
      if (!kernel_.dims[dim].is_stride) extents[dim] = shape.dims[dim];
      if (!extents[dim]) strides.push_back(dim);
    }
    if (strides.empty()) return;
    const Dims padded = complete_strides(kernel_, extents, 3);
    add_dims(complete_strides(kernel_, extents));
    add_dims(padded);
    for (const size_t dim : strides) {
      for (const int64_t value : {int64_t{0}, -padded[dim]}) {
        Dims dims = padded;
        dims[dim] = nearest_allowed(kernel_.dims[dim], value);
        add_dims(dims);
      }
    }
  }

  void cover_boundaries() {
    std::map<Boundary, std::pair<int, const std::vector<Shape>*>> cheapest;
    for (const Surveyed& setting : settings_) {
      for (const auto& [boundary, shapes] : setting.survey.boundaries) {
        const auto [known, is_new] = cheapest.try_emplace(boundary, setting.units, &shapes);
        if ((*known->second.second)[1].cost > shapes[1].cost)
          known->second = {setting.units, &shapes};
        if (setting.units != options_.compute_units || shapes[1].cost > kMedium) continue;
        for (const Shape& shape : shapes) add(setting.units, shape, 1);
      }
    }
    for (const auto& [boundary, example] : cheapest) {
      const auto& [units, shapes] = example;
      const Shape& dearest = *std::ranges::max_element(*shapes, {}, &Shape::cost);
      if (dearest.cost > options_.max_elements) {
        plan_.unreached_boundaries.push_back(
            fmt::format("the boundary from {} to {} along {} {}",
                        dispatch_.variants[boundary.variant_below].name,
                        dispatch_.variants[boundary.variant_at].name,
                        kernel_.dims[boundary.dim].name, too_large(dearest)));
        continue;
      }
      ++plan_.boundaries;
      for (const Shape& shape : *shapes) add(units, shape, shape.cost <= kSmall ? 2 : 1);
    }
  }

  void cover_data_and_axes() {
    const Surveyed& setting =
        *std::ranges::find(settings_, options_.compute_units, &Surveyed::units);
    const auto has_results = [&](const Shape& shape) {
      if (shape.elements == 0 || !has_segments(kernel_)) return shape.elements > 0;
      const Size count = segment_count(kernel_);
      return !count.is_named() || shape.dims[count.dim] > 0;
    };
    std::vector<Shape> shapes;
    for (const auto& [variant, list] : setting.survey.shapes) {
      std::ranges::copy_if(list, std::back_inserter(shapes), has_results);
    }
    if (shapes.empty()) return;
    std::ranges::stable_sort(shapes, {}, &Shape::cost);
    cover_data(setting.units, typical_of(shapes));

    // In a row of one element, most ops give the same.
    const auto has_work = std::ranges::find_if(
        shapes, [&](const Shape& shape) { return Sizes(kernel_, shape.dims).count > 1; });
    const Shape& least = has_work == shapes.end() ? shapes.front() : *has_work;
    for (size_t dim = 0; dim < kernel_.dims.size(); ++dim) {
      if (!kernel_.dims[dim].is_stride && !options_.fixed_dims[dim])
        cover_axis(setting, least, dim);
    }
  }

  /// Every draw of every pattern, as far as the shape's cost allows. Nothing else tries scalars.
  void cover_data(int units, const Shape& shape) {
    const int64_t rows = Sizes(kernel_, shape.dims).rows;
    int64_t left = options_.max_elements / 32 / std::max<int64_t>(shape.cost, 1);
    for (const Data data : all_data_for(kernel_)) {
      const bool is_needed = data.pattern == Pattern::kScalars && data.draw < kJointScalarTrials;
      // A weight has one row, however many the kernel has.
      const bool is_spare = data.pattern == Pattern::kThresholds &&
                            data.draw >= kKindsOfThresholdRow && rows >= kThresholdRows / data.draw;
      const bool is_planned = is_needed || (left > 0 && !is_spare);
      if (add(units, shape, data, is_planned ? plan_.cases : plan_.reserve) && is_planned) --left;
    }
    // The reserve has its limit too.
    const auto most = static_cast<size_t>(options_.max_elements / std::max<int64_t>(shape.cost, 1));
    plan_.reserve.resize(std::min(plan_.reserve.size(), most));
  }

  void add_late_draws(int units, const Shape& shape, size_t pattern_count) {
    for (size_t i = 0; i < std::min(pattern_count, patterns_.size()); ++i) {
      if (has_rare_values(patterns_[i])) add(units, shape, {patterns_[i], kLateDraw});
    }
  }

  /// The shape with another value for one extent, and dense.
  std::optional<Shape> stretched(const Setting& setting, const Shape& shape, size_t dim,
                                 int64_t extent) const {
    // Segments need elements to tell them apart.
    const bool counts_segments =
        has_segments(kernel_) && std::cmp_equal(segment_count(kernel_).dim, dim);
    const int also = counts_segments ? kernel_.shape[kernel_.axes.front()].dim : -1;
    std::vector<std::optional<int64_t>> dims = options_.fixed_dims;
    for (size_t i = 0; i < dims.size(); ++i) {
      if (dims[i] || kernel_.dims[i].is_stride) continue;
      const bool stretches = i == dim || std::cmp_equal(i, also);
      dims[i] = stretches ? nearest_allowed(kernel_.dims[i], extent) : shape.dims[i];
    }
    return setting.shape_at(complete_strides(kernel_, dims));
  }

  /// Goes to the extents that the spec names, and past 2^16; or, if that is too dear, as far as a
  /// modest case can.
  void cover_axis(const Surveyed& setting, const Shape& least, size_t dim) {
    const int64_t modest = options_.max_elements / 16;
    std::vector<int64_t> named = compared_extents(kernel_);
    named.resize(std::min(named.size(), kMostNamedExtents));
    for (const int64_t extent : named) {
      for (const int64_t beyond : {0, 2}) {
        const std::optional<Shape> shape = stretched(setting, least, dim, extent + beyond);
        if (shape && shape->cost <= modest) add(setting.units, *shape);
      }
    }
    for (int64_t extent = kLongExtent; extent > least.dims[dim]; extent /= 2) {
      const std::optional<Shape> shape = stretched(setting, least, dim, extent);
      if (!shape) continue;
      const bool goes_far = options_.goes_far && shape->dims[dim] > 1 << 16;
      if (shape->cost > (goes_far ? options_.max_elements / 3 : modest)) continue;
      if (Sizes(kernel_, shape->dims).rows > 2 * std::ssize(patterns_)) {
        add(setting.units, *shape, {Pattern::kMixed, kLateDraw});
        return;
      }
      if (!has_rare_values(patterns_.front())) add(setting.units, *shape, 1);
      return add_late_draws(setting.units, *shape, shape->cost <= kLarge / 2 ? kAllPatterns : 1);
    }
  }

  const Kernel& kernel_;
  const Dispatch& dispatch_;
  const CaseOptions& options_;
  std::vector<Pattern> patterns_;
  std::vector<Surveyed> settings_;
  std::set<std::tuple<int, Dims, Data>> added_;
  CasePlan plan_;
};

}  // namespace

CasePlan plan_cases(const Kernel& kernel, const Dispatch& dispatch, const CaseOptions& options) {
  return CaseChooser(kernel, dispatch, options).plan();
}

uint64_t case_seed(uint64_t seed, const Dims& dims, Pattern pattern) {
  for (const int64_t value : dims) seed = mix(seed, value);
  return mix(seed, static_cast<uint64_t>(pattern));
}

}  // namespace foldsmith::verify
