#include <fmt/format.h>

#include <algorithm>

#include "templates/constants.h"
#include "tool/tiling/split.h"
#include "tool/tiling/strategies.h"

// Work of several passes. A row that fits its team's registers is loaded once, so teams grow with
// the row up to the largest workgroup. Longer rows are walked once for each pass.

namespace foldsmith {
namespace {

/// A team whose size is only known at launch costs a fifth more, so only small ones have that.
constexpr int kMostBitsAtLaunch = 6;

class PassPlanner {
 public:
  PassPlanner(Planner& planner, const Cover& cover)
      : planner_(planner),
        cover_(cover),
        portable_(cover.tiling.slots > 0),
        by_columns_(cover.traversal.by_columns),
        is_lean_(cover.is_fallback || !planner.scope.is_main) {}

  void run() {
    const int base = planner_.block_bits;
    const bool may_grow = planner_.work.levels > 0 && !by_columns_ && !is_lean_;
    // A portable round of single elements is too much code to have more than one form of.
    if (!portable_ || cover_.tiling.depth > 1) {
      const bool has_fixed_teams = may_grow && !portable_ && !cover_.vectors.is_constant();
      const int first = has_fixed_teams ? std::min(base, kMostBitsAtLaunch) : base;
      add_held(base, first);
      for (int bits = first + 1; may_grow && bits <= kLargestBlockBits; ++bits)
        add_held(bits, bits);
    }
    if (covered_ < cover_.vectors.max()) add_walked();
  }

 private:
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

  /// Adds the rows that a team of 2^team_bits can hold, and no earlier one.
  void add_held(int block_bits, int team_bits) {
    Tiling tiling = cover_.tiling;
    tiling.block_bits = block_bits;
    tiling.loads = loads_for(tiling, Memory::kHoldsInputs);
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
    std::string name = cover_.name + "_resident";
    // With few rows, time is one row's latency, so each gets all the lanes that it can use.
    const bool may_spread = is_first && !portable_ && !is_lean_;
    const Formula is_few = leaves_units_idle(tiling.along_bits);
    if (may_spread && !length.is_constant()) {
      tiling.along_bits = select(is_few, widest, tiling.along_bits);
    } else if (may_spread && tiling.along_bits.max() < widest.min() &&
               (widest.min() >= most_bits || is_few.is(1))) {
      Tiling spread = tiling;
      spread.along_bits = widest;
      add_held(name + "_few", both(condition, is_few), length, spread);
    }
    if (!is_first) name += fmt::format("_{}", 1 << block_bits);
    add_held(name, condition, length, tiling);
  }

  void add_held(const std::string& name, const Formula& condition, const Formula& length,
                Tiling tiling) {
    if (!planner_.can_reach(condition)) return;
    const bool holds_values = loads_for(tiling, Memory::kHoldsValues) >= tiling.loads;
    const Formula lanes = power_of_two(tiling.along_bits);
    if (!portable_)
      tiling.loads = static_cast<int>(min(divide_up(length, lanes), tiling.loads).max());
    const Formula spare_bits = (tiling.block_bits - tiling.along_bits).within(0, tiling.block_bits);
    tiling.low_bits = min(ceil_log2(cover_.neighbours()), spare_bits);
    Function function = planner_.held(name, cover_.with_vectors(length), tiling);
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
    Traversal traversal = cover_.with_vectors(cover_.vectors.within(covered_ + 1, kUnbounded));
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
    const Work& work = planner_.work;
    const bool is_light =
        work.cost <= 64 && !work.reads_index &&
        planner_.budget.loads_within({4, kEasyRegisters / 2, INT32_MAX}, tiling) == 4;
    const auto add = [&](const std::string& own, const Formula& condition, int bits, Reach reach) {
      tiling.along_bits = tiling.block_bits = bits;
      tiling.loads = planner_.budget.loads_in_flight(tiling);
      planner_.add(own, both(cover_.condition, condition), traversal, tiling, reach);
    };
    if (!planner_.knobs.block_size && !is_lean_ && work.levels > 0 && is_light &&
        covered_ >= 1 << kLargestBlockBits) {
      const Formula rows = traversal.rows();
      // Longer rows need two levels of chains, and take so long that launches no longer matter.
      const int64_t longest = int64_t{4} * fs::kChain << kLargestBlockBits;
      const Formula fills = less(planner_.deciding_units(rows) * 3 - 1, rows * 4);
      const Formula length = cover_.vectors.within(covered_ + 1, kUnbounded);
      traversal = cover_.with_vectors(length.within(0, longest));
      add(name + "_1024", both(fills, less(length, longest + 1)), kLargestBlockBits, Reach::kWhole);
      traversal = cover_.with_vectors(length);
    }
    add(name, 1, planner_.block_bits, Reach::kShared);
  }

  Planner& planner_;
  const Cover& cover_;
  const bool portable_;
  const bool by_columns_;
  const bool is_lean_;   ///< It gets few functions.
  int64_t covered_ = 0;  ///< The longest row, in vectors, that has a variant so far.
};

}  // namespace

void plan_passes(Planner& planner, const Cover& cover) { PassPlanner(planner, cover).run(); }

}  // namespace foldsmith
