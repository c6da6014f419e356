#pragma once

#include "steps/select/entries.h"

// The form in which a sorting network holds the elements: in the order of their entries, but as
// cheap to compare as the target allows. All lanes of the wave must be active.

namespace fs {

/// The first kWords words of the value of the lane whose number differs in the bits of kFlipped.
template <u32 kFlipped, class T, u32 kWords = sizeof(T) / 4>
FS_DEVICE T of_flipped_lane(T value) {
  auto words = bit_cast<WordsOf<T>>(value);
#pragma unroll
  for (u32 i = 0; i < kWords; ++i) words.word[i] = from_flipped_lane<kFlipped>(words.word[i]);
  return bit_cast<T>(words);
}

/// In general, a contender is the entry itself.
template <Ranking R>
struct Contenders : Entries<R> {
  using Value = typename Entries<R>::Entry;

  static FS_DEVICE Value entry_of(Value value) { return value; }

  /// Puts the greater first.
  static FS_DEVICE void order(Value& first, Value& second) {
    const bool swaps = first < second;
    const Value was_first = first;
    first = pick(swaps, second, first);
    second = pick(swaps, was_first, second);
  }

  /// The greater of `own` and of what the other lane offers.
  template <u32 kFlipped>
  static FS_DEVICE Value greater(Value own, Value offered) {
    return share<kFlipped>(own, offered, 0);
  }

  /// The same, or the lesser. `keeps_lesser` is 1 in one of the two lanes, and 0 in the other.
  template <u32 kFlipped>
  static FS_DEVICE Value share(Value own, Value offered, u32 keeps_lesser) {
    const Value other = of_flipped_lane<kFlipped, Value, Entries<R>::kWords>(offered);
    return pick((own < other) != (keeps_lesser != 0), other, own);
  }

 private:
  /// Word by word, or LLVM makes a minimum and a maximum of two choices, and compares for each.
  static FS_DEVICE Value pick(bool condition, Value a, Value b) {
    auto words = bit_cast<WordsOf<Value>>(a);
    const auto others = bit_cast<WordsOf<Value>>(b);
#pragma unroll
    for (int i = 0; i < Entries<R>::kWords; ++i) {
      words.word[i] = condition ? words.word[i] : others.word[i];
    }
    return bit_cast<Value>(words);
  }
};

/// Two f64 are put in order by two instructions, where integers take five. With the bits of an f32
/// score as its high word, an f64 is finite and has that score's order. The low word tells an index
/// below 2^24, and is inverted under a negative score, where a greater magnitude is less. Its
/// lowest byte decides nothing.
template <Ranking R>
  requires(kHasQuickF64 && kSame<typename R::Score, f32>)
struct Contenders<R> {
  using Value = f64;

  static FS_DEVICE f64 none() { return joined(kNone, 0); }

  static FS_DEVICE f64 of(f32 score, u32 index) {
    // Adding +0 makes the zeros equal. LLVM 19 would turn 0 - score into a negation.
    const f32 rising = (R::kLargest ? score : opaque(-score)) + 0.0F;
    const u32 high = isnan(score) ? kNan : bit_cast<u32>(rising);
    const u32 sign_byte = R::kGivesScores ? bit_cast<u32>(score) >> 24 : 0;
    return joined(high, (~index << 8 | sign_byte) ^ inversion(high));
  }

  static FS_DEVICE auto entry_of(f64 value) {
    const auto [low, high] = bit_cast<WordsOf<f64>>(value).word;
    const u32 code = low ^ inversion(high);
    const f32 rising = bit_cast<f32>(high);
    const auto entry = Entries<R>::make(Entries<R>::key_of(R::kLargest ? rising : -rising),
                                        ~code >> 8, R::kGivesScores ? code >> 7 & 1 : 0);
    return R::kHasVacancies && high == kNone ? 0 : entry;
  }

  static FS_DEVICE void order(f64& first, f64& second) {
    const f64 was_first = first;
    first = quick_max<false>(first, second);
    second = quick_min(was_first, second);
  }

  template <u32 kFlipped>
  static FS_DEVICE f64 greater(f64 own, f64 offered) {
    return quick_max<false>(own, of_flipped_lane<kFlipped>(offered));
  }

  /// The lesser of two numbers is the greater of their negations, negated. So both lanes take a
  /// maximum, and one negates its numbers before and after.
  template <u32 kFlipped>
  static FS_DEVICE f64 share(f64 own, f64 offered, u32 keeps_lesser) {
    const auto turned = [&](f64 value) FS_INLINE {
      const auto [low, high] = bit_cast<WordsOf<f64>>(value).word;
      return joined(high ^ keeps_lesser << 31, low);
    };
    return turned(quick_max<true>(turned(own), of_flipped_lane<kFlipped>(turned(offered))));
  }

 private:
  // The high words of an f64 above all scores, and of -inf.
  static constexpr u32 kNan = 0x7fc00000;
  static constexpr u32 kNone = 0xfff00000;

  static FS_DEVICE f64 joined(u32 high, u32 low) { return bit_cast<f64>(WordsOf<f64>{low, high}); }

  /// The sign in all bits but the lowest byte's. On CDNA, an operand can be read so at no cost.
  static FS_DEVICE u32 inversion(u32 high) { return static_cast<i32>(high) >> 24; }
};

}  // namespace fs
