#pragma once

#include "geometry.h"
#include "rare.h"

// How a workgroup's lanes share their work, and how they combine their states.
//
// A thread's number is three bit fields. From the lowest:
//   low    picks neighbouring columns (G::low_bits);
//   along  shares the elements of one output (G::along_bits); these lanes are a team;
//   high   picks other rows, or further columns.
// Teams combine as a balanced tree of neighbours, lower lanes on the left, whatever the wave size.

namespace fs {

constexpr u32 kWaveSize = 1U << kWaveBits;

template <HasTeams G>
struct Lane {
  static constexpr u32 kMinTeamEnd = decltype(G::low_bits)::kMin + decltype(G::along_bits)::kMin;

  u32 low;
  u32 along;
  u32 high;
  u32 highs;  ///< How many values `high` takes.

  FS_DEVICE explicit Lane(const G& geometry) {
    const u32 thread = thread_id() & (G::kBlock - 1);
    const u32 team_end = geometry.low_bits + geometry.along_bits;
    low = thread & ((1U << geometry.low_bits) - 1);
    along = thread >> geometry.low_bits & ((1U << geometry.along_bits) - 1);
    high = G::kOneTeam ? 0 : thread >> team_end;
    highs = G::kOneTeam ? 1 : G::kBlock >> team_end;
    if constexpr (G::kOneTeam) along = thread;
    if constexpr (kMinTeamEnd >= kWaveBits && G::kBlock >> kMinTeamEnd > 1) high = uniform(high);
  }
};

template <class State, class Move>
FS_DEVICE State with_each_word(State state, Move move) {
  auto words = bit_cast<WordsOf<State>>(state);
#pragma unroll
  for (u32& word : words.word) word = move(word);
  return bit_cast<State>(words);
}

/// A choice with no branch.
template <class State>
FS_DEVICE State state_if(bool condition, State a, State b) {
  auto words = bit_cast<WordsOf<State>>(a);
  const auto others = bit_cast<WordsOf<State>>(b);
#pragma unroll
  for (u32 i = 0; i < sizeof(State) / 4; ++i)
    words.word[i] = choose(condition, words.word[i], others.word[i]);
  return bit_cast<State>(words);
}

/// R::kMergesByWord says that a merge of states without scales is one commutative operation on each
/// value. It and the move from another lane are one instruction, if what is pinned is their result.
template <class R>
constexpr bool kIsMergedByWord = requires { requires R::kMergesByWord; };
template <class R, class G>
constexpr bool kFusesMoves = decltype(G::low_bits)::kMax == 0 && kIsMergedByWord<R>;

/// With such moves, all lanes of a team of up to so many bits get its total.
constexpr u32 kMostExchangedBits = kWaveBits == 5 ? 5 : 4;

/// Leaves each team's states, as far as the team lies in this wave, in its last lane there.
template <int kCount, bool kScaled, u32 kBit = 0, class R, class G>
FS_DEVICE void combine_lanes(const R& reduction, const G& geometry, typename R::State* states) {
  using State = typename R::State;
  using Low = decltype(G::low_bits);
  using Words = WordsOf<State>;
  if constexpr (kBit < kWaveBits && kBit < G::kMaxTeamEnd) {
    if constexpr (kBit >= Low::kMin) {
      constexpr bool kAlways =
          kBit >= Low::kMax && kBit < Low::kMin + decltype(G::along_bits)::kMin;
      const u32 team_bits = ((1U << geometry.along_bits) - 1) << geometry.low_bits;
      if (kAlways || (Low::kMax == 0 ? kBit < geometry.along_bits : (team_bits >> kBit & 1) != 0)) {
        constexpr bool kFuses = !kScaled && kFusesMoves<R, G>;
        // All moves come first: DPP must wait two instructions for a value just computed.
        Words lower[kCount];
#pragma unroll
        for (int i = 0; i < kCount; ++i) {
          auto own = lower[i] = bit_cast<Words>(states[i]);
#pragma unroll
          for (u32 w = 0; w < sizeof(State) / 4; ++w) {
            u32& word = own.word[w];
            if ((!kScaled && is_scale<R>(w)) || FS_IS_CONSTANT(word)) continue;
            lower[i].word[w] = !kFuses ? from_lower_lane<kBit, Low::kMax == 0>(word)
                               : kBit < kMostExchangedBits
                                   ? unpinned_from_other_half<kBit>(word)
                                   : unpinned_from_lower_lane<kBit, true>(word);
          }
          states[i] = bit_cast<State>(own);
        }
#pragma unroll
        for (int i = 0; i < kCount; ++i) {
          states[i] = reduction.combine(bit_cast<State>(lower[i]), states[i]);
        }
#pragma unroll
        for (int i = 0; i < (kFuses ? kCount : 0); ++i) {
          auto sums = bit_cast<Words>(states[i]);
#pragma unroll
          for (u32 w = 0; w < sizeof(State) / 4; ++w) {
            u32& word = sums.word[w];
            if (!is_scale<R>(w) && !FS_IS_CONSTANT(word)) word = pin(word);
          }
          states[i] = bit_cast<State>(sums);
        }
      }
    }
    combine_lanes<kCount, kScaled, kBit + 1>(reduction, geometry, states);
  }
}

/// The lanes of a wave that are all of one team. A reducer whose merges are costly has
/// across(wave, state), which first agrees on a common origin, and then only adds.
template <class G>
struct WholeWave {
  const G& geometry;

  /// For the last lane.
  template <class R>
  FS_DEVICE typename R::State combine(typename R::State state) const {
    if constexpr (requires { R::across(*this, state); }) {
      return R::across(*this, state);
    } else {
      combine_lanes<1, false>(R{}, geometry, &state);
      return state;
    }
  }

  /// For all lanes.
  template <class R>
  FS_DEVICE typename R::State share(typename R::State state) const {
    return with_each_word(combine<R>(state),
                          [](u32 word) FS_INLINE { return from_last_lane(word); });
  }

  /// The value of the first lane where `condition` holds, or else of the last.
  template <class T>
  static FS_DEVICE T of_first(bool condition, T value) {
    const u32 lane = lowest_bit(lanes_where(condition) | u64{1} << (kWaveSize - 1));
    return with_each_word(value, [&](u32 word) FS_INLINE { return read_lane(word, lane); });
  }

  static FS_DEVICE bool is_last_where(bool condition) {
    return lanes_where(condition) >> thread_id() % kWaveSize == 1;
  }
};

/// combine_lanes() for states without scales.
template <int kCount, class R, class G>
FS_DEVICE void combine_plain(const R& reduction, const G& geometry, typename R::State* states) {
  constexpr bool kIsWholeWave =
      (decltype(G::low_bits)::kMax == 0 && decltype(G::along_bits)::kMin >= kWaveBits) ||
      requires { G::kRepeatsInWave; };
  if constexpr (kIsWholeWave && requires { R::kCombinesInRounds; }) {
#pragma unroll
    for (int i = 0; i < kCount; ++i)
      states[i] = reduction.across(WholeWave<G>{geometry}, states[i]);
  } else {
    combine_lanes<kCount, false>(reduction, geometry, states);
  }
}

/// combine_lanes(), with no work on scales where the wave has none. Where it has, the totals are
/// found first, and pass through the plain steps unchanged, since all other lanes are left empty.
template <int kCount, class R, class G>
FS_DEVICE void combine_in_wave(const R& reduction, const G& geometry, typename R::State* states) {
  if constexpr (kHasScales<R> && decltype(G::along_bits)::kMax > 0) {
    u32 scales = 0;
    typename R::State plain[kCount];
#pragma unroll
    for (int i = 0; i < kCount; ++i) plain[i] = without_scales<R>(states[i], scales);
    if (is_rare(scales != 0)) {
      combine_lanes<kCount, true>(reduction, geometry, states);
      const u32 team = (((1U << geometry.along_bits) - 1) << geometry.low_bits) % kWaveSize;
      const bool is_last = (opaque(thread_id()) & team) == team;
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        const auto total = without_scales<R>(states[i], scales);
        plain[i] = reduction.identity();
        if (is_last) plain[i] = total;
      }
    }
    combine_plain<kCount>(reduction, geometry, plain);
#pragma unroll
    for (int i = 0; i < kCount; ++i) states[i] = with_scales_of<R>(states[i], plain[i]);
  } else {
    combine_plain<kCount>(reduction, geometry, states);
  }
}

/// Combines up to kMost states that lie `spacing` apart.
template <u32 kMost, class R, class Read>
FS_DEVICE typename R::State combine_spaced(const R& reduction, const typename R::State* states,
                                           u32 spacing, u32 count, Read read) {
  if constexpr (kMost == 1) {
    return read(states[0]);
  } else {
    constexpr u32 kHalf = kMost / 2;
    const auto left = combine_spaced<kHalf>(reduction, states, spacing, count, read);
    if (count <= kHalf) return left;
    auto right = combine_spaced<kHalf>(reduction, states + kHalf * spacing, spacing, kHalf, read);
    // On CDNA, LLVM would pack the halves' additions, and break one LDS read in three to feed them.
    if constexpr (kWaveSize == 64 && sizeof right == 4) {
      right = bit_cast<typename R::State>(opaque(bit_cast<u32>(right)));
    }
    return reduction.combine(left, right);
  }
}

/// The same for whole states.
template <u32 kMost, class R>
FS_DEVICE typename R::State combine_spaced(const R& reduction, const typename R::State* states,
                                           u32 spacing, u32 count) {
  return sparing_scales<R>([&](auto read) FS_INLINE {
    return combine_spaced<kMost>(reduction, states, spacing, count, read);
  });
}

/// The teams in which a wave combines what the waves of a larger team have posted.
template <u32 kBits>
struct WaveShares {
  static constexpr u32 kMaxTeamEnd = kBits;
  static constexpr bool kRepeatsInWave = true;  ///< All of them have the same states.
  Bounded<0, 0> low_bits;
  Bounded<kBits, kBits> along_bits;
};

/// The kCount states of a team that lies in several waves, as each wave has posted them in LDS.
template <int kCount, class R, class G>
struct Posted {
  using State = typename R::State;
  using Low = decltype(G::low_bits);
  static constexpr u32 kSlots = G::kBlock >> (Low::kMax < kWaveBits ? kWaveBits - Low::kMax : 0);
  static constexpr u32 kMaxShares =
      1U << (G::kMaxTeamEnd - (Low::kMin > kWaveBits ? Low::kMin : kWaveBits));
  /// So many are quicker to combine across lanes than in each.
  static constexpr bool kAreMany = Low::kMax == 0 && kMaxShares > 4;

  State (*slots)[kSlots];
  u32 first_slot;
  u32 spacing;
  u32 share_bits;

  /// The whole workgroup must call this together, after combine_in_wave().
  FS_DEVICE Posted(const G& geometry, const Lane<G>& lane, const State* states) {
    // NOLINTNEXTLINE(bugprone-dynamic-static-initializers): LDS is never initialised.
    FS_SHARED State posted[kCount][kSlots];
    slots = posted;
    const u32 merged_bits = geometry.low_bits < kWaveBits ? kWaveBits - geometry.low_bits : 0;
    const u32 merged = (1U << merged_bits) - 1;
    share_bits = geometry.along_bits - merged_bits;
    spacing = 1U << geometry.low_bits;
    first_slot = (lane.high << share_bits) * spacing + lane.low;
    if ((lane.along & merged) == merged) {
      const u32 slot = first_slot + (lane.along >> merged_bits) * spacing;
#pragma unroll
      for (int i = 0; i < kCount; ++i) posted[i][slot] = states[i];
    }
    barrier();
  }

  /// The team's shares of state i, which lie `spacing` apart.
  FS_DEVICE State* of(u32 i) const { return &slots[i][first_slot]; }

  FS_DEVICE State combined(const R& reduction, u32 i) const {
    return combine_spaced<kMaxShares>(reduction, of(i), spacing, 1U << share_bits);
  }

  /// Lane i of the team combines state i, and calls emit(i, state).
  template <class Emit>
  FS_DEVICE void deal_out(const R& reduction, const G& geometry, const Lane<G>& lane,
                          Emit emit) const {
#pragma unroll 1
    for (u32 i = lane.along; i < kCount; i += 1U << geometry.along_bits) {
      emit(i, combined(reduction, i));
      if constexpr (kCount <= 1U << decltype(G::along_bits)::kMin) break;
    }
  }

  /// With kAreMany: leaves the team's states in the last lane of each wave that calls this.
  FS_DEVICE void combine_across(const R& reduction, const Lane<G>& lane, State* states) const {
    // To fill a smaller team up costs less than to branch around its last steps.
    const u32 share = lane.along % kMaxShares;
    const bool exists = share >> share_bits == 0;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      states[i] = state_if(exists, of(i)[G::kOneTeam || exists ? share : 0], reduction.identity());
    }
    combine_in_wave<kCount>(reduction, WaveShares<G::kMaxTeamEnd - kWaveBits>{}, states);
  }
};

/// Combines the kCount states of each team, and calls emit(i, state) for each in just one lane.
/// The whole workgroup must call this together.
template <int kCount, class R, class G, class Emit>
FS_DEVICE void combine_team(const R& reduction, const G& geometry, const Lane<G>& lane,
                            typename R::State* states, Emit emit) {
  combine_in_wave<kCount>(reduction, geometry, states);
  const u32 team_end = geometry.low_bits + geometry.along_bits;

  if constexpr (G::kMaxTeamEnd > kWaveBits && decltype(G::along_bits)::kMax > 0) {
    if (team_end > kWaveBits && geometry.along_bits > 0) {
      const Posted<kCount, R, G> posted(geometry, lane, states);
      if constexpr (kCount == 1 && Posted<kCount, R, G>::kAreMany) {
        if (uniform(lane.along) < kWaveSize) {
          posted.combine_across(reduction, lane, states);
          if (lane.along == kWaveSize - 1) emit(0, states[0]);
        }
      } else {
        posted.deal_out(reduction, geometry, lane, emit);
      }
      if constexpr (G::kRepeatsTeams) barrier();
      return;
    }
  }
  if (lane.along == (1U << geometry.along_bits) - 1) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) emit(i, states[i]);
  }
}

}  // namespace fs
