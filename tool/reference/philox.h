#pragma once

#include <array>
#include <cstdint>

namespace foldsmith {

/// One block of Philox4x32-10.
std::array<uint32_t, 4> philox(std::array<uint32_t, 4> counter, std::array<uint32_t, 2> key);

/// The spec's random().
float random_fraction(uint64_t seed, uint64_t counter);

}  // namespace foldsmith
