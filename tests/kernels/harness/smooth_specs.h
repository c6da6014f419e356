#pragma once

#include <string>

#include "tool/support/random.h"

namespace foldsmith::verify {

/// A spec of one small f64 kernel `k` with `gradient`. Its functions keep to their domains, so on
/// inputs of order 1 it has a derivative almost everywhere. It may pass a limit.
std::string draw_smooth_spec(Random& random);

}  // namespace foldsmith::verify
