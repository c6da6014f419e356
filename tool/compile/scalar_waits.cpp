#include "tool/compile/scalar_waits.h"

#include <fmt/format.h>

#include <charconv>
#include <map>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

namespace foldsmith {
namespace {

using Scalars = RegisterSet::Scalars;

// The counters of s_wait_alu's operand. It waits for those that are 0.
constexpr uint16_t kScalarAluWrites = 0x0001;
constexpr uint16_t kVectorAluVccWrites = 0x0002;
constexpr uint16_t kVectorAluWrites = 0x0e00;
constexpr uint16_t kAllCounters = 0xffff;

const Scalars kVcc = RegisterSet::pair(RegisterSet::kVcc);
/// M0 and EXEC have no such hazard.
const Scalars kAffected = ~Scalars() >> (Scalars().size() - RegisterSet::kM0);

Scalars whole_pairs(const Scalars& registers) {
  static const Scalars kEven = Scalars(0x5555555555555555) << 64 | Scalars(0x5555555555555555);
  const Scalars firsts = (registers | registers >> 1) & kEven;
  return firsts | firsts << 1;
}

Scalars with_whole_vcc(const Scalars& set) { return set | whole_pairs(set & kVcc); }

uint16_t vector_counters(const Scalars& set) {
  return ((set & kVcc).any() ? kVectorAluVccWrites : 0) |
         ((set & ~kVcc).any() ? kVectorAluWrites : 0);
}

struct Line {
  explicit Line(std::string_view line) : text(line), parts(line) {}

  std::string_view text;
  AssemblyLine parts;
  uint16_t added_wait = 0;
};

/// The counters that an s_wait_alu waits for. LLVM prints a number, or from version 22 names.
uint16_t counters_of(std::string_view wait) {
  if (const size_t at = wait.find("0x"); at != std::string_view::npos) {
    uint16_t operand = 0xffff;
    std::from_chars(wait.data() + at + 2, wait.data() + wait.size(), operand, 16);
    return ~operand;
  }
  const auto names = [&](const char* name) { return wait.find(name) != std::string_view::npos; };
  return (names("sa_sdst(0)") ? kScalarAluWrites : 0) |
         (names("va_vcc(0)") ? kVectorAluVccWrites : 0) |
         (names("va_sdst(0)") ? kVectorAluWrites : 0);
}

/// The basic block that a line starts, branches to, or takes the address of for a far branch.
std::optional<std::string_view> block_in(std::string_view text) {
  text = text.substr(0, text.find(';'));
  const size_t at = text.find(".LBB");
  if (at == std::string_view::npos) return std::nullopt;
  return text.substr(at, text.find_first_not_of("0123456789_", at + 4) - at);
}

/// What branches carry to each basic block.
using Arrivals = std::map<std::string_view, ScalarHazards>;

/// Walks the code until `arriving` stops growing.
void choose_waits(std::string_view assembly, std::vector<Line>& lines, Arrivals& arriving) {
  for (bool grew = true; std::exchange(grew, false);) {
    ScalarHazards now;
    for (Line& line : lines) {
      const std::string_view name = line.parts.mnemonic;
      const auto block = block_in(line.text);
      if (name.ends_with(':') && block) {
        now.include(arriving[*block]);
      } else if (name.ends_with(':') && !name.starts_with('.')) {
        now = {};
        const std::string descriptor =
            fmt::format(".amdhsa_kernel {}\n", name.substr(0, name.size() - 1));
        if (assembly.find(descriptor) == std::string_view::npos) now.expose_all();
      } else if (name == "s_wait_alu") {
        now.wait_for(counters_of(line.text));
      } else if (line.parts.unit != AssemblyLine::kNone) {
        line.added_wait = now.pass(line.parts);
        if (block) {
          const ScalarHazards known = arriving[*block];
          arriving[*block].include(now);
          grew = grew || arriving[*block] != known;
        }
        if (name == "s_branch" || name == "s_endpgm" || name == "s_setpc_b64") now = {};
      }
    }
  }
}

/// An address such as `f@rel32@lo+8` counts the bytes from the s_getpc before it.
std::string with_offset_moved(std::string_view text, int bytes) {
  const size_t relocation = text.find("rel32@");
  if (relocation == std::string_view::npos) return std::string(text);
  return fmt::format("{}+{}", text.substr(0, text.find(';', relocation)), bytes);
}

}  // namespace

void ScalarHazards::include(const ScalarHazards& other) {
  exposed_ |= other.exposed_;
  from_scalar_alu_ |= other.from_scalar_alu_;
  from_vector_alu_ |= other.from_vector_alu_;
}

void ScalarHazards::expose_all() { exposed_ = kAffected; }

void ScalarHazards::wait_for(uint16_t counters) {
  if ((counters & kScalarAluWrites) != 0) from_scalar_alu_.reset();
  if ((counters & kVectorAluVccWrites) != 0) from_vector_alu_ &= ~kVcc;
  if ((counters & kVectorAluWrites) == kVectorAluWrites) from_vector_alu_ &= kVcc;
}

uint16_t ScalarHazards::pass(const AssemblyLine& line) {
  if (line.unit == AssemblyLine::kScalarMemory || line.unit == AssemblyLine::kBuffer) {
    wait_for(kAllCounters);
    return 0;
  }
  const bool is_vector = line.unit == AssemblyLine::kVectorAlu;
  const bool is_call = line.mnemonic == "s_swappc_b64";
  // Nothing may be under way when control passes to code that is not seen here.
  const bool leaves = is_call || line.mnemonic == "s_setpc_b64";
  const Scalars reads = leaves ? kAffected : with_whole_vcc(line.reads.scalars) & exposed_;
  // The scalar ALU waits for the vector ALU's writes by itself.
  if (!is_vector && !leaves) wait_for(vector_counters(reads));
  const uint16_t counters = vector_counters(reads & from_vector_alu_) |
                            ((reads & from_scalar_alu_).any() ? kScalarAluWrites : 0);
  wait_for(counters);

  if (is_vector) exposed_ |= whole_pairs(line.reads.scalars) & kAffected;
  if (is_call) expose_all();
  const Scalars writes = with_whole_vcc(line.writes.scalars) & exposed_;
  (is_vector ? from_scalar_alu_ : from_vector_alu_) &= ~(writes & kVcc);
  (is_vector ? from_vector_alu_ : from_scalar_alu_) |= writes;
  return counters;
}

std::string add_scalar_waits(std::string_view assembly) {
  constexpr int kWaitBytes = 4;
  std::vector<Line> lines;
  for (const auto line : std::views::split(assembly, '\n')) {
    lines.emplace_back(std::string_view(line.begin(), line.end()));
  }
  // Until all exposed pairs are known, some waits are missing and writes seem to reach too far. So
  // only the pairs are kept of the first go.
  Arrivals arriving;
  choose_waits(assembly, lines, arriving);
  for (auto& [block, hazards] : arriving) hazards.wait_for(kAllCounters);
  choose_waits(assembly, lines, arriving);

  std::string result;
  int added_since_getpc = 0;
  for (size_t i = 0; i < lines.size(); ++i) {
    // An s_delay_alu speaks of the instruction that follows it, so those two stay together.
    if (lines[i].parts.mnemonic == "s_delay_alu" && i + 1 < lines.size()) {
      std::swap(lines[i].added_wait, lines[i + 1].added_wait);
    }
    if (lines[i].added_wait != 0) {
      result += fmt::format("\ts_wait_alu {:#x}\n", 0xffff ^ lines[i].added_wait);
      added_since_getpc += kWaitBytes;
    }
    if (lines[i].parts.mnemonic == "s_getpc_b64") added_since_getpc = 0;
    result += with_offset_moved(lines[i].text, added_since_getpc) + '\n';
  }
  return result;
}

}  // namespace foldsmith
