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

  template <class P, class G, int kSteps>
  static FS_DEVICE void of_piece(const R& ranking, const G& geometry, const typename P::Row* row,
                                 Piece<P, G, kSteps>& piece, Entry* entries) {
#pragma unroll
    for (int i = 0; i < kSteps; ++i) entries[i] = 0;
    if (!piece.present) return;
#pragma unroll
    for (int i = 0; i < kSteps; ++i) {
      const auto element = piece.template element<R::kPass>(ranking, geometry, row, 0, i);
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
      of_piece(ranking, geometry, group.rows, pieces[i], entries + i * kSteps);
    }
  }
};

}  // namespace fs
