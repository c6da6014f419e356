#pragma once

#include <string>

#include "tool/support/random.h"

namespace foldsmith::verify {

/// A valid spec of one kernel `k`, which uses some key or name that spec format 1 lacks.
std::string draw_staged_spec(Random& random);

/// The same, with `segments`.
std::string draw_segmented_spec(Random& random);

/// The same, at times with `segments`, and with top-k outputs, after any other stages.
std::string draw_top_k_spec(Random& random);

/// The same with one scan or more, at times in segments or beside a top-k.
std::string draw_scan_spec(Random& random);

/// The same, with in_top outputs and top-k outputs that other stages read.
std::string draw_selection_spec(Random& random);

}  // namespace foldsmith::verify
