#include <algorithm>
#include <array>

#include "tool/simulator/hazards.h"
#include "tool/simulator/isa/instruction.h"
#include "tool/simulator/program.h"
#include "tool/simulator/wave.h"

// Branches, calls, waits, barriers and hints.

namespace foldsmith::sim {
namespace {

/// An instruction without operands, which does `kAction`.
template <void (*kAction)(Wave&)>
class Simple : public Instruction {
 public:
  void execute(Wave& wave) const override { kAction(wave); }
};

void do_nothing(Wave& /*wave*/) {}
void end_program(Wave& wave) { wave.state = Wave::State::kEnded; }
void trap(Wave& wave) { wave.fail(FaultKind::kTrap, "the kernel traps"); }
void leave_code(Wave& wave) { wave.fail(FaultKind::kTrap, "the wave has left the kernel's code"); }
void count_as_load(Wave& wave) { wave.in_flight.issue(kVectorMemory, {}); }

template <bool kOn>
void set_saturation(Wave& wave) {
  wave.saturates = kOn;
}

void signal_barrier(Wave& wave) {
  if (wave.group->waves > 1 && wave.in_flight.any_lds_store()) {
    wave.fail(FaultKind::kMissingWait, "an LDS store was not waited for before the barrier");
  }
  wave.signalled_barrier = true;
}

void wait_at_barrier(Wave& wave) {
  if (!wave.signalled_barrier) {
    wave.fail(FaultKind::kBarrier, "the wave waits at a barrier that it has not signalled");
  }
  wave.signalled_barrier = false;
  wave.state = Wave::State::kAtBarrier;
}

void barrier(Wave& wave) {
  signal_barrier(wave);
  wait_at_barrier(wave);
}

class Wait : public Instruction {
 public:
  /// How many operations may remain on each counter.
  using Limits = std::array<std::optional<int64_t>, kCounters>;

  explicit Wait(Limits limits) : limits_(limits) {}

  void execute(Wave& wave) const override {
    for (const Counter counter : {kVectorMemory, kLdsMemory, kScalarMemory}) {
      if (limits_[counter]) wave.in_flight.wait(counter, *limits_[counter]);
    }
  }

 private:
  Limits limits_;
};

class Branch : public Instruction {
 public:
  /// Branches if the register `tested` is `nonzero`; always if there is none.
  Branch(Syntax& syntax, const Isa& isa, std::optional<int> tested, bool nonzero)
      : tested_(tested),
        wide_(tested != kScc && isa.wave_size == kMaxLanes),
        nonzero_(nonzero),
        words_(static_cast<int16_t>(syntax.immediate())) {
    syntax.take_operand();
    if (tested) use(Operand::scalar(*tested, wide_ ? 2 : 1));
  }

  void execute(Wave& wave) const override {
    if (tested_ && is_nonzero(wave) != nonzero_) return;
    if (target_ == nullptr) target_ = &wave.group->kernel.program->at(end() + (4 * words_));
    wave.jump(*target_);
  }

 private:
  /// Enough for any nest of conditions, and a loop that only undefined lanes keep alive still ends.
  static constexpr int kMaxUnsureBranches = 64;

  bool is_nonzero(Wave& wave) const {
    const uint64_t value = wave.s.read(*tested_, wide_);
    const uint64_t undefined = wave.s.undefined_bits(*tested_, wide_);
    if (undefined == 0 || (value & ~undefined) != 0) return value != 0;
    if (tested_ != kExec) wave.fail_undefined("a branch", wave.s.origin(*tested_));
    // Lanes whose results are never used may diverge on garbage. Going where they might be active
    // marks what they would write.
    return value != 0 || wave.unsure_branches++ < kMaxUnsureBranches;
  }

  std::optional<int> tested_;
  bool wide_;
  bool nonzero_;
  int64_t words_;
  mutable const Instruction* target_ = nullptr;
};

/// s_getpc, s_setpc and s_swappc.
class ProgramCounter : public Instruction {
 public:
  ProgramCounter(Syntax& syntax, bool saves, bool jumps) {
    const auto take_pair = [&] {
      const Operand pair = syntax.take_registers(Operand::kScalar, 2);
      use(pair);
      return pair.reg;
    };
    if (saves) link_ = take_pair();
    if (jumps) target_ = take_pair();
  }

  void execute(Wave& wave) const override {
    if (target_) {
      if (wave.s.undefined_bits(*target_, true) != 0) {
        wave.fail_undefined("a jump", wave.s.origin(*target_));
      }
      const uint64_t destination = wave.s.read(*target_, true) - kImageAddress;
      if (link_) fail_on_hazard(wave.group->kernel, destination);
      wave.jump(wave.group->kernel.program->at(destination));
    }
    if (link_) wave.s.write(*link_, true, kImageAddress + end());
  }

 private:
  std::optional<int> link_;
  std::optional<int> target_;
};

std::optional<Wait::Limits> wait_limits(Syntax& syntax) {
  const std::string& name = syntax.mnemonic();
  if (name == "s_waitcnt") {
    syntax.take("expcnt");
    const auto lgkm = syntax.take_integer("lgkmcnt");
    return Wait::Limits{syntax.take_integer("vmcnt"), lgkm, lgkm};
  }
  const int count = syntax.immediate() & 0x3f;
  Wait::Limits limits;
  if (name == "s_wait_loadcnt") {
    limits[kVectorMemory] = count;
  } else if (name == "s_wait_dscnt" || name == "s_wait_storecnt_dscnt") {
    limits[kLdsMemory] = count;
  } else if (name == "s_wait_kmcnt") {
    limits[kScalarMemory] = count;
  } else if (name == "s_wait_loadcnt_dscnt") {
    limits = {(syntax.immediate() >> 8) & 0x3f, count, std::nullopt};
  } else {
    return std::nullopt;
  }
  syntax.take_operand();
  return limits;
}

std::unique_ptr<Instruction> decode_branch(Syntax& syntax, const Isa& isa) {
  struct Condition {
    std::string_view name;
    std::optional<int> tested;
    bool nonzero;
  };
  static constexpr std::array<Condition, 7> kConditions = {{
      {"s_branch", std::nullopt, true},
      {"s_cbranch_scc0", kScc, false},
      {"s_cbranch_scc1", kScc, true},
      {"s_cbranch_vccz", kVcc, false},
      {"s_cbranch_vccnz", kVcc, true},
      {"s_cbranch_execz", kExec, false},
      {"s_cbranch_execnz", kExec, true},
  }};
  const std::string& name = syntax.mnemonic();
  for (const Condition& condition : kConditions) {
    if (name == condition.name) {
      return std::make_unique<Branch>(syntax, isa, condition.tested, condition.nonzero);
    }
  }
  if (name == "s_getpc_b64") return std::make_unique<ProgramCounter>(syntax, true, false);
  if (name == "s_setpc_b64") return std::make_unique<ProgramCounter>(syntax, false, true);
  if (name == "s_swappc_b64") return std::make_unique<ProgramCounter>(syntax, true, true);
  return nullptr;
}

/// These only affect timing or caches, or wait for things that take no time here.
bool is_hint(std::string_view name) {
  static const std::vector<std::string_view> kHints = split_words(
      "s_nop v_nop s_sleep s_setprio s_clause s_delay_alu s_waitcnt_depctr s_wait_alu "
      "s_waitcnt_vscnt s_wait_storecnt s_wait_samplecnt s_wait_bvhcnt s_wait_expcnt "
      "s_inst_prefetch s_set_inst_prefetch_distance s_dcache_inv s_dcache_wb s_gl1_inv "
      "buffer_wbinvl1 buffer_wbinvl1_vol buffer_invl2 buffer_inv buffer_wbl2 buffer_gl0_inv "
      "buffer_gl1_inv global_wb");
  return std::ranges::find(kHints, name) != kHints.end();
}

template <void (*kAction)(Wave&)>
std::unique_ptr<Instruction> simple(Syntax& syntax) {
  syntax.take_all();
  return std::make_unique<Simple<kAction>>();
}

}  // namespace

std::unique_ptr<Instruction> decode_control(Syntax& syntax, const Isa& isa) {
  const std::string& name = syntax.mnemonic();
  if (is_hint(name)) return simple<do_nothing>(syntax);
  if (name == "s_sendmsg" && syntax.take("sendmsg") == "MSG_DEALLOC_VGPRS") {
    return simple<do_nothing>(syntax);
  }
  if (name == "s_setreg_b32" && syntax.take("hwreg").value_or("").starts_with("HW_REG_FLAT_SCR")) {
    return simple<do_nothing>(syntax);  // Where scratch memory lies is fixed here.
  }
  if (name == "s_setreg_imm32_b32" && syntax.take("hwreg") == "HW_REG_MODE, 23, 1") {
    return (syntax.take_operand().integer & 1) != 0 ? simple<set_saturation<true>>(syntax)
                                                    : simple<set_saturation<false>>(syntax);
  }
  if (name == "global_inv") return simple<count_as_load>(syntax);
  if (name == "s_endpgm") return simple<end_program>(syntax);
  if (name == "s_trap") return simple<trap>(syntax);
  if (name == "s_code_end" || name == kNotAnInstruction) return simple<leave_code>(syntax);
  if (name == "s_barrier") return simple<barrier>(syntax);
  if (name == "s_barrier_signal" && syntax.take_operand().integer == -1) {
    return simple<signal_barrier>(syntax);
  }
  if (name == "s_barrier_wait" && syntax.immediate() == 0xffff)
    return simple<wait_at_barrier>(syntax);
  if (const auto limits = wait_limits(syntax)) return std::make_unique<Wait>(*limits);
  return decode_branch(syntax, isa);
}

}  // namespace foldsmith::sim
