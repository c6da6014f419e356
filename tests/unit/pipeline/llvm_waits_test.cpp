// Compares the waits that we add for gfx12 with those of an LLVM that knows the hazard.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <map>
#include <numeric>
#include <regex>
#include <set>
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

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

/// Drops empty lines too.
std::string without(std::string_view mnemonic, const std::string& assembly) {
  std::string kept;
  for (const std::string& line : lines_of(assembly)) {
    if (!line.empty() && line.find(mnemonic) == std::string::npos) kept += line + '\n';
  }
  return kept;
}

/// LLVM makes far branches after it has chosen its waits, so it gives each two more, whether or not
/// the vector ALU has read those registers. This undoes that.
std::string with_near_branches(const std::string& assembly) {
  static const std::regex kFar(R"(\ts_getpc_b64 .*\n\.Lpost_getpc.*\n\ts_wait_alu .*\n)"
                               R"(\ts_add_co_u32 .*\((\.LBB\w+)-.*\n\ts_add_co_ci_u32 .*\n)"
                               R"(\ts_wait_alu .*\n\ts_setpc_b64 .*)");
  return std::regex_replace(assembly, kFar, "\ts_branch $1");
}

/// Applies our rules to the basic blocks in LLVM's order. Where paths join, LLVM never forgets a
/// write that has once arrived, though a wait that it finds on a later visit stops that write. So
/// it has needless waits, which move the needed ones, and only this order gives the same.
class InOrderOfLlvm {
 public:
  explicit InOrderOfLlvm(const std::string& assembly) {
    read_blocks(assembly);
    for (size_t i = 0; i < blocks_.size(); ++i) {
      for (const size_t next : successors(i)) ++blocks_[next].predecessors;
    }
    std::vector<size_t> waiting(blocks_.size());
    std::iota(waiting.rbegin(), waiting.rend(), 0);
    while (!waiting.empty()) {
      const size_t visited = waiting.back();
      waiting.pop_back();
      if (!blocks_[visited].visit()) continue;
      for (const size_t next : successors(visited)) {
        const bool has_changed = blocks_[next].take(blocks_[visited].leaving);
        if (has_changed && std::ranges::count(waiting, next) == 0) waiting.push_back(next);
      }
    }
  }

  std::string assembly() const {
    std::string all;
    for (const Block& block : blocks_) all += block.with_waits;
    return all;
  }

 private:
  struct Block {
    /// Returns whether `leaving` has changed.
    bool visit() {
      ScalarHazards now = arriving;
      with_waits.clear();
      for (const std::string& line : lines) {
        const AssemblyLine parts(line);
        const uint16_t counters = parts.unit == AssemblyLine::kNone ? 0 : now.pass(parts);
        if (counters != 0) with_waits += fmt::format("\ts_wait_alu {:#x}\n", 0xffff ^ counters);
        with_waits += line + '\n';
      }
      return std::exchange(leaving, now) != now;
    }

    /// Returns whether `arriving` has changed.
    bool take(ScalarHazards hazards) {
      if (predecessors > 1) hazards.include(arriving);
      return std::exchange(arriving, hazards) != hazards;
    }

    std::vector<std::string> lines;
    std::vector<std::string> targets;
    bool falls_through = true;
    int predecessors = 0;
    ScalarHazards arriving;
    ScalarHazards leaving;
    std::string with_waits;
  };

  void read_blocks(const std::string& assembly) {
    blocks_.emplace_back();
    for (const std::string& line : lines_of(assembly)) {
      const AssemblyLine parts(line);
      const std::string_view name = parts.mnemonic;
      const std::string label(name.substr(0, name.find(':')));
      if (name.ends_with(':') && !name.starts_with('.')) {
        blocks_.back().falls_through = false;
        Block& entry = blocks_.emplace_back();
        if (assembly.find(".amdhsa_kernel " + label + '\n') == std::string::npos) {
          entry.arriving.expose_all();
        }
      } else if (line.starts_with(".LBB") || line.starts_with("; %bb.")) {
        numbers_[label] = blocks_.size();
        blocks_.emplace_back();
      } else if (const size_t at = line.find(".LBB"); at < line.find(';')) {
        blocks_.back().targets.push_back(line.substr(at, line.find(' ', at) - at));
      }
      blocks_.back().lines.push_back(line);
      if (name == "s_branch" || name == "s_endpgm" || name == "s_setpc_b64") {
        blocks_.back().falls_through = false;
      }
    }
  }

  std::set<size_t> successors(size_t block) const {
    std::set<size_t> all;
    for (const std::string& target : blocks_[block].targets) all.insert(numbers_.at(target));
    if (blocks_[block].falls_through && block + 1 < blocks_.size()) all.insert(block + 1);
    return all;
  }

  std::vector<Block> blocks_;
  std::map<std::string, size_t> numbers_;
};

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
    llvms = std::regex_replace(llvms, std::regex("ttmp[0-9]+"), "s0");
    llvms = without("s_delay_alu", llvms);  // These hints may stand on either side of a wait.
    const std::string bare = without("s_wait_alu", llvms);
    if (bare != llvms) ++kernels_with_waits;
    const std::string near = with_near_branches(llvms);
    // Not EXPECT_EQ, whose comparison of so many lines takes gigabytes.
    EXPECT_TRUE(InOrderOfLlvm(without("s_wait_alu", near)).assembly() == near)
        << "our rules are not LLVM's";
    const std::string ours = add_scalar_waits(bare);
    if (ours == llvms + '\n') continue;
    EXPECT_FALSE(simulator_finds_hazard(ours, target));
    EXPECT_TRUE(simulator_finds_hazard(bare, target));
  }
  EXPECT_GT(kernels_with_waits, 0U);
}

}  // namespace
}  // namespace foldsmith
