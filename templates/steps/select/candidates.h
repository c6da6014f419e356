#pragma once

#include "steps/select/entries.h"

// What an in_top knows of each element. Weights are whole numbers of a unit that follows from the
// reach, so their sums are exact, and no result depends on the order of lanes.

namespace fs {

/// A level that finds where an in_top ends. Its State is a Cutoff.
template <class L>
concept Cutting = Order<L> && requires(const L& level, const typename L::Element& element) {
  typename L::Weight;
  L::kWeighs;  // If not, each element weighs 1.
  level.weight(element);
  level.reach(element);  // An f64, which reads only the Row.
};

#pragma pack(push, 4)
/// The elements with a greater key are in, and those with this key up to the index `last`.
template <class Key>
struct Cutoff {
  Key key;
  u32 last;
};
#pragma pack(pop)

template <Cutting L>
class Candidates {
 public:
  using Key = typename Entries<L>::Key;
  using Entry = typename Entries<L>::Entry;
  using Weight = typename L::Weight;
  using Sum = typename UnsignedOfSize<L::kWeighs ? 8 : 4>::Type;
  /// No reach is more, so a greater weight or sum can count as this.
  static constexpr u64 kFull = u64{1} << kReachBits;

  FS_DEVICE Candidates(const L& level, const typename L::Row& row)
      : level_(level), index_shift_(__builtin_clz(static_cast<u32>(level.count) | 1)) {
    const f64 reach = level.reach(row);
    if constexpr (L::kWeighs) {
      exponent_ = isinf(reach) ? -4096 : kReachBits - exponent_of(reach);
      least_ = reach > 0 ? 0 : kFull;
      wanted_ = reach > 0 ? static_cast<u64>(min_number(round(ldexp(reach, exponent_)), kFull)) : 1;
      takes_all_ = isnan(reach);
    } else {
      wanted_ = static_cast<u32>(min_number(max_number(ceil(reach), 1.0), 0x1p31));
      takes_all_ = isnan(reach) || wanted_ >= static_cast<u32>(level.count);
    }
  }

  /// At least 1.
  FS_DEVICE Sum wanted() const { return wanted_; }
  /// Whether the reach alone tells that all elements are in.
  FS_DEVICE bool takes_all() const { return takes_all_; }

  /// Never 0. The index follows the key at once, so no digit of a search is spent on zeros.
  FS_DEVICE Entry entry(Key key, u32 index) const {
    return Entry{key} << 32 | u32{~(index << index_shift_)};
  }

  /// 0 if the element is left out.
  FS_DEVICE Entry entry(const typename L::Element& element, bool is_valid) const {
    const Entry own = entry(Entries<L>::key_of(level_.score(element)), element.index);
    return (is_valid & level_.keeps(element)) ? own : 0;
  }

  FS_DEVICE Sum units(Weight weight) const {
    if constexpr (L::kWeighs) {
      const Weight scaled = max_number(ldexp(weight, exponent_), least_);
      return static_cast<u64>(round(min_number(scaled, static_cast<Weight>(kFull))));
    }
    return 1;
  }

  /// That of the entries from `least` up.
  FS_DEVICE Cutoff<Key> cutoff(Entry least) const {
    return {static_cast<Key>(least >> 32), ~static_cast<u32>(least) >> index_shift_};
  }

 private:
  const L& level_;
  u32 index_shift_;
  i32 exponent_ = 0;
  Weight least_ = 0;  ///< A reach of 0 is met by any one element.
  Sum wanted_;
  bool takes_all_;
};

}  // namespace fs
