#pragma once

#include "arithmetic.h"

// The order of a top-k, as unsigned keys: the greater, the earlier an element ranks.

namespace fs {

/// Both zeros have one key, and every NaN the greatest.
template <bool kLargest, class Score>
FS_DEVICE BitsOf<Score> rank_key(Score score) {
  using Key = BitsOf<Score>;
  constexpr Key kSign = Key{1} << (8 * sizeof(Key) - 1);
  const auto bits = bit_cast<Key>(score);
  Key rising = kIsSigned<Score> ? bits ^ kSign : bits;
  if constexpr (kIsFloat<Score>) rising = bits >= kSign ? 0 - bits : rising;
  return isnan(score) ? ~Key{0} : kLargest ? rising : ~rising;
}

/// `is_negative` tells the two zeros apart, and must be right for any other float.
template <bool kLargest, class Score>
FS_DEVICE Score score_of_key(BitsOf<Score> key, bool is_negative) {
  using Key = BitsOf<Score>;
  constexpr Key kSign = Key{1} << (8 * sizeof(Key) - 1);
  const Key rising = kLargest ? key : ~key;
  if constexpr (kIsFloat<Score>) {
    const Key bits = is_negative ? (0 - rising) | kSign : rising ^ kSign;
    return key == ~Key{0} ? quiet_nan<Score>() : bit_cast<Score>(bits);
  } else {
    return bit_cast<Score>(kIsSigned<Score> ? rising ^ kSign : rising);
  }
}

constexpr int ceil_power_of_two(int value) {
  return value <= 1 ? 1 : 2 * ceil_power_of_two((value + 1) / 2);
}

/// Adds up neighbours first, as one balanced tree.
template <int kCount, class T>
FS_DEVICE T sum_in_lane(const T* values) {
  if constexpr (kCount == 1) {
    return values[0];
  } else {
    constexpr int kLeft = ceil_power_of_two(kCount) / 2;
    return add(sum_in_lane<kLeft>(values), sum_in_lane<kCount - kLeft>(values + kLeft));
  }
}

/// A reducer for the total of a very small top-k. It takes the keys of floats, of which none is 0.
template <class Key, int kRanks>
struct Leaders {
#pragma pack(push, 4)
  struct State {
    Key keys[kRanks];  ///< Greatest first, and 0 where a rank is vacant.
  };
#pragma pack(pop)

  /// A merge mixes its words, but it is commutative, which is all that lanes need.
  static constexpr bool kMergesByWord = true;

  static FS_DEVICE State identity() { return {}; }
  static FS_DEVICE State lift(Key key, i64 /*index*/) { return {{key}}; }

  static FS_DEVICE State combine(State a, State b) {
    State both;
#pragma unroll
    for (int rank = 0; rank < kRanks; ++rank) {
      Key key = max<Key>(a.keys[rank], b.keys[rank]);
#pragma unroll
      for (int i = 0; i < rank; ++i) key = max(key, min<Key>(a.keys[i], b.keys[rank - 1 - i]));
      both.keys[rank] = key;
    }
    return both;
  }

  template <class Batch, class Value>
  static FS_DEVICE State absorb(State state, const Batch& batch, Value value) {
#pragma unroll
    for (int i = 0; i < Batch::kSize; ++i) {
      const Key key = value(i);
      state = combine(state, lift(batch.valid(i) ? key : 0, 0));
    }
    return state;
  }

  template <bool kLargest, class Score>
  static FS_DEVICE Score total(State state) {
    constexpr Key kSign = Key{1} << (8 * sizeof(Key) - 1);
    Score terms[kRanks];
#pragma unroll
    for (int i = 0; i < kRanks; ++i) {
      const Key key = state.keys[i];
      const bool is_low = key < kSign;
      if constexpr (kLargest) {
        // A NaN's key gives a NaN, and a vacancy -0.
        terms[i] = bit_cast<Score>(is_low ? (0 - key) | kSign : key ^ kSign);
      } else {
        terms[i] = key == 0 ? 0 : score_of_key<false, Score>(key, !is_low);
      }
    }
    return sum_in_lane<kRanks>(terms) + Score{0};
  }
};

}  // namespace fs
