#pragma once

#include "constants.h"
#include "nibbles.h"
#include "rare.h"
#include "rows/parts.h"
#include "together.h"

// A piece is what a lane loads at once, and a batch is the pieces that it has in flight. All of
// them are issued before any is used.

namespace fs {

/// What a batch does with a piece that would pass the end of its row.
enum class Edge : u8 {
  kNone,  ///< There is no such piece.
  /// It is branched over, so no element is read twice. Stores need this, and so do loads from an
  /// array that a store may replace.
  kAbsent,
  /// It moves back until it fits, and the elements that it repeats are masked. That costs no
  /// branch. Here they are all of a piece or none,
  kRepeats,
  kOverlaps,  ///< and here they may be some.
};

/// What Vector needs to know of a piece of kSteps steps.
template <class G, int kSteps, bool kStreams = decltype(G::streams)::kMin>
struct PieceShape {
  static constexpr int kColumns = G::kColumns;
  static constexpr int kDepth = kSteps;
  static constexpr auto kContiguousInputs = G::kContiguousInputs;
  static constexpr auto kNontemporalInputs = kStreams ? G::kNontemporalInputs : 0;
};

/// Calls body<kStreams>(), which is true for loads that must bypass the caches in this launch,
/// though not in all.
template <bool kChooses = true, class G, class Body>
FS_DEVICE void choose_caching(const G& geometry, Body body) {
  using Streams = decltype(G::streams);
  if constexpr (kChooses && Streams::kMin != Streams::kMax) {
    if (geometry.streams != 0) {
      // Between these, LLVM cannot merge the two kinds of load into ordinary ones.
      issue_loads();
      body.template operator()<true>();
      return issue_loads();
    }
  }
  body.template operator()<false>();
}

template <class P, class G, int kSteps = G::kDepth>
struct Piece {
  using Shape = PieceShape<G, kSteps>;
  using Place = typename P::Place;
  using Row = typename P::Row;
  static constexpr int kSize = G::kColumns * kSteps;

  Place place;
  bool present;
  typename P::template Loaded<Shape> loaded;
  typename P::Held held[kSize];

  FS_DEVICE void load(const P& program, const G& geometry, const Place& from,
                      bool is_present = true) {
    place = from;
    present = is_present;
    if (present) start_load<false>(program, geometry);
    follow_subscripts(program, geometry);
  }

  template <bool kStreams>
  FS_DEVICE void start_load(const P& program, const G& geometry) {
    if constexpr (kStreams) {
      typename P::template Loaded<PieceShape<G, kSteps, true>> streamed;
      streamed.load(program, place, geometry.column_step(), geometry.walk_step());
      loaded = bit_cast<decltype(loaded)>(streamed);
    } else {
      loaded.load(program, place, geometry.column_step(), geometry.walk_step());
    }
  }

  /// Loads the inputs whose place depends on what start_load() gives.
  FS_DEVICE void follow_subscripts(const P& program, const G& geometry) {
    if constexpr (P::kHasViews) {
      if (present) loaded.follow(program, place, geometry.column_step(), geometry.walk_step());
    }
  }

  /// One element, with its values of this pass. It costs less to ask for all at once.
  template <int kPass>
  FS_DEVICE typename P::Element element(const P& program, const G& geometry, const Row* rows,
                                        int column, int step) {
    const int i = step * G::kColumns + column;
    auto own = inputs(program, geometry, rows, i);
    program.template compute<kPass, 1, kSteps>(&own, held + i);
    return own;
  }

  /// All of them, numbered as in a Vector.
  template <int kPass, class Program>
  FS_DEVICE void elements(const Program& program, const G& geometry, const Row* rows,
                          typename P::Element* all) {
#pragma unroll
    for (int i = 0; i < kSize; ++i) all[i] = inputs(program, geometry, rows, i);
    program.template compute<kPass, kSize, kSteps>(all, held);
  }

  FS_DEVICE void store(const P& program, const G& geometry, const Row* rows) {
    typename P::Element all[kSize];
    store(program, geometry, rows, all);
  }

  /// The same, which leaves the elements in `all`.
  FS_DEVICE void store(const P& program, const G& geometry, const Row* rows,
                       typename P::Element* all) {
    elements<P::kLastPass>(program, geometry, rows, all);
    typename P::template Stored<Shape> stored;
#pragma unroll
    for (int i = 0; i < kSize; ++i) stored.set(i, all[i]);
    // Other lanes of its window must have read what this replaces.
    if constexpr (P::kReplacesWindows) wave_barrier();
    stored.store(program, place, geometry.column_step(), geometry.walk_step());
  }

  /// Comes before a load that may be branched over. Without it, LLVM converts a single element in
  /// that branch, and so waits for it there.
  FS_DEVICE void clear() {
    if constexpr (kSize == 1 && sizeof loaded % 4 == 0) {
      WordsOf<decltype(loaded)> words;
#pragma unroll
      for (u32& word : words.word) word = any_word();
      loaded = bit_cast<decltype(loaded)>(words);
    }
  }

 private:
  FS_DEVICE typename P::Element inputs(const P& program, const G& geometry, const Row* rows,
                                       int i) const {
    const int column = i % G::kColumns;
    const int step = i / G::kColumns;
    const Place first = place.moved(geometry.column_step(), column);
    // The index less the step, in a form that LLVM sees to be one value for all steps.
    const i64 start = first.index() + (geometry.walk_step().index() - 1) * step;
    return program.element(rows[column], loaded, i, first.moved(geometry.walk_step(), step), start);
  }
};

/// The neighbouring pieces that a lane takes: enough for its slots of the portable order.
template <class G>
constexpr int kAdjacent = G::kSlots > G::kDepth ? G::kSlots / G::kDepth : 1;

/// Where a lane's kLoads pieces of kSteps steps lie, in each of kRows outer rows.
template <class G, Edge kHow, int kLoads, int kRows, int kSteps>
struct Positions {
  static constexpr Edge kEdge = kHow;
  static constexpr int kCount = kRows * kLoads;
  static constexpr int kDepth = kSteps;
  static constexpr bool kMovesBack = kEdge == Edge::kRepeats || kEdge == Edge::kOverlaps;
  /// How many of the first pieces no lane branches over.
  static constexpr int kSure =
      kEdge != Edge::kAbsent ? kCount : (kSteps == G::kDepth && kCount > 0 ? G::kSureLoads : 0);
  /// After earlier batches, less than a vector may be left. Positions then count from a vector
  /// earlier, because a load can add an unsigned offset to a scalar address for free.
  static constexpr int kLead =
      kEdge == Edge::kOverlaps && (G::kSlots > 0 || (G::kWholeBatches && !G::kOneBatch)) ? kSteps
                                                                                         : 0;

  i64 row_index[kRows];  ///< The logical index of position 0.
  bool row_valid[kRows];
  i64 index_step;
  u32 first;    ///< The position of the first load.
  u32 spacing;  ///< Between loads.
  u32 end;

  /// Sets the lane's first position, and how many positions there are from 0.
  FS_DEVICE void aim(u32 first_position, u32 load_spacing, u32 remaining) {
    first = first_position + kLead;
    spacing = load_spacing;
    end = remaining + kLead;
  }

  FS_DEVICE u32 wanted(u32 load) const {
    return first + load / kAdjacent<G> * spacing + load % kAdjacent<G> * kSteps;
  }

  FS_DEVICE u32 position(u32 load) const {
    return kMovesBack ? min(wanted(load), end - kSteps) : wanted(load);
  }

  /// How many of a piece's leading steps are masked; kSteps or more if all are.
  FS_DEVICE i32 repeated(int piece) const {
    if constexpr (!kMovesBack) return 0;
    if (!row_valid[piece / kLoads]) return kSteps;
    const u32 load = piece % kLoads;
    if constexpr (kEdge == Edge::kRepeats) return wanted(load) <= end - kSteps ? 0 : kSteps;
    return static_cast<i32>(wanted(load) - position(load));
  }

  /// The logical index of a step in one run. The arguments need not be constants.
  FS_DEVICE i64 index(u32 piece, u32 step) const {
    i64 row = row_index[0];
#pragma unroll
    for (u32 later = 1; later < kRows; ++later) {
      const i64 later_row = row_index[later];
      row = piece >= later * kLoads ? later_row : row;
    }
    const u32 at = position(kRows == 1 ? piece : piece % kLoads);
    return row + (at + step) * index_step;
  }
};

template <class P, class G, Edge kEdge, int kLoads, int kRows = 1, int kSteps = G::kDepth>
struct Batch {
  using Place = typename P::Place;
  using Position = typename G::Position;
  using At = Positions<G, kEdge, kLoads, kRows, kSteps>;

  At at;
  Piece<P, G, kSteps> pieces[At::kCount == 0 ? 1 : At::kCount];

  /// Loads the pieces of one outer row, each from place_of(its number). With kChooses, the launch
  /// decides whether those that every lane has bypass the caches.
  template <bool kStreams = false, bool kChooses = false, class PlaceOf>
  FS_DEVICE void load(const P& program, const G& geometry, PlaceOf place_of, int row = 0,
                      bool valid = true) {
    at.row_valid[row] = valid;
    auto* own = pieces + row * kLoads;
    constexpr int kSure = At::kSure < kLoads ? At::kSure : kLoads;
#pragma unroll
    for (int i = 0; i < kSure; ++i) own[i].place = place_of(i);
    // Only the first loads choose. LLVM chains the two sides of a branch, and so would make a later
    // one wait for all loads before it.
    choose_caching<kChooses && kSure != 0>(geometry, [&]<bool kChosen>() FS_INLINE {
#pragma unroll
      for (int i = 0; i < kSure; ++i) {
        own[i].template start_load<kStreams || kChosen>(program, geometry);
      }
    });
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      own[i].present = i < kSure || at.wanted(i) < at.end;
      if (i < kSure) continue;
      // Finding a place in several runs takes a division, which is worth branching over too.
      if constexpr (G::kOneRun) own[i].place = place_of(i);
      own[i].clear();
      if (!own[i].present) continue;
      if constexpr (!G::kOneRun) own[i].place = place_of(i);
      own[i].template start_load<kStreams>(program, geometry);
    }
#pragma unroll
    for (int i = 0; i < kLoads; ++i) own[i].follow_subscripts(program, geometry);
  }

  /// The same where positions are evenly spaced from `from`.
  template <bool kStreams = false, bool kChooses = false>
  FS_DEVICE void load_run(const P& program, const G& geometry, const Place& from, int row = 0,
                          bool valid = true) {
    const Place step = geometry.walk_step();
    const Place origin = from.moved(step, -At::kLead);
    at.row_index[row] = origin.index();
    at.index_step = step.index();
    Place start = origin.moved(step, at.first);
    const Place distance = Place{}.moved(step, at.spacing);
    constexpr bool kIsEven = kEdge == Edge::kNone && kAdjacent<G> == 1;
    if constexpr (kIsEven && kLoads > 1) hide_named_steps(step, start);
    // Even places are asked for in turn, so each costs one addition, or none if that is a constant.
    const auto place_of = [&](int i) FS_INLINE {
      if (kIsEven && i > 0) start = start.moved(distance, 1);
      return kIsEven ? start : origin.moved(step, at.position(i));
    };
    load<kStreams, kChooses>(program, geometry, place_of, row, valid);
  }

  /// Positions count from step `start` of the row at `origin`.
  template <bool kStreams = false, bool kChooses = false>
  FS_DEVICE void load_steps(const P& program, const G& geometry, const Place& origin,
                            Position start) {
    if constexpr (G::kOneRun) {
      load_run<kStreams, kChooses>(program, geometry, origin.moved(geometry.walk_step(), start));
    } else {
      load<kStreams, kChooses>(program, geometry, [&](int i) FS_INLINE {
        return geometry.step_place(origin, start + at.position(i));
      });
    }
  }

  /// Takes the lane's share of the row's singles from number `start` on.
  FS_DEVICE void load_singles(const P& program, const G& geometry, const Place& origin,
                              Position start, u32 lane, u32 lanes) {
    const Position singles = geometry.singles;
    // Most rows have none, and one scalar test then spares all work on their places.
    if (singles == 0) {
#pragma unroll
      for (auto& piece : pieces) piece.present = false;
      return;
    }
    at.aim(lane, lanes, start < singles ? min<Position>(singles - start, kLoads * lanes) : 0);
    if constexpr (G::kOneRun) {
      load_steps(program, geometry, origin, geometry.whole + geometry.tail + start);
    } else if constexpr (kLoads > 0) {
      load(program, geometry,
           [&](int i) FS_INLINE { return geometry.single_place(origin, start + at.position(i)); });
    }
  }

 private:
  /// Where a step is given at launch, LLVM would otherwise multiply it out afresh for each load,
  /// and give each a 64-bit counter of its own in the loop.
  static FS_DEVICE void hide_named_steps(const Place& step, Place& start) {
#pragma unroll
    for (u32 i = 0; i + 1 < sizeof step.offset / sizeof(i64); ++i) {
      if (!FS_IS_CONSTANT(step.offset[i])) start.offset[i] = opaque(start.offset[i]);
    }
  }
};

/// The batch that takes the tail.
template <class P, class G, bool kWholeVectors = G::kWholeVectors>
using Tail = Batch<P, G,
                   !G::kMovesBack  ? Edge::kAbsent
                   : kWholeVectors ? Edge::kRepeats
                                   : Edge::kOverlaps,
                   G::kTailLoads, G::kRows>;

template <class P, class G>
using Singles = Batch<P, G, Edge::kAbsent, G::kSingles, 1, 1>;

}  // namespace fs
