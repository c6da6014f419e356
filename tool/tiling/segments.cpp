#include <algorithm>

#include "templates/constants.h"
#include "tool/tiling/chunks.h"
#include "tool/tiling/split.h"
#include "tool/tiling/strategies.h"

// Rows whose lengths only the device knows. Teams are sized for the mean length. Longer segments go
// to a whole wave, and the longest are shared among the chunks of the axis, so that no wave walks
// more than a few chunks however the offsets are skewed.

namespace foldsmith {
namespace {

/// A team hands a segment of more batches than this to its wave.
constexpr int kMostTeamBatches = 4;
/// The least chunk is a batch for 512 lanes. Smaller ones read more offsets than their share.
constexpr int kLeastChunkLaneBits = 9;
/// In a wave's batches: the longest axis that is not worth the 4 us of a second launch.
constexpr int kUnsplitBits = 5;
/// Of the probes in a chunk. More would read all the offsets of short segments a second time.
constexpr int kMostProbeBits = 5;

class SegmentPlanner {
 public:
  SegmentPlanner(Planner& planner, const Cover& cover)
      : planner_(planner),
        work_(planner.work),
        cover_(cover),
        axis_(planner, cover),
        tiling_(cover.tiling),
        wave_along_bits_(planner.wave_bits - axis_.low_bits),
        spots_(axis_.all_strips * axis_.segments) {
    const BatchLimits limits{planner.knobs.loads_in_flight.value_or(4), 64, 2048};
    tiling_.loads = std::max(planner.budget.loads_within(limits, tiling_), 1);
    tiling_.low_bits = axis_.low_bits;
    tiling_.along_bits = choose_along_bits();
  }

  void run() {
    const std::string name = cover_.name + "_segments";
    const Formula chunk_bits = choose_chunk_bits();
    // Where the axis is not split, no segment is as long as this.
    const Formula whole_bits = max(chunk_bits, wave_batch_bits() + kUnsplitBits);
    const Formula is_split = less(power_of_two(whole_bits), axis_.extent);
    const Marks chunks(axis_, chunk_bits, is_split);
    Function first = first_function(name, chunks, is_split, whole_bits);
    const Formula words = power_of_two(first.split.partial_bits) * (work_.state_bytes / 4);
    PlannedVariant split{name + "_split", both(cover_.condition, is_split),
                         add_chunks(first, chunks, words, 0, 0)};
    const int place = planner_.add_function(std::move(first));
    split.launches = {{place}};
    if (work_.levels > 0 && !is_split.is(0)) {
      Function later = segmented_function(planner_, name + "_resumed", Form::kWalkChunks, cover_,
                                          tiling_, chunks.used.within(1, kUnbounded));
      add_chunks(later, chunks, words, 1, work_.levels);
      const int resumed = planner_.add_function(std::move(later));
      for (int pass = 1; pass <= work_.levels; ++pass) split.launches.push_back({resumed, pass});
    }
    planner_.add_variant(std::move(split));
    if (!is_split.is(1)) planner_.add_variant({name, cover_.condition, 0, {{place}}});
  }

 private:
  int lane_batch() const { return tiling_.loads * tiling_.depth; }
  Formula wave_batch_bits() const { return ceil_log2(lane_batch()) + wave_along_bits_; }
  Formula units() const { return planner_.deciding_units(axis_.all_strips * axis_.extent); }

  Formula choose_chunk_bits() const {
    // One wave may be left with a chunk's worth, so this many must keep the memory busy.
    const int per_unit = planner_.knobs.workgroups_per_unit.value_or(256 >> planner_.wave_bits);
    const Formula wanted = divide_up(units() * per_unit, axis_.all_strips).within(1, kUnbounded);
    const Formula extent = max(axis_.extent, 1);
    const Formula least = wave_batch_bits() + (kLeastChunkLaneBits - planner_.wave_bits);
    Formula bits = max(ceil_log2(divide_up(extent, wanted)), least);
    if (work_.walks() > 1) bits = max(bits, least_chunk_bits(work_, extent));
    if (work_.rounds) bits = min(bits, wave_batch_bits() + 2 * log2_of(fs::kChain));
    return min(bits, kMostChunkBits);
  }

  Formula choose_along_bits() const {
    const Formula vectors = max(divide_up(axis_.extent / axis_.segments, tiling_.depth), 1);
    const Formula widest = min(ceil_log2(vectors), wave_along_bits_);
    // Columns have a state each to combine, so their lanes rather take a few batches.
    const int batches = cover_.traversal.by_columns ? kMostTeamBatches / 2 : 1;
    const Formula fewest = ceil_log2(divide_up(vectors, tiling_.loads * batches));
    const Formula usual = min(max(fewest, kLineLaneBits - axis_.low_bits), widest);
    // With few segments, time is one segment's latency.
    const Formula is_few =
        less(spots_ * power_of_two(usual + axis_.low_bits), units() * (1 << kUsualBlockBits));
    return select(is_few, widest, usual).within(0, wave_along_bits_.max());
  }

  Function first_function(const std::string& name, const Marks& chunks, const Formula& is_split,
                          const Formula& whole_bits) const {
    using enum Member::Kind;
    const Formula team_bits =
        (wave_along_bits_ - tiling_.along_bits).within(0, wave_along_bits_.max());
    const Formula has_small_teams = less(0, team_bits);
    const Formula probe_bits =
        select(is_split, chunks.bits - min(team_bits, kMostProbeBits), whole_bits)
            .within(0, kMostChunkBits);
    const Marks probes(axis_, probe_bits, both(is_split, has_small_teams));
    const Formula team_longest =
        select(has_small_teams, power_of_two(tiling_.along_bits) * lane_batch() * kMostTeamBatches,
               power_of_two(probe_bits));
    const Formula per_tile = power_of_two(team_bits + planner_.block_bits - planner_.wave_bits);
    const Formula probe_tiles = divide_up(probes.used, per_tile);
    Function function = segmented_function(planner_, name, Form::kStartSegments, cover_, tiling_,
                                           chunks.used + probe_tiles + divide_up(spots_, per_tile));
    function.tiles.has_wide_outputs |= needs_64_bits(probes.used);
    function.members.insert(function.members.end(),
                            {{kConstant, "kHasChunks", is_split.is(0) ? 0 : 1},
                             {kU32, "probe_bits", probes.bits},
                             {kDivisor, "probe_divisor", probes.count},
                             {kOutput, "probes", probes.used},
                             {kOutput, "probe_tiles", probe_tiles},
                             {kOutput, "spots", spots_},
                             {kPosition, "team_longest", team_longest}});
    return function;
  }

  Planner& planner_;
  const Work& work_;
  const Cover& cover_;
  const SegmentedAxis axis_;
  Tiling tiling_;
  const Formula wave_along_bits_;  ///< Of a team that is a whole wave.
  const Formula spots_;
};

}  // namespace

void plan_segments(Planner& planner, const Traversal& traversal) {
  for (const Cover& cover : covers_of(planner, traversal)) {
    if (planner.can_reach(cover.condition)) SegmentPlanner(planner, cover).run();
  }
}

}  // namespace foldsmith
