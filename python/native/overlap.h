#pragma once

#include "python/native/view.h"

namespace foldsmith::python {

/// Whether two arrays have a byte in common. The answer is exact for views that interleave too,
/// unless their strides are so tangled that a short search cannot tell; then it is yes.
bool overlap(const View& a, const View& b);

/// Whether two elements of one array have a byte in common.
bool overlaps_itself(const View& view);

}  // namespace foldsmith::python
