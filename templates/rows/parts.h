#pragma once

#include "geometry.h"

// The parts of a generated Geometry, beside its tiles and teams. None of them depends on what a
// kernel computes. A row is the elements that are reduced together.

namespace fs {

/// Where the rows are. They are numbered in memory order, and lie in `lines` of `width`
/// neighbours. Those neighbours are columns, and a lane takes kColumns of them.
template <class G>
concept HasRows = requires(const G& geometry, typename G::Line line, u64 row) {
  G::kColumns;
  G::kWholeColumns;  // `width` is a multiple of kColumns.
  G::kEvenLines;     // Lines are line_step() apart.
  geometry.width;
  geometry.line_place(line);  // Of its first row's first element.
  geometry.column_step();
  geometry.result_place(row);  // In the arrays that have one entry for each row.
  // If that divides, and a lane's columns are evenly spaced there, there is a result_step() too.
};

/// Which rows a lane takes. A tile is one strip of columns in as many lines as Lane::high has
/// values, kRepeat times over.
template <class G>
concept HasStrips = HasRows<G> && requires(const G& geometry, u32 tile) {
  typename G::Column;
  G::kRepeat;
  G::kRepeatsColumns;  // The repeats lie side by side, not in further lines.
  G::kWholeLines;      // No lane lies past the last line.
  G::kWholeStrips;     // Nor past the last column.
  G::kOneBand;         // All tiles have the same lines. If not, tiles count strips first.
  geometry.strips.take_digit(tile);
  geometry.last_band;
  geometry.last_strip;
  // Where lines have 64 bits and lanes of a wave take different ones, there is a band_step() too.
  geometry.last_line;    // As Coordinate counts them: the last line,
  geometry.last_column;  // and the last column at which a lane may start.
};

/// How a team walks a row: `whole` steps in whole batches, then `tail` more, then `singles` that
/// fill no vector.
template <class G>
concept HasWalk = requires(const G& geometry) {
  typename G::Position;
  G::kDepth;              // Steps in one load.
  G::kLoads;              // In a whole batch.
  G::kTailLoads;          // In the batch that takes the tail; 0 if there is never one.
  G::kSureLoads;          // Those of them that every lane has.
  G::kSingles;            // The singles that a lane takes at a time.
  G::kMovesBack;          // The tail's policy; see Edge. If so, only held rows have singles.
  G::kLargestPiece;       // If not 0, the tail is taken in pieces; see Walker::take_pieces().
  G::kSlots;              // Those of the portable order that a lane has at a time; else 0.
  G::kContiguousInputs;   // A bit for each array whose vectors are neighbours in memory.
  G::kSteadyInputs;       // A bit for each input that is the same in all of a lane's columns.
  G::kNontemporalInputs;  // A bit for each array that bypasses the caches if the launch `streams`.
  G::kWholeBatches;       // There may be a whole batch.
  G::kOneBatch;      // There is no more than one. `whole` is 0, and so is a whole one's `tail`.
  G::kWholeVectors;  // The tail is a multiple of kDepth.
  G::kOneRun;        // Steps are evenly spaced. If not, step_place() and single_place() find them.
  G::kOuterLoop;     // The walk is repeated for `outer_rows`, at outer_place().
  G::kRows;          // Outer rows in one batch.
  G::kRowLanes;      // Only `walk_bits` of along_bits share the walk; the others pick an outer row.
  G::kTwoLevels;     // A lane may meet more than kChain batches.
  G::kAscending;     // A lane meets its elements in logical order.
  geometry.streams;
  geometry.whole;
  geometry.tail;
  geometry
      .tail_share;  // If not 0, there is only the tail, and each part takes so many steps of it.
  geometry.singles;
  geometry.walk_step();
};

/// How workgroups share a row. If it `is_split`, a launch runs one `pass` over `parts` of it, and
/// takes the results of earlier passes from `partials`, the workspace.
template <class G>
concept HasSplit = requires(const G& geometry) {
  G::kPartLoads;    // The parts that a lane loads at a time.
  G::kChainsParts;  // It may gather more than kPartChain of them, and not in the portable order.
  geometry.is_split;
  geometry.pass;
  geometry.parts;
  geometry.walk_parts;       // The grid's y counts these first,
  geometry.outer_parts;      // and then these.
  geometry.part_layer_bits;  // Where y is too short, so many low bits of a tile count on.
  geometry.partial_bits;     // See partial_slot().
  geometry.slots;            // The states that the workspace has for each pass.
  geometry.first_row;        // The row that the first of them is for.
};

template <class G>
concept DenseGeometry = HasTeams<G> && HasStrips<G> && HasWalk<G> && HasSplit<G>;

}  // namespace fs
