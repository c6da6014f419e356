#pragma once

#include "steps/select/network.h"
#include "steps/select/ranks.h"

// A small k of a short row, which a few lanes of a wave hold. It needs no LDS, and its work does
// not depend on the data.

namespace fs {

/// A lane fetches all of another's elements for each rank that it has. Up to so many are quicker
/// than a second trip to memory.
constexpr int kMostShuffled = 16;

/// values[number], with one test for each bit of the number.
template <int kCount, class T>
FS_DEVICE T pick_by_bits(const T* values, u32 number) {
  if constexpr (kCount == 1) {
    return values[0];
  } else {
    constexpr int kLower = ceil_power_of_two(kCount) / 2;
    const T lower = pick_by_bits<kLower>(values, number);
    const T upper = pick_by_bits<kCount - kLower>(values + kLower, number);
    return state_if((number & kLower) != 0, upper, lower);
  }
}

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
    constexpr int kCount = G::kTailLoads * G::kDepth;
    Word theirs[kCount];
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      auto& own = vectors.pieces[i / G::kDepth];
      const Word given = own.present ? bit_cast<BitsOf<T>>(input_of(own.loaded)[i % G::kDepth]) : 0;
      theirs[i] =
          with_each_word(given, [&](u32 word) FS_INLINE { return unpinned_from_lane(word, lane); });
    }
    // One pin for all, as each would wait for its own move.
    const Word bits = with_each_word(pick_by_bits<kCount>(theirs, wanted),
                                     [](u32 word) FS_INLINE { return pin(word); });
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
  using C = Contenders<R>;
  typename C::Value contenders[kInVectors + G::kSingles];
#pragma unroll
  for (int i = 0; i < G::kTailLoads; ++i) {
    score_piece<C>(ranking, geometry, R::kLastPass > R::kLevels ? rows + i : held.group.rows,
                   held.vectors.pieces[i], contenders + i * G::kDepth);
  }
  score_pieces<C, G::kSingles>(ranking, geometry, held.group, held.singles.pieces,
                               contenders + kInVectors);
  using List = TeamList<R, kBits>;
  const List list(lane.along, contenders);
  Ranks<R, List::kSlots, 1> ranks{list.first_rank(), {}};
#pragma unroll
  for (int i = 0; i < List::kSlots; ++i) {
    ranks.entries[i] = ranks.first + i < R::kRanks ? list.entry(i) : 0;
  }
  const auto sum = [](const auto* terms) FS_INLINE { return List::sum(terms); };
  const auto element_of = [&](typename Entries<R>::Entry entry) FS_INLINE {
    if constexpr (kInVectors * List::kSlots <= kMostShuffled && G::kSingles == 0) {
      return shuffled_element<kBits>(ranking, geometry, held.group, held.vectors,
                                     Entries<R>::index_of(entry));
    } else {
      return reloaded_element(ranking, geometry, held.group, entry);
    }
  };
  ranks.store(ranking, geometry, held.group, held.group.is_live(), sum, element_of);
}

}  // namespace fs
