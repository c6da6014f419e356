#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "tool/arrays/problem.h"
#include "tool/fatbin/evaluate.h"

namespace foldsmith::verify {

/// The cost of a shape whose buffers the device cannot hold.
inline constexpr int64_t kDoesNotFit = INT64_MAX / 2;

/// Dims that a Dispatch accepts.
struct Shape {
  Dims dims;
  ChosenVariants variants;
  /// The work of checking it, in elements. Outputs and wide gaps in memory count too.
  int64_t cost = 0;
  int64_t elements = 0;
};

/// A place where a phase's variant changes as one dim grows.
struct Boundary {
  size_t dim;
  size_t variant_below;
  size_t variant_at;

  auto operator<=>(const Boundary&) const = default;
};

/// What searching a kernel's dims has shown of its Dispatch, at one CU count.
struct Survey {
  std::map<size_t, std::vector<Shape>> shapes;  ///< By variant, the cheapest first.
  /// The cheapest example of each: one step below it, at it, and one step above if that is allowed.
  std::map<Boundary, std::vector<Shape>> boundaries;
};

/// A kernel's variants on one device.
struct Setting {
  const Kernel* kernel;
  DispatchEvaluator evaluator;
  size_t free_bytes;

  /// Nothing if the loader would refuse these dims.
  std::optional<Shape> shape_at(Dims dims) const;
};

/// Walks along each dim from many starting points, and bisects wherever the variant changes. It
/// knows the variants only through the loader's own evaluator. Dims that have a value in `fixed`
/// keep it.
Survey survey(const Setting& setting, const std::vector<std::optional<int64_t>>& fixed,
              uint64_t seed);

}  // namespace foldsmith::verify
