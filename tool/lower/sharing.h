#pragma once

#include "tool/lower/schedule.h"

namespace foldsmith {

/// Where the last axis is kept and innermost, a lane takes several columns at once. What does not
/// move along that axis, such as a weight or a subscript, it loads and computes once for them all.
/// This takes most of that out of the work for each element.
void discount_shared_work(Schedule& schedule);

}  // namespace foldsmith
