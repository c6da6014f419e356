#pragma once

#include "tool/emit/assemble.h"
#include "tool/tiling/knobs.h"

namespace foldsmith::fold {

FamilySource emit(const Kernel& kernel, const Target& target, const Knobs& knobs, bool shortcuts);

}  // namespace foldsmith::fold
