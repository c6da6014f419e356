#pragma once

#include "steps/select/entries.h"
#include "steps/select/memory.h"
#include "steps/select/partners.h"

// How a workgroup finds the k greatest of any number of entries. It lists in LDS those that reach a
// floor. When they no longer fit, a radix select finds the k-th greatest, which is the new floor.
// Atomics only count, and choose places in a list that is sorted in the end, so their order cannot
// show in a result.

namespace fs {

/// The digit of the `wanted`-th greatest entry that a histogram has counted.
struct Boundary {
  u32 digit;
  u32 wanted;  ///< How many with that digit are among the greatest.
  bool wants_all;

  /// Each wave works it out for itself, which saves a barrier.
  static FS_DEVICE Boundary find(const u32* histogram, u32 wanted) {
    constexpr u32 kPerLane = kDigits / kWaveSize;
    const u32 lane = thread_id() % kWaveSize;
    u32 counts[kPerLane];
#pragma unroll
    for (u32 i = 0; i < kPerLane; ++i) counts[i] = histogram[lane * kPerLane + i];
    u32 total = sum_in_lane<kPerLane>(counts);
    u32 above = 0;
    for_each_lane_bit(kWaveBits, [&]<u32 kBit>() FS_INLINE {
      const u32 other = from_other_half<kBit>(total);
      above += (lane >> kBit & 1) == 0 ? other : 0;
      total += other;
    });
    const auto reached = lanes_where(above < wanted);
    const u32 owner = bit_width(reached & -reached) - 1;
    u32 digit = 0;
    u32 before = 0;
    u32 size = 0;
#pragma unroll
    for (int i = kPerLane - 1; i >= 0; --i) {
      const bool goes_on = above < wanted;
      digit = goes_on ? i : digit;
      before = goes_on ? above : before;
      size = goes_on ? counts[i] : size;
      above += counts[i];
    }
    const u32 rest = wanted - read_lane(before, owner);
    return {owner * kPerLane + read_lane(digit, owner), rest, read_lane(size, owner) == rest};
  }
};

/// The whole workgroup must call each member together.
template <Ranking R, u32 kBlock, class P>
class Shortlist {
 public:
  using Entry = typename Entries<R>::Entry;

  /// A barrier must have followed the board's last use.
  FS_DEVICE explicit Shortlist(Board<P>& board) : board_(board) { clear(); }

  FS_DEVICE u32 size() const { return size_; }
  FS_DEVICE Entry operator[](u32 place) const {
    return Entries<R>::read(board_.entry_words, place);
  }

  /// Empties the list. From now on it takes every entry whose key reaches the floor's.
  FS_DEVICE void clear() {
    if (thread_ == 0) board_.count = 0;
    size_ = 0;
    floor_ = floor_ >> 32 << 32 | 1;
    barrier();
  }

  template <int kCount>
  FS_DEVICE void offer(Entry (&fresh)[kCount]) {
    const u32 place = claim(fresh);
    barrier();
    const u32 total = uniform(board_.count);
    if (total > kCapacity) return keep_greatest(fresh);
    put(fresh, place);
    size_ = total;
  }

  /// Leaves no more than k.
  FS_DEVICE void trim() {
    Entry none[1] = {};
    if (size_ > R::kRanks) keep_greatest(none);
  }

  /// Puts the k greatest first, in order.
  FS_DEVICE void sort() {
    if constexpr (R::kRanks <= kMostCountedRanks) {
      sort_by_counting();
    } else {
      trim();
      sort_by_exchanges();
    }
  }

 private:
  static constexpr u32 kCapacity = shortlist_capacity(R::kRanks);
  static constexpr int kListedPerLane = (kCapacity + kBlock - 1) / kBlock;

  FS_DEVICE void set(u32 place, Entry entry) const {
    Entries<R>::write(board_.entry_words, place, entry);
  }

  /// Clears the entries below the floor, and returns the first of as many places as are left.
  template <int kCount>
  FS_DEVICE u32 claim(Entry (&own)[kCount]) const {
    u32 left = 0;
#pragma unroll
    for (Entry& entry : own) {
      const bool stays = entry >= floor_;
      entry = stays ? entry : 0;
      left += stays ? 1 : 0;
    }
    // LLVM would turn an atomic on an address that all lanes share into a loop over the lanes.
    return left == 0 ? 0 : add_to_shared(&board_.count + opaque(0U), left);
  }

  template <int kCount>
  FS_DEVICE void put(const Entry (&own)[kCount], u32 place) const {
#pragma unroll
    for (const Entry& entry : own) {
      if (entry != 0) set(place++, entry);
    }
    barrier();
  }

  FS_DEVICE Entry listed(int i) const {
    const u32 place = i * kBlock + thread_;
    return place < size_ ? (*this)[place] : 0;
  }

  FS_DEVICE void clear_histogram(u32 turn) const {
#pragma unroll
    for (u32 first = 0; first < kDigits; first += kBlock) {
      if (first + thread_ < kDigits) board_.histograms[turn][first + thread_] = 0;
    }
  }

  /// The list and the fresh entries must be more than k together.
  template <int kCount>
  FS_DEVICE void keep_greatest(const Entry (&fresh)[kCount]) {
    Entry own[kCount + kListedPerLane];
#pragma unroll
    for (int i = 0; i < kCount + kListedPerLane; ++i) {
      own[i] = i < kCount ? fresh[i] : listed(i - kCount);
    }
    clear_histogram(0);
    barrier();
    if (thread_ == 0) board_.count = 0;
    floor_ = max(floor_, least_of_greatest(own));
    put(own, claim(own));
    size_ = R::kRanks;
  }

  /// A number that just k entries reach. Entries differ, so the last digit settles it at the
  /// latest.
  template <int kCount>
  FS_DEVICE Entry least_of_greatest(const Entry (&own)[kCount]) const {
    Entry least = 0;
    Boundary boundary{0, R::kRanks, false};
    u32 shift = 32 * Entries<R>::kWords;
    u32 turn = 0;
#pragma unroll 1
    do {
      shift -= kDigitBits;
      u32* const histogram = board_.histograms[turn];
      turn = turn == 2 ? 0 : turn + 1;
      clear_histogram(turn);
#pragma unroll
      for (const Entry& entry : own) {
        const Entry digit = (entry - least) >> shift;
        if (entry != 0 && digit < kDigits) add_to_shared(histogram + static_cast<u32>(digit), 1U);
      }
      barrier();
      boundary = Boundary::find(histogram, boundary.wanted);
      least |= Entry{boundary.digit} << shift;
    } while (!boundary.wants_all);
    return least;
  }

  FS_DEVICE void sort_by_counting() const {
    Entry own[kListedPerLane];
    u32 ranks[kListedPerLane] = {};
#pragma unroll
    for (int i = 0; i < kListedPerLane; ++i) {
      own[i] = listed(i);
      if (own[i] == 0) continue;
#pragma unroll 8
      for (u32 other = 0; other < size_; ++other) ranks[i] += (*this)[other] > own[i] ? 1 : 0;
    }
    barrier();
#pragma unroll
    for (int i = 0; i < kListedPerLane; ++i) {
      if (own[i] != 0) set(ranks[i], own[i]);
    }
    barrier();
  }

  /// A bitonic sort. A mask or a segment may have left far fewer than k.
  FS_DEVICE void sort_by_exchanges() const {
    constexpr u32 kMost = ceil_power_of_two(R::kRanks);
    const u32 sorted = R::kHasVacancies ? 1U << bit_width(max(size_, 2U) - 1) : kMost;
#pragma unroll 1
    for (u32 place = size_ + thread_; place < sorted; place += kBlock) set(place, 0);
    barrier();
#pragma unroll 1
    for (u32 run = 2; run <= sorted; run *= 2) {
#pragma unroll 1
      for (u32 distance = run / 2; distance > 0; distance /= 2) {
#pragma unroll
        for (u32 first = 0; first < kMost / 2; first += kBlock) {
          const u32 pair = first + thread_;
          if (pair < sorted / 2) exchange(2 * pair - (pair & (distance - 1)), distance, run);
        }
        barrier();
      }
    }
  }

  /// Runs fall and rise by turns.
  FS_DEVICE void exchange(u32 place, u32 distance, u32 run) const {
    const Entry first = (*this)[place];
    const Entry second = (*this)[place + distance];
    if ((first < second) != ((place & run) == 0)) return;
    set(place, second);
    set(place + distance, first);
  }

  Board<P>& board_;
  u32 thread_ = thread_id() & (kBlock - 1);
  Entry floor_ = 1;
  u32 size_ = 0;
};

}  // namespace fs
