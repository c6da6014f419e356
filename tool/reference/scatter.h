#pragma once

#include "tool/reference/reference.h"

namespace foldsmith {

/// expect(), for a kernel that has outputs with `at`. Where several values have one place, it
/// allows the least range that holds them all.
Expectation expect_scattered(const Problem& problem);

}  // namespace foldsmith
