// The reference, and the test data, for kernels of several stages.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "tool/arrays/arrays.h"
#include "tool/reference/reference.h"
#include "tool/spec/reader.h"
#include "tool/support/error.h"
#include "tool/verify/data.h"

namespace foldsmith::verify {
namespace {

using enum DType;
using Values = std::vector<double>;

Kernel kernel_of(const std::string& keys) {
  return parse_spec("[kernel.k]\n" + keys, "s.toml").kernels[0];
}

Kernel staged_row(const std::string& keys, const std::string& dtype = "f32") {
  return kernel_of("shape = ['rows', 'n']\naxes = [1]\ndtype = '" + dtype + "'\n" + keys);
}

/// Each input's values are in row order.
Problem problem_of(const Kernel& kernel, const Dims& dims, const std::vector<Values>& inputs) {
  std::vector<Bytes> arrays;
  for (const Values& values : inputs) {
    const DType type = kernel.inputs[arrays.size()].dtype;
    Bytes& bytes = arrays.emplace_back(values.size() * size_of(type));
    for (size_t i = 0; i < values.size(); ++i) {
      store(type, represent(Number::of_real(values[i]), kF64, type), &bytes[i * size_of(type)]);
    }
  }
  return {kernel, Sizes(kernel, dims), arrays, {}};
}

/// The elements of each output in row order, with " | " between outputs.
std::string answers(const Kernel& kernel, const Dims& dims, const std::vector<Values>& inputs) {
  const Expectation expectation = expect(problem_of(kernel, dims, inputs));
  std::string text;
  for (size_t output = 0; output < expectation.size(); ++output) {
    for (size_t i = 0; i < expectation[output].size(); ++i) {
      text += i > 0 ? ", " : output > 0 ? " | " : "";
      text += to_string(kernel.outputs[output].dtype, expectation[output][i]);
    }
  }
  return text;
}

TEST(Stages, ReadEachInputAlongItsOwnAxes) {
  const Kernel kernel = kernel_of(R"toml(
      shape = [2, "b", 2]
      axes = [0, 2]
      inputs.w = { dtype = "i32", along = [0, 1] }
      inputs.shift = { dtype = "i32", along = [1] }
      inputs.one = { dtype = "i32", along = [] }
      outputs.y = { each = "w * one + 100 * coord(2) + 1000 * index" }
      outputs.total = { op = "sum", map = "y", finish = "acc + shift * b + coord(1)" })toml");
  EXPECT_EQ(answers(kernel, {2}, {{1, 2, 3, 4}, {10, 20}, {2}}),
            "2, 1102, 2004, 3104, 6, 1106, 2008, 3108 | 6232, 6269");
}

TEST(Stages, AreReadBeforeTheirRoundingAndAfterACast) {
  const Kernel kernel = staged_row(R"toml(
      outputs.late = { op = "sum", map = "rounded_late", out_dtype = "f32" }
      outputs.early = { op = "sum", map = "rounded_early", out_dtype = "f32" }
      outputs.rounded_late = { each = "x", out_dtype = "bf16" }
      outputs.rounded_early = { each = "bf16(x)" })toml");
  EXPECT_EQ(answers(kernel, {1, 2}, {{257, 513}}), "770 | 768 | 256, 512 | 256, 512");
}

TEST(Stages, Fp8Saturates) {
  const auto stored_as = [](const std::string& type) {
    return answers(staged_row("outputs.q = { each = 'x', out_dtype = '" + type + "' }"), {1, 6},
                   {{1e6, -INFINITY, NAN, -0.0, 17, 19}});
  };
  EXPECT_EQ(stored_as("f8e4m3fn"), "448, -448, nan, -0, 16, 20");
  EXPECT_EQ(stored_as("f8e4m3fnuz"), "240, -240, nan, 0, 16, 20");
  EXPECT_EQ(stored_as("f8e5m2"), "57344, -57344, nan, -0, 16, 20");
}

TEST(Where, CountsAndIndicesAreOfWhatIsKept) {
  const Kernel kernel = staged_row(R"toml(
      where = "x > 0 && index < count"
      outputs.mean = { op = "mean" }
      outputs.squared = { op = "sum", map = "count", finish = "acc + 100 * count" }
      outputs.least = { op = "min" }
      outputs.at = { op = "argmin" }
      outputs.size = { op = "absmax", map = "i64(x)" }
      outputs.last = { op = "custom", state.at = { identity = "-7", map = "index", combine = "max(a.at, b.at)" } })toml");
  EXPECT_EQ(answers(kernel, {2, 4}, {{-1, 5, 2, NAN, -1, -2, 0, NAN}}),
            "3.5, nan | 204, 0 | 2, inf | 2, -1 | 5, 0 | 2, -7");
  EXPECT_EQ(answers(kernel, {1, 0}, {{}}), "nan | 0 | inf | -1 | 0 | -7");
}

TEST(Where, ThatRoundingDecidesAllowsEitherOutcome) {
  const Kernel kernel = staged_row(R"toml(
      where = "tanh(x) >= 1"
      outputs.sum = { op = "sum" }
      outputs.max = { op = "max" }
      outputs.at = { op = "argmax" })toml");
  EXPECT_EQ(answers(kernel, {1, 3}, {{1, 20, 30}}), "-0 to 50 | -inf to 30 | -1 to 2");
}

TEST(Where, LeavesPortableOperandsInTheirPlaces) {
  const Kernel kernel = staged_row("op = 'sum'\nwhere = 'x != 7'\ndeterminism = 'portable'");
  // Of four slots, 0 and 4 share one, so 2^24 cancels before it meets 1. Packed, it would not.
  EXPECT_EQ(answers(kernel, {1, 6}, {{0x1p24, 1, 7, 7, -0x1p24, 7}}), "1");
  EXPECT_EQ(answers(kernel, {1, 3}, {{0x1p24, 1, -0x1p24}}), "0");
}

TEST(Stages, EmptyRowsNeedAMaximumOnlyIfSomethingIsStored) {
  const std::string keys = "outputs.y = { each = 'x - top' }\noutputs.top = { op = 'max'";
  EXPECT_EQ(answers(staged_row(keys + ", stored = false }"), {3, 0}, {{}}), "");
  EXPECT_THROW(answers(staged_row(keys + " }"), {3, 0}, {{}}), Error);
}

constexpr const char* kSoftmax = R"toml(
    outputs.top = { op = "max", stored = false }
    outputs.total = { op = "sum", map = "exp(x - top) * WEIGHT", stored = false }
    outputs.y = { each = "exp(x - top) / total" })toml";
constexpr const char* kRmsNorm = R"toml(
    inputs = { x = {}, w = { along = [1] } }
    outputs.rstd = { op = "mean", map = "x * x * WEIGHT", finish = "rsqrt(acc)", stored = false }
    outputs.y = { each = "x * rstd * w" })toml";
constexpr const char* kLayerNorm = R"toml(
    inputs = { x = {}, w = { along = [1] } }
    outputs.mean = { op = "mean", map = "x * WEIGHT", stored = false }
    outputs.rstd = { op = "mean", map = "(x - mean) * (x - mean)", finish = "rsqrt(acc)", stored = false }
    outputs.y = { each = "(x - mean) * rstd * w" })toml";

Kernel weighted(std::string keys, const std::string& weight, const std::string& dtype) {
  return staged_row(keys.replace(keys.find("WEIGHT"), 6, weight), dtype);
}

/// One result that the expectation allows.
Bytes some_answer(const Problem& problem) {
  const Expected expected = expect(problem)[0];
  const DType type = problem.kernel->outputs[0].dtype;
  Bytes bytes(expected.size() * size_of(type));
  for (size_t i = 0; i < expected.size(); ++i) {
    const Range range = expected[i];
    const double middle = (range.low.real() + range.high.real()) / 2;
    store(type, Number::of_real(round_to(type, middle)), &bytes[i * size_of(type)]);
  }
  return bytes;
}

/// Whether a sum that drops or doubles any one of these elements gives a result that is refused.
void expect_shows(const char* keys, const std::string& dtype, Pattern pattern, int64_t count,
                  const std::vector<int64_t>& places) {
  const Kernel right = weighted(keys, "1", dtype);
  const Problem problem = make_problem(right, Sizes(right, {1, count}), pattern, 3);
  const Expectation expectation = expect(problem);
  ASSERT_EQ(find_mismatch(problem, expectation, {some_answer(problem)}), std::nullopt);
  const DType type = right.inputs[0].dtype;
  for (int64_t place : places) {
    while (std::isinf(load(type, &problem.inputs[0][place * size_of(type)]).real())) ++place;
    for (const char* copies : {"0", "2"}) {
      const Kernel flawed =
          weighted(keys, "(index == " + std::to_string(place) + " ? " + copies + " : 1)", dtype);
      const Bytes answer = some_answer({flawed, problem.sizes, problem.inputs, {}});
      EXPECT_TRUE(find_mismatch(problem, expectation, {answer}))
          << keys << '\n'
          << dtype << ", " << copies << " of element " << place;
    }
  }
}

TEST(Stages, OneDroppedOrDoubledElementShows) {
  expect_shows(kSoftmax, "f32", Pattern::kVoids, 200003, {77777});
  expect_shows(kRmsNorm, "f32", Pattern::kBalanced, 200003, {77777});
  expect_shows(kRmsNorm, "f16", Pattern::kBalanced, 4099, {0, 777, 4098});
  expect_shows(kLayerNorm, "bf16", Pattern::kBalanced, 4099, {0, 777, 4098});
  expect_shows(kSoftmax, "f16", Pattern::kUniform, 1027, {0, 777, 1026});
}

TEST(Stages, ALostHeadOrTailShowsInTheFirstPattern) {
  for (const char* keys : {kSoftmax, kRmsNorm, kLayerNorm}) {
    expect_shows(keys, "bf16", patterns_for(weighted(keys, "1", "bf16"))[0], 50003, {0, 50002});
  }
}

TEST(Stages, NearlyAnyMisplacedResultShowsInTheFirstPattern) {
  for (const char* keys : {kSoftmax, kRmsNorm, kLayerNorm}) {
    const Kernel kernel = weighted(keys, "1", "bf16");
    const Problem problem =
        make_problem(kernel, Sizes(kernel, {3, 4099}), patterns_for(kernel)[0], 5);
    Bytes answer = some_answer(problem);
    std::rotate(answer.begin(), answer.begin() + 2, answer.end());
    EXPECT_GT(expect(problem)[0].find_faults(answer, false).count, 0.98 * 3 * 4099) << keys;
  }
}

std::vector<Number> numbers_of(const Problem& problem, size_t input) {
  std::vector<Number> values(problem.sizes.inputs[input].elements);
  load(problem.kernel->inputs[input].dtype, problem.inputs[input].data(), values);
  return values;
}

TEST(Data, LabelsAreInRangeAtTheEndsAndIgnored) {
  const Kernel kernel = staged_row(R"toml(
      inputs = { x = {}, label = { dtype = "i64", along = [0] } }
      scalars = { ignored = "i64" }
      outputs.hit = { each = "index == label", stored = false }
      outputs.loss = { op = "sum", map = "hit ? x : 0", finish = "label == ignored ? 0 : acc" })toml");
  std::set<int64_t> labels;
  std::set<int64_t> ignored;
  for (const Pattern pattern : patterns_for(kernel)) {
    const Problem problem =
        make_problem(kernel, Sizes(kernel, {40, 50}), pattern, static_cast<uint64_t>(pattern));
    for (const Number label : numbers_of(problem, 1)) labels.insert(label.integer());
    ignored.insert(problem.scalars[0].integer());
  }
  for (const int64_t label : {-100, 0, 49, 50}) EXPECT_TRUE(labels.contains(label)) << label;
  EXPECT_GT(std::distance(labels.find(0), labels.find(50)), 35);
  EXPECT_TRUE(ignored.contains(-100));
}

TEST(Data, MasksAndVoidsCoverNoneSomeAndAllOfARow) {
  const Kernel kernel = staged_row(R"toml(
      inputs = { x = {}, mask = "u8" }
      outputs.total = { op = "sum", map = "exp(x)", where = "mask" })toml");
  const Problem problem = make_problem(kernel, Sizes(kernel, {200, 64}), Pattern::kVoids, 1);
  for (const auto& [input, absent] : {std::pair{0, lowest(kF32)}, {1, Number{0}}}) {
    const std::vector<Number> values = numbers_of(problem, input);
    std::set<int64_t> counts;
    for (auto row = values.begin(); row != values.end(); row += 64) {
      counts.insert(std::count(row, row + 64, absent));
    }
    for (const int64_t count : {0, 1, 32, 63, 64}) EXPECT_TRUE(counts.contains(count)) << count;
  }
}

TEST(Arrays, HaveTheirOwnShapes) {
  const Kernel kernel = kernel_of(R"toml(
      shape = ["rows", "n", "copies"]
      axes = [0]
      dtype = "u8"
      inputs = { x = { along = [0, 1] }, w = { along = [0] } }
      outputs.y = { each = "x + w", out_dtype = "u8", strides = ["pitch", -1, "plane"] })toml");
  const auto dims_for = [&](std::vector<int64_t> shape,
                            const std::map<std::string, int64_t>& given) {
    return dims_of_arrays(
        kernel, {Array{kU8, {2, 3}, Bytes(6)}, Array{kU8, std::move(shape), Bytes(2)}}, given);
  };
  EXPECT_EQ(dims_for({2}, {{"copies", 4}}), (Dims{2, 3, 4, 12, 3}));
  EXPECT_EQ(dims_for({2, 1, 1}, {{"copies", 4}}), (Dims{2, 3, 4, 12, 3}));
  EXPECT_THROW(dims_for({2, 1}, {{"copies", 4}}), Error);
  EXPECT_THROW(dims_for({3}, {{"copies", 4}}), Error);
  EXPECT_THROW(dims_for({2}, {}), UsageError);

  const auto bytes = std::as_bytes(std::span("adbecf", 6));
  const Array array =
      array_of_output(kU8, Sizes(kernel, {2, 3, 1, 3, 1}).outputs[0], {bytes.begin(), bytes.end()});
  EXPECT_EQ(array.shape, (std::vector<int64_t>{2, 3, 1}));
  EXPECT_EQ(std::memcmp(array.data.data(), "abcdef", 6), 0);
}

}  // namespace
}  // namespace foldsmith::verify
