#include <fmt/format.h>

#include <algorithm>

#include "templates/constants.h"
#include "tool/tiling/estimate.h"
#include "tool/tiling/split.h"
#include "tool/tiling/strategies.h"

// Work of several passes. A row that fits its team's registers is loaded once, so teams grow with
// the row up to the largest workgroup. Longer rows are walked once for each pass.
//
// With few rows, as in decoding, the time is that of one wave. Those rows are spread over as many
// lanes as the time model finds worthwhile.

namespace foldsmith {
namespace {

/// A team whose size is only known at launch costs a fifth more, so only small ones have that.
constexpr int kMostBitsAtLaunch = 5;
/// The most elements of a lane in the two ways to spread a row.
constexpr int kFewestElements = 4;
constexpr int kFewElements = 16;

class PassPlanner {
 public:
  PassPlanner(Planner& planner, const Cover& cover)
      : planner_(planner),
        cover_(cover),
        portable_(cover.tiling.slots > 0),
        by_columns_(cover.traversal.by_columns),
        is_lean_(cover.is_fallback || !planner.scope.is_main),
        window_bits_(log2_of(std::max(planner.demands.space.window / cover.tiling.depth, 1))) {}

  void run() {
    const bool may_spread =
        !by_columns_ && !is_lean_ && !planner_.knobs.block_size && !planner_.knobs.loads_in_flight;
    const bool is_flat = planner_.work.levels == 0 && cover_.traversal.rows().is(1);
    if (may_spread && is_flat && holds_windows(kFewestElements)) add_spread_walk();
    if (may_spread && portable_) add_spread_steps();
    if (may_spread && !portable_ && !is_flat) add_spread_rows();
    // A portable round of single elements is too much code to have more than one form of.
    if (!is_flat && (!portable_ || cover_.tiling.depth > 1)) add_growing_teams();
    if (covered_ >= cover_.vectors.max()) return;
    if (planner_.work.searches && !is_lean_ && !portable_) plan_sieve(planner_, cover_, covered_);
    add_walked();
  }

  /// Adds only the variants that hold a row. Returns the longest such row, in vectors.
  int64_t hold() {
    add_growing_teams();
    return covered_;
  }

 private:
  /// Whether a wave can take a whole window with pieces of this depth.
  bool holds_windows(int depth) const {
    return planner_.demands.space.window <= depth << planner_.wave_bits;
  }

  /// In order, every piece pays for the steps across lanes, whether it is there or not.
  int most_bits_at_launch() const {
    return kMostBitsAtLaunch - (planner_.work.is_in_order ? 1 : 0);
  }

  /// How many vectors a lane holds; 0 if not even one fits.
  int loads_for(const Tiling& tiling, Memory memory) const {
    if (!portable_) return planner_.budget.loads_to_hold(tiling, memory, is_lean_);
    const int loads = fs::kPortableSlots * fs::kPortableSteps / tiling.depth;
    const int posted = fs::kPortableSlots * planner_.demands.work(memory).state_bytes
                       << tiling.block_bits;
    const BatchLimits limits{loads, free_registers(tiling.block_bits), INT32_MAX};
    const bool fits = planner_.budget.loads_within(limits, tiling, memory) == loads;
    return fits && posted <= kMostLdsBytes ? loads : 0;
  }

  /// Whether teams of this size would leave some CUs without a workgroup.
  Formula leaves_units_idle(const Formula& along_bits) const {
    const Formula groups = cover_.groups();
    return less(groups * power_of_two(along_bits),
                planner_.deciding_units(groups) * (1 << kUsualBlockBits));
  }

  /// How many lanes of `few` elements a CU may have, for that to be quicker than `many` a lane.
  int lanes_to_spread(int few, int many) const {
    const Work& work = planner_.demands.work(Memory::kHoldsValues);
    const int waves = most_waves_to_spread(work, planner_.target, few, many);
    return waves * Target::kSimdsPerUnit << planner_.wave_bits;
  }

  /// Whether so many workgroups, of 2^bits lanes with `few` elements each, are quicker than the
  /// same elements at `many` a lane.
  Formula gains_from_spreading(const Formula& workgroups, const Formula& bits, int few,
                               int many) const {
    const Formula in_unit = divide_up(workgroups, planner_.deciding_units(workgroups));
    return less(in_unit * power_of_two(bits), lanes_to_spread(few, many) + 1);
  }

  /// A workgroup for each row that has more vectors than a wave has lanes. Each lane takes `most`
  /// loads, or half as many while that is quicker still.
  void add_spread(const std::string& name, Cover cover, int most, int many,
                  const Formula& is_allowed) {
    const int depth = cover.tiling.depth;
    const int64_t shortest = 64 * cover_.tiling.depth / depth + 1;
    // Only `gains` depends on the part, so a family has one source, which is optimised once.
    const int64_t longest = int64_t{most} << kLargestBlockBits;
    if (lanes_to_spread(most * depth, many) < 1 << kUsualBlockBits ||
        cover.vectors.max() < shortest || cover.vectors.min() > longest)
      return;
    const Formula length = cover.vectors.within(shortest, longest);
    const Formula rows = cover.traversal.rows();
    // A round of the portable order has 128 vectors.
    const int fewest_bits = !length.is_constant() ? kUsualBlockBits : portable_ ? 7 : 6;
    const auto bits_for = [&](int loads) {
      return clamp(ceil_log2(divide_up(length, loads)), fewest_bits, kLargestBlockBits);
    };
    Formula bits = bits_for(most);
    Formula gains = gains_from_spreading(rows, bits, most * depth, many);
    if (most > 1) {
      const Formula more = bits_for(most / 2);
      bits = select(gains_from_spreading(rows, more, most / 2 * depth, most * depth), more, bits);
    }
    const Formula fits = both(less(shortest - 1, cover.vectors), less(cover.vectors, longest + 1));
    cover.traversal = cover.traversal.with_rows_up_to(
        int64_t{planner_.target.typical_units} * lanes_to_spread(most * depth, many) >> bits.min());
    add_held(cover, cover.name + name, both(both(cover.condition, is_allowed), both(fits, gains)),
             length,
             {.along_bits = bits,
              .depth = depth,
              .loads = most,
              .slots = cover_.tiling.slots,
              .block_bits = static_cast<int>(bits.max()),
              .is_one_team = true});
  }

  void add_spread_rows() {
    const int depth = cover_.tiling.depth;
    const int usual =
        loads_for({.depth = depth, .block_bits = kLargestBlockBits}, Memory::kHoldsValues);
    const int loads = std::min(std::max(kFewElements / depth, 1), usual / 2);
    if (loads == 0) return;
    // Finding a piece in several runs costs more than so few elements do.
    if (cover_.source.outer.empty() && depth % kFewestElements == 0 &&
        holds_windows(kFewestElements)) {
      Cover narrow = cover_.with_depth(kFewestElements);
      const Formula is_even = equal(std::exchange(narrow.traversal.singles, 0), 0);
      add_spread("_thinly_spread", narrow, 1, 2 * kFewestElements, is_even);
    }
    add_spread("_spread", cover_, loads, usual * depth, 1);
  }

  /// In the portable order, each lane takes one step of its rounds in place of all. It then merges
  /// twice as many states as it has elements, which costs too much for those of moments.
  void add_spread_steps() {
    constexpr int kMostStateBytes = 8;
    const Tiling widest{.depth = cover_.tiling.depth, .block_bits = kLargestBlockBits};
    const bool is_one_load_a_step = cover_.tiling.depth == fs::kPortableSlots;
    if (is_one_load_a_step && cover_.source.outer.empty() &&
        loads_for(widest, Memory::kHoldsValues) > 0 &&
        planner_.demands.work(Memory::kHoldsValues).state_bytes <= kMostStateBytes) {
      add_spread("_thinly_spread", cover_, 2, fs::kPortableSlots * fs::kPortableSteps, 1);
    }
  }

  /// The same where there are no rows to speak of.
  void add_spread_walk() {
    const Cover cover = cover_.with_depth(std::min(cover_.tiling.depth, kFewestElements));
    const int usual = cover_.tiling.depth * planner_.budget.loads_in_flight(cover_.tiling);
    const Formula gains = gains_from_spreading(divide_up(cover.vectors, 1 << planner_.block_bits),
                                               planner_.block_bits, cover.tiling.depth, usual);
    const int64_t most = int64_t{planner_.target.typical_units} * 2 * kThreadsPerUnit;
    const Formula vectors = cover.vectors.within(0, most);
    Function function =
        planner_.held(cover.name + "_spread", cover.with_vectors(vectors),
                      {.along_bits = planner_.block_bits, .depth = cover.tiling.depth});
    function.form = Form::kWalkRows;
    function.walk.sure_loads = 0;
    function.walk.tail_share = cover.tiling.depth << planner_.block_bits;
    const Formula parts = max(divide_up(vectors, 1 << planner_.block_bits), 1);
    function.split = {.is_split = less(1, parts), .parts = parts, .walk_parts = parts};
    planner_.add_variant(both(cover.condition, gains), std::move(function));
  }

  void add_growing_teams() {
    const int base = planner_.block_bits;
    if (planner_.work.levels == 0 || by_columns_ || is_lean_) return add_teams(base, base);
    const bool has_fixed_teams = !cover_.vectors.is_constant();
    if (portable_ && has_fixed_teams) {
      // Each lane of the largest team has its place in LDS, so a function serves just two sizes.
      add_teams(base, fs::kPortableShortTeamBits + 1);
      add_teams(kUsualBlockBits, kUsualBlockBits, true);
      add_teams(kLargestBlockBits, kLargestBlockBits, true);
      return add_teams(kLargestBlockBits - 1, kLargestBlockBits - 1);
    }
    int bits = has_fixed_teams ? std::max(most_bits_at_launch(), window_bits_) : base;
    add_teams(base, bits);
    if (!has_fixed_teams) {
      while (++bits <= kLargestBlockBits) add_teams(bits, bits);
      return;
    }
    while (++bits <= planner_.wave_bits) add_teams(base, bits);
    // Larger teams are workgroups, and one function serves several sizes. The largest joins them if
    // its fewer registers cost them nothing.
    const auto holds_as_much = [&](Memory memory) {
      Tiling small = cover_.tiling;
      Tiling large = small;
      large.block_bits = kLargestBlockBits;
      return loads_for(small, memory) == loads_for(large, memory);
    };
    const bool joins = holds_as_much(Memory::kHoldsInputs) && holds_as_much(Memory::kHoldsValues);
    for (const int most : {kUsualBlockBits - 1, kLargestBlockBits - (joins ? 0 : 1)}) {
      add_teams(most, most, true);
    }
    add_teams(kLargestBlockBits, kLargestBlockBits);
  }

  /// Adds the rows that a team of 2^team_bits can hold, and no earlier one.
  void add_teams(int block_bits, int team_bits, bool is_one_team = false) {
    Tiling tiling = cover_.tiling;
    tiling.block_bits = block_bits;
    tiling.loads = loads_for(tiling, Memory::kHoldsInputs);
    if (planner_.work.is_in_order && team_bits == most_bits_at_launch())
      tiling.loads = std::min(tiling.loads, 4);
    const int line_bits =
        static_cast<int>(min(ceil_log2(cover_.neighbours()), kLineLaneBits).max());
    const int most_bits = block_bits - line_bits;
    const int64_t capacity = int64_t{tiling.loads} << std::min(most_bits, team_bits);
    if (capacity <= covered_ || covered_ >= cover_.vectors.max()) return;
    const bool is_first = covered_ == 0;
    const Formula condition = both(cover_.condition, less(cover_.vectors, capacity + 1));
    const Formula length = cover_.vectors.within(covered_ + 1, capacity);
    covered_ = capacity;

    // Four lanes read half a cache line, and their next load the other half.
    const Formula fewest = ceil_log2(divide_up(length, tiling.loads));
    const Formula widest = min(ceil_log2(length), most_bits);
    tiling.along_bits =
        portable_ || by_columns_ ? fewest : max(fewest, min(widest, kLineLaneBits - 1));
    if (window_bits_ > 0) tiling.along_bits = max(tiling.along_bits, window_bits_);
    std::string name = cover_.name + "_resident";
    // A few short rows get all the lanes that they can use.
    const bool may_spread = is_first && !portable_ && !is_lean_;
    const Formula is_few = leaves_units_idle(tiling.along_bits);
    const Formula spread =
        by_columns_
            ? widest
            : max(min(widest, planner_.work.is_in_order ? std::min(team_bits, planner_.wave_bits)
                                                        : planner_.wave_bits),
                  tiling.along_bits);
    if (may_spread && !length.is_constant()) {
      tiling.along_bits = select(is_few, spread, tiling.along_bits);
    } else if (may_spread && tiling.along_bits.max() < spread.min() &&
               (spread.min() >= std::min<int64_t>(most_bits, tiling.along_bits.max() + 2) ||
                is_few.is(1))) {
      Tiling few = tiling;
      few.along_bits = spread;
      add_held(cover_, name + "_few", both(condition, is_few), length, few);
    }
    if (is_one_team && !tiling.along_bits.is_constant()) {
      tiling.is_one_team = true;
      tiling.block_bits = static_cast<int>(tiling.along_bits.max());
      // Each row fills more than half of its team's loads, or a smaller team would have it.
      name += team_bits <= kUsualBlockBits ? "_medium" : "_large";
      return add_held(cover_, name, condition, length, tiling, tiling.loads / 2);
    }
    if (is_one_team) tiling.block_bits = static_cast<int>(tiling.along_bits.max());
    if (!is_first) name += fmt::format("_{}", 1 << tiling.along_bits.max());
    add_held(cover_, name, condition, length, tiling);
  }

  void add_held(const Cover& cover, const std::string& name, const Formula& condition,
                const Formula& length, Tiling tiling, int sure_loads = 0) {
    if (!planner_.can_reach(condition)) return;
    const bool holds_values = loads_for(tiling, Memory::kHoldsValues) >= tiling.loads;
    const Formula lanes = power_of_two(tiling.along_bits);
    if (!portable_)
      tiling.loads = static_cast<int>(min(divide_up(length, lanes), tiling.loads).max());
    const Formula spare_bits = (tiling.block_bits - tiling.along_bits).within(0, tiling.block_bits);
    tiling.low_bits = min(ceil_log2(cover.neighbours()), spare_bits);
    Function function = planner_.held(name, cover.with_vectors(length), tiling);
    function.walk.sure_loads = std::max(function.walk.sure_loads, sure_loads);
    if (!planner_.work.is_one_trip())
      function.memory = holds_values ? Memory::kHoldsValues : Memory::kHoldsInputs;
    if (portable_) {
      // A lane's pieces are a round of their own, and not the row's first ones.
      function.walk.tail_loads = tiling.loads;
      function.walk.sure_loads = length.min() == lanes.max() * tiling.loads ? tiling.loads : 0;
      function.members.push_back(
          {Member::Kind::kU32, "round_bits", min(tiling.along_bits, fs::kPortableShortTeamBits)});
    }
    planner_.add_variant(condition, std::move(function));
  }

  void add_walked() {
    const std::string name = cover_.name + "_walked";
    Traversal traversal =
        cover_.with_vectors(cover_.vectors.within(covered_ == 0 ? 0 : covered_ + 1, kUnbounded));
    if (!planner_.can_reach(cover_.condition)) return;
    Tiling tiling = cover_.tiling;
    if (portable_) {
      return planner_.add_variant(cover_.condition,
                                  portable_walk(planner_, name, traversal, tiling.depth));
    }
    if (by_columns_) {
      return add_walked_columns(planner_, name, cover_.condition, traversal, tiling.columns);
    }
    // One large workgroup fills a CU, so where three in four have a row, no further launch is
    // needed. But it leaves a lane few registers, which indices and costly stages would overflow.
    constexpr int kLightCost = 64;
    constexpr int kStateBytesBesideRuns = 16;  // The place in several runs takes registers too.
    const Work& work = planner_.work;
    const bool is_light =
        work.cost <= kLightCost && !work.reads_index &&
        (cover_.source.outer.empty() || work.state_bytes <= kStateBytesBesideRuns) &&
        planner_.budget.loads_within({4, kEasyRegisters / 2, INT32_MAX}, tiling) == 4;
    tiling.along_bits = planner_.block_bits;
    if (!planner_.knobs.block_size && !is_lean_ && work.levels > 0 && is_light &&
        covered_ >= 1 << kLargestBlockBits) {
      const Formula rows = traversal.rows();
      // Longer rows take so long that launches no longer matter.
      const int64_t longest = int64_t{4} * fs::kChain << kLargestBlockBits;
      const Formula fills = less(planner_.deciding_units(rows) * 3 - 1, rows * 4);
      tiling.along_bits = select(both(fills, less(cover_.vectors, longest + 1)), kLargestBlockBits,
                                 tiling.along_bits);
    }
    tiling.block_bits = static_cast<int>(tiling.along_bits.max());
    tiling.is_one_team = !tiling.along_bits.is_constant();
    tiling.loads = planner_.budget.loads_in_flight(tiling);
    const bool may_spread = !work.is_in_order && !is_lean_;
    planner_.add(name, cover_.condition, traversal, tiling,
                 may_spread ? Reach::kSpread : Reach::kShared);
  }

  Planner& planner_;
  const Cover& cover_;
  const bool portable_;
  const bool by_columns_;
  const bool is_lean_;     ///< It gets few functions.
  const int window_bits_;  ///< No team is smaller than the lanes of a window.
  int64_t covered_ = 0;    ///< The longest row, in vectors, that has a variant so far.
};

}  // namespace

void plan_passes(Planner& planner, const Cover& cover) { PassPlanner(planner, cover).run(); }

int64_t plan_held(Planner& planner, const Cover& cover) {
  return PassPlanner(planner, cover).hold();
}

}  // namespace foldsmith
