#pragma once

#include "lanes.h"
#include "walk/batch.h"

// How a team steps along a row: in whole batches, and then a tail. Workgroups that share a row take
// its batches in turn, so that they stream through memory side by side. In the portable order each
// takes a chunk instead.
//
// A visitor says what becomes of the batches. It has visit(batch), and end_batch(), which follows
// each whole one. What it does not read, the compiler does not load.

namespace fs {

/// How many of a team's bits share the walked axis.
template <class G>
FS_DEVICE auto walk_bits_of(const G& geometry) {
  if constexpr (G::kRowLanes) {
    return geometry.walk_bits;
  } else {
    return geometry.along_bits;
  }
}

/// Lane `number` of the 2^bits that share the walked axis.
template <class P, class G, class Bits>
struct Walker {
  using Place = typename P::Place;
  using Position = typename G::Position;
  static constexpr u32 kLaneSteps = G::kDepth * kAdjacent<G>;
  static constexpr int kRoundLoads = kPortableSteps * kAdjacent<G>;
  /// A group of lanes that reads whole cache lines takes all its loads of a batch side by side, so
  /// that they share one address register whatever the size of the team.
  static constexpr bool kInGroups =
      decltype(G::low_bits)::kMax == 0 && Bits::kMin >= 3 && G::kSlots == 0;
  static constexpr u32 kGroup = 1U << (Bits::kMin < kWaveBits ? Bits::kMin : kWaveBits);

  const P& program;
  const G& geometry;
  Bits bits;
  u32 number;

  /// Visits part number `part` of the walked axis, in the G::kRows outer rows from `row`. Where
  /// G::kOneBatch, this is for a batch that is not whole.
  template <class Visitor>
  FS_DEVICE void walk(const Place& origin, Position row, Position part, Visitor& visitor) const {
    if constexpr (kStartsWithTail) take_tail(origin, row, visitor);
    const Place from = outer_place(origin, row);
    const u32 span = span_of(G::kLoads);
    Position start = part * (G::kSlots > 0 ? kPortableChunk : span);
    const Position chunk_end = start + kPortableChunk;
    const bool is_chunk = G::kSlots > 0 && kMayBeSplit;
    if constexpr (G::kWholeBatches && !G::kOneBatch) {
      const Position end = is_chunk ? min<Position>(chunk_end, geometry.whole) : geometry.whole;
      const Position stride = G::kSlots > 0 ? span : Position{geometry.walk_parts} * span;
#pragma unroll 1
      for (; start < end; start += stride) take_whole<G::kLoads, true>(from, start, visitor);
    }
    const bool has_tail = !kMayBeSplit || geometry.tail_share != 0 ||
                          (start == geometry.whole && !(is_chunk && start == chunk_end));
    if constexpr (G::kSlots > 0) {
      if (has_tail) take_last_rounds(from, visitor);
    } else if constexpr (!G::kMovesBack) {
      take_tail_and_singles(from, has_tail, part, visitor);
    } else if constexpr (!kStartsWithTail) {
      if (has_tail || G::kOneBatch || !G::kWholeBatches) take_tail(origin, row, visitor);
    }
  }

  /// And this is for one that is.
  template <class Visitor>
  FS_DEVICE void walk_whole_batch(const Place& origin, Position row, Visitor& visitor) const {
    take_whole(outer_place(origin, row), 0, visitor);
  }

 private:
  static constexpr bool kMayBeSplit = decltype(G::is_split)::kMax > 0;
  /// What a lane folds first needs no merge, and short rows are nothing but a tail.
  static constexpr bool kStartsWithTail =
      G::kLargestPiece > 0 && !G::kAscending && !G::kOuterLoop && !kMayBeSplit;

  FS_DEVICE u32 spacing() const { return kLaneSteps << bits; }
  FS_DEVICE u32 span_of(u32 loads) const { return loads * G::kDepth << bits; }

  FS_DEVICE Place outer_place(const Place& origin, Position row) const {
    if constexpr (G::kOuterLoop) return geometry.outer_place(origin, row);
    return origin;
  }

  /// The optimiser would hoist all that follows from a lane's position out of the loops: for a
  /// portable round, with maps of the index or wide states, more than the registers hold.
  FS_DEVICE u32 first_step() const {
    const u32 first = number * kLaneSteps;
    return G::kSlots > 1 && P::kCrowdsRegisters ? pin(first) : first;
  }

  template <int kLoads = G::kLoads, bool kMayStream = false, class Visitor>
  FS_DEVICE void take_whole(const Place& from, Position start, Visitor& visitor) const {
    static_assert(G::kRows == 1, "whole batches are never masked");
    Batch<P, G, Edge::kNone, kLoads> batch;
    if constexpr (kInGroups) {
      const u32 slot = number / kGroup * kGroup * kLoads + number % kGroup;
      batch.at.aim(slot * G::kDepth, G::kDepth * kGroup, 0);
    } else {
      batch.at.aim(first_step(), spacing(), 0);
    }
    batch.template load_steps<false, kMayStream>(program, geometry, from, start);
    // This costs a few waits, so a lone fold has it only for a batch that may be all of a row.
    const bool may_be_row = G::kOneBatch || (!G::kOneTile && G::kColumns == 1 && G::kTailLoads > 0);
    if (!G::kMovesBack || G::kSlots == 1 || (G::kSlots == 0 && may_be_row)) issue_loads();
    visitor.visit(batch);
    visitor.end_batch();
  }

  /// Takes a tail whose loads may move back.
  template <class Visitor>
  FS_DEVICE void take_tail(const Place& origin, Position row, Visitor& visitor) const {
    if constexpr (G::kTailLoads > 0) {
      if (G::kWholeBatches && !G::kOneBatch && geometry.tail == 0) return;
      if constexpr (G::kLargestPiece == 0) {
        take_masked(origin, row, visitor);
      } else {
        const Place rest = outer_place(origin, row).moved(geometry.walk_step(), geometry.whole);
        visitor.as_one_batch([&](auto& own) FS_INLINE { take_in_pieces(rest, own); });
      }
      if constexpr (G::kOuterLoop || kStartsWithTail) visitor.end_batch();
    }
  }

  /// Takes the `loads` % (2 * kLoads) loads before `end`, as one batch for each bit of that number.
  /// The branches nest, so that all loads are issued before any is used; and all lanes take the
  /// same ones, so they cost far less than masks do.
  template <int kLoads, class Visitor>
  FS_DEVICE void take_pieces(const Place& end, u32 loads, Visitor& visitor) const {
    if constexpr (kLoads == 0) {
      issue_loads();
    } else if ((loads & kLoads) != 0) {
      Batch<P, G, Edge::kNone, kLoads> batch;
      batch.at.aim(0, kInGroups ? G::kDepth * kGroup : spacing(), 0);
      const Place start = end.moved(Place{}.moved(geometry.walk_step(), batch.at.spacing), -kLoads);
      batch.load_run(program, geometry, start);
      take_pieces<kLoads / 2>(start, loads, visitor);
      visitor.visit(batch);
    } else {
      take_pieces<kLoads / 2>(end, loads, visitor);
    }
  }

  /// Takes a tail whose length is given at launch. Lanes past its end skip the last load, whose
  /// elements are masked only if the tail ends within a vector.
  template <class Visitor>
  FS_DEVICE void take_in_pieces(const Place& from, Visitor& visitor) const {
    const u32 loads = geometry.tail / G::kDepth >> bits;
    const u32 position = span_of(loads) + first_step();
    const Place last = from.moved(geometry.walk_step(), position);
    const bool has_rest = position < geometry.tail;
    Batch<P, G, G::kWholeVectors ? Edge::kNone : Edge::kOverlaps, 1> rest;
    rest.at.aim(G::kWholeVectors ? 0 : position, spacing(), geometry.tail);
    if (has_rest) rest.load_run(program, geometry, G::kWholeVectors ? last : from);
    const u32 group_end = (number / kGroup + 1) * kGroup * loads + number % kGroup;
    take_pieces<G::kLargestPiece>(
        kInGroups ? from.moved(geometry.walk_step(), group_end * G::kDepth) : last, loads, visitor);
    if (!has_rest) return;
    // Up to four masks cost no more than a branch round them.
    if constexpr (!G::kWholeVectors && G::kDepth > 4) {
      if (geometry.tail % G::kDepth == 0) {
        Batch<P, G, Edge::kNone, 1> whole{
            {{rest.at.row_index[0]}, {true}, rest.at.index_step, rest.at.first}, {rest.pieces[0]}};
        return visitor.visit(whole);
      }
    }
    visitor.visit(rest);
  }

  /// Takes the tail in one masked batch, for the G::kRows outer rows from `row`.
  template <class Visitor>
  FS_DEVICE void take_masked(const Place& origin, Position row, Visitor& visitor) const {
    const auto tail_of = [&](Position outer) FS_INLINE {
      return outer_place(origin, outer).moved(geometry.walk_step(), geometry.whole);
    };
    Tail<P, G> batch;
    batch.at.aim(first_step(), spacing(), geometry.tail);
    const Place first = tail_of(row);
    batch.load_run(program, geometry, first);
    if constexpr (G::kRows > 1) {
      const auto left =
          static_cast<u32>(min<Position>(geometry.outer_rows - row, G::kRows * G::kBlock));
#pragma unroll
      for (int i = 1; i < G::kRows; ++i) {
        const u32 later = i << (geometry.along_bits - bits);
        const bool valid = later < left;
        if constexpr (G::kEvenOuterRows) {
          const Place moved = first.moved(geometry.outer_step(), later);
          batch.load_run(program, geometry, first.or_if(valid, moved), i, valid);
        } else {
          batch.load_run(program, geometry, tail_of(valid ? row + later : row), i, valid);
        }
      }
    }
    issue_loads();
    visitor.visit(batch);
  }

  /// Takes the tail of the portable order: perhaps a whole round, and then part of one.
  template <class Visitor>
  FS_DEVICE void take_last_rounds(const Place& from, Visitor& visitor) const {
    Position start = geometry.whole;
    u32 left = geometry.tail;
    if constexpr (G::kLoads > kRoundLoads) {
      static_assert(G::kLoads == 2 * kRoundLoads);
      if (const u32 round = span_of(kRoundLoads); left >= round) {
        take_whole<kRoundLoads>(from, start, visitor);
        start += round;
        left -= round;
      }
    }
    const auto take = [&](auto batch) FS_INLINE {
      batch.at.aim(first_step(), spacing(), left);
      batch.load_steps(program, geometry, from, start);
      if constexpr (G::kSlots == 1) issue_loads();
      visitor.visit(batch);
    };
    if (G::kTailLoads == 0 || left == 0) return;
    if (G::kWholeVectors || left % G::kDepth == 0) {
      take(Tail<P, G, true>{});
    } else if constexpr (!G::kWholeVectors) {
      take(Tail<P, G, false>{});
    }
  }

  /// Most segments are nothing but these two, so both are loaded before either is used.
  template <class Visitor>
  FS_DEVICE void take_tail_and_singles(const Place& from, bool has_tail, Position part,
                                       Visitor& visitor) const {
    // Pinned, or the tail's addresses would be worked out early, and held through the loop.
    const u32 late = G::kWholeBatches ? pin(number) & (G::kBlock - 1) : number;
    // Cleared, or LLVM keeps an absent piece's old values in registers through every outer loop.
    Tail<P, G> tail{};
    Singles<P, G> singles{};
    const u32 share = geometry.tail_share;
    const u32 skipped = part * share;
    const u32 end = share != 0 ? min<u32>(skipped + share, geometry.tail) : geometry.tail;
    tail.at.aim(skipped + late * kLaneSteps, spacing(), has_tail ? end : 0);
    tail.load_steps(program, geometry, from, geometry.whole);
    const u32 round = G::kSingles << bits;
    constexpr bool kTakesAll =
        G::kSingles == 0 || (G::kOneRun && G::kSingles << Bits::kMin >= G::kDepth - 1);
    // So few go with the tail, whose part is the likeliest to have no other load to wait for.
    Position start = !kTakesAll || share != 0 ? part * round : has_tail ? 0 : round;
    singles.load_singles(program, geometry, from, start, late, 1U << bits);
    visitor.visit(tail);
#pragma unroll 1
    for (;;) {
      visitor.visit(singles);
      start += Position{geometry.walk_parts} * round;
      if (kTakesAll || start >= geometry.singles) break;
      if constexpr (!G::kOneRun) visitor.end_batch();
      singles.load_singles(program, geometry, from, start, late, 1U << bits);
    }
  }
};

/// Visits part number `part` of the row at `origin`, as one lane of a team.
template <class P, class G, class Visitor>
FS_DEVICE void walk_row(const P& program, const G& geometry, const Lane<G>& lane,
                        const typename P::Place& origin, typename G::Position part,
                        Visitor& visitor) {
  using Position = typename G::Position;
  const auto bits = walk_bits_of(geometry);
  const Walker<P, G, decltype(walk_bits_of(geometry))> walker{
      program, geometry, bits, G::kRowLanes ? lane.along & ((1U << bits) - 1) : lane.along};
  const auto for_outer_rows = [&](auto take) FS_INLINE {
    if constexpr (G::kOuterLoop) {
      const u32 rows_at_once = G::kRows << (geometry.along_bits - bits);
      auto outer_part = static_cast<u32>(part);
      const u32 walk_part = geometry.walk_part.take_digit(outer_part);
      const u32 own_row = G::kRowLanes ? lane.along >> bits : 0;
#pragma unroll 1
      for (Position row = outer_part * rows_at_once + own_row; row < geometry.outer_rows;
           row += geometry.outer_parts * rows_at_once) {
        take(row, walk_part);
      }
    } else {
      take(0, part);
    }
  };
  // Decided outside the loop, or LLVM would prepare the addresses of both ways before it.
  if constexpr (G::kOneBatch && G::kWholeBatches) {
    if (geometry.tail == 0) {
      return for_outer_rows([&](Position row, Position /*walk_part*/)
                                FS_INLINE { walker.walk_whole_batch(origin, row, visitor); });
    }
  }
  for_outer_rows([&](Position row, Position walk_part)
                     FS_INLINE { walker.walk(origin, row, walk_part, visitor); });
}

}  // namespace fs
