// verify must fail a kernel that does nearly what its spec says, and must say so where its data
// could not tell.

#include "tests/kernels/harness/harness.h"
#include "tool/pipeline/targets.h"
#include "tool/spec/reader.h"

namespace foldsmith::verify {
namespace {

/// One kernel's keys, with an @ where the right one and the wrong one differ.
struct Impostor {
  std::string name;
  std::string keys;
  std::string right;
  std::string wrong;

  std::string spec(const std::string& part) const {
    return "[kernel.k]\n" + std::string(keys).replace(keys.find('@'), 1, part);
  }
};

void PrintTo(const Impostor& impostor, std::ostream* stream) { *stream << impostor.name; }

Impostor masked(std::string name, const std::string& where) {
  return {
      std::move(name),
      "op = 'sum'\nshape = [4, 300]\naxes = [1]\ninputs = { x = 'f32', id = 'i32', other = 'i64' "
      "}\n"
      "scalars = { mode = 'i32', s = 'f32' }\nmap = '@ + 0 * (id + other + mode + s)'\nwhere = '" +
          where + "'",
      "x", "x * 7 + 1"};
}

Impostor of_one_row(std::string name, const std::string& keys, std::string right,
                    std::string wrong) {
  return {std::move(name), "dtype = 'f32'\nshape = [1, 4096]\naxes = [1]\n" + keys,
          std::move(right), std::move(wrong)};
}

Impostor of_top_k(std::string name, std::string wrong) {
  return {
      std::move(name),
      "op = 'topk'\nk = 5\ndtype = 'f32'\nshape = ['rows', 'n']\naxes = [1]\ndims.n.min = 16384\n@",
      "", std::move(wrong)};
}

Impostor of_in_top(std::string name, const std::string& keys, std::string right,
                   std::string wrong) {
  return {std::move(name),
          "op = 'in_top'\nshape = [8, 300]\naxes = [1]\ninputs.x = 'f32'\n"
          "inputs.k = { dtype = 'i32', along = [0] }\ninputs.p = { dtype = 'f32', along = [0] }\n" +
              keys,
          std::move(right), std::move(wrong)};
}

Impostor with_scalar_as(std::string name, const std::string& scalar, std::string wrong) {
  std::string finish = "rsqrt(acc + eps) * scale * s";
  finish.replace(finish.rfind(scalar), scalar.size(), "@");
  return {std::move(name),
          "dtype = 'bf16'\nshape = [1, 64]\naxes = [1]\nscalars = { eps = 'f32', scale = 'f32', s "
          "= 'i32' }\n"
          "outputs.y = { each = 'x * r' }\n"
          "outputs.r = { op = 'mean', map = 'x * x', stored = false, finish = '" +
              finish + "' }",
          scalar, std::move(wrong)};
}

std::vector<Impostor> impostors() {
  return {
      masked("RareId", "id == 50256"),
      masked("Window", "x > 20 && x < 1000"),
      masked("WindowOfAFunction", "abs(x / 4 - 500) < 1"),
      masked("FieldOfBits", "id >> 8 == 1234 && other % 1000 == 999"),
      masked("OtherInput", "other == 3 * id + 70000"),
      masked("TwoScalars", "mode == 77 && s > 1e6 && x > s"),
      of_one_row("OpenThreshold", "op = 'sum'\nwhere = 'x @ 123.5'", ">=", ">"),
      of_one_row("RareBranch", "op = 'max'\nfinish = 'acc < -3e5 ? @ : acc'", "1", "2"),
      of_one_row("OtherFloor", "op = 'absmax'\nfinish = 'max(acc, @)'", "1e-10", "1e-9"),
      of_one_row("SoftmaxFromZero",
                 "outputs.top = { op = 'max', finish = '@', stored = false }\n"
                 "outputs.total = { op = 'sum', map = 'exp(x - top)', stored = false }\n"
                 "outputs.y = { each = 'exp(x - top) / total' }",
                 "acc", "max(acc, 0)"),
      of_one_row("MaxDropsNan", "op = 'max'\nmap = '@'", "x", "isnan(x) ? -inf : x"),
      of_top_k("TopKOfTheFirst65536", "where = 'index < 65536'"),
      of_top_k("TopKOfTheFirst64Rows", "by = 'coord(0) < 64 ? x : -x'"),
      of_top_k("TopKWithNanLast", "by = 'isnan(x) ? -inf : x'"),
      of_in_top("InTopOfAtMost200", "by = 'x'\nreach = '@'", "k", "min(k, 200)"),
      of_in_top("InTopWithLaterTiesFirst", "by = '@'\nreach = 'k'", "x", "f64(x) + index * 1e-30"),
      of_in_top("TopPALittleShort", "by = 'x'\nmap = 'abs(x) / 300'\nreach = '@'", "p", "p * 0.99"),
      {"MinOfTheFirst65536",
       "op = 'min'\ndtype = 'u8'\nshape = ['n']\ndims.n.max = 70000\nmap = '@'", "x",
       "u8(index < 65536 ? x : 255)"},
      {"SumOfTheFirst65536Rows",
       "op = 'sum'\ndtype = 'f32'\nshape = ['rows', 32]\naxes = [1]\nfinish = '@'", "acc",
       "coord(0) < 65536 ? acc : 0"},
      {"TheFirst65536Segments",
       "op = 'sum'\ndtype = 'f32'\nshape = ['n']\nsegments = { offsets = 'i32', count = 'parts' "
       "}\nfinish = '@'",
       "acc", "parts > 65536 ? 0 : acc"},
      {"OneLength",
       "op = 'sum'\ndtype = 'f32'\nshape = ['n']\ndims.n.max = 999\nfinish = 'n == 777 ? @ : acc'",
       "-acc", "acc"},
      with_scalar_as("LeastEps", "eps", "max(eps, 1e-4)"),
      with_scalar_as("PositiveScale", "scale", "abs(scale)"),
      with_scalar_as("GreatestScale", "scale", "min(scale, 1e6)"),
      with_scalar_as("NarrowInteger", "s", "u8(s)"),
  };
}

/// A fat binary with the wrong kernel's code under the right one's definition.
std::string disguised(const Impostor& impostor, const std::string& targets) {
  FatBinary fatbin = build(impostor.spec(impostor.wrong), resolve_targets(targets));
  fatbin.kernels[0].definition =
      parse_spec(impostor.spec(impostor.right), "test.toml").kernels[0].definition;
  return write_fatbin(fatbin);
}

using WrongKernel = testing::TestWithParam<Impostor>;

TEST_P(WrongKernel, FailsVerify) {
  const Impostor& impostor = GetParam();
  const std::string file = disguised(impostor, kBothWaveSizes);
  for (const KernelReport& entry : verify_fatbin(file, "k", {}).kernels) {
    ASSERT_TRUE(entry.failure) << entry.target;
    EXPECT_NE(entry.failure->message.find("elements are wrong"), std::string::npos)
        << entry.failure->message;
    // What the command to reproduce it asks for.
    const VerifyOptions alone{.device = entry.failure->device,
                              .dims{entry.failure->dims.begin(), entry.failure->dims.end()}};
    EXPECT_TRUE(verify_fatbin(file, "k", alone).kernels.at(0).failure);
  }
}

TEST_P(WrongKernel, PassesUnderItsOwnSpec) {
  const Impostor& impostor = GetParam();
  const FatBinary fatbin = build(impostor.spec(impostor.wrong), resolve_targets(kBothWaveSizes));
  EXPECT_TRUE(is_complete(verify_fatbin(write_fatbin(fatbin), "k", {.targets = {"gfx942"}})));
}

INSTANTIATE_TEST_SUITE_P(Kernels, WrongKernel, testing::ValuesIn(impostors()),
                         [](const auto& test) { return test.param.name; });

TEST(LongAxes, GoPast65536OnTheFirstTargetEvenWhereThatIsDear) {
  const Impostor impostor{
      "", "op = 'sum'\ndtype = 'f16'\nshape = ['rows', 256]\naxes = [1]\nfinish = '@'", "acc",
      "coord(0) < 65536 ? acc : 0"};
  EXPECT_TRUE(verify_fatbin(disguised(impostor, "gfx1100"), "k", {}).kernels.at(0).failure);
}

std::vector<std::string> unchecked_in(const std::string& keys) {
  const FatBinary fatbin = build("[kernel.k]\ndtype = 'f32'\nshape = [3, 100]\naxes = [1]\n" + keys,
                                 resolve_targets("gfx942"));
  const KernelReport report = verify_fatbin(write_fatbin(fatbin), "k", {}).kernels.at(0);
  EXPECT_EQ(report.failure.value_or(Failure()).message, "");
  return report.not_run;
}

using Sentences = std::vector<std::string>;

TEST(Unchecked, AMaskThatNeverKeptAnything) {
  EXPECT_EQ(unchecked_in("op = 'sum'\nwhere = 'x > 5 && x < 4'"),
            (Sentences{"the mask `(x > 5) && (x < 4)` of 'out' never kept anything",
                       "output 'out' was judged only where it had to be 0, NaN or infinite"}));
  EXPECT_EQ(unchecked_in("op = 'argmax'\nwhere = 'index > 100'"),
            Sentences{"the mask `index > 100` of 'out' never kept anything"});
}

TEST(Unchecked, ABranchThatWasNeverTaken) {
  EXPECT_EQ(unchecked_in("op = 'sum'\nmap = 'x > 1 ? (x < 0 ? 7 : x) : 2'"),
            Sentences{"the condition `x < 0` of 'out' was never true"});
}

TEST(Unchecked, NotABranchThatNoLaunchCanTake) {
  EXPECT_EQ(unchecked_in("op = 'sum'\nwhere = 'index < 100'\nfinish = 'count > 200 ? 0 : acc'"),
            Sentences());
}

TEST(Unchecked, AnOutputThatRoundingLeavesWideOpen) {
  const Sentences unchecked = unchecked_in("op = 'max'\nmap = 'sin(exp(f32(index) / 10 + 20))'");
  ASSERT_EQ(unchecked.size(), 1);
  EXPECT_TRUE(unchecked[0].ends_with("the reference cannot bound its output 'out'"))
      << unchecked[0];
}

TEST(InPlace, OutputsThatMayAliasOneInputTakeTurns) {
  const std::string spec = R"(
      [kernel.k]
      dtype = "f32"
      shape = [100]
      outputs.a = { each = "x + 1", may_alias = "x" }
      outputs.b = { each = "x + 2", may_alias = "x" })";
  EXPECT_TRUE(is_complete(verify_here(build(spec, targets_to_run(kBothWaveSizes)))));
  EXPECT_EQ(ways_in_place(parse_spec(spec, "test.toml").kernels[0]),
            (std::vector<InPlace>{{0}, {1}}));
}

}  // namespace
}  // namespace foldsmith::verify
