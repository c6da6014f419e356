#pragma once

#include "steps/share.h"

// Steps after which every lane of a team has the result. A team is 2^bits neighbours in one wave,
// and all lanes of the wave must be active.

namespace fs {

/// Calls step<kBit>() for each bit below `bits`, from the lowest.
template <u32 kBit = 0, class Step>
FS_DEVICE void for_each_lane_bit(u32 bits, Step step) {
  if constexpr (kBit < kWaveBits) {
    if (kBit >= bits) return;
    step.template operator()<kBit>();
    for_each_lane_bit<kBit + 1>(bits, step);
  }
}

/// The greatest of a team's numbers, which have kWords words. `leads` tells if it is this lane's.
template <int kWords, class Number>
FS_DEVICE Number greatest_in_team(Number own, u32 bits, bool& leads) {
  Number greatest = 0;
  leads = true;
#pragma unroll
  for (int i = kWords - 1; i >= 0; --i) {
    const auto word = static_cast<u32>(own >> 32 * i);
    u32 top = leads ? word : 0;
    for_each_lane_bit(bits, [&]<u32 kBit>() FS_INLINE { top = greater_of_halves<kBit>(top); });
    leads = leads && word == top;
    greatest |= Number{top} << 32 * i;
  }
  return greatest;
}

/// The same for a whole wave. The first word nearly always decides, and the others are then read
/// from the one lane that has it.
template <int kWords, class Number>
FS_DEVICE Number greatest_in_wave(Number own, bool& leads) {
  const auto word = static_cast<u32>(own >> 32 * (kWords - 1));
  u32 top = word;
  for_each_lane_bit(kWaveBits, [&]<u32 kBit>() FS_INLINE {
    top = kBit < 4 ? greater_of_halves<kBit % 4>(top) : max(top, from_lower_lane<kBit, true>(top));
  });
  top = from_last_lane(top);
  leads = word == top;
  const auto leaders = lanes_where(leads);
  if (__builtin_expect(__builtin_popcountll(leaders) != 1, false)) {
    return greatest_in_team<kWords>(own, kWaveBits, leads);
  }
  const u32 leader = bit_width(leaders) - 1;
  Number greatest = Number{top} << 32 * (kWords - 1);
#pragma unroll
  for (int i = 0; i + 1 < kWords; ++i) {
    greatest |= Number{read_lane(static_cast<u32>(own >> 32 * i), leader)} << 32 * i;
  }
  return greatest;
}

// These two add up neighbours first, as one balanced tree however the values lie in lanes.

template <class T>
FS_DEVICE T sum_in_team(T value, u32 bits) {
  for_each_lane_bit(bits, [&]<u32 kBit>() FS_INLINE {
    const auto across = [](u32 word) FS_INLINE { return from_other_half<kBit>(word); };
    value = add(value, with_each_word(value, across));
  });
  return value;
}

constexpr int ceil_power_of_two(int value) {
  return value <= 1 ? 1 : 2 * ceil_power_of_two((value + 1) / 2);
}

template <int kCount, class T>
FS_DEVICE T sum_in_lane(const T* values) {
  if constexpr (kCount == 1) {
    return values[0];
  } else {
    constexpr int kLeft = ceil_power_of_two(kCount) / 2;
    return add(sum_in_lane<kLeft>(values), sum_in_lane<kCount - kLeft>(values + kLeft));
  }
}

}  // namespace fs
