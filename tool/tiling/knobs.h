#pragma once

#include <optional>

namespace foldsmith {

/// What tuning may change about one kernel on one target. An unset knob is the planner's choice.
struct Knobs {
  std::optional<int> block_size;           ///< 64, 128, 256, 512 or 1024 threads.
  std::optional<int> loads_in_flight;      ///< 1, 2, 4, 8 or 16 a lane.
  std::optional<int> workgroups_per_unit;  ///< 1 to 64: how finely few outputs are split.
  std::optional<bool> nontemporal;         ///< Whether loads bypass the caches.

  bool operator==(const Knobs&) const = default;
};

}  // namespace foldsmith
