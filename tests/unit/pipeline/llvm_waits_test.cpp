// Compares the waits that we add for gfx12 with those of an LLVM that knows the hazard.

#include <gtest/gtest.h>

#include <filesystem>
#include <regex>
#include <sstream>

#include "tool/compile/compiler.h"
#include "tool/compile/scalar_waits.h"
#include "tool/emit/device_headers.h"
#include "tool/emit/generate.h"
#include "tool/simulator/fault.h"
#include "tool/simulator/hazards.h"
#include "tool/simulator/kernel_abi.h"
#include "tool/spec/reader.h"

namespace foldsmith {
namespace {

enum class KeptWaits : uint8_t { kAll, kAtLoopHeads, kNone };

/// Also drops empty lines, and the hints that may stand on either side of a wait.
std::string keeping(KeptWaits waits, const std::string& assembly) {
  std::string kept;
  bool at_loop_head = false;
  std::istringstream stream(assembly);
  for (std::string line; std::getline(stream, line);) {
    const auto has = [&](std::string_view word) { return line.find(word) != std::string::npos; };
    if (line.empty() || has("s_delay_alu")) continue;
    const bool keeps_wait =
        waits == KeptWaits::kAll || (waits == KeptWaits::kAtLoopHeads && at_loop_head);
    if (keeps_wait || !has("s_wait_alu")) kept += line + '\n';
    at_loop_head = has("Loop Header");
  }
  return kept;
}

std::string with_our_waits(const std::string& assembly) {
  return keeping(KeptWaits::kAll, add_scalar_waits(assembly));
}

bool simulator_finds_hazard(const std::string& assembly, const Target& target) {
  const std::string elf = assemble(assembly, target);
  const sim::CodeObject code(std::as_bytes(std::span(elf)));
  try {
    for (const sim::Kernel& kernel : code.kernels()) {
      sim::fail_on_hazard(kernel, sim::KernelDescriptor(kernel).entry());
    }
  } catch (const sim::Fault&) {
    return true;
  }
  return false;
}

std::vector<Kernel> kernels_of_examples_and_recipes() {
  std::vector<Kernel> kernels;
  for (const char* folder : {FOLDSMITH_SOURCE_DIR "/examples", FOLDSMITH_SOURCE_DIR "/recipes"}) {
    for (const auto& file : std::filesystem::directory_iterator(folder)) {
      if (file.path().extension() != ".toml") continue;
      std::ranges::copy(read_spec(file.path()).kernels, std::back_inserter(kernels));
    }
  }
  return kernels;
}

TEST(Pipeline, AddsTheScalarWaitsThatANewerLlvmDoes) {
  const Target target = parse_target("gfx1201").value();
  size_t kernels_with_waits = 0;
  for (const Kernel& kernel : kernels_of_examples_and_recipes()) {
    SCOPED_TRACE(kernel.name);
    const GeneratedKernel generated = generate_kernel(kernel, target);
    std::string llvms = generate_assembly(
        optimise(
            generated.source, target,
            {.headers = device_headers(), .device_libraries = generated.needs_device_libraries}),
        target);
    if (llvms.find("clang version 2") == std::string::npos)
      GTEST_SKIP() << "needs LLVM 20 or later";
    // LLVM takes each ttmp register for s0, which only costs it needless waits.
    llvms = keeping(KeptWaits::kAll, std::regex_replace(llvms, std::regex("ttmp[0-9]+"), "s0"));
    const std::string bare = keeping(KeptWaits::kNone, llvms);
    if (bare != llvms) ++kernels_with_waits;
    const std::string ours = with_our_waits(bare);
    if (ours == llvms) continue;

    // LLVM never forgets a write that reached a loop's head on its first go round, though a wait
    // that it finds later stops that write. That must be the only difference, and ours be safe.
    EXPECT_EQ(with_our_waits(keeping(KeptWaits::kAtLoopHeads, llvms)), llvms);
    EXPECT_FALSE(simulator_finds_hazard(ours, target));
    EXPECT_TRUE(simulator_finds_hazard(bare, target));
  }
  EXPECT_GT(kernels_with_waits, 0U);
}

}  // namespace
}  // namespace foldsmith
