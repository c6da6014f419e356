#pragma once

#include "steps/select/contenders.h"
#include "steps/select/partners.h"

// The greatest few of a team's contenders, in order, by steps that do not depend on the data.
//
// Each lane sorts its own into a list. Neighbouring lists then merge, until one is left. Against
// the other in reverse, the greater of each pair are the better half of both, and first fall and
// then rise, so a bitonic merge sorts them. The merged list lies in the lanes of both, with half as
// many in each. Once a lane has only one, further lanes hold copies.

namespace fs {

/// The pairs that Batcher's merge exchange compares, in order.
template <int kCount>
struct SortingNetwork {
  int size = 0;
  int first[kCount * kCount] = {};
  int second[kCount * kCount] = {};

  constexpr SortingNetwork() {
    const int half = ceil_power_of_two(kCount) / 2;
    for (int bit = half; bit > 0; bit /= 2) {
      add_pairs(bit, bit, 0);
      for (int span = half; span > bit; span /= 2) add_pairs(span - bit, bit, bit);
    }
  }

  constexpr void add_pairs(int distance, int bit, int wanted) {
    for (int i = 0; i + distance < kCount; ++i) {
      if ((i & bit) != wanted) continue;
      first[size] = i;
      second[size++] = i + distance;
    }
  }
};

/// Greatest first. The compiler drops the exchanges that only order values which are never read.
template <class C, int kCount, int kPair = 0>
FS_DEVICE void sort_in_lane(typename C::Value* values) {
  constexpr SortingNetwork<kCount> kNetwork;
  if constexpr (kPair < kNetwork.size) {
    constexpr int kFirst = kNetwork.first[kPair];
    constexpr int kSecond = kNetwork.second[kPair];
    C::order(values[kFirst], values[kSecond]);
    sort_in_lane<C, kCount, kPair + 1>(values);
  }
}

/// The list of a ranking's best elements, in a team of 2^kBits lanes.
template <Ranking R, u32 kBits>
class TeamList {
  using C = Contenders<R>;
  using Value = typename C::Value;
  static constexpr u32 kLength = ceil_power_of_two(R::kRanks);
  /// So many of the lowest bits of a lane's number are the highest of its ranks, in reverse.
  static constexpr u32 kSpreadBits = __builtin_ctz(kLength | 1U << kBits);

 public:
  /// How many neighbouring ranks a lane has.
  static constexpr int kSlots = kLength >> kSpreadBits;

  /// All lanes of the wave must call this together, each with kCount contenders.
  template <int kCount>
  FS_DEVICE TeamList(u32 lane, Value (&contenders)[kCount]) : lane_(lane) {
    sort_in_lane<C, kCount>(contenders);
#pragma unroll
    for (int i = 0; i < kLength; ++i) values_[i] = i < kCount ? contenders[i] : C::none();
    merge<0, kLength, kCount>();
  }

  /// Past the list's end, in a lane that has a copy.
  FS_DEVICE u32 first_rank() const {
    u32 rank = lane_ >> kSpreadBits;
#pragma unroll
    for (u32 bit = 0; bit < kSpreadBits; ++bit) rank = rank << 1 | (lane_ >> bit & 1);
    return rank * kSlots;
  }

  FS_DEVICE auto entry(int slot) const { return C::entry_of(values_[slot]); }

  /// As sum_in_lane() of a term for each rank.
  template <u32 kBit = 0, class T>
  static FS_DEVICE T sum(const T* terms) {
    if constexpr (kBit == kSpreadBits) {
      return sum_in_lane<kSlots>(terms);
    } else {
      const T half = sum<kBit + 1>(terms);
      return add(half, of_flipped_lane<1U << kBit>(half));
    }
  }

 private:
  /// Merges the lists that lie in 2^kBit lanes each. A lane has kOwn values of its list, of which
  /// those from kFilled on are none.
  template <u32 kBit, int kOwn, int kFilled>
  FS_DEVICE void merge() {
    if constexpr (kBit < kBits) {
      constexpr int kKept = (kOwn + 1) / 2;
#pragma unroll
      for (int i = 0; i < kKept; ++i) {
        if (kOwn - 1 - i >= kFilled) continue;
        values_[i] = C::template greater<(2U << kBit) - 1>(values_[i], values_[kOwn - 1 - i]);
      }
      for_each_lane_bit(kBit < kSpreadBits ? kBit + 1 : kSpreadBits, [&]<u32 kStep>() FS_INLINE {
        // The upper lanes' half of the list is in reverse.
        if constexpr (kStep <= kBit) share<kStep, kKept, kStep == kBit>();
      });
      sort_bitonic<kKept>();
      merge<kBit + 1, kKept, 2 * kFilled>();
    }
  }

  /// Of each pair of values in lanes that differ in kBit, the lower lane gets the greater.
  template <u32 kBit, int kOwn, bool kReverses>
  FS_DEVICE void share() {
    Value shared[kOwn];
#pragma unroll
    for (int i = 0; i < kOwn; ++i) {
      shared[i] = C::template share<1U << kBit>(values_[i], values_[kReverses ? kOwn - 1 - i : i],
                                                lane_ >> kBit & 1);
    }
#pragma unroll
    for (int i = 0; i < kOwn; ++i) values_[i] = shared[i];
  }

  template <int kOwn>
  FS_DEVICE void sort_bitonic() {
#pragma unroll
    for (int distance = kOwn / 2; distance > 0; distance /= 2) {
#pragma unroll
      for (int i = 0; i < kOwn; ++i) {
        if ((i & distance) == 0) C::order(values_[i], values_[i + distance]);
      }
    }
  }

  u32 lane_;
  Value values_[kLength];
};

}  // namespace fs
