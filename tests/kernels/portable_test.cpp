#include "tests/kernels/harness/harness.h"
#include "tool/verify/data.h"

namespace foldsmith::verify {
namespace {

constexpr int64_t kLength = 1000;

/// The same reductions of rows that lie in two ways, with and without the promise.
std::string spec_for(const std::string& shape) {
  const std::string common = "dtype = 'f32'\naxes = [1]\nshape = " + shape +
                             "\noutputs = { total = { op = 'sum' }, spread = { op = 'var' }, "
                             "length = { op = 'norm2', map = 'x * 3 + 1' } }\n";
  return "[kernel.rows]\ndeterminism = 'portable'\n" + common +
         "[kernel.columns]\ndeterminism = 'portable'\nlayout = [0, 1]\n" + common;
}

/// The first `rows` of one fixed matrix.
Problem first_rows(const Kernel& kernel, int64_t rows) {
  Bytes values = make_problem(kernel, Sizes(kernel, {512}), Pattern::kUniform, 5).inputs[0];
  values.resize(rows * kLength * sizeof(float));
  return {kernel, Sizes(kernel, {rows}), {values}, {}};
}

TEST(Portable, BitsAreTheSameOnEveryTargetLayoutAndBatch) {
  const FatBinary fatbin = build(spec_for("['rows', 1000]"), targets_to_run(kMainTargets));
  const std::vector<Kernel> kernels = {find_kernel(fatbin, "rows"), find_kernel(fatbin, "columns")};
  const Problem whole = first_rows(kernels[0], 512);
  std::vector<Bytes> first;
  for (const TargetCode& code : fatbin.targets) {
    const Library library(device_for(code.target), write_fatbin(fatbin));
    if (first.empty()) first = run(library, whole);
    for (const Kernel& kernel : kernels) {
      for (const int64_t rows : {1, 7, 512}) {
        std::vector<Bytes> expected = first;
        for (Bytes& output : expected) output.resize(rows * sizeof(float));
        EXPECT_TRUE(run(library, first_rows(kernel, rows), rows) == expected)
            << code.target << ' ' << kernel.name << ' ' << rows;
      }
    }
  }
  EXPECT_EQ(find_mismatch(whole, expect(whole), first), std::nullopt);

  // The data does tell orders apart: adding from the left gives other bits in most rows.
  int differing = 0;
  for (int64_t row = 0; row < 512; ++row) {
    float sum = 0;
    for (int64_t i = 0; i < kLength; ++i)
      sum +=
          static_cast<float>(load(DType::kF32, &whole.inputs[0][4 * (row * kLength + i)]).real());
    differing += sum != load(DType::kF32, &first[0][4 * row]).real() ? 1 : 0;
  }
  EXPECT_GT(differing, 256);
}

TEST(Portable, LongRowsKeepTheirBitsUnderAnyTuningAndCuCount) {
  for (const Knobs& knobs :
       {Knobs{}, Knobs{.block_size = 1024, .loads_in_flight = 2, .workgroups_per_unit = 1}}) {
    const FatBinary fatbin = build(spec_for("[2, 200003]"), targets_to_run(kBothWaveSizes),
                                   {.knobs = [&](const Kernel&, const Target&) { return knobs; }});
    for (const char* name : {"rows", "columns"}) {
      const Kernel kernel = find_kernel(fatbin, name);
      const Problem problem = make_problem(kernel, Sizes(kernel, {}), Pattern::kUniform, 1);
      const Expectation expectation = expect(problem);
      ASSERT_TRUE(expectation[0][0].is_single());
      for (const TargetCode& code : fatbin.targets) {
        for (const int units : {0, 1}) {
          const Library library(device_for(code.target, units), write_fatbin(fatbin));
          EXPECT_EQ(check(library, problem, expectation, units), std::nullopt)
              << code.target << ' ' << name;
        }
      }
    }
  }
}

TEST(Portable, EveryVariantGivesTheReferencesBits) {
  EXPECT_TRUE(
      is_complete(verify_here(build("[kernel.k]\nop = 'mean'\ndtype = 'f32'\nshape = ['rows', "
                                    "'n']\naxes = [1]\ndeterminism = 'portable'",
                                    targets_to_run(kBothWaveSizes)))));
}

TEST(Portable, EveryVariantOfSeveralPassesGivesTheReferencesBits) {
  EXPECT_TRUE(is_complete(verify_here(build(
      "[kernel.k]\ndtype = 'f32'\nshape = ['rows', 'n']\naxes = [1]\ndeterminism = 'portable'\n"
      "outputs.scale = { op = 'rms', map = 'x', finish = '1 / acc' }\n"
      "outputs.y = { each = 'x * scale' }",
      targets_to_run(kBothWaveSizes)))));
}

/// A long, narrow array fills the device only with more parts than the second launch has lanes.
TEST(Portable, ColumnsOfMoreThan256Parts) {
  const FatBinary fatbin = build(
      "[kernel.k]\nop = 'sum'\ndtype = 'f32'\nshape = ['n', 16]\naxes = [0]\n"
      "determinism = 'portable'",
      targets_to_run("gfx942"));
  const Kernel kernel = find_kernel(fatbin, "k");
  const Problem problem = make_problem(kernel, Sizes(kernel, {1100003}), Pattern::kUniform, 1);
  EXPECT_EQ(check(Library(device_for("gfx942"), write_fatbin(fatbin)), problem, expect(problem), 1),
            std::nullopt);
}

/// Past 256 chunks, a strand holds more than one.
TEST(Portable, StrandsOfSeveralChunks) {
  const FatBinary fatbin =
      build("[kernel.k]\nop = 'sum'\ndtype = 'f32'\nshape = [17000001]\ndeterminism = 'portable'",
            targets_to_run("gfx942"));
  const Kernel kernel = find_kernel(fatbin, "k");
  const Problem problem = make_problem(kernel, Sizes(kernel, {}), Pattern::kUniform, 1);
  EXPECT_EQ(check(Library(device_for("gfx942"), write_fatbin(fatbin)), problem, expect(problem), 1),
            std::nullopt);
}

}  // namespace
}  // namespace foldsmith::verify
