#pragma once

#include "select/peaks.h"
#include "select/ranks.h"
#include "select/shortlist.h"

// Any k of any row: a workgroup offers a Shortlist all the row's elements, or those of its k best
// blocks.

namespace fs {

template <Rankings S, Ranking R, class P, class G>
class RowSelection {
 public:
  FS_DEVICE RowSelection(const R& ranking, const G& geometry, const Group<P, G>& group,
                         Board<S>& board)
      : ranking_(ranking), geometry_(geometry), group_(group), board_(board), list_(board) {}

  /// Offers the whole row or, if its peaks have been found, its k best blocks. `chosen` is LDS with
  /// room for k numbers.
  FS_DEVICE void offer(bool has_peaks, u32* chosen) {
    if constexpr (HasBlocks<G>) {
      const u32 bits = geometry_.block_bits;
      const u32 count = has_peaks ? choose_blocks(chosen) << bits : geometry_.vectors;
      offer_vectors(count, [&](u32 number) FS_INLINE {
        return has_peaks ? chosen[number >> bits] << bits | (number & ((1U << bits) - 1)) : number;
      });
    } else {
      offer_vectors(geometry_.vectors, [](u32 number) FS_INLINE { return number; });
    }
  }

  /// Ends in a barrier, after which the board is free and the inputs may be overwritten.
  FS_DEVICE void store() {
    list_.sort();
    Ranks<R, G::kBlock> ranks{thread_, {}};
    const u32 found = min<u32>(list_.size(), R::kRanks);
#pragma unroll
    for (int i = 0; i < ranks.kSlots; ++i) {
      const u32 rank = i * G::kBlock + thread_;
      if (rank < found) ranks.entries[i] = list_[rank];
    }
    ranks.store(ranking_, geometry_, group_, true,
                [&](const auto& terms) FS_INLINE { return sum_in_workgroup(terms); });
    barrier();
  }

 private:
  using Entry = typename Entries<R>::Entry;

  /// Puts the numbers of the best blocks into LDS, and returns how many they are.
  FS_DEVICE u32 choose_blocks(u32* chosen) {
    offer_peaks();
    list_.trim();
    const u32 blocks = list_.size();
#pragma unroll 1
    for (u32 i = thread_; i < blocks; i += G::kBlock) chosen[i] = Entries<R>::index_of(list_[i]);
    list_.clear();
    return blocks;
  }

  FS_DEVICE void offer_peaks() {
    const Peaks<R, G> peaks(geometry_, group_.number);
#pragma unroll 1
    for (u32 first = 0; first < geometry_.blocks; first += G::kPeaksPerLane * G::kBlock) {
      Entry entries[G::kPeaksPerLane];
#pragma unroll
      for (int i = 0; i < G::kPeaksPerLane; ++i) {
        const u32 block = first + i * G::kBlock + thread_;
        const Entry entry = peaks.entry(min<u32>(block, geometry_.blocks - 1));
        entries[i] = block < geometry_.blocks ? entry : 0;
      }
      list_.offer(entries);
    }
  }

  /// Offers vector_of(number) for each number below `count`, and the steps after the last vector.
  template <class VectorOf>
  FS_DEVICE void offer_vectors(u32 count, VectorOf vector_of) {
    constexpr int kInVectors = G::kLoads * G::kDepth;
    u32 first = 0;
#pragma unroll 1
    do {
      PieceSet<P, G, G::kDepth, G::kLoads, 0> vectors;
      vectors.load(
          ranking_, geometry_,
          [&](int i) FS_INLINE {
            const u32 number = first + i * G::kBlock + thread_;
            return number < count ? vector_of(number) : ~0U;
          },
          geometry_.vectors,
          [&](u32 vector) FS_INLINE { return geometry_.vector_place(group_.origin, vector); });
      PieceSet<P, G, 1, G::kLeftoverLoads, 0> leftovers;
      leftovers.load(
          ranking_, geometry_, [&](int /*i*/) FS_INLINE { return first + thread_; },
          geometry_.leftover,
          [&](u32 step) FS_INLINE {
            return geometry_.vector_place(group_.origin, geometry_.vectors)
                .moved(geometry_.walk_step(), step);
          });
      Entry entries[kInVectors + G::kLeftoverLoads];
      Entries<R>::of_pieces(ranking_, geometry_, group_, vectors, entries);
      Entries<R>::of_pieces(ranking_, geometry_, group_, leftovers, entries + kInVectors);
      list_.offer(entries);
      first += G::kLoads * G::kBlock;
    } while (first < count);
  }

  template <class T, int kSlots>
  FS_DEVICE T sum_in_workgroup(const T (&terms)[kSlots]) const {
    T* const sums = reinterpret_cast<T*>(board_.sums);
#pragma unroll
    for (int i = 0; i < kSlots; ++i) {
      const T sum = sum_in_team(terms[i], kWaveBits);
      if (thread_ % kWaveSize == 0) sums[(i * G::kBlock + thread_) / kWaveSize] = sum;
    }
    barrier();
    const T total = sum_in_lane<(R::kRanks + kWaveSize - 1) / kWaveSize>(sums);
    barrier();
    return total;
  }

  const R& ranking_;
  const G& geometry_;
  const Group<P, G>& group_;
  Board<S>& board_;
  Shortlist<R, G::kBlock, S> list_;
  u32 thread_ = thread_id() & (G::kBlock - 1);
};

/// All that follows the folds. A row that `has_peaks` is shared among workgroups, and if the kernel
/// stores elements, later launches store those and the row's results.
template <Rankings S, class P, class G>
FS_DEVICE void select_and_store(const Part<P, G>& part, bool has_peaks) {
  // NOLINTBEGIN(bugprone-dynamic-static-initializers): LDS is never initialised.
  FS_SHARED Board<S> board;
  FS_SHARED u32 chosen[S::kMostRanks];
  // NOLINTEND(bugprone-dynamic-static-initializers)
  S::for_each(part.program, [&]<Ranking R>(const R& ranking) FS_INLINE {
    RowSelection<S, R, P, G> selection(ranking, part.geometry, part.group, board);
    selection.offer(has_peaks, chosen);
    selection.store();
  });
  if constexpr (P::kStoresElements) {
    if (has_peaks) return;
    if (part.group.live) {
      part.walk([&](auto& pieces)
                    FS_INLINE { pieces.store(part.program, part.geometry, part.group); });
    }
  }
  part.group.store(part.program, part.geometry, part.lane);
}

/// Follows find_peaks() if the Geometry has blocks.
template <Rankings S, StagedProgram P, SelectGeometry G>
FS_DEVICE void select_in_workgroups(const P& program, const G& geometry) {
  for_each_folded_row(program, geometry, [](const Part<P, G>& part) FS_INLINE {
    select_and_store<S>(part, HasBlocks<G>);
  });
}

}  // namespace fs
