#include "tool/tiling/formula.h"

#include <gtest/gtest.h>

namespace foldsmith {
namespace {

Formula named(int64_t least, int64_t most, int64_t multiple_of = 1) {
  return Formula::dim(0, {.name = "n", .min = least, .max = most, .multiple_of = multiple_of});
}

TEST(Formula, FoldsWhatTheBoundsDecide) {
  const Formula n = named(10, 20);
  EXPECT_TRUE(less(n, 21).is(1));
  EXPECT_TRUE(less(n, 10).is(0));
  EXPECT_FALSE(less(n, 20).is_constant());
  EXPECT_TRUE(divide_up(n, 32).is(1));
  EXPECT_TRUE((named(0, 4096, 64) % 16).is(0));
}

TEST(Formula, SaturatesInsteadOfWrapping) {
  const Formula huge = named(0, kUnbounded) * 4096;
  EXPECT_EQ(huge.max(), kUnbounded);
  EXPECT_EQ(huge.at(std::vector<int64_t>{int64_t{1} << 60}, 1), kUnbounded);
}

// Kernels are specialised on these bounds, so a value outside them would be a wrong answer.
TEST(Formula, BoundsHoldEveryValue) {
  const Formula n = named(0, 40);
  const Formula stride = Formula::dim(1, {.min = -5, .max = 7});
  for (const Formula& formula :
       {n * stride - n, max(stride, 0 - stride) * (n - 1), divide_up(100, n), 100 / n, n % 7,
        n % (n / 8 + 1), power_of_two(ceil_log2(n)), select(equal(n, 3), stride, n),
        clamp(ceil_log2(n) - 3, 0, 2)}) {
    for (int64_t x = 0; x <= 40; ++x) {
      for (int64_t y = -5; y <= 7; ++y) {
        const int64_t value = formula.at(std::vector{x, y}, 1);
        ASSERT_TRUE(formula.min() <= value && value <= formula.max()) << x << " " << y;
      }
    }
  }
}

TEST(Formula, ReadsAsArithmetic) {
  const std::vector<Dim> dims = {{.name = "n"}};
  const Formula n = named(0, 1000);
  EXPECT_EQ(((n + 1) * 4 - (n - 2)).to_string(dims), "(n + 1)*4 - (n - 2)");
  EXPECT_EQ(
      both(less(n, 9), either(equal(n, 0), less(Formula::compute_units(), n))).to_string(dims),
      "n < 9 and (n == 0 or CUs < n)");
}

TEST(FormulaTable, StoresEqualFormulasOnce) {
  FormulaTable table;
  const NodeId first = table.add(named(0, 9) * 3);
  EXPECT_EQ(table.add(named(0, 9) * 3), first);
  EXPECT_EQ(table.nodes().size(), 3U);
}

}  // namespace
}  // namespace foldsmith
