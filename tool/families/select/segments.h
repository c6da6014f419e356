#pragma once

#include "tool/families/select/plan.h"

namespace foldsmith::selection {

SelectPlan plan_in_segments(const Kernel& kernel, const Target& target, const Knobs& knobs);

}  // namespace foldsmith::selection
