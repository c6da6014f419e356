#include "tool/tiling/tuning_file.h"

#include "tests/unit/spec/helpers.h"
#include "tool/support/files.h"

namespace foldsmith {
namespace {

constexpr const char* kFormat1 = FOLDSMITH_SOURCE_DIR "/tests/fixtures/format1.tuning.toml";

std::string errors_in(std::string_view text) {
  try {
    parse_tuning(text, "t.toml");
  } catch (const SourceError& error) {
    return std::string("\n") + error.what();
  }
  return "";
}

TEST(TuningFile, Format1ReadsAndWritesBack) {
  const Tuning tuning = read_tuning(kFormat1);
  EXPECT_EQ(tuning.entries.at({"k", "gfx90a"}),
            (TuningEntry{{512, 4, 3, false}, false, "a \"part\"\n\\ größe"}));
  EXPECT_EQ(format_tuning(tuning), read_file(kFormat1));
}

TEST(TuningFile, ATargetIdFallsBackToItsProcessor) {
  const Tuning tuning = read_tuning(kFormat1);
  const auto block_size = [&](const char* kernel, const char* target) {
    return tuning.knobs_for({.name = kernel}, parse_target(target).value()).block_size;
  };
  EXPECT_EQ(block_size("k", "gfx90a:xnack-"), 64);
  EXPECT_EQ(block_size("k", "gfx90a:xnack+"), 512);
  EXPECT_EQ(block_size("k", "gfx942"), std::nullopt);
  EXPECT_EQ(block_size("other", "gfx90a"), std::nullopt);
}

TEST(TuningFile, WarnsOfRenamedKernelsAndModelledSettings) {
  const Tuning tuning = read_tuning(kFormat1);
  EXPECT_EQ(tuning.warnings({.kernels = {{.name = "renamed"}}}),
            std::vector<std::string>{"the tuning file has kernels that the spec lacks: k"});
  EXPECT_EQ(tuning.warnings({.kernels = {{.name = "k"}}}),
            std::vector<std::string>{"the tuning file has settings from the simulator's modelled "
                                     "clock, which may be slower on a GPU than the defaults"});
}

TEST(TuningFile, ErrorsPointIntoTheFile) {
  EXPECT_EQ(errors_in("[tuned.k.gfx942]\nblock_size = 96\nnontemporl = true\n[tuned.k.gfx11xx]"),
            R"(
t.toml:1:1: error: the file needs the key 'format'
  [tuned.k.gfx942]
  ^
t.toml:2:14: error: 'block_size' must be a power of two from 64 to 1024
  block_size = 96
               ^
t.toml:3:1: error: unknown key 'nontemporl'; did you mean 'nontemporal'?
  nontemporl = true
  ^
t.toml:4:10: error: 'gfx11xx' is not one target, such as gfx942
  [tuned.k.gfx11xx]
           ^)");
  EXPECT_EQ(errors_in("format = 2"), R"(
t.toml:1:10: error: format 2 needs a newer foldsmith; this one reads up to format 1
  format = 2
           ^)");
  EXPECT_EQ(errors_in("[kernel.k]"), R"(
t.toml:1:2: error: this is a spec, not a tuning file
  [kernel.k]
   ^)");
}

}  // namespace
}  // namespace foldsmith
