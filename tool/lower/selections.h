#pragma once

#include <optional>

#include "tool/ir/kernel.h"

// An in_top, and the total of a very small top-k, as folds. Phases, windows and levels then treat
// them as any other.

namespace foldsmith {

/// The same computation, in which `sum(NAME)` of a top-k of a few floats reads a fold with that
/// top-k's op. Its map gives keys.
Kernel with_folded_totals(Kernel kernel);

/// The same computation, in which each in_top is a search and an `each`. A search is a fold with
/// the op in_top. Its two fields are the key and the index of the last element that is in.
Kernel with_searches(Kernel kernel);

inline bool is_search(const Stage& stage) { return stage.folds() && stage.op == Op::kInTop; }

/// Whether a search adds up anything but ones.
bool has_weights(const Stage& search);

/// If the node is the test of whether an element is in: the place of its search.
std::optional<int> search_tested_by(const Expr& node);

DType key_type(const Ranking& ranking);

}  // namespace foldsmith
