#pragma once

#include "runtime/whole_hip.h"
#include "tool/simulator/hip/foldsmith_sim.h"

namespace foldsmith {

/// An open HIP library, or the simulator. It stays open for good.
struct HipLibrary : runtime::WholeHip {
  /// The simulator that was built with the tool. Throws Error.
  static const HipLibrary& simulator();
  /// The one that the loader finds for an app. Throws Error.
  static const HipLibrary& of_user();

  bool is_simulator() const { return foldsmith_sim_get_stats != nullptr; }

  // clang-format off
#define FOLDSMITH_SIMULATOR_FUNCTIONS(X) \
  X(foldsmith_sim_configure)             \
  X(foldsmith_sim_supports)              \
  X(foldsmith_sim_set_seed)              \
  X(foldsmith_sim_take_fault)            \
  X(foldsmith_sim_set_quiet)             \
  X(foldsmith_sim_mark_undefined)        \
  X(foldsmith_sim_first_unwritten)       \
  X(foldsmith_sim_set_bounds)            \
  X(foldsmith_sim_get_stats)             \
  X(foldsmith_sim_reset_stats)           \
  X(foldsmith_sim_allow_conflicts)
  // clang-format on

  // Null unless it is the simulator.
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is part of a declaration.
#define FOLDSMITH_MEMBER(name) decltype(&::name) name = nullptr;
  FOLDSMITH_SIMULATOR_FUNCTIONS(FOLDSMITH_MEMBER)
#undef FOLDSMITH_MEMBER

  /// The symbol of each function, for messages.
  struct Names {
#define FOLDSMITH_NAME(member, name, ...) static constexpr const char* member = #name;
#define FOLDSMITH_OWN_NAME(name) FOLDSMITH_NAME(name, name, )
    FOLDSMITH_HIP_FUNCTIONS(FOLDSMITH_NAME)
    FOLDSMITH_SIMULATOR_FUNCTIONS(FOLDSMITH_OWN_NAME)
#undef FOLDSMITH_OWN_NAME
#undef FOLDSMITH_NAME
  };
};

}  // namespace foldsmith
