#pragma once

#include "rows/parts.h"
#include "steps/program.h"

// What the top-k kernels need of generated code, beside a Program and its Geometry. Here a
// group is one row, and its vectors are numbered in logical order.

namespace fs {

/// One order of a row's elements. It derives from the Program, and reads the Elements of its last
/// pass. for_each_output(body) calls body with each RankedOutput.
template <class R>
concept Ranking = requires(const R& ranking, const typename R::Element& element) {
  typename R::Score;
  R::kRanks;
  R::kLargest;
  R::kFilters;  // keeps() may be false.
  R::kHasVacancies;
  R::kGathers;  // One of its outputs does.
  R::kEarlierPeakWords;
  ranking.score(element);
  ranking.keeps(element);
};

template <class O>
concept RankedOutput = requires(const O& output, const typename O::Element& element,
                                typename O::Acc acc, typename O::Total total) {
  O::kRanks;                          // It takes only so many of its ranking's.
  O::kGathers;                        // It needs more of an element than its score and its index.
  O::kSums;                           // store() reads the total.
  acc = output.value(element, 0, 0);  // Of an element, its score and its index.
  acc = output.vacant();
  output.store(element, typename O::Place{}, acc, total);
};

/// A kernel's rankings. for_each<kFirst, kEnd>(program, body) calls body with those numbered from
/// kFirst up to kEnd.
template <class S>
concept Rankings = requires {
  S::kCount;
  S::kMostRanks;
  S::kMostScoreBytes;
};

template <class G>
concept SelectGeometry =
    HasTeams<G> && HasWalk<G> && G::kColumns == 1 && requires(const G& geometry) {
      G::kFirstRanking;  // The rankings that this function takes.
      G::kRankingsEnd;
      geometry.rank_step();
    };

template <SelectGeometry G>
FS_DEVICE u32 vectors_of(const G& geometry) {
  return static_cast<u32>(geometry.whole + geometry.tail) / G::kDepth;
}

/// Where the element with that index is.
template <SelectGeometry G, class Place>
FS_DEVICE Place element_place(const G& geometry, const Place& origin, u32 index) {
  if constexpr (!G::kOneRun) return geometry.step_place(origin, index);
  return origin.moved(geometry.walk_step(), index);
}

/// A long row's vectors lie in `blocks` of 2^block_bits, and the workspace has the peak of each.
template <class G>
concept HasBlocks = requires(const G& geometry) {
  G::kPeakLoads;     // The vectors that a lane takes at a time, to find a peak.
  G::kPeaksPerLane;  // The peaks that a lane takes at a time, to choose among them.
  geometry.blocks;
  geometry.block_bits;
  geometry.block_team_bits;  // So many lanes share a block.
  geometry.block_grid;       // The grid's y.
  geometry.first_peak_word;  // Of `partials`.
  geometry.peak_slots;       // The blocks of all rows.
};

}  // namespace fs
