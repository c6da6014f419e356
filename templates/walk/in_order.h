#pragma once

#include "lanes.h"
#include "walk/batch.h"

// The walk that meets a row's elements in logical order, from its start or from its end. Positions
// count in that direction, so the singles always come last. Workgroups that share a row each take
// one stretch of it.
//
// In a batch, the team's lanes form groups, and each group takes one stretch. Its lanes lie side by
// side in each of their loads. Along a row, a group is a wave, so that its loads are whole cache
// lines. Down columns it is one lane, since the lanes beside it have the rest of the line.

namespace fs {

template <class G>
constexpr bool kLoneLanes =
    G::kColumns > 1 || decltype(G::low_bits)::kMax > 0 || decltype(G::along_bits)::kMax == 0;

/// Loads the kLoads pieces of a lane that lie `spacing` apart, at `first` past position `start`.
/// Only `remaining` positions follow that one.
template <class P, class G, Edge kEdge, int kLoads, int kSteps>
FS_DEVICE void load_pieces(Batch<P, G, kEdge, kLoads, 1, kSteps>& batch, const P& program,
                           const G& geometry, const typename P::Place& origin,
                           typename G::Position start, u32 first, u32 spacing, u32 remaining) {
  batch.at.aim(first, spacing, remaining);
  const u32 span = kLoads * kSteps << geometry.along_bits;
  const i64 length = i64(geometry.whole) + geometry.tail + geometry.singles;
  // A load can add an unsigned offset to a scalar address for free.
  const i64 base = P::kReverses ? length - start - span : start;
  const u32 own = P::kReverses ? span - kSteps - first : first;
  const i64 distance = P::kReverses ? -i64{spacing} : spacing;
  batch.template load<false, kSteps == G::kDepth>(program, geometry, [&](int i) FS_INLINE {
    if constexpr (G::kOneRun) {
      const auto step = geometry.walk_step();
      return origin.moved(step, base).moved(step, own).moved(step, distance * i);
    } else {
      return geometry.step_place(origin, base + own + distance * i);
    }
  });
}

template <class P, class G, Edge kEdge, int kLoads>
FS_DEVICE void load_in_order(Batch<P, G, kEdge, kLoads>& batch, const P& program, const G& geometry,
                             const Lane<G>& lane, const typename P::Place& origin,
                             typename G::Position start, u32 remaining) {
  const u32 bits = kLoneLanes<G> ? 0 : min<u32>(geometry.along_bits, kWaveBits);
  const u32 slot = ((lane.along >> bits) * kLoads << bits) + (lane.along & ((1U << bits) - 1));
  load_pieces(batch, program, geometry, origin, start, slot * G::kDepth, G::kDepth << bits,
              remaining);
}

/// Those from number `skipped` on. They are fewer than a wave has lanes.
template <class P, class G>
FS_DEVICE void load_singles_in_order(Singles<P, G>& singles, const P& program, const G& geometry,
                                     const Lane<G>& lane, const typename P::Place& origin,
                                     u32 skipped) {
  static_assert(G::kOneRun || G::kSingles == 0);
  load_pieces(singles, program, geometry, origin, geometry.whole + geometry.tail + skipped,
              lane.along, 1U << geometry.along_bits, static_cast<u32>(geometry.singles) - skipped);
}

/// Visits part number `part` of the row at `origin`. All lanes of a team visit the same batches.
template <class P, class G, class Visitor>
FS_DEVICE void walk_in_order(const P& program, const G& geometry, const Lane<G>& lane,
                             const typename P::Place& origin, u32 part, Visitor& visitor) {
  static_assert(!G::kOuterLoop && !G::kMovesBack && !G::kOneBatch);
  using Position = typename G::Position;
  const u32 batch_bits = __builtin_ctz(G::kLoads) + geometry.along_bits;
  const u32 span = G::kDepth << batch_bits;
  const Position batches = geometry.whole / G::kDepth >> batch_bits;
  bool takes_rest = geometry.tail != 0 || geometry.singles != 0;
  Position first = 0;
  Position end = batches;
  if constexpr (decltype(G::is_split)::kMax > 0) {
    if (geometry.is_split) {
      const Position share =
          floor_divide<Position>(batches - (takes_rest ? 0 : 1), geometry.parts) + 1;
      first = part * share;
      end = min<Position>(first + share, batches);
      takes_rest &= first <= batches && batches < first + share;
    }
  }
  if constexpr (G::kWholeBatches) {
#pragma unroll 1
    for (Position number = first; number < end; ++number) {
      Batch<P, G, Edge::kNone, G::kLoads> batch;
      load_in_order(batch, program, geometry, lane, origin, number * span, 0);
      issue_loads();
      visitor.visit(batch);
      visitor.end_batch();
    }
  }
  if (!takes_rest) return;
  // Cleared, or LLVM keeps an absent piece's old values in registers through every outer loop.
  Tail<P, G> tail{};
  Singles<P, G> singles{};
  load_in_order(tail, program, geometry, lane, origin, geometry.whole, geometry.tail);
  load_singles_in_order(singles, program, geometry, lane, origin, 0);
  visitor.visit(tail);
  constexpr bool kTakesAll = G::kSingles << decltype(G::along_bits)::kMin >= G::kDepth - 1;
#pragma unroll 1
  for (u32 taken = 0; G::kSingles > 0 && taken < geometry.singles;) {
    visitor.visit(singles);
    taken += G::kSingles << geometry.along_bits;
    if (kTakesAll || taken >= geometry.singles) break;
    load_singles_in_order(singles, program, geometry, lane, origin, taken);
  }
}

}  // namespace fs
