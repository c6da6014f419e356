#include "tool/tiling/split.h"

#include <algorithm>

#include "templates/constants.h"

namespace foldsmith {
namespace {

/// The parts that fill the device, or 1 where that does not pay.
Formula parts_to_fill(const Planner& planner, const Function& function, const Formula& batches,
                      bool always) {
  const Work& work = planner.work;
  const Formula& tiles = function.tiles.count;
  const Formula units = planner.deciding_units(tiles);
  if (work.levels == 0) {
    constexpr int kFreePartsPerUnit = 32;  // Parts cost nothing here.
    return divide_up(units * planner.knobs.workgroups_per_unit.value_or(kFreePartsPerUnit), tiles);
  }
  const int block = function.least_block();
  const int per_unit = planner.knobs.workgroups_per_unit.value_or(kThreadsPerUnit / block);
  // Partial results are written and read again. Keep them to 1/32 of the input; the two that any
  // split needs may take a fifth. Where each part reads the states of all, keep those to a quarter.
  const Formula states = function.traversal.count() * work.element_bytes / work.state_bytes;
  const Formula affordable =
      work.walks() > 1 ? power_of_two(ceil_log2(states / 4) / 2) : states / 32;
  const Formula gatherers =
      work.is_one_trip() ? 1 << kUsualBlockBits : power_of_two(function.tiling.along_bits);
  Formula to_fill = min(divide_up(Formula::compute_units() * per_unit, tiles),
                        min(affordable, gatherers * fs::kPartChain));
  if (always) return to_fill;
  // A launch costs about 4 us, in which one CU moves a few hundred KiB. Before several of them,
  // three CUs in four are enough to keep the memory busy.
  Formula idles =
      work.is_one_trip() ? less(tiles, units * per_unit) : less(tiles * 4, units * per_unit * 3);
  // Where a split adds a walk, it must win that back. Memory has about 10 KiB in flight for each
  // CU.
  if (work.split_levels > 0) idles = less(tiles * block * function.tiling.loads, units * 640);
  const Formula pays = both(less(kFewestBatchesToSplit - 1, batches), less(9, states));
  return select(both(idles, pays), max(to_fill, 2), 1);
}

}  // namespace

Batches batches_of(const Function& function) {
  const Tiling& tiling = function.tiling;
  const Traversal& traversal = function.traversal;
  const Formula span = power_of_two(tiling.along_bits) * tiling.depth * tiling.loads;
  return {function.walk.one_batch ? 1 : divide_up(traversal.walk.extent, span),
          divide_up(traversal.outer_count(), power_of_two(tiling.row_lane_bits) * tiling.rows)};
}

Split split_of(const Planner& planner, const Function& function, bool always) {
  const Batches batches = batches_of(function);
  // Batches of singles lengthen a chain too. Columns of a named length split sooner than they must,
  // which costs next to nothing and lets `verify` reach the split with half the memory.
  const bool halves = (function.traversal.by_columns && !batches.total().is_constant()) ||
                      (!function.traversal.runs.empty() && function.walk.single_loads > 0);
  const int longest = fs::kChain * fs::kChain / (halves ? 2 : 1);
  const Formula for_accuracy = planner.work.rounds ? divide_up(batches.total(), longest) : 1;
  Formula wanted =
      clamp(parts_to_fill(planner, function, batches.total(), always), for_accuracy, kMaxGridYZ);
  if (const Formula& bits = function.tiling.along_bits; function.tiling.is_one_team) {
    wanted = select(equal(bits, bits.min()), wanted, 1);
  }

  Split split;
  split.outer_parts = min(wanted, batches.outer);
  split.walk_parts = min(divide_up(wanted, split.outer_parts), batches.along_walk);
  if (planner.work.is_in_order) {
    // Each part takes the same number of neighbouring batches, so further ones would have none.
    split.walk_parts =
        divide_up(batches.along_walk,
                  divide_up(batches.along_walk, split.walk_parts).within(1, kUnbounded))
            .within(1, kMaxGridYZ);
  }
  if (!split.outer_parts.is(1)) {
    split.walk_parts = min(split.walk_parts, max(kMaxGridYZ / split.outer_parts, 1));
  }
  split.is_split = always ? 1 : both(less(1, wanted), less(1, batches.total()));
  split.parts = (split.outer_parts * split.walk_parts).within(1, kMaxGridYZ);
  return split;
}

void spread_parts(const Planner& planner, Function& function) {
  // With more waves on a SIMD, they take longer to issue than a longer wave would to run. Without
  // folds, a wave does little but for its elements, so there may be as many as a CU holds.
  const bool folds = planner.work.levels > 0;
  const int most_in_unit = folds ? 2 : 8;
  const Tiling& tiling = function.tiling;
  Walk& walk = function.walk;
  Split& split = function.split;
  if (planner.knobs.workgroups_per_unit || tiling.loads == 1) return;
  // Each lane gathers at most one part. Without folds, so many parts fill any device anyway.
  constexpr int kMostFreeParts = 1 << 13;
  const int64_t lanes = function.least_block();
  const int64_t per_load = lanes * tiling.depth;
  const int64_t longest = (folds ? lanes : kMostFreeParts) * per_load;
  const Formula& extent = function.traversal.walk.extent;
  const Formula length = extent.within(0, longest);
  const Formula workgroups = function.tiles.count * divide_up(length, per_load);
  const Formula loads = divide_up(workgroups, planner.deciding_units(workgroups) * most_in_unit);
  const Formula spreads =
      both(both(split.is_split, less(loads, tiling.loads)), less(extent, longest + 1));
  const Formula share = loads.within(1, tiling.loads - 1) * per_load;
  walk.tail_share = select(spreads, share, 0);
  walk.tail = select(spreads, length, walk.tail);
  walk.whole = select(spreads, 0, walk.whole);
  walk.whole_batches = !walk.whole.is(0);
  walk.tail_loads = static_cast<int>(select(spreads, share / per_load, walk.tail_loads).max());
  split.parts = split.walk_parts = select(spreads, divide_up(length, share), split.parts);
}

Split split_into_chunks(const Formula& count, const Formula& group_bits) {
  constexpr int kMostLayerBits = 31;  // The loader refuses so many tiles.
  const Formula chunks = divide_up(count, fs::kPortableChunk);
  const Formula parts = chunks * power_of_two(group_bits);
  return {.is_split = less(1, parts),
          .parts = parts,
          .walk_parts = min(parts, kMaxGridYZ),
          .layer_bits = min(ceil_log2(divide_up(chunks, kMaxGridYZ)), kMostLayerBits)};
}

Formula least_chunk_bits(const Work& work, const Formula& extent) {
  const int ratio = std::max(2 * work.state_bytes / work.element_bytes, 1);
  return (ceil_log2(extent) + ceil_log2(ratio)) / 2;
}

int last_pass(const Work& work) {
  // Other workgroups read what an aliased result replaces, so that waits for a launch of its own.
  return work.levels + (work.stores_elements && work.aliases_results ? 1 : 0);
}

PlannedLaunch launch_of(const Function& function, int place, int pass, const Work& work) {
  const bool walks = pass < work.levels + (work.stores_elements ? 1 : 0);
  return {place, pass, walks ? function.split.walk_parts * function.split.outer_parts : 1,
          function.least_block()};
}

Formula lay_out_parts(Function& function, const Work& work) {
  const bool is_finish = function.form == Form::kFinishRows;
  const int last = work.is_one_trip() && !is_finish ? 0 : last_pass(work);
  function.members.push_back(pass_member("pass", is_finish ? last : 0, last));
  if (work.levels == 0) return 0;
  function.members.push_back({Member::Kind::kWorkspace, "partials"});
  Split& split = function.split;
  split.partial_bits = function.tiling.low_bits + ceil_log2(function.tiling.columns);
  const Formula block = power_of_two(split.partial_bits);
  const Formula slots = divide_up(function.traversal.rows(), block) * block * split.parts;
  if (work.levels > 1 || work.is_in_order) split.slots = slots;
  const Formula gathered = divide_up(split.parts, power_of_two(function.tiling.along_bits));
  split.chains_parts = work.rounds && function.tiling.slots == 0 && gathered.max() > fs::kPartChain;
  return slots * work.state_bytes;
}

/// Its teams are as small as leaves each lane about eight parts.
Function finishing_function(const Planner& planner, const std::string& name,
                            const Traversal& traversal, const Formula& parts) {
  constexpr int kMostLowBits = 4;
  const bool portable = planner.demands.follows_portable_order;
  const Formula rows = traversal.rows();
  Function function{.name = name,
                    .form = Form::kFinishRows,
                    .traversal = traversal,
                    .split = {.is_split = 1, .parts = parts.within(2, kUnbounded)},
                    .has_wide_positions = needs_64_bits(parts)};
  Split& split = function.split;
  Tiling& tiling = function.tiling;
  tiling.slots = portable ? 1 : 0;
  // A lone row has a workgroup anyway, and a team of fixed size needs no branches.
  tiling.along_bits = rows.is(1) && !portable
                          ? kUsualBlockBits
                          : clamp(ceil_log2(split.parts) - (portable ? 0 : 3), 0, kUsualBlockBits);
  if (!portable) {
    tiling.low_bits = min(min(ceil_log2(rows), kMostLowBits), kUsualBlockBits - tiling.along_bits);
  }
  const Work& work = planner.work;
  const int most_loads = work.state_bytes <= 8 && !portable ? 8 : work.cost > 32 ? 1 : 4;
  const Formula loads = min(divide_up(split.parts, power_of_two(tiling.along_bits)), most_loads);
  tiling.loads = split.part_loads = static_cast<int>(loads.max());
  const Formula tiles = divide_up(rows, power_of_two(kUsualBlockBits - tiling.along_bits));
  function.tiles = layered_tiles_of(1 << kUsualBlockBits, tiles, rows);
  function.members.push_back({Member::Kind::kOutput, "rows", rows});
  return function;
}

}  // namespace foldsmith
