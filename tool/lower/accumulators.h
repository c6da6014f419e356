#pragma once

#include <cstdint>
#include <vector>

#include "tool/ir/kernel.h"

namespace foldsmith {

/// One running state of a kernel. Several ops lower to the same reducer, such as sum, mean and the
/// norms, and outputs that come to the same accumulator share it.
struct Accumulator {
  Reducer reducer = Reducer::kSum;
  DType type = DType::kF32;
  /// Of `type`; for a sum it may be an i32 small enough that a whole batch adds up in i32.
  Expr map;
  int custom_stage = -1;      ///< For kCustom: the stage that defines it.
  std::optional<Expr> where;  ///< Unless it has become part of `map`.
  /// If each result that is made of its squares adds this to them. Small ones may then not matter.
  std::optional<Expr> eps;
  int ranks = 1;  ///< So many times over, its state has its reducer's values.

  bool operator==(const Accumulator&) const = default;
};

/// What a kernel computes, as far as that bears on how it should run.
struct Workload {
  std::vector<Accumulator> accumulators;
  std::vector<int> accumulator_of;  ///< For each stage; -1 unless it folds.
  DType index_type = DType::kU64;   ///< Of arg ops' states, and of counts.
  int state_bytes = 0;
  std::vector<int> scale_words;  ///< The words of the state that are 0 on ordinary data.
  bool maps_use_index = false;
  bool needs_index = false;  ///< For a map or an arg op.
  bool rounds = false;       ///< The order of combining can change the result.
  int cost = 0;              ///< Roughly the instructions an element takes.
};

/// `max_count` bounds the elements reduced into one output. `is_held` says that they stay in
/// registers, and so can be folded again.
Workload describe_workload(const Kernel& kernel, int64_t max_count, bool is_held);

/// Roughly the instructions that an expression takes.
int cost_of(const Expr& expr);

/// Whether `map` is the input 0 itself, of one-byte integers, as an i32.
bool is_plain_byte(const Expr& map);

}  // namespace foldsmith
