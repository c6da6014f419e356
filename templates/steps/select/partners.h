#pragma once

#include "ranking.h"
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

/// The greatest of a team's numbers, which have kWords words.
template <int kWords, class Number>
FS_DEVICE Number greatest_in_team(Number own, u32 bits) {
  Number greatest = 0;
  bool leads = true;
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

/// As sum_in_lane(), so the tree is the same however the values lie in lanes.
template <class T>
FS_DEVICE T sum_in_team(T value, u32 bits) {
  for_each_lane_bit(bits, [&]<u32 kBit>() FS_INLINE {
    if constexpr (sizeof(T) == 4) {
      // The move and the addition are one instruction.
      const T other = bit_cast<T>(unpinned_from_other_half<kBit>(bit_cast<u32>(value)));
      value = bit_cast<T>(pin(bit_cast<u32>(add(value, other))));
    } else {
      const auto across = [](u32 word) FS_INLINE { return from_other_half<kBit>(word); };
      value = add(value, with_each_word(value, across));
    }
  });
  return value;
}

/// The total of the lanes above this one, in a team of integers. A team of several waves needs
/// `wave_totals` in LDS, and has a barrier: the whole workgroup must then call this together.
template <class T, class G>
FS_DEVICE T sum_of_later_lanes(T value, const G& geometry, T* wave_totals) {
  const u32 lane = thread_id() % kWaveSize;
  T later = 0;
  for_each_lane_bit(geometry.along_bits, [&]<u32 kBit>() FS_INLINE {
    const T other =
        with_each_word(value, [](u32 word) FS_INLINE { return from_other_half<kBit>(word); });
    later += (lane >> kBit & 1) == 0 ? other : 0;
    value += other;
  });
  if constexpr (G::kMaxTeamEnd > kWaveBits) {
    if (geometry.along_bits <= kWaveBits) return later;
    const u32 wave = uniform(thread_id()) >> kWaveBits;
    if (lane == 0) wave_totals[wave] = value;
    barrier();
    const u32 share_bits = geometry.along_bits - kWaveBits;
    const u32 others = (1U << share_bits) - 1;
    const u32 other = (wave & ~others) | (lane & others);
    later += sum_in_team<T>(other > wave ? wave_totals[other] : 0, share_bits);
  }
  return later;
}

}  // namespace fs
