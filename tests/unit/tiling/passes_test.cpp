#include "tool/tiling/passes.h"

#include <gtest/gtest.h>

#include "tests/unit/spec/helpers.h"
#include "tool/lower/computation.h"
#include "tool/tiling/traversal.h"

namespace foldsmith {
namespace {

Kernel f32_sum(const std::string& lines) { return kernel_of("op='sum'\ndtype='f32'\n" + lines); }

Space space_of(const Kernel& kernel) { return Computation(kernel).demands.space; }

std::string text_of(const Product& product, const Kernel& kernel) {
  return formula_of(product, dim_formulas(kernel.dims)).to_string(kernel.dims);
}

/// Each run as its kind, extent and stride, such as "K4:8 R8:1".
std::string text_of(const Axes& axes, const Kernel& kernel) {
  std::string text;
  for (const Run& run : axes.runs) {
    text += (text.empty() ? "" : " ") + std::string(run.reduced ? "R" : "K") +
            text_of(run.extent, kernel) + ":" + text_of(run.strides[0], kernel);
  }
  return text;
}

std::string after(Axes PassResults::* pass, const Kernel& kernel) {
  return text_of(run_passes(space_of(kernel)).*pass, kernel);
}

std::string canonical(const std::string& lines) {
  return after(&PassResults::canonical, f32_sum(lines));
}

TEST(DropUnitAxes, DropsKeptAndReducedOnes) {
  const Kernel kernel = f32_sum("shape=[1,3,1,4]\naxes=[0,3]");
  EXPECT_EQ(text_of(drop_unit_axes(logical_axes(space_of(kernel))), kernel), "K3:4 R4:1");
}

TEST(DropUnitAxes, DropsANamedExtentOnlyIfItsBoundsSaySo) {
  EXPECT_EQ(after(&PassResults::without_units, f32_sum("shape=['n',4]\ndims.n={min=1,max=1}")),
            "R4:1");
  EXPECT_EQ(after(&PassResults::without_units, f32_sum("shape=['n',4]\ndims.n={max=1}")),
            "Rn:4 R4:1");
}

TEST(OrderByStride, FollowsTheLayout) {
  const Kernel kernel = f32_sum("shape=[2,3,5]\naxes=[0]\nlayout=[0,2,1]");
  EXPECT_EQ(text_of(order_by_stride(logical_axes(space_of(kernel)), space_of(kernel)), kernel),
            "K3:10 K5:2 R2:1");
}

TEST(OrderByStride, TurnsNegativeStridesRound) {
  const Kernel kernel = f32_sum("shape=[4,6]\naxes=[1]\nstrides=[1,-4]");
  const Axes axes = order_by_stride(logical_axes(space_of(kernel)), space_of(kernel));
  EXPECT_EQ(text_of(axes, kernel), "R6:4 K4:1");
  ASSERT_EQ(axes.reversed.size(), 1U);
  EXPECT_EQ(axes.reversed[0].extent.factor, 6);
  const Space indexed =
      space_of(kernel_of("op='argmax'\ndtype='f32'\nshape=[4,6]\naxes=[1]\nstrides=[1,-4]"));
  EXPECT_EQ(order_by_stride(logical_axes(indexed), indexed).runs[0].strides.back().factor, -1);
}

TEST(OrderByStride, PutsBroadcastsAndNamedStridesOutermost) {
  EXPECT_EQ(after(&PassResults::ordered, f32_sum("shape=[2,3,4]\nstrides=[1,'pitch',0]")),
            "R4:0 R3:pitch R2:1");
}

TEST(OrderByStride, FollowsTheInputWithTheMostBytes) {
  EXPECT_EQ(leading_access(space_of(kernel_of("op='sum'\nshape=[64,64]\nmap='q*k'\n"
                                              "inputs={q={dtype='f32',strides=[0,1]},k='f16'}"))),
            1);
}

TEST(MergeNeighbours, MergesOnlyRunsOfOneKind) {
  const Kernel kernel = f32_sum("shape=[2,3,4,5,6]\naxes=[2,3]");
  EXPECT_EQ(text_of(merge_neighbours(logical_axes(space_of(kernel)), space_of(kernel)), kernel),
            "K6:120 R20:6 K6:1");
}

TEST(MergeNeighbours, StopsAtPadding) {
  EXPECT_EQ(canonical("shape=[4,6]\nstrides=[8,1]"), "R4:8 R6:1");
  EXPECT_EQ(canonical("shape=[4,6]\nstrides=[6,1]"), "R24:1");
}

TEST(MergeNeighbours, NeedsEveryInputToAgree) {
  const Kernel kernel =
      kernel_of("op='sum'\nshape=[4,6]\nmap='a*b'\ninputs={a='f32',b={dtype='f32',strides=[0,1]}}");
  EXPECT_EQ(after(&PassResults::canonical, kernel), "R4:6 R6:1");
}

TEST(MergeNeighbours, MergesNamedExtents) {
  EXPECT_EQ(canonical("shape=['n',64,56,56]\naxes=[0,2,3]\nlayout=[1,3,2,0]"), "R3136*n:64 K64:1");
}

TEST(MergeNeighbours, KeepsTheLogicalIndexEvenForArgOps) {
  const std::string transposed = "dtype='f32'\nshape=[4,6]\nlayout=[0,1]\n";
  EXPECT_EQ(after(&PassResults::canonical, kernel_of(transposed + "op='max'")), "R24:1");
  EXPECT_EQ(after(&PassResults::canonical, kernel_of(transposed + "op='argmax'")), "R6:4 R4:1");
}

TEST(ThreePasses, GiveTheKnownCanonicalShapes) {
  EXPECT_EQ(canonical("shape=[1,3,1,4,1,5,1]\naxes=[1,3,5]"), "R60:1");
  EXPECT_EQ(canonical("shape=[1,3,1,4,1,5,1]\naxes=[0,2,4]"), "K60:1");
  EXPECT_EQ(canonical("shape=[100,10,32,3]\naxes=[2,3]"), "K1000:96 R96:1");
  EXPECT_EQ(canonical("shape=[8,64,7,7]\nlayout=[1,3,2,0]\naxes=[0,2,3]"), "R392:64 K64:1");
  EXPECT_EQ(canonical("shape=[4,5,5,16,12,12,3,3]\nlayout=[2,3,5,4,0,7,6,1]\naxes=[1,6,7]"),
            "R45:46080 K46080:1");
}

}  // namespace
}  // namespace foldsmith
