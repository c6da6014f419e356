#pragma once

#include <functional>

#include "tool/emit/assemble.h"
#include "tool/families/staged/plan.h"

namespace foldsmith::staged {

/// What any family that runs a staged Program starts from. `count` goes into that Program.
FamilySource start_source(const Kernel& kernel, const Target& target, const StagedPlan& plan,
                          const Formula& count);

FamilySource emit(const Kernel& kernel, const Target& target, const Knobs& knobs);

// For families whose functions add parts to a staged one's geometry.

using MoreParts = std::function<void(GeometryWriter&)>;

/// Adds its program too, unless an earlier function has that one.
FunctionSource& add_function(const Function& function, const StagedPlan& plan, FamilySource& source,
                             const MoreParts& more = {});

}  // namespace foldsmith::staged
