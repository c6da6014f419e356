#pragma once

#include "lanes.h"
#include "rows/parts.h"

// Which rows a lane works on.

namespace fs {

/// A lane's line or column: `base`, which its whole workgroup shares, plus `offset`. So only scalar
/// instructions need 64 bits.
template <class Number, class Offset>
struct Coordinate {
  Number base = 0;
  Offset offset;
  u32 excess;  ///< How far it was moved back to be at most `last`.

  /// Place `wanted` in piece number `piece`, each of `size` places. Where numbers have 64 bits,
  /// `last` counts from the start of the last piece.
  FS_DEVICE Coordinate(u32 piece, u32 size, u32 wanted, u32 last_piece, u32 last, bool fits) {
    if constexpr (sizeof(Number) == 4) {
      wanted += piece * size;
      offset = static_cast<Offset>(fits ? wanted : min(wanted, last));
      __builtin_assume(offset >= 0);
    } else {
      base = Number{piece} * size;
      const auto most = piece == last_piece ? static_cast<Offset>(last) : highest<Offset>();
      offset = fits ? static_cast<Offset>(wanted) : min(static_cast<Offset>(wanted), most);
    }
    excess = wanted - offset;
  }
};

/// G::kColumns rows that are neighbours in memory order, and their per-row values. A lane past the
/// last row, or partly so, repeats others' work and stores nothing: cross-lane steps need every
/// lane.
template <class P, class G>
struct Group {
  typename P::Place origin;  ///< Of the first row's first element.
  typename G::Output first;
  u32 repeated;  ///< How many leading rows another lane stores.
  typename P::Row rows[G::kColumns];

  FS_DEVICE void place(const G& geometry, const Lane<G>& lane, u32 tile, u32 repeat = 0) {
    using Output = typename G::Output;
    constexpr u32 kAcross = G::kRepeatsColumns ? G::kRepeat : 1;
    u32 band = G::kOneBand ? 0 : tile;
    const u32 strip = G::kOneBand ? tile : geometry.strips.take_digit(band);
    const Coordinate<typename G::Line, u32> line(
        band, lane.highs * (G::kRepeat / kAcross), repeat / kAcross * lane.highs + lane.high,
        geometry.last_band, geometry.last_line, G::kWholeLines);
    // The last lane may move back into the strip before.
    const Coordinate<typename G::Column, i32> column(
        strip, kAcross * G::kColumns << geometry.low_bits,
        ((repeat % kAcross << geometry.low_bits) + lane.low) * G::kColumns, geometry.last_strip,
        geometry.last_column, G::kWholeStrips);

    const auto corner = [&](typename G::Line number) FS_INLINE {
      return geometry.line_place(number).moved(geometry.column_step(), column.base);
    };
    if constexpr (requires { geometry.band_step(); }) {
      origin = corner(0).moved(geometry.band_step(), band).moved(geometry.line_step(), line.offset);
    } else if constexpr (G::kEvenLines && Lane<G>::kMinTeamEnd < kWaveBits) {
      origin = corner(line.base).moved(geometry.line_step(), line.offset);
    } else {
      origin = corner(line.base + line.offset);
    }
    origin = origin.moved(geometry.column_step(), column.offset);
    if constexpr (decltype(G::low_bits)::kMax == 0 && Lane<G>::kMinTeamEnd >= kWaveBits) {
      tell_arrays_apart();
    }
    first = (Output{line.base} + line.offset) * geometry.width + column.base + column.offset;
    if constexpr (G::kWholeColumns) {
      repeated = line.excess == 0 && column.excess == 0 ? 0 : G::kColumns;
    } else {
      repeated = line.excess == 0 ? column.excess : G::kColumns;
    }
  }

  FS_DEVICE bool is_live() const { return repeated == 0; }
  FS_DEVICE bool owns(u32 column) const {
    return G::kWholeColumns ? is_live() : column >= repeated;
  }

  FS_DEVICE void load_rows(const P& program, const G& geometry) {
#pragma unroll
    for (int i = 0; i < G::kColumns; ++i) {
      rows[i] = program.load_row(result_place(geometry, i));
    }
  }

  /// Before the first pass.
  FS_DEVICE void start(const P& program) {
#pragma unroll
    for (auto& row : rows) program.template settle<0>(row);
  }

  /// Takes a level's results from the states of whole rows.
  template <int kLevel, class Level>
  FS_DEVICE void finish(const Level& level, const typename Level::State* states) {
#pragma unroll
    for (int i = 0; i < G::kColumns; ++i) {
      level.keep(states[i], rows[i]);
      level.template settle<kLevel + 1>(rows[i]);
    }
  }

  /// The whole workgroup must call this together.
  FS_DEVICE void store(const P& program, const G& geometry, const Lane<G>& lane) const {
    // The team's other waves must have read what this replaces.
    if constexpr (P::kAliasesResults && G::kMaxTeamEnd > kWaveBits) barrier();
    if (!is_live() || lane.along != 0) return;
#pragma unroll
    for (int i = 0; i < G::kColumns; ++i) {
      program.store_row(rows[i], result_place(geometry, i));
    }
  }

 private:
  FS_DEVICE auto result_place(const G& geometry, int column) const {
    if constexpr (requires { geometry.result_step(); }) {
      return geometry.result_place(first).moved(geometry.result_step(), column);
    } else {
      return geometry.result_place(u64{first} + column);
    }
  }

  /// A load adds a lane's offset to a scalar address for free. But where arrays have the same
  /// offset for a row, LLVM would add the two once for all, and each pointer to that in 64 bits.
  template <int kArray = 0>
  FS_DEVICE void tell_arrays_apart() {
    if constexpr (kArray < 64 && kArray < sizeof origin / sizeof(i64)) {
      i64& offset = origin.offset[kArray];
      if ((G::kContiguousInputs >> kArray & 1) != 0 && !FS_IS_CONSTANT(offset)) {
        // LLVM may have worked it out in vector registers, and cannot copy from those by itself.
        const auto bits = static_cast<u64>(offset);
        offset =
            opaque_scalar<kArray>(u64{uniform(bits >> 32)} << 32 | uniform(static_cast<u32>(bits)));
      }
      tell_arrays_apart<kArray + 1>();
    }
  }
};

}  // namespace fs
