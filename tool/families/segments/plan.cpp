#include "tool/families/segments/plan.h"

#include <algorithm>

#include "templates/constants.h"
#include "tool/ir/segments.h"

namespace foldsmith::segments {
namespace {

constexpr int kUsualBlock = 256;
/// The registers that a lane may fill with one batch and its states.
constexpr int kRegisterBudget = 64;
/// A team hands a segment of more batches than this to its wave.
constexpr int kMostTeamBatches = 4;
/// The least chunk is a batch for 512 lanes. Smaller ones read more offsets than their share.
constexpr int kLeastChunkLaneBits = 9;
/// In a wave's batches: the longest axis that is not worth the 4 us of a second launch.
constexpr int kUnsplitBits = 5;
/// Of the probes in a chunk. More would read all the offsets of short segments a second time.
constexpr int kMostProbeBits = 5;
constexpr int kMostChunkBits = 30;  ///< Of elements, so that sums of positions fit their type.

/// Adds the variants of one cover.
class CoverPlanner {
 public:
  CoverPlanner(SegmentsPlan& plan, const Target& target, const Knobs& knobs, staged::Cover cover)
      : plan_(plan),
        schedule_(plan.schedule()),
        target_(target),
        knobs_(knobs),
        cover_(std::move(cover)),
        block_(knobs.block_size.value_or(kUsualBlock)),
        low_bits_(min(ceil_log2(cover_.neighbours), kLineLaneBits)),
        wave_along_bits_(log2_of(target.wave_size) - low_bits_),
        strips_(divide_up(cover_.neighbours, power_of_two(low_bits_)).within(1, kUnbounded)),
        all_strips_((cover_.groups.count / cover_.neighbours * strips_).within(1, kUnbounded)),
        segments_(plan.segments.within(1, kUnbounded)) {
    cover_.vectors.loads = loads();
    // Neighbouring segments share cache lines, and passes read them again.
    if (!knobs.nontemporal.value_or(false)) cover_.vectors.nontemporal_tracks = 0;
  }

  void run() {
    const Formula chunk_bits = choose_chunk_bits();
    const Formula is_split = less(power_of_two(max(chunk_bits, unsplit_bits())), plan_.extent);
    Function function = first_function(chunk_bits, is_split);
    const int first = add(function);
    if (function.may_split) {
      const Formula slots = power_of_two(low_bits_) * cover_.groups.columns;
      const Formula notes = slots * schedule_.state_bytes + sizeof(uint64_t);
      PlannedVariant variant{function.name + "_split",
                             both(cover_.condition, is_split),
                             schedule_.levels.empty() ? 0 : function.chunks.used * notes,
                             {first}};
      function.name += "_resumed";
      const Formula tiles = function.chunks.used.within(1, kUnbounded);
      function.tiles = tiles_of(block_, tiles, most_counted(tiles));
      for (function.pass = 1; function.pass <= schedule_.last_pass(); ++function.pass) {
        variant.functions.push_back(add(function));
      }
      plan_.stages.add(std::move(variant));
    }
    if (!is_split.is(1)) plan_.stages.add({name(), cover_.condition, 0, {first}});
  }

 private:
  std::string name() const { return cover_.name + "_segments"; }

  int add(Function function) {
    plan_.functions.push_back(std::move(function));
    return static_cast<int>(plan_.functions.size()) - 1;
  }

  int loads() const {
    const int columns = cover_.groups.columns;
    const int elements = columns * cover_.vectors.depth;
    const int free_bytes = 4 * kRegisterBudget - 2 * columns * schedule_.state_bytes;
    return std::min({knobs_.loads_in_flight.value_or(4),
                     floor_power_of_two(2048 / (elements * std::max(schedule_.cost, 1))),
                     floor_power_of_two(free_bytes / (elements * schedule_.element_bytes))});
  }

  int lane_batch() const { return cover_.vectors.loads * cover_.vectors.depth; }
  Formula wave_batch_bits() const { return ceil_log2(lane_batch()) + wave_along_bits_; }
  Formula unsplit_bits() const { return wave_batch_bits() + kUnsplitBits; }
  Formula units() const { return deciding_units(target_, all_strips_ * plan_.extent); }

  /// A bound on all that the type Output counts.
  Formula most_counted(const Formula& tiles) const {
    return max(cover_.groups.count * segments_, tiles);
  }

  Formula choose_chunk_bits() const {
    // One wave may be left with a chunk's worth, so this many must keep the memory busy.
    const int per_unit = knobs_.workgroups_per_unit.value_or(256 / target_.wave_size);
    const Formula wanted = divide_up(units() * per_unit, all_strips_).within(1, kUnbounded);
    const Formula extent = max(plan_.extent, 1);
    const Formula least = wave_batch_bits() + (kLeastChunkLaneBits - log2_of(target_.wave_size));
    Formula bits = max(ceil_log2(divide_up(extent, wanted)), least);
    if (schedule_.last_pass() + (schedule_.stores_elements ? 1 : 0) > 1) {
      bits = max(bits, least_chunk_bits(schedule_, extent));
    }
    if (schedule_.rounds) bits = min(bits, wave_batch_bits() + 2 * log2_of(fs::kChain));
    return min(bits, kMostChunkBits);
  }

  Marks marks_of(const Formula& bits, const Formula& are_used) const {
    if (are_used.is(0)) return {.bits = bits};
    const Formula count = max(divide_up(plan_.extent, power_of_two(bits)), 1);
    return {bits, count, select(are_used, count * all_strips_, 0)};
  }

  Formula choose_along_bits(const Formula& spots) const {
    const Formula vectors = max(divide_up(plan_.extent / segments_, cover_.vectors.depth), 1);
    const Formula widest = min(ceil_log2(vectors), wave_along_bits_);
    // Columns have a state each to combine, so their lanes rather take a few batches.
    const int batches = cover_.by_columns ? kMostTeamBatches / 2 : 1;
    const Formula fewest = ceil_log2(divide_up(vectors, cover_.vectors.loads * batches));
    const Formula usual = min(max(fewest, kLineLaneBits - low_bits_), widest);
    // With few segments, time is one segment's latency.
    const Formula is_few = less(spots * power_of_two(usual + low_bits_), units() * kUsualBlock);
    return select(is_few, widest, usual).within(0, wave_along_bits_.max());
  }

  Function first_function(const Formula& chunk_bits, const Formula& is_split) const {
    Function function{.name = name(),
                      .cover = cover_,
                      .strips = strips_,
                      .spots = all_strips_ * segments_,
                      .may_split = !is_split.is(0)};
    const Formula along_bits = choose_along_bits(function.spots);
    const Formula team_bits = (wave_along_bits_ - along_bits).within(0, wave_along_bits_.max());
    const Formula has_small_teams = less(0, team_bits);
    // Where the axis is not split, no segment is as long as this.
    const Formula whole_bits = max(chunk_bits, unsplit_bits());
    const Formula probe_bits =
        select(is_split, chunk_bits - min(team_bits, kMostProbeBits), whole_bits)
            .within(0, kMostChunkBits);
    function.chunks = marks_of(chunk_bits, is_split);
    function.probes = marks_of(probe_bits, both(is_split, has_small_teams));
    function.team_longest =
        select(has_small_teams, power_of_two(along_bits) * lane_batch() * kMostTeamBatches,
               power_of_two(probe_bits));
    function.two_levels = schedule_.rounds && (plan_.extent / lane_batch()).max() > fs::kChain;

    const Formula per_tile = power_of_two(team_bits) * (block_ / target_.wave_size);
    function.probe_tiles = divide_up(function.probes.used, per_tile);
    const Formula tiles =
        function.chunks.used + function.probe_tiles + divide_up(function.spots, per_tile);
    function.tiles = tiles_of(block_, tiles, max(most_counted(tiles), function.probes.used));
    function.teams = teams_of(function.tiles, low_bits_, along_bits);
    return function;
  }

  SegmentsPlan& plan_;
  const Schedule& schedule_;
  const Target& target_;
  const Knobs& knobs_;
  staged::Cover cover_;
  const int block_;
  const Formula low_bits_;
  const Formula wave_along_bits_;  ///< Of a team that is a whole wave.
  const Formula strips_;           ///< In a row.
  const Formula all_strips_;
  const Formula segments_;
};

/// Offsets count from the reduced axis' first element, so it is never walked backwards.
void walk_forwards(Axes& axes) {
  if (std::erase_if(axes.reversed, [](const Run& run) { return run.reduced; }) == 0) return;
  Run& run = *std::ranges::find(axes.runs, true, &Run::reduced);
  for (Product& stride : run.strides) stride = stride * Product{-1};
}

}  // namespace

Kernel with_elements(Kernel kernel) {
  Size& extent = kernel.shape[kernel.axes.front()];
  if (formula_of(product_of(extent, kernel), dim_formulas(kernel)).is(0)) extent = {.fixed = 1};
  return kernel;
}

Formula least_chunk_bits(const Schedule& schedule, const Formula& extent) {
  const int ratio = std::max(2 * schedule.state_bytes / schedule.element_bytes, 1);
  return (ceil_log2(extent) + ceil_log2(ratio)) / 2;
}

SegmentsPlan plan_segments(const Kernel& kernel, const Target& target, const Knobs& knobs) {
  SegmentsPlan plan{staged::StagedPlan(with_elements(kernel))};
  staged::StagedPlan& stages = plan.stages;
  static_cast<Plan&>(stages) = Plan(kernel);
  const bool is_narrow = kernel.inputs.back().dtype == DType::kI32;
  plan.extent = is_narrow ? min(stages.count, INT32_MAX) : stages.count;
  plan.segments = formula_of(product_of(segment_count(kernel), kernel), dim_formulas(kernel));
  plan.segment_step = stages.tracks.step_along(OperandAxis::kSegments);
  stages.schedules[static_cast<size_t>(Memory::kNothing)] =
      schedule_of(kernel, Memory::kNothing, plan.extent.max());
  walk_forwards(stages.passes.canonical);

  const Formula results = stages.rows * plan.segments;
  stages.require({Requirement::Kind::kNoOverflow, less(results, int64_t{1} << 59),
                  "the extents describe 2^59 segments or more"});
  const Formula is_idle =
      equal(plan.schedule().stores_results ? results : results * stages.count, 0);
  stages.add({.name = "no_outputs", .condition = is_idle});
  if (is_idle.is(1)) return plan;
  for (staged::Cover& cover : covers_of(stages, knobs)) {
    // Any segment may be shorter than a vector, so short rows need no function of their own.
    const bool is_for_short_rows = cover.is_fallback && !cover.by_columns;
    if (is_for_short_rows || !stages.can_reach(cover.condition)) continue;
    CoverPlanner(plan, target, knobs, std::move(cover)).run();
  }
  return plan;
}

}  // namespace foldsmith::segments
