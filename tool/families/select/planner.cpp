#include "tool/families/select/planner.h"

#include <algorithm>

#include "templates/constants.h"
#include "tool/families/select/rankings.h"

namespace foldsmith::selection {

int most_ranks(const Kernel& kernel) {
  int most = 0;
  for (const Stage& stage : kernel.stages) most = std::max(most, stage.ranking.k);
  return most;
}

Planner::Planner(SelectPlan& plan, const Knobs& knobs, staged::Cover cover)
    : plan_(plan.stages),
      functions_(plan.functions),
      knobs_(knobs),
      cover_(std::move(cover)),
      schedule_(plan_.schedule(Memory::kNothing)),
      ranks_(most_ranks(schedule_.kernel)),
      depth_(cover_.vectors.depth),
      portable_(cover_.vectors.portable) {}

int Planner::add(Function function) {
  functions_.push_back(std::move(function));
  return static_cast<int>(functions_.size()) - 1;
}

Function Planner::start(const std::string& name, int block_bits, const Formula& along_bits,
                        const Formula& tiles, const Formula& length) const {
  Function function{
      {.name = cover_.name + "_" + name, .groups = cover_.groups, .vectors = cover_.vectors}};
  function.tiles = tiles_of(1 << block_bits, tiles, cover_.groups.count);
  function.teams = teams_of(function.tiles, 0, along_bits);
  function.vectors.count = length;
  function.vectors.leftover_loads =
      static_cast<int>(divide_up(cover_.vectors.leftover, power_of_two(along_bits)).max());
  return function;
}

Function Planner::walking(const std::string& name, int block_bits, const Formula& length) const {
  const Formula along_bits = portable_ ? staged::portable_team_bits(length * depth_) : block_bits;
  Function function = start(name, block_bits, along_bits, cover_.groups.count, length);
  function.form = staged::Form::kWalked;
  function.groups.whole_tiles = true;
  staged::Vectors& vectors = function.vectors;
  vectors.loads =
      portable_
          ? fs::kPortableSlots * fs::kPortableSteps / depth_
          : static_cast<int>(
                min(loads_of(schedule_, kMostEntries), divide_up(length, 1 << block_bits)).max());
  vectors.round_bits = along_bits;
  if (!schedule_.levels.empty() || schedule_.stores_elements) vectors.nontemporal_tracks = 0;
  function.parts.length = length;
  function.parts.two_levels = schedule_.rounds && batches_of(function).max() > fs::kChain;
  return function;
}

int Planner::loads_of(const Schedule& schedule, int most_elements) const {
  const int elements =
      std::min({most_elements, 256 / schedule.element_bytes, 2048 / std::max(schedule.cost, 1)});
  return floor_power_of_two(elements / depth_);
}

Formula Planner::batches_of(const Function& function) {
  return divide_up(function.vectors.count,
                   power_of_two(function.teams.along_bits) * function.vectors.loads);
}

int64_t Planner::longest_for_a_workgroup() const {
  return portable_ ? fs::kPortableChunk / depth_ : std::max(8192 / depth_, 8 * ranks_);
}

Formula Planner::workgroups_to_fill(int per_unit) const {
  return divide_up(Formula::compute_units() * knobs_.workgroups_per_unit.value_or(per_unit),
                   cover_.groups.count);
}

Blocks Planner::blocks_of(const Formula& length, int chooser_bits) const {
  Blocks blocks{.peak_loads = std::min(loads_of(schedule_, 4 * depth_), 4)};
  // The last launch reads every peak and k blocks, which is least where the two are as much.
  const Formula element_bits = ceil_log2(divide_up(length * depth_, ranks_)) / 2;
  const int load_bits = log2_of(blocks.peak_loads);
  blocks.bits = clamp(element_bits - ceil_log2(depth_), load_bits, 16);
  blocks.team_bits = min(blocks.bits - load_bits, fs::kMostBlockTeamBits);
  blocks.count = divide_up(length, power_of_two(blocks.bits));
  const Formula teams = power_of_two(kUsualBlockBits - blocks.team_bits);
  const int per_unit = schedule_.levels.empty() ? 32 : 8;  // Each has to gather the folds' parts.
  blocks.grid = min(divide_up(blocks.count, teams), min(workgroups_to_fill(per_unit), kMaxGridYZ));
  blocks.peaks_per_lane =
      static_cast<int>(min(divide_up(blocks.count, 1 << chooser_bits), 8).max());
  return blocks;
}

int Planner::words_of_peaks() const {
  int words = 0;
  for (const std::vector<size_t>& places : share_rankings(schedule_.kernel)) {
    words += peak_words(schedule_.kernel.stages[places.front()]);
  }
  return words;
}

}  // namespace foldsmith::selection
