#pragma once

#include "steps/select/partners.h"
#include "steps/select/ranks.h"

// A small k of a short row, which a few lanes of a wave hold. Each lane sorts its own entries, and
// the team then takes the greatest of their first ones, k times. It needs no LDS, and its work does
// not depend on the data.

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

/// Greatest first. The compiler drops the exchanges that only order entries which are never read.
template <int kCount, int kPair = 0, class Entry>
FS_DEVICE void sort_in_lane(Entry* entries) {
  constexpr SortingNetwork<kCount> kNetwork;
  if constexpr (kPair < kNetwork.size) {
    constexpr int kFirst = kNetwork.first[kPair];
    constexpr int kSecond = kNetwork.second[kPair];
    auto first = bit_cast<WordsOf<Entry>>(entries[kFirst]);
    auto second = bit_cast<WordsOf<Entry>>(entries[kSecond]);
    // Word by word, or LLVM makes a minimum and a maximum of it, and compares for each.
    const bool swaps = entries[kFirst] < entries[kSecond];
#pragma unroll
    for (u32 i = 0; i < sizeof(Entry) / 4; ++i) {
      const u32 word = first.word[i];
      first.word[i] = swaps ? second.word[i] : word;
      second.word[i] = swaps ? word : second.word[i];
    }
    entries[kFirst] = bit_cast<Entry>(first);
    entries[kSecond] = bit_cast<Entry>(second);
    sort_in_lane<kCount, kPair + 1>(entries);
  }
}

/// Deals the team's k greatest entries to its lanes in turn.
template <u32 kBits, int kCount, class R, class Entry>
FS_DEVICE void take_greatest(Entry* entries, Ranks<R, 1U << kBits>& ranks) {
  constexpr u32 kLanes = 1U << kBits;
  sort_in_lane<kCount>(entries);
#pragma unroll
  for (u32 rank = 0; rank < R::kRanks; ++rank) {
    bool leads = false;
    constexpr int kWords = Entries<R>::kWords;
    const Entry greatest = kBits == kWaveBits ? greatest_in_wave<kWords>(entries[0], leads)
                                              : greatest_in_team<kWords>(entries[0], kBits, leads);
    Entry& slot = ranks.entries[rank / kLanes];
    slot = ranks.first == rank % kLanes ? greatest : slot;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const Entry next = i + 1 < kCount ? entries[i + 1] : 0;
      entries[i] = leads ? next : entries[i];
    }
  }
}

/// Up to so many elements a lane, fetching one from its lane is quicker than loading it again.
constexpr int kMostShuffled = 8;

/// The output's value for the element with that index. All lanes must call this together.
template <u32 kBits, class O, class G, class Held>
FS_DEVICE auto shuffled_value(const O& output, const G& geometry, Held& held, u32 index) {
  const u32 vector = index / G::kDepth;
  const u32 lane = thread_id() % kWaveSize >> kBits << kBits | vector % (1U << kBits);
  const u32 wanted = (vector >> kBits) * G::kDepth + index % G::kDepth;
  typename O::Acc value = 0;
#pragma unroll
  for (u32 i = 0; i < G::kTailLoads * G::kDepth; ++i) {
    auto& piece = held.vectors.pieces[i / G::kDepth];
    typename O::Acc own = 0;
    if (piece.present) {
      own = output.value(
          piece.template element<O::kLevels>(output, geometry, held.group.rows, 0, i % G::kDepth),
          0, 0);
    }
    const auto theirs =
        with_each_word(own, [&](u32 word) FS_INLINE { return from_lane(word, lane); });
    value = i == wanted ? theirs : value;
  }
  return value;
}

/// `held` has the row's `vectors` and `singles`.
template <Ranking R, SelectGeometry G, class Held>
FS_DEVICE void rank_in_team(const R& ranking, const G& geometry, const Lane<G>& lane, Held& held) {
  constexpr u32 kBits = decltype(G::along_bits)::kMax;
  static_assert(kBits == decltype(G::along_bits)::kMin && G::kMaxTeamEnd <= kWaveBits);
  constexpr int kInVectors = G::kTailLoads * G::kDepth;
  typename Entries<R>::Entry entries[kInVectors + G::kSingles];
  Entries<R>::template of_pieces<G::kTailLoads>(ranking, geometry, held.group, held.vectors.pieces,
                                                entries);
  Entries<R>::template of_pieces<G::kSingles>(ranking, geometry, held.group, held.singles.pieces,
                                              entries + kInVectors);
  Ranks<R, 1U << kBits> ranks{lane.along, {}};
  take_greatest<kBits, kInVectors + G::kSingles>(entries, ranks);
  const auto sum = []<class T, int kSlots>(T(&terms)[kSlots]) FS_INLINE {
    // Lanes past the last rank have nothing to add.
    constexpr u32 kRankBits = __builtin_ctz(ceil_power_of_two(R::kRanks));
#pragma unroll
    for (T& term : terms) term = sum_in_team(term, kRankBits < kBits ? kRankBits : kBits);
    return sum_in_lane<kSlots>(terms);
  };
  if constexpr (kInVectors <= kMostShuffled && G::kSingles == 0) {
    const auto gather = [&]<class O>(const O& output, int slot) FS_INLINE {
      return shuffled_value<kBits>(output, geometry, held,
                                   Entries<R>::index_of(ranks.entries[slot]));
    };
    ranks.store(ranking, geometry, held.group, held.group.is_live(), sum, gather);
  } else {
    ranks.store(ranking, geometry, held.group, held.group.is_live(), sum);
  }
}

}  // namespace fs
