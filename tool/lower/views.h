#pragma once

#include <vector>

#include "tool/ir/kernel.h"

// A subscript that is the element's own coordinate is no different from an axis of a dense array,
// and tiling can load and store whole vectors along it. These steps make such subscripts axes.

namespace foldsmith {

/// Adds an input that takes the pointer of input `source`, unless there is such. Returns its slot.
int add_input(Operand input, int source, Kernel& kernel, std::vector<int>& sources);

/// Gives each input that a kAt reads a twin that is a table, unless it is one. `sources` has the
/// input whose pointer each input takes, and grows with them.
void add_tables(Kernel& kernel, std::vector<int>& sources);

/// Turns into a view each kAt that differs between elements and needs no stage's value, so that it
/// is loaded with the other inputs. Leaves in Stage::at only what is no coordinate.
void add_views(Kernel& kernel, std::vector<int>& sources);

}  // namespace foldsmith
