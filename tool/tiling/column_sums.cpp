#include "tool/tiling/column_sums.h"

#include <algorithm>

#include "tool/tiling/cover.h"

// Each part is written and read again, so there should be few: one of the largest workgroups for
// each CU. Its teams hold one row after another, and add up their sums through LDS at the end.

namespace foldsmith {
namespace {

/// The rows that a team takes. Their terms are one chain of additions.
constexpr int kMostRounds = 32;
/// A part's rows should move this many times what the part itself does.
constexpr int kLeastShare = 7;
/// The registers that keep a load's places from one row to the next.
constexpr int kPlaceRegisters = 4;

/// The main cover, narrowed to whole vectors where the length is known.
std::optional<Cover> cover_to_sum(const Planner& planner, const Traversal& traversal) {
  const std::vector<Cover> covers = covers_of(planner, traversal);
  Cover cover = covers.back();
  const Formula& length = cover.source.walk.extent;
  for (int depth = cover.tiling.depth; length.is_constant() && length.min() % depth != 0;) {
    cover = cover.with_depth(--depth);
  }
  if (stores_pairs(planner.demands.space) && cover.tiling.depth % 2 != 0) return std::nullopt;
  cover.condition = equal(std::exchange(cover.traversal.singles, 0), 0);
  if (covers.size() > 1) cover.condition = both(cover.condition, equal(covers[0].condition, 0));
  return cover;
}

Formula parts_for(const Space& space, int summed_bytes, const Formula& rows, const Formula& tiles) {
  int bytes = 0;
  for (const Access& access : space.accesses) {
    if (!access.is_per_row && (access.is_full || access.has_subscripts)) bytes += access.bytes;
  }
  const Formula units = Formula::compute_units();
  const Formula affordable = rows * std::max(bytes, 1) / (2 * summed_bytes * kLeastShare);
  // Two CUs in three keep the memory busy.
  const Formula wanted = clamp(affordable, divide_up(units * 2, 3), units);
  const Formula for_accuracy = divide_up(tiles, units * kMostRounds) * units;
  return min(select(less(wanted * kMostRounds, tiles), for_accuracy, wanted), tiles)
      .within(1, kUnbounded);
}

}  // namespace

SummingPlan plan_summing_rows(const Demands& demands, int summed_bytes, const Target& target,
                              const Knobs& knobs) {
  const Space& space = demands.space;
  SummingPlan plan;
  const Formula rows = total_extent(space, false);
  const Formula count = total_extent(space, true);
  if (rows.max() < 2 || count.max() < 2 || space.window > 0) return plan;
  const Traversal traversal = traverse(run_passes(space).ordered, space);
  Planner planner(demands, target, knobs, plan);
  std::optional<Cover> cover =
      traversal.by_columns ? std::nullopt : cover_to_sum(planner, traversal);
  if (!cover) return plan;

  Tiling tiling = cover->tiling;
  tiling.block_bits = kLargestBlockBits;
  const auto fits = [&](Memory memory) {
    return planner.budget.registers(tiling, memory) +
               tiling.loads * (tiling.depth * summed_bytes / 4 + kPlaceRegisters) <=
           free_registers(kLargestBlockBits);
  };
  tiling.loads = planner.budget.loads_to_hold(tiling, Memory::kHoldsInputs, true);
  while (tiling.loads > 0 && !fits(Memory::kHoldsInputs)) tiling.loads /= 2;
  const int64_t longest = int64_t{tiling.loads} << kLargestBlockBits;
  plan.applies = both(both(cover->condition, less(cover->vectors, longest + 1)),
                      both(less(0, rows), less(0, count)));
  if (plan.applies.is(0) || longest == 0) return {};

  // Four lanes read half a cache line, and their next load the other half.
  const int most_loads = tiling.loads;
  const auto bits_for = [&](const Formula& length) {
    return max(ceil_log2(divide_up(length, most_loads)), min(ceil_log2(length), kLineLaneBits - 1));
  };
  const Formula live_rows = rows.within(1, kUnbounded);
  const Formula teams =
      power_of_two(kLargestBlockBits - bits_for(cover->vectors.within(1, longest)));
  plan.parts = parts_for(space, summed_bytes, live_rows, divide_up(live_rows, teams));

  int64_t shortest = 1;
  for (const int most_bits : {planner.wave_bits, kLargestBlockBits}) {
    const int64_t capacity = int64_t{most_loads} << most_bits;
    const Formula condition = both(plan.applies, less(cover->vectors, capacity + 1));
    if (shortest > cover->vectors.max() || condition.is(0)) continue;
    const Formula length = cover->vectors.within(std::exchange(shortest, capacity + 1), capacity);
    tiling.along_bits = bits_for(length);
    tiling.loads =
        static_cast<int>(min(divide_up(length, power_of_two(tiling.along_bits)), most_loads).max());
    Function function =
        planner.held(cover->name + (most_bits == planner.wave_bits ? "_in_waves" : ""),
                     cover->with_vectors(length), tiling);
    function.form = Form::kSumHeldRows;
    function.memory = fits(Memory::kHoldsValues) ? Memory::kHoldsValues : Memory::kHoldsInputs;
    function.tiles.grid = plan.parts;
    function.tiles.layers = 1;
    function.tiles.loops = true;
    planner.add_variant(condition, std::move(function));
  }
  return plan;
}

Plan plan_sum_of_parts(const Demands& demands, const Target& target) {
  const Space& space = demands.space;
  const Traversal traversal = traverse(run_passes(space).ordered, space);
  Plan plan;
  if (!demands.work().is_one_trip() || !traversal.by_columns) return plan;
  // The parts are few and in a cache, so a team takes them in a batch or two, and is never split.
  constexpr int kTeamBits = kLargestBlockBits / 2;
  const Knobs knobs{.block_size = 1 << kLargestBlockBits};
  Planner planner(demands, target, knobs, plan);
  planner.add("columns", 1, traversal,
              {.low_bits = planner.block_bits - kTeamBits, .along_bits = kTeamBits, .loads = 8},
              Reach::kWhole);
  return plan;
}

}  // namespace foldsmith
