#include "tool/reference/philox.h"

#include <cmath>

namespace foldsmith {
namespace {

std::array<uint32_t, 2> halves_of(uint64_t value) {
  return {static_cast<uint32_t>(value), static_cast<uint32_t>(value >> 32)};
}

}  // namespace

std::array<uint32_t, 4> philox(std::array<uint32_t, 4> counter, std::array<uint32_t, 2> key) {
  for (int round = 0; round < 10; ++round) {
    const auto [low0, high0] = halves_of(uint64_t{counter[0]} * 0xd2511f53);
    const auto [low2, high2] = halves_of(uint64_t{counter[2]} * 0xcd9e8d57);
    counter = {high2 ^ counter[1] ^ key[0], low2, high0 ^ counter[3] ^ key[1], low0};
    key = {key[0] + 0x9e3779b9, key[1] + 0xbb67ae85};
  }
  return counter;
}

float random_fraction(uint64_t seed, uint64_t counter) {
  const auto [low, high] = halves_of(counter / 4);
  const uint32_t word = philox({low, high, 0, 0}, halves_of(seed))[counter % 4];
  return std::ldexp(static_cast<float>(word >> 9) + 0.5F, -23);
}

}  // namespace foldsmith
