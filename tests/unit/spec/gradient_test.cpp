// What is derived, and what it is simplified to. tests/kernels has whether its values are right.

#include <gtest/gtest.h>

#include <filesystem>
#include <set>

#include "tool/ir/operation.h"
#include "tool/spec/gradient/graph.h"
#include "tool/spec/reader.h"

namespace foldsmith {
namespace {

Kernel backward_of(const std::string& keys) {
  return parse_spec("[kernel.k]\ndtype = 'f32'\nshape = ['rows', 'n']\naxes = [1]\n" + keys,
                    "s.toml")
      .kernels.at(1);
}

/// The ops of a kernel, in alphabetical order.
std::string ops_of(const Kernel& kernel) {
  std::multiset<std::string_view> names;
  for (const Stage& stage : kernel.stages) {
    if (stage.has_op()) names.insert(name_of(stage.op));
  }
  std::string text;
  for (const std::string_view name : names) (text += text.empty() ? "" : " ") += name;
  return text;
}

TEST(Gradient, EveryFunctionOfFloatsHasADerivativeByEachOperand) {
  for (const Operation& operation : kOperations) {
    using enum Typing;
    constexpr Typing kSmooth[] = {kNumbers, kFloats, kApproximate, kScaling, kConditional, kClamp};
    if (std::ranges::count(kSmooth, operation.typing) == 0) continue;
    EXPECT_EQ(std::ranges::count(operation.derivatives, ';') + 1, operation.arity)
        << operation.spelling;
    for (size_t i = 0; i < operation.arity; ++i) {
      EXPECT_NE(spec::gradient::derivative_of(operation, i).kind, spec::Syntax::Kind::kInvalid)
          << operation.spelling;
    }
  }
}

TEST(Gradient, TheBackwardKernelsParameters) {
  const Spec spec = parse_spec(R"([kernel.k]
dtype = ["f16", "bf16"]
shape = ["rows", "n"]
axes = [1]
inputs = { x = { strides = ["pitch", 1] }, w = { dtype = "f32", along = [1] } }
scalars = { eps = "f32" }
gradient = ["w", "x"]
outputs.y = { each = "x * w", out_dtype = "dtype", strides = ["step", 1] }
outputs.place = { op = "argmax", map = "x" }
outputs.total = { op = "sum", map = "x", out_dtype = "f32" })",
                               "s.toml");
  ASSERT_EQ(spec.kernels.size(), 4);
  const Kernel& backward = spec.kernels[3];
  EXPECT_EQ(backward.name, "k_backward_bf16");
  EXPECT_EQ(parse_definition(spec.kernels[2].definition), spec.kernels[2]);
  EXPECT_EQ(parse_definition(backward.definition), backward);
  std::string arrays;
  for (const auto* part : {&backward.inputs, &backward.outputs}) {
    for (const Operand& array : *part) {
      arrays += array.name + ":" + std::string(name_of(array.dtype)) +
                (array.default_bits == 0 ? "=0" : "") + (array.is_row_major() ? " " : "(strided) ");
    }
  }
  EXPECT_EQ(arrays, "x:bf16(strided) w:f32 grad_y:bf16=0 grad_total:f32=0 grad_w:f32 grad_x:bf16 ");
  EXPECT_EQ(backward.scalars, spec.kernels[2].scalars);
  EXPECT_EQ(backward.dims.size(), 3);
}

TEST(Gradient, AMaximumThatOnlyShiftsHasNone) {
  const std::string top = "gradient = 'x'\noutputs.top = { op = 'max', stored = false }\n";
  const std::string total = "outputs.t = { op = 'sum', map = 'exp(x - top)', stored = false }\n";
  EXPECT_EQ(ops_of(backward_of(top + total + "outputs.y.each = 'exp(x - top) / t'")),
            "max sum sum");
  EXPECT_EQ(ops_of(backward_of(top + total + "outputs.y.each = '(1 / t) * exp(x - top)'")),
            "max sum sum");
  EXPECT_EQ(ops_of(backward_of(top + total + "outputs.y.finish = 'top + log(t)'")), "max sum");
  EXPECT_EQ(ops_of(backward_of(top + total + "where = 'index < 3'\n" +
                               "outputs.y.each = 'index < 3 && t > 0 ? exp(x - top) / t : 0'")),
            "max sum sum");
  EXPECT_EQ(
      ops_of(backward_of(top + "outputs.y.each = 'x - top - t'\n" +
                         "outputs.t = { op = 'logsumexp', map = 'x - top', stored = false }")),
      "logsumexp max sum");
  // This one has a gradient, and so counts its ties.
  EXPECT_EQ(ops_of(backward_of(top + "outputs.y.each = 'exp(x - top)'")), "max sum sum");
}

TEST(Gradient, ANormTakesTheSumsThatAHandWrittenKernelDoes) {
  const std::filesystem::path recipes = FOLDSMITH_SOURCE_DIR "/recipes";
  const auto ops = [&](const char* file) {
    return ops_of(read_spec(recipes / file).kernels.at(1));
  };
  EXPECT_EQ(ops("train_rms_norm.toml"), "rms sum sum");
  EXPECT_EQ(ops("train_layer_norm.toml"), "center std sum sum sum sum");
  EXPECT_EQ(ops("train_cross_entropy.toml"), "max sum");
}

TEST(Gradient, ALongChainStaysWithinTheLimits) {
  std::string keys = "gradient = 'x'\noutputs.v0.each = 'x'\n";
  for (int i = 1; i <= 16; ++i) {
    const std::string last = "v" + std::to_string(i - 1);
    keys += "outputs.v" + std::to_string(i) + " = { each = '" + last + " * tanh(" + last +
            ") + x', stored = " + (i == 16 ? "true" : "false") + " }\n";
  }
  EXPECT_LE(backward_of(keys).stages.size(), 32);
}

}  // namespace
}  // namespace foldsmith
