#pragma once

#include "arithmetic.h"

// How reducers stay right over the whole range of their type, at next to no cost on ordinary data.
//
// Where a sum of values or of squares could leave the range, a state has extra words for numbers
// that were scaled by a power of two. These words are 0 on ordinary data. Each step first works as
// if they were, tests once whether that was right, and only if not does its work again with care:
//   a batch          in the reducer's absorb(), or for several rows in absorb_columns();
//   a tree of merges in sparing_scales(), and across lanes in combine_in_wave();
//   a lane's share of the portable order in fold_in_order(), which alone may read memory again.
// So walks and tilings know nothing of the ops.

namespace fs {

template <class State>
struct WordsOf {
  u32 word[sizeof(State) / 4];
};

/// R::is_scale(i), where there is one, tells the extra words of a state. Where the compiler knows
/// that they are 0, it drops all work on them.
template <class R>
constexpr bool kHasScales = requires { R::is_scale(0); };

template <class R>
FS_DEVICE bool is_scale(u32 word) {
  if constexpr (kHasScales<R>) return R::is_scale(word);
  return false;
}

/// The state with the extra words of another.
template <class R>
FS_DEVICE typename R::State with_scales_of(typename R::State other, typename R::State state) {
  auto words = bit_cast<WordsOf<typename R::State>>(state);
  const auto others = bit_cast<WordsOf<typename R::State>>(other);
#pragma unroll
  for (u32 i = 0; i < sizeof state / 4; ++i) {
    if (is_scale<R>(i)) words.word[i] = others.word[i];
  }
  return bit_cast<typename R::State>(words);
}

/// The state with its extra words cleared. Their bits are added to `scales`.
template <class R>
FS_DEVICE typename R::State without_scales(typename R::State state, u32& scales) {
  const auto words = bit_cast<WordsOf<typename R::State>>(state);
#pragma unroll
  for (u32 i = 0; i < sizeof state / 4; ++i) {
    if (is_scale<R>(i)) scales |= words.word[i];
  }
  return with_scales_of<R>({}, state);
}

/// Whether to look into a rare case, which `condition` tells of in this lane.
FS_DEVICE bool is_rare(bool condition) {
  if (__builtin_expect(!in_any_lane(condition), true)) return false;
  issue_loads();  // Or LLVM would merge this branch with the next, and do cheap work ahead of it.
  return true;
}

/// Replaces each item by replace(item), in a loop that is not unrolled. Rare work is then compiled
/// once, and not for each element. The items rotate, since registers have no addresses.
template <int kCount, class T, class Replace>
FS_DEVICE void replace_in_turn(T (&items)[kCount], Replace replace) {
#pragma unroll 1
  for (int turn = 0; turn < kCount; ++turn) {
    const T replaced = replace(items[0]);
#pragma unroll
    for (int i = 1; i < kCount; ++i) items[i - 1] = items[i];
    items[kCount - 1] = replaced;
  }
}

/// Returns merge(read), with no work on scales where there are none. `merge` must pass each state
/// that it combines through read().
template <class R, class Merge>
FS_DEVICE auto sparing_scales(Merge merge) {
  using State = typename R::State;
  const auto as_it_is = [](State state) FS_INLINE { return state; };
  if constexpr (kHasScales<R> && requires { requires R::kRescales; }) {
    u32 scales = 0;
    auto total = merge([&](State state) FS_INLINE { return without_scales<R>(state, scales); });
    if (is_rare(scales != 0)) total = merge(as_it_is);
    return total;
  } else {
    return merge(as_it_is);
  }
}

/// 2^exponent, which must be a normal number.
template <class T>
constexpr FS_DEVICE T power_of_two(int exponent) {
  constexpr bool kIsF32 = kSame<T, f32>;
  const auto biased = static_cast<BitsOf<T>>(exponent + (kIsF32 ? 127 : 1023));
  return __builtin_bit_cast(T, biased << (kIsF32 ? 23 : 52));
}

/// A sum of 2^47 numbers below this cannot overflow. tool/lower/magnitudes.cpp has the same limit.
template <class T>
constexpr T kMostTerm = kSame<T, f32> ? 0x1p80 : 0x1p960;

/// Whatever squares lose to underflow is nothing beside an `eps` of this much.
template <class T>
constexpr T kAmpleEps = kSame<T, f32> ? 0x1p-96 : 0x1p-900;

/// value * 2^exponent, for a result that cannot exceed the greatest of the numbers that it came
/// from. Rounding might otherwise take it to infinity.
template <class T>
FS_DEVICE T ldexp_within_range(T value, i32 exponent) {
  const T greatest = bit_cast<T>(bit_cast<BitsOf<T>>(highest<T>()) - 1);
  const T result = ldexp(value, exponent);
  return isinf(result) && isfinite(value) ? (value < 0 ? -greatest : greatest) : result;
}

/// A batch that is absorbed as if no rare case could occur, with no branch. If there is any `doubt`
/// afterwards, the result is void.
template <class Batch>
struct Hopeful : Batch {
  bool& doubt;
};

template <class Batch>
constexpr bool kIsHopeful = requires(const Batch& batch) { batch.doubt; };

template <class Batch>
FS_DEVICE bool is_rare(const Batch& batch, bool condition) {
  if constexpr (kIsHopeful<Batch>) {
    batch.doubt |= condition;
    return false;
  } else {
    return is_rare(condition);
  }
}

/// Absorbs batch_of(i) into states[i], for each i below kCount. They share one test, and overlap.
template <int kCount, class R, class BatchOf>
FS_DEVICE void absorb_columns(const R& reduction, typename R::State* states, BatchOf batch_of) {
  typename R::State totals[kCount];
  bool needs_care = true;
  if constexpr (kCount > 1 && requires { R::kHasRareCases; }) {
    bool doubt = false;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      totals[i] = reduction.absorb(states[i], Hopeful<decltype(batch_of(0))>{batch_of(i), doubt});
    }
    needs_care = is_rare(doubt);
  }
  if (needs_care) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) totals[i] = reduction.absorb(states[i], batch_of(i));
  }
#pragma unroll
  for (int i = 0; i < kCount; ++i) states[i] = totals[i];
}

// The ways to run a reducer in the portable order; see portable_reducers.h.

template <class Reducer>
using AsItIs = Reducer;

/// As if all values were ordinary.
template <class Reducer>
struct Hoping : Reducer {};
template <class Reducer>
  requires requires { typename Reducer::Hope; }
struct Hoping<Reducer> : Reducer::Hope {};

/// To find out whether they are.
template <class Reducer>
struct Probing : Reducer {};
template <class Reducer>
  requires requires { typename Reducer::Probe; }
struct Probing<Reducer> : Reducer::Probe {};

template <template <class> class As, class R>
struct Running {
  using State = typename R::State;
  const R& reduction;

  FS_DEVICE State identity() const { return reduction.identity(); }
  FS_DEVICE State lift(const typename R::Element& element) const {
    return reduction.template lift<As>(element);
  }
  FS_DEVICE State combine(State a, State b) const { return reduction.template combine<As>(a, b); }
};

/// Has fold(ops, states) set kCount states from a lane's elements, through nothing but identity(),
/// lift() and combine() of `ops`. It is called again for rare data, by all of a wave or by none,
/// and must have no barrier. kOneRow says that the states belong to the same row.
template <int kCount, bool kOneRow, class R, class Fold>
FS_DEVICE void fold_in_order(const R& reduction, typename R::State* states, Fold fold) {
  if constexpr (kHasScales<R>) {
    fold(Running<Hoping, R>{reduction}, states);
    if (!is_rare(!reduction.template look_ordinary<kCount, kOneRow>(states))) return;
    typename R::State probes[kCount];
    fold(Running<Probing, R>{reduction}, probes);
    if (!is_rare(!reduction.template are_harmless<kCount, kOneRow>(probes))) return;
  }
  fold(reduction, states);
}

}  // namespace fs
