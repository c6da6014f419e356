#include "tool/tiling/estimate.h"

#include <algorithm>

#include "tool/target/time_model.h"
#include "tool/tiling/budget.h"
#include "tool/tiling/split.h"

namespace foldsmith {
namespace {

// From the simulator's counts for the recipes.
constexpr double kStartInstructions = 30;
constexpr double kLevelInstructions = 30;
constexpr double kStateByteInstructions = 8;
constexpr double kRankInstructions = 60;
constexpr double kPackedShare = 0.7;   ///< What pairing elements leaves of their cost.
constexpr double kVectorShare = 0.75;  ///< Of all instructions.

/// `elements` are those of one lane, each through all passes.
LaunchWork work_of(const Work& work, const Target& target, int64_t workgroups, int block,
                   double elements) {
  const int waves = std::max(block / target.wave_size, 1);
  const double instructions = kStartInstructions + (kLevelInstructions * work.levels) +
                              (kStateByteInstructions * work.state_bytes) +
                              (kRankInstructions * work.ranks) +
                              (kPackedShare * elements * work.cost);
  return {.workgroups = workgroups,
          .waves_per_workgroup = waves,
          .waves_per_simd = target.max_waves_per_simd,
          .round_trips = 1,
          .longest_wave = instructions,
          .issue_slots = kVectorShare * instructions * static_cast<double>(workgroups * waves)};
}

}  // namespace

int most_waves_to_spread(const Work& work, const Target& target, int few, int many) {
  const auto time_of = [&](int64_t waves, int elements) {
    const LaunchWork launch = work_of(work, target, waves, target.wave_size, elements);
    return model_time(target, 1, launch).total_ns();
  };
  int waves = 0;
  for (; waves < target.max_waves_per_simd; ++waves) {
    const int64_t in_unit = int64_t{waves + 1} * Target::kSimdsPerUnit;
    if (time_of(in_unit, few) >= time_of(divide_up(in_unit * few, many).min(), many)) break;
  }
  return waves;
}

double modelled_time(const Demands& demands, const Target& target, const Function& function,
                     const PlannedLaunch& launch, std::span<const int64_t> dims) {
  const auto at = [&](const Formula& formula) { return formula.at(dims, target.typical_units); };
  const Work& work = demands.work(function.memory);
  const int64_t workgroups = at(function.tiles.grid * function.tiles.layers * launch.height);
  const int block = launch.block == 0 ? function.tiles.block : launch.block;
  const bool only_gathers =
      function.form == Form::kFinishRows || function.form == Form::kSiftRows ||
      (launch.pass > 0 && launch.pass >= work.walks()) ||
      (work.ranks > 0 && function.form == Form::kRankRows && !function.split.parts.is(1));
  const auto elements = static_cast<double>(
      only_gathers ? 0
                   : at(total_extent(demands.space, false) * total_extent(demands.space, true)));
  const double own = elements / static_cast<double>(std::max<int64_t>(workgroups, 1) * block);

  // A split row has a launch for each walk.
  const bool is_held = function.walk.one_batch && function.traversal.outer.empty();
  const double share = at(function.split.is_split) != 0 ? 1.0 / std::max(work.walks(), 1) : 1;
  LaunchWork result = work_of(work, target, std::max<int64_t>(workgroups, 1), block, own * share);
  const Tiling& tiling = function.tiling;
  const double batches = own / (tiling.columns * tiling.depth * tiling.loads * tiling.rows);
  const double walks = is_held || share < 1 ? 1 : work.unsplit_walks();
  result.round_trips = is_held ? 1 : std::max(batches, 1.0) * walks;
  for (const Access& access : demands.space.accesses) {
    if (!access.is_full || access.is_per_row) continue;
    result.bytes_moved += elements * access.bytes * (access.is_input ? walks : share);
  }
  return model_time(target, target.typical_units, result).total_ns();
}

}  // namespace foldsmith
