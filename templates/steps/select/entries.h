#pragma once

#include "rows/group.h"
#include "steps/select/parts.h"
#include "walk/batch.h"

// An entry is an element as one unsigned number: the greater, the earlier it ranks. Its high part
// is a key for the score, and its low word tells the index. No two entries of a row are equal, so
// the k greatest do not depend on how they are found. 0 stands for no element.

namespace fs {

template <Ranking R>
struct Entries {
  using Score = typename R::Score;
  using Key = BitsOf<Score>;
  using Entry = typename UnsignedOfSize<2 * sizeof(Score)>::Type;
  static constexpr int kKeyBits = 8 * sizeof(Key);
  static constexpr int kWords = kKeyBits / 32 + 1;
  static constexpr Key kSign = Key{1} << (kKeyBits - 1);

  /// Both zeros have one key, and every NaN the greatest.
  static FS_DEVICE Key key_of(Score score) {
    const auto bits = bit_cast<Key>(score);
    Key rising = kIsSigned<Score> ? bits ^ kSign : bits;
    if constexpr (kIsFloat<Score>) rising = bits >= kSign ? 0 - bits : rising;
    return isnan(score) ? ~Key{0} : R::kLargest ? rising : ~rising;
  }

  /// `is_negative` rides below the index, where it decides nothing.
  static FS_DEVICE Entry make(Key key, u32 index, u32 is_negative = 0) {
    return Entry{key} << 32 | u32{~(index << 1 | is_negative)};
  }

  static FS_DEVICE u32 index_of(Entry entry) { return ~static_cast<u32>(entry) >> 1; }

  static FS_DEVICE Score score_of(Entry entry) {
    const auto key = static_cast<Key>(entry >> 32);
    const Key rising = R::kLargest ? key : ~key;
    if constexpr (kIsFloat<Score>) {
      const bool is_negative = (entry & 1) == 0;
      const Key bits = is_negative ? (0 - rising) | kSign : rising ^ kSign;
      return key == ~Key{0} ? quiet_nan<Score>() : bit_cast<Score>(bits);
    } else {
      return bit_cast<Score>(kIsSigned<Score> ? rising ^ kSign : rising);
    }
  }

  template <class P, class G, int kSteps>
  static FS_DEVICE void of_piece(const R& ranking, const G& geometry, const Group<P, G>& group,
                                 Piece<P, G, kSteps>& piece, Entry* entries) {
#pragma unroll
    for (int i = 0; i < kSteps; ++i) entries[i] = 0;
    if (!piece.present) return;
#pragma unroll
    for (int i = 0; i < kSteps; ++i) {
      const auto element = piece.template element<P::kLevels>(ranking, geometry, group.rows, 0, i);
      const Score score = ranking.score(element);
      const u32 is_negative = kIsFloat<Score> ? bit_cast<Key>(score) >> (kKeyBits - 1) : 0;
      const Entry entry = make(key_of(score), static_cast<u32>(element.index), is_negative);
      entries[i] = ranking.keeps(element) ? entry : 0;
    }
  }

  template <int kCount, class P, class G, int kSteps>
  static FS_DEVICE void of_pieces(const R& ranking, const G& geometry, const Group<P, G>& group,
                                  Piece<P, G, kSteps>* pieces, Entry* entries) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      of_piece(ranking, geometry, group, pieces[i], entries + i * kSteps);
    }
  }
};

}  // namespace fs
