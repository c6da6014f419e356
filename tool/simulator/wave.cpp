#include "tool/simulator/wave.h"

#include <fmt/format.h>

#include <algorithm>

#include "tool/simulator/isa/instruction.h"
#include "tool/simulator/program.h"

namespace foldsmith::sim {
namespace {

/// Shorter waves are not worth a snapshot.
constexpr uint64_t kFirstSnapshot = 1 << 14;

std::string describe(Origin origin, Program& program) {
  const int place = origin.place;
  const auto reader = [&] { return fmt::format("{:#x} `{}`", place, program.at(place).text()); };
  switch (origin.kind) {
    case Origin::kScalarRegister:
      return "uninitialised register " + register_name(place);
    case Origin::kVectorRegister:
      return "uninitialised register " + register_name(vector_slot(place));
    case Origin::kLds:
      return fmt::format("uninitialised {}, read at {}",
                         program.at(place).text().starts_with("ds_") ? "LDS" : "scratch or LDS",
                         reader());
    case Origin::kGlobalMemory:
      return "uninitialised global memory, read at " + reader();
    default:
      return "an inactive lane, read at " + reader();
  }
}

}  // namespace

void Wave::start(Workgroup& workgroup, int wave_index, int active_lanes, const Instruction& entry) {
  group = &workgroup;
  index = wave_index;
  lanes = workgroup.kernel.wave_size;
  state = State::kRunning;
  signalled_barrier = saturates = false;
  unsure_branches = 0;
  instructions = vector_instructions = vector_issue_slots = 0;
  current = next_ = &entry;
  snapshot_.target = nullptr;
  snapshot_.renew_at = std::min(kFirstSnapshot, workgroup.max_wave_instructions);
  in_flight.reset();
  s.reset();
  v.reset(0, workgroup.vgprs.ordinary);
  v.reset(kFirstAccumulator, workgroup.vgprs.accumulators);
  s.write(kExec, true, first_lanes(active_lanes));
}

void Wave::run() {
  Program& program = *group->kernel.program;
  const VectorCounts vgprs = group->vgprs;
  while (state == State::kRunning) {
    const Instruction& instruction = next_ != nullptr ? *next_ : program.link_next(*current);
    current = &instruction;
    next_ = instruction.next;
    const VectorCounts needed = instruction.vgprs_needed();
    if (needed.ordinary > vgprs.ordinary || needed.accumulators > vgprs.accumulators ||
        (in_flight.any_register() &&
         instruction.slots().any([&](int slot) { return in_flight.awaits(slot); }) != 0)) {
      fail_operands();
    }
    ++instructions;
    vector_instructions += instruction.issue_slots() != 0 ? 1 : 0;
    vector_issue_slots += instruction.issue_slots();
    instruction.execute(*this);
  }
}

void Wave::fail_operands() const {
  const VectorCounts needed = current->vgprs_needed();
  const bool ordinary = needed.ordinary > group->vgprs.ordinary;
  if (ordinary || needed.accumulators > group->vgprs.accumulators) {
    const int end = ordinary ? needed.ordinary : kFirstAccumulator + needed.accumulators;
    fail(FaultKind::kOutOfBounds,
         fmt::format("{} is beyond the kernel's {} vector registers",
                     register_name(vector_slot(end - 1)),
                     ordinary ? group->vgprs.ordinary : group->vgprs.accumulators));
  }
  fail_unwaited(*std::ranges::find_if(current->slots(),
                                      [&](int slot) { return in_flight.awaits(slot) != 0; }));
}

void Wave::jump(const Instruction& target) {
  next_ = &target;
  if (target.address() <= current->address()) check_progress(target);
}

void Wave::check_progress(const Instruction& target) {
  const auto vectors = [&] {
    std::vector<uint32_t> words;
    words.assign(v[0], v[group->vgprs.ordinary]);
    words.insert(words.end(), v[kFirstAccumulator],
                 v[kFirstAccumulator + group->vgprs.accumulators]);
    return words;
  };
  if (&target == snapshot_.target && group->side_effects == snapshot_.side_effects &&
      s.values() == snapshot_.scalars) {
    if (vectors() == snapshot_.vectors) {
      fail(FaultKind::kEndlessLoop, "endless loop: the wave's state repeats");
    }
    snapshot_.target = nullptr;  // The loop counts in vectors: compare those once a snapshot.
  }
  if (instructions < snapshot_.renew_at) return;
  if (instructions >= group->max_wave_instructions) {
    fail(FaultKind::kEndlessLoop,
         fmt::format("endless loop: the wave has run {} instructions", instructions));
  }
  snapshot_ = {&target, group->side_effects,
               std::min(2 * instructions, group->max_wave_instructions), s.values(), vectors()};
}

void Wave::fail(FaultKind kind, const std::string& cause, std::optional<int> lane) const {
  throw Fault(kind, cause,
              {group->kernel.name, current->text(), current->address(), group->id, index, lane});
}

void Wave::fail_undefined(std::string_view subject, Origin origin, std::optional<int> lane) const {
  fail(origin.kind == Origin::kInactiveLane ? FaultKind::kInactiveLane : FaultKind::kUndefinedValue,
       fmt::format("{} depends on {}", subject, describe(origin, *group->kernel.program)), lane);
}

void Wave::fail_unwaited(int slot) const {
  const bool has_lanes = slot >= vector_slot(0) && exec() != 0;
  fail(FaultKind::kMissingWait, register_name(slot) + " is used before its load was waited for",
       has_lanes ? std::optional(*LanesOf(exec())) : std::nullopt);
}

}  // namespace foldsmith::sim
