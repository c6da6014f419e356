#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "tool/families/staged/plan.h"

// The select family: staged kernels that also have a top-k. templates/select/parts.h says what the
// parts of a Function mean.

namespace foldsmith::selection {

struct Blocks {
  Formula count;
  Formula bits;
  Formula team_bits;
  Formula grid;
  Formula first_word;
  int peak_loads = 1;
  int peaks_per_lane = 1;
};

struct Chunks {
  Formula bits;
  Formula count;  ///< In a row.
  Formula words;
  Formula least_block_bits;
  int state_words = 0;
  int peak_loads = 1;
  int peaks_per_lane = 1;
};

struct Function : staged::Function {
  /// Of templates/select. Empty for a launch that only folds or stores, as a staged kernel's does.
  std::string_view kernel_template;
  std::optional<Blocks> blocks;
  std::optional<Chunks> chunks;
  std::optional<int> pass;  ///< Of a launch that walks shared segments.
};

struct SelectPlan {
  staged::StagedPlan stages;  ///< Its variants refer to the functions below.
  std::vector<Function> functions;
  std::optional<Formula> segments;  ///< How many a row has.
};

SelectPlan plan_selection(const Kernel& kernel, const Target& target, const Knobs& knobs = {});

}  // namespace foldsmith::selection
