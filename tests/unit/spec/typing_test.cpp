#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tests/unit/spec/helpers.h"
#include "tool/spec/syntax.h"
#include "tool/spec/vocabulary.h"

namespace foldsmith {
namespace {

/// Such as "(*:f32 f32(in0) 2:f32)": every node but a variable shows its type.
std::string show(const Expr& expr) {
  std::vector<std::string> operands;
  for (const Expr& operand : expr.operands) operands.push_back(show(operand));
  const std::string_view type = name_of(expr.type);
  switch (expr.kind) {
    case ExprKind::kLiteral:
      return is_float(expr.type) ? fmt::format("{}:{}", expr.real, type)
                                 : fmt::format("{}:{}", expr.integer, type);
    case ExprKind::kInput:
      return fmt::format("in{}", expr.slot);
    case ExprKind::kScalar:
      return fmt::format("scalar{}", expr.slot);
    case ExprKind::kIndex:
      return "index";
    case ExprKind::kCount:
      return "count";
    case ExprKind::kAcc:
      return "acc";
    case ExprKind::kField:
      return fmt::format("out{}.{}", expr.stage, expr.slot);
    case ExprKind::kLeft:
      return fmt::format("a.{}", expr.slot);
    case ExprKind::kRight:
      return fmt::format("b.{}", expr.slot);
    case ExprKind::kStage:
      return fmt::format("out{}", expr.stage);
    case ExprKind::kCast:
      return fmt::format("{}({})", type, operands.at(0));
    case ExprKind::kExact:
      return fmt::format("exact:{}{}", type, operands.at(0));
    default:
      const auto operation = std::ranges::find(kOperations, expr.kind, &Operation::kind);
      return fmt::format("({}:{} {})", operation->spelling, type, fmt::join(operands, " "));
  }
}

Stage output_of(std::string_view op, std::string_view dtype, std::string_view more = "") {
  return kernel_of(fmt::format("shape = 'n'\nop = '{}'\ndtype = '{}'\n{}", op, dtype, more))
      .stages.at(0);
}

/// The accumulator's type, that of `acc`, and the stored one.
std::string types_of(const Stage& output) {
  return fmt::format("{} {} {}", name_of(output.acc_dtype), name_of(output.result_type),
                     name_of(output.out_dtype));
}

TEST(Typing, DefaultTypesAreNumPys) {
  const struct {
    const char *op, *dtype, *more, *types;
  } cases[] = {
      {"sum", "f16", "", "f32 f32 f16"},
      {"sum", "f64", "", "f64 f64 f64"},
      {"sum", "f8e5m2", "", "f32 f32 f32"},
      {"sum", "bool", "", "i64 i64 i64"},
      {"sum", "i8", "", "i64 i64 i64"},
      {"prod", "u16", "", "u64 u64 u64"},
      {"norm1", "i32", "", "i64 i64 i64"},
      {"norm1", "u8", "", "u64 u64 u64"},
      {"mean", "bf16", "", "f32 f32 bf16"},
      {"mean", "i8", "", "f64 f64 f64"},
      {"std", "bool", "", "f64 f64 f64"},
      {"norm2", "u64", "", "f64 f64 f64"},
      {"logsumexp", "i16", "", "f64 f64 f64"},
      {"min", "i8", "", "i32 i32 i8"},
      {"max", "u32", "", "u32 u32 u32"},
      {"max", "i64", "", "i64 i64 i64"},
      {"max", "bool", "", "u32 u32 bool"},
      {"max", "f8e4m3fn", "", "f32 f32 f32"},
      {"absmax", "i8", "", "i32 u32 u8"},
      {"absmax", "i64", "", "i64 u64 u64"},
      {"absmax", "f16", "", "f32 f32 f16"},
      {"argmax", "u8", "", "u32 i64 i64"},
      {"argmin", "bf16", "", "f32 i64 i64"},
      {"any", "f16", "", "bool bool bool"},
      {"count_nonzero", "f64", "", "bool i64 i64"},
      {"bit_and", "i16", "", "i32 i32 i16"},
      {"bit_xor", "bool", "", "u32 u32 bool"},
      {"sum", "f16", "out_dtype = 'f64'", "f64 f64 f64"},
      {"sum", "f32", "acc_dtype = 'f64'", "f64 f64 f32"},
      {"sum", "i8", "acc_dtype = 'i32'", "i32 i32 i64"},
      {"sum", "i8", "out_dtype = 'f32'", "i64 i64 f32"},
      {"prod", "i32", "out_dtype = 'f64'", "f64 f64 f64"},
      {"mean", "u8", "acc_dtype = 'f32'", "f32 f32 f64"},
      {"mean", "bf16", "map = 'x * x'\nfinish = 'rsqrt(acc + 1e-5)'", "f32 f32 bf16"},
      {"sum", "f16", "map = 'f32(x)'", "f32 f32 f32"},
      {"sum", "f16", "map = 'x > 0'", "i64 i64 i64"},
      {"max", "f16", "map = 'x > 0'", "u32 u32 bool"},
      {"sum", "i8", "scalars.s = 'f32'\nmap = 'x * s'", "f32 f32 f32"},
      {"sum", "i8", "map = 'x / 2'", "f64 f64 f64"},
      {"max", "i8", "finish = 'acc + 1'", "i32 i32 i64"},
      {"max", "i8", "map = 'i16(x * x)'", "i32 i32 i16"},
      {"count_nonzero", "f16", "finish = 'acc / count'", "bool i64 f64"},
  };
  for (const auto& c : cases) {
    EXPECT_EQ(types_of(output_of(c.op, c.dtype, c.more)), c.types)
        << c.op << " " << c.dtype << " " << c.more;
  }
}

TEST(Typing, EveryOpTakesEveryTypeWithAtMostOneCast) {
  for (const OpInfo& info : kOps) {
    if (!is_built_in_op(info.op) || has_order(info.op)) continue;
    for (const DTypeInfo& type : kDTypes) {
      const std::string_view op = info.name;
      if (op.starts_with("bit_") && is_float(*spec::find_dtype(type.name))) continue;
      const Stage output = output_of(op, type.name, "dims.n.multiple_of = 2");
      const std::string_view acc = name_of(output.acc_dtype);
      EXPECT_EQ(show(output.map), acc == type.name ? "in0" : fmt::format("{}(in0)", acc));
      EXPECT_EQ(show(output.finish), "acc") << op << " " << type.name;
    }
  }
}

TEST(Typing, MapsWidenWhatTheyRead) {
  const struct {
    const char *op, *dtype, *map, *typed;
  } cases[] = {
      {"sum", "i8", "x * x", "(*:i64 i64(in0) i64(in0))"},
      {"sum", "u8", "abs(x - 128)", "(abs:i64 (-:i64 i64(in0) 128:i64))"},
      {"mean", "i64", "x * x", "(*:f64 f64(in0) f64(in0))"},
      {"mean", "i64", "x & 1", "f64((&:i64 in0 1:i64))"},
      {"mean", "i64", "f64(x - 7)", "f64((-:i64 in0 7:i64))"},
      {"mean", "i64", "x - 7", "exact:f64(-:f64 f64(in0) f64(7:i64))"},
      {"mean", "i32", "x - 7", "(-:f64 f64(in0) 7:f64)"},
      {"mean", "i64", "x * x - 7", "(-:f64 (*:f64 f64(in0) f64(in0)) 7:f64)"},
      {"any", "f16", "x > 0.5", "(>:bool f32(in0) 0.5:f32)"},
      {"any", "i8", "x > 0.5", "(>:bool f64(in0) 0.5:f64)"},
      {"all", "f32", "x - 1", "bool((-:f32 in0 1:f32))"},
      {"sum", "f32", "x * 0.1", "(*:f32 in0 0.10000000149011612:f32)"},
      {"sum", "f32", "x / count", "(/:f32 in0 f32(count))"},
      {"sum", "f32", "f64(x) * 0.1", "(*:f64 f64(in0) 0.1:f64)"},
      {"sum", "f32", "f16(x)", "f32(f16(in0))"},
      {"max", "f32", "index % 2 ? -inf : x", "(?:f32 bool((%:i64 index 2:i64)) -inf:f32 in0)"},
      {"max", "f32", "clamp(x, -1, 1)", "(min:f32 (max:f32 in0 -1:f32) 1:f32)"},
      {"sum", "u64", "x + index", "(+:u64 in0 u64(index))"},
      {"bit_or", "u64", "x & 0xffffffffffffffff", "(&:u64 in0 -1:u64)"},
      {"min", "i64", "-9223372036854775808", "-9223372036854775808:i64"},
      {"min", "f32", "x / -0.0", "(/:f32 in0 (-:f32 0:f32))"},
      {"all", "bool", "~x", "(!:bool in0)"},
      {"sum", "bool", "x + x", "(+:i64 i64(in0) i64(in0))"},
      {"any", "i32", "x & 1 == 0", "(==:bool (&:i64 i64(in0) 1:i64) 0:i64)"},
      {"sum", "f32", "1 - x - 2 * -x", "(-:f32 (-:f32 1:f32 in0) (*:f32 2:f32 (-:f32 in0)))"},
      {"sum", "f32", "1 - (x - .5f)", "(-:f32 1:f32 (-:f32 in0 0.5:f32))"},
  };
  for (const auto& c : cases) {
    EXPECT_EQ(show(output_of(c.op, c.dtype, fmt::format("map = '{}'", c.map)).map), c.typed);
  }
}

TEST(Typing, MasksAndMixedFloats) {
  const auto product = [](std::string_view a, std::string_view b) {
    const Stage output = kernel_of(fmt::format("shape = 9\nop = 'sum'\nmap = 'a * b'\n"
                                               "inputs = {{ a = '{}', b = '{}' }}",
                                               a, b))
                             .stages.at(0);
    return show(output.map) + " " + std::string(name_of(output.out_dtype));
  };
  EXPECT_EQ(product("bool", "f16"), "(*:f32 f32(in0) f32(in1)) f16");
  EXPECT_EQ(product("u8", "f16"), "(*:f32 f32(in0) f32(in1)) f16");
  EXPECT_EQ(product("bf16", "f16"), "(*:f32 f32(in0) f32(in1)) f32");
  EXPECT_EQ(product("f8e4m3fn", "f16"), "(*:f32 f32(in0) f32(in1)) f32");
  EXPECT_EQ(product("f16", "f64"), "(*:f64 f64(in0) in1) f64");
}

TEST(Typing, FinishReadsTheResultWidened) {
  EXPECT_EQ(show(output_of("max", "u8", "finish = 'acc - 128'").finish),
            "(-:i64 i64(acc) 128:i64)");
  EXPECT_EQ(show(output_of("sum", "f16", "scalars.e = 'f32'\nfinish = 'acc / count + e'").finish),
            "(+:f32 (/:f32 acc f32(count)) scalar0)");
  EXPECT_EQ(show(output_of("sum", "f32", "acc_dtype = 'f32'\nout_dtype = 'f64'").finish), "acc");
}

TEST(Typing, DerivedOutputsFollowWhatTheyRead) {
  const Kernel kernel = kernel_of(R"(
shape = ["rows", "d"]
axes = 1
inputs = { a = "f16", b = "f16" }
outputs.cosine = { finish = "dot / len" }
outputs.len = { op = "norm2", map = "a", stored = false }
outputs.dot = { op = "sum", map = "a * b", stored = false }
)");
  ASSERT_EQ(kernel.stages.size(), 3U);
  EXPECT_EQ(kernel.stages[0].name, "dot");
  EXPECT_FALSE(kernel.stages[1].is_stored());
  EXPECT_EQ(kernel.stages[2].kind, StageKind::kPerResult);
  EXPECT_EQ(show(kernel.stages[2].finish), "(/:f32 out0 out1)");
  EXPECT_EQ(kernel.stages[2].out_dtype, DType::kF16);
}

TEST(Typing, CustomStates) {
  const Kernel kernel = kernel_of(R"toml(
dtype = "f16"
shape = "n"
outputs.first = { op = "max" }
outputs.place = { finish = "best.index" }
[kernel.k.outputs.best]
op = "custom"
stored = false
state.value = { identity = -inf, map = "x", combine = "max(a.value, b.value)" }
state.index = { dtype = "i32", identity = -1, map = "index", combine = "a.value > b.value ? a.index : b.index" }
)toml");
  const std::vector<StateField>& state = kernel.stages.at(1).state;
  ASSERT_EQ(state.size(), 2U);
  EXPECT_EQ(state[0].dtype, DType::kF32);
  EXPECT_EQ(show(state[0].identity), "-inf:f32");
  EXPECT_EQ(show(state[0].combine), "(max:f32 a.0 b.0)");
  EXPECT_EQ(show(state[1].identity), "-1:i32");
  EXPECT_EQ(show(state[1].map), "i32(index)");
  EXPECT_EQ(show(state[1].combine), "i32((?:i64 (>:bool a.0 b.0) i64(a.1) i64(b.1)))");
  EXPECT_EQ(show(kernel.stages.at(2).finish), "out1.1");
  EXPECT_EQ(kernel.stages.at(2).out_dtype, DType::kI32);
}

TEST(Typing, OutputsTakeTheKernelsSettingsWhereTheyApply) {
  const Kernel kernel = kernel_of(R"(
dtype = "f16"
shape = "n"
out_dtype = "f32"
correction = 1
outputs.index = { op = "argmax" }
outputs.count = { op = "count_nonzero" }
outputs.mean = { op = "mean" }
outputs.var = { op = "var" }
outputs.std = { op = "std", correction = 0.5, out_dtype = "bf16" }
)");
  std::vector<std::string> settings;
  for (const Stage& output : kernel.stages) {
    settings.push_back(fmt::format("{} {}", name_of(output.out_dtype), output.correction));
  }
  EXPECT_EQ(settings, (std::vector<std::string>{"i64 0", "i64 0", "f32 0", "f32 1", "bf16 0.5"}));
}

}  // namespace
}  // namespace foldsmith
