#include <fmt/format.h>
#include <sys/resource.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "tests/unit/spec/helpers.h"
#include "tool/spec/limits.h"
#include "tool/spec/syntax.h"
#include "tool/spec/vocabulary.h"
#include "tool/support/files.h"

namespace foldsmith {
namespace {

const std::filesystem::path kRoot = FOLDSMITH_SOURCE_DIR;
const std::string kSum = "op = 'sum'\ndtype = 'f32'\nshape = 'n'\n";

std::string first_error(const std::string& text, const std::string& file = "s.toml") {
  const std::string errors = errors_of(text, file);
  return errors.empty() ? "" : errors.substr(1, errors.find('\n', 1) - 1);
}

/// `count` copies of a format string, in which {0} is the copy's number.
std::string repeat(std::string_view pattern, size_t count) {
  std::string text;
  for (size_t i = 0; i < count; ++i) text += fmt::format(fmt::runtime(pattern), i);
  return text;
}

TEST(Reader, FillsInDefaults) {
  const Spec spec =
      parse_spec("[kernel.k]\nop = 'sum'\ndtype = 'f32'\nshape = ['n', 3]", "a/b.toml");
  EXPECT_EQ(spec.name, "b");
  ASSERT_EQ(spec.targets.size(), 3U);
  EXPECT_EQ(spec.targets[2].text, "gfx11xx");
  EXPECT_EQ(spec.kernels.at(0).definition, R"(format = 1

[kernel.k]
shape = ["n", 3]
axes = [0, 1]
dims.n = { min = 0, max = 9223372036854775807, multiple_of = 1 }
inputs.x = { dtype = "f32", layout = [1, 0] }

[kernel.k.outputs.out]
op = "sum"
map = "x"
acc_dtype = "f32"
finish = "acc"
out_dtype = "f32"
)");
}

TEST(Reader, ExpandsListsInTheFilesOrder) {
  const Spec spec = parse_spec(R"(
kernel.z = { op = ["amax", "sum"], dtype = ["half", "i8"], shape = 4 }
kernel.m = { op = "sum", dtype = ["f32"], shape = 4 }
kernel.a = { op = ["var", "mean"], dtype = "f32", shape = 4, correction = 1 }
)",
                               "s.toml");
  std::string names;
  for (const Kernel& kernel : spec.kernels) names += kernel.name + " ";
  EXPECT_EQ(names, "z_max_f16 z_max_i8 z_sum_f16 z_sum_i8 m_f32 a_var a_mean ");
  EXPECT_EQ(spec.kernels.at(5).stages[0].correction, 1);
  EXPECT_EQ(spec.kernels.at(6).stages[0].correction, 0);
}

TEST(Reader, NamesExtentsBeforeStrides) {
  const Kernel kernel = kernel_of(R"(
shape = ["rows", "d", "rows"]
axes = [-1, 0]
dtype = "f16"
layout = [1, -1, 0]
inputs = { z = { strides = ["pitch", -1, "d"] }, a = "u8" }
scalars = { y = "bool", b = "i16" }
dims.pitch = { multiple_of = 8, max = -8 }
op = "sum"
map = "z * a"
)");
  EXPECT_EQ(kernel.axes, (std::vector{0, 2}));
  EXPECT_EQ(kernel.shape, (std::vector<Size>{{0, 0}, {0, 1}, {0, 0}}));
  EXPECT_EQ(kernel.dims, (std::vector<Dim>{{"rows"}, {"d"}, {"pitch", true, -INT64_MAX, -8, 8}}));
  const std::vector<OperandAxis> axes = kernel.element_axes();
  EXPECT_EQ(kernel.inputs,
            (std::vector<Operand>{{"z", DType::kF16, axes, {{0, 2}, {-1, -1}, {0, 1}}, {}},
                                  {"a", DType::kU8, axes, {}, {1, 2, 0}}}));
  EXPECT_EQ(kernel.scalars, (std::vector<Scalar>{{"y", DType::kBool}, {"b", DType::kI16}}));
}

TEST(Reader, TakesEmptyShapesAndAxes) {
  EXPECT_TRUE(kernel_of("op = 'max'\ndtype = 'f32'\nshape = []").shape.empty());
  EXPECT_TRUE(kernel_of("op = 'var'\ndtype = 'f32'\nshape = [4]\naxes = []").axes.empty());
  EXPECT_EQ(kernel_of("op = 'max'\ndtype = 'f32'\nshape = [0, 4]\naxes = 1").shape[0].fixed, 0);
}

TEST(Reader, SpecsAsPeopleWriteThemGiveTheCleanKernel) {
  const Kernel clean = kernel_of(
      "op = \"max\"\ndtype = \"f16\"\nshape = [\"n\"]\naxes = [0]\nmap = \"abs(x - 0.5) * 2\"\n");
  for (const std::string text : {
           "\xef\xbb\xbf[kernel.k]\r\nop = 'AMax'\r\ndtype = 'Half'\r\nshape = 'n'\r\naxis = -1\r\n"
           "map = '''\r\n  (abs( x-.5 ))\r\n  *2\r\n'''\r\n",
           "# Gr\xf6\xdf in Latin-1\n[kernel]\nk = { map = 'abs(x - 5e-1f) * 0x2', shape = 'n', "
           "dtype = 'FLOAT16', op = 'maximum', layout = 0 }",
           "format = 1\n[kernel.k] # größe\nshape = 'n'\ndeterminism = 'Default'\ninputs.x = "
           "'fp16'\n"
           "dims.n.min = 0\noutputs.out = { op = 'max', map = 'abs(x-0.50)*+2', finish = 'acc', "
           "acc_dtype = 'float', out_dtype = 'f16', stored = true }",
       }) {
    EXPECT_TRUE(parse_spec(text, "s.toml").kernels.at(0) == clean) << text;
  }
}

TEST(Reader, SplitsTargetListsAndKeepsTheirPlaces) {
  std::string found;
  for (const TargetName& target :
       parse_spec("targets = ['GFX90A:xnack-, gfx942;',\n 'gfx1100  gfx1151']\n[kernel.k]\n" + kSum,
                  "s.toml")
           .targets) {
    found += fmt::format("{}@{}:{} ", target.text, target.line, target.column);
  }
  EXPECT_EQ(found, "gfx90a:xnack-@1:13 gfx942@1:28 gfx1100@2:3 gfx1151@2:12 ");
  EXPECT_EQ(split_target_list(" A;b,,c\td "), (std::vector<std::string>{"a", "b", "c", "d"}));
}

TEST(Diagnostics, EveryErrorComesInOneRun) {
  int files = 0;
  for (std::filesystem::path path :
       std::filesystem::directory_iterator(kRoot / "tests/unit/spec/errors")) {
    if (path.extension() != ".toml") continue;
    const std::string errors = errors_of(read_file(path), path.filename());
    EXPECT_EQ(errors + "\n", "\n" + read_file(path.replace_extension(".txt")));
    ++files;
  }
  EXPECT_GT(files, 0);
}

TEST(Diagnostics, FaultsOfTheWholeFile) {
  EXPECT_EQ(errors_of("\xef\xbb\xbf[kernel.k]\r\nop = sum\r\n"), R"(
s.toml:2:6: error: not valid TOML: expected "text" in quotes, a number, true, false or a [list]
  op = sum
       ^)");
  const std::string outside_ascii =
      ": error: only strings and comments may hold characters outside ASCII, such as curly quotes "
      "and no-break spaces";
  const std::pair<std::string, std::string> cases[] = {
      {"", "1:1: error: the spec has no kernel; add a table such as [kernel.NAME]"},
      {"[kernels.k]", "1:2: error: unknown key 'kernels'; did you mean 'kernel'?"},
      {"op = 'sum'", "1:1: error: unknown key 'op' here; it belongs under [kernel.NAME]"},
      {"[kernel.k]\n" + kSum + "targets = 'gfx942'",
       "5:1: error: unknown key 'targets' here; it belongs above the first [header]"},
      {"[kernel.k]\n" + kSum + "ddof = 1",
       "5:1: error: unknown key 'ddof'; did you mean 'correction'?"},
      {"a = { b = 1,\n}",
       "1:13: error: not valid TOML: a table in { } must end on its line; give a long one a "
       "[header]"},
      {"[[kernel]]", "1:3: error: give each kernel a name, as in [kernel.NAME]"},
      {"format = 4\nnew = 1",
       "1:10: error: format 4 needs a newer foldsmith; this one reads up to format 3"},
      {std::string("\xff\xfen\0a\0", 6),
       "1:4: error: the file has a NUL byte, as UTF-16 does; save it as UTF-8"},
      {"name = “a”", "1:8" + outside_ascii},
      {"[kernel.größe]", "1:11" + outside_ascii},
      {"a =\u00a01", "1:4" + outside_ascii},
      {"a = 1\u00a0", "1:6" + outside_ascii},
      {"a = [1,\u00a02]", "1:8" + outside_ascii},
      {"a = true\u00a0", "1:9" + outside_ascii},
      {repeat("a.", 16) + "b = 1", "1:33: error: nested deeper than the limit of 16"},
      {"a = " + std::string(17, '['), "1:21: error: nested deeper than the limit of 16"},
      {"name = 'size'\n[kernel.t]\n" + kSum,
       "2:9: error: the function 'size_t' would collide with a name of C or C++; rename the kernel "
       "or the spec"},
      {"name = 'signal'\n[kernel.k]\n" + kSum,
       "1:8: error: 'signal' cannot be a name: signal.h would hide C's own header"},
      {"name = 'Foldsmith'\n[kernel.k]\n" + kSum,
       "1:8: error: 'Foldsmith' cannot be a name: the loader's own functions start with "
       "'foldsmith_'"},
  };
  for (const auto& [text, error] : cases) EXPECT_EQ(first_error(text), "s.toml:" + error);
  EXPECT_EQ(first_error("[kernel.k]\n" + kSum, "my-ops.toml"),
            "my-ops.toml:1:1: error: the file's name, 'my-ops', cannot be the spec's: use only "
            "letters, digits and '_'; start the file with name = \"NAME\"");
}

std::string with_map(const std::string& map) {
  return "[kernel.k]\n" + kSum + "map = '" + map + "'";
}

/// A balanced sum of 2^(depth + 1) - 1 terms.
std::string tree(int depth) { return depth == 0 ? "x" : fmt::format("({0}+{0})", tree(depth - 1)); }

TEST(Limits, DotsInStringsAndCommentsAreNoNesting) {
  const auto halves = [](std::string_view plus) {
    std::string sum = "0.5";
    for (int depth = 0; depth < 11; ++depth) sum = fmt::format("({0}{1}{0})", sum, plus);
    return with_map("''" + sum + "''");
  };
  EXPECT_TRUE(parse_spec(halves("+") + " # " + std::string(5000, '.'), "s.toml").kernels.at(0) ==
              parse_spec(halves("+\n"), "s.toml").kernels.at(0));
}

TEST(Limits, HoldExactlyWhereTheyAreStated) {
  const std::string head = "[kernel.k]\ndtype = 'f32'\nshape = 'n'\n";
  const struct {
    size_t limit;
    std::function<std::string(size_t)> spec;
  } cases[] = {
      {spec::kMaxKernels, [](size_t n) { return repeat("[kernel.k{0}]\n" + kSum, n); }},
      {spec::kMaxInputs,
       [](size_t n) { return with_map("1") + repeat("\ninputs.i{0} = {{}}", n); }},
      {spec::kMaxScalars,
       [](size_t n) { return with_map("x") + repeat("\nscalars.s{0} = 'i8'", n); }},
      {spec::kMaxOutputs, [&](size_t n) { return head + repeat("outputs.o{0}.op = 'sum'\n", n); }},
      {spec::kMaxStateBytes,
       [&](size_t n) {
         return head + repeat("outputs.v{0}.op = 'var'\n", 10) +
                "[kernel.k.outputs.c]\nop = 'custom'\nfinish = 1\n" +
                repeat("state.f{0} = {{ identity = true, map = true, combine = true }}\n",
                       (n - 237) / 4);
       }},
      {spec::kMaxExpressionDepth, [](size_t n) { return with_map("x" + repeat("+x", n - 1)); }},
      {spec::kMaxKernelTerms, [](size_t n) { return with_map(repeat("-", n - 4096) + tree(11)); }},
      {spec::kMaxNameLength, [](size_t n) { return "[kernel." + repeat("k", n) + "]\n" + kSum; }},
      {spec::kMaxSpecBytes,
       [](size_t n) { return std::string(n - with_map("x").size(), '\n') + with_map("x"); }},
  };
  for (const auto& [limit, spec] : cases) {
    const Kernel kernel = parse_spec(spec(limit), "s.toml").kernels.at(0);
    EXPECT_TRUE(parse_definition(kernel.definition) == kernel) << limit;
    const std::string error = first_error(spec(limit + 1));
    EXPECT_NE(error.find(fmt::format("limit of {}", limit)), std::string::npos) << error;
  }
}

[[noreturn]] void refuse_under_caps(const std::string& text) {
  const rlimit memory = {512 << 20, 512 << 20};
  const rlimit seconds = {5, 5};
  if (setrlimit(RLIMIT_AS, &memory) != 0 || setrlimit(RLIMIT_CPU, &seconds) != 0) std::_Exit(2);
  const std::string errors = errors_of(text);
  std::fputs(errors.c_str(), stderr);
  std::_Exit(errors.size() < 200'000 ? 0 : 1);
}

TEST(Limits, HostileSpecsAreRefusedUnderACapOnMemoryAndTime) {
  const std::string expanding =
      "[kernel.k{0}]\nop = ['sum', 'prod', 'min', 'max', 'mean', 'var', 'std', 'any']\n"
      "dtype = ['i8', 'i16', 'i32', 'i64', 'f16', 'bf16', 'f32', 'f64']\nshape = 'n'\n";
  const std::pair<std::string, std::string> cases[] = {
      {"a = " + std::string(500'000, '['), "nested deeper than the limit of 16"},
      {"a = " + repeat("{{a=", 300'000), "nested deeper than the limit of 16"},
      {repeat("a.", 500'000) + "a = 1", "nested deeper than the limit of 16"},
      {repeat("'=,'.", 200'000) + "a = 1", "nested deeper than the limit of 16"},
      {"a = " + repeat("[\n{{" + repeat("a.", 1000) + "a = ", 7) + "1" + repeat("}}]", 7),
       "nested deeper than the limit of 16"},
      {with_map(std::string(900'000, '(')), "deeper than the limit of 64"},
      {with_map(std::string(900'000, '-') + "x"), "deeper than the limit of 64"},
      {with_map(repeat("x?x:", 200'000) + "x"), "deeper than the limit of 64"},
      {with_map(tree(17)), "limit of 4096 terms"},
      {with_map(std::string(900'000, 'y')), "unknown name"},
      {repeat(expanding, 5000), "limit of 4096 kernels"},
      {repeat(expanding + "map = '" + tree(10) + "'\n", 60), "limit of 500000 terms"},
      {repeat("k{0} = 1\n", 90'000), "stopped after 200 errors"},
      {"[kernel.k]\nshape = [" + repeat("1,", 500'000) + "]", "limit of 12 axes"},
      {"[kernel.k]\n" + kSum + "strides = [" + repeat("'s{0}',", 90'000) + "]", "limit of 32"},
      {"targets = '" + repeat("a,", 500'000) + "'", "limit of 256 targets"},
  };
  for (const auto& [text, error] : cases) {
    EXPECT_EXIT(refuse_under_caps(text), testing::ExitedWithCode(0), error);
  }
}

TEST(Schema, KeepsInStepWithTheReader) {
  using Words = std::set<std::string>;
  const auto schema = nlohmann::json::parse(read_file(kRoot / "packaging/foldsmith.schema.json"));
  const auto words = [](std::span<const std::string_view> list) {
    return Words(list.begin(), list.end());
  };
  const auto keys = [](const nlohmann::json& table) {
    EXPECT_EQ(table.at("additionalProperties"), false);
    Words names;
    for (const auto& property : table.at("properties").items()) names.insert(property.key());
    return names;
  };
  const nlohmann::json& types = schema.at("definitions");
  EXPECT_EQ(keys(schema), words(spec::kSpecKeys));
  EXPECT_EQ(keys(types.at("kernel")), words(spec::kKernelKeys));
  EXPECT_EQ(keys(types.at("segments")), words(spec::kSegmentKeys));
  EXPECT_EQ(keys(types.at("dim")), words(spec::kDimKeys));
  EXPECT_EQ(keys(types.at("input")), words(spec::kInputKeys));
  EXPECT_EQ(keys(types.at("output")), words(spec::kOutputKeys));
  EXPECT_EQ(keys(types.at("field")), words(spec::kFieldKeys));
  const auto entry = [&](const char* at) { return types.at(nlohmann::json::json_pointer(at)); };
  EXPECT_EQ(entry("/op/anyOf/0/enum").get<Words>(), words(spec::op_spellings()));
  EXPECT_EQ(entry("/dtype/anyOf/0/enum").get<Words>(), words(spec::dtype_spellings()));
  EXPECT_EQ(entry("/name/maxLength"), spec::kMaxNameLength);
  EXPECT_EQ(entry("/state/maxProperties"), spec::kMaxFields);
  EXPECT_EQ(entry("/shape/anyOf/1/maxItems"), kMaxRank);
  EXPECT_EQ(entry("/kernel/properties/dims/maxProperties"), spec::kMaxDims);
  EXPECT_EQ(entry("/kernel/properties/inputs/anyOf/0/maxProperties"), spec::kMaxInputs);
  EXPECT_EQ(entry("/kernel/properties/scalars/maxProperties"), spec::kMaxScalars);
  EXPECT_EQ(entry("/kernel/properties/outputs/maxProperties"), spec::kMaxOutputs);
  EXPECT_EQ(schema.at("properties").at("format").at("enum").back(), spec::kFormat);
}

TEST(Manual, HasEveryWordAndOnlyValidExamples) {
  std::string page;
  for (const char* name : {"spec.md", "stages.md", "expressions.md", "custom-reducers.md"}) {
    page += read_file(kRoot / "docs" / name);
  }
  std::vector<std::string_view> words = spec::op_spellings();
  std::ranges::copy(spec::kKernelKeys, std::back_inserter(words));
  for (const Operation& operation : kOperations) {
    if (operation.precedence == 0) words.push_back(operation.spelling);
  }
  for (const std::string_view word : words) {
    EXPECT_NE(page.find(fmt::format("`{}`", word)), std::string::npos) << word;
  }
  constexpr std::string_view kFence = "```toml\n";
  int examples = 0;
  for (size_t at = page.find(kFence); at != std::string::npos; at = page.find(kFence, at)) {
    at += kFence.size();
    EXPECT_EQ(errors_of(page.substr(at, page.find("```", at) - at)), "");
    ++examples;
  }
  EXPECT_GE(examples, 4);
}

}  // namespace
}  // namespace foldsmith
