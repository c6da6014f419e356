// The error bounds assume that no value goes through more than kMaxMergeDepth merges.

#include <gtest/gtest.h>

#include "templates/constants.h"
#include "tests/unit/tiling/launched.h"
#include "tool/reference/bounds.h"

namespace foldsmith {
namespace {

int64_t up(int64_t count, int64_t each) { return (count + each - 1) / each; }

/// In a lane that takes so many batches, and then in its team. A batch counts as one chain, which
/// it is for a custom reducer.
int64_t walking_depth(const Function& function, int64_t batches, int64_t team_bits) {
  const Tiling& tiling = function.tiling;
  const int64_t chains = function.walk.two_levels ? fs::kChain + batches / fs::kChain + 1 : batches;
  return int64_t{tiling.depth} * tiling.loads * tiling.rows + function.walk.single_loads + chains +
         team_bits;
}

/// In a team that gathers so many parts.
int64_t gathering_depth(const Function& function, int64_t parts, int64_t team_bits) {
  const int64_t per_lane = up(parts, int64_t{1} << team_bits);
  const bool chains = function.split.chains_parts && per_lane > fs::kPartChain;
  return (chains ? fs::kPartChain + up(per_lane, fs::kPartChain) : per_lane) + team_bits;
}

/// As templates/kernels/walked.h and held.h arrange them.
int64_t depth_of_rows(const Launched& launch) {
  const Function& first = launch.first();
  const Tiling& tiling = first.tiling;
  const Traversal& traversal = first.traversal;
  const int64_t lanes = launch.at(power_of_two(tiling.along_bits));
  const int64_t walk_parts = launch.at(first.split.walk_parts);
  int64_t batches =
      up(up(launch.at(traversal.walk.extent), lanes * tiling.depth * tiling.loads), walk_parts);
  if (first.walk.single_loads > 0) {
    batches += up(launch.at(traversal.singles), lanes * first.walk.single_loads * walk_parts);
  }
  batches *=
      up(up(launch.at(traversal.outer_count()), tiling.rows << launch.at(tiling.row_lane_bits)),
         launch.at(first.split.outer_parts));
  int64_t depth = walking_depth(first, batches, launch.at(first.team_bits()));
  if (launch.variant().launches.size() > 1) {
    const Function& second = launch.function(1);
    depth += gathering_depth(second, launch.at(first.split.parts), launch.at(second.team_bits()));
  }
  return depth;
}

/// As templates/kernels/segments.h does, for the worst of all offsets.
int64_t depth_of_segments(const Launched& launch) {
  const Function& first = launch.first();
  const bool is_split = launch.variant().launches.size() > 1;
  const int64_t extent = launch.member(first, "extent");
  const int64_t chunk = is_split ? int64_t{1} << launch.member(first, "chunk_bits") : extent;
  const int64_t batch = int64_t{first.tiling.depth} * first.tiling.loads;
  const int64_t block_bits = log2_of(first.tiles.block) - launch.at(first.tiling.low_bits);
  const int64_t whole_bits =
      first.form == Form::kStartSegments
          ? log2_of(launch.target.wave_size) - launch.at(first.tiling.low_bits)
          : block_bits;
  const int64_t whole = walking_depth(first, up(chunk, batch << whole_bits), whole_bits);
  if (!is_split) return whole;
  return std::max(whole, walking_depth(first, up(2 * chunk, batch << block_bits), block_bits) +
                             gathering_depth(launch.function(1), up(extent, chunk), block_bits));
}

/// A scan chains the totals of its waves, and merges four more times on the way back to an element.
int64_t further_depth_of_scan(const Launched& launch) {
  return launch.first().tiles.block / launch.target.wave_size + 4;
}

struct Kind {
  const char* name;
  const char* keys;
};

using MergeDepth = testing::TestWithParam<Kind>;

TEST_P(MergeDepth, StaysWithinWhatTheErrorBoundsAssume) {
  const std::string keys = GetParam().keys;
  const bool has_segments = keys.find("segments") != std::string::npos;
  const Names all_axes = has_segments ? Names{"0", "2"} : Names{"0", "2", "[0,2]", "[0,1,2]"};
  const std::vector<Knobs> tunings = {{}, {64, 1, 1}, {64, 16, 64}, {1024, 16, 1}, {{}, {}, 64}};
  int64_t deepest = 0;
  for (const std::string& axes : all_axes) {
    const Kernel kernel = kernel_of("dtype='f32'\nshape=['a','b','c']\naxes=" + axes + "\n" + keys);
    for (size_t i = 0; i < 2 * tunings.size(); ++i) {
      Launched launch(kernel, {}, i % 2 == 0 ? "gfx942" : "gfx1103", tunings[i / 2]);
      for (int64_t a = 2; a <= kMostBoundedElements; a *= 8) {
        for (const int64_t b : {1, 7, 5000}) {
          for (int64_t c = 1; c <= kMostBoundedElements / a / b; c = c * 8 + (b == 7 ? 3 : 0)) {
            launch.dims = {a, b, c};
            const int64_t depth =
                (has_segments ? depth_of_segments(launch) : depth_of_rows(launch)) +
                (kernel.stages[0].scans() ? further_depth_of_scan(launch) : 0);
            ASSERT_LE(depth, kMaxMergeDepth) << launch.variant().name << " along " << axes << " of "
                                             << a << ", " << b << ", " << c << ", tuning " << i / 2;
            deepest = std::max(deepest, depth);
          }
        }
      }
    }
  }
  EXPECT_GT(deepest, kMaxMergeDepth / 3) << "this counts too little";
}

INSTANTIATE_TEST_SUITE_P(
    Planner, MergeDepth,
    testing::Values(Kind{"Sum", "op='sum'"}, Kind{"Masked", "op='sum'\nwhere='x > 0'"},
                    Kind{"TwoPasses", "outputs.s={op='sum'}\noutputs.y={each='x / s'}"},
                    Kind{"TwoLevels", "outputs.m={op='mean'}\noutputs.v={op='norm1',map='x - m'}"},
                    Kind{"TopK", "outputs.s={op='sum'}\noutputs.t={op='topk',k=1,map='x / s'}"},
                    Kind{"Scan", "scan='sum'"},
                    Kind{"ScanInSegments", "scan='sum'\nsegments={offsets='i64',count=3}"},
                    Kind{"Segments", "op='sum'\nsegments={offsets='i64',count=3}"},
                    Kind{"TopKInSegments",
                         "segments={offsets='i64',count=3}\noutputs.s={op='sum'}\n"
                         "outputs.t={op='topk',k=1,map='x / s'}"}),
    [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace foldsmith
