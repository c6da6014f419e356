// The planners of rows that take several passes, that offsets cut, and that are ranked.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "tests/unit/tiling/launched.h"
#include "tool/tiling/reach.h"

namespace foldsmith {
namespace {

Kernel softmax_of(const std::string& lines) {
  return kernel_of(
      "dtype='bf16'\noutputs.top={op='max',stored=false}\n"
      "outputs.total={op='sum',map='exp(x - top)',stored=false}\n"
      "outputs.y={each='exp(x - top) / total'}\n" +
      lines);
}

TEST(OneTiler, AMaskGetsTheTilingsOfAPlainSum) {
  for (const char* axes : {"0", "1", "[0,2]"}) {
    const std::string lines = std::string("shape=['a','b','c']\naxes=") + axes;
    EXPECT_EQ(variants_of(lines + "\nwhere='x > 0'"), variants_of(lines)) << axes;
  }
}

TEST(OneTiler, SoDoCoordinatesAndPlacedOutputs) {
  const std::string lines = "shape=[300,5,64]\naxes=0\n";
  EXPECT_EQ(variants_of(lines + "map='x * coord(0)'"), variants_of(lines));
  EXPECT_EQ(variants_of(kernel_of("dtype='f32'\n" + lines + "outputs.s={op='sum',layout=[0,1]}")),
            variants_of(lines));
}

TEST(Passes, HoldEveryRowThatTheirVariantTakes) {
  int held = 0;
  for (const char* shape :
       {"shape=['a','b']\naxes=1", "shape=['b','a']\naxes=0", "shape=[3,'a','b']\naxes=[0,2]"}) {
    const Kernel kernel = softmax_of(shape);
    Launched launch(kernel, {});
    for (const int64_t rows : {1, 40, 4096}) {
      for (int64_t length = 1; length < 40000; length += 1 + length / 7) {
        launch.dims = kernel.dims[0].name == "a" ? Dims{rows, length} : Dims{length, rows};
        const Function& first = launch.first();
        if (first.form != Form::kHoldRows) continue;
        const int64_t lanes = launch.at(power_of_two(first.tiling.along_bits));
        const int64_t vectors = launch.at(first.walk.tail) / first.tiling.depth;
        EXPECT_LE(vectors, lanes * first.walk.tail_loads) << first.name << ' ' << length;
        EXPECT_GE(vectors, lanes * first.walk.sure_loads) << first.name << ' ' << length;
        EXPECT_LE(launch.at(first.traversal.singles), lanes * first.walk.single_loads) << length;
        ++held;
      }
    }
  }
  EXPECT_GT(held, 300);
}

TEST(Passes, SpreadFewRowsOverMoreLanes) {
  for (const char* target : {"gfx942", "gfx1100"}) {
    Launched launch(softmax_of("shape=['a','b']\naxes=1"), {}, target);
    const auto lanes = [&](int64_t rows, int64_t length) {
      launch.dims = {rows, length};
      return launch.at(power_of_two(launch.first().tiling.along_bits));
    };
    for (const int64_t length : {1024, 2880, 4096, 4099, 8192}) {
      EXPECT_GT(lanes(1, length), lanes(8192, length)) << target << ' ' << length;
      EXPECT_LE(length, lanes(1, length) * 16) << target << ' ' << length;
    }
  }
}

TEST(Passes, LaunchAWorkgroupThatIsOneTeamWithJustItsLanes) {
  Launched launch(softmax_of("shape=['a','b']\naxes=1"), {});
  int shared = 0;
  for (int64_t length = 512; length <= 32768; length += 520) {
    for (const int64_t rows : {1, 700, 8192}) {
      launch.dims = {rows, length};
      if (!launch.first().tiling.is_one_team) continue;
      EXPECT_EQ(launch.variant().launches[0].block,
                launch.at(power_of_two(launch.first().tiling.along_bits)));
      ++shared;
    }
  }
  EXPECT_GT(shared, 50);
}

TEST(Passes, BypassTheCachesOnlyWhereTheLaunchIsLarge) {
  Launched launch(softmax_of("shape=['a',4096]\naxes=1"), {4096});
  EXPECT_EQ(launch.at(launch.first().walk.streams), 0);
  launch.dims = {1 << 16};
  EXPECT_EQ(launch.at(launch.first().walk.streams), 1);
}

TEST(Passes, KeepInTheCachesWhatSubscriptsReadAgain) {
  const auto bypassing = [](const std::string& other) {
    const Launched launch(kernel_of("dtype='f32'\nshape=['a',2,64]\naxes=[1,2]\n"
                                    "outputs.total={op='sum',stored=false}\n"
                                    "outputs.y={each='x / total + " +
                                    other + "'}"),
                          {1 << 24});
    return launch.first().walk.nontemporal;
  };
  EXPECT_EQ(bypassing("x"), 1);
  EXPECT_EQ(bypassing("x[:, 1 - coord(1)]"), 0);
}

TEST(Passes, GiveEveryUnitSeveralWorkgroupsOfElementsAtAnySize) {
  Launched launch(kernel_of("dtype='bf16'\nshape=['a']\naxes=[]\noutputs.y={each='silu(x)'}"), {0},
                  "gfx1100");
  for (int64_t length = 1 << 18; length < 1 << 24; length += length / 3) {
    launch.dims = {length};
    EXPECT_GE(launch.workgroups(), 4 * launch.target.typical_units) << length;
  }
}

TEST(Passes, NeverMoveALoadBack) {
  for (const char* axes : {"0", "2", "[0,2]"}) {
    const Launched launch(softmax_of(std::string("shape=['a','b','c']\naxes=") + axes), {});
    for (const Function& function : launch.plan.functions) {
      EXPECT_FALSE(function.walk.moves_back) << function.name;
      EXPECT_TRUE(function.traversal.columns.extent.is_multiple_of(function.tiling.columns));
    }
  }
}

TEST(Passes, TakeALaunchEachOnlyWhereRowsAreFew) {
  Launched launch(softmax_of("shape=['a','b']\naxes=1"), {4, 128256});
  ASSERT_EQ(launch.variant().launches.size(), 2U);
  EXPECT_EQ(launch.variant().launches[1].pass, 1);
  EXPECT_GE(launch.at(launch.variant().workspace_bytes), 8 * launch.workgroups());
  launch.dims = {4096, 128256};
  EXPECT_EQ(launch.variant().launches.size(), 1U);
  EXPECT_EQ(launch.at(launch.variant().workspace_bytes), 0);
}

TEST(Segments, AreSharedOnlyOnALongAxis) {
  Launched launch("shape=['n']\nsegments={offsets='i32',count='s'}", {4096, 10});
  EXPECT_EQ(launch.variant().launches.size(), 1U);
  launch.dims = {1 << 24, 10};
  EXPECT_EQ(launch.variant().launches.size(), 2U);
  EXPECT_GE(launch.member(launch.first(), "chunk_tiles"), launch.target.typical_units);
}

TEST(Segments, GetTeamsForTheirMeanLength) {
  Launched launch("shape=['n']\nsegments={offsets='i32',count='s'}", {1 << 24, 1 << 22});
  EXPECT_EQ(launch.at(launch.first().tiling.along_bits), 0);
  launch.dims = {1 << 24, 1 << 12};
  EXPECT_EQ(launch.at(launch.first().tiling.along_bits), 6);
}

TEST(Ranks, GoFromTeamsToWorkgroupsToPeaks) {
  Launched launch(kernel_of("op='topk'\nk=8\ndtype='f32'\nshape=[4096,'n']\naxes=1"), {});
  for (const auto& [length, form] :
       {std::pair{256, Form::kRankHeldRows}, {4096, Form::kRankRows}, {128256, Form::kFindPeaks}}) {
    launch.dims = {length};
    EXPECT_EQ(launch.first().form, form) << length;
  }
  EXPECT_EQ(launch.function(1).form, Form::kRankRows);
}

TEST(Ranks, ShareAnOrderWhateverTheirK) {
  const std::string lines = "dtype='f32'\nshape=[4096,4096]\naxes=1\n";
  std::string same;
  std::string different;
  for (int i = 1; i <= 6; ++i) {
    same += fmt::format("outputs.o{0}={{op='topk',k={0}}}\n", i);
    different += fmt::format("outputs.o{0}={{op='topk',k=4,by='x * {0}.5'}}\n", i);
  }
  EXPECT_EQ(Launched(kernel_of(lines + same), {}).variant().launches.size(), 1U);
  EXPECT_EQ(Launched(kernel_of(lines + different), {}).variant().launches.size(), 3U);
}

Names reachable(const std::vector<Dim>& dims, const std::vector<Formula>& conditions) {
  std::vector<PlannedVariant> variants;
  for (const Formula& condition : conditions) {
    variants.push_back({std::to_string(variants.size()), condition});
  }
  drop_unreachable_variants(dims, variants);
  Names names;
  for (const PlannedVariant& variant : variants) names.push_back(variant.name);
  return names;
}

TEST(Reach, SeesWhatConditionsHaveInCommon) {
  const std::vector<Dim> dims = {{.min = 1, .max = 1000}, {.min = 1, .max = 1000}};
  const std::vector<Formula> of = dim_formulas(dims);
  EXPECT_EQ(reachable(dims, {less(of[0] * of[1], 5000), less(of[0] + of[1], 60), 1}),
            (Names{"0", "2"}));
}

TEST(Reach, KeepsWhatOneLaunchOrOneDeviceNeeds) {
  const std::vector<Dim> dims = {{}};
  const Formula n = dim_formulas(dims)[0];
  EXPECT_EQ(reachable(dims, {equal(n, 123456789), equal(Formula::compute_units(), 1), 1}).size(),
            3U);
  EXPECT_EQ(reachable({{.max = 64, .multiple_of = 8}}, {equal(n, 12), 1}), Names{"1"});
}

}  // namespace
}  // namespace foldsmith
