#include "tool/tiling/planner.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "templates/constants.h"
#include "tool/tiling/split.h"

namespace foldsmith {
namespace {

/// The largest cache in front of any target's memory. Only larger inputs gain from bypassing it.
constexpr int64_t kCacheBytes = int64_t{256} << 20;

Strips strips_of(const Traversal& traversal, const Tiling& tiling, int block_bits) {
  const Formula& width = traversal.columns.extent;
  const Formula lines = traversal.line_count();
  Formula strip = power_of_two(tiling.low_bits) * tiling.columns;
  Formula band =
      power_of_two(max(block_bits - tiling.low_bits -
                           (tiling.along_bits + tiling.row_lane_bits).within(0, block_bits),
                       0));
  if (tiling.is_one_team) band = 1;
  const bool repeats_columns = width.min() / strip.max() > lines.min();
  Formula& repeated = repeats_columns ? strip : band;
  repeated = repeated * tiling.repeat;
  return {.per_line = divide_up(width, strip),
          .bands = divide_up(lines, band),
          .strip = strip,
          .band = band,
          .repeats_columns = repeats_columns,
          .whole_lines = lines.is_multiple_of(band.max()),
          .whole_strips = width.is_multiple_of(strip.max())};
}

/// Divides the walked axis into whole batches and a tail.
void divide_walk(Function& function, bool one_batch) {
  const Tiling& tiling = function.tiling;
  const Traversal& traversal = function.traversal;
  const Formula& extent = traversal.walk.extent;
  const Formula lanes = power_of_two(tiling.along_bits);
  const Formula span = lanes * tiling.depth * tiling.loads;
  Walk& walk = function.walk;
  walk.tail = one_batch ? extent : extent % span;
  walk.whole = one_batch ? 0 : extent / span * span;
  walk.one_batch = one_batch;
  walk.whole_batches = !walk.whole.is(0);
  walk.tail_loads =
      static_cast<int>(min(divide_up(walk.tail, lanes * tiling.depth), tiling.loads).max());
  // Where rows are several runs, covers leave no more than a single for two vectors.
  const int most_singles = !one_batch               ? 4
                           : traversal.runs.empty() ? tiling.depth
                                                    : (tiling.loads + 1) / 2;
  walk.single_loads =
      static_cast<int>(min(divide_up(traversal.singles, lanes), most_singles).max());
}

/// A tail whose length only the launch knows is cheaper in pieces than under masks. Returns whether
/// this is one.
bool take_tail_in_pieces(Function& function) {
  const Tiling& tiling = function.tiling;
  Walk& walk = function.walk;
  const Formula per_load = power_of_two(tiling.along_bits) * tiling.depth;
  const Formula span = per_load * tiling.loads;
  const bool is_known = walk.tail.is_constant() && span.is_constant();
  if (!walk.moves_back || is_known || walk.tail_loads <= 1 || tiling.rows * tiling.repeat != 1) {
    return false;
  }
  if (walk.one_batch && walk.tail.max() >= span.min()) {
    walk.whole_batches = true;
    walk.tail = select(less(walk.tail, span), walk.tail, 0);
  }
  // Only a loop of batches asks whether the launch streams.
  if (walk.one_batch && !walk.streams.is_constant()) walk.streams = 0;
  walk.largest_piece = floor_power_of_two(min(walk.tail / per_load, tiling.loads - 1).max());
  return true;
}

}  // namespace

Planner::Planner(const Demands& planned, const Target& planned_for, const Knobs& tuned, Plan& plan,
                 Scope planned_scope)
    : demands(planned),
      work(planned.work()),
      target(planned_for),
      knobs(tuned),
      scope(std::move(planned_scope)),
      budget(planned, planned_for, tuned),
      wave_bits(log2_of(planned_for.wave_size)),
      block_bits(budget.block_bits),
      plan_(plan) {}

Formula Planner::deciding_units(const Formula& amount) const {
  if (amount.is_constant()) return target.typical_units;
  return min(Formula::compute_units(), target.typical_units);
}

Formula Planner::fills_device(const Formula& lanes) const {
  return less(deciding_units(lanes) * kThreadsPerUnit - 1, lanes);
}

Formula Planner::starts_on_lines(const Loop& loop) const {
  const int lead = leading_access(demands.space);
  const Formula pitch = loop.step[lead] * demands.space.accesses[lead].bytes;
  if (pitch.is_multiple_of(kCacheLineBytes)) return 1;
  return equal(max(pitch, 0 - pitch) % kCacheLineBytes, 0);
}

bool Planner::can_reach(const Formula& condition) const {
  return !is_complete_ && !both(scope.guard, condition).is(0);
}

Function Planner::start(const std::string& name, Form form, const Traversal& traversal,
                        const Tiling& tiling) const {
  const int bits = tiling.block_bits == 0 ? block_bits : tiling.block_bits;
  Strips strips = strips_of(traversal, tiling, bits);
  const Formula team_end = tiling.low_bits + tiling.along_bits + tiling.row_lane_bits;
  if (traversal.lines.size() == 1 && team_end.min() < wave_bits &&
      needs_64_bits(traversal.line_count())) {
    strips.band_step = traversal.lines[0].step;
    for (Formula& offset : *strips.band_step) offset = offset * strips.band;
  }
  Function function{
      .name = scope.prefix + name,
      .form = form,
      .traversal = traversal,
      .tiling = tiling,
      .tiles = layered_tiles_of(1 << bits, strips.bands * strips.per_line, traversal.rows()),
      .strips = strips,
      .walk = {.moves_back = work.is_one_trip() && !demands.space.segments},
      .has_wide_positions =
          needs_64_bits(max(traversal.walk.extent + traversal.singles, traversal.outer_count()))};

  const bool reads_again =
      form != Form::kHoldRows &&
      work.unsplit_walks() + (work.stores_elements && work.ranks > 0 ? 1 : 0) > 1;
  int input_bytes = 0;
  for (size_t i = 0; i < demands.space.accesses.size(); ++i) {
    const Access& access = demands.space.accesses[i];
    if ((tiling.columns == 1 || traversal.columns.step[i].is(1)) &&
        (tiling.depth == 1 || traversal.walk.step[i].is(tiling.columns)) && access.bytes != 0) {
      function.walk.contiguous |= uint64_t{1} << i;
    }
    if (access.is_input && !access.is_per_row && tiling.columns > 1 &&
        traversal.columns.step[i].is(0)) {
      function.walk.steady |= uint64_t{1} << i;
    }
    // Other rows read smaller arrays again.
    if (access.is_input && access.is_full && !access.is_shared) {
      function.walk.nontemporal |= uint64_t{1} << i;
      input_bytes += access.bytes;
    }
  }
  // Smaller parts have smaller caches. Neighbouring segments share cache lines.
  const Formula bytes = traversal.rows() * traversal.count() * input_bytes;
  const Formula is_large = less(kCacheBytes / target.typical_units * deciding_units(bytes), bytes);
  const bool may_stream = scope.is_main && !demands.space.segments && (bytes.max() > kCacheBytes);
  function.walk.streams = reads_again                 ? 0
                          : knobs.nontemporal         ? int{*knobs.nontemporal}
                          : !may_stream               ? 0
                          : bytes.min() > kCacheBytes ? 1
                                                      : is_large;
  return function;
}

Function Planner::held(const std::string& name, const Traversal& traversal,
                       const Tiling& tiling) const {
  Function function = start(name, Form::kHoldRows, traversal, tiling);
  divide_walk(function, true);
  const Formula per_load = power_of_two(tiling.along_bits) * tiling.depth;
  function.walk.sure_loads = static_cast<int>((traversal.walk.extent / per_load).min());
  return function;
}

Function Planner::walked(const std::string& name, const Traversal& traversal,
                         const Tiling& tiling) const {
  Function function = start(name, Form::kWalkRows, traversal, tiling);
  divide_walk(function, false);
  function.walk.two_levels = work.rounds && batches_of(function).total().max() > fs::kChain;
  return function;
}

/// One batch along the walked axis may be too few loads. Outer rows, or else further rows, make up
/// the number.
void Planner::fill_short_batches(const Traversal& traversal, Tiling& tiling) const {
  // These loads are masked, which costs code and registers.
  const int usual = budget.loads_in_flight(tiling);
  const int wanted =
      knobs.loads_in_flight ? usual : std::min({usual, 4, 32 / (tiling.columns * tiling.depth)});
  const int factor = floor_power_of_two(wanted / tiling.loads);
  if (!traversal.outer.empty()) {
    tiling.rows = static_cast<int>(std::min<int64_t>(factor, traversal.outer_count().max()));
    return;
  }
  const Formula lanes =
      divide_up(traversal.rows(), tiling.columns) * power_of_two(tiling.along_bits);
  const bool within_wave =
      (tiling.low_bits + tiling.along_bits).max() <= wave_bits || tiling.along_bits.is(0);
  if (within_wave && lanes.max() / factor >= int64_t{target.typical_units} * kThreadsPerUnit) {
    tiling.repeat = std::min(factor, std::max(budget.most_states() / tiling.columns, 1));
  }
}

void Planner::add(const std::string& name, const Formula& condition, const Traversal& traversal,
                  Tiling tiling, Reach reach) {
  if (!can_reach(condition)) return;
  const int64_t needed_loads =
      divide_up(traversal.walk.extent, power_of_two(tiling.along_bits) * tiling.depth).max();
  const bool one_batch =
      work.is_one_trip() && (reach == Reach::kOneBatch || needed_loads <= tiling.loads);
  if (one_batch) {
    tiling.loads = static_cast<int>(std::min<int64_t>(tiling.loads, needed_loads));
    fill_short_batches(traversal, tiling);
  }
  // Lanes that no row needs share the outer rows.
  const Formula spare_bits =
      block_bits - tiling.low_bits - tiling.along_bits - ceil_log2(traversal.line_count());
  tiling.row_lane_bits =
      clamp(spare_bits, 0, ceil_log2(divide_up(traversal.outer_count(), tiling.rows)));

  Function function = start(name, Form::kWalkRows, traversal, tiling);
  divide_walk(function, one_batch);
  const bool is_all = one_batch && traversal.outer.empty();
  if (!take_tail_in_pieces(function) && is_all) function.form = Form::kHoldRows;
  function.walk.two_levels = work.rounds && batches_of(function).total().max() > fs::kChain;
  if (reach != Reach::kWhole && !is_all) function.split = split_of(*this, function);
  if (reach == Reach::kSpread) spread_parts(*this, function);
  add_variant(condition, std::move(function));
}

int Planner::add_function(Function function) {
  // In order, the last waves of a team have the end of a row, as do the last lanes of a column.
  const Tiling& tiling = function.tiling;
  if (work.is_in_order && (function.traversal.by_columns || tiling.along_bits.max() > wave_bits)) {
    const Formula span = power_of_two(tiling.along_bits) * tiling.depth * function.walk.tail_loads;
    if (function.walk.tail.min() < span.max()) function.walk.sure_loads = 0;
  }
  if (function.form == Form::kWalkRows && !function.split.layer_bits.is(0)) {
    const Formula count = function.tiles.count * power_of_two(function.split.layer_bits);
    function.tiles = layered_tiles_of(function.tiles.block, count, function.traversal.rows());
  }
  plan_.functions.push_back(std::move(function));
  return static_cast<int>(plan_.functions.size()) - 1;
}

void Planner::add_variant(PlannedVariant variant) {
  if (!can_reach(variant.condition)) return;
  is_complete_ = variant.condition.is(1);
  variant.condition = both(scope.guard, variant.condition);
  plan_.variants.push_back(std::move(variant));
}

void Planner::add_variant(const Formula& condition, Function function) {
  const Formula is_split = function.split.is_split;
  if (is_split.is(0)) function.split = {};
  const int place = static_cast<int>(plan_.functions.size());
  if (can_reach(both(condition, is_split))) {
    PlannedVariant variant{function.name + "_split", both(condition, is_split)};
    variant.workspace_bytes = lay_out_parts(function, work);
    for (int pass = 0; pass <= last_pass(work); ++pass) {
      variant.launches.push_back(launch_of(function, place, pass, work));
    }
    add_variant(std::move(variant));
  }
  const Formula& bits = function.tiling.along_bits;
  if (function.tiling.is_one_team && !bits.is_constant()) {
    const int step = bits.is_multiple_of(2) ? 2 : 1;
    for (int own = static_cast<int>(bits.min()); own <= bits.max(); own += step) {
      add_variant({fmt::format("{}_{}", function.name, 1 << own),
                   both(condition, less(bits, own + 1)),
                   0,
                   {{.function = place, .block = 1 << own}}});
    }
  } else if (!is_split.is(1)) {
    add_variant({function.name, condition, 0, {{place}}});
  }
  add_function(std::move(function));
}

void Planner::add_finish(const Traversal& traversal) {
  std::vector<size_t> unfinished;
  for (size_t i = 0; i < plan_.variants.size(); ++i) {
    const std::vector<PlannedLaunch>& launches = plan_.variants[i].launches;
    if (launches.size() > 1 && launches.back().function == launches[0].function) {
      unfinished.push_back(i);
    }
  }
  if (unfinished.empty()) return;
  const auto first_of = [&](size_t variant) -> Function& {
    return plan_.functions[plan_.variants[variant].launches[0].function];
  };
  const auto of_chosen = [&](auto value_of) {
    Formula chosen = value_of(first_of(unfinished.back()));
    for (const size_t variant : unfinished | std::views::reverse | std::views::drop(1)) {
      chosen = select(plan_.variants[variant].condition, value_of(first_of(variant)), chosen);
    }
    return chosen;
  };
  const Function& last = first_of(unfinished.back());
  Function finish = finishing_function(
      *this, last.name + "_finish", unfinished.size() == 1 ? last.traversal : traversal,
      of_chosen([](const Function& first) { return first.split.parts; }));
  const Formula subtree_bits = of_chosen([](const Function& first) { return first.subtree_bits; });
  if (!subtree_bits.is(0))
    finish.members.push_back({Member::Kind::kBounded, "subtree_bits", subtree_bits});
  const Formula bytes = lay_out_parts(finish, work);
  for (const size_t variant : unfinished) {
    first_of(variant).split.partial_bits = finish.split.partial_bits;
    PlannedLaunch& second = plan_.variants[variant].launches.back();
    second.function = static_cast<int>(plan_.functions.size());
    second.block = finish.tiles.block;
    plan_.variants[variant].workspace_bytes = bytes;
  }
  add_function(std::move(finish));
}

}  // namespace foldsmith
