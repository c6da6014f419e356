#pragma once

#include "builtins.h"

// random(seed, counter), whose bits docs/expressions.md publishes.

namespace fs {

/// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). Where the compiler can tell that the
/// counters of a vector start at a multiple of 4, it computes each block once.
FS_DEVICE f32 random(u64 seed, u64 counter) {
  u32 words[4] = {static_cast<u32>(counter >> 2), static_cast<u32>(counter >> 34), 0, 0};
#pragma unroll
  for (u32 round = 0; round < 10; ++round) {
    const u64 low = u64{0xd2511f53} * words[0];
    const u64 high = u64{0xcd9e8d57} * words[2];
    words[0] = (high >> 32) ^ words[1] ^ (static_cast<u32>(seed) + round * 0x9e3779b9);
    words[1] = static_cast<u32>(high);
    words[2] = (low >> 32) ^ words[3] ^ (static_cast<u32>(seed >> 32) + round * 0xbb67ae85);
    words[3] = static_cast<u32>(low);
  }
  const u32 even = (counter & 2) != 0 ? words[2] : words[0];
  const u32 odd = (counter & 2) != 0 ? words[3] : words[1];
  const u32 word = (counter & 1) != 0 ? odd : even;
  return bit_cast<f32>(word >> 9 | 0x3f800000) - (1 - 0x1p-24F);
}

}  // namespace fs
