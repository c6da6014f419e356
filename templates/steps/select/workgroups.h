#pragma once

#include "steps/select/peaks.h"
#include "steps/select/ranks.h"
#include "steps/select/shortlist.h"

// Any k of any row: a workgroup offers a Shortlist all the row's elements, or those of its k best
// blocks.

namespace fs {

template <Ranking R, class P, class G>
class RowSelection {
 public:
  FS_DEVICE RowSelection(const R& ranking, const G& geometry, const Group<P, G>& group)
      : ranking_(ranking), geometry_(geometry), group_(group) {}

  /// Offers the whole row or, if its peaks have been found, its k best blocks.
  FS_DEVICE void offer(bool has_peaks) {
    if constexpr (HasBlocks<G>) {
      const u32 bits = geometry_.block_bits;
      const u32 count = has_peaks ? choose_blocks() << bits : vectors_of(geometry_);
      offer_vectors(count, [&](u32 number) FS_INLINE {
        return has_peaks
                   ? u32{board_.chosen[number >> bits]} << bits | (number & ((1U << bits) - 1))
                   : number;
      });
    } else {
      offer_vectors(vectors_of(geometry_), [](u32 number) FS_INLINE { return number; });
    }
  }

  /// Ends in a barrier, after which the board is free and the inputs may be overwritten.
  FS_DEVICE void store() {
    list_.sort();
    constexpr int kSlots = (R::kRanks + G::kBlock - 1) / G::kBlock;
    Ranks<R, kSlots, G::kBlock> ranks{thread_, {}};
    const u32 found = min<u32>(list_.size(), R::kRanks);
#pragma unroll
    for (int i = 0; i < kSlots; ++i) {
      const u32 rank = i * G::kBlock + thread_;
      if (rank < found) ranks.entries[i] = list_[rank];
    }
    ranks.store(
        ranking_, geometry_, group_, true,
        [&](const auto& terms) FS_INLINE { return sum_in_workgroup(terms); },
        [&](Entry entry)
            FS_INLINE { return reloaded_element(ranking_, geometry_, group_, entry); });
    barrier();
  }

 private:
  using Entry = typename Entries<R>::Entry;

  /// Puts the numbers of the best blocks into LDS, and returns how many they are.
  FS_DEVICE u32 choose_blocks() {
    offer_peaks();
    list_.trim();
    const u32 blocks = list_.size();
#pragma unroll 1
    for (u32 i = thread_; i < blocks; i += G::kBlock) {
      board_.chosen[i] = Entries<R>::index_of(list_[i]);
    }
    list_.clear();
    return blocks;
  }

  FS_DEVICE void offer_peaks() {
    const Peaks<R, G> peaks(geometry_, group_.first);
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
      Piece<P, G> vectors[G::kLoads];
#pragma unroll
      for (int i = 0; i < G::kLoads; ++i) {
        const u32 number = first + i * G::kBlock + thread_;
        const u32 vector = number < count ? vector_of(number) : ~0U;
        vectors[i].load(ranking_, geometry_,
                        element_place(geometry_, group_.origin, vector * G::kDepth),
                        vector < vectors_of(geometry_));
      }
      Singles<P, G> singles;
      singles.load_singles(ranking_, geometry_, group_.origin, first, thread_, G::kBlock);
      Entry entries[kInVectors + G::kSingles];
      score_pieces<Entries<R>, G::kLoads>(ranking_, geometry_, group_, vectors, entries);
      score_pieces<Entries<R>, G::kSingles>(ranking_, geometry_, group_, singles.pieces,
                                            entries + kInVectors);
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
      const u32 rank = i * G::kBlock + thread_;
      if (thread_ % kWaveSize == 0 && rank < R::kRanks) sums[rank / kWaveSize] = sum;
    }
    barrier();
    const T total = sum_in_lane<(R::kRanks + kWaveSize - 1) / kWaveSize>(sums);
    barrier();
    return total;
  }

  const R& ranking_;
  const G& geometry_;
  const Group<P, G>& group_;
  Board<P>& board_ = *reinterpret_cast<Board<P>*>(shared_words<P, G::kBlock>());
  Shortlist<R, G::kBlock, P> list_{board_};
  u32 thread_ = thread_id() & (G::kBlock - 1);
};

}  // namespace fs
