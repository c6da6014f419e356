#pragma once

#include <vector>

#include "tool/lower/accumulators.h"
#include "tool/lower/lower.h"

namespace foldsmith {

/// What a team does with a row between passes.
enum class Memory : uint8_t {
  kHoldsValues,  ///< It keeps the inputs, and per-element values that a later pass reads again.
  kHoldsInputs,  ///< It keeps only the inputs.
  kNothing,      ///< It loads them again.
};

/// When one stage runs. Pass i runs the folds of level i, and the last pass stores elements.
struct Timing {
  bool is_needed = false;
  int ready = 0;  ///< The first pass that can read it. A fold runs in the pass before.
  /// For a per-element stage: a bit for each pass that reads it.
  uint32_t passes = 0;
  bool is_held = false;  ///< The first of those passes computes it for the others.
};

/// A kernel's stages, sorted into passes over a row.
struct Schedule : Lowered {
  std::vector<Timing> timings;   ///< One for each stage.
  std::vector<Workload> levels;  ///< The folds of each pass but the last.
  /// The most bytes for each element that a lane keeps in registers.
  int element_bytes = 0;
  int state_bytes = 0;  ///< Of all levels.
  int cost = 0;         ///< Roughly the instructions an element takes.
  bool rounds = false;  ///< The order of combining can change a result.
  bool stores_elements = false;
  bool stores_results = false;
  bool aliases_results = false;

  int last_pass() const { return static_cast<int>(levels.size()); }
};

/// `max_count` bounds the length of a row.
Schedule schedule_of(const Kernel& kernel, Memory memory, int64_t max_count);

}  // namespace foldsmith
