#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tool/simulator/allocation.h"
#include "tool/simulator/in_flight.h"
#include "tool/simulator/launch.h"
#include "tool/simulator/lds.h"
#include "tool/simulator/registers.h"
#include "tool/simulator/traffic.h"

namespace foldsmith::sim {

class Instruction;

// Where the simulator puts what is not in Memory. gfx12 code sign-extends a 48-bit program counter.
constexpr uint64_t kImageAddress = uint64_t{1} << 44;
constexpr uint64_t kArgumentsAddress = uint64_t{1} << 48;
constexpr uint64_t kPacketAddress = uint64_t{2} << 48;
constexpr uint64_t kLdsAperture = uint64_t{3} << 48;
constexpr uint64_t kScratchAperture = uint64_t{4} << 48;

/// What the waves of the running workgroup share.
struct Workgroup {
  /// Loads from these do not count as traffic.
  bool is_read_only(const Allocation& allocation) const {
    return &allocation == &arguments || &allocation == &packet;
  }

  const Kernel& kernel;
  Memory& memory;
  Allocation& arguments;
  Allocation& packet;  ///< The HSA dispatch packet.
  Traffic traffic;
  Lds lds;
  Lds scratch;  ///< Each thread's bytes in turn. Kept like LDS, though no two waves can meet here.
  int waves = 0;
  VectorCounts vgprs;  ///< How many the kernel's descriptor asks for.
  uint64_t max_wave_instructions = 0;
  uint64_t seed = 0;
  std::array<uint32_t, 3> id{};
  LaunchStats stats{};
  uint64_t side_effects = 0;  ///< Counts stores and barriers, for finding endless loops.
  Allocation* last_used = nullptr;
};

/// A wave's registers and place in the code. It is large, and only touched where a kernel uses it.
class Wave {
 public:
  enum class State : uint8_t { kRunning, kAtBarrier, kEnded };

  /// Every register but EXEC starts undefined.
  void start(Workgroup& workgroup, int wave_index, int active_lanes, const Instruction& entry);
  /// Runs to a barrier or the end.
  void run();
  /// Goes on at `target` instead of the next instruction.
  void jump(const Instruction& target);

  bool wave64() const { return lanes == kMaxLanes; }
  LaneMask exec() const { return s.read(kExec, wave64()); }
  /// Lanes that are on or off according to an undefined value. What they compute is undefined.
  LaneMask unsure_lanes() const { return s.undefined_bits(kExec, wave64()); }

  [[noreturn]] void fail(FaultKind kind, const std::string& cause,
                         std::optional<int> lane = std::nullopt) const;
  /// `subject` is what depends on the undefined value, such as "a branch".
  [[noreturn]] void fail_undefined(std::string_view subject, Origin origin,
                                   std::optional<int> lane = std::nullopt) const;
  [[noreturn]] void fail_unwaited(int slot) const;

  Workgroup* group = nullptr;
  int index = 0;
  int lanes = 0;
  State state = State::kEnded;
  bool signalled_barrier = false;
  bool saturates = false;  ///< The FP16_OVFL bit of the MODE register.
  int unsure_branches = 0;
  uint64_t instructions = 0;
  uint64_t vector_instructions = 0;
  uint64_t vector_issue_slots = 0;
  const Instruction* current = nullptr;
  InFlight in_flight;
  ScalarFile s;
  VectorFile v;

 private:
  /// The wave as it was at a backward jump. If it is ever the same again, it will be for ever.
  struct Snapshot {
    const Instruction* target = nullptr;
    uint64_t side_effects = 0;
    uint64_t renew_at = 0;
    std::array<uint32_t, kScalarRegisters> scalars{};
    std::vector<uint32_t> vectors;
  };

  [[noreturn]] void fail_operands() const;
  void check_progress(const Instruction& target);

  const Instruction* next_ = nullptr;
  Snapshot snapshot_;
};

}  // namespace foldsmith::sim
