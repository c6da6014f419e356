#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "tool/ir/kernel.h"

namespace foldsmith {

/// How a fold's value comes from its state.
struct FoldResult {
  std::string_view pattern;  ///< As OpInfo::result.
  int count_stage = -1;      ///< The stage that counts what its `where` keeps, if that is needed.
};

/// The same computation in smaller stages. A fold's value is its op's result, and its `finish` a
/// stage of its own. So is each part of a per-element expression that is one for the whole row, or
/// costly: stages that have such a part in common share it.
struct Lowered {
  Kernel kernel;
  std::vector<FoldResult> results;  ///< One for each stage.
  /// For each output that is quantised: the stage with the greatest magnitude of what it divides.
  /// Its value is a kCoarseQuotient of other stages' values, under a kRound for an integer.
  std::map<int, int> peaks;
};

enum class Softmax : uint8_t {
  kTwoPasses,
  /// A maximum, and a sum of exp(x - maximum), share one state that is rescaled as it grows.
  kOnePass,
};

Lowered lower(const Kernel& kernel, Softmax softmax);

/// What a reference to a per-element stage stands for; any other expression itself.
const Expr& through_names(const Expr& expr, const Kernel& kernel);

/// Whether it is an input of bf16, as an f32.
bool widens_bf16(const Expr& expr);

/// Whether it is an f32 that is cast to bf16 and back.
bool rounds_to_bf16(const Expr& expr);

/// Whether its value differs between the elements of a row.
bool varies(const Expr& expr, const Kernel& kernel);

/// Whether the stage of a lowered kernel is stored once for each window.
bool is_per_window(const Kernel& lowered, const Stage& stage);

/// Whether a node's value differs between the elements of a row.
bool is_per_element(const Expr& node, const Kernel& kernel);

}  // namespace foldsmith
