#include <fmt/format.h>

#include <algorithm>

#include "tool/tiling/split.h"
#include "tool/tiling/strategies.h"

// The innermost run is reduced: neighbouring lanes read neighbouring elements of one row.

namespace foldsmith {
namespace {

/// A row of this many loads is a workgroup's even when rows are many: it streams better.
constexpr int kMostVectorsForWave = 2048;
/// Up to here a named length takes one load a lane, and several rows at once.
constexpr int kMostVectorsForOneLoad = 16;
/// Named lengths below this get the function of a fixed one.
constexpr int kTinyDepth = 4;

// Decoding reduces a few rows of these lengths, and its time is all latency. So each row gets a
// workgroup that issues all its loads at once.
constexpr int kFewRows = 64;
constexpr int kShortestDecoded = 2048;
constexpr int kLongestDecoded = 16384;
constexpr int kDecodedElements = kLongestDecoded >> kLargestBlockBits;  // Of a lane.
constexpr int kLeastCostToSpread = 6;
constexpr int64_t kShortestSpread = 1024;

/// The fewest lanes that cover a row in `loads` each, but no fewer than read a cache line.
Formula lanes_for(const Formula& vectors, int loads, int most_bits) {
  return clamp(ceil_log2(divide_up(vectors, loads)), min(ceil_log2(vectors), kLineLaneBits),
               most_bits);
}

/// Adds variants for ever longer rows.
class RowPlanner {
 public:
  RowPlanner(Planner& planner, const Traversal& traversal)
      : planner_(planner),
        traversal_(traversal),
        length_(traversal.walk.extent),
        rows_(traversal.line_count()),
        depth_(static_cast<int>(
            std::min<int64_t>(planner.budget.vector_width(traversal.walk), length_.max()))),
        loads_(planner.budget.loads_in_flight({.depth = depth_})),
        few_rows_(less(rows_, kFewRows + 1)) {}

  void plan() {
    if (!traversal_.outer.empty()) return plan_batched();
    // With a CU for each row, a workgroup is quick at any length, and one function does for all.
    const bool is_general = !length_.is_constant();
    const bool has_many = !is_general || rows_.max() > planner_.target.typical_units / 2;
    if (is_general) add_tiny_rows(has_many);
    const bool is_decoded = add_decoded_rows();
    if (has_many) add_wave_rows();
    add_workgroup_rows(is_decoded);
  }

 private:
  /// A workgroup of 1024 leaves a lane 128 registers.
  bool allows_large_workgroups() const {
    constexpr int kMostStateBytes = 32;
    const Knobs& knobs = planner_.knobs;
    return planner_.scope.is_main && planner_.work.state_bytes <= kMostStateBytes &&
           !knobs.block_size && !knobs.workgroups_per_unit && !knobs.loads_in_flight;
  }

  /// The lengths that are left, up to `longest`.
  Traversal up_to(int64_t longest) const { return traversal_.where(length_, shortest_, longest); }
  Formula left() const { return length_.within(shortest_, kUnbounded); }
  bool has_lengths_up_to(int64_t longest) const {
    return shortest_ <= std::min(longest, length_.max()) && left().min() <= longest;
  }

  /// One load a lane, with the team sized at launch.
  void add_one_load(const std::string& name, int depth, int64_t longest) {
    if (has_lengths_up_to(longest)) {
      const Traversal bounded = up_to(longest);
      planner_.add(name, both(is_long_enough_, less(left(), longest + 1)), bounded,
                   {.along_bits = ceil_log2(divide_up(bounded.walk.extent, depth)), .depth = depth},
                   Reach::kOneBatch);
    }
    shortest_ = std::max(shortest_, longest + 1);
  }

  /// Rows shorter than a whole load.
  void add_tiny_rows(bool are_many) {
    if (!planner_.scope.is_main) {
      shortest_ = depth_;
      is_long_enough_ = less(depth_ - 1, length_);
      return;
    }
    if (are_many && traversal_.outer.empty()) {
      for (int length = 1; length < std::min(depth_, kTinyDepth); ++length) {
        add_one_load(fmt::format("rows_of_{}", length), length, length);
      }
    } else if (are_many && depth_ > kTinyDepth) {
      add_one_load("tiniest_rows", 1, kTinyDepth - 1);
    }
    // A lane takes a row in two loads, which overlap.
    while (shortest_ > 1 && shortest_ < depth_ && traversal_.outer.empty()) {
      const int depth = static_cast<int>(shortest_);
      const int longest = std::min(2 * depth, depth_) - 1;
      if (has_lengths_up_to(longest)) {
        planner_.add(fmt::format("rows_from_{}", depth), less(left(), longest + 1), up_to(longest),
                     {.depth = depth, .loads = 2}, Reach::kOneBatch);
      }
      shortest_ = longest + 1;
    }
    add_one_load("tiny_rows", static_cast<int>(shortest_), depth_ - 1);
  }

  void add(const std::string& name, const Formula& condition, const Traversal& bounded,
           const Formula& bits, Reach reach) {
    planner_.add(name, both(is_long_enough_, condition), bounded,
                 {.along_bits = bits, .depth = depth_, .loads = loads_}, reach);
  }

  Formula lanes_for_rows(const Traversal& bounded, int most_bits) const {
    return lanes_for(divide_up(bounded.walk.extent, depth_), loads_, most_bits);
  }

  void plan_batched() {
    if (!length_.is_constant()) {
      add_tiny_rows(true);
      add_one_load("batched_short_rows", depth_, int64_t{depth_} * kMostVectorsForOneLoad);
      if (planner_.scope.is_main) {
        const int64_t longest = int64_t{loads_} * depth_ << planner_.block_bits;
        if (has_lengths_up_to(longest)) {
          add("batched_middling_rows", less(left(), longest + 1), up_to(longest),
              lanes_for_rows(up_to(longest), planner_.block_bits), Reach::kOneBatch);
          shortest_ = longest + 1;
        }
      }
    }
    if (!has_lengths_up_to(kUnbounded)) return;
    const Traversal rest = up_to(kUnbounded);
    add("batched_rows", 1, rest, lanes_for_rows(rest, planner_.block_bits), Reach::kShared);
  }

  /// Rows that at most one wave takes.
  void add_wave_rows() {
    const bool is_main = planner_.scope.is_main;
    if (!length_.is_constant() && is_main) {
      add_one_load("short_rows", depth_, int64_t{depth_} * kMostVectorsForOneLoad);
    }
    const int64_t most = few_rows_.is(1) ? kShortestDecoded - 1 : kUnbounded;
    const auto add_up_to = [&](const std::string& name, int64_t longest, const Formula& condition) {
      longest = std::min(longest, most);
      if (!has_lengths_up_to(longest)) return;
      const Traversal bounded = up_to(longest);
      const Formula& length = bounded.walk.extent;
      const Formula is_not_decoded = either(less(length, kShortestDecoded), 1 - few_rows_);
      add(name, both(both(less(left(), longest + 1), is_not_decoded), condition), bounded,
          lanes_for_rows(bounded, planner_.wave_bits),
          longest <= (int64_t{loads_} * depth_ << planner_.wave_bits) ? Reach::kOneBatch
                                                                      : Reach::kWhole);
    };
    // Up to three and a half loads a lane, a workgroup's barrier costs what its lanes would save.
    const int64_t always =
        std::max(int64_t{loads_} << planner_.wave_bits, int64_t{7} << (planner_.block_bits - 1)) *
        depth_;
    const int64_t least_for_workgroup =
        std::min(always, few_rows_.is(0) ? always : kShortestDecoded - 1) + 1;
    const int64_t before = shortest_;
    if (is_main) {
      const int64_t half_wave = int64_t{loads_} * depth_ << (planner_.wave_bits - 1);
      add_up_to("rows_per_wave", half_wave, 1);
      shortest_ = std::max(shortest_, half_wave + 1);
    }
    const Formula fills_device = planner_.fills_device(rows_ * (1 << planner_.wave_bits));
    add_up_to("wave_per_row",
              fills_device.is(0) ? always : std::max(int64_t{kMostVectorsForWave} * depth_, always),
              either(less(left(), always + 1), fills_device));
    shortest_ = std::max(before, least_for_workgroup);
  }

  /// Adds workgroups large enough to load a decoded row at once, and returns whether they leave no
  /// row that is worth splitting. Where elements are costly, shorter rows gain from that too.
  bool add_decoded_rows() {
    const bool is_costly = planner_.work.cost >= kLeastCostToSpread;
    const int64_t usual = int64_t{loads_} * depth_ << planner_.block_bits;
    const int64_t least = std::max(
        is_costly ? kShortestSpread : std::max<int64_t>(usual + 1, kShortestDecoded), left().min());
    // One vector of any length is no decoding step.
    const bool is_vector = rows_.is(1) && length_.max() > kLongestDecoded;
    // Costly rows gain until a wave for each would give every unit a usual workgroup.
    const int in_unit = is_costly ? 1 << (kUsualBlockBits - planner_.wave_bits) : 1;
    const int most_rows = std::max(planner_.target.typical_units * in_unit, kFewRows);
    // Two of the largest workgroups fill a CU.
    const int64_t most_elements =
        int64_t{kLongestDecoded} * std::max(2 * planner_.target.typical_units, kFewRows);
    const Formula is_few =
        both(less(rows_, most_rows + 1),
             is_costly ? less(rows_.within(1, most_rows) * length_.within(1, kLongestDecoded),
                              most_elements + 1)
                       : 1);
    if (least > std::min<int64_t>(length_.max(), kLongestDecoded) || is_vector ||
        !allows_large_workgroups() || is_few.is(0)) {
      return false;
    }
    const Traversal bounded = traversal_.where(length_, least, kLongestDecoded)
                                  .with_rows_up_to(most_rows)
                                  .flattened(depth_);
    const Formula vectors = bounded.walk.extent / depth_;
    const Formula most_bits =
        min(ceil_log2(divide_up(vectors.max(), kDecodedElements / depth_)), kLargestBlockBits);
    const auto loads = static_cast<int>(divide_up(vectors.max(), power_of_two(most_bits)).max());
    if (loads > std::max(planner_.budget.most_loads({.depth = depth_}), loads_)) return false;
    const Formula bits = max(ceil_log2(divide_up(vectors, loads)), planner_.wave_bits);
    const Formula is_in_range = both(less(least - 1, left()), less(left(), kLongestDecoded + 1));
    const Formula condition = both(is_few, is_in_range);
    if (!planner_.can_reach(condition)) return false;
    planner_.add_variant(condition, planner_.held("few_rows", bounded,
                                                  {.along_bits = bits,
                                                   .depth = depth_,
                                                   .loads = loads,
                                                   .block_bits = static_cast<int>(bits.max()),
                                                   .is_one_team = true}));
    return length_.max() <= kLongestDecoded;
  }

  /// With one to four rows for each CU, a workgroup's rows would be split to fill the device with
  /// waves. The largest workgroups can do that in one launch. They also take fewer rows that are
  /// too short to split, in fewer trips to memory.
  void add_large_workgroups() {
    // Whole rows load the CUs unevenly. Up to here that costs less than a second launch.
    constexpr int kMostBatches = 16;
    const int64_t batches = divide_up(length_, loads_ * depth_ << planner_.block_bits).max();
    const bool may_split = batches >= kFewestBatchesToSplit;
    if (!length_.is_constant() || (!may_split && length_.min() <= kLongestDecoded) ||
        batches > kMostBatches || !allows_large_workgroups()) {
      return;
    }
    const Formula units = planner_.deciding_units(rows_);
    const int bits = log2_of(kThreadsPerUnit);
    const Formula fewest = may_split ? units : 0;
    planner_.add("large_workgroup_per_row",
                 both(less(fewest - 1, rows_),
                      less(rows_, units * (kThreadsPerUnit >> planner_.block_bits))),
                 traversal_,
                 {.along_bits = bits, .depth = depth_, .loads = loads_, .block_bits = bits},
                 Reach::kWhole);
  }

  void add_workgroup_rows(bool is_decoded) {
    if (!has_lengths_up_to(kUnbounded)) return;
    if (!is_decoded) add_large_workgroups();
    add("workgroup_per_row", 1, up_to(kUnbounded), planner_.block_bits,
        is_decoded ? Reach::kWhole : Reach::kShared);
  }

  Planner& planner_;
  const Traversal& traversal_;
  const Formula length_;
  const Formula rows_;
  const int depth_;
  const int loads_;
  const Formula few_rows_;
  int64_t shortest_ = 1;        ///< The least length that no variant has taken.
  Formula is_long_enough_ = 1;  ///< False for the lengths that are left to a later scope.
};

}  // namespace

void plan_rows(Planner& planner, const Traversal& traversal) {
  RowPlanner(planner, traversal).plan();
}

}  // namespace foldsmith
