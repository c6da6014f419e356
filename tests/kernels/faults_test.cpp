// verify must fail on a kernel that is wrong. These always use the simulator: a damaged kernel can
// hang a GPU.

#include <elf.h>

#include <cstring>
#include <sstream>

#include "tests/kernels/harness/harness.h"
#include "tool/compile/code_object.h"
#include "tool/pipeline/targets.h"
#include "tool/spec/reader.h"

namespace foldsmith::verify {
namespace {

KernelReport simulate(const FatBinary& fatbin) {
  return verify_fatbin(write_fatbin(fatbin), fatbin.name, {}).kernels.at(0);
}

/// Where the instructions whose text has both `opcode` and `operand` lie in the file.
std::vector<size_t> find_instructions(const std::string& elf, const std::string& opcode,
                                      const std::string& operand) {
  Elf64_Ehdr header;
  std::memcpy(&header, elf.data(), sizeof header);
  Elf64_Phdr code{};
  for (int i = 0; i < header.e_phnum && (code.p_flags & PF_X) == 0; ++i) {
    std::memcpy(&code, &elf[header.e_phoff + i * sizeof code], sizeof code);
  }
  std::vector<size_t> places;
  std::istringstream listing(disassemble(elf));
  for (std::string line; std::getline(listing, line);) {
    if (line.find(opcode) == std::string::npos || line.find(operand) == std::string::npos) continue;
    places.push_back(std::stoull(line.substr(line.find("//") + 2), nullptr, 16) - code.p_vaddr +
                     code.p_offset);
  }
  return places;
}

struct Mutation {
  std::string name;
  std::string opcode;
  std::string operand;
  int word;  ///< Which of the instruction's words changes.
  uint32_t (*change)(uint32_t);
};

void PrintTo(const Mutation& mutation, std::ostream* stream) { *stream << mutation.name; }

uint32_t to_nop(uint32_t /*word*/) { return 0xbf800000; }

using Mutated = testing::TestWithParam<Mutation>;

TEST_P(Mutated, FailsVerify) {
  const Mutation& mutation = GetParam();
  for (const Target& target : resolve_targets(kBothWaveSizes)) {
    const FatBinary shipped =
        build("[kernel.k]\nop = 'sum'\ndtype = 'f32'\nshape = [3, 8192]\naxes = [1]", {target});
    ASSERT_FALSE(simulate(shipped).failure);
    const std::vector<size_t> places =
        find_instructions(shipped.targets[0].code_object, mutation.opcode, mutation.operand);
    ASSERT_FALSE(places.empty()) << target.id;
    for (const size_t place : places) {
      FatBinary mutant = shipped;
      char* bytes = &mutant.targets[0].code_object[place + 4 * mutation.word];
      uint32_t word = 0;
      std::memcpy(&word, bytes, sizeof word);
      word = mutation.change(word);
      std::memcpy(bytes, &word, sizeof word);
      EXPECT_TRUE(simulate(mutant).failure) << target.id << ", at byte " << place;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Kernels, Mutated,
                         testing::Values(Mutation{"DroppedWait", "s_waitcnt", "vmcnt", 0, to_nop},
                                         Mutation{"DroppedBarrier", "s_barrier", "", 0, to_nop},
                                         // The mirror image of eight lanes, in place of sixteen.
                                         Mutation{"ChangedDppControl", "_dpp", "row_mirror", 1,
                                                  [](uint32_t word) { return word + 0x100; }},
                                         // One element further on.
                                         Mutation{"ChangedLoadOffset", "global_load", "", 0,
                                                  [](uint32_t word) { return word + 4; }},
                                         Mutation{"ChangedStoreOffset", "global_store", "", 0,
                                                  [](uint32_t word) { return word + 4; }}),
                         [](const auto& test) { return test.param.name; });

TEST(Miscompile, TheSimulatorShowsItOnceTheGuardIsRemoved) {
  const std::string spec = "[kernel.k]\nop = 'sum'\ndtype = 'f32'\nshape = [64, 1024]\naxes = [1]";
  const std::string guard = R"(asm volatile("" : "+v"(value));)";
  std::vector<DeviceHeader> headers(device_headers().begin(), device_headers().end());
  std::string unguarded;
  for (DeviceHeader& header : headers) {
    const size_t place = header.text.find(guard);
    if (place != std::string::npos)
      header.text = unguarded = std::string(header.text).erase(place, guard.size());
  }
  ASSERT_FALSE(unguarded.empty()) << "the guard has changed";

  const std::vector<Target> targets = resolve_targets("gfx1100");
  EXPECT_FALSE(simulate(build(spec, targets)).failure);
  const FatBinary fatbin = build(spec, targets, {.headers = headers});
  // The fault, read from the code itself: the exchange follows the branch on the storing lane.
  const std::string listing = disassemble(fatbin.targets[0].code_object);
  const size_t store = listing.rfind("global_store");
  const size_t exchange = listing.rfind("v_permlanex16", store);
  ASSERT_NE(exchange, std::string::npos) << "the row is no longer a whole wave's";
  if (exchange < listing.rfind("s_cbranch_execz", store)) {
    GTEST_SKIP() << "this compiler leaves v_permlanex16 where it belongs";
  }
  const std::optional<Failure> failure = simulate(fatbin).failure;
  ASSERT_TRUE(failure);
  EXPECT_NE(failure->message.find("inactive"), std::string::npos) << failure->message;
}

TEST(Coverage, AVariantThatNeverRanIsReported) {
  FatBinary fatbin =
      build("[kernel.k]\nop = 'sum'\ndtype = 'f32'\nshape = [100]", resolve_targets("gfx942"));
  const auto report = [&] { return verify_fatbin(write_fatbin(fatbin), fatbin.name, {}); };
  ASSERT_TRUE(is_complete(report()));
  std::vector<Variant>& variants = fatbin.targets[0].dispatches[0].variants;
  variants.push_back(variants.back());
  variants.back().name = "shadowed";
  EXPECT_FALSE(is_complete(report()));
  EXPECT_EQ(report().kernels[0].not_run,
            std::vector<std::string>{
                "variant shadowed (no code of its own): no dims that were tried select it"});
}

TEST(Coverage, AnOutputLeftUnwrittenFails) {
  FatBinary fatbin =
      build("[kernel.k]\nop = 'sum'\ndtype = 'f32'\nshape = [100]", resolve_targets("gfx942"));
  fatbin.targets[0].dispatches[0].variants.back().launches.clear();
  EXPECT_EQ(simulate(fatbin).failure.value_or(Failure()).message,
            "the kernel left out[] unwritten");
}

/// The code of one spec, under the definition of another.
std::string fault_of(const std::string& built, const std::string& claimed) {
  const std::string start = "[kernel.k]\ndtype = 'f32'\naxes = [1]\n";
  FatBinary fatbin = build(start + built, resolve_targets("gfx942"));
  fatbin.kernels[0].definition = parse_spec(start + claimed, "test.toml").kernels[0].definition;
  return simulate(fatbin).failure.value_or(Failure{"none"}).message;
}

TEST(Coverage, AWriteBetweenStridedResultsFails) {
  EXPECT_EQ(fault_of("shape = [3, 64]\noutputs.y = { each = 'index' }",
                     "shape = [2, 64]\noutputs.y = { each = 'index', strides = [128, 1] }"),
            "the kernel wrote between the elements of 'y'");
}

TEST(Coverage, AStridedResultLeftUnwrittenFails) {
  EXPECT_EQ(fault_of("shape = [2, 64]\noutputs.y = { each = 'index', strides = [256, 1] }",
                     "shape = [3, 64]\noutputs.y = { each = 'index', strides = [128, 1] }"),
            "the kernel left y[1, 0] unwritten");
}

TEST(Coverage, AKernelThatIsWrongOnlyInPlaceFails) {
  FatBinary fatbin = build(
      "[kernel.k]\ndtype = 'f32'\nshape = [100]\noutputs.y = { each = 'x + 1', may_alias = 'x' }",
      resolve_targets("gfx942"));
  ASSERT_FALSE(simulate(fatbin).failure);
  std::vector<Launch>& launches = fatbin.targets[0].dispatches[0].variants.back().launches;
  launches.push_back(launches.back());
  EXPECT_TRUE(simulate(fatbin).failure.value_or(Failure()).message.starts_with("in place, y["));
}

TEST(Coverage, AResultThatNeedsACleanWorkspaceFails) {
  FatBinary fatbin =
      build("[kernel.k]\nop = 'sum'\ndtype = 'f32'\nshape = [300000]", resolve_targets("gfx942"));
  std::vector<Launch>& launches = fatbin.targets[0].dispatches[0].variants.back().launches;
  ASSERT_EQ(launches.size(), 2);
  launches.erase(launches.begin());
  EXPECT_NE(simulate(fatbin).failure.value_or(Failure()).message.find("uninitialised"),
            std::string::npos);
}

}  // namespace
}  // namespace foldsmith::verify
