#include <algorithm>
#include <bit>
#include <map>

#include "templates/constants.h"
#include "tool/tiling/chunks.h"
#include "tool/tiling/estimate.h"
#include "tool/tiling/split.h"
#include "tool/tiling/strategies.h"

// Work that selects some elements of each row. A few lanes hold a short row, and a workgroup takes
// any other. A long one is first cut into blocks, and a launch that fills the device finds each
// block's peak, so that the workgroup reads only the best blocks.

namespace foldsmith {
namespace {

constexpr int kSmallBlockBits = 6;
/// Its lanes must hold the whole shortlist between them.
constexpr int kMostSmallBlockRanks = 128;
/// The entries that a lane takes at a time, if registers and code size allow.
constexpr int kMostEntries = 16;
/// A team lies in one wave on every target.
constexpr int kMostTeamBits = 5;
/// With up to so many blocks for each lane, an in_top's workgroup holds all of a row's peaks.
constexpr int kSievePeaksPerLane = 8;
constexpr int kChunksPerUnit = 8;
/// Most axes have no long segment, so one of this many of the least chunks is not worth a launch.
constexpr int kUnsplitChunks = 4;

/// What the launches of a shared row, or segment, are made of. `walker` folds it and stores its
/// elements.
struct Steps {
  int walker;
  Formula walker_height;
  PlannedLaunch peaks;
  int ranker;

  std::vector<PlannedLaunch> launches(const Work& work) const {
    std::vector<PlannedLaunch> all;
    for (int pass = 0; pass < work.levels; ++pass) all.push_back({walker, pass, walker_height});
    all.insert(all.end(), {peaks, {ranker, work.levels}});
    // Elements come last, as they may replace the inputs.
    for (int pass = work.levels; work.stores_elements && pass <= last_pass(work); ++pass) {
      all.push_back({walker, pass, pass == work.levels ? walker_height : 1});
    }
    return all;
  }
};

class RankPlanner {
 public:
  RankPlanner(Planner& planner, const Cover& cover)
      : planner_(planner),
        work_(planner.work),
        cover_(cover),
        depth_(cover.tiling.depth),
        portable_(cover.tiling.slots > 0),
        rows_(cover.traversal.rows()),
        covered_(std::max(work_.ranks / depth_ - 1, 0)) {}

  void plan_rows() {
    const int64_t loads = team_loads();
    if (work_.ranks <= fs::kMostTeamRanks && !portable_) {
      add_waves(loads << kMostTeamBits);
      add_teams("few_lanes", loads << (kMostTeamBits - 2));
      add_teams("teams", loads << kMostTeamBits);
    }
    if (work_.ranks <= kMostSmallBlockRanks && !portable_ && !cover_.is_fallback) {
      add_workgroups("small_workgroups", kSmallBlockBits, loads << kSmallBlockBits);
    }
    // Every launch that reads the folds' parts must combine them in the same order, or the peaks
    // might not be the scores that the last launch computes. So only a lone top-k has two sizes.
    const int block_bits = kUsualBlockBits + (work_.ranks > 256 && work_.levels == 0 ? 1 : 0);
    add_workgroups("workgroups", block_bits, longest_for_a_workgroup());
    add_peaks(block_bits);
  }

  /// Only the device knows their lengths, so their mean decides how many lanes take one.
  void plan_segments() {
    const SegmentedAxis axis(planner_, cover_);
    for (const auto& [name, bits] : {std::pair("few_lanes", 2), {"teams", 4}}) {
      // Each of these has the code of all levels twice, which for a search is much.
      if (work_.ranks > fs::kMostTeamRanks || work_.searches) break;
      const Formula limit =
          axis.segments * (loads_of(Memory::kNothing, kMostEntries) * depth_ / 2 << bits);
      add_segments(name, kSmallBlockBits, less(axis.extent, limit), limit.max() - 1, bits);
    }
    const int mean = work_.ranks <= kMostSmallBlockRanks ? kMostEntries << kSmallBlockBits : 0;
    const Formula limit = axis.segments * mean;
    add_segments("small_segments", kSmallBlockBits, less(axis.extent, limit), limit.max() - 1);
    add_segments("segments", kUsualBlockBits, 1, kUnbounded);
  }

  /// The levels before the in_top fold the row in parts, as do those after all that it masks.
  void plan_sieve() {
    const int block_bits = kUsualBlockBits + (work_.first_sifted == 0 ? 1 : 0);
    // One workgroup may have to fold the whole row.
    const int batch = loads_of(Memory::kNothing, kMostEntries) << block_bits;
    const int64_t longest = work_.rounds ? int64_t{batch} * fs::kChain * fs::kChain : kUnbounded;
    const std::optional<Formula> length = lengths_up_to(longest);
    if (!length || !planner_.can_reach(fits(longest))) return;
    const Formula bits =
        max(ceil_log2(divide_up(*length, kSievePeaksPerLane << block_bits)), log2_of(peak_loads()));
    const Blocks blocks = blocks_of(*length, bits, work_.first_sifted);
    Function sifter = step_of(blocks, "sifted", block_bits, Form::kSiftRows);
    sifter.walk.two_levels = work_.rounds;
    sifter.walk.sure_loads = 0;

    std::vector<PlannedLaunch> launches;
    const int walker = planner_.add_function(blocks.walker);
    const auto add_passes = [&](int first, int last) {
      for (int pass = first; pass <= last; ++pass) {
        launches.push_back(launch_of(blocks.walker, walker, pass, work_));
      }
    };
    add_passes(0, work_.first_sifted - 1);
    launches.push_back(
        {planner_.add_function(step_of(blocks, "peaks", kUsualBlockBits, Form::kFindSieve)),
         work_.first_sifted, blocks.grid});
    launches.push_back({planner_.add_function(std::move(sifter)), work_.first_sifted});
    if (work_.sifted_end < work_.levels || work_.stores_elements) {
      add_passes(work_.sifted_end, last_pass(work_));
    }
    planner_.add_variant(
        {cover_.name + "_sifted", fits(longest), bytes_of(blocks), std::move(launches)});
  }

  /// Rows of up to so many vectors have a variant.
  void skip(int64_t covered) { covered_ = covered; }

 private:
  using enum Member::Kind;

  /// Long rows, cut into blocks whose peaks are found in `pass`.
  struct Blocks {
    Formula length;
    Formula bits;
    Formula count;
    Formula team_bits;
    Formula grid;
    int pass;
    Function walker;  ///< It folds the rows in parts, and stores their elements.
    Formula first_word;
  };

  /// A top-k that reads windows has no other way to run than in teams.
  int team_loads() const {
    const int usual = loads_of(Memory::kHoldsValues, kMostEntries);
    if (planner_.demands.space.window == 0) return usual;
    return std::max(usual, static_cast<int>(divide_up(cover_.vectors, 1 << kMostTeamBits).max()));
  }

  /// How many vectors a lane takes at a time, for at most so many elements.
  int loads_of(Memory memory, int most_elements) const {
    const int states = planner_.budget.registers({.loads = 0}, memory);
    const BatchLimits limits{most_elements / depth_, 64 + states, 2048};
    return std::max(planner_.budget.loads_within(limits, cover_.tiling, memory), 1);
  }

  /// In vectors. Up to here a second launch would cost more than it saves, or most blocks would be
  /// chosen.
  int64_t longest_for_a_workgroup() const {
    return portable_ ? fs::kPortableChunk / depth_ : std::max(8192 / depth_, 8 * work_.ranks);
  }

  Tiling workgroup_of(int block_bits, const Formula& length) const {
    const auto needed = static_cast<uint64_t>(divide_up(length, 1 << block_bits).max());
    const auto most = static_cast<uint64_t>(loads_of(Memory::kNothing, kMostEntries));
    return {.along_bits = block_bits,
            .depth = depth_,
            .loads = static_cast<int>(std::bit_ceil(std::min(needed, most))),
            .block_bits = block_bits};
  }

  Function with_ranks(Function function, Form form) const {
    function.form = form;
    function.members.push_back(
        {kStep, "rank", 0, step_along(&Access::rank_stride, planner_.demands.space)});
    return function;
  }

  /// A workgroup for each row, which it walks.
  Function walking(const std::string& name, int block_bits, const Formula& length) const {
    const std::string whole_name = cover_.name + "_" + name;
    const Traversal traversal = cover_.with_vectors(length);
    Function function =
        portable_ ? portable_walk(planner_, whole_name, traversal, depth_)
                  : planner_.walked(whole_name, traversal, workgroup_of(block_bits, length));
    function.tiles = layered_tiles_of(1 << block_bits, rows_, rows_);
    return function;
  }

  /// The length of the rows that no variant has yet, up to `longest`; nothing if there are none.
  std::optional<Formula> lengths_up_to(int64_t longest) {
    const Formula& length = cover_.vectors;
    if (longest <= covered_ || length.max() <= covered_ || length.min() > longest) return {};
    return length.within(std::exchange(covered_, longest) + 1, longest);
  }

  Formula fits(int64_t longest) const {
    if (longest == kUnbounded) return cover_.condition;
    return both(cover_.condition, less(cover_.vectors, longest + 1));
  }

  /// With few rows, the time is that of one wave, so each row gets a whole one.
  void add_waves(int64_t longest) {
    const Formula& length = cover_.vectors;
    const int bits = planner_.wave_bits;
    if (!length.is_constant() || length.max() > longest || length.max() * 2 <= 1 << bits) return;
    const int loads = static_cast<int>(divide_up(length, 1 << bits).max());
    const int waves = most_waves_to_spread(work_, planner_.target, loads * depth_, kMostEntries);
    const Formula most_rows = planner_.deciding_units(rows_) * waves * Target::kSimdsPerUnit;
    add_held("waves", both(cover_.condition, less(rows_, most_rows + 1)), length,
             {.along_bits = bits, .depth = depth_, .loads = loads});
  }

  void add_held(const std::string& name, const Formula& condition, const Formula& length,
                Tiling tiling) {
    tiling.block_bits = kUsualBlockBits;
    Function function =
        planner_.held(cover_.name + "_" + name, cover_.with_vectors(length), tiling);
    function.memory = Memory::kHoldsValues;
    planner_.add_variant(condition, with_ranks(std::move(function), Form::kRankHeldRows));
  }

  void add_teams(const std::string& name, int64_t longest) {
    const std::optional<Formula> length = lengths_up_to(longest);
    if (!length) return;
    const Formula most = length->max();
    const int loads = team_loads();
    const int least_bits = log2_of(std::max(planner_.demands.space.window / depth_, 4));
    // Fewer lanes take fewer steps for each rank, and four read half a cache line at a time.
    const Formula bits = max(ceil_log2(divide_up(most, loads)), min(ceil_log2(most), least_bits));
    add_held(name, fits(longest), *length, {.along_bits = bits, .depth = depth_, .loads = loads});
  }

  void add_workgroups(const std::string& name, int block_bits, int64_t longest) {
    if (const std::optional<Formula> length = lengths_up_to(longest)) {
      planner_.add_variant(fits(longest),
                           with_ranks(walking(name, block_bits, *length), Form::kRankRows));
    }
  }

  int peak_loads() const { return std::min(loads_of(Memory::kNothing, 4 * depth_), 4); }

  /// The last launch reads every peak and k blocks, which is least where the two are as much.
  Formula block_bits_of(const Formula& length) const {
    const Formula element_bits = ceil_log2(divide_up(length * depth_, work_.ranks)) / 2;
    Formula bits = clamp(element_bits - ceil_log2(depth_), log2_of(peak_loads()), 16);
    if (work_.ranks <= fs::kMostRoomyRanks) return bits;
    return max(bits, ceil_log2(length) - fs::kCrampedBlockBits);
  }

  /// What any function with blocks has, where a row has up to that many.
  Function with_blocks(Function function, Form form, const Formula& blocks) const {
    function.members.insert(
        function.members.end(),
        {{kConstant, "kPeakLoads", peak_loads()},
         {kConstant, "kPeaksPerLane",
          min(divide_up(blocks, function.tiles.block), kSievePeaksPerLane).max()}});
    return with_ranks(std::move(function), form);
  }

  Blocks blocks_of(const Formula& length, const Formula& bits, int pass) const {
    Blocks blocks{
        .length = length,
        .bits = bits,
        .count = divide_up(length, power_of_two(bits)),
        .team_bits = min(bits - log2_of(peak_loads()), fs::kMostBlockTeamBits),
        .pass = pass,
        .walker = walking(work_.ranks > 0 ? "parts" : "sifted_parts", kUsualBlockBits, length)};
    if (!portable_) blocks.walker.split = split_of(planner_, blocks.walker, true);
    blocks.walker.split.is_split = 1;
    blocks.first_word = lay_out_parts(blocks.walker, work_) / sizeof(uint32_t);
    // Each workgroup has to gather the folds' parts.
    const int per_unit = planner_.knobs.workgroups_per_unit.value_or(pass == 0 ? 32 : 8);
    blocks.grid = min(divide_up(blocks.count, power_of_two(kUsualBlockBits - blocks.team_bits)),
                      min(divide_up(Formula::compute_units() * per_unit, rows_), kMaxGridYZ));
    return blocks;
  }

  Function step_of(const Blocks& blocks, const std::string& name, int block_bits, Form form) const {
    Function function = walking(name, block_bits, blocks.length);
    const Split& split = blocks.walker.split;
    function.split = {.parts = work_.levels == 0 ? 1 : split.parts,
                      .slots = split.slots,
                      .chains_parts = split.chains_parts};
    function.members = {pass_member("pass", blocks.pass, blocks.pass),
                        {kWorkspace, "partials"},
                        {kU32, "blocks", blocks.count},
                        {kU32, "block_bits", blocks.bits},
                        {kU32, "block_team_bits", blocks.team_bits},
                        {kU32, "block_grid", blocks.grid},
                        {kI64, "first_peak_word", blocks.first_word},
                        {kI64, "peak_slots", rows_ * blocks.count}};
    return with_blocks(std::move(function), form, blocks.count);
  }

  Formula bytes_of(const Blocks& blocks) const {
    return (blocks.first_word + rows_ * blocks.count * work_.peak_words) * sizeof(uint32_t);
  }

  void add_peaks(int chooser_bits) {
    const std::optional<Formula> length = lengths_up_to(kUnbounded);
    if (!length || !planner_.can_reach(cover_.condition)) return;
    const Blocks blocks = blocks_of(*length, block_bits_of(*length), work_.levels);
    const Steps steps{
        planner_.add_function(blocks.walker),
        blocks.walker.split.walk_parts,
        {planner_.add_function(step_of(blocks, "peaks", kUsualBlockBits, Form::kFindPeaks)),
         work_.levels, blocks.grid},
        planner_.add_function(step_of(blocks, "ranks", chooser_bits, Form::kRankRows))};
    planner_.add_variant(
        {cover_.name + "_peaks", cover_.condition, bytes_of(blocks), steps.launches(work_)});
  }

  /// For an axis of up to `most` elements. With `team_bits`, so many lanes take a short segment.
  void add_segments(const std::string& size, int block_bits, const Formula& condition, int64_t most,
                    int team_bits = 0) {
    if (!planner_.can_reach(condition)) return;
    const std::string name = cover_.name + "_" + size;
    const SegmentedAxis axis(planner_, cover_);
    const Formula length = max(axis.extent / depth_, 1);
    const auto function_of = [&](const std::string& own, Form form, int bits,
                                 const Formula& tiles) {
      return segmented_function(planner_, own, form, cover_, workgroup_of(bits, length), tiles);
    };
    const Formula spots = rows_ * axis.segments;
    Function ranker = team_bits == 0 ? function_of(name, Form::kRankSegments, block_bits, spots)
                                     : function_of(name, Form::kRankShortSegments, block_bits,
                                                   divide_up(spots, 1 << (block_bits - team_bits)));
    if (team_bits > 0) {
      ranker.walk.tail_loads = ranker.tiling.loads = loads_of(Memory::kNothing, kMostEntries);
      ranker.members.insert(ranker.members.end(),
                            {{kConstant, "kTeamBits", team_bits}, {kOutput, "spots", spots}});
    }

    const int least_bits = static_cast<int>(ceil_log2(longest_for_a_workgroup() * depth_).min());
    // A longer chunk would make a lane's chains of additions too long.
    const int batch = floor_power_of_two(int64_t{ranker.tiling.loads} * depth_) << block_bits;
    const int most_bits = work_.rounds
                              ? std::max(log2_of(batch * fs::kChain * fs::kChain), least_bits)
                              : kMostChunkBits;
    const int per_unit = planner_.knobs.workgroups_per_unit.value_or(kChunksPerUnit);
    const Formula wanted = divide_up(planner_.deciding_units(rows_ * axis.extent) * per_unit, rows_)
                               .within(1, kUnbounded);
    const Formula is_split = both(less(kUnsplitChunks << least_bits, axis.extent),
                                  either(less(1, wanted), less(1 << most_bits, axis.extent)));
    if (is_split.is(0) || most <= kUnsplitChunks << least_bits) {
      return planner_.add_variant(condition, with_ranks(ranker, ranker.form));
    }

    const Formula extent = max(axis.extent, 1);
    const Formula filling_bits = max(ceil_log2(divide_up(extent, wanted)),
                                     work_.levels == 0 ? 0 : least_chunk_bits(work_, extent));
    const Formula bits = clamp(filling_bits, least_bits, most_bits);
    const Marks chunks(axis, select(is_split, bits, kMostChunkBits), is_split);
    const Formula chunk_length = power_of_two(bits) / depth_;
    const Formula least_block_bits = block_bits_of(chunk_length);
    // A segment may be one chunk longer than those that share it.
    const Formula words =
        divide_up(chunk_length, power_of_two(least_block_bits)) * work_.peak_words * 2 +
        work_.state_bytes / 4;
    Formula bytes;
    const auto add_step = [&](Function function, int first_pass) {
      bytes = add_chunks(function, chunks, words, first_pass, work_.levels);
      function.members.insert(function.members.end(),
                              {{kConstant, "kStateWords", work_.state_bytes / 4},
                               {kU32, "least_block_bits", least_block_bits}});
      const Form form = function.form;
      const Formula blocks = divide_up(length, power_of_two(block_bits_of(length)));
      return planner_.add_function(with_blocks(std::move(function), form, blocks));
    };
    // Launches that read the folds' parts must all combine them in one order, so have one size.
    const int shared_bits = work_.levels > 0 ? block_bits : kUsualBlockBits;
    const Formula tiles = chunks.used.within(1, kUnbounded);
    const auto [known, is_new] = chunk_steps_.try_emplace(block_bits);
    Steps& steps = known->second;
    if (is_new) {
      steps = {add_step(function_of(name + "_parts", Form::kWalkChunks, shared_bits, tiles), 0),
               1,
               {add_step(function_of(name + "_peaks", Form::kFindPeaksOfChunks, shared_bits, tiles),
                         work_.levels),
                work_.levels}};
    }
    steps.ranker = add_step(std::move(ranker), work_.levels);
    planner_.add_variant(
        {name + "_split", both(condition, is_split), bytes, steps.launches(work_)});
    if (!is_split.is(1)) planner_.add_variant({name, condition, 0, {{steps.ranker}}});
  }

  Planner& planner_;
  const Work& work_;
  const Cover& cover_;
  const int depth_;
  const bool portable_;
  const Formula rows_;
  int64_t covered_;  ///< The longest row, in vectors, that has a variant or is refused.
  std::map<int, Steps> chunk_steps_;  ///< Rankers with one size of workgroup share them.
};

}  // namespace

void plan_ranks(Planner& planner, const Cover& cover) { RankPlanner(planner, cover).plan_rows(); }

void plan_sieve(Planner& planner, const Cover& cover, int64_t covered) {
  RankPlanner ranks(planner, cover);
  ranks.skip(covered);
  ranks.plan_sieve();
}

void plan_ranks_in_segments(Planner& planner, const Traversal& traversal) {
  const std::vector<Cover> covers = covers_of(planner, traversal);
  RankPlanner(planner, covers.front()).plan_segments();
}

}  // namespace foldsmith
