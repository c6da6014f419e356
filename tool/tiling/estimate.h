#pragma once

#include <span>

#include "tool/tiling/plan.h"

// What a launch asks of a device, guessed from its plan alone, and so its time in the model of
// tool/target/time_model.h. That is fit to compare tilings, and not to promise a time.

namespace foldsmith {

/// Spreading a row over more lanes shortens each wave, but every wave pays for a start and for
/// combining. This gives how many waves a SIMD may have of `few` elements a lane, for that to be
/// quicker than the same elements at `many` a lane; 0 if it never is.
int most_waves_to_spread(const Work& work, const Target& target, int few, int many);

/// In nanoseconds, on the target's typical part.
double modelled_time(const Demands& demands, const Target& target, const Function& function,
                     const PlannedLaunch& launch, std::span<const int64_t> dims);

}  // namespace foldsmith
