#pragma once

#include "steps/fold.h"
#include "steps/portable.h"
#include "steps/results.h"
#include "steps/scan.h"
#include "steps/select/search.h"
#include "steps/store.h"
#include "walk/walk.h"

// Rows of any length: a team walks its part of them once for each pass.

namespace fs {

/// The visitor of the walk that stores elements.
template <class P, class G>
struct Storing {
  const P& program;
  const G& geometry;
  const Group<P, G>& group;

  template <class B>
  FS_DEVICE void visit(B& batch) const {
    if (group.is_live()) store_batch(program, geometry, group.rows, batch);
  }
  FS_DEVICE void end_batch() const {}
};

/// The visitor of a walk that only finds the totals of scans.
struct Passing {
  template <class B>
  FS_DEVICE void visit(B& /*batch*/) const {}
  FS_DEVICE void end_batch() const {}
};

/// A lane, as one of the team that takes part `number` of a group's rows. The whole workgroup must
/// call each member together, unless its teams lie within waves.
template <class P, class G>
struct Part {
  const P& program;
  const G& geometry;
  const Lane<G>& lane;
  Group<P, G>& group;
  typename G::Position number;

  /// Gives every lane the results of the folds. Returns false if the launch ends before the last.
  template <int kEnd = P::kLevels>
  FS_DEVICE bool run_folds() const {
    start();
    return for_levels<0, kEnd>(program, [&]<int kLevel, class Level>(const Level& level) FS_INLINE {
      if constexpr ((P::kFoldLevels >> kLevel & 1) == 0) {
        if constexpr (may_post<kLevel>()) {
          if (!geometry.is_split || geometry.pass != kLevel) return true;
          const Passing passing;
          walk<kLevel>(passing);
          return false;
        }
      } else {
        typename Level::State states[G::kColumns];
        collect<kLevel>(level, states);
        share_in_team<G::kColumns>(level, geometry, lane, states);
        if (post_parts<G::kColumns, kLevel, Level>(geometry, group.first, number, states,
                                                   group.is_live() && lane.along == 0)) {
          return false;
        }
        group.template finish<kLevel>(level, states);
      }
      return true;
    });
  }

  FS_DEVICE void store_elements() const {
    if constexpr (P::kStoresElements) {
      const Storing<P, G> storing{program, geometry, group};
      if (P::kScanLevels != 0 || group.is_live()) walk<P::kLevels>(storing);
    }
  }

  FS_DEVICE void run() const {
    if constexpr (P::kOneTrip) {
      start();
      const typename P::template Level<0> level{program};
      typename decltype(level)::State states[G::kColumns];
      collect<0>(level, states);
      finish_team<1>(level, geometry, lane, &group, number, states);
    } else if (run_folds()) {
      if (geometry.pass <= P::kLevels) store_elements();
      // Other workgroups read what an aliased result replaces, so that has a launch of its own.
      constexpr u32 kResultsPass = P::kLevels + (P::kAliasesResults && P::kStoresElements ? 1 : 0);
      if (number == 0 && (!geometry.is_split || geometry.pass >= kResultsPass)) {
        group.store(program, geometry, lane);
      }
    }
  }

 private:
  template <int kPass>
  static constexpr FS_DEVICE bool may_post() {
    using Pass = decltype(G::pass);
    return decltype(G::is_split)::kMax > 0 && Pass::kMin <= kPass && kPass <= Pass::kMax;
  }

  /// Runs the scans that the pass reads on each batch before it is visited. Its own scans are only
  /// for later passes, which need their totals if the row is split.
  template <int kPass, class Visitor>
  FS_DEVICE void walk(Visitor& visitor) const {
    constexpr u32 kScans =
        P::kScansRead[kPass] | (may_post<kPass>() ? P::kScanLevels & 1U << kPass : 0);
    if constexpr (kScans == 0) {
      walk_row(program, geometry, lane, group.origin, number, visitor);
    } else {
      Scanning<kScans, kPass, P, G, Visitor> scanning(program, geometry, lane, group, number,
                                                      visitor);
      walk_in_order(program, geometry, lane, group.origin, number, scanning);
      scanning.post_totals();
    }
  }

  FS_DEVICE void start() const {
    group.load_rows(program, geometry);
    group.start(program);
  }

  /// Leaves a lane's share of the level in its states. Each workgroup gathers earlier launches'
  /// parts for itself, which costs less than another launch would.
  template <int kLevel, class Level>
  FS_DEVICE void collect(const Level& level, typename Level::State* states) const {
    using Pass = decltype(G::pass);
    if constexpr (kLevel < Pass::kMax) {
      if (kLevel < geometry.pass) {
        return gather_parts<G::kColumns>(level, geometry, lane, group.first, states);
      }
    }
    if constexpr (kLevel >= Pass::kMin) fold<kLevel>(level, states);
  }

  template <int kLevel, class Level>
  FS_DEVICE void fold(const Level& level, typename Level::State* states) const {
    if constexpr (Cutting<Level>) {
      // A search needs the whole row, so the first part has it, and the others are empty.
      states[0] = number == 0 ? search_walked(level, geometry, lane, group) : level.identity();
    } else if constexpr (G::kSlots > 0) {
      fold_walked_slots<kLevel>(level, geometry, lane, group, number, states);
    } else {
      Accumulators<Level, G> chains(level);
      Folding<kLevel, Level, G> folding{level, geometry, group.rows, chains};
      walk<kLevel>(folding);
      const auto* totals = chains.totals(level);
#pragma unroll
      for (int i = 0; i < G::kColumns; ++i) states[i] = totals[i];
    }
  }
};

template <StagedProgram P, DenseGeometry G>
FS_DEVICE void walk_rows(const P& program, const G& geometry) {
  const Lane<G> lane(geometry);
  for_each_tile(geometry, [&](u32 tile) FS_INLINE {
    typename G::Position part = decltype(G::is_split)::kMax > 0 ? workgroup_y() : 0;
    if constexpr (decltype(G::part_layer_bits)::kMax > 0) {
      part += u64{tile & ((1U << geometry.part_layer_bits) - 1)} * geometry.walk_parts;
      tile >>= geometry.part_layer_bits;
      if (part >= geometry.parts) return;
    }
    Group<P, G> group;
    group.place(geometry, lane, tile);
    Part<P, G>{program, geometry, lane, group, part}.run();
  });
}

/// The second launch of a split program of one trip. A team takes one of the `rows`.
template <StagedProgram P, HasSplit G>
FS_DEVICE void finish_rows(const P& program, const G& geometry) {
  using Output = typename G::Output;
  const Lane<G> lane(geometry);
  for_each_tile(geometry, [&](Output tile) FS_INLINE {
    const Output wanted = ((tile * lane.highs + lane.high) << geometry.low_bits) + lane.low;
    Group<P, G> group;
    group.first = min<Output>(wanted, geometry.rows - 1);
    group.repeated = wanted == group.first ? 0 : 1;
    Part<P, G>{program, geometry, lane, group, 0}.run();
  });
}

}  // namespace fs
