// Everything that can be built is run: the examples, each op on each type, and each kind of target.

#include <fmt/format.h>

#include <cctype>
#include <filesystem>
#include <set>

#include "tests/kernels/harness/harness.h"
#include "tool/compile/code_object.h"
#include "tool/compile/compiler.h"
#include "tool/ir/operation.h"
#include "tool/pipeline/targets.h"
#include "tool/support/files.h"

namespace foldsmith::verify {
namespace {

const std::filesystem::path kExamples = FOLDSMITH_SOURCE_DIR "/examples";

std::vector<std::string> example_names() {
  std::vector<std::string> names;
  for (const auto& file : std::filesystem::directory_iterator(kExamples)) {
    if (file.path().extension() == ".toml") names.push_back(file.path().stem());
  }
  return names;
}

void expect_no_scratch(const FatBinary& fatbin) {
  for (const TargetCode& code : fatbin.targets) {
    const std::vector<EntryInfo> entries = read_code_object_info(code.code_object).entries;
    EXPECT_GE(entries.size(), fatbin.kernels.size());
    for (const EntryInfo& entry : entries) {
      EXPECT_TRUE(entry.scratch_bytes == 0 && !entry.dynamic_stack)
          << entry.symbol << " on " << code.target;
    }
  }
}

/// Every symbol in the code objects themselves, and not only those that the manifest names.
void expect_every_symbol_ran(const FatBinary& fatbin, const Report& report) {
  for (const TargetCode& code : fatbin.targets) {
    std::set<std::string> idle;
    for (const EntryInfo& entry : read_code_object_info(code.code_object).entries)
      idle.insert(entry.symbol);
    for (const KernelReport& entry : report.kernels) {
      if (entry.target != code.target) continue;
      for (const std::string& symbol : entry.symbols_run) idle.erase(symbol);
    }
    EXPECT_TRUE(idle.empty() || !report.simulated)
        << *idle.begin() << " never ran on " << code.target;
  }
}

void expect_sound(const FatBinary& fatbin) {
  const Report report = verify_here(fatbin);
  EXPECT_TRUE(is_complete(report));
  expect_every_symbol_ran(fatbin, report);
  expect_no_scratch(fatbin);
}

using Example = testing::TestWithParam<std::string>;

TEST_P(Example, PassesOnEveryDefaultTarget) {
  expect_sound(
      build(read_file(kExamples / (GetParam() + ".toml")), targets_to_run(kDefaultTargets)));
}

INSTANTIATE_TEST_SUITE_P(Kernels, Example, testing::ValuesIn(example_names()),
                         [](const auto& test) { return test.param; });

TEST(Dispatch, EveryVariantAndBoundaryOfEachStrategy) {
  const FatBinary fatbin = build(R"(
      [kernel.rows]
      op = "sum"
      dtype = "f32"
      shape = ["rows", "n"]
      axes = [1]
      strides = ["pitch", 1]
      [kernel.columns]
      op = "argmin"
      dtype = "f32"
      shape = ["batch", "n", "columns"]
      axes = [1]
      [kernel.batched_rows]
      op = "sum"
      dtype = "i32"
      shape = ["n", "channels", "pixels"]
      axes = [0, 2])",
                                 targets_to_run(kBothWaveSizes));
  expect_sound(fatbin);
}

TEST(Dispatch, EveryOrderOfNamedStridesAndEveryCommonValue) {
  expect_sound(build(R"(
      [kernel.any_order]
      op = "argmax"
      dtype = "f32"
      shape = ["n", "channels", "pixels"]
      axes = [0, 2]
      strides = ["sn", "sc", "sp"]
      [kernel.portable_in_any_order]
      op = "sum"
      dtype = "f32"
      shape = ["n", 40]
      axes = [0]
      strides = ["sn", "sc"]
      determinism = "portable"
      [kernel.common]
      op = "mean"
      dtype = "f16"
      shape = ["rows", "n"]
      axes = [1]
      dims.n = { max = 700, common = [3, 640] })",
                     targets_to_run(is_exhaustive() ? kBothWaveSizes : "gfx942")));
}

TEST(Dispatch, BoundsLeaveNoVariantOutOfReach) {
  expect_sound(build(R"(
      [kernel.table]
      op = "sum"
      dtype = "f32"
      shape = ["rows", "n"]
      axes = [0]
      dims = { rows.max = 300, n = { min = 8, max = 90 } }
      [kernel.channels]
      op = "max"
      dtype = "f32"
      shape = ["n", 5, "pixels"]
      axes = [0, 2]
      dims = { n.max = 20, pixels = { max = 600, multiple_of = 8 } }
      [kernel.short_vectors]
      op = "sum"
      dtype = ["i8", "f16"]
      shape = ["rows", "n"]
      axes = [1]
      dims.n.max = 7
      [kernel.pooled]
      op = "sum"
      dtype = "f32"
      shape = ["batch", "n", 256]
      axes = [1])",
                     targets_to_run("gfx1100")));
}

TEST(Fusion, ACostlyMapNeedsNoScratchUnderOpsThatReadAValueTwice) {
  expect_sound(build(R"toml(
      [kernel.k]
      op = ["max", "argmax", "var", "logsumexp"]
      dtype = "f16"
      shape = [8, 12]
      axes = [1]
      map = "cos(x)")toml",
                     targets_to_run(kBothWaveSizes)));
}

TEST(Portable, ATransposedInputNeedsNoScratch) {
  expect_no_scratch(build(R"(
      [kernel.k]
      op = "var"
      dtype = "f32"
      shape = ["rows", "n"]
      layout = [0, 1]
      determinism = "portable")",
                          targets_to_run("gfx1100")));
}

TEST(Portable, WideStatesAndMapsOfTheIndexNeedNoScratch) {
  expect_no_scratch(build(R"toml(
      [kernel.of_index]
      op = "var"
      dtype = "u8"
      shape = ["n"]
      map = "x * (index % 7)"
      determinism = "portable"
      [kernel.of_channels]
      op = "var"
      dtype = "u8"
      shape = ["n", 64, "h", "w"]
      axes = [0, 2, 3]
      determinism = "portable")toml",
                          resolve_targets("gfx1100,gfx11-generic")));
}

TEST(GenericTargets, HaveTheDeviceLibrarysFunctions) {
  std::string spec = "[kernel.k]\ndtype = ['f32', 'f64']\nshape = [3, 2]\naxes = [1]\n";
  std::string calls = "0";
  for (const Operation& operation : kOperations) {
    if (operation.typing != Typing::kApproximate) continue;
    calls +=
        fmt::format(" + {}(abs(x) + 1{})", operation.spelling, operation.arity == 2 ? ", 0.3" : "");
  }
  spec +=
      fmt::format("outputs.a = {{ op = 'max', map = '{}' }}\noutputs.b.op = 'logsumexp'", calls);
  const FatBinary fatbin =
      build(spec, resolve_targets("gfx10-3-generic,gfx11-generic,gfx12-generic"));
  EXPECT_TRUE(is_complete(verify_fatbin(write_fatbin(fatbin), "generic", {})));
}

using Matrix = testing::TestWithParam<Op>;

/// CI gives each pair of op and type one target and one shape, in rotation. The exhaustive run
/// gives it every default target.
TEST_P(Matrix, EachTypeIsRightAndNeedsNoScratch) {
  const std::vector<std::string> shapes = {
      "shape = [37, 13]\naxes = [1]", "shape = [5, 1100]\naxes = [1]",
      "shape = [90, 70]\naxes = [0]", "shape = [900, 3]\naxes = [0]",
      "shape = [7, 3, 200]\naxes = [0, 2]"};
  const std::vector<Target> targets = targets_to_run(kDefaultTargets);
  const std::string op(name_of(GetParam()));
  std::vector<std::string> specs(is_exhaustive() ? 1 : targets.size());
  size_t turn = 4 * static_cast<size_t>(GetParam());
  for (const DTypeInfo& type : kDTypes) {
    if (op.starts_with("bit_") && type.name.find('f') != std::string::npos) continue;
    const std::string dtype(type.name);
    ++turn;
    // Elements of 4 bits come in pairs, which the second, third and last shapes have.
    if (is_4_bit(type.type))
      turn += (shapes.size() - turn % shapes.size()) + std::array{1, 2, 4}[turn % 3];
    specs[turn % specs.size()] += "[kernel.of_" + dtype + "]\nop = '" + op + "'\ndtype = '" +
                                  dtype + "'\n" + shapes[turn % shapes.size()] + "\n";
  }
  for (size_t i = 0; i < specs.size(); ++i) {
    if (!specs[i].empty())
      expect_sound(build(specs[i], is_exhaustive() ? targets : std::vector{targets[i]}));
  }
}

std::vector<Op> built_in_ops() {
  std::vector<Op> ops;
  for (const OpInfo& info : kOps) {
    if (is_built_in_op(info.op) && !has_order(info.op)) ops.push_back(info.op);
  }
  return ops;
}

INSTANTIATE_TEST_SUITE_P(Kernels, Matrix, testing::ValuesIn(built_in_ops()),
                         [](const auto& test) { return std::string(name_of(test.param)); });

using OtherTarget = testing::TestWithParam<std::string>;

TEST_P(OtherTarget, BuildsAndPasses) {
  const std::string processor = GetParam().substr(0, GetParam().find_first_of(":,"));
  if (std::ranges::count(compiler_processors(), processor) == 0) {
    GTEST_SKIP() << "comgr " << compiler_version() << " does not know " << processor;
  }
  const FatBinary fatbin = build(R"(
      [kernel.split]
      shape = [70001]
      dtype = "bf16"
      outputs = { at = { op = "argmax" }, spread = { op = "std" } }
      [kernel.columns]
      op = "sum"
      dtype = "i8"
      shape = [300, 50]
      axes = [0])",
                                 resolve_targets(GetParam()));
  expect_no_scratch(fatbin);
  EXPECT_TRUE(is_complete(verify_fatbin(write_fatbin(fatbin), GetParam(), {})));
}

INSTANTIATE_TEST_SUITE_P(Kernels, OtherTarget,
                         testing::Values("gfx908", "gfx90a:sramecc+:xnack-", "gfx940",
                                         "gfx942:xnack+", "gfx1030", "gfx1036", "gfx1200",
                                         "gfx1201", "gfx10-3-generic", "gfx1100,gfx11-generic",
                                         "gfx12-generic", "gfx950", "gfx1153", "gfx9-4-generic"),
                         [](const auto& test) {
                           std::string name = test.param;
                           std::erase_if(name,
                                         [](unsigned char c) { return std::isalnum(c) == 0; });
                           return name;
                         });

}  // namespace
}  // namespace foldsmith::verify
