#pragma once

#include "lanes.h"

// The step that gives the states of a team to all its lanes.

namespace fs {

template <class G>
FS_DEVICE bool spans_waves(const G& geometry) {
  return G::kMaxTeamEnd > kWaveBits && geometry.along_bits > 0 &&
         geometry.low_bits + geometry.along_bits > kWaveBits;
}

/// Whether a condition of a team's totals holds for any team that shares its barriers with this
/// one. The whole workgroup must call this together, and share states between two calls.
template <class G>
FS_DEVICE bool in_any_team(const G& geometry, bool condition) {
  constexpr bool kWavesHaveAllTeams = decltype(G::low_bits)::kMax <= kWaveBits &&
                                      (G::kOneTeam || 1 << Lane<G>::kMinTeamEnd == G::kBlock);
  if constexpr (G::kMaxTeamEnd > kWaveBits && !kWavesHaveAllTeams) {
    if (spans_waves(geometry)) {
      constexpr u32 kWaves = G::kBlock / kWaveSize;
      // NOLINTNEXTLINE(bugprone-dynamic-static-initializers): LDS is never initialised.
      FS_SHARED u32 votes[kWaves];
      const bool in_wave = in_any_lane(condition);
      if (thread_id() % kWaveSize == 0) votes[thread_id() / kWaveSize] = in_wave ? 1 : 0;
      barrier();
      condition = votes[thread_id() % kWaves] != 0;
    }
  }
  return in_any_lane(condition);
}

/// The states of a team that lies in several waves, combined in every lane.
template <int kCount, class R, class G>
FS_DEVICE void share_through_lds(const R& reduction, const G& geometry, const Lane<G>& lane,
                                 typename R::State* states) {
  const Posted<kCount, R, G> posted(geometry, lane, states);
  if constexpr (Posted<kCount, R, G>::kAreMany) {
    posted.combine_across(reduction, lane, states);
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      states[i] =
          with_each_word(states[i], [](u32 word) FS_INLINE { return from_last_lane(word); });
    }
  } else if constexpr (kCount <= 2) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) states[i] = posted.combined(reduction, i);
  } else {
    // A second barrier costs less than every lane's combining every state.
    posted.deal_out(reduction, geometry, lane,
                    [&](u32 i, auto total) FS_INLINE { *posted.of(i) = total; });
    barrier();
#pragma unroll
    for (int i = 0; i < kCount; ++i) states[i] = *posted.of(i);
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
    constexpr bool kIsShared = kFusesMoves<R, G> && Along::kMax <= kMostExchangedBits;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      auto words = bit_cast<WordsOf<typename R::State>>(states[i]);
#pragma unroll
      for (u32 w = 0; w < sizeof words / 4; ++w) {
        u32& word = words.word[w];
        if (kIsShared && !is_scale<R>(w)) continue;
        word = Along::kMin >= kWaveBits ? from_last_lane(word) : from_lane(word, last % kWaveSize);
      }
      states[i] = bit_cast<typename R::State>(words);
    }
  }
}

}  // namespace fs
