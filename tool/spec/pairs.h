#pragma once

#include "tool/spec/draft.h"

namespace foldsmith::spec {

/// Notes an error for each array of 4 bits whose elements do not pair up in bytes, and for each
/// such output whose pairs no tiling could keep within one lane.
void check_pairs(const KernelDraft& draft, const Kernel& kernel, Diagnostics& diagnostics);

}  // namespace foldsmith::spec
