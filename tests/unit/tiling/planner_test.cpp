#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "tests/unit/error_of.h"
#include "tests/unit/tiling/launched.h"
#include "tool/emit/generate.h"

namespace foldsmith {
namespace {

/// A small bound narrows the vector, perhaps to a size that nothing divides.
TEST(Planner, OneBatchHoldsEveryLengthThatItsBoundAllows) {
  int checked = 0;
  for (const char* dtype : {"i8", "f16", "f32"}) {
    for (const char* shape :
         {"['rows','n']\naxes=1", "['n','rows']\naxes=0", "[3,'rows','n']\naxes=[0,2]"}) {
      for (int64_t most = 2; most <= 18; ++most) {
        const std::string lines =
            fmt::format("op='sum'\ndtype='{}'\nshape={}\ndims.n.max={}", dtype, shape, most);
        const Kernel kernel = kernel_of(lines);
        Launched launch(kernel, {});
        for (int64_t n = 1; n <= most; ++n) {
          launch.dims = kernel.dims[0].name == "n" ? Dims{n, 1000} : Dims{1000, n};
          const Function& first = launch.first();
          if (!first.walk.one_batch) continue;
          EXPECT_GE(first.tiling.loads * first.tiling.depth << launch.at(first.tiling.along_bits),
                    launch.at(first.traversal.walk.extent))
              << lines << "\nn = " << n;
          ++checked;
        }
      }
    }
  }
  EXPECT_GT(checked, 900);
}

TEST(Planner, GivesAFixedShapeOneVariant) {
  for (const auto& [lines, name] : std::vector<std::pair<std::string, std::string>>{
           {"shape=[100000,3]\naxes=1", "rows_per_wave"},
           {"shape=[100000,4096]\naxes=1", "wave_per_row"},
           {"shape=[100000,128256]\naxes=1", "workgroup_per_row"},
           {"shape=[4,4000000]\naxes=1", "workgroup_per_row_split"},
           {"shape=[16,4000000]\naxes=0", "lane_per_column"},
           {"shape=[1000,400000]\naxes=0", "columns"},
           {"shape=[8,16384]\naxes=1", "few_rows"},
           {"shape=[4000000,3]\naxes=0", "narrow_columns_split"},
           {"shape=[10000,200,256]\naxes=1", "batched_columns"},
           {"shape=[32,64,3136]\naxes=[0,2]", "batched_rows_split"},
           {"shape=[0,4]\naxes=0", "no_elements"},
           {"shape=[0,4]\naxes=1", "no_outputs"}}) {
    EXPECT_EQ(variants_of(lines), Names{name}) << lines;
  }
}

TEST(Planner, DropsTheVariantsThatBoundsCannotReach) {
  EXPECT_EQ(variants_of("shape=['n']"),
            (Names{"no_elements", "tiny_rows", "workgroup_per_row_split", "workgroup_per_row"}));
  EXPECT_EQ(variants_of("shape=['n']\ndims.n={min=4,max=32768}"), Names{"workgroup_per_row"});
  EXPECT_EQ(variants_of("shape=['n']\ndims.n={min=1000000}"), Names{"workgroup_per_row_split"});
}

TEST(Planner, GivesEveryUnitWorkOnLargeInputsOfAnyShape) {
  constexpr int64_t kElements = int64_t{1} << 24;
  for (const char* target : {"gfx90a", "gfx942", "gfx1100", "gfx1103"}) {
    for (const char* axis : {"0", "1"}) {
      Launched launch(std::string("shape=['a','b']\naxes=") + axis, {}, target);
      for (int64_t rows = 1; rows <= kElements; rows *= 3) {
        launch.dims = {rows, kElements / rows};
        EXPECT_GE(launch.workgroups(), launch.target.typical_units) << target << axis << rows;
        EXPECT_LE(launch.variant().launches.size(), 2U);
      }
    }
  }
}

TEST(Planner, NeedsNoWorkspaceWhereAWorkgroupCanFinishAnOutput) {
  const std::string rows = "shape=['a','b']\naxes=1";
  for (const Dims& dims : {Dims{1, 16384}, Dims{5000, 128256}, Dims{1 << 24, 3}}) {
    const Launched launch(rows, dims);
    EXPECT_EQ(launch.variant().launches.size(), 1U) << dims[0];
    EXPECT_EQ(launch.at(launch.variant().workspace_bytes), 0) << dims[0];
  }
}

TEST(Planner, KeepsGridsWithinWhatHipCanLaunch) {
  constexpr int64_t kHuge = int64_t{1} << 36;
  for (const char* axes : {"0", "1", "[0,2]", "[1,2]"}) {
    for (const Dims& dims : {Dims{kHuge, 2, 2}, Dims{2, kHuge, 2}, Dims{2, 2, kHuge}}) {
      const Launched launch(std::string("shape=['a','b','c']\naxes=") + axes, dims);
      for (const PlannedLaunch& planned : launch.variant().launches) {
        const Tiles& tiles = launch.plan.functions[planned.function].tiles;
        EXPECT_LT(launch.at(tiles.grid) * tiles.block, int64_t{1} << 32) << axes;
        EXPECT_LE(launch.at(planned.height), 65535) << axes;
        EXPECT_LE(launch.at(tiles.layers), 65535) << axes;
        EXPECT_GE(launch.at(tiles.grid * tiles.layers), launch.at(tiles.count)) << axes;
      }
    }
  }
}

TEST(Planner, LeavesTooManyTilesToBeRefusedRatherThanWrapped) {
  const Launched launch("shape=['a',4096]\naxes=1", {int64_t{1} << 33});
  EXPECT_GT(launch.at(launch.first().tiles.layers), 65535);
}

TEST(Planner, HasAWorkgroupForEveryPartOfAPortableRow) {
  for (const char* axis : {"0", "1"}) {
    Launched launch(std::string("shape=['a','b']\ndeterminism='portable'\naxes=") + axis, {});
    for (const int64_t chunks : {2, 65535, 65536, 131070, 131071, 1000000}) {
      launch.dims = *axis == '0' ? Dims{chunks << 16, 1000} : Dims{3, chunks << 16};
      const Function& first = launch.first();
      const int64_t tiles = launch.at(first.strips->bands * first.strips->per_line);
      const int64_t layers = launch.at(power_of_two(first.split.layer_bits));
      const int64_t height = launch.at(launch.variant().launches[0].height);
      EXPECT_LE(height, 65535) << axis << ' ' << chunks;
      EXPECT_GE(height * layers, launch.at(first.split.parts)) << axis << ' ' << chunks;
      EXPECT_EQ(launch.at(first.tiles.count), tiles * layers) << axis << ' ' << chunks;
      EXPECT_EQ(layers == 1, chunks <= 65535) << axis << ' ' << chunks;
    }
  }
}

TEST(Planner, SharesASecondLaunchWhereRowsAreNumberedAlike) {
  const auto second_launches = [](const std::string& lines) {
    return std::ranges::count(Launched(lines, {}).plan.functions, Form::kFinishRows,
                              &Function::form);
  };
  EXPECT_EQ(second_launches("shape=['a','b']\nstrides=['s','t']\naxes=0"), 1);
  EXPECT_EQ(second_launches("shape=['a','b','c']\naxes=[0,2]"), 1);
  // The launch orders two kept axes by their strides, but not where no stride is 1.
  EXPECT_EQ(second_launches("shape=['a','b','c']\nstrides=['s','t','u']\naxes=1"), 2);
}

TEST(Planner, GivesEachDecodedRowAWorkgroupAndOneBatch) {
  for (const char* target : {"gfx90a", "gfx942", "gfx1100", "gfx1103"}) {
    for (const int64_t length : {2048, 4099, 8193, 16384}) {
      for (const int64_t rows : {1, 64}) {
        for (const Launched& launch :
             {Launched("shape=['a','b']\naxes=1", {rows, length}, target),
              Launched("shape=['a'," + std::to_string(length) + "]\naxes=1", {rows}, target)}) {
          const Tiling& tiling = launch.first().tiling;
          EXPECT_EQ(launch.variant().launches.size(), 1U) << target << length;
          EXPECT_EQ(launch.workgroups(), rows) << target << length;
          EXPECT_GE(tiling.loads * tiling.depth << launch.at(tiling.along_bits),
                    length - launch.at(launch.first().traversal.singles))
              << target;
        }
      }
    }
  }
}

TEST(Planner, GivesAFewRowsThatAreTooShortToSplitTheLargestWorkgroups) {
  Launched launch(kernel_of("op='sum'\ndtype='bf16'\nshape=['a',32000]\naxes=1"), {8});
  EXPECT_EQ(launch.variant().name, "large_workgroup_per_row");
  launch.dims = {1 << 16};
  EXPECT_EQ(launch.variant().name, "workgroup_per_row");
}

TEST(Planner, WalksNamedStridesInTheirOrderAtLaunch) {
  const std::string lines = "shape=['a','b','c']\nstrides=['sa','sb','sc']\naxes=[0,2]";
  const Launched channels_last(lines, {8, 64, 49, 64 * 49, 1, 64});
  EXPECT_EQ(channels_last.at(channels_last.first().traversal.columns.extent), 64);
  EXPECT_EQ(channels_last.at(channels_last.first().traversal.walk.extent), 8 * 49);
  const Launched batch_last(lines, {8, 64, 49, 1, 8 * 49, 8});
  EXPECT_EQ(batch_last.at(batch_last.first().traversal.walk.extent), 8 * 49);
  EXPECT_EQ(batch_last.first().tiling.depth, 4);
  const Launched every_other(lines, {8, 64, 49, 2 * 64 * 49, 2 * 49, 2});
  EXPECT_EQ(every_other.first().tiling.depth * every_other.first().tiling.columns, 1);
}

TEST(Planner, FillsTheWorkgroupsOfShortBatchedRows) {
  for (const Dims& dims : {Dims{2048, 8, 8}, Dims{16384, 8, 1}, Dims{4096, 2, 3}}) {
    const Launched launch("shape=['a','b','c']\naxes=[0,2]", dims);
    const Function& first = launch.first();
    EXPECT_GE(launch.at(power_of_two(first.team_bits())) * dims[1] / first.tiling.columns, 256);
  }
}

TEST(Common, PutsTheMostSpecialCaseFirst) {
  EXPECT_EQ(variants_of("shape=['a','b']\naxes=1\ndims.a={min=1,max=2,common=2}\n"
                        "dims.b={min=64,max=128,common=[100]}"),
            (Names{"at_a_2_b_100_rows_per_wave", "at_a_2_workgroup_per_row",
                   "at_b_100_rows_per_wave", "workgroup_per_row"}));
}

TEST(Common, DropsTheVariantsThatOnlyItsValuesWouldReach) {
  const Names names = variants_of("shape=['a','b']\naxes=1\ndims.b.common=[3]");
  EXPECT_EQ(std::ranges::count(names, "rows_of_2"), 1);
  EXPECT_EQ(std::ranges::count(names, "rows_of_3"), 0);
  EXPECT_EQ(variants_of("shape=['n']\ndims.n={min=8,max=16,multiple_of=8,common=[8,16]}").size(),
            2U);
}

TEST(Common, NeedsTheSecondFormatAndValuesThatTheBoundsAllow) {
  EXPECT_EQ(sum_of("shape=['n']\ndims.n.common=[7,5]").format, 2);
  EXPECT_EQ(sum_of("shape=['n']\ndims.n.common=[]").format, 1);
  EXPECT_EQ(sum_of("shape=['n']\ndims.n.common=[7,5]"), sum_of("shape=['n']\ndims.n.common=[5,7]"));
  for (const auto& [dims, message] : std::vector<std::pair<std::string, std::string>>{
           {"a={max=4,common=5}", "the bounds of 'a' rule out 5"},
           {"a={multiple_of=4,common=6}", "the bounds of 'a' rule out 6"},
           {"a.common=[5,5]", "5 is listed twice"},
           {"a.common=0", "at least 1"},
           {"a.common=[1,2,3,4,5,6,7,8,9]", "limit of 8"},
           {"a.common=[1,2,3]\ndims.b.common=[1,2]", "make 11 cases"}}) {
    const std::string error = error_of([&] { sum_of("shape=['a','b']\ndims." + dims); });
    EXPECT_CONTAINS(error, message);
  }
}

TEST(Common, TheMostCasesFitTheFormulasOfOneKernel) {
  for (const char* axes : {"2", "1", "[0,2]"}) {
    EXPECT_FALSE(variants_of(std::string("shape=['a','b','c']\naxes=") + axes +
                             "\ndims.c.common=[768,1000,2048,3136,4096,5120,7168,16384]")
                     .empty());
  }
}

TEST(Workload, ScalesOnlyWhatCouldOverflow) {
  const auto scales = [](const std::string& keys) {
    return describe_workload(kernel_of("shape=[64]\n" + keys), 64, false).scale_words.size();
  };
  for (const std::string op : {"op='norm2'\n", "op='var'\n"}) {
    for (const char* keys :
         {"dtype='f16'", "dtype='f8e5m2'", "dtype='i64'", "dtype='f32'\nacc_dtype='f64'",
          "dtype='f16'\nmap='x > 0 ? x - 0.5 : 0'", "dtype='f16'\ndeterminism='portable'"}) {
      EXPECT_EQ(scales(op + keys), 0U) << op << keys;
    }
    for (const char* keys : {"dtype='bf16'", "dtype='f64'", "dtype='i64'\nacc_dtype='f32'",
                             "dtype='f16'\nmap='x * 1e30'", "dtype='f16'\nmap='exp(x)'"}) {
      EXPECT_EQ(scales(op + keys), 1U) << op << keys;
    }
  }
}

TEST(Codegen, IndexesIn32BitsWhereTheBoundsAllow) {
  const auto is_64_bit = [](const std::string& lines) {
    const std::string source = generate_kernel(sum_of(lines), *parse_target("gfx942"), {}).source;
    return source.find("using Position = u64") != std::string::npos;
  };
  EXPECT_FALSE(is_64_bit("shape=['n']\ndims.n={max=1000000000}"));
  EXPECT_TRUE(is_64_bit("shape=['n']"));
}

TEST(Workload, SharesWorkAmongOutputs) {
  const auto accumulators = [](const std::string& first, const std::string& second) {
    const Kernel kernel = kernel_of("dtype='f32'\nshape=[64]\noutputs.a={op='" + first +
                                    "'}\noutputs.b={op='" + second + "'}");
    return describe_workload(kernel, 64, false).accumulators.size();
  };
  EXPECT_EQ(accumulators("max", "argmax"), 1U);
  EXPECT_EQ(accumulators("sum", "mean"), 1U);
  EXPECT_EQ(accumulators("var", "std"), 1U);
  EXPECT_EQ(accumulators("min", "argmax"), 2U);
}

}  // namespace
}  // namespace foldsmith
