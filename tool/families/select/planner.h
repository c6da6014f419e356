#pragma once

#include <string>
#include <vector>

#include "tool/families/select/plan.h"
#include "tool/families/staged/cover.h"

namespace foldsmith::selection {

inline constexpr int kUsualBlockBits = 8;
inline constexpr int kSmallBlockBits = 6;
/// Its lanes must hold the whole shortlist between them.
inline constexpr int kMostSmallBlockRanks = 128;
/// The entries that a lane takes at a time, if registers and code size allow.
inline constexpr int kMostEntries = 16;

int most_ranks(const Kernel& kernel);

/// What the planners of rows and of segments make one cover's functions with.
class Planner {
 protected:
  Planner(SelectPlan& plan, const Knobs& knobs, staged::Cover cover);

  /// Returns the number by which a variant refers to it.
  int add(Function function);
  Function start(const std::string& name, int block_bits, const Formula& along_bits,
                 const Formula& tiles, const Formula& length) const;
  /// A workgroup for each row, which it walks.
  Function walking(const std::string& name, int block_bits, const Formula& length) const;

  /// How many vectors a lane takes at a time, for at most so many elements.
  int loads_of(const Schedule& schedule, int most_elements) const;
  static Formula batches_of(const Function& function);
  /// In vectors. Up to here a second launch would cost more than it saves, or most blocks would be
  /// chosen.
  int64_t longest_for_a_workgroup() const;
  /// For each row.
  Formula workgroups_to_fill(int per_unit) const;
  Blocks blocks_of(const Formula& length, int chooser_bits) const;
  /// Of one block, for all rankings.
  int words_of_peaks() const;

  staged::StagedPlan& plan_;
  std::vector<Function>& functions_;
  const Knobs& knobs_;
  const staged::Cover cover_;
  const Schedule& schedule_;
  const int ranks_;
  const int depth_;
  const bool portable_;
};

}  // namespace foldsmith::selection
