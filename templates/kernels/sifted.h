#pragma once

#include "kernels/ranked.h"

// A long row with an in_top. One launch finds the peak of each block, and fills the device. In the
// next, a workgroup takes the row through the in_top, and through all the levels that it masks. It
// loads only the blocks whose peaks can be in, which for a sampler are a few dozen.

namespace fs {

/// Levels kFirstSifted up to kSiftedEnd have floor_key(row): each keeps only elements with at least
/// that key, in the order of the first.
template <class P>
using SieveOf = typename P::template Level<P::kFirstSifted>;

/// The whole workgroup must call each member together.
template <class P, HasBlocks G>
class Sieve {
 public:
  using Key = typename Entries<SieveOf<P>>::Key;

  FS_DEVICE explicit Sieve(const Part<P, G>& part) : part_(part) {
    const Peaks<SieveOf<P>, G> peaks(part.geometry, part.group.first);
#pragma unroll
    for (int i = 0; i < kOwn; ++i) {
      const auto entry = peaks.entry(min<u32>(own_block(i), part.geometry.blocks - 1));
      peaks_[i] = static_cast<Key>(entry >> 32);
      has_element_[i] = own_block(i) < part.geometry.blocks && entry != 0;
    }
  }

  template <Cutting L>
  FS_DEVICE typename L::State search(const L& level) {
    const Candidates<L> candidates(level, part_.group.rows[0]);
    const Key floor = level.floor_key(part_.group.rows[0]);
    if (uniform(candidates.takes_all()) != 0) return {floor, ~0U};
    // The k best blocks hold the k best elements. For weights, so many blocks are worth a try.
    const u32 enough = L::kWeighs ? 256 : uniform(static_cast<u32>(candidates.wanted()));
    Key guess = count_listed(floor) / 2 > enough ? floor_of_best(candidates, enough) : floor;
#pragma unroll 1
    for (;; guess = floor) {
      Search<L, G> search(part_.geometry, part_.lane, candidates.wanted(), false, guess);
      const u32 listed = count_listed(guess);
      const u32 expected = listed < part_.geometry.blocks / 2 ? listed + listed / 2 : level.count;
      search.by_trips(level, candidates, expected, [&](Key least, auto take) FS_INLINE {
        Taking<L, G, decltype(take)> taking{level, part_.geometry, part_.group.rows, take};
        walk(least, taking);
      });
      if (!search.fell_short() || guess <= floor) return candidates.cutoff(search.least());
    }
  }

  /// The lane's share.
  template <int kLevel, class Level>
  FS_DEVICE typename Level::State fold(const Level& level) {
    Skipping<kLevel, Level> skipping{
        level, {part_.geometry}, part_.group.rows, Accumulators<Level, G>(level)};
    walk(level.floor_key(part_.group.rows[0]), skipping);
    return *skipping.chains.totals(level);
  }

 private:
  static constexpr int kOwn = G::kPeaksPerLane;

  struct List {
    u16 blocks[kOwn * G::kBlock];
    u32 wave_totals[G::kBlock / kWaveSize];
    u32 count;
  };

  struct Unordered : G {
    static constexpr bool kAscending = false;
  };

  /// The visitor that folds. A lane computes nothing of a piece but its mask, unless it keeps any.
  template <int kLevel, class Level>
  struct Skipping {
    const Level& level;
    Unordered geometry;
    const typename P::Row* rows;
    Accumulators<Level, G> chains;

    template <class B>
    FS_DEVICE void visit(B& batch) {
#pragma unroll
      for (int i = 0; i < B::At::kCount; ++i) {
        if (!batch.pieces[i].present) continue;
        bool keeps_any = false;
#pragma unroll
        for (int step = 0; step < B::At::kDepth; ++step) {
          keeps_any |=
              level.keeps(batch.pieces[i].template element<kLevel>(level, geometry, rows, 0, step));
        }
        if (keeps_any) absorb_pieces<kLevel, 1>(level, geometry, rows, batch, i, chains.recent);
      }
    }

    FS_DEVICE void end_batch() { chains.count_batch(level); }
  };

  FS_DEVICE u32 own_block(int i) const { return i * G::kBlock + part_.lane.along; }

  /// A key that the peaks of `count` blocks reach, and of not many more.
  template <Cutting L>
  FS_DEVICE Key floor_of_best(const Candidates<L>& candidates, u32 count) const {
    typename Candidates<L>::Entry entries[kOwn];
    u32 ones[kOwn];
#pragma unroll
    for (int i = 0; i < kOwn; ++i) {
      entries[i] = has_element_[i] ? candidates.entry(peaks_[i], own_block(i)) : 0;
      ones[i] = 1;
    }
    Search<L, G, false> search(part_.geometry, part_.lane, count, false, floor_, count / 2 + 16);
    search.among(entries, ones);
    return static_cast<Key>(search.least() >> 32);
  }

  /// Lists the blocks whose peaks reach `floor`. Their order is fixed, so that of sums is too.
  FS_DEVICE u32 count_listed(Key floor) {
    if (uniform(has_list_ && floor == floor_) != 0) return listed_;
    List& list = shared_object<List>();
    u32 own = 0;
#pragma unroll
    for (int i = 0; i < kOwn; ++i) own += has_element_[i] && peaks_[i] >= floor ? 1 : 0;
    // Its barrier also follows the last use of the earlier list.
    u32 place = sum_of_later_lanes(own, part_.geometry, list.wave_totals);
#pragma unroll
    for (int i = 0; i < kOwn; ++i) {
      if (has_element_[i] && peaks_[i] >= floor) list.blocks[place++] = own_block(i);
    }
    if (part_.lane.along == 0) list.count = place;
    barrier();
    has_list_ = true;
    floor_ = floor;
    return listed_ = uniform(list.count);
  }

  template <class Visitor>
  FS_DEVICE void walk(Key floor, Visitor& visitor) {
    const auto& [program, geometry, lane, group, number] = part_;
    const u32 bits = geometry.block_bits;
    const u32 count = count_listed(floor) << bits;
    Singles<P, G> singles{};
    singles.load_singles(program, geometry, group.origin, 0, lane.along, G::kBlock);
#pragma unroll 1
    for (u32 first = 0; first < count; first += G::kLoads * G::kBlock) {
      Batch<P, G, Edge::kAbsent, G::kLoads> batch{};
#pragma unroll
      for (int i = 0; i < G::kLoads; ++i) {
        const u32 listed = first + i * G::kBlock + lane.along;
        const u32 block = shared_object<List>().blocks[min(listed, count - 1) >> bits];
        const u32 vector = block << bits | (listed & ((1U << bits) - 1));
        batch.pieces[i].load(program, geometry,
                             element_place(geometry, group.origin, vector * G::kDepth),
                             listed < count && vector < vectors_of(geometry));
      }
      visitor.visit(batch);
      visitor.end_batch();
    }
    visitor.visit(singles);
  }

  const Part<P, G>& part_;
  Key peaks_[kOwn];
  bool has_element_[kOwn];
  bool has_list_ = false;
  Key floor_ = 0;  ///< Of the list.
  u32 listed_ = 0;
};

template <StagedProgram P, HasBlocks G>
FS_DEVICE void find_sieve(const P& program, const G& geometry) {
  with_whole_row(program, geometry, [](const Part<P, G>& part) FS_INLINE {
    part.template run_folds<P::kFirstSifted>();
    find_peaks_in_row(part.geometry, part.group, workgroup_y(),
                      [&](auto body) FS_INLINE { body(SieveOf<P>{part.program}); });
  });
}

/// For later launches, a row's state is the first of its parts, and the others are empty.
template <class Level, class G>
FS_DEVICE void post_whole_row(const Level& level, const G& geometry, u64 row,
                              typename Level::State state) {
#pragma unroll 1
  for (u32 part = thread_id(); part < geometry.parts; part += G::kBlock) {
    *partial_slot<Level>(geometry, row, part) = part == 0 ? state : level.identity();
  }
}

template <StagedProgram P, HasBlocks G>
FS_DEVICE void sift_rows(const P& program, const G& geometry) {
  constexpr bool kIsLast = P::kSiftedEnd == P::kLevels && !P::kStoresElements;
  with_whole_row(program, geometry, [&](const Part<P, G>& part) FS_INLINE {
    Sieve<P, G> sieve(part);
    part.template run_folds<P::kFirstSifted>();
    for_levels<P::kFirstSifted, P::kSiftedEnd>(
        program, [&]<int kLevel, class Level>(const Level& level) FS_INLINE {
          typename Level::State state;
          if constexpr (Cutting<Level>) {
            state = sieve.search(level);
          } else {
            state = sieve.template fold<kLevel>(level);
            share_in_team<1>(level, geometry, part.lane, &state);
          }
          if constexpr (!kIsLast) post_whole_row(level, geometry, part.group.first, state);
          part.group.template finish<kLevel>(level, &state);
          return true;
        });
    if constexpr (kIsLast) part.group.store(program, geometry, part.lane);
  });
}

}  // namespace fs
