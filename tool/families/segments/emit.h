#pragma once

#include "tool/emit/assemble.h"
#include "tool/tiling/knobs.h"

namespace foldsmith::segments {

FamilySource emit(const Kernel& kernel, const Target& target, const Knobs& knobs);

}  // namespace foldsmith::segments
