#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "templates/constants.h"
#include "tool/tiling/strategies.h"

// The innermost run is kept: neighbouring lanes read neighbouring columns.

namespace foldsmith {
namespace {

/// How many rows of a narrow, dense matrix make a good load: whole words, 16 bytes if they fit.
int rows_per_load(int row_bytes) {
  const int whole_words = 4 / std::gcd(row_bytes, 4);
  return std::max(16 / (whole_words * row_bytes), 1) * whole_words;
}

/// Named widths below this get the function of a fixed one.
constexpr int kTinyWidth = 4;

/// Adds the variants in which a lane takes `columns` neighbours, `depth` steps a load.
class ColumnPlanner {
 public:
  ColumnPlanner(Planner& planner, const Traversal& traversal, int columns, int depth = 1)
      : planner_(planner),
        traversal_(traversal),
        tiling_{.columns = columns,
                .depth = depth,
                .loads = planner.budget.loads_in_flight({.columns = columns, .depth = depth})},
        vectors_(divide_up(traversal.columns.extent, columns)),
        steps_(divide_up(traversal.walk.extent, depth)),
        starts_on_lines_(planner.starts_on_lines(traversal.walk)) {}

  /// One function for any extents.
  void add(const std::string& name, const Formula& condition, Reach reach = Reach::kShared) const {
    const int block_bits = planner_.block_bits;
    const Formula strip_bits =
        !planner_.work.is_one_trip()
            ? planner_.budget.line_bits()
            : select(is_small(), small_strip_bits(),
                     select(starts_on_lines_, narrow_strip_bits(), block_bits));
    const Formula low_bits = min(ceil_log2(vectors_), strip_bits);
    // With few outputs, spare lanes cost nothing, and a team of fixed size makes for simpler code.
    const Formula steps = has_few_outputs() && low_bits.is_constant() ? steps_.max() : steps_;
    Formula along_bits = min(ceil_log2(divide_up(steps, tiling_.loads)), block_bits - low_bits);
    // Each of a lane's columns pays for every level of the team, so it is no larger than it takes
    // to fill the device and read whole lines. That is not worth losing a fixed size for.
    // And where each part gathers the states of all, its team must be large enough for them.
    if (planner_.work.is_one_trip() && (lanes().is_constant() || !along_bits.is_constant())) {
      const Formula threads = planner_.deciding_units(lanes()) * kThreadsPerUnit;
      along_bits =
          min(along_bits, max(ceil_log2(divide_up(threads, lanes())), line_bits() - low_bits));
    }
    add(name, condition, traversal_, widened(low_bits, along_bits), along_bits, reach);
  }

  /// The usual cases get functions whose teams have a fixed size.
  void add_with_shortcuts(const std::string& name) const {
    if (!traversal_.outer.empty() || !planner_.scope.is_main) return add(name, 1);
    const int strip_bits = narrow_strip_bits();
    const int team_bits = planner_.block_bits - strip_bits;
    const Formula is_wide = less((1 << strip_bits) / 2, vectors_);

    // A team of one needs no combining, and where the outputs fill the device it loses nothing.
    const Formula is_plentiful = both(is_wide, planner_.fills_device(lanes()));
    const int longest = (is_plentiful.is(0) ? 1 : fs::kChain) * tiling_.loads;
    const Formula suits_one_lane =
        either(less(steps_, tiling_.loads + 1), both(is_plentiful, less(steps_, longest + 1)));
    add("lane_per_column", suits_one_lane, traversal_.where(traversal_.walk.extent, 1, longest),
        widened(min(ceil_log2(vectors_), strip_bits), 0), 0, Reach::kWhole);

    const int64_t shortest = (is_plentiful.is(1) ? longest : tiling_.loads) + 1;
    if (steps_.max() < shortest) return;
    Traversal rest = traversal_.where(traversal_.walk.extent, shortest, kUnbounded);
    const int64_t fills_team = int64_t{tiling_.loads} << team_bits >> 1;
    const Formula needs_narrower = both(is_small(), less(small_strip_bits(), strip_bits));
    const Formula suits_strips = both(both(is_wide, starts_on_lines_),
                                      both(less(fills_team, rest.walk.extent), 1 - needs_narrower));
    // Where the width alone suits strips, the general function has a team of fixed size anyway.
    const bool is_same = both(is_wide, starts_on_lines_).is(1) && has_few_outputs();
    if (!suits_strips.is_constant() && team_bits > 0 && fills_team >= shortest && !is_same) {
      add("wide_" + name, suits_strips, rest, strip_bits, team_bits, Reach::kShared);
      if (both(is_wide, starts_on_lines_).is(1) && needs_narrower.is(0)) {
        rest = rest.where(rest.walk.extent, shortest, fills_team);
        ColumnPlanner(planner_, rest, tiling_.columns).add(name, 1, Reach::kWhole);
        return;
      }
    }
    ColumnPlanner(planner_, rest, tiling_.columns).add(name, 1);
  }

 private:
  Formula lanes() const { return vectors_ * traversal_.line_count(); }

  bool has_few_outputs() const {
    return lanes().max() <= int64_t{planner_.target.typical_units} * 256 &&
           traversal_.outer.empty();
  }

  /// Whether there is less than a workgroup's batch for each CU, so that the time is one wave's. To
  /// ask that at launch is not worth losing a fixed width's simpler code for.
  Formula is_small() const {
    const Formula vectors = lanes() * steps_;
    if (vectors_.is_constant() && !vectors.is_constant()) return 0;
    return less(vectors, planner_.deciding_units(vectors) * (tiling_.loads << planner_.block_bits));
  }

  /// Strips that leave a team enough lanes to take a column in one batch, or in two. They are at
  /// least a cache line wide, or two where they read one more than that. Longer columns are split.
  Formula small_strip_bits() const {
    const Formula wanted = planner_.block_bits - ceil_log2(divide_up(steps_, tiling_.loads));
    const Formula least = line_bits() + 1 - starts_on_lines_;
    return select(less(wanted + 1, least), narrow_strip_bits(),
                  min(max(wanted, least), narrow_strip_bits()));
  }

  /// Of the lanes whose loads make a cache line.
  int line_bits() const {
    return log2_of(floor_power_of_two(
        kCacheLineBytes / (tiling_.columns * tiling_.depth * planner_.budget.widest_element)));
  }

  /// Narrow strips leave fewer partial results. But where rows do not start on a cache line each
  /// strip reads one line too many, so there they are wide.
  int narrow_strip_bits() const {
    const int line_lanes = kCacheLineBytes / (tiling_.columns * planner_.budget.widest_element);
    const int lanes =
        std::max(std::min(1024 / (tiling_.columns * std::max(planner_.work.state_bytes, 1)), 32),
                 line_lanes);
    return std::min(log2_of(floor_power_of_two(lanes)), planner_.block_bits);
  }

  /// The lanes that are left take further rows if there are many, and else further columns.
  Formula widened(const Formula& low_bits, const Formula& along_bits) const {
    const Formula rest = planner_.block_bits - along_bits;
    const Formula widest = max(min(ceil_log2(vectors_), rest), low_bits);
    if (widest.is_constant() && low_bits.is(widest.min())) return low_bits;
    return select(less(traversal_.line_count(), power_of_two(rest - low_bits + 2)), widest,
                  low_bits);
  }

  void add(const std::string& name, const Formula& condition, const Traversal& traversal,
           const Formula& low_bits, const Formula& along_bits, Reach reach) const {
    Tiling tiling = tiling_;
    tiling.low_bits = low_bits;
    tiling.along_bits = along_bits;
    planner_.add(name, condition, traversal, tiling, reach);
  }

  Planner& planner_;
  const Traversal& traversal_;
  const Tiling tiling_;
  const Formula vectors_;
  const Formula steps_;
  const Formula starts_on_lines_;
};

/// How many rows of a fixed, narrow width one load takes.
int narrow_depth(const Planner& planner, const Traversal& traversal) {
  const int columns = static_cast<int>(traversal.columns.extent.min());
  const bool rows_adjoin = traversal.walk.step[leading_access(planner.demands.space)].is(columns);
  if (!rows_adjoin || planner.work.cost > 16) return 1;
  return static_cast<int>(std::min<int64_t>(rows_per_load(columns * planner.budget.widest_element),
                                            traversal.walk.extent.max()));
}

/// Adds the variants for a named width's tiny values. A lane takes every column, and where rows
/// adjoin, several rows a load.
void add_tiny_widths(Planner& planner, const Traversal& traversal, int widest) {
  const Formula& width = traversal.columns.extent;
  const Formula& length = traversal.walk.extent;
  int deepest = 1;
  for (int tiny = 1; tiny <= widest; ++tiny) {
    if (!width.within(tiny, tiny).is(tiny)) continue;
    const Traversal fixed = traversal.where(width, tiny, tiny);
    const int depth = narrow_depth(planner, fixed);
    ColumnPlanner(planner, fixed.where(length, depth, kUnbounded), tiny, depth)
        .add(fmt::format("columns_of_{}", tiny), both(equal(width, tiny), less(depth - 1, length)));
    deepest = std::max(deepest, depth);
  }
  ColumnPlanner(planner, traversal.where(width, 1, widest).where(length, 1, deepest - 1), 1)
      .add("few_narrow_rows", both(less(width, widest + 1), less(length, deepest)));
}

}  // namespace

void add_walked_columns(Planner& planner, const std::string& name, const Formula& condition,
                        const Traversal& traversal, int columns) {
  ColumnPlanner(planner, traversal, columns).add(name, condition);
}

void plan_columns(Planner& planner, const Traversal& traversal) {
  const Formula& width = traversal.columns.extent;
  const int vector = planner.budget.vector_width(traversal.columns);
  // Each column pays for a merge in every batch and at every level of its team. So wide states take
  // half loads, twice as many, which also leaves the registers for more waves.
  const int columns =
      std::min({vector, planner.budget.most_states(),
                std::max(vector / 2, floor_power_of_two(64 / planner.work.state_bytes))});
  if (width.is_constant() && vector > 1 && width.min() < 2 * vector &&
      width.min() <= planner.budget.most_states()) {
    const Formula& length = traversal.walk.extent;
    const int depth = narrow_depth(planner, traversal);
    ColumnPlanner(planner, traversal.where(length, 1, depth - 1), static_cast<int>(width.min()))
        .add("few_narrow_rows", less(length, depth));
    ColumnPlanner(planner, traversal.where(length, depth, kUnbounded),
                  static_cast<int>(width.min()), depth)
        .add("narrow_columns", 1);
    return;
  }
  int narrowest = 1;
  if (planner.scope.is_main && traversal.outer.empty() && traversal.lines.empty() &&
      !width.is_constant()) {
    narrowest = std::min(columns, kTinyWidth);
    add_tiny_widths(planner, traversal, narrowest - 1);
  }
  if (narrowest < columns && narrowest <= width.max()) {
    ColumnPlanner(planner, traversal.where(width, narrowest, columns - 1), narrowest)
        .add("narrow_columns", less(width.within(narrowest, kUnbounded), columns));
  }
  if (columns > width.max()) return;
  ColumnPlanner(planner, traversal.where(width, columns, kUnbounded), columns)
      .add_with_shortcuts(traversal.lines.empty() ? "columns" : "batched_columns");
}

}  // namespace foldsmith
