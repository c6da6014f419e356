#pragma once

#include "steps/select/candidates.h"
#include "steps/select/memory.h"
#include "steps/select/partners.h"
#include "walk/walk.h"

// How a team of any size finds where an in_top ends: a radix select by weight. Each round cuts the
// range of entries that is left into a few bins for each lane, adds up the bins in LDS, and keeps
// the one in which the total from the top reaches what is wanted. The atomics add integers.

namespace fs {

/// The whole workgroup must call each member together, unless its teams lie within waves. Without
/// kWeighs, the search counts entries.
template <Cutting L, class G, bool kWeighs = L::kWeighs>
class Search {
 public:
  using Key = typename Entries<L>::Key;
  using Entry = typename Entries<L>::Entry;
  using Sum = typename UnsignedOfSize<kWeighs ? 8 : 4>::Type;

  /// Among the keys from `floor` up. It may stop with up to `slack` entries too many.
  FS_DEVICE Search(const G& geometry, const Lane<G>& lane, Sum wanted, bool is_done, Key floor = 0,
                   u32 slack = 0)
      : geometry_(geometry),
        along_(lane.along),
        first_thread_(kIsAlone ? 0 : thread_id() - lane.along),
        words_(shared_words<L, G::kBlock>() + first_thread_ * kOwn * L::kCandidateBytes / 4),
        slack_(slack),
        wanted_(wanted),
        low_(Entry{floor} << 32 | 1),
        span_((~Entry{0} >> (8 * sizeof(Entry) - kEntryBits)) - low_),
        is_done_(is_done) {}

  /// Once it is done, the entries from this one up are in.
  FS_DEVICE Entry least() const { return low_; }
  /// Whether all the entries together weigh too little.
  FS_DEVICE bool fell_short() const { return members_ == 0; }

  /// For entries that the lanes hold.
  template <int kCount>
  FS_DEVICE void among(const Entry (&entries)[kCount], const Sum (&weights)[kCount]) {
    if (is_idle()) return;
    clear();
#pragma unroll 1
    do {
      const u32 shift = digit_shift();
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        if (contains(entries[i])) add_to_bin(entries[i], weights[i], shift);
      }
    } while (narrow());
    synchronise();
  }

  /// For elements that must be loaded. trip(floor, take) calls take(element, is_valid) for the
  /// lane's share of them, and may skip any whose key is below `floor`. A workgroup lists those
  /// that are left as soon as they fit, and `expected` is a guess at how many they are at first.
  template <class Trip>
  FS_DEVICE void by_trips(const L& level, const Candidates<L>& candidates, u32 expected,
                          Trip trip) {
    if (is_idle()) return;
    clear();
#pragma unroll 1
    for (;;) {
      const bool lists = kIsAlone && expected <= bins();
      const u32 shift = digit_shift();
      trip(static_cast<Key>(low_ >> 32), [&](const auto& element, bool is_valid) FS_INLINE {
        const Entry entry = candidates.entry(element, is_valid);
        if (!contains(entry)) return;
        if (lists) return append(entry, level.weight(element));
        add_to_bin<true>(entry, candidates.units(level.weight(element)), shift);
      });
      if (!lists) {
        if (!narrow()) return synchronise();
        expected = members_;
        continue;
      }
      barrier();
      expected = uniform(notes().listed);
      if (expected <= bins()) break;
      barrier();
      clear();
    }
    if constexpr (kIsAlone) among_listed(candidates, expected);
  }

 private:
  using Along = decltype(G::along_bits);
  static_assert(G::kColumns == 1 && decltype(G::low_bits)::kMax == 0);
  static constexpr u32 kOwnBits = own_bin_bits(G::kBlock);
  static constexpr u32 kOwn = 1U << kOwnBits;
  static constexpr u32 kEntryBits = 32 * Entries<L>::kWords;
  static constexpr u32 kTeams = G::kOneTeam ? 1 : G::kBlock >> Along::kMin;
  static constexpr bool kIsAlone = kTeams == 1;
  static constexpr bool kSpansWaves = G::kMaxTeamEnd > kWaveBits;
  static constexpr u64 kFull = Candidates<L>::kFull;

  /// The bin in which a team's in_top ends. It has no members if there is none.
  struct Finding {
    u64 wanted;  ///< Of that bin.
    u32 digit;
    u32 members;
  };

  struct Notes {
    Finding findings[kTeams];
    u64 wave_totals[G::kBlock / kWaveSize];
    u32 pending;  ///< Grows in each round after which some team needs another.
    u32 listed;
  };

  using Weight = typename Candidates<L>::Weight;

  static FS_DEVICE Notes& notes() { return shared_object<Notes>(); }

  FS_DEVICE u32 bins() const { return kOwn << geometry_.along_bits; }
  FS_DEVICE u32* counts() const { return words_; }
  FS_DEVICE u64* sums() const { return reinterpret_cast<u64*>(words_ + bins()); }
  /// While candidates are listed, their entries take the place of the bins, and these follow.
  FS_DEVICE Weight* listed_weights() const {
    return reinterpret_cast<Weight*>(words_ + bins() * Entries<L>::kWords);
  }
  FS_DEVICE bool contains(Entry entry) const { return entry - low_ <= span_; }

  static FS_DEVICE void synchronise() { kSpansWaves ? barrier() : wave_barrier(); }

  FS_DEVICE bool is_idle() const {
    if constexpr (kIsAlone) return uniform(is_done_) != 0;
    return !kSpansWaves && !in_any_lane(!is_done_);
  }

  FS_DEVICE u32 digit_shift() const {
    const auto key = static_cast<Key>(span_ >> 32);
    const u32 width = key != 0 ? 32 + bit_width(key) : bit_width(static_cast<u32>(span_) | 1);
    return max<i32>(width - kOwnBits - geometry_.along_bits, 0);
  }

  FS_DEVICE void clear_bins() const {
#pragma unroll
    for (u32 i = 0; i < kOwn; ++i) {
      counts()[along_ * kOwn + i] = 0;
      if constexpr (kWeighs) sums()[along_ * kOwn + i] = 0;
    }
  }

  FS_DEVICE void clear() {
    clear_bins();
    if ((kSpansWaves || kIsAlone) && thread_id() == 0) notes().pending = notes().listed = 0;
    synchronise();
  }

  /// A held row is too short for a bin to overflow. In any other, a lane that has added much goes
  /// on to cap each bin that it adds to.
  template <bool kCaps = false>
  FS_DEVICE void add_to_bin(Entry entry, Sum weight, u32 shift) {
    const auto digit = static_cast<u32>((entry - low_) >> shift);
    add_to_shared(counts() + digit, 1U);
    if constexpr (kWeighs) {
      add_to_shared(sums() + digit, weight);
      if constexpr (kCaps) added_ += weight;
      if (kCaps && added_ >= 16 * kFull) {
        added_ = 16 * kFull;
        cap_in_shared(sums() + digit, kFull);
      }
    }
  }

  FS_DEVICE void append(Entry entry, Weight weight) const {
    // LLVM would turn an atomic on an address that all lanes share into a loop over the lanes.
    const u32 place = add_to_shared(&notes().listed + opaque(0U), 1U);
    if (place >= bins()) return;
    Entries<L>::write(words_, place, entry);
    if constexpr (kWeighs) listed_weights()[place] = weight;
  }

  FS_DEVICE void among_listed(const Candidates<L>& candidates, u32 count) {
    Entry entries[kOwn];
    Sum weights[kOwn];
#pragma unroll
    for (u32 i = 0; i < kOwn; ++i) {
      const u32 place = (i << geometry_.along_bits) + along_;
      entries[i] = place < count ? Entries<L>::read(words_, place) : 0;
      weights[i] = candidates.units(kWeighs && place < count ? listed_weights()[place] : 0);
    }
    barrier();
    among(entries, weights);
  }

  FS_DEVICE bool settles(const Finding& found) const {
    return found.members <= (kWeighs ? 1 : static_cast<u32>(found.wanted) + slack_);
  }

  /// The lane that has the bin says which it is. If none has, the first lane says so.
  FS_DEVICE void find_bin(Finding& finding) const {
    u32 members[kOwn];
    Sum weights[kOwn];
#pragma unroll
    for (u32 i = 0; i < kOwn; ++i) {
      weights[i] = members[i] = counts()[along_ * kOwn + i];
      if constexpr (kWeighs) weights[i] = min(sums()[along_ * kOwn + i], kFull);
    }
    clear_bins();
    const Sum own = sum_in_lane<kOwn>(weights);
    Sum above = sum_of_later_lanes(own, geometry_, reinterpret_cast<Sum*>(notes().wave_totals));
    if (is_done_ || above >= wanted_ || (above + own < wanted_ && along_ != 0)) return;
    Finding found{};
#pragma unroll
    for (int i = kOwn - 1; i >= 0; --i) {
      if (above < wanted_) found = {wanted_ - above, along_ * kOwn + i, members[i]};
      above += weights[i];
    }
    if (above < wanted_) found.members = 0;
    finding = found;
    if (kSpansWaves && !kIsAlone && !settles(found)) {
      add_to_shared(&notes().pending + opaque(0U), 1U);
    }
  }

  /// Ends a round, and returns whether another must follow.
  FS_DEVICE bool narrow() {
    Finding& finding = notes().findings[first_thread_ >> Along::kMin];
    synchronise();
    find_bin(finding);
    synchronise();
    if (kIsAlone || !is_done_) {
      const Finding found = with_each_word(
          finding, [](u32 word) FS_INLINE { return kIsAlone ? uniform(word) : word; });
      const u32 shift = digit_shift();
      const Entry skipped = Entry{found.digit} << shift;
      low_ += skipped;
      span_ = span_ - skipped < Entry{1} << shift ? span_ - skipped : (Entry{1} << shift) - 1;
      wanted_ = static_cast<Sum>(found.wanted);
      members_ = found.members;
      is_done_ = settles(found);
    }
    if constexpr (kIsAlone) return !is_done_;
    if constexpr (!kSpansWaves) return in_any_lane(!is_done_);
    const u32 earlier = pending_;
    pending_ = uniform(notes().pending);
    return pending_ != earlier;
  }

  const G& geometry_;
  u32 along_;
  u32 first_thread_;
  u32* words_;
  u32 slack_;
  Sum wanted_;  ///< Of the entries that are left, which lie from low_ to low_ + span_.
  Entry low_;
  Entry span_;
  bool is_done_;
  u32 members_ = ~0U;
  u32 pending_ = 0;
  u64 added_ = 0;
};

/// The visitor of a walk that calls take(element, is_valid).
template <Cutting L, class G, class Take>
struct Taking {
  const L& level;
  const G& geometry;
  const typename L::Row* rows;
  Take take;

  template <class B>
  FS_DEVICE void visit(B& batch) {
#pragma unroll
    for (int i = 0; i < B::At::kCount; ++i) {
      auto& piece = batch.pieces[i];
      if (!piece.present) continue;
#pragma unroll
      for (int step = 0; step < B::At::kDepth; ++step) {
        take(piece.template element<L::kPass>(level, geometry, rows, 0, step),
             step >= batch.at.repeated(i));
      }
    }
  }

  FS_DEVICE void end_batch() const {}
};

/// `held` has the row's `group`, `vectors` and `singles`.
template <Cutting L, class G, class Held>
FS_DEVICE typename L::State search_held(const L& level, const G& geometry, const Lane<G>& lane,
                                        Held& held) {
  constexpr int kInVectors = G::kTailLoads * G::kDepth;
  constexpr int kCount = kInVectors + G::kSingles;
  if constexpr (kCount == 0) {
    return {};
  } else {
    const Candidates<L> candidates(level, held.group.rows[0]);
    typename Candidates<L>::Entry entries[kCount] = {};
    typename Candidates<L>::Sum weights[kCount] = {};
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const auto take = [&](auto& piece, int step) FS_INLINE {
        if (!piece.present) return;
        const auto element =
            piece.template element<L::kPass>(level, geometry, held.group.rows, 0, step);
        entries[i] = candidates.entry(element, true);
        weights[i] = candidates.units(level.weight(element));
      };
      i < kInVectors ? take(held.vectors.pieces[i / G::kDepth], i % G::kDepth)
                     : take(held.singles.pieces[i - kInVectors], 0);
      if constexpr (!L::kWeighs) weights[i] = 1;
    }
    Search<L, G> search(geometry, lane, candidates.wanted(), candidates.takes_all());
    search.among(entries, weights);
    return candidates.cutoff(search.least());
  }
}

/// The team walks all the parts of its row, once for each trip.
template <Cutting L, class P, class G>
FS_DEVICE typename L::State search_walked(const L& level, const G& geometry, const Lane<G>& lane,
                                          const Group<P, G>& group) {
  const Candidates<L> candidates(level, group.rows[0]);
  Search<L, G> search(geometry, lane, candidates.wanted(), candidates.takes_all());
  const typename G::Position parts =
      G::kSlots > 0 ? geometry.parts : geometry.walk_parts * geometry.outer_parts;
  search.by_trips(level, candidates, level.count, [&](auto /*floor*/, auto take) FS_INLINE {
    Taking<L, G, decltype(take)> taking{level, geometry, group.rows, take};
#pragma unroll 1
    for (typename G::Position part = 0; part < parts; ++part) {
      walk_row<P>(level, geometry, lane, group.origin, part, taking);
    }
  });
  return candidates.cutoff(search.least());
}

}  // namespace fs
