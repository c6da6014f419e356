#pragma once

#include "chains.h"
#include "rare.h"
#include "steps/kept.h"
#include "steps/program.h"
#include "walk/batch.h"

// The step that folds batches into a lane's states, in any order.

namespace fs {

/// One row's elements in kCount pieces of a batch, as reducers see them. It has no references:
/// beside an array, LLVM resolves those too late to keep what they refer to in registers.
template <class P, class G, class At, int kCount>
struct Elements {
  static constexpr int kDepth = At::kDepth;
  static constexpr int kSize = kCount * kDepth;
  static constexpr bool kAscending = G::kAscending;
  static constexpr bool kHasNeighbours = G::kColumns > 1;
  static constexpr bool kHasByteWords =
      G::kColumns == 1 && kDepth % 4 == 0 && (G::kContiguousInputs & 1) != 0 &&
      requires(typename P::Element element) {
        requires sizeof element.in0 == 1 && !Nibble<decltype(element.in0)>;
      };

  At at;
  int first_piece;
  u32 words[kHasByteWords ? kSize / 4 : 1];  ///< Of the first input.
  typename P::Element elements[kSize];

  FS_DEVICE const typename P::Element& operator[](int i) const { return elements[i]; }
  FS_DEVICE bool valid(int i) const { return i % kDepth >= at.repeated(i / kDepth); }

  FS_DEVICE int valid_count() const {
    int count = kSize;
#pragma unroll
    for (int i = 0; i < kCount; ++i) count -= min(at.repeated(i), kDepth);
    return count;
  }

  /// With kAscending, this takes an `i` that is only known at run time too.
  FS_DEVICE i64 index(int i) const {
    if constexpr (!kAscending) return elements[i].index;
    const auto place = static_cast<u32>(i);
    return at.index(first_piece + place / kDepth, place % kDepth);
  }

  /// Bytes i to i + 3 of the first input, with the invalid ones zeroed.
  FS_DEVICE u32 valid_bytes(int i) const {
    const u32 word = words[i / 4];
    const i32 invalid = max(at.repeated(i / kDepth) - i % kDepth, 0);
    return invalid >= 4 ? 0 : word >> 8 * invalid << 8 * invalid;
  }
};

template <int kPass, int kCount, class Level, class G, class B>
FS_DEVICE void absorb_pieces(const Level& level, const G& geometry, const typename Level::Row* rows,
                             B& batch, int first, typename Level::State* states) {
  using Own = Elements<Level, G, typename B::At, kCount>;
  typename Level::Element all[kCount][G::kColumns * Own::kDepth];
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    batch.pieces[first + i].template elements<kPass>(level, geometry, rows, all[i]);
  }
  absorb_columns<G::kColumns>(level, states, [&](int column) FS_INLINE {
    Own own;
    own.at = batch.at;
    own.first_piece = first;
#pragma unroll
    for (int i = 0; i < Own::kSize; ++i) {
      auto& piece = batch.pieces[first + i / Own::kDepth];
      const int step = i % Own::kDepth;
      own.elements[i] = all[i / Own::kDepth][step * G::kColumns + column];
      if constexpr (Own::kHasByteWords) own.words[i / 4] = piece.loaded.in0.words[step / 4];
    }
    return own;
  });
}

/// Folds a batch into one state for each of the rows.
template <int kPass, class Level, class G, class B>
FS_DEVICE void absorb_batch(const Level& level, const G& geometry, const typename Level::Row* rows,
                            B& batch, typename Level::State* states) {
  constexpr int kSure = B::At::kSure;
  if constexpr (kSure > 0) absorb_pieces<kPass, kSure>(level, geometry, rows, batch, 0, states);
  if constexpr (kSure < B::At::kCount) {
#pragma unroll
    for (int i = kSure; i < B::At::kCount; ++i) {
      if (batch.pieces[i].present) absorb_pieces<kPass, 1>(level, geometry, rows, batch, i, states);
    }
  }
}

/// The visitor of a walk that folds.
template <int kPass, class Level, class G>
struct Folding {
  const Level& level;
  const G& geometry;
  const typename Level::Row* rows;
  Accumulators<Level, G>& chains;

  template <class B>
  FS_DEVICE void visit(B& batch) {
    absorb_batch<kPass>(level, geometry, rows, batch, chains.recent);
  }

  FS_DEVICE void end_batch() { chains.count_batch(level); }

  /// Has take(visitor) visit several batches, which count as one link of the chain.
  template <class Take>
  FS_DEVICE void as_one_batch(Take take) {
    if constexpr (G::kOuterLoop && G::kTwoLevels) {
      Accumulators<Level, G> fresh(level);
      Folding own{level, geometry, rows, fresh};
      take(own);
#pragma unroll
      for (int i = 0; i < G::kColumns; ++i) {
        chains.recent[i] = sparing_scales<Level>([&](auto read) FS_INLINE {
          return level.combine(read(chains.recent[i]), read(fresh.recent[i]));
        });
      }
    } else {
      take(*this);
    }
  }
};

}  // namespace fs
