#pragma once

#include "reducers.h"
#include "steps/select/entries.h"
#include "steps/select/partners.h"

// A long row is cut into blocks of logical neighbours, and a block's peak is its greatest key. Rank
// the blocks by their peaks, and of equals the earlier first: the first k elements then lie in the
// first k blocks. So the launch that reads the whole input only finds maxima, whatever the data.

namespace fs {

/// One order's peaks for one row.
template <Order R, HasBlocks G>
class Peaks {
 public:
  using Entry = typename Entries<R>::Entry;
  /// A peak is an entry's key. Under `where`, its low word tells if the block has an element.
  static constexpr int kDroppedWords = R::kFilters ? 0 : 1;
  static constexpr int kWords = Entries<R>::kWords - kDroppedWords;

  FS_DEVICE Peaks(const G& geometry, typename G::Output row)
      : words_(geometry.partials + geometry.first_peak_word +
               geometry.peak_slots * R::kEarlierPeakWords +
               static_cast<i64>(row - geometry.first_row) * geometry.blocks * kWords) {}

  FS_DEVICE void set(u32 block, Entry peak) const {
#pragma unroll
    for (int i = 0; i < kWords; ++i) words_[block * kWords + i] = static_cast<u32>(peak >> 32 * i);
  }

  /// The block's entry, with its number as the index.
  FS_DEVICE Entry entry(u32 block) const {
    Entry peak = 0;
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      peak |= Entry{words_[block * kWords + i]} << 32 * (i + kDroppedWords);
    }
    return R::kFilters && peak == 0 ? 0 : Entries<R>::make(peak >> 32, block);
  }

 private:
  u32* words_;
};

/// All that a maximum needs of a batch.
template <int kCount>
struct Sized {
  static constexpr int kSize = kCount;
};

/// The peak of a lane's share of a block. Vectors past the row's last repeat that one, which lies
/// in the same block or else is for a block that is not stored.
template <Order R, class P, class G>
FS_DEVICE auto peak_in_lane(const R& ranking, const G& geometry, const Group<P, G>& group,
                            u32 first_vector) {
  using Best = Extremum<typename R::Score, R::kLargest>;
  const u32 team_bits = geometry.block_team_bits;
  auto best = Best::identity();
  bool has_element = false;
  u32 done = 0;
#pragma unroll 1
  do {
    Piece<P, G> pieces[G::kPeakLoads];
#pragma unroll
    for (int i = 0; i < G::kPeakLoads; ++i) {
      const u32 number = min(first_vector + done + (i << team_bits), vectors_of(geometry) - 1);
      pieces[i].load(ranking, geometry, element_place(geometry, group.origin, number * G::kDepth));
    }
    issue_loads();
    best = Best::absorb(best, Sized<G::kPeakLoads * G::kDepth>{}, [&](int i) FS_INLINE {
      const auto element = pieces[i / G::kDepth].template element<R::kPass>(
          ranking, geometry, group.rows, 0, i % G::kDepth);
      const auto score = ranking.score(element);
      const bool is_kept = ranking.keeps(element);
      has_element |= is_kept;
      return is_kept ? score : Best::identity().value;
    });
    done += G::kPeakLoads << team_bits;
  } while (done < 1U << geometry.block_bits);
  const auto entry = has_element ? Entries<R>::make(Entries<R>::key_of(best.value), 0) : 0;
  return entry >> 32 * Peaks<R, G>::kDroppedWords;
}

/// The share of one of the row's `block_grid` workgroups. for_each_order(body) calls body with
/// each.
template <class P, class G, class ForEachOrder>
FS_DEVICE void find_peaks_in_row(const G& geometry, const Group<P, G>& group, u32 sharer,
                                 ForEachOrder for_each_order) {
  const u32 thread = thread_id() & (G::kBlock - 1);
  const u32 team_bits = geometry.block_team_bits;
  const u32 member = thread & ((1U << team_bits) - 1);
  const u32 teams = G::kBlock >> team_bits;
#pragma unroll 1
  for (u32 first = sharer * teams; first < geometry.blocks; first += geometry.block_grid * teams) {
    const u32 block = first + (thread >> team_bits);
    for_each_order([&]<Order R>(const R& ranking) FS_INLINE {
      const auto peak = greatest_in_team<Peaks<R, G>::kWords>(
          peak_in_lane(ranking, geometry, group, (block << geometry.block_bits) + member),
          team_bits);
      if (member == 0 && block < geometry.blocks) {
        Peaks<R, G>(geometry, group.first).set(block, peak);
      }
    });
  }
}

}  // namespace fs
