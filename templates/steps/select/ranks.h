#pragma once

#include "steps/select/entries.h"

// From a ranking's k greatest entries to its outputs.

namespace fs {

/// Takes a piece through every pass, since the last may read what earlier ones hold.
template <int kPass = 0, class P, class G>
FS_DEVICE typename P::Element last_element(const P& program, const G& geometry,
                                           const Group<P, G>& group, Piece<P, G, 1>& piece) {
  const auto element = piece.template element<kPass>(program, geometry, group.rows, 0, 0);
  if constexpr (kPass == P::kLastPass) {
    return element;
  } else {
    return last_element<kPass + 1>(program, geometry, group, piece);
  }
}

/// Loads the entry's element again, if it has one.
template <Ranking R, class P, class G>
FS_DEVICE typename P::Element reloaded_element(const R& ranking, const G& geometry,
                                               const Group<P, G>& group,
                                               typename Entries<R>::Entry entry) {
  if (Entries<R>::is_none(entry)) return {};
  Piece<P, G, 1> piece;
  piece.load(ranking, geometry, element_place(geometry, group.origin, Entries<R>::index_of(entry)));
  return last_element<0, P>(ranking, geometry, group, piece);
}

/// The kSlots ranks that a lane stores: `first`, and every kSpacing-th after it.
template <Ranking R, int kSlots, u32 kSpacing>
struct Ranks {
  using Entry = typename Entries<R>::Entry;

  u32 first;
  Entry entries[kSlots];  ///< 0 where a rank is vacant, or past k.

  /// sum(terms) adds up all lanes' kSlots terms, so they must call this together.
  /// element_of(entry) gives an element, if an output gathers. That costs less than carrying a
  /// value beside every entry.
  template <class P, class G, class Sum, class ElementOf>
  FS_DEVICE void store(const R& ranking, const G& geometry, const Group<P, G>& group, bool is_live,
                       Sum sum, ElementOf element_of) const {
    typename P::Element elements[kSlots] = {};
    if constexpr (R::kGathers) {
#pragma unroll
      for (int i = 0; i < kSlots; ++i) elements[i] = element_of(entries[i]);
    }
    ranking.for_each_output([&]<RankedOutput O>(const O& output) FS_INLINE {
      using Total = typename O::Total;
      typename O::Acc values[kSlots];
      Total terms[kSlots];
#pragma unroll
      for (int i = 0; i < kSlots; ++i) {
        const auto value = output.value(elements[i], Entries<R>::score_of(entries[i]),
                                        Entries<R>::index_of(entries[i]));
        values[i] = R::kHasVacancies && Entries<R>::is_none(entries[i]) ? output.vacant() : value;
        const bool is_beyond = O::kRanks < R::kRanks && first + i * kSpacing >= O::kRanks;
        terms[i] = Entries<R>::is_none(entries[i]) || is_beyond ? 0 : static_cast<Total>(value);
      }
      Total total = 0;
      // Adding +0 hides from the sign of a zero total how many idle lanes took part.
      if constexpr (O::kSums) total = add(sum(terms), total);
      const auto at = geometry.result_place(group.first);
      if constexpr (O::kStoresTotal) {
        decltype(output.finish({}, {}, {})) finished[kSlots];
#pragma unroll
        for (int i = 0; i < kSlots; ++i) {
          const auto value = output.finish(group.rows[0], values[i], total);
          finished[i] =
              Entries<R>::is_none(entries[i]) || first + i * kSpacing >= O::kRanks ? 0 : value;
        }
        const auto all = sum(finished);
        if (is_live && first == 0) output.store(at, add(all, decltype(all){0}));
      } else {
#pragma unroll
        for (int i = 0; i < kSlots; ++i) {
          const u32 rank = first + i * kSpacing;
          if (!is_live || rank >= O::kRanks) continue;
          output.store(at.moved(geometry.rank_step(), rank),
                       output.finish(group.rows[0], values[i], total));
        }
      }
    });
  }
};

}  // namespace fs
