#include "tool/simulator/hazards.h"

#include <fmt/format.h>

#include <cstring>
#include <map>
#include <set>
#include <vector>

#include "tool/compile/assembly.h"
#include "tool/simulator/isa/issue.h"
#include "tool/simulator/program.h"
#include "tool/simulator/wave.h"

// The rules are those of the manuals' tables of wait states, and of LLVM's GCNHazardRecognizer and
// AMDGPUWaitSGPRHazards.

namespace foldsmith::sim {
namespace {

using Scalars = RegisterSet::Scalars;

/// An instruction, and those that may run next.
struct Node : AssemblyLine {
  Node(const Instruction& decoded, uint16_t low_bits)
      : AssemblyLine(decoded.text()), instruction(&decoded), immediate(low_bits) {}

  bool is_vector() const { return unit == kVectorAlu; }
  bool is_dpp() const { return mnemonic.ends_with("_dpp"); }
  bool is_permlane() const { return mnemonic.starts_with("v_permlane"); }
  bool writes_exec() const { return is_vector() && writes.scalars[RegisterSet::kExec]; }
  bool feeds(const Node& later) const { return (writes.vectors & later.reads.vectors).any(); }

  const Instruction* instruction;
  uint16_t immediate;
  bool transcendental = is_vector() && is_transcendental(mnemonic);
  std::vector<const Node*> next;
};

using Code = std::map<uint64_t, Node>;

/// A far branch is s_getpc, the addition of a literal distance in two halves, and s_setpc. Any
/// other s_setpc returns from a call.
std::optional<uint64_t> far_target(Program& program, const Code& code, Code::const_iterator jump) {
  constexpr int kLongestSequence = 8;  // With gfx12's waits.
  int32_t distance = 0;
  for (int i = 0; i < kLongestSequence && jump != code.begin(); ++i) {
    const Node& node = (--jump)->second;
    if (node.mnemonic == "s_swappc_b64") break;
    if (node.mnemonic == "s_getpc_b64") return node.instruction->end() + distance;
    if (node.mnemonic == "s_add_u32" || node.mnemonic == "s_add_co_u32") {
      const uint64_t literal = kImageAddress + node.instruction->end() - sizeof distance;
      std::memcpy(&distance, program.image().at(literal), sizeof distance);
    }
  }
  return std::nullopt;
}

Code read_code(Program& program, uint64_t entry) {
  Code code;
  std::vector<std::pair<Node*, uint64_t>> edges = {{nullptr, entry}};
  while (!edges.empty()) {
    const auto [from, address] = edges.back();
    edges.pop_back();
    const Instruction& instruction = program.at(address);
    if (instruction.text() == kNotAnInstruction) continue;
    uint16_t immediate = 0;
    std::memcpy(&immediate, program.image().at(kImageAddress + address), sizeof immediate);
    const auto [place, is_new] = code.try_emplace(address, instruction, immediate);
    Node& node = place->second;
    if (from != nullptr) from->next.push_back(&node);
    const std::string_view name = node.mnemonic;
    if (!is_new || name == "s_endpgm" || name == "s_code_end") continue;
    if (name == "s_setpc_b64") {
      if (const auto target = far_target(program, code, place)) edges.emplace_back(&node, *target);
      continue;
    }
    if (name == "s_branch" || name.starts_with("s_cbranch")) {
      edges.emplace_back(&node, instruction.end() + (int64_t{4} * static_cast<int16_t>(immediate)));
    }
    if (name != "s_branch") edges.emplace_back(&node, instruction.end());
  }
  return code;
}

/// After an instruction that `starts` the rule, none that `clashes` with it may come until the
/// distance between them has grown to `distance`.
struct Rule {
  bool Isa::* applies;
  const char* need;
  int distance;
  bool (*starts)(const Node& first);
  bool (*clashes)(const Node& first, const Node& later);
  int (*distance_after)(const Node& between, int before);
};

int wait_states(const Node& node, int before) {
  return before + (node.mnemonic == "s_nop" ? (node.immediate & 15) + 1 : 1);
}

// On gfx11.0 a transcendental result is safe after 6 vector instructions, or 2 transcendental ones,
// or anything that waits for the vector ALU. The distance holds both counts, as digits in base 6.
constexpr int kVectorInstructions = 6;
constexpr int kTranscendentalSafe = 2 * kVectorInstructions;

int vector_progress(const Node& node, int before) {
  const bool waits = (node.mnemonic == "s_waitcnt_depctr" && node.immediate >> 12 == 0) ||
                     node.unit == Node::kBuffer || node.unit == Node::kFlatMemory ||
                     node.unit == Node::kLds;
  if (waits || (node.is_vector() && (before + 1) % kVectorInstructions == 0))
    return kTranscendentalSafe;
  return before + int{node.is_vector()} + (node.transcendental ? kVectorInstructions : 0);
}

bool is_swap(const Node& node) { return node.is_permlane() && node.writes.vectors.count() == 2; }

constexpr auto kRules = std::to_array<Rule>({
    {&Isa::counts_wait_states, "DPP needs 2 wait states after its operand is written", 2,
     [](const Node& first) { return first.is_vector(); },
     [](const Node& first, const Node& later) { return later.is_dpp() && first.feeds(later); },
     wait_states},
    {&Isa::counts_wait_states, "DPP needs 5 wait states after the vector ALU writes EXEC", 5,
     [](const Node& first) { return first.writes_exec(); },
     [](const Node& /*first*/, const Node& later) { return later.is_dpp(); }, wait_states},
    {&Isa::counts_wait_states, "a permlane swap needs 2 wait states after its operand is written",
     2, [](const Node& first) { return first.is_vector(); },
     [](const Node& first, const Node& later) { return is_swap(later) && first.feeds(later); },
     wait_states},
    {&Isa::counts_wait_states,
     "a permlane swap needs 4 wait states after the vector ALU writes EXEC", 4,
     [](const Node& first) { return first.writes_exec(); },
     [](const Node& /*first*/, const Node& later) { return is_swap(later); }, wait_states},
    {&Isa::transcendental_forwarding_hazard, "a transcendental result needs 1 wait state", 1,
     [](const Node& first) { return first.transcendental; },
     [](const Node& first, const Node& later) {
       return !later.transcendental && first.feeds(later);
     },
     wait_states},
    {&Isa::transcendental_use_hazard, "a transcendental result needs s_waitcnt_depctr",
     kTranscendentalSafe, [](const Node& first) { return first.transcendental; },
     [](const Node& first, const Node& later) { return first.feeds(later); }, vector_progress},
    {&Isa::permlane_hazard, "permlane needs a vector instruction after v_cmpx", 1,
     [](const Node& first) { return first.writes_exec(); },
     [](const Node& /*first*/, const Node& later) { return later.is_permlane(); },
     [](const Node& node, int /*before*/) {
       return int{node.is_vector() && node.mnemonic != "v_nop"};
     }},
});

const Node* find_clash(const Rule& rule, const Node& first) {
  std::set<std::pair<const Node*, int>> branches_seen;
  std::vector<std::pair<const Node*, int>> paths = {{&first, 0}};
  while (!paths.empty()) {
    const auto [node, distance] = paths.back();
    paths.pop_back();
    if (node->mnemonic.find("branch") != std::string_view::npos &&
        !branches_seen.emplace(node, distance).second)
      continue;
    for (const Node* later : node->next) {
      if (rule.clashes(first, *later)) return later;
      const int farther = rule.distance_after(*later, distance);
      if (farther < rule.distance) paths.emplace_back(later, farther);
    }
  }
  return nullptr;
}

/// gfx12: once the vector ALU has read a pair of scalar registers, writes to it are not tracked.
struct ScalarWrites {
  bool operator==(const ScalarWrites&) const = default;

  bool is_stale_for(const Node& node) const {
    return (node.reads.scalars & (node.is_vector() ? by_scalar_alu | by_vector_alu : by_scalar_alu))
        .any();
  }

  void pass(const Node& node) {
    const Scalars vcc = RegisterSet::pair(RegisterSet::kVcc);
    const Scalars exec = RegisterSet::pair(RegisterSet::kExec);
    const bool is_wait = node.mnemonic == "s_wait_alu";
    const bool waits_for_all = node.unit == Node::kScalarMemory || node.unit == Node::kBuffer;
    const auto waits = [&](uint16_t counter, const Scalars& scalar_reads) {
      return waits_for_all || (is_wait && (node.immediate & counter) == 0) ||
             (!node.is_vector() && (node.reads.scalars & scalar_reads).any());
    };
    if (waits(0x0001, {})) by_scalar_alu.reset();
    if (waits(0x0002, vcc)) by_vector_alu &= ~vcc;
    if (waits(0x0e00, ~(vcc | exec))) by_vector_alu &= vcc;
    for (int reg = 0;
         node.is_vector() && reg < RegisterSet::kM0 && (node.reads.scalars >> reg).any(); ++reg) {
      if (node.reads.scalars[reg]) untracked |= RegisterSet::pair(reg & ~1);
    }
    const Scalars written = node.writes.scalars & untracked;
    if ((written & vcc).any()) (node.is_vector() ? by_scalar_alu : by_vector_alu) &= ~vcc;
    (node.is_vector() ? by_vector_alu : by_scalar_alu) |= written;
  }

  Scalars untracked;
  Scalars by_scalar_alu;
  Scalars by_vector_alu;
};

const Node* find_stale_scalar_read(const Node& entry) {
  std::map<const Node*, ScalarWrites> before = {{&entry, {}}};
  // In order of address, so that a block is seldom visited before all that lead to it.
  std::map<uint64_t, const Node*> waiting = {{0, &entry}};
  while (!waiting.empty()) {
    const Node* node = waiting.extract(waiting.begin()).mapped();
    ScalarWrites writes = before[node];
    if (writes.is_stale_for(*node)) return node;
    writes.pass(*node);
    for (const Node* later : node->next) {
      const auto [known, is_new] = before.try_emplace(later);
      const ScalarWrites both = {writes.untracked | known->second.untracked,
                                 writes.by_scalar_alu | known->second.by_scalar_alu,
                                 writes.by_vector_alu | known->second.by_vector_alu};
      if (std::exchange(known->second, both) != both || is_new) {
        waiting.emplace(later->instruction->address(), later);
      }
    }
  }
  return nullptr;
}

struct Hazard {
  uint64_t address;
  std::string cause;
};

std::optional<Hazard> find_hazard(Program& program, uint64_t entry) {
  const Code code = read_code(program, entry);
  for (const Rule& rule : kRules) {
    if (!(program.isa().*rule.applies)) continue;
    for (const auto& [address, first] : code) {
      if (const Node* later = rule.starts(first) ? find_clash(rule, first) : nullptr) {
        return Hazard{
            later->instruction->address(),
            fmt::format("hazard: {}, and `{}` is too close", rule.need, first.instruction->text())};
      }
    }
  }
  if (!program.isa().scalar_read_hazard || code.empty()) return std::nullopt;
  const Node* stale = find_stale_scalar_read(code.at(entry));
  if (stale == nullptr) return std::nullopt;
  return Hazard{stale->instruction->address(),
                "hazard: a scalar register is read with no s_wait_alu after its write, which gfx12 "
                "needs; build the file again with this foldsmith"};
}

}  // namespace

void fail_on_hazard(const Kernel& kernel, uint64_t entry) {
  Program& program = *kernel.program;
  if (program.entries_without_hazards.contains(entry)) return;
  if (const auto hazard = find_hazard(program, entry)) {
    throw Fault(FaultKind::kHazard, hazard->cause,
                {kernel.name, program.at(hazard->address).text(), hazard->address});
  }
  program.entries_without_hazards.insert(entry);
}

}  // namespace foldsmith::sim
