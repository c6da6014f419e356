#include <algorithm>

#include "templates/constants.h"
#include "tool/tiling/split.h"
#include "tool/tiling/strategies.h"

// The order that docs/determinism.md defines. It fixes the number of slots, and so the size of a
// team that reads along a row. Where neighbouring rows are neighbours in memory, lanes read those
// instead, and each takes a subtree of the slots.

namespace foldsmith {
namespace {

/// A lane keeps its columns' states for each level of a tree of up to 1024 slots.
constexpr int kMostColumnStateBytes = 24;
constexpr int kRound = fs::kPortableSlots * fs::kPortableSteps;

Formula portable_team_bits(const Formula& count) {
  return select(less(fs::kPortableLongestShort, count), fs::kPortableLongTeamBits,
                min(ceil_log2(divide_up(count, kRound)), fs::kPortableShortTeamBits));
}

/// A batch is `rounds` rounds of 2^order_bits slots, and a tail takes whole steps of one.
void divide_into_rounds(Function& function, const Formula& order_bits, int rounds) {
  Tiling& tiling = function.tiling;
  const Formula& count = function.traversal.walk.extent;
  const int adjacent = tiling.slots / tiling.depth;
  const Formula slots = power_of_two(order_bits);
  const Formula span = slots * fs::kPortableSteps * rounds;
  tiling.loads = fs::kPortableSteps * adjacent * rounds;
  Walk& walk = function.walk;
  walk.whole = count / span * span;
  walk.tail = count % span;
  walk.whole_batches = !walk.whole.is(0);
  const Formula steps = divide_up(count % (slots * fs::kPortableSteps), slots);
  walk.tail_loads = adjacent * static_cast<int>(min(steps, fs::kPortableSteps).max());
}

/// Adds the variant for counts in [least, most].
void add_range(Planner& planner, const std::string& name, const Traversal& traversal, int64_t least,
               int64_t most, int depth) {
  const Formula condition = most == kUnbounded ? 1 : less(traversal.walk.extent, most + 1);
  if (!planner.can_reach(condition)) return;
  const Traversal bounded = traversal.where(traversal.walk.extent, least, most);
  planner.add_variant(condition, portable_walk(planner, name, bounded, depth));
}

/// How many parts share a chunk of columns, in bits, and how many of those bits a lane of the
/// second launch takes. Its lanes make one tree of up to 256 parts, or of subtrees of up to four.
std::pair<Formula, Formula> share_chunks(const Planner& planner, const Function& function,
                                         const Formula& own_bits) {
  constexpr int kMostSubtreeBits = 2;
  const Formula& count = function.traversal.walk.extent;
  const Formula chunks = divide_up(count, fs::kPortableChunk);
  const Formula workgroups = function.tiles.count * chunks;
  const Formula units =
      planner.deciding_units(workgroups) * (kThreadsPerUnit >> planner.block_bits);
  const Formula batches = count / power_of_two(function.tiling.along_bits + 3);
  const Formula affordable = count * planner.work.element_bytes / (32 * planner.work.state_bytes);
  const Formula wanted = ceil_log2(min(min(divide_up(units, workgroups), affordable), batches));
  const Formula free_lane_bits = kUsualBlockBits - ceil_log2(chunks);
  const Formula most_bits = select(less(free_lane_bits, 0), 0, free_lane_bits + kMostSubtreeBits);
  const Formula bits = select(less(batches, kFewestBatchesToSplit), 0,
                              max(min(min(wanted, own_bits), most_bits), 0));
  return {bits, clamp(bits - max(free_lane_bits, 0), 0, kMostSubtreeBits)};
}

void add_portable_columns(Planner& planner, const std::string& name, const Formula& condition,
                          const Traversal& traversal, int columns) {
  using enum Member::Kind;
  constexpr int kStripBytes = 512;
  if (!planner.can_reach(condition)) return;
  const Formula& count = traversal.walk.extent;
  const Formula team_bits = portable_team_bits(count);
  const int block_bits = planner.block_bits;
  const Formula widest = min(ceil_log2(divide_up(traversal.columns.extent, columns)), block_bits);
  const int strip_bits = log2_of(kStripBytes / (columns * planner.budget.widest_element));
  const Formula low_bits = min(
      widest, select(planner.starts_on_lines(traversal.walk), std::min(strip_bits, 7), block_bits));
  const Formula along_bits = min(block_bits - low_bits, team_bits);
  Function function = planner.start(name, Form::kWalkRows, traversal,
                                    {.low_bits = min(widest, block_bits - along_bits),
                                     .along_bits = along_bits,
                                     .columns = columns,
                                     .slots = 1});
  // The order leaves narrow arrays too few lanes to fill the device, so each loads two rounds.
  const bool doubles = count.max() > fs::kPortableLongestShort && traversal.runs.empty() &&
                       planner.budget.loads_in_flight(function.tiling) >= 2 * fs::kPortableSteps;
  const Formula order_bits = team_bits + log2_of(fs::kPortableSlots);
  divide_into_rounds(function, order_bits, doubles ? 2 : 1);

  const Formula own_bits = order_bits - along_bits;
  const auto [group_bits, subtree_bits] = share_chunks(planner, function, own_bits);
  function.split = split_into_chunks(count, group_bits);
  function.subtree_bits = subtree_bits;
  function.members = {{kBounded, "order_bits", order_bits},
                      {kBounded, "group_bits", group_bits},
                      {kBounded, "slot_bits", (own_bits - group_bits).within(0, kUnbounded)}};
  planner.add_variant(condition, std::move(function));
}

}  // namespace

Function portable_walk(const Planner& planner, const std::string& name, const Traversal& traversal,
                       int depth) {
  const Formula bits = portable_team_bits(traversal.walk.extent);
  Function function =
      planner.start(name, Form::kWalkRows, traversal,
                    {.along_bits = bits, .depth = depth, .slots = fs::kPortableSlots});
  // Only a tiling of one fixed size can afford a second copy of the loop's body. Over several runs,
  // each load divides to find its address, and two rounds of that overflow the registers.
  const bool doubles =
      planner.work.is_one_trip() && bits.is_constant() && traversal.runs.empty() &&
      planner.budget.loads_in_flight({.depth = fs::kPortableSlots}) >= 2 * fs::kPortableSteps;
  divide_into_rounds(function, bits + log2_of(fs::kPortableSlots), doubles ? 2 : 1);
  function.split = split_into_chunks(traversal.walk.extent);
  return function;
}

void plan_portable(Planner& planner, const Traversal& traversal) {
  // A lane's four slots make one load only if they never straddle two runs.
  const bool in_fours =
      traversal.outer.empty() || traversal.walk.extent.is_multiple_of(fs::kPortableSlots);
  const int depth = in_fours ? fs::kPortableSlots : 1;
  const Traversal flat = traversal.flattened(1);
  if (in_fours) add_range(planner, "portable_tiny", flat, 1, fs::kPortableSlots - 1, 1);
  add_range(planner, "portable_short", flat, depth, fs::kPortableLongestShort, depth);
  add_range(planner, "portable_long", flat, fs::kPortableLongestShort + 1, kUnbounded, depth);
}

bool suits_portable_columns(const Demands& demands, const Traversal& traversal) {
  // Up to one round, a team is one lane, and so neighbouring lanes read neighbouring columns
  // anyway.
  return demands.work().is_one_trip() && demands.work().state_bytes <= kMostColumnStateBytes &&
         traversal.count().max() > kRound;
}

void plan_portable_columns(Planner& planner, const Traversal& traversal) {
  const Traversal flat = traversal.flattened(1);
  const Formula& width = flat.columns.extent;
  const int columns =
      std::min(planner.budget.vector_width(flat.columns),
               floor_power_of_two(kMostColumnStateBytes / planner.work.state_bytes));
  add_portable_columns(planner, "portable_narrow_columns", less(width, columns),
                       flat.where(width, 1, columns - 1), 1);
  add_portable_columns(planner, "portable_columns", 1, flat.where(width, columns, kUnbounded),
                       columns);
}

}  // namespace foldsmith
