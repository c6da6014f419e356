#pragma once

#include <algorithm>
#include <vector>

#include "tool/lower/accumulators.h"
#include "tool/lower/demands.h"
#include "tool/lower/lower.h"

namespace foldsmith {

/// When one stage runs. Pass i runs the folds of level i, and the last pass stores elements.
struct Timing {
  bool is_needed = false;
  int ready = 0;  ///< The first pass that can read it. A fold or a scan runs in the pass before.
  /// For a per-element stage: a bit for each pass that reads it.
  uint32_t passes = 0;
  /// Those of them that still need it when they run again, with all held values at hand.
  uint32_t passes_again = 0;
  bool is_held = false;  ///< The first of those passes computes it for the others.
  /// A bit for each level whose scans must have run on an element before it has this value.
  uint32_t scans = 0;
};

/// A kernel's stages, sorted into passes over a row.
struct Schedule : Lowered {
  std::vector<Timing> timings;   ///< One for each stage.
  std::vector<Workload> levels;  ///< The folds of each pass but the last: of rows, then of windows.
  std::vector<Workload> scans;   ///< Those of each level.
  /// For each pass, a bit for each earlier level whose scans it reads.
  std::vector<uint32_t> scans_read;
  /// For each distinct order of the top-k stages, the places of those that have it. The first
  /// has the greatest k.
  std::vector<std::vector<size_t>> rankings;
  // For each level, the place of a search, or -1.
  std::vector<int> searches;  ///< The one that it runs, in place of any folds.
  std::vector<int> floors;    ///< One that masks all its stages, if it is sifted.
  Work work;

  int last_pass() const { return static_cast<int>(levels.size()); }
  /// In this, a top-k scores all elements. It is the last pass without what only winners need. If
  /// no bit is left for it, the last serves.
  int scoring_pass() const { return std::min(last_pass() + 1, 31); }
};

/// What the workspace keeps for one block of a row, for this stage's ranking.
int peak_words(const Stage& stage);

/// `max_count` bounds the length of a row.
Schedule schedule_of(const Kernel& kernel, Memory memory, int64_t max_count);

}  // namespace foldsmith
