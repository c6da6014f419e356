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

/// Deals the team's k greatest entries to its lanes in turn. With kInOrder, each lane's elements
/// come after those of the lanes below it.
template <u32 kBits, int kCount, bool kInOrder, class R, class Entry>
FS_DEVICE void take_greatest(Entry* entries, Ranks<R, 1U << kBits>& ranks) {
  constexpr u32 kLanes = 1U << kBits;
  // The key of an f32 is one word, and never 0 as that of no element is.
  constexpr bool kLowestWins = kInOrder && kSame<typename R::Score, f32>;
  sort_in_lane<kCount>(entries);
#pragma unroll
  for (u32 rank = 0; rank < R::kRanks; ++rank) {
    bool leads = false;
    constexpr int kWords = Entries<R>::kWords;
    const Entry greatest = kBits == kWaveBits
                               ? greatest_in_wave<kWords, kLowestWins>(entries[0], leads)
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

/// The element with that index, from inputs that its lane passes on. Costly maps then run once for
/// each rank. All lanes must call this together.
template <u32 kBits, Ranking R, class P, class G, class Vectors>
FS_DEVICE auto shuffled_element(const R& ranking, const G& geometry, const Group<P, G>& group,
                                Vectors& vectors, u32 index) {
  const u32 vector = index / G::kDepth;
  const u32 lane = thread_id() % kWaveSize >> kBits << kBits | vector % (1U << kBits);
  const u32 wanted = (vector >> kBits) * G::kDepth + index % G::kDepth;
  Piece<P, G, 1> piece{element_place(geometry, group.origin, index), true};
  ranking.for_each_gathered([&](auto input_of) FS_INLINE {
    using T = decltype(input_of(piece.loaded)[0]);
    using Word = typename UnsignedOfSize<sizeof(T) == 8 ? 8 : 4>::Type;
    Word bits = 0;
#pragma unroll
    for (u32 i = 0; i < G::kTailLoads * G::kDepth; ++i) {
      auto& own = vectors.pieces[i / G::kDepth];
      const Word given = own.present ? bit_cast<BitsOf<T>>(input_of(own.loaded)[i % G::kDepth]) : 0;
      const Word theirs =
          with_each_word(given, [&](u32 word) FS_INLINE { return from_lane(word, lane); });
      bits = i == wanted ? theirs : bits;
    }
    const T element = bit_cast<T>(static_cast<BitsOf<T>>(bits));
    input_of(piece.loaded).assign(&element);
  });
  return last_element<0, P>(ranking, geometry, group, piece);
}

/// `held` has the row's `group`, `vectors` and `singles`. With windows, `rows` has the Row of each
/// of the vectors.
template <Ranking R, SelectGeometry G, class Held>
FS_DEVICE void rank_in_team(const R& ranking, const G& geometry, const Lane<G>& lane, Held& held,
                            const typename R::Row* rows = nullptr) {
  constexpr u32 kBits = decltype(G::along_bits)::kMax;
  static_assert(kBits == decltype(G::along_bits)::kMin && G::kMaxTeamEnd <= kWaveBits);
  constexpr int kInVectors = G::kTailLoads * G::kDepth;
  typename Entries<R>::Entry entries[kInVectors + G::kSingles];
#pragma unroll
  for (int i = 0; i < G::kTailLoads; ++i) {
    Entries<R>::of_piece(ranking, geometry, R::kPass > R::kLevels ? rows + i : held.group.rows,
                         held.vectors.pieces[i], entries + i * G::kDepth);
  }
  Entries<R>::template of_pieces<G::kSingles>(ranking, geometry, held.group, held.singles.pieces,
                                              entries + kInVectors);
  Ranks<R, 1U << kBits> ranks{lane.along, {}};
  take_greatest<kBits, kInVectors + G::kSingles, G::kTailLoads == 1 && G::kSingles == 0>(entries,
                                                                                         ranks);
  const auto sum = []<class T, int kSlots>(T(&terms)[kSlots]) FS_INLINE {
    // Lanes past the last rank have nothing to add.
    constexpr u32 kRankBits = __builtin_ctz(ceil_power_of_two(R::kRanks));
#pragma unroll
    for (T& term : terms) term = sum_in_team(term, kRankBits < kBits ? kRankBits : kBits);
    return sum_in_lane<kSlots>(terms);
  };
  const auto element_of = [&](typename Entries<R>::Entry entry) FS_INLINE {
    if constexpr (kInVectors <= kMostShuffled && G::kSingles == 0) {
      return shuffled_element<kBits>(ranking, geometry, held.group, held.vectors,
                                     Entries<R>::index_of(entry));
    } else {
      return reloaded_element(ranking, geometry, held.group, entry);
    }
  };
  ranks.store(ranking, geometry, held.group, held.group.is_live(), sum, element_of);
}

}  // namespace fs
