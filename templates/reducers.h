#pragma once

#include "folds.h"
#include "functions.h"
#include "portable_reducers.h"
#include "random.h"
#include "squares.h"

// The built-in reducers, with those of squares.h. Each has a State and
//   identity(), lift(value, index), combine(a, b), and
//   absorb(state, batch, value): folds in value(i) for each i below Batch::kSize.
// Where batch.valid(i) is false, element i is a second copy of one that some lane does absorb.
// Reducers that a copy cannot change skip that test. lanes.h explains kMergesByWord and across().

namespace fs {

/// absorb() for a reducer that has nothing better than one combine an element.
template <class State, class Batch, class Lift, class Combine>
FS_DEVICE State absorb_one_by_one(State state, const Batch& batch, State identity, Lift lift,
                                  Combine combine) {
  State folded = batch.valid(0) ? lift(0) : identity;
#pragma unroll
  for (int i = 1; i < Batch::kSize; ++i) {
    const State with_next = combine(folded, lift(i));
    if (batch.valid(i)) folded = with_next;
  }
  return combine(state, folded);
}

/// The extreme of a batch's numbers.
template <bool kMax, int kSize, class Value>
FS_DEVICE auto extreme_of_batch(Value value) {
  auto best = value(0);
  // Floats go two to an instruction, unless one is left over at the start.
  if constexpr (kSame<decltype(best), f32> && kSize % 2 == 0) {
    best = extreme_number<kMax>(kMax ? lowest<f32>() : highest<f32>(), best);
  }
#pragma unroll
  for (int i = 1; i < kSize; ++i) best = extreme_number<kMax>(best, value(i));
  return best;
}

template <int kSize, class Value>
FS_DEVICE bool batch_has_nan(Value value) {
  using T = decltype(value(0));
  bool has_nan = false;
  if constexpr (kSame<T, f32> && kSize >= 8 && kSize % 2 == 0) {
    // LLVM would gather so many tests in a vector of bits, at three instructions each. A sum of
    // squares is NaN only if a term is.
    f32 squares[2] = {};
#pragma unroll
    for (int i = 0; i < kSize; ++i) squares[i % 2] = fma(value(i), value(i), squares[i % 2]);
    compute_together(squares[0], squares[1]);
    has_nan = either_is_nan(squares[0], squares[1]);
  } else if constexpr (kIsFloat<T>) {
#pragma unroll
    for (int i = 0; i < kSize; i += 2)
      has_nan |= either_is_nan(value(i), value(min(i + 1, kSize - 1)));
  }
  return has_nan;
}

template <class Batch>
constexpr bool kTestsQuickly = Batch::kSize % 8 == 0 && kPacksWell<Batch>;

/// Whether batch_has_nan() is needed. This takes half its instructions, but infinities may fail it.
template <class Batch, class Value>
FS_DEVICE bool seems_to_have_nan(Value value) {
  f32 values[Batch::kSize];
#pragma unroll
  for (int i = 0; i < Batch::kSize; ++i) values[i] = value(i);
  return !kTestsQuickly<Batch> || is_rare(may_have_nan<Batch::kSize>(values));
}

// States travel between lanes and launches as words, so they have no padding.
#pragma pack(push, 4)

template <class T>
struct Single {
  T value;
};

template <class T, class Index>
struct Located {
  T value;
  Index index;
};

template <class T>
struct ScaledSum {
  T top;  ///< The greatest number so far.
  /// The sum of exp(x - top), less the 1 of the greatest itself, which would swallow small terms.
  /// Under an infinite `top` it only tells if a NaN came.
  T rest;
};

#pragma pack(pop)

/// Values may be of a narrower integer type than T, if a batch's sum fits that type.
template <class T>
struct Sum {
  using State = Single<T>;
  static constexpr bool kMergesByWord = true;

  static FS_DEVICE State identity() { return {0}; }
  template <class Narrow>
  static FS_DEVICE State lift(Narrow value, i64 /*index*/) {
    return {static_cast<T>(value)};
  }
  static FS_DEVICE State combine(State a, State b) { return {add<T>(a.value, b.value)}; }

  template <class Batch, class Value>
  static FS_DEVICE State absorb(State state, const Batch& batch, Value value) {
    const auto sum = sum_batch(batch, value);
    // Hidden, or LLVM may widen each term.
    return combine(state, lift(sizeof sum < sizeof(T) && Batch::kSize > 1 ? opaque(sum) : sum, 0));
  }

  static FS_DEVICE T sum(State state) { return state.value; }

  // For values that cannot take these out of range.
  static FS_DEVICE T mean(State state, i64 count) { return state.value / count_as<T>(count); }
  static FS_DEVICE T root(State state, i64 /*length*/) { return sqrt(state.value); }
  template <bool kInverse = false>
  static FS_DEVICE T root_mean(State state, i64 count, T eps) {
    if constexpr (kInverse) return Norm<T>::template root_mean<true>({state.value}, count, eps);
    return sqrt(mean(state, count) + eps);
  }
};

/// The same with results that have the same bits on every GPU.
template <class T>
struct PortableSum : Sum<T> {
  template <bool kInverse = false>
  static FS_DEVICE T root_mean(Single<T> state, i64 count, T eps) {
    return rounded_root<kInverse>(state.value, count_as<T>(count), eps,
                                  [&]() FS_INLINE { return Sum<T>::root_mean(state, count, eps); });
  }
};

/// The mean of any values. A batch that might make the sum overflow goes to a scaled one.
template <class T>
struct Mean {
  using State = SumInTwo<T>;
  static constexpr bool kMergesByWord = true;
  static constexpr int kShift = 64;  ///< The scaled sum is over 2^kShift.

  static FS_DEVICE State identity() { return {0, 0}; }
  static FS_DEVICE State lift(T value, i64 /*index*/) {
    return abs(value) >= kMostTerm<T> ? State{0, value * kDown} : State{value, 0};
  }
  static FS_DEVICE State combine(State a, State b) {
    return {a.plain + b.plain, a.scaled + b.scaled};
  }

  template <class Batch, class Value>
  static FS_DEVICE State absorb(State state, const Batch& batch, Value map) {
    const auto value = valid_values(batch, map);
    const T sum = sum_batch(batch, value);
    State total{state.plain + sum, state.scaled};
    // Even a NaN may come of an overflow, if that meets an infinity of the other sign.
    if (const bool scales = !(abs(sum) < kMostTerm<T>); is_rare(batch, scales)) {
      const T scaled = sum_batch(batch, [&](int i) FS_INLINE { return value(i) * kDown; });
      total = {scales ? state.plain : total.plain, state.scaled + (scales ? scaled : 0)};
    }
    return total;
  }

  static FS_DEVICE T sum(State state) { return fma(state.scaled, 1 / kDown, state.plain); }

  static FS_DEVICE T mean(State state, i64 count) {
    T result = state.plain / count_as<T>(count);
    if (is_rare(state.scaled != 0)) {
      const T large = fma(state.plain, kDown, state.scaled) / count_as<T>(count);
      result = state.scaled != 0 ? ldexp_within_range(large, kShift) : result;
    }
    return result;
  }

 private:
  static constexpr T kDown = 0x1p-64;
};

/// The Sum of the first input's bytes as they are, four to an instruction.
template <class T, bool kSigned>
struct ByteSum : Sum<T> {
  template <class Batch, class Value>
  static FS_DEVICE Single<T> absorb(Single<T> state, const Batch& batch, Value value) {
    if constexpr (Batch::kHasByteWords) {
      // Flipping the sign bit adds 128 to a signed byte, and so to each zeroed, invalid one.
      auto total = static_cast<u32>(kSigned ? -128 * Batch::kSize : 0);
#pragma unroll
      for (int i = 0; i < Batch::kSize; i += 4) {
        total = add_bytes(total, batch.valid_bytes(i) ^ (kSigned ? 0x80808080U : 0));
      }
      return Sum<T>::combine(state, Sum<T>::lift(static_cast<i32>(total), 0));
    } else {
      return Sum<T>::absorb(state, batch, value);
    }
  }
};

template <class T>
struct Product {
  using State = Single<T>;
  static constexpr bool kMergesByWord = true;

  static FS_DEVICE State identity() { return {1}; }
  static FS_DEVICE State lift(T value, i64 /*index*/) { return {value}; }
  static FS_DEVICE State combine(State a, State b) { return {multiply<T>(a.value, b.value)}; }

  template <class Batch, class Value>
  static FS_DEVICE State absorb(State state, const Batch& batch, Value value) {
    return absorb_one_by_one(
        state, batch, identity(), [&](int i) FS_INLINE { return State{value(i)}; },
        [](State a, State b) FS_INLINE { return combine(a, b); });
  }
};

enum class BitOp : u8 { kAnd, kOr, kXor };

template <class T, BitOp kOp>
struct Bitwise {
  using State = Single<T>;
  static constexpr bool kMergesByWord = true;

  static FS_DEVICE State identity() { return {static_cast<T>(kOp == BitOp::kAnd ? -1 : 0)}; }
  static FS_DEVICE State lift(T value, i64 /*index*/) { return {value}; }
  static FS_DEVICE State combine(State a, State b) {
    if constexpr (kOp == BitOp::kAnd) return {bit_and<T>(a.value, b.value)};
    return {kOp == BitOp::kOr ? bit_or<T>(a.value, b.value) : a.value ^ b.value};
  }

  template <class Batch, class Value>
  static FS_DEVICE State absorb(State state, const Batch& batch, Value value) {
#pragma unroll
    for (int i = 0; i < Batch::kSize; ++i) {
      const State element{value(i)};
      state = combine(state, kOp != BitOp::kXor || batch.valid(i) ? element : identity());
    }
    return state;
  }
};

/// An f32 as an integer that grows with it, or without kMax as it falls. A NaN is above all. So the
/// extreme of two takes one instruction, where that of floats takes five.
template <bool kMax>
struct Ordered {
  i32 key;

  static FS_DEVICE i32 mirrored(i32 bits) { return bits ^ (bits >> 31 & 0x7fffffff); }
  static FS_DEVICE Ordered of(f32 value, bool is_nan) {
    const i32 key = mirrored(bit_cast<i32>(kMax ? value : -value));
    return {is_nan ? bit_cast<i32>(quiet_nan<f32>()) : key};
  }
  // NOLINTNEXTLINE(google-explicit-constructor): it stands for the number.
  FS_DEVICE operator f32() const {
    const auto value = bit_cast<f32>(mirrored(key));
    return kMax || isnan(value) ? value : -value;
  }
};

template <class T, bool kMax>
struct Extremum {
  using State = Single<T>;
  static constexpr bool kMergesByWord = !kIsFloat<T>;

  static FS_DEVICE State identity() { return {kMax ? lowest<T>() : highest<T>()}; }
  static FS_DEVICE State lift(T value, i64 /*index*/) { return {value}; }
  static FS_DEVICE State combine(State a, State b) { return {extreme<kMax, T>(a.value, b.value)}; }

  template <class Batch, class Value>
  static FS_DEVICE State absorb(State state, const Batch& /*batch*/, Value map) {
    const auto value = remembered<Batch::kSize>(map);
    T best = extreme_of_batch<kMax, Batch::kSize>(value);
    if constexpr (kIsFloat<T>)
      best = choose(batch_has_nan<Batch::kSize>(value), quiet_nan<T>(), best);
    return combine(state, {best});
  }
};

template <bool kMax>
struct Extremum<f32, kMax> {
  using State = Single<Ordered<kMax>>;
  static constexpr bool kMergesByWord = true;

  static FS_DEVICE State identity() { return lift(kMax ? lowest<f32>() : highest<f32>(), 0); }
  static FS_DEVICE State lift(f32 value, i64 /*index*/) {
    return {Ordered<kMax>::of(value, isnan(value))};
  }
  static FS_DEVICE State combine(State a, State b) {
    if (FS_IS_CONSTANT(a.value.key) && a.value.key == identity().value.key) return b;
    return {{max(a.value.key, b.value.key)}};
  }

  template <class Batch, class Value>
  static FS_DEVICE State absorb(State state, const Batch& /*batch*/, Value map) {
    constexpr int kSize = Batch::kSize;
    const auto value = remembered<kSize>(map);
    const f32 best = extreme_of_batch<kMax, kSize>(value);
    State own{Ordered<kMax>::of(best, false)};
    if (seems_to_have_nan<Batch>(value))
      own = {Ordered<kMax>::of(best, batch_has_nan<kSize>(value))};
    return combine(state, own);
  }
};

/// The maximum of f32 magnitudes, among which -inf stands for none. Their bits are in order as they
/// are, with NaN above all.
struct Peak {
  using State = Single<f32>;
  static constexpr bool kMergesByWord = true;

  static FS_DEVICE State identity() { return {lowest<f32>()}; }
  static FS_DEVICE State lift(f32 value, i64 /*index*/) { return {value}; }
  static FS_DEVICE State combine(State a, State b) {
    return {bit_cast<f32>(max(bit_cast<i32>(a.value), bit_cast<i32>(b.value)))};
  }

  template <class Batch, class Value>
  static FS_DEVICE State absorb(State state, const Batch& /*batch*/, Value value) {
#pragma unroll
    for (int i = 0; i < Batch::kSize; ++i) state = combine(state, {value(i)});
    return state;
  }
};

/// The same, given values with their signs. Those cost nothing in a maximum of floats.
struct PeakOfSigned : Peak {
  static FS_DEVICE State lift(f32 value, i64 /*index*/) { return {abs(value)}; }

  template <class Batch, class Value>
  static FS_DEVICE State absorb(State state, const Batch& batch, Value map) {
    constexpr int kSize = Batch::kSize;
    const auto value = remembered<kSize>(map);
    const auto magnitude = [&](int i) FS_INLINE { return abs(value(i)); };
    if constexpr (!kTestsQuickly<Batch>) return Peak::absorb(state, batch, magnitude);
    f32 best = extreme_of_batch<true, kSize>(magnitude);
    if (seems_to_have_nan<Batch>(value))
      best = choose(batch_has_nan<kSize>(value), quiet_nan<f32>(), best);
    return combine(state, {best});
  }
};

/// The extreme value and its first logical index. NaN beats every number.
template <class T, class Index, bool kMax>
struct ArgExtremum {
  using State = Located<T, Index>;
  static constexpr Index kNowhere = ~Index{0};

  static FS_DEVICE State identity() { return {Extremum<T, kMax>::identity().value, kNowhere}; }
  static FS_DEVICE State lift(T value, i64 index) { return {value, static_cast<Index>(index)}; }

  static FS_DEVICE bool beats(T a, T b) { return !(kMax ? a <= b : a >= b) && !isnan(b); }

  static FS_DEVICE State combine(State a, State b) {
    const bool b_is_earlier = b.index < a.index;
    const bool b_beats = beats(b.value, a.value);
    const bool a_beats = beats(a.value, b.value);
    const bool take_b = b_beats || (b_is_earlier && !a_beats);
    return {take_b ? b.value : a.value, take_b ? b.index : a.index};
  }

  template <class Batch, class Value>
  static FS_DEVICE State absorb(State state, const Batch& batch, Value value) {
    if constexpr (Batch::kAscending) {
      return absorb_ascending(state, batch, remembered<Batch::kSize>(value));
    } else {
#pragma unroll
      for (int i = 0; i < Batch::kSize; ++i) state = combine(state, lift(value(i), batch.index(i)));
      return state;
    }
  }

  /// The same for the elements for which kept(i) holds.
  template <class Batch, class Value, class Kept>
  static FS_DEVICE State absorb(State state, const Batch& batch, Value map, Kept kept) {
    const auto value = remembered<Batch::kSize>([&](int i) FS_INLINE {
      const T own = map(i);
      return kept(i) ? own : identity().value;
    });
    if constexpr (Batch::kAscending) {
      return absorb_ascending(state, batch, value, kept);
    } else {
#pragma unroll
      for (int i = 0; i < Batch::kSize; ++i) {
        state = combine(state, lift(value(i), kept(i) ? batch.index(i) : -1));
      }
      return state;
    }
  }

  /// The lane meets its elements in logical order, so only a batch that beats all before it needs
  /// to be searched, and only one index computed.
  template <class Batch, class Value, class... Kept>
  static FS_DEVICE State absorb_ascending(State state, const Batch& batch, Value value,
                                          Kept... kept) {
    T best = extreme_of_batch<kMax, Batch::kSize>(value);
    const bool has_nan = batch_has_nan<Batch::kSize>(value);
    if constexpr (kIsFloat<T>) best = has_nan ? quiet_nan<T>() : best;
    if (!beats(best, state.value) && state.index != kNowhere) return state;
    int found = Batch::kSize - 1;
    if (__builtin_expect(has_nan, false)) {
#pragma unroll
      for (int i = Batch::kSize - 2; i >= 0; --i) found = isnan(value(i)) ? i : found;
    } else if (sizeof...(Kept) > 0 && best == identity().value) {
      // That value also stands for the elements that are left out.
      found = -1;
#pragma unroll
      for (int i = Batch::kSize - 1; i >= 0; --i) found = (kept(i) && ...) ? i : found;
      if (found < 0) return state;
    } else {
#pragma unroll
      for (int i = Batch::kSize - 2; i >= 0; --i) found = value(i) == best ? i : found;
    }
    return lift(best, batch.index(found));
  }
};

/// One pass: the running sum is rescaled whenever the greatest value grows.
template <class T>
struct LogSumExp {
  using State = ScaledSum<T>;

  static FS_DEVICE State identity() { return {lowest<T>(), -1}; }
  static FS_DEVICE State lift(T value, i64 /*index*/) {
    return {max_number(value, lowest<T>()), scaled(value, shift_for(value)) - 1};
  }

  /// Subtracting an infinite top from itself would make a NaN.
  static FS_DEVICE T shift_for(T top) { return isinf(top) ? 0 : top; }

  static FS_DEVICE T scaled(T value, T shift) {
    if constexpr (kSame<T, f32>) {
      return quick_exp2((value - shift) * kLog2E);
    } else {
      return exp(value - shift);
    }
  }

  /// What a lower state's sum counts for under a new top. Between equal infinities it is 1, not
  /// NaN.
  static FS_DEVICE T carried(State lower, T top) {
    const T weight = min_number(scaled(lower.top, top), T(1));
    return fma(lower.rest, weight, weight);
  }

  static FS_DEVICE State combine(State a, State b) {
    const bool is_a = a.top > b.top;
    const T top = is_a ? a.top : b.top;
    return {top, (is_a ? a.rest : b.rest) +
                     carried({is_a ? b.top : a.top, is_a ? b.rest : a.rest}, top)};
  }

  /// One lane that has the top keeps its rest, and each other rescales its sum just once.
  template <class Wave>
  static FS_DEVICE State across(const Wave& wave, State own) {
    using Top = Extremum<T, true>;
    const bool is_number = !isnan(own.top);
    __builtin_assume(is_number);
    const T top = wave.template share<Top>(Top::lift(own.top, 0)).value;
    const T rest = choose(Wave::is_last_where(own.top == top), own.rest, carried(own, top));
    return {top, wave.template combine<Sum<T>>({rest}).value};
  }

  template <class Batch, class Value>
  static FS_DEVICE State absorb(State state, const Batch& batch, Value map) {
    constexpr int kSize = Batch::kSize;
    const auto value = remembered<kSize>([&](int i) FS_INLINE {
      const T x = map(i);
      return batch.valid(i) ? x : lowest<T>();
    });
    T top = state.top;
#pragma unroll
    for (int i = 0; i < kSize; ++i) top = max_number(top, value(i));
    const T shift = shift_for(top);
    const auto term = scaled_all<Batch>(value, shift);
    const auto sum_by = [&](auto part) FS_INLINE {
      T terms[kSize];
#pragma unroll
      for (int i = 0; i < kSize; ++i) terms[i] = part(term(i));
      return sum_of<kSize, kPacksWell<Batch>>(terms);
    };
    const T sum = sum_by([](T x) FS_INLINE { return x; });
    const bool has_grown = top > state.top;
    const bool is_first = FS_IS_CONSTANT(state.rest) && state.rest == -1;
    const T earlier = is_first ? 0 : carried(state, top);
    T rest = has_grown || is_first ? (sum - 1) + earlier : sum + state.rest;
    // Taking the 1 away has cancelled where one value is far above the others.
    if constexpr (kSize > 1) {
      const bool cancels = has_grown & (rest < T(0.0625));
      if (is_rare(cancels)) {
        const T others = sum_by([](T x) FS_INLINE { return x < 1 ? x : 0; });
        rest = cancels ? others + earlier : rest;
      }
    }
    return {top, rest};
  }

  static FS_DEVICE T result(State state) { return state.top + log_of_sum(state.rest); }

  // The same state gives the maximum, and what follows from it as the formulas have it: the sum of
  // exp(x - maximum), and the logsumexp of x - maximum.
  static FS_DEVICE T greatest(State state) { return isnan(state.rest) ? state.rest : state.top; }
  static FS_DEVICE T total(State state, i64 count) {
    return isinf(state.top) && count != 0 ? quiet_nan<T>() : 1 + state.rest;
  }
  static FS_DEVICE T excess(State state, i64 count) {
    return isinf(state.top) && count != 0 ? quiet_nan<T>() : log_of_sum(state.rest);
  }

 private:
  /// scaled() of each value, with packed instructions where they pay.
  template <class Batch, class Value>
  static FS_DEVICE auto scaled_all(Value value, T shift) {
    constexpr int kSize = Batch::kSize;
    if constexpr (kSame<T, f32> && kPacksWell<Batch>) {
      f32 exponents[kSize];
#pragma unroll
      for (int i = 0; i < kSize; ++i) exponents[i] = (value(i) - shift) * kLog2E;
      compute_in_pairs(exponents);
      return remembered<kSize>([&](int i) FS_INLINE { return quick_exp2(exponents[i]); });
    } else {
      return remembered<kSize>([&](int i) FS_INLINE { return scaled(value(i), shift); });
    }
  }

  /// log(1 + rest), with what the sum's rounding loses put back while that matters.
  static FS_DEVICE T log_of_sum(T rest) {
    const T sum = 1 + rest;
    return log_of_normal(sum) + (abs(rest) < 1 ? (rest - (sum - 1)) * (1 - rest) : 0);
  }
};

}  // namespace fs
