#include "tool/families/select/segments.h"

#include <algorithm>

#include "templates/constants.h"
#include "tool/families/segments/plan.h"
#include "tool/families/select/planner.h"
#include "tool/ir/segments.h"

namespace foldsmith::selection {
namespace {

constexpr int kChunksPerUnit = 8;
/// Most axes have no long segment, so one of this many of the least chunks is not worth a launch.
constexpr int kUnsplitChunks = 4;
/// No axis of a top-k is longer than such a chunk.
constexpr int kMostChunkBits = 30;
constexpr int kLeastUsualMean = kMostEntries << kSmallBlockBits;

class SegmentPlanner : Planner {
 public:
  SegmentPlanner(SelectPlan& plan, const Target& target, const Knobs& knobs, staged::Cover cover,
                 Formula segments)
      : Planner(plan, knobs, std::move(cover)),
        segments_(std::move(segments)),
        length_(max(plan_.count / depth_, 1)),
        wanted_chunks_(divide_up(deciding_units(target, cover_.groups.count * plan_.count) *
                                     knobs.workgroups_per_unit.value_or(kChunksPerUnit),
                                 cover_.groups.count)
                           .within(1, kUnbounded)) {}

  /// Only the device knows their lengths, so their mean decides the size of a workgroup.
  void run() {
    const Formula limit = ranks_ <= kMostSmallBlockRanks ? segments_ * kLeastUsualMean : 0;
    add_size("small_segments", kSmallBlockBits, less(plan_.count, limit), 0, limit.max() - 1);
    add_size("segments", kUsualBlockBits, 1, limit.min(), kUnbounded);
  }

 private:
  /// For an axis of `least` to `most` elements.
  void add_size(const std::string& name, int block_bits, const Formula& condition, int64_t least,
                int64_t most) {
    if (!plan_.can_reach(condition)) return;
    const Formula extent = plan_.count.within(least, most);
    const Formula tiles = cover_.groups.count * segments_;
    Function ranker = tiled(name, block_bits, "select_in_segments", tiles);
    const int least_bits = static_cast<int>(ceil_log2(longest_for_a_workgroup() * depth_).min());
    // A longer chunk would make a lane's chains of additions too long.
    const int batch =
        floor_power_of_two(int64_t{ranker.tiles.block} * ranker.vectors.loads * depth_);
    const int most_bits = schedule_.rounds
                              ? std::max(log2_of(batch * fs::kChain * fs::kChain), least_bits)
                              : kMostChunkBits;
    const Formula is_split = both(less(kUnsplitChunks << least_bits, extent),
                                  either(less(1, wanted_chunks_), less(1 << most_bits, extent)));
    if (!is_split.is(0)) {
      ranker.chunks = chunks_of(clamp(filling_bits(), least_bits, most_bits), is_split, block_bits);
    }
    const int ranks = add(ranker);
    if (ranker.chunks)
      add_split(name, block_bits, both(condition, is_split), *ranker.chunks, ranks);
    if (!is_split.is(1)) plan_.add({ranker.name, condition, 0, {ranks}});
  }

  /// The launches are those of a long row, and `ranks` is among them.
  void add_split(const std::string& name, int block_bits, const Formula& condition,
                 const Chunks& chunks, int ranks) {
    const Formula tiles = cover_.groups.count * chunks.count;
    PlannedVariant variant{functions_[ranks].name + "_split", condition, tiles * chunks.words * 4};
    // Launches that read the folds' parts must all combine them in one order, so have one size.
    const bool has_folds = !schedule_.levels.empty();
    const auto add_step = [&](const char* step, const char* kernel_template,
                              std::optional<int> pass) {
      Function function = tiled((has_folds ? name : "segments") + step,
                                has_folds ? block_bits : kUsualBlockBits, kernel_template, tiles);
      function.teams.repeats = true;
      function.chunks = chunks;
      function.pass = pass;
      variant.functions.push_back(add(std::move(function)));
    };
    const auto add_walk = [&](int pass) { add_step("_parts", "walk_shared_segments", pass); };
    for (int pass = 0; pass < schedule_.last_pass(); ++pass) add_walk(pass);
    add_step("_peaks", "find_peaks_of_segments", std::nullopt);
    variant.functions.push_back(ranks);
    if (schedule_.stores_elements) add_walk(schedule_.last_pass());
    if (schedule_.stores_elements && schedule_.aliases_results) add_walk(schedule_.last_pass() + 1);
    plan_.add(std::move(variant));
  }

  Function tiled(const std::string& name, int block_bits, std::string_view kernel_template,
                 const Formula& tiles) const {
    Function function = walking(name, block_bits, length_);
    function.kernel_template = kernel_template;
    function.tiles = tiles_of(1 << block_bits, tiles, max(tiles, segments_));
    function.teams.repeats = function.tiles.loops;
    function.vectors.leftover_loads = depth_ > 1 ? 1 : 0;
    return function;
  }

  /// Of the chunks that fill the device.
  Formula filling_bits() const {
    const Formula extent = max(plan_.count, 1);
    const Formula bits = ceil_log2(divide_up(extent, wanted_chunks_));
    return schedule_.levels.empty() ? bits
                                    : max(bits, segments::least_chunk_bits(schedule_, extent));
  }

  Chunks chunks_of(const Formula& bits, const Formula& is_split, int block_bits) const {
    const Blocks least = blocks_of(power_of_two(bits) / depth_, block_bits);
    const int state_words = schedule_.state_bytes / 4;
    return {.bits = select(is_split, bits, kMostChunkBits),
            .count = max(divide_up(plan_.count, power_of_two(bits)), 1),
            .words = (least.count * words_of_peaks() + state_words) * 2,
            .least_block_bits = least.bits,
            .state_words = state_words,
            .peak_loads = least.peak_loads,
            .peaks_per_lane = blocks_of(length_, block_bits).peaks_per_lane};
  }

  const Formula segments_;
  const Formula length_;         ///< Of the whole axis, in vectors.
  const Formula wanted_chunks_;  ///< In a row.
};

}  // namespace

SelectPlan plan_in_segments(const Kernel& kernel, const Target& target, const Knobs& knobs) {
  SelectPlan plan{staged::StagedPlan(segments::with_elements(kernel))};
  staged::StagedPlan& stages = plan.stages;
  static_cast<Plan&>(stages) = Plan(kernel);
  const Formula count = formula_of(product_of(segment_count(kernel), kernel), dim_formulas(kernel));
  const Formula results = stages.rows * count;
  stages.add({.name = "no_outputs", .condition = equal(results, 0)});
  if (results.is(0)) return plan;
  plan.segments = count.within(1, kUnbounded);
  // The widest cover serves any length.
  SegmentPlanner(plan, target, knobs, covers_of(stages, knobs).back(), *plan.segments).run();
  return plan;
}

}  // namespace foldsmith::selection
