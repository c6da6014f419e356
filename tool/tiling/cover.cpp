#include "tool/tiling/cover.h"

#include <algorithm>

#include "templates/constants.h"

namespace foldsmith {
namespace {

/// Below this many vectors, rows of a named length take single elements.
constexpr int kFewestVectors = 8;

Cover cover_of(const std::string& name, const Traversal& traversal, int width) {
  const int depth = traversal.by_columns ? 1 : width;
  return {.name = name,
          .source = traversal,
          .traversal = traversal.flattened(depth),
          .tiling = {.columns = width / depth, .depth = depth},
          .vectors = traversal.outer_count() * (traversal.walk.extent / depth)};
}

/// Single elements where `is_odd`, and else vectors.
std::vector<Cover> with_fallback(const std::string& prefix, const Formula& is_odd,
                                 const Traversal& odd, const Cover& usual) {
  if (is_odd.is(0)) return {usual};
  Cover fallback = cover_of(prefix + usual.name, odd, 1);
  if (is_odd.is(1)) return {fallback};
  fallback.condition = is_odd;
  fallback.is_fallback = true;
  return {fallback, usual};
}

/// Vectors that divide the innermost run.
std::vector<Cover> whole_vectors(const std::string& name, const Traversal& traversal, int width) {
  Traversal even = traversal;
  Formula& extent = (even.by_columns ? even.columns : even.walk).extent;
  const Formula is_odd = less(0, extent % width);
  if (!is_odd.is(0)) extent = (extent / width).within(1, kUnbounded) * width;
  return with_fallback("odd_", is_odd, traversal, cover_of(name, even, width));
}

/// The widest vector up to `width` that divides the extent, if that is known.
int dividing(const Formula& extent, int width) {
  while (extent.is_constant() && extent.min() % width != 0) --width;
  return width;
}

/// Whole vectors of up to `width` elements if they divide the innermost run, and else pairs.
std::vector<Cover> whole_pairs(const Traversal& traversal, int width) {
  const std::string name = traversal.by_columns ? "columns" : "rows";
  const Formula& extent = (traversal.by_columns ? traversal.columns : traversal.walk).extent;
  while (width > 2 && extent.is_constant() && extent.min() % width != 0) width /= 2;
  Cover pairs = whole_vectors(name, traversal, 2).back();
  if (width <= 2) return {pairs};
  std::vector<Cover> covers = whole_vectors(name, traversal, width);
  if (covers.front().tiling.columns * covers.front().tiling.depth > 1) return covers;
  pairs.name = covers.front().name;
  pairs.condition = covers.front().condition;
  pairs.is_fallback = covers.front().is_fallback;
  covers.front() = std::move(pairs);
  return covers;
}

/// What does not fill a vector is left to singles, as long as those are few.
std::vector<Cover> vectors_and_singles(const Traversal& traversal, int depth) {
  const Formula& length = traversal.walk.extent;
  if (!traversal.outer.empty()) {
    const Formula is_short = less(length / depth, length % depth * 2);
    if (length.is_constant()) {
      return {
          cover_of("batched_rows", traversal, is_short.is(1) ? dividing(length, depth) : depth)};
    }
    return with_fallback(
        "short_", is_short, traversal,
        cover_of("batched_rows", traversal.where(length, depth, kUnbounded), depth));
  }
  if (length.is_constant() || depth == 1) {
    return {cover_of("rows", traversal, static_cast<int>(std::min<int64_t>(depth, length.max())))};
  }
  const int fewest = kFewestVectors * depth;
  return with_fallback("short_", less(length, fewest), traversal.where(length, 1, fewest - 1),
                       cover_of("rows", traversal.where(length, fewest, kUnbounded), depth));
}

}  // namespace

Traversal Cover::with_vectors(const Formula& length) const {
  const Formula steps = length * tiling.depth;
  Traversal result = traversal.where(source.walk.extent, source.outer.empty() ? steps.min() : 0,
                                     (steps + (tiling.depth - 1)).max());
  result.walk.extent = steps;
  if (source.outer.empty()) return result;
  // Each run has a vector, and fewer singles than vectors. With these bounds, 32 bits find a place.
  for (const Loop& loop : source.outer) result = result.where(loop.extent, 1, length.max());
  result.singles = result.singles.within(0, length.max());
  return result;
}

Cover Cover::with_depth(int depth) const {
  Cover result = cover_of(name, source, depth);
  result.condition = condition;
  return result;
}

bool stores_pairs(const Space& space) {
  return std::ranges::any_of(space.accesses, &Access::stores_pairs);
}

std::vector<Cover> covers_of(const Planner& planner, const Traversal& traversal) {
  const Budget& budget = planner.budget;
  if (const Space& space = planner.demands.space; space.window > 0) {
    const int least = std::max(space.window >> planner.wave_bits, 2);
    const int most = static_cast<int>(space.extents.back().factor);
    const int depth = std::min(std::max(budget.vector_width(traversal.walk), least), most);
    return {whole_vectors("rows", traversal, depth).back()};
  }
  if (planner.demands.follows_portable_order) {
    std::vector<Cover> covers = whole_vectors("portable", traversal, fs::kPortableSlots);
    for (Cover& cover : covers) cover.tiling.slots = fs::kPortableSlots;
    return covers;
  }
  const bool has_pairs = stores_pairs(planner.demands.space);
  if (traversal.by_columns) {
    const int width = std::min(budget.vector_width(traversal.columns), budget.most_states());
    if (has_pairs) return whole_pairs(traversal, width);
    return whole_vectors("columns", traversal, dividing(traversal.columns.extent, width));
  }
  const int depth = budget.vector_width(traversal.walk);
  if (has_pairs) return whole_pairs(traversal, depth);
  // Any segment may be shorter than a vector, and a lone short row takes no time, so those need no
  // function of their own.
  const bool is_flat = planner.work.ranks == 0 && planner.work.levels == 0 &&
                       traversal.rows().is(1) && traversal.outer.empty();
  if (planner.demands.space.segments || is_flat) return {cover_of("rows", traversal, depth)};
  // A top-k numbers its vectors in logical order too.
  if ((planner.work.is_in_order || planner.work.selects()) && !traversal.outer.empty()) {
    return whole_vectors("batched_rows", traversal, dividing(traversal.walk.extent, depth));
  }
  return vectors_and_singles(traversal, depth);
}

}  // namespace foldsmith
