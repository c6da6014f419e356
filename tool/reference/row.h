#pragma once

#include "tool/ir/kernel.h"
#include "tool/reference/bounds.h"

namespace foldsmith {

/// How many elements a `where` may keep, from its bools.
Range count_kept(const Terms& kept);

/// What a built-in op may give for one row, as Stage::result_type. `kept` has the stage's `where`
/// for each term, if it has one. Of a `portable` kernel, this is the value that its order promises.
/// `eps` is the value of Stage::eps.
Range reduce_row(const Stage& stage, bool portable, const Terms& terms, const Terms& kept,
                 double eps = 0);

/// The same for a scan. It replaces each of the row's terms by the result at that element.
void scan_row(const Stage& stage, bool portable, const Terms& kept, double eps,
              std::span<Range> row);

/// How many elements a scan may have taken at each of a row's. `kept` is empty if it takes all.
void count_running(const Stage& stage, const Terms& kept, std::span<Range> counts);

}  // namespace foldsmith
