#pragma once

#include "rows/parts.h"
#include "steps/program.h"

// What the top-k kernels need of generated code, beside a Program and its Geometry. Here a
// group is one row, and its vectors are numbered in logical order.

namespace fs {

/// One order of a row's elements. It derives from the Program, and reads the Elements of kPass.
template <class R>
concept Order = requires(const R& order, const typename R::Element& element) {
  typename R::Score;
  R::kPass;
  R::kLargest;
  R::kFilters;  // keeps() may be false.
  R::kEarlierPeakWords;
  order.score(element);
  order.keeps(element);
};

/// That of some top-k outputs. for_each_output(body) calls body with each RankedOutput, and
/// for_each_gathered(body) with a function for each input that they gather, which finds it in a
/// Loaded.
template <class R>
concept Ranking = Order<R> && requires {
  R::kRanks;
  R::kHasVacancies;
  R::kGathers;      // One of its outputs does.
  R::kGivesScores;  // One of them gives the score itself.
};

template <class O>
concept RankedOutput = requires(const O& output, const typename O::Element& element,
                                typename O::Acc acc, typename O::Total total) {
  O::kRanks;                          // It takes only so many of its ranking's.
  O::kGathers;                        // It needs more of an element than its score and its index.
  O::kSums;                           // finish() reads the total.
  O::kStoresTotal;                    // It stores only the sum of what finish() gives.
  acc = output.value(element, 0, 0);  // Of an element, its score and its index.
  acc = output.vacant();
  output.store(typename O::Place{}, output.finish(element, acc, total));
};

/// A kernel's rankings. for_each<kFirst, kEnd>(program, body) calls body with those numbered from
/// kFirst up to kEnd.
template <class S>
concept Rankings = requires { S::kCount; };

template <class G>
concept SelectGeometry =
    HasTeams<G> && HasWalk<G> && G::kColumns == 1 && requires(const G& geometry) {
      G::kFirstRanking;  // The rankings that this function takes.
      G::kRankingsEnd;
      geometry.rank_step();
    };

template <HasWalk G>
FS_DEVICE u32 vectors_of(const G& geometry) {
  return static_cast<u32>(geometry.whole + geometry.tail) / G::kDepth;
}

/// Where the element with that index is.
template <HasWalk G, class Place>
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
