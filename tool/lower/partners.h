#pragma once

#include <vector>

#include "tool/ir/kernel.h"

// An element's partner lies in the same window, at its own place with some bits flipped, as in
// `x[:, 1 - coord(1)]`. A neighbouring lane has loaded that already.

namespace foldsmith {

/// The least window that holds every partner which the kernel reads; 0 if it needs none.
int window_of_partners(const Kernel& kernel);

/// Turns each kAt of a partner within the window into a view. Its subscripts are the input that it
/// is taken from, and the bits to flip. `sources` is as for add_tables().
void add_partners(Kernel& kernel, int window, std::vector<int>& sources);

inline bool is_partner(const Operand& input) {
  return input.subscripts && !input.subscripts->empty() && !input.has_own_axes();
}

/// A vector lies within the last axis. So where that is short, as pairs are, this joins it with the
/// one before, if the arrays allow. Every kAt must read a table.
void lengthen_last_axis(Kernel& kernel);

}  // namespace foldsmith
