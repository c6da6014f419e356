#include "tool/families/select/plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "templates/constants.h"
#include "tool/families/select/planner.h"
#include "tool/families/select/segments.h"
#include "tool/ir/segments.h"

namespace foldsmith::selection {
namespace {

/// A team's code grows with k, and its time too.
constexpr int kMostTeamRanks = 32;
/// A team lies in one wave on every target.
constexpr int kMostTeamBits = 5;

/// Adds the variants of one cover, for ever longer rows.
class RowPlanner : Planner {
 public:
  RowPlanner(SelectPlan& plan, const Knobs& knobs, staged::Cover cover)
      : Planner(plan, knobs, std::move(cover)), covered_(std::max(ranks_ / depth_ - 1, 0)) {}

  void run() {
    const int loads = loads_of(plan_.schedule(Memory::kHoldsValues), kMostEntries);
    if (ranks_ <= kMostTeamRanks && !portable_) {
      add_teams("few_lanes", int64_t{loads} << (kMostTeamBits - 2));
      add_teams("teams", int64_t{loads} << kMostTeamBits);
    }
    if (ranks_ <= kMostSmallBlockRanks && !portable_ && !cover_.is_fallback) {
      add_workgroups("small_workgroups", kSmallBlockBits, int64_t{loads} << kSmallBlockBits);
    }
    // Every launch that reads the folds' parts must combine them in the same order, or the peaks
    // might not be the scores that the last launch computes. So only a lone top-k has two sizes.
    const int block_bits = kUsualBlockBits + (ranks_ > 256 && schedule_.levels.empty() ? 1 : 0);
    add_workgroups("workgroups", block_bits, longest_for_a_workgroup());
    add_peaks(block_bits);
  }

 private:
  /// The length of the rows that no variant has yet, up to `longest`; nothing if there are none.
  std::optional<Formula> lengths_up_to(int64_t longest) const {
    const Formula& length = cover_.vectors.count;
    if (longest <= covered_ || length.max() <= covered_ || length.min() > longest ||
        !plan_.can_reach(cover_.condition)) {
      return std::nullopt;
    }
    return length.within(covered_ + 1, longest);
  }

  void add_variant(const Function& function, int64_t longest) {
    const Formula fits = less(cover_.vectors.count, longest + 1);
    plan_.add({function.name, both(cover_.condition, fits), 0, {add(function)}});
    covered_ = longest;
  }

  void add_teams(const std::string& name, int64_t longest) {
    const std::optional<Formula> length = lengths_up_to(longest);
    if (!length) return;
    const Formula most = length->max();
    const int loads = loads_of(plan_.schedule(Memory::kHoldsValues), kMostEntries);
    // Fewer lanes take fewer steps for each rank, and four read half a cache line at a time.
    const auto bits =
        static_cast<int>(max(ceil_log2(divide_up(most, loads)), min(ceil_log2(most), 2)).max());
    const int rows = 1 << (kUsualBlockBits - bits);
    Function function =
        start(name, kUsualBlockBits, bits, divide_up(cover_.groups.count, rows), *length);
    function.kernel_template = "select_in_teams";
    function.memory = Memory::kHoldsValues;
    function.groups.whole_tiles = cover_.groups.count.is_multiple_of(rows);
    function.vectors.loads = static_cast<int>(divide_up(most, 1 << bits).max());
    function.vectors.whole_loads = static_cast<int>(length->min() >> bits);
    add_variant(function, longest);
  }

  void add_workgroups(const std::string& name, int block_bits, int64_t longest) {
    const std::optional<Formula> length = lengths_up_to(longest);
    if (!length) return;
    Function function = walking(name, block_bits, *length);
    function.kernel_template = "select_in_workgroups";
    add_variant(function, longest);
  }

  /// How the launches that fold, and those that store elements, share a row.
  staged::Parts parts_of(const Function& function) const {
    const Formula& length = function.vectors.count;
    const Formula batches = batches_of(function);
    staged::Parts parts = function.parts;
    parts.may_split = true;
    if (portable_) {
      parts.length = fs::kPortableChunk / depth_;
    } else {
      // A workgroup of a later launch then gathers the parts with one load for each lane.
      const Formula to_fill = min(workgroups_to_fill(kThreadsPerUnit >> kUsualBlockBits), 256);
      const Formula wanted =
          max(min(batches, to_fill), divide_up(batches, fs::kChain * fs::kChain));
      parts.length = divide_up(divide_up(length, min(wanted, kMaxGridYZ)), 8) * 8;
    }
    parts.count = divide_up(length, parts.length);
    parts.grid = min(parts.count, kMaxGridYZ);
    parts.slots = cover_.groups.count * parts.count;
    return parts;
  }

  void add_peaks(int chooser_bits) {
    const std::optional<Formula> length = lengths_up_to(kUnbounded);
    if (!length) return;
    Function walker = walking("parts", kUsualBlockBits, *length);
    walker.parts = parts_of(walker);
    Blocks blocks = blocks_of(*length, chooser_bits);
    blocks.first_word = walker.parts.slots * (schedule_.state_bytes / 4);
    PlannedVariant variant{
        cover_.name + "_peaks", cover_.condition,
        (blocks.first_word + cover_.groups.count * blocks.count * words_of_peaks()) * 4};
    const auto add_walk = [&](int pass) {
      walker.parts.first_pass = walker.parts.last_pass = pass;
      variant.functions.push_back(add(walker));
    };
    const auto add_step = [&](Function function, std::string_view name, const Formula& grid) {
      function.kernel_template = name;
      function.blocks = blocks;
      if (!schedule_.levels.empty()) function.parts = walker.parts;
      function.parts.grid = grid;
      variant.functions.push_back(add(std::move(function)));
    };
    for (int pass = 0; pass < schedule_.last_pass(); ++pass) add_walk(pass);
    add_step(walking("peaks", kUsualBlockBits, *length), "find_peaks", blocks.grid);
    add_step(walking("ranks", chooser_bits, *length), "select_in_workgroups", 1);
    // Elements come last, as they may replace the inputs.
    if (schedule_.stores_elements) add_walk(schedule_.last_pass());
    if (schedule_.stores_elements && schedule_.aliases_results) {
      walker.parts.grid = 1;
      add_walk(schedule_.last_pass() + 1);
    }
    plan_.add(std::move(variant));
  }

  int64_t covered_;  ///< The longest row, in vectors, that has a variant or is refused.
};

}  // namespace

SelectPlan plan_selection(const Kernel& kernel, const Target& target, const Knobs& knobs) {
  if (has_segments(kernel)) return plan_in_segments(kernel, target, knobs);
  SelectPlan plan{staged::StagedPlan(kernel)};
  staged::StagedPlan& stages = plan.stages;
  const Formula has_no_rows = equal(stages.rows, 0);
  const int ranks = most_ranks(kernel);
  stages.require({Requirement::Kind::kNotEmpty, either(less(ranks - 1, stages.count), has_no_rows),
                  fmt::format("a top-k with k = {0} needs rows of at least {0} element{1}", ranks,
                              ranks == 1 ? "" : "s")});
  stages.add({.name = "no_outputs", .condition = has_no_rows});
  if (stages.rows.is(0) || stages.count.is(0)) return plan;
  for (staged::Cover& cover : covers_of(stages, knobs)) {
    RowPlanner(plan, knobs, std::move(cover)).run();
  }
  return plan;
}

}  // namespace foldsmith::selection
