#pragma once

#include "constants.h"
#include "ranking.h"

// A function's searches and rankings run one after another, so they share one block of LDS.

namespace fs {

constexpr int kDigitBits = 8;
constexpr u32 kDigits = 1U << kDigitBits;
/// Up to this k, counting the greater entries is a quicker sort than exchanging them.
constexpr int kMostCountedRanks = 64;

/// The largest lists have no room to spare.
constexpr int shortlist_capacity(int ranks) {
  const int sorted = ceil_power_of_two(ranks < kMostCountedRanks ? kMostCountedRanks : ranks);
  return sorted > kMostRoomyRanks ? sorted : 2 * sorted;
}

/// What the rankings of a workgroup keep there.
template <class P>
struct Board {
  static constexpr int kCapacity = shortlist_capacity(P::kMostRanks);

  alignas(16) u32 entry_words[kCapacity * (P::kMostScoreBytes / 4 + 1)];
  /// One is counted into while the next is cleared and the last still read, so a digit takes one
  /// barrier.
  alignas(16) u32 histograms[3][kDigits];
  u64 sums[P::kMostRanks / 32 + 1];  ///< One for each wave's worth of ranks.
  /// The best blocks of a long row.
  typename UnsignedOfSize<(P::kMostRanks > kMostRoomyRanks) ? 2 : 4>::Type
      chosen[P::kMostRanks + 1];
  u32 count;
};

/// Of the bins or the candidates that each lane has in a search.
constexpr u32 own_bin_bits(u32 block) { return block > 512 ? 1 : 2; }

template <class T>
FS_DEVICE T& shared_object() {
  // NOLINTNEXTLINE(bugprone-dynamic-static-initializers): LDS is never initialised.
  FS_SHARED T object;
  return object;
}

template <u32 kCount>
struct alignas(16) SharedWords {
  u32 words[kCount];
};

template <class P, u32 kBlock>
FS_DEVICE u32* shared_words() {
  constexpr u32 kForSearches = kBlock * P::kCandidateBytes << own_bin_bits(kBlock);
  constexpr u32 kForRankings = P::kMostRanks > 0 ? sizeof(Board<P>) : 0;
  constexpr u32 kBytes = kForSearches > kForRankings ? kForSearches : kForRankings;
  return shared_object<SharedWords<kBytes / 4>>().words;
}

}  // namespace fs
