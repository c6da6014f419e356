#pragma once

#include "lanes.h"

// The step that gives the states of a team to all its lanes.

namespace fs {

template <class State, class Move>
FS_DEVICE State with_each_word(State state, Move move) {
  auto words = bit_cast<WordsOf<State>>(state);
#pragma unroll
  for (u32& word : words.word) word = move(word);
  return bit_cast<State>(words);
}

/// The teams in which a wave combines what the waves of a larger team have posted.
template <u32 kLeast, u32 kMost>
struct WaveShares {
  static constexpr u32 kMaxTeamEnd = kMost;
  Bounded<0, 0> low_bits;
  Bounded<kLeast, kMost> along_bits;
};

/// The states of a team that lies in several waves, combined in every lane.
template <int kCount, class R, class G>
FS_DEVICE void share_through_lds(const R& reduction, const G& geometry, const Lane<G>& lane,
                                 typename R::State* states) {
  using Low = decltype(G::low_bits);
  const Posted<kCount, R, G> posted(geometry, lane, states);
  constexpr u32 kMaxShares = Posted<kCount, R, G>::kMaxShares;
  if constexpr (Low::kMax == 0 && kMaxShares > 4) {
    // So many are quicker to combine across lanes than in each.
    constexpr u32 kLeast = Lane<G>::kMinTeamEnd > kWaveBits ? Lane<G>::kMinTeamEnd - kWaveBits : 1;
    const WaveShares<kLeast, G::kMaxTeamEnd - kWaveBits> shares{{}, {posted.share_bits}};
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      states[i] = posted.of(i)[lane.along & ((1U << shares.along_bits) - 1)];
    }
    combine_in_wave<kCount>(reduction, shares, states);
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      states[i] =
          with_each_word(states[i], [](u32 word) FS_INLINE { return from_last_lane(word); });
    }
  } else {
#pragma unroll
    for (int i = 0; i < kCount; ++i) states[i] = posted.combined(reduction, i);
  }
  if constexpr (G::kRepeatsTeams) barrier();
}

/// Combines the kCount states of each team, and gives the same bits to all its lanes. The whole
/// workgroup must call this together.
template <int kCount, class R, class G>
FS_DEVICE void share_in_team(const R& reduction, const G& geometry, const Lane<G>& lane,
                             typename R::State* states) {
  using Along = decltype(G::along_bits);
  if constexpr (Along::kMax > 0) {
    combine_in_wave<kCount>(reduction, geometry, states);
    if constexpr (G::kMaxTeamEnd > kWaveBits) {
      if (geometry.along_bits == 0) return;
      if (geometry.low_bits + geometry.along_bits > kWaveBits) {
        return share_through_lds<kCount>(reduction, geometry, lane, states);
      }
    }
    const u32 last = thread_id() | ((1U << geometry.along_bits) - 1) << geometry.low_bits;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      states[i] = with_each_word(states[i], [&](u32 word) FS_INLINE {
        return Along::kMin >= kWaveBits ? from_last_lane(word) : from_lane(word, last % kWaveSize);
      });
    }
  }
}

}  // namespace fs
