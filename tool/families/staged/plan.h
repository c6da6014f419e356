#pragma once

#include <array>
#include <string>
#include <vector>

#include "tool/families/staged/tracks.h"
#include "tool/lower/schedule.h"
#include "tool/tiling/knobs.h"
#include "tool/tiling/plan.h"
#include "tool/tiling/tiling.h"
#include "tool/tiling/traversal.h"

// The staged family: kernels whose stages read each other's results, or store a value for every
// element. templates/staged/parts.h says what the parts of a Function mean.

namespace foldsmith::staged {

/// Which template a GPU function instantiates.
enum class Form : uint8_t { kResident, kWalked, kNothing };

struct Groups {
  int columns = 1;
  Formula count;
  std::vector<Loop> loops;
  Step origin;
  Step column_step;
  bool whole_tiles = false;
};

struct Vectors {
  int depth = 1;
  int loads = 1;
  int whole_loads = 0;
  int leftover_loads = 0;
  Formula count;
  Formula leftover;
  std::vector<Loop> loops;
  Step step;
  uint32_t contiguous_tracks = 0;
  uint32_t nontemporal_tracks = 0;
  bool ascending = false;
  bool portable = false;
  Formula round_bits;
  bool has_wide_positions = false;
};

struct Parts {
  bool may_split = false;  ///< If so, the launches of a function differ in what follows.
  bool loops = false;
  bool two_levels = false;
  Formula count = 1;
  Formula length;
  Formula grid = 1;
  Formula slots;
  int first_pass = 0;
  int last_pass = 0;
};

/// One launch of a GPU function. Launches of the same name share their code.
struct Function {
  std::string name;
  Form form = Form::kResident;
  Memory memory = Memory::kNothing;
  Tiles tiles;
  Teams teams;
  Groups groups;
  Vectors vectors;
  Parts parts;
};

struct StagedPlan : Plan {
  explicit StagedPlan(const Kernel& kernel);

  const Schedule& schedule(Memory memory) const { return schedules[static_cast<size_t>(memory)]; }

  std::array<Schedule, 3> schedules;
  Tracks tracks;
  PassResults passes;
  bool is_ordered_portably = false;
  std::vector<Function> functions;
};

/// The team that walks a row of `count` elements in the portable order.
Formula portable_team_bits(const Formula& count);

StagedPlan plan_stages(const Kernel& kernel, const Target& target, const Knobs& knobs = {});

}  // namespace foldsmith::staged
