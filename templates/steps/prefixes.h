#pragma once

#include "steps/share.h"

// The step that gives each lane of a team the states of the lanes before it, combined in order.

namespace fs {

/// Whether the compiler knows all its bits to be 0, which is what a lane gets from no lane.
template <class State>
FS_DEVICE bool is_zero(State state) {
  u32 bits = 0;
#pragma unroll
  for (const u32 word : bit_cast<WordsOf<State>>(state).word) bits |= word;
  return FS_IS_CONSTANT(bits) && bits == 0;
}

/// The lanes of a team that lie in one wave. `Teams` has its `low_bits` and `along_bits`.
template <class Teams>
struct WaveTeam {
  using Along = decltype(Teams::along_bits);
  static constexpr bool kAreNeighbours = decltype(Teams::low_bits)::kMax == 0;
  static constexpr bool kIsWave = kAreNeighbours && Along::kMin >= kWaveBits;

  u32 low_bits;
  u32 bits;
  u32 place;  ///< This lane's, among them.

  FS_DEVICE explicit WaveTeam(const Teams& teams)
      : low_bits(min<u32>(teams.low_bits, kWaveBits)),
        bits(min<u32>(teams.along_bits, kWaveBits - low_bits)),
        place(thread_id() >> low_bits & ((1U << bits) - 1)) {}

  /// Adds to each state those of the lanes before it, by the steps of Hillis and Steele.
  template <int kCount, u32 kBit = 0, class R>
  FS_DEVICE void accumulate(const R& reduction, typename R::State* states) const {
    if constexpr (kBit < kWaveBits - decltype(Teams::low_bits)::kMin && kBit < Along::kMax) {
      if (kBit >= bits) return;
      constexpr bool kFuses = kAreNeighbours && kIsMergedByWord<R>;
      // All moves come first: DPP must wait two instructions for a value just computed.
      typename R::State earlier[kCount];
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        earlier[i] = with_each_word(states[i], [&](u32 word) FS_INLINE {
          if constexpr (!kAreNeighbours) return from_place_before(word, 1U << kBit);
          const u32 moved = unpinned_from_earlier_lane<kBit>(word);
          return kFuses ? moved : pin(moved);
        });
      }
      const bool has_earlier = !kAreNeighbours ? place >= 1U << kBit
                               : kBit < 4      ? place % 16 >= 1U << kBit
                                               : (place >> kBit & 1) != 0;
      const bool gets_identity =
          kAreNeighbours && Along::kMin >= 4 && kBit < 4 && is_zero(reduction.identity());
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        auto merged = reduction.combine(earlier[i], states[i]);
        if constexpr (kFuses) merged = with_each_word(merged, pin);
        states[i] = state_if(gets_identity || has_earlier, merged, states[i]);
      }
      accumulate<kCount, kBit + 1>(reduction, states);
    }
  }

  /// The state of the lane before this one, or else `first`.
  template <class State>
  FS_DEVICE State of_previous(State state, State first) const {
    const State moved = with_each_word(state, [&](u32 word) FS_INLINE {
      return kAreNeighbours ? from_previous_lane(word) : from_place_before(word, 1);
    });
    return state_if((kIsWave && is_zero(first)) || place > 0, moved, first);
  }

  template <class State>
  FS_DEVICE State of_last(State state) const {
    const u32 last = (thread_id() | ((1U << bits) - 1) << low_bits) % kWaveSize;
    return with_each_word(state, [&](u32 word) FS_INLINE {
      return kIsWave ? from_last_lane(word) : from_lane(word, last);
    });
  }

 private:
  FS_DEVICE u32 from_place_before(u32 word, u32 distance) const {
    return from_lane(word, (thread_id() - (distance << low_bits)) % kWaveSize);
  }
};

/// Takes each lane's kCount states in `totals`. Leaves those of its team's lanes in this wave
/// there, and those of the lanes before it in `before`.
template <int kCount, class R, class G>
FS_DEVICE void find_prefixes_in_wave(const R& reduction, const G& geometry,
                                     typename R::State* totals, typename R::State* before) {
  const WaveTeam<G> team(geometry);
  team.template accumulate<kCount>(reduction, totals);
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    before[i] = team.of_previous(totals[i], reduction.identity());
    totals[i] = team.of_last(totals[i]);
  }
}

/// The same for the waves of a team, each of which has its own `totals` in all its lanes. The whole
/// workgroup must call this together.
template <int kCount, class R, class G>
FS_DEVICE void find_prefixes_of_waves(const R& reduction, const G& geometry, const Lane<G>& lane,
                                      typename R::State* totals, typename R::State* before) {
  const Posted<kCount, R, G> posted(geometry, lane, totals);
  constexpr u32 kMaxShares = Posted<kCount, R, G>::kMaxShares;
  const u32 shares = 1U << posted.share_bits;
  const u32 own = lane.along >> (geometry.along_bits - posted.share_bits);
  if constexpr (Posted<kCount, R, G>::kAreMany) {
    // Lanes past the last share repeat the first ones, and do no harm.
    const WaveTeam team(WaveShares<(kMaxShares > 16 ? 5 : 4)>{});
#pragma unroll
    for (int i = 0; i < kCount; ++i) totals[i] = posted.of(i)[lane.along & (shares - 1)];
    team.template accumulate<kCount>(reduction, totals);
    const u32 wave = uniform(own);
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const auto through = [&](u32 share) FS_INLINE {
        return with_each_word(totals[i],
                              [&](u32 word) FS_INLINE { return read_lane(word, share); });
      };
      before[i] = state_if(wave > 0, through((wave - 1) & (shares - 1)), reduction.identity());
      totals[i] = through(shares - 1);
    }
  } else {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      before[i] = reduction.identity();
      totals[i] = posted.of(i)[0];
    }
#pragma unroll
    for (u32 share = 1; share < kMaxShares; ++share) {
      if (share >= shares) break;
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        before[i] = state_if(share == own, totals[i], before[i]);
        totals[i] = reduction.combine(totals[i], posted.of(i)[share * posted.spacing]);
      }
    }
  }
  if constexpr (G::kRepeatsTeams || !G::kOneBatch) barrier();
}

}  // namespace fs
