#pragma once

#include "ranking.h"
#include "rows/group.h"
#include "steps/select/parts.h"
#include "walk/batch.h"

// An entry is an element as one unsigned number: the greater, the earlier it ranks. Its high part
// is a key for the score, and its low word tells the index. No two entries of a row are equal, so
// the k greatest do not depend on how they are found. 0 stands for no element.

namespace fs {

template <Order R>
struct Entries {
  using Score = typename R::Score;
  using Key = BitsOf<Score>;
  using Entry = typename UnsignedOfSize<2 * sizeof(Score)>::Type;
  static constexpr int kKeyBits = 8 * sizeof(Key);
  static constexpr int kWords = kKeyBits / 32 + 1;

  static FS_DEVICE Key key_of(Score score) { return rank_key<R::kLargest>(score); }

  /// `is_negative` rides below the index, where it decides nothing.
  static FS_DEVICE Entry make(Key key, u32 index, u32 is_negative = 0) {
    return Entry{key} << 32 | u32{~(index << 1 | is_negative)};
  }

  static FS_DEVICE Entry of(Score score, u32 index) {
    const bool has_sign = kIsFloat<Score> && R::kGivesScores;
    return make(key_of(score), index, has_sign ? bit_cast<Key>(score) >> (kKeyBits - 1) : 0);
  }

  static FS_DEVICE Entry none() { return 0; }

  /// The low word tells, so outputs that read no score need not keep the key.
  static FS_DEVICE bool is_none(Entry entry) { return static_cast<u32>(entry) == 0; }

  static FS_DEVICE u32 index_of(Entry entry) { return ~static_cast<u32>(entry) >> 1; }

  static FS_DEVICE Score score_of(Entry entry) {
    return score_of_key<R::kLargest, Score>(static_cast<Key>(entry >> 32), (entry & 1) == 0);
  }

  // In LDS an entry takes just kWords.

  static FS_DEVICE Entry read(const u32* list, u32 place) {
    if constexpr (kWords == 2) return reinterpret_cast<const u64*>(list)[place];
    Entry entry = 0;
#pragma unroll
    for (int i = 0; i < kWords; ++i) entry |= Entry{list[place * kWords + i]} << 32 * i;
    return entry;
  }

  static FS_DEVICE void write(u32* list, u32 place, Entry entry) {
    if constexpr (kWords == 2) {
      reinterpret_cast<u64*>(list)[place] = entry;
    } else {
#pragma unroll
      for (int i = 0; i < kWords; ++i) list[place * kWords + i] = static_cast<u32>(entry >> 32 * i);
    }
  }
};

/// Turns each element into Form::of(its score, its index), or Form::none() if it is left out.
template <class Form, Ranking R, class P, class G, int kSteps, class Value>
FS_DEVICE void score_piece(const R& ranking, const G& geometry, const typename P::Row* row,
                           Piece<P, G, kSteps>& piece, Value* values) {
#pragma unroll
  for (int i = 0; i < kSteps; ++i) values[i] = Form::none();
  if (!piece.present) return;
  typename P::Element elements[kSteps];
  piece.template elements<R::kPass>(ranking, geometry, row, elements);
#pragma unroll
  for (int i = 0; i < kSteps; ++i) {
    const Value value = Form::of(ranking.score(elements[i]), static_cast<u32>(elements[i].index));
    values[i] = ranking.keeps(elements[i]) ? value : Form::none();
  }
}

template <class Form, int kCount, Ranking R, class P, class G, int kSteps, class Value>
FS_DEVICE void score_pieces(const R& ranking, const G& geometry, const Group<P, G>& group,
                            Piece<P, G, kSteps>* pieces, Value* values) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    score_piece<Form>(ranking, geometry, group.rows, pieces[i], values + i * kSteps);
  }
}

}  // namespace fs
