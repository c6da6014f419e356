#include "tool/pipeline/pipeline.h"

#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include "tests/unit/error_of.h"
#include "tool/compile/code_object.h"
#include "tool/pipeline/depfile.h"
#include "tool/pipeline/targets.h"
#include "tool/spec/reader.h"
#include "tool/support/files.h"

namespace foldsmith {
namespace {

const CompilerInfo kCompiler{
    .version = "2.8",
    .processors = {"gfx906", "gfx90a", "gfx942", "gfx1030", "gfx1151", "gfx1100", "gfx11-generic",
                   "gfx1170", "gfx1154", "gfx12-5-generic"}};

std::string resolve(std::string_view list) {
  std::vector<std::string> ids;
  for (const Target& target : resolve_targets(list, kCompiler)) ids.push_back(target.id);
  return fmt::format("{}", fmt::join(ids, " "));
}

TEST(Targets, AreExpandedOrderedAndCountedOnce) {
  EXPECT_EQ(resolve("GFX11xx; gfx942,gfx1100 gfx90a"), "gfx90a gfx942 gfx1100 gfx1151");
  EXPECT_EQ(resolve("gfx9xx:xnack-"), "gfx90a:xnack- gfx942:xnack-");
  EXPECT_EQ(resolve("gfx90a:xnack+:sramecc-"), "gfx90a:sramecc-:xnack+");
  EXPECT_EQ(resolve("gfx11-generic gfx1100"), "gfx1100 gfx11-generic");
}

TEST(Targets, APatternSkipsUnknownProcessorsWithANote) {
  testing::internal::CaptureStderr();
  EXPECT_EQ(resolve("gfx11xx gfx103x"), "gfx1030 gfx1100 gfx1151");
  EXPECT_EQ(
      testing::internal::GetCapturedStderr(),
      "foldsmith: note: gfx11xx leaves out gfx1170, gfx1154, which foldsmith does not know\n");
}

TEST(Targets, TheTableNamesOnlyItsOwnRows) {
  for (const Processor& processor : known_processors()) {
    SCOPED_TRACE(processor.name);
    EXPECT_EQ(find_processor(processor.name), &processor);
    for (const std::string_view name : {processor.architecture.ancestor, processor.generic}) {
      if (name.empty()) continue;
      ASSERT_NE(find_processor(name), nullptr);
      EXPECT_EQ(find_processor(name)->architecture.generation, processor.architecture.generation);
    }
  }
}

TEST(Targets, EachRefusalSaysWhy) {
  EXPECT_EQ(error_of([] { resolve("gfx950"); }),
            "unknown target 'gfx950'; with comgr 2.8 the targets are gfx90a, gfx942, gfx1030, "
            "gfx1100, gfx1151, gfx11-generic");
  EXPECT_CONTAINS(error_of([] { resolve("gfx12xx"); }), "unknown target 'gfx12xx'");
  EXPECT_CONTAINS(error_of([] { resolve("gfx906"); }), "does not know the processor 'gfx906'");
  EXPECT_CONTAINS(error_of([] { resolve("gfx1170"); }), "does not know the processor 'gfx1170'");
  EXPECT_CONTAINS(error_of([] { resolve("gfx12-5-generic"); }), "does not know the processor");
  EXPECT_CONTAINS(error_of([] { resolve("gfx1100:xnack+"); }), "features that gfx1100 does not");
  EXPECT_CONTAINS(error_of([] { resolve("gfx90a gfx90a:xnack+"); }), "gfx90a:xnack+");
  EXPECT_CONTAINS(error_of([] { resolve(" ,"); }), "empty");
}

TEST(Targets, AllUnknownOnesArePointedAtInTheSpec) {
  const TemporaryFolder folder;
  const std::filesystem::path path = folder.path() / "a.toml";
  write_file(path,
             "targets = ['gfx950', 'gfx942', 'gfx1299']\n"
             "kernel.k = { op = 'sum', dtype = 'f32', shape = [4] }\n");
  const std::string text =
      error_of([&] { resolve_targets(read_spec(path).targets, kCompiler, path); });
  EXPECT_CONTAINS(text, "a.toml:1:13: error: unknown target 'gfx950'");
  EXPECT_CONTAINS(text, "a.toml:1:33: error: unknown target 'gfx1299'");
  EXPECT_CONTAINS(text, "^");
}

TEST(Depfile, EscapesWhatMakeAndNinjaWouldRead) {
  const std::filesystem::path outputs[] = {"o ut/a.h", "o#/a.c"};
  const std::filesystem::path inputs[] = {"$x:y.toml", "a\\ b\\c"};
  EXPECT_EQ(format_depfile(outputs, inputs), R"(o\ ut/a.h o\#/a.c: $$x\:y.toml a\\\ b\c)"
                                             "\n");
  const std::filesystem::path unspellable[] = {"a\nb"};
  EXPECT_CONTAINS(error_of([&] { format_depfile(outputs, unspellable); }), "cannot name");
}

Spec two_kernels(int width) {
  return parse_spec(fmt::format("kernel.a = {{ op = 'sum', dtype = 'f32', shape = [{}] }}\n"
                                "kernel.b = {{ op = 'max', dtype = 'i32', shape = [64] }}\n",
                                width),
                    "two.toml");
}

TEST(Pipeline, OnlyWhatChangedIsCompiledAndTheBytesAreTheSame) {
  const TemporaryFolder folder;
  Cache cache(folder.path());
  const std::vector<Target> targets = resolve_targets("gfx942 gfx1100");
  EXPECT_EQ(build_fatbin(two_kernels(64), targets, {.cache = &cache}).compiled, 4);
  EXPECT_EQ(build_fatbin(two_kernels(64), targets, {.cache = &cache}).compiled, 0);
  const BuildResult edited = build_fatbin(two_kernels(128), targets, {.jobs = 3, .cache = &cache});
  EXPECT_EQ(edited.compiled, 2);
  EXPECT_TRUE(edited.warnings.empty());
  const BuildResult cold = build_fatbin(two_kernels(128), targets, {.jobs = 1});
  EXPECT_TRUE(write_fatbin(edited.fatbin) == write_fatbin(cold.fatbin));
}

TEST(Pipeline, EveryKindOfTargetBuilds) {
  const auto targets = resolve_targets("gfx908 gfx90a:xnack+ gfx1030 gfx11-generic gfx1201");
  const FatBinary fatbin = build_fatbin(two_kernels(64), targets).fatbin;
  ASSERT_EQ(fatbin.targets.size(), 5);
  for (const TargetCode& code : fatbin.targets) {
    const CodeObjectInfo info = read_code_object_info(code.code_object);
    EXPECT_EQ(info.target, code.target);
    EXPECT_GE(info.entries.size(), 2);
  }
}

/// Builds one kernel with `code` added to the device headers.
BuildResult build_with(const std::string& code, Cache* cache = nullptr) {
  std::vector<DeviceHeader> headers(device_headers().begin(), device_headers().end());
  std::vector<std::string> texts(headers.size());
  for (size_t i = 0; i < headers.size(); ++i) {
    texts[i] = fmt::format("{}\n#ifndef ADDED\n#define ADDED\n{}\n#endif\n", headers[i].text, code);
    headers[i].text = texts[i];
  }
  const Spec spec = parse_spec("kernel.k = { op = 'sum', dtype = 'f32', shape = [4] }", "a.toml");
  return build_fatbin(spec, resolve_targets("gfx942"), {.cache = cache, .headers = headers});
}

TEST(Pipeline, ScratchMemoryIsWarnedOfEvenFromTheCache) {
  const TemporaryFolder folder;
  Cache cache(folder.path());
  EXPECT_TRUE(build_with("", &cache).warnings.empty());
  for (const size_t compiled : {1, 0}) {
    const BuildResult result = build_with(
        R"(extern "C" __attribute__((global)) void spills(int* x) {
             volatile int table[100];
             table[x[0]] = 1;
             x[1] = table[x[2]];
           })",
        &cache);
    EXPECT_EQ(result.compiled, compiled);
    ASSERT_EQ(result.warnings.size(), 1);
    EXPECT_CONTAINS(result.warnings[0], "spills for gfx942 uses scratch memory");
  }
}

TEST(Pipeline, AHostcallBufferIsRefused) {
  // Code object v5 keeps the buffer's address 80 bytes into the hidden arguments.
  const std::string code = R"(extern "C" __attribute__((global)) void calls_host(long* x) {
    *x = ((const long*)__builtin_amdgcn_implicitarg_ptr())[10];
  })";
  EXPECT_CONTAINS(error_of([&] { build_with(code); }), "calls_host asks for a hostcall buffer");
}

TEST(Pipeline, AFatalErrorInTheCompilerNamesKernelAndTarget) {
  const std::string text = error_of([] { build_with("#pragma clang __debug llvm_fatal_error"); });
  EXPECT_CONTAINS(text, "the compiler crashed twice while compiling k for gfx942");
  EXPECT_CONTAINS(text, "llvm_fatal_error");
}

}  // namespace
}  // namespace foldsmith
