#include "tool/reference/reference.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "tool/spec/reader.h"
#include "tool/support/error.h"
#include "tool/verify/cases.h"
#include "tool/verify/data.h"

namespace foldsmith::verify {
namespace {

using enum DType;

/// A kernel over ["rows", "n"] that reduces each row.
Kernel row_kernel(const std::string& keys) {
  return parse_spec("[kernel.k]\nshape = ['rows', 'n']\naxes = [1]\n" + keys, "s.toml").kernels[0];
}

Kernel row_kernel(const std::string& op, const std::string& dtype, const std::string& more = "") {
  return row_kernel("op = '" + op + "'\ndtype = '" + dtype + "'\n" + more);
}

Problem one_row(const Kernel& kernel, const std::vector<double>& values) {
  const DType type = kernel.inputs[0].dtype;
  Bytes bytes(values.size() * size_of(type));
  for (size_t i = 0; i < values.size(); ++i) {
    store(type, convert(Number::of_real(values[i]), kF64, type), &bytes[i * size_of(type)]);
  }
  return {kernel, Sizes(kernel, {1, std::ssize(values)}), {bytes}, {}};
}

Range range_of(const Kernel& kernel, const std::vector<double>& values) {
  return expect(one_row(kernel, values)).back()[0];
}

std::string answer(const Kernel& kernel, const std::vector<double>& values) {
  return to_string(kernel.stages.back().out_dtype, range_of(kernel, values));
}

/// Whether the range holds `value`, and is narrower than `width`.
testing::AssertionResult brackets(const Range& range, double value, double width) {
  return testing::AssertionResult(range.low.real() <= value && value <= range.high.real() &&
                                  !range.or_nan && range.high.real() - range.low.real() < width)
         << to_string(kF64, range);
}

bool overlap(DType type, const Range& a, const Range& b) {
  return contains(type, a, b.low) || contains(type, b, a.low);
}

TEST(Reference, IsExactForIntegersAndIndices) {
  EXPECT_EQ(answer(row_kernel("sum", "i8"), {127, 127, -1}), "253");
  EXPECT_EQ(answer(row_kernel("prod", "i64"), {0x1p62, 6}), "-9223372036854775808");
  EXPECT_EQ(answer(row_kernel("absmax", "i32", "out_dtype = 'i64'"), {5, -0x1p31}), "2147483648");
  EXPECT_EQ(answer(row_kernel("argmax", "f32"), {0, 1, 1, 1}), "1");
  EXPECT_EQ(answer(row_kernel("argmin", "f32"), {0, -0.0, NAN, NAN}), "2");
  EXPECT_EQ(answer(row_kernel("argmin", "f32"), {0, -0.0}), "0");
  EXPECT_EQ(answer(row_kernel("count_nonzero", "f16"), {0, NAN, -0.0, 2}), "2");
  EXPECT_EQ(answer(row_kernel("bit_and", "u8"), {}), "255");
  EXPECT_EQ(answer(row_kernel("all", "f32"), {1, 0}), "false");
  EXPECT_EQ(answer(row_kernel("any", "f32"), {0, 3, 3}), "true");
  EXPECT_EQ(
      answer(row_kernel("sum", "i32", "map = 'x // 2 + x % 3 * 100 + (index << 10)'"), {-7, 7}),
      "1323");
}

TEST(Reference, OpsThatPickAnElementNeedOne) {
  for (const char* op : {"min", "max", "absmax", "argmin", "argmax"}) {
    EXPECT_THROW(answer(row_kernel(op, "f32"), {}), Error) << op;
  }
}

TEST(Reference, FollowsNumPyOnSpecialValues) {
  EXPECT_EQ(answer(row_kernel("sum", "f32"), {INFINITY, 1}), "inf");
  EXPECT_EQ(answer(row_kernel("max", "f32"), {INFINITY, NAN, 1}), "nan");
  EXPECT_EQ(answer(row_kernel("var", "f32"), {INFINITY}), "nan");
  EXPECT_EQ(answer(row_kernel("prod", "f32"), {INFINITY, 0}), "nan");
  EXPECT_EQ(answer(row_kernel("logsumexp", "f32"), {}), "-inf");
  EXPECT_TRUE(std::isnan(range_of(row_kernel("mean", "f32"), {}).low.real()));
  // Here the order decides, so each outcome is allowed.
  EXPECT_EQ(answer(row_kernel("sum", "f32"), {3e38, 3e38, -3e38, -3e38}), "-inf to inf or nan");
}

TEST(Reference, BoundsAreNarrow) {
  EXPECT_EQ(answer(row_kernel("mean", "f32"), {1, 2, 4.5}), "2.5");
  EXPECT_TRUE(brackets(range_of(row_kernel("sum", "f64"), {0.1, 0.2}), 0.3, 3e-16));
  EXPECT_TRUE(brackets(range_of(row_kernel("var", "f32"), {4096, 4097}), 0.25, 0.01));
  EXPECT_TRUE(brackets(range_of(row_kernel("std", "f64", "correction = 1"), {1, 2, 3}), 1, 2e-14));
  EXPECT_TRUE(brackets(range_of(row_kernel("logsumexp", "f32"), {1, 1}), 1 + std::log(2), 5e-6));
  EXPECT_TRUE(brackets(range_of(row_kernel("prod", "f32"), {-1.5, 3, 0.25}), -1.125, 1e-6));
  EXPECT_TRUE(brackets(
      range_of(row_kernel("sum", "f32", "map = 'exp(x)'\nfinish = '1 / log(acc)'"), {2, 2}),
      1 / (2 + std::log(2)), 1e-6));
  // tanh may or may not reach 1 at either place.
  EXPECT_EQ(answer(row_kernel("argmax", "f32", "map = 'tanh(x)'"), {1, 20, 30, 1}), "1 to 2");
}

TEST(Reference, AllowsNoOverflowOrUnderflowOfSquares) {
  EXPECT_TRUE(brackets(range_of(row_kernel("norm2", "f32"), {2e20, 1, 1}), 2e20F, 1e14));
  EXPECT_TRUE(brackets(range_of(row_kernel("norm2", "f32"), {3e-25, 4e-25}), 5e-25, 1e-30));
  EXPECT_TRUE(brackets(range_of(row_kernel("norm2", "f64"), {3e200, 4e200}), 5e200, 1e186));
  EXPECT_TRUE(brackets(range_of(row_kernel("std", "f32"), {9e19, 1.1e20}), 1e19, 1e15));
  EXPECT_TRUE(brackets(range_of(row_kernel("std", "f32"), {1e-30, 3e-30}), 1e-30, 1e-34));
  EXPECT_EQ(answer(row_kernel("var", "f32"), {3e38, -3e38}), "inf");
  for (const double value : {0.1, 1e30, 3e38}) {
    EXPECT_EQ(range_of(row_kernel("var", "f32"), std::vector(7, value)), Range::only({0}));
  }
}

TEST(Reference, SubtractsIntegersExactly) {
  const Kernel kernel = row_kernel("sum", "u64", "map = 'x - 0x4000000000000003'\nout_dtype='f64'");
  EXPECT_EQ(answer(kernel, {0x1p62, 0x1p62}), "-6");
}

TEST(Reference, RefusesAnUnstableVariance) {
  const Kernel kernel = row_kernel("var", "f32");
  const Problem problem = make_problem(kernel, Sizes(kernel, {1, 100}), Pattern::kOffset, 1);
  float sum = 0;
  float squares = 0;
  for (size_t i = 0; i < 100; ++i) {
    const auto x = static_cast<float>(load(kF32, &problem.inputs[0][4 * i]).real());
    sum += x;
    squares += x * x;
  }
  EXPECT_FALSE(contains(kF32, expect(problem)[0][0],
                        Number::of_real(squares / 100 - sum / 100 * (sum / 100))));
}

TEST(Reference, AnyDroppedOrDoubledElementShowsInBalancedData) {
  for (const char* dtype : {"f32", "f16", "bf16"}) {
    for (const char* op : {"sum", "mean"}) {
      const Kernel kernel = row_kernel(op, dtype);
      const DType type = kernel.inputs[0].dtype;
      Problem problem = make_problem(kernel, Sizes(kernel, {1, 100003}), Pattern::kBalanced, 7);
      const Range right = expect(problem)[0][0];
      for (const size_t place : {0, 777, 100002}) {
        std::byte* element = &problem.inputs[0][place * size_of(type)];
        const Number value = load(type, element);
        for (const int copies : {0, 2}) {
          store(type, Number::of_real(copies * value.real()), element);
          EXPECT_FALSE(overlap(type, right, expect(problem)[0][0]))
              << op << ' ' << dtype << ' ' << place;
        }
        store(type, value, element);
      }
    }
  }
}

TEST(Reference, ADroppedSpikeShowsInEveryFloatOp) {
  for (const char* op : {"var", "std", "norm1", "norm2", "logsumexp", "max"}) {
    const Kernel kernel = row_kernel(op, "bf16");
    std::vector<double> values(100000);
    values[5] = 10;
    const Range without = range_of(kernel, values);
    values.back() = 12;
    EXPECT_FALSE(overlap(kBF16, without, range_of(kernel, values))) << op;
  }
}

TEST(Reference, PortableSumsFollowTheDocumentedOrder) {
  const Kernel kernel = row_kernel("sum", "f32", "determinism = 'portable'");
  // 1 is lost only if it meets 2^24 before -2^24 does.
  const auto sum_with = [&](size_t count, size_t one, size_t minus) {
    std::vector<double> values(count);
    values[0] = 0x1p24;
    values[one] = 1;
    values[minus] = -0x1p24;
    return answer(kernel, values);
  };
  EXPECT_EQ(sum_with(16, 1, 4), "1");  // Four slots: 0 and 4 share one.
  EXPECT_EQ(sum_with(17, 1, 4), "0");  // Eight: 0 and 1 are neighbours.
  EXPECT_EQ(sum_with(16384, 1, 128), "1");
  EXPECT_EQ(sum_with(16385, 1, 128), "0");
  EXPECT_EQ(sum_with(70000, 1, 61440), "1");
  EXPECT_EQ(sum_with(70000, 1, 65536), "0");  // The next chunk.
  EXPECT_EQ(answer(kernel, {-0.0}), "0");
}

TEST(Reference, PortableResultsAreComparedBitForBit) {
  const Kernel kernel = row_kernel("min", "f16", "determinism = 'portable'");
  const auto mismatch = [&](double value, uint8_t high_byte) {
    const Problem problem = one_row(kernel, {0, value});
    return find_mismatch(problem, expect(problem), {{std::byte{0}, std::byte{high_byte}}})
        .value_or("none");
  };
  EXPECT_EQ(mismatch(-0.0, 0x80), "none");
  EXPECT_EQ(mismatch(-0.0, 0), "out[0] is 0 (0x0000), expected -0; 1 of 1 elements are wrong");
  EXPECT_EQ(mismatch(NAN, 0x7e), "none");
  EXPECT_NE(mismatch(NAN, 0xfe), "none");
}

Kernel custom_kernel(const std::string& identity, const std::string& combine) {
  return row_kernel("custom", "f32",
                    "finish = 'acc.v'\nstate.v = { dtype = 'f32', map = 'x', identity = '" +
                        identity + "', combine = '" + combine + "' }");
}

TEST(Reference, BoundsACustomReducer) {
  const Kernel moments = row_kernel("custom", "f32", R"toml(
      finish = "acc.m2 / acc.n"
      state.n = { dtype = "f32", identity = "0", map = "1", combine = "a.n + b.n" }
      state.mean = { dtype = "f32", identity = "0", map = "x", combine = "a.mean + (b.mean - a.mean) * b.n / max(a.n + b.n, 1)" }
      state.m2 = { dtype = "f32", identity = "0", map = "0", combine = "a.m2 + b.m2 + (b.mean - a.mean) * (b.mean - a.mean) * a.n * b.n / max(a.n + b.n, 1)" })toml");
  std::vector<double> values(10001);
  std::iota(values.begin(), values.end(), -5000);
  EXPECT_TRUE(brackets(range_of(moments, values), 5000.0 * 5001 / 3, 1e4));
  EXPECT_EQ(find_broken_law(make_problem(moments, Sizes(moments, {1, 600}), Pattern::kUniform, 1)),
            std::nullopt);
  EXPECT_EQ(answer(custom_kernel("-inf", "max(a.v, b.v)"), values), "5000");
  EXPECT_EQ(answer(custom_kernel("-inf", "max(a.v, b.v)"), {}), "-inf");
}

TEST(Reference, FindsBrokenLaws) {
  const auto broken_law = [](const std::string& identity, const std::string& combine) {
    const Kernel kernel = custom_kernel(identity, combine);
    return find_broken_law(make_problem(kernel, Sizes(kernel, {1, 600}), Pattern::kUniform, 1))
        .value_or("none");
  };
  EXPECT_EQ(broken_law("0", "a.v + b.v"), "none");
  EXPECT_EQ(broken_law("1", "a.v * b.v"), "none");
  EXPECT_TRUE(broken_law("0", "max(a.v, b.v)")
                  .starts_with("output 'out': the identity {v = 0} is not one"));
  EXPECT_TRUE(broken_law("0", "a.v != 0 ? a.v : b.v")
                  .starts_with("output 'out': the combine is not commutative"));
  EXPECT_TRUE(broken_law("0", "a.v + b.v + a.v * a.v * b.v * b.v")
                  .starts_with("output 'out': the combine is not associative"));
}

/// "short" below n = 1000; else "split" below 50 rows a CU; else "huge" from n = 2^30; else "long".
/// "never" follows a variant that always applies.
Dispatch made_up_dispatch() {
  using enum runtime::FormulaOp;
  Dispatch dispatch;
  dispatch.nodes = {{kConstant, 0, 0, 0, 0},
                    {kConstant, 0, 0, 0, 1},
                    {kDim, 0, 0, 0, 0},
                    {kDim, 0, 0, 0, 1},
                    {kConstant, 0, 0, 0, 1000},
                    {kLess, 3, 4, 0, 0},
                    {kComputeUnits, 0, 0, 0, 0},
                    {kConstant, 0, 0, 0, 50},
                    {kMultiply, 6, 7, 0, 0},
                    {kLess, 2, 8, 0, 0},
                    {kConstant, 0, 0, 0, (1 << 30) - 1},
                    {kLess, 10, 3, 0, 0}};
  dispatch.variants = {{"short", 5}, {"split", 9}, {"huge", 11}, {"long", 1}, {"never", 1}};
  return dispatch;
}

TEST(Cases, ABoundaryThatTakesSeveralExtentsIsMetAtItsCheapest) {
  // "long" from c = 2^14, but only if a > 16 and b > 16.
  using enum runtime::FormulaOp;
  Dispatch dispatch;
  dispatch.nodes = {
      {kConstant, 0, 0, 0, 16}, {kConstant, 0, 0, 0, 1}, {kDim, 0, 0, 0, 0},
      {kDim, 0, 0, 0, 1},       {kDim, 0, 0, 0, 2},      {kConstant, 0, 0, 0, (1 << 14) - 1},
      {kLess, 0, 2, 0, 0},      {kLess, 0, 3, 0, 0},     {kLess, 5, 4, 0, 0},
      {kMultiply, 6, 7, 0, 0},  {kMultiply, 8, 9, 0, 0}};
  dispatch.variants = {{"long", 10}, {"other", 1}};
  const Kernel kernel =
      parse_spec("[kernel.k]\nop = 'sum'\ndtype = 'u8'\nshape = ['a', 'b', 'c']", "s.toml")
          .kernels[0];
  for (uint64_t seed = 0; seed < 4; ++seed) {
    const CasePlan plan = plan_cases(
        kernel, dispatch,
        {.compute_units = 2, .fixed_dims = {{}, {}, {}}, .max_elements = 7 << 20, .seed = seed});
    EXPECT_EQ(plan.unreached_boundaries, std::vector<std::string>());
    EXPECT_GT(plan.boundaries, 0);
  }
}

TEST(Cases, StraddleEachBoundaryAndNameWhatIsOutOfReach) {
  const CasePlan plan = plan_cases(row_kernel("sum", "f32"), made_up_dispatch(),
                                   {.compute_units = 304,
                                    .may_change_units = true,
                                    .fixed_dims = {{}, {}},
                                    .max_elements = 1 << 26});
  const auto has_case = [&](int units, size_t dim, int64_t value, size_t variant) {
    return std::ranges::any_of(plan.cases, [&](const Case& test) {
      return test.compute_units == units && test.dims[dim] == value && test.variants[0] == variant;
    });
  };
  EXPECT_TRUE(has_case(304, 1, 999, 0) && has_case(304, 1, 1000, 1) && has_case(304, 1, 1001, 1));
  EXPECT_TRUE(has_case(1, 0, 49, 1) && has_case(1, 0, 50, 3) && has_case(1, 0, 51, 3));
  ASSERT_EQ(plan.unreached_variants.size(), 2);
  EXPECT_TRUE(plan.unreached_variants.at(2).starts_with("needs --max-elements"));
  EXPECT_EQ(plan.unreached_variants.at(4), "no dims that were tried select it");
  EXPECT_FALSE(plan.unreached_boundaries.empty());
}

}  // namespace
}  // namespace foldsmith::verify
