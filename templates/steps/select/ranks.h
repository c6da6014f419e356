#pragma once

#include "steps/select/entries.h"

// From a ranking's k greatest entries to its outputs.

namespace fs {

/// Takes a piece through every pass, since the last may read what earlier ones hold.
template <int kPass = 0, class P, class G>
FS_DEVICE typename P::Element last_element(const P& program, const G& geometry,
                                           const Group<P, G>& group, Piece<P, G, 1>& piece) {
  const auto element = piece.template element<kPass>(program, geometry, group.rows, 0, 0);
  if constexpr (kPass == P::kLevels) {
    return element;
  } else {
    return last_element<kPass + 1>(program, geometry, group, piece);
  }
}

template <class P, class G>
FS_DEVICE typename P::Element element_at(const P& program, const G& geometry,
                                         const Group<P, G>& group, u32 index) {
  Piece<P, G, 1> piece;
  piece.load(program, geometry, element_place(geometry, group.origin, index));
  return last_element(program, geometry, group, piece);
}

/// The ranks that a lane stores: `first`, and every kSpacing-th after it.
template <Ranking R, u32 kSpacing>
struct Ranks {
  static constexpr int kSlots = (R::kRanks + kSpacing - 1) / kSpacing;
  using Entry = typename Entries<R>::Entry;

  u32 first;
  Entry entries[kSlots];  ///< 0 where a rank is vacant, or past k.

  /// sum(terms) adds up all lanes' kSlots terms, so they must call this together. Loading k
  /// elements again costs less than carrying a value beside every entry.
  template <class P, class G, class Sum>
  FS_DEVICE void store(const R& ranking, const G& geometry, const Group<P, G>& group, bool is_live,
                       Sum sum) const {
    typename P::Element elements[kSlots] = {};
    if constexpr (R::kGathers) {
#pragma unroll
      for (int i = 0; i < kSlots; ++i) {
        if (entries[i] == 0) continue;
        elements[i] = element_at<P>(ranking, geometry, group, Entries<R>::index_of(entries[i]));
      }
    }
    store(ranking, geometry, group, is_live, sum,
          [&](const auto& output, int i) FS_INLINE { return output.value(elements[i], 0, 0); });
  }

  /// The same where gather(output, i) gives the value of an output that gathers.
  template <class P, class G, class Sum, class Gather>
  FS_DEVICE void store(const R& ranking, const G& geometry, const Group<P, G>& group, bool is_live,
                       Sum sum, Gather gather) const {
    ranking.for_each_output([&]<RankedOutput O>(const O& output) FS_INLINE {
      using Total = typename O::Total;
      typename O::Acc values[kSlots];
      Total terms[kSlots];
#pragma unroll
      for (int i = 0; i < kSlots; ++i) {
        const auto value = O::kGathers ? gather(output, i)
                                       : output.value({}, Entries<R>::score_of(entries[i]),
                                                      Entries<R>::index_of(entries[i]));
        values[i] = R::kHasVacancies && entries[i] == 0 ? output.vacant() : value;
        const bool is_beyond = O::kRanks < R::kRanks && first + i * kSpacing >= O::kRanks;
        terms[i] = entries[i] == 0 || is_beyond ? 0 : static_cast<Total>(value);
      }
      Total total = 0;
      // Adding +0 hides from the sign of a zero total how many idle lanes took part.
      if constexpr (O::kSums) total = add(sum(terms), total);
#pragma unroll
      for (int i = 0; i < kSlots; ++i) {
        const u32 rank = first + i * kSpacing;
        if (!is_live || rank >= O::kRanks) continue;
        const auto at = geometry.result_place(group.first).moved(geometry.rank_step(), rank);
        output.store(group.rows[0], at, values[i], total);
      }
    });
  }
};

}  // namespace fs
