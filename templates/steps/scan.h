#pragma once

#include "chains.h"
#include "steps/prefixes.h"
#include "steps/results.h"
#include "walk/in_order.h"

// The step that gives each element of a batch the running values of a level's scans. They go into
// its Held, where later passes find them.
//
// A lane first scans each run of neighbours that it has: a piece, or down columns all its pieces.
// The runs' totals are then scanned across lanes, and last each element takes in all that lies
// before its run. So a value passes through few merges, and `a` is always the earlier state.

namespace fs {

template <int kLevel, class P, class G, class B>
class BatchScan {
 public:
  using Scan = typename P::template Scan<kLevel>;
  using State = typename Scan::State;

  FS_DEVICE BatchScan(const P& program, const G& geometry) : scan_{program}, geometry_(geometry) {}

  /// For each column, `start` is the state before the batch, unless that is a row's first, and
  /// `totals` gets the batch's own. The totals of singles are only in a team's first wave.
  FS_DEVICE void run(const Lane<G>& lane, const typename P::Row* rows, B& batch, const State* start,
                     State* totals) {
    State before[kAllRuns];
    State own[kAllRuns];
    set_to_identity(scan_, before);
    set_to_identity(scan_, own);
    scan_runs(rows, batch, own);
    if constexpr (kHasTeams) find_prefixes_in_wave<kAllRuns>(scan_, geometry_, own, before);
#pragma unroll
    for (int run = 0; run < kAllRuns; ++run) {
      State& total = totals[run % G::kColumns];
      if (run >= G::kColumns) before[run] = scan_.combine(total, before[run]);
      total = run < G::kColumns ? own[run] : scan_.combine(total, own[run]);
    }

    State base[G::kColumns];
    set_to_identity(scan_, base);
    if constexpr (kCrossesWaves) {
      if (geometry_.along_bits > 0 && geometry_.low_bits + geometry_.along_bits > kWaveBits) {
        find_prefixes_of_waves<G::kColumns>(scan_, geometry_, lane, totals, base);
      }
    }
#pragma unroll
    for (int i = 0; i < G::kColumns; ++i) {
      if (start != nullptr) base[i] = kCrossesWaves ? scan_.combine(start[i], base[i]) : start[i];
    }
#pragma unroll
    for (int run = 0; run < kAllRuns; ++run) {
      const State& earlier = base[run % G::kColumns];
      if (start != nullptr || kCrossesWaves) {
        before[run] = kHasTeams ? scan_.combine(earlier, before[run]) : earlier;
      }
    }
    keep_runs(batch, before, start == nullptr && !kHasTeams);
  }

 private:
  static constexpr int kSteps = B::At::kDepth;
  static constexpr int kRuns = kLoneLanes<G> ? 1 : B::At::kCount;  ///< Of each column.
  static constexpr int kAllRuns = kRuns * G::kColumns;
  static constexpr int kLength = B::At::kCount * kSteps / kRuns;
  static constexpr bool kHasTeams = decltype(G::along_bits)::kMax > 0;
  static constexpr bool kCrossesWaves =
      kHasTeams && G::kMaxTeamEnd > kWaveBits&& kSteps == G::kDepth;

  struct Location {
    int run;
    int place;  ///< In the run.
    int step;   ///< In the piece.
    int column;
  };

  /// Of the element that the scan meets as number `i` of a piece.
  static FS_DEVICE Location locate(int piece, int i) {
    const int turn = i / G::kColumns;
    const int column = i % G::kColumns;
    return {kLoneLanes<G> ? column : piece, kLoneLanes<G> ? piece * kSteps + turn : turn,
            P::kReverses ? kSteps - 1 - turn : turn, column};
  }

  /// A run's absent pieces are its last ones.
  FS_DEVICE void scan_runs(const typename P::Row* rows, B& batch, State* totals) {
#pragma unroll
    for (int number = 0; number < B::At::kCount; ++number) {
      auto& piece = batch.pieces[number];
      if (!piece.present) continue;
#pragma unroll
      for (int i = 0; i < kSteps * G::kColumns; ++i) {
        const auto [run, place, step, column] = locate(number, i);
        const State one =
            scan_.lift(piece.template element<kLevel>(scan_, geometry_, rows, column, step));
        running_[run][place] = totals[run] = place == 0 ? one : scan_.combine(totals[run], one);
      }
    }
  }

  /// `starts` has the state before each run.
  FS_DEVICE void keep_runs(B& batch, const State* starts, bool are_first) const {
    State before[kAllRuns];
#pragma unroll
    for (int run = 0; run < kAllRuns; ++run) before[run] = starts[run];
#pragma unroll
    for (int number = 0; number < B::At::kCount; ++number) {
      auto& piece = batch.pieces[number];
      if (!piece.present) continue;
#pragma unroll
      for (int i = 0; i < kSteps * G::kColumns; ++i) {
        const auto [run, place, step, column] = locate(number, i);
        const State own = running_[run][place];
        const State through = are_first ? own : scan_.combine(starts[run], own);
        scan_.keep(before[run], through, piece.held[step * G::kColumns + column]);
        before[run] = through;
      }
    }
  }

  const Scan scan_;
  const G& geometry_;
  State running_[kAllRuns][kLength];
};

/// BatchScan::run(). The whole workgroup must call this together, unless its teams lie within
/// waves.
template <int kLevel, class P, class G, class B, class State>
FS_DEVICE void scan_batch(const P& program, const G& geometry, const Lane<G>& lane,
                          const typename P::Row* rows, B& batch, const State* start,
                          State* totals) {
  if constexpr (B::At::kCount > 0) {
    BatchScan<kLevel, P, G, B>(program, geometry).run(lane, rows, batch, start, totals);
  }
}

/// The parts before `number` of a group's rows, combined in order in every lane. Each lane takes
/// neighbouring ones.
template <class Scan, class G>
FS_DEVICE void gather_earlier_parts(const Scan& scan, const G& geometry, const Lane<G>& lane,
                                    u64 row, u32 number, typename Scan::State* states) {
  constexpr u32 kLoads = sizeof(*states) * G::kColumns <= 32 ? 4 : 1;
  const u32 share = (number + (1U << geometry.along_bits) - 1) >> geometry.along_bits;
  Accumulators<Scan, G> chains(scan);
#pragma unroll 1
  for (u32 done = 0; done < share; done += kLoads) {
    typename Scan::State loaded[kLoads][G::kColumns];
    const u32 first = lane.along * share + done;
#pragma unroll
    for (u32 load = 0; load < kLoads; ++load) {
      set_to_identity(scan, loaded[load]);
      if (done + load >= share || first + load >= number) continue;
#pragma unroll
      for (int i = 0; i < G::kColumns; ++i)
        loaded[load][i] = *partial_slot<Scan>(geometry, row + i, first + load);
    }
#pragma unroll
    for (u32 i = 0; i < kLoads * G::kColumns; ++i) {
      auto& total = chains.recent[i % G::kColumns];
      total = scan.combine(total, loaded[i / G::kColumns][i % G::kColumns]);
    }
    if (G::kChainsParts && (done + kLoads) % kPartChain == 0) chains.end_chain(scan);
  }
  chains.end_chain(scan);
#pragma unroll
  for (int i = 0; i < G::kColumns; ++i) states[i] = chains.earlier[i];
  share_in_team<G::kColumns>(scan, geometry, lane, states);
  if constexpr (!G::kRepeatsTeams) barrier();  // The scan posts to the same LDS.
}

/// A visitor that runs the scans of the levels in kLevels, lowest first, and then `visitor`. Those
/// of levels before kPass start from the earlier parts of a split row.
template <u32 kLevels, int kPass, class P, class G, class Visitor>
struct Scanning {
  static constexpr int kLevel = __builtin_ctz(kLevels);
  using Scan = typename P::template Scan<kLevel>;
  using State = typename Scan::State;

  const Scan scan;
  const G& geometry;
  const Lane<G>& lane;
  const Group<P, G>& group;
  u32 part;
  Accumulators<Scan, G> carried{scan};
  Scanning<kLevels&(kLevels - 1), kPass, P, G, Visitor> later;

  FS_DEVICE Scanning(const P& program, const G& of_team, const Lane<G>& own,
                     const Group<P, G>& rows, u32 number, Visitor& visitor)
      : scan{program},
        geometry(of_team),
        lane(own),
        group(rows),
        part(number),
        later(program, geometry, lane, group, part, visitor) {
    if constexpr (kLevel < kPass && decltype(G::is_split)::kMax > 0) {
      if (geometry.is_split && part > 0) {
        gather_earlier_parts(scan, geometry, lane, group.first, part,
                             G::kTwoLevels ? carried.earlier : carried.recent);
      }
    }
  }

  template <class B>
  FS_DEVICE void visit(B& batch) {
    if constexpr (B::At::kCount > 0) {
      State start[G::kColumns];
      State totals[G::kColumns];
#pragma unroll
      for (int i = 0; i < G::kColumns; ++i) {
        start[i] =
            G::kTwoLevels ? scan.combine(carried.earlier[i], carried.recent[i]) : carried.recent[i];
      }
      scan_batch<kLevel, P>(scan, geometry, lane, group.rows, batch, start, totals);
#pragma unroll
      for (int i = 0; i < G::kColumns; ++i) {
        carried.recent[i] = scan.combine(carried.recent[i], totals[i]);
      }
      later.visit(batch);
    }
  }

  FS_DEVICE void end_batch() {
    carried.count_batch(scan);
    later.end_batch();
  }

  /// After the walk: leaves this part's totals of the pass's own scans for later launches.
  FS_DEVICE void post_totals() {
    if constexpr (kLevel == kPass) {
      post_parts<G::kColumns, kLevel, Scan>(geometry, group.first, part, carried.totals(scan),
                                            group.is_live() && lane.along == 0);
    }
    later.post_totals();
  }
};

template <int kPass, class P, class G, class Visitor>
struct Scanning<0, kPass, P, G, Visitor> {
  Visitor& visitor;

  FS_DEVICE Scanning(const P& /*program*/, const G& /*geometry*/, const Lane<G>& /*lane*/,
                     const Group<P, G>& /*group*/, u32 /*part*/, Visitor& last)
      : visitor(last) {}

  template <class B>
  FS_DEVICE void visit(B& batch) {
    visitor.visit(batch);
  }
  FS_DEVICE void end_batch() { visitor.end_batch(); }
  FS_DEVICE void post_totals() {}
};

}  // namespace fs
