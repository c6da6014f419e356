#pragma once

#include "steps/select/candidates.h"
#include "steps/select/partners.h"
#include "steps/store.h"

// A top-k that reads values of windows, as in routing by groups of experts. A team within a wave
// holds the row, and each of its pieces gets a Row with the values of its own window.

namespace fs {

/// An in_top of the windows. They are few, so each adds up the weights of those that beat it,
/// and its lanes share out those others.
template <Cutting L, class G, class Pieces>
FS_DEVICE void cut_windows(const L& level, const G& geometry, Pieces& pieces,
                           typename L::Row* rows) {
  using Sum = typename Candidates<L>::Sum;
  constexpr u32 kBits = decltype(G::along_bits)::kMax;
  constexpr u32 kWindowLanes = L::kWindow / G::kDepth;
  constexpr int kCount = G::kTailLoads;
  const Candidates<L> candidates(level, rows[0]);
  typename Candidates<L>::Entry entries[kCount] = {};
  Sum weights[kCount] = {};
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    if (!pieces[i].present) continue;
    // Any one stands for the window, but each may have values to hold for later passes.
    typename L::Element element;
#pragma unroll
    for (int step = G::kDepth - 1; step >= 0; --step) {
      element = pieces[i].template element<L::kPass>(level, geometry, rows + i, 0, step);
    }
    element.index = static_cast<u32>(element.index) / L::kWindow;
    entries[i] = candidates.entry(element, true);
    weights[i] = candidates.units(level.weight(element));
  }
  constexpr u32 kAbreast = (1U << kBits) / kWindowLanes;  // The windows that one load takes.
  const u32 member = thread_id() % kWindowLanes;
  const u32 first_lane = thread_id() % kWaveSize >> kBits << kBits;
  Sum before[kCount] = {};
#pragma unroll
  for (u32 first = 0; first < kCount; first += kWindowLanes) {
    // Each lane of a window offers another of the pieces.
    const u32 offers = min(kCount - first, kWindowLanes);
    auto entry = entries[first];
    Sum weight = weights[first];
#pragma unroll
    for (u32 i = 1; i < offers; ++i) {
      entry = member == i ? entries[first + i] : entry;
      weight = member == i ? weights[first + i] : weight;
    }
#pragma unroll
    for (u32 done = 0; done < offers * kAbreast; done += kWindowLanes) {
      const u32 other = done + member;
      const u32 lane = first_lane + other % kAbreast * kWindowLanes + other / kAbreast;
      const auto fetch = [&](u32 word) FS_INLINE { return from_lane(word, lane); };
      const auto rival = with_each_word(entry, fetch);
      const Sum its_weight = L::kWeighs ? with_each_word(weight, fetch) : 1;
      const Sum counted = other < offers * kAbreast ? its_weight : 0;
#pragma unroll
      for (int i = 0; i < kCount; ++i) before[i] += rival > entries[i] ? counted : 0;
    }
  }
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    const Sum all = sum_in_team(before[i], __builtin_ctz(kWindowLanes));
    level.keep((entries[i] != 0) & (candidates.takes_all() | (all < candidates.wanted())), rows[i]);
    level.template settle<L::kPass + 1>(rows[i]);
  }
}

/// Takes the Row of each piece through the levels of windows.
template <class P, class G, class B>
FS_DEVICE void settle_windows(const P& program, const G& geometry, B& batch,
                              typename P::Row* rows) {
  for_levels<P::kLevels, P::kLastPass>(
      program, [&]<int kLevel, class Level>(const Level& level) FS_INLINE {
        if constexpr (Cutting<Level>) {
          cut_windows(level, geometry, batch.pieces, rows);
        } else {
#pragma unroll
          for (int i = 0; i < B::At::kCount; ++i) {
            if (batch.pieces[i].present) fold_window<kLevel>(level, geometry, batch, i, rows[i]);
          }
        }
        return true;
      });
}

}  // namespace fs
