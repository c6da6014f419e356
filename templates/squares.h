#pragma once

#include "folds.h"
#include "functions.h"
#include "rare.h"

// The reducers of norm2, rms, center, var and std; reducers.h describes their members. An invalid
// element may hold anything, and a batch may have no valid one.
//
// A square needs twice the exponents of its type. So where the values' type does not rule it out,
// a state has a Scale. Ordinary data leaves that at 1; see rare.h.

namespace fs {

/// The word with the sign and the exponent. It orders numbers that are not negative.
template <class T>
FS_DEVICE u32 leading_word(T value) {
  return static_cast<u32>(bit_cast<BitsOf<T>>(value) >> (8 * sizeof(T) - 32));
}

/// Within 2 ulp, for a count.
template <class T>
FS_DEVICE T ratio(T numerator, T count) {
  return kSame<T, f32> ? numerator * reciprocal(count) : numerator / count;
}

/// The valid values of a batch, and zeros in place of the others.
template <class Batch, class Value>
FS_DEVICE auto valid_values(const Batch& batch, Value value) {
  return remembered<Batch::kSize>([&](int i) FS_INLINE {
    const auto x = value(i);
    return batch.valid(i) ? x : 0;
  });
}

/// The power of two that a state's values were divided by.
template <class T>
struct Scale {
  /// Magnitudes from 2^-kReach to 2^kReach need none: their squares, and those of their least
  /// differences, are normal numbers, and 2^50 of them add up to a finite one.
  static constexpr i32 kReach = kSame<T, f32> ? 38 : 400;
  /// Added to a leading word, this takes it out of the range that suits() accepts.
  static constexpr u32 kScaled = 0x78000000;

  /// Stands for 2^0 where a test has shown the sum of squares to be far from both ends of the
  /// range.
  static constexpr u32 kModerate = kScaled;

  u32 word;  ///< 0 for 2^0, else kScaled plus the exponent.

  /// For values up to this magnitude.
  static FS_DEVICE Scale of_magnitude(T magnitude) {
    const i32 exponent = exponent_of(magnitude);
    return {abs(exponent) < kReach - 8 ? 0 : kScaled + exponent};
  }

  template <int kSize, class Value>
  static FS_DEVICE Scale of_values(Value value) {
    T most = abs(value(0));
#pragma unroll
    for (int i = 1; i < kSize; ++i) most = max_number(most, abs(value(i)));
    return of_magnitude(most);
  }

  /// The one in which two states meet. A state of nothing but zeros fits any.
  static FS_DEVICE Scale common(Scale a, bool a_is_zero, Scale b, bool b_is_zero) {
    return {a_is_zero | (!b_is_zero & (a.exponent() < b.exponent())) ? b.word : a.word};
  }

  FS_DEVICE i32 exponent() const { return static_cast<i16>(word); }

  /// Whether a batch cannot join a state of this scale as it is. `squares` is the size of what
  /// joining it so gave. Beside an ample `eps`, it may be as small as it likes. `is_final` says
  /// that the result is NaN, and rightly so.
  template <class Batch, class Value>
  FS_DEVICE bool needs_care(const Batch& batch, Value value, T squares, T eps,
                            bool is_final) const {
    u32 size = leading_word(squares);
    if constexpr (Batch::kSize <= 8) {
      // Short rows leave some lanes empty, and those should not make the wave look for zeros.
      bool has_any = false;
#pragma unroll
      for (int i = 0; i < Batch::kSize; ++i) has_any |= batch.valid(i);
      size = has_any ? size : kOne;
    }
    if (!is_rare(batch, !suits(size, eps))) return false;
    const bool is_open = !suits(opaque(size), eps) & !is_final;
    if (!(FS_IS_CONSTANT(eps) && eps == 0) && !in_any_lane(is_open)) return false;
    return is_open & !suits_zeros<Batch::kSize>(value);
  }

  /// sqrt(square + eps), where `square` is in this scale and `eps` is not. `is_bounded` says that
  /// it cannot exceed the greatest value.
  FS_DEVICE T root(T square, T eps, bool is_bounded) const {
    const bool has_eps = !(FS_IS_CONSTANT(eps) && eps == 0);
    const T sum = has_eps ? square + eps : square;
    if (is_moderate()) return sum < 0 ? quiet_nan<T>() : sqrt_of_moderate(sum);
    const bool is_tiny = has_eps ? sum < kAmpleEps<T>
                                 : bit_cast<BitsOf<T>>(sum) - 1 < bit_cast<BitsOf<T>>(kAmpleEps<T>);
    T result = sqrt_of_moderate(sum);
    if (is_rare((word != 0) | is_tiny)) {
      const i32 own = exponent() + exponent_of(square) / 2;
      const i32 other = exponent_of(eps) / 2;
      const i32 common = (square == 0) | ((eps != 0) & (other > own)) ? other : own;
      result = sqrt(ldexp(square, 2 * (exponent() - common)) + ldexp(eps, -2 * common));
      result = is_bounded ? ldexp_within_range(result, common) : ldexp(result, common);
    }
    return result;
  }

  /// That root, or with kInverse its reciprocal. One instruction gives that within 1 ulp, as a
  /// rounded root and a rounded division do in twenty.
  template <bool kInverse>
  FS_DEVICE T root_or_inverse(T square, T eps, bool is_bounded) const {
    if constexpr (kInverse) {
      const T sum = square + eps;
      const bool is_unusual = (word != 0) | (sum < kAmpleEps<T>);
      T result = quick_rsqrt(sum);
      if (!is_moderate() && is_rare(is_unusual))
        result = choose(is_unusual, 1 / root(square, eps, is_bounded), result);
      return result;
    } else {
      return root(square, eps, is_bounded);
    }
  }

 private:
  FS_DEVICE bool is_moderate() const { return FS_IS_CONSTANT(word) && word == kModerate; }

  static constexpr u32 kOne = kSame<T, f32> ? 0x3f800000 : 0x3ff00000;

  /// Whether this is 2^0, and a sum's leading word shows that no square overflowed and none that
  /// matters underflowed. A NaN may give either answer.
  FS_DEVICE bool suits(u32 size, T eps) const {
    constexpr u32 kDistance = 2 * kReach << (kSame<T, f32> ? 23 : 20);
    // As integers, which scalar instructions can compare.
    const u32 least =
        static_cast<i32>(leading_word(eps)) >= static_cast<i32>(leading_word(kAmpleEps<T>))
            ? 0
            : kOne - kDistance;
    return size + word - least < kOne + kDistance - least;
  }

  /// Whether this is 2^0 and the values are all zero, which suits() cannot tell from an underflow.
  template <int kSize, class Value>
  FS_DEVICE bool suits_zeros(Value value) const {
    u32 leading = 0;
    u32 others = word;
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      leading |= leading_word(value(i));
      if constexpr (sizeof(T) == 8) others |= static_cast<u32>(bit_cast<u64>(value(i)));
    }
    return (leading << 1 | others) == 0;
  }
};

#pragma pack(push, 4)

template <class T>
struct SumInTwo {
  T plain;
  T scaled;
};

template <class T>
struct NormState {
  T squares;
  Scale<T> scale;
};

template <class T>
struct MomentsState {
  T count;
  T mean;
  T m2;  ///< The sum of squared distances from the mean.
};

template <class T>
struct ScaledMomentsState {
  MomentsState<T> scaled;
  Scale<T> scale;
};

#pragma pack(pop)

/// The root of the sum of squares, for any values.
template <class T>
struct Norm {
  using State = NormState<T>;
  static constexpr bool kMergesByWord = true;

  static FS_DEVICE State identity() { return {0, {0}}; }
  static FS_DEVICE State lift(T value, i64 /*index*/) {
    const auto scale = Scale<T>::of_magnitude(value);
    const T root = ldexp(value, -scale.exponent());
    return {root * root, scale};
  }

  static FS_DEVICE State combine(State a, State b) {
    const auto scale = Scale<T>::common(a.scale, a.squares == 0, b.scale, b.squares == 0);
    return {ldexp(a.squares, 2 * (a.scale.exponent() - scale.exponent())) +
                ldexp(b.squares, 2 * (b.scale.exponent() - scale.exponent())),
            scale};
  }

  template <class Batch, class Value>
  static FS_DEVICE State absorb(State state, const Batch& batch, Value map, T eps = 0) {
    const auto value = valid_values(batch, map);
    const T own = squares_of<Batch>(value);
    const bool is_first = FS_IS_CONSTANT(state.squares) && state.squares == 0;
    State total{is_first ? own : state.squares + own, state.scale};
    if (state.scale.needs_care(batch, value, total.squares, eps, isnan(total.squares))) {
      total = combine(state, scaled<Batch>(value));
    }
    return total;
  }

  static FS_DEVICE T root(State state, i64 /*length*/) {
    return ldexp(sqrt_of_moderate(state.squares), state.scale.exponent());
  }

  template <bool kInverse = false>
  static FS_DEVICE T root_mean(State state, i64 count, T eps) {
    const T square = ratio(state.squares, count_as<T>(count));
    return state.scale.template root_or_inverse<kInverse>(square, eps, true);
  }

  template <class Batch, class Value>
  static FS_DEVICE T squares_of(Value value) {
    constexpr int kSize = Batch::kSize;
    return sum_of_squares<Batch, kSize >= 32 ? 8 : kSize >= 8 ? 4 : 2>(value);
  }

 private:
  template <class Batch, class Value>
  static FS_DEVICE State scaled(Value value) {
    const auto scale = Scale<T>::template of_values<Batch::kSize>(value);
    return {squares_of<Batch>([&](int i) FS_INLINE { return ldexp(value(i), -scale.exponent()); }),
            scale};
  }
};

/// Several sums, which cross the lanes together.
template <class T, int kCount>
struct Sums {
#pragma pack(push, 4)
  struct State {
    T of[kCount];
  };
#pragma pack(pop)
  static constexpr bool kMergesByWord = true;

  static FS_DEVICE State combine(State a, State b) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) a.of[i] += b.of[i];
    return a;
  }
};

/// Chan's merge of counts, means and squared distances, which does not cancel as a sum of squares
/// does. For values that need no Scale.
template <class T>
struct Moments {
  using State = MomentsState<T>;

  static FS_DEVICE State identity() { return {0, 0, 0}; }
  // NOLINTNEXTLINE(misc-redundant-expression): the m2 of an infinity is NaN.
  static FS_DEVICE State lift(T value, i64 /*index*/) { return {1, value, value - value}; }

  static FS_DEVICE State combine(State a, State b) {
    if (FS_IS_CONSTANT(a.count) && a.count == 0) return b;
    const T count = a.count + b.count;
    const T ratio_b = ratio(b.count, count);
    const T share = a.count == 0 ? 1 : ratio_b;
    const T distance = b.mean - a.mean;
    return {count, fma(distance, share, a.mean),
            fma(distance * (a.count * share), distance, a.m2 + b.m2)};
  }

  /// Two passes over the lanes. Means that lie close together are measured from the first, so that
  /// their sum loses nothing, and equal ones give themselves.
  template <class Wave>
  static FS_DEVICE State across(const Wave& wave, State own) {
    const bool has_any = own.count != 0;
    const T first = Wave::of_first(has_any, own.mean);
    const bool is_far = abs(own.mean - first) > abs(own.mean);
    const T origin = (lanes_where(has_any) & lanes_where(is_far)) != 0 ? 0 : first;
    const auto sums =
        wave.template share<Sums<T, 2>>({{own.count, own.count * (own.mean - origin)}});
    const T mean = origin + ratio(sums.of[1], sums.of[0] + T(0x1p-60));  // Not 0 / 0.
    const T distance = own.mean - mean;
    const T squares = fma(distance * own.count, distance, own.m2);
    return {sums.of[0], mean, wave.template combine<Sums<T, 1>>({{squares}}).of[0]};
  }

  /// Two passes over the registers, then one merge.
  template <class Batch, class Value>
  static FS_DEVICE State absorb(State state, const Batch& batch, Value map) {
    const auto value = valid_values(batch, map);
    State own = of_batch<false>(batch, value);
    const bool doubtful = may_be_constant<Batch::kSize>(own);
    if (is_rare(batch, doubtful) && doubtful) own = of_batch<true>(batch, value);
    return combine(state, own);
  }

  /// An infinite value has made m2 NaN, and may or may not have done so to the mean.
  static FS_DEVICE T center(State state, i64 count) {
    return count == 0 ? quiet_nan<T>() : fma(state.m2, T(-0.0), state.mean);
  }

  static FS_DEVICE T variance(State state, i64 count, T correction) {
    return count == 0 ? quiet_nan<T>() : state.m2 / divisor_of(count, correction);
  }

  template <bool kInverse = false>
  static FS_DEVICE T deviation(State state, i64 count, T correction, T eps, Scale<T> scale = {0}) {
    const T square = ratio(state.m2, divisor_of(count, correction));
    return scale.template root_or_inverse<kInverse>(square, eps, correction == 0);
  }

  /// Invalid values must be zero. kRefined corrects the mean by the mean distance from it, which
  /// makes that of equal values exact.
  template <bool kRefined, class Batch, class Value>
  static FS_DEVICE State of_batch(const Batch& batch, Value value) {
    constexpr int kSize = Batch::kSize;
    const auto count = static_cast<T>(batch.valid_count());
    const T share = ratio(T(1), max_number(count, T(1)));
    const auto mean_of = [&](auto term) FS_INLINE {
      T terms[kSize];
#pragma unroll
      for (int i = 0; i < kSize; ++i) terms[i] = term(i);
      return kSize == 1 ? terms[0] : sum_of<kSize, kPacksWell<Batch>>(terms) * share;
    };
    T mean = mean_of(value);
    if constexpr (has_pivot(kSize)) {
      if (is_full<kSize>(count)) {
        T offsets = value(1) - value(0);
#pragma unroll
        for (int i = 2; i < kSize; ++i) offsets += value(i) - value(0);
        mean = fma(offsets, share, value(0));
      }
    }
    const auto distance = [&](int i) FS_INLINE { return value(i) - (batch.valid(i) ? mean : 0); };
    if constexpr (kRefined) mean += mean_of(distance);
    return {count, mean, sum_of_squares<Batch, 2>(distance)};
  }

  /// Whether a batch's m2 is not 0, but may be no more than the rounding of its mean. A power of
  /// two of equal values has an exact mean anyway, and so have those with a pivot.
  template <int kSize>
  static FS_DEVICE bool may_be_constant(State own) {
    constexpr bool kExactIfFull = is_power_of_two(kSize) || has_pivot(kSize);
    if (kSize <= 2 || (kExactIfFull && is_full<kSize>(own.count))) return false;
    constexpr T kMeanError = kSame<T, f32> ? 0x1p-20 : 0x1p-49;
    return leading_word(own.m2) - 1 <
           leading_word(own.mean * own.mean * (kSize * kMeanError * kMeanError));
  }

  static FS_DEVICE T divisor_of(i64 count, T correction) {
    const T whole = count_as<T>(count);
    return correction == 0 ? whole : max_number(whole - correction, T(0));
  }

 private:
  static constexpr FS_DEVICE bool is_power_of_two(int size) { return (size & (size - 1)) == 0; }

  /// For so few values, a mean of the offsets from the first costs less than may_be_constant().
  static constexpr FS_DEVICE bool has_pivot(int size) { return size < 8 && !is_power_of_two(size); }

  template <int kSize>
  static FS_DEVICE bool is_full(T count) {
    return FS_IS_CONSTANT(count) && count == kSize;
  }
};

/// Moments for any values.
template <class T>
struct ScaledMoments {
  using State = ScaledMomentsState<T>;
  using Plain = Moments<T>;

  static FS_DEVICE State identity() { return {Plain::identity(), {0}}; }
  static FS_DEVICE State lift(T value, i64 index) {
    const auto scale = Scale<T>::of_magnitude(value);
    return {Plain::lift(ldexp(value, -scale.exponent()), index), scale};
  }

  static FS_DEVICE State combine(State a, State b) {
    const auto scale = Scale<T>::common(a.scale, is_zero(a), b.scale, is_zero(b));
    return {Plain::combine(in_scale(a, scale), in_scale(b, scale)), scale};
  }

  template <class Wave>
  static FS_DEVICE State across(const Wave& wave, State own) {
    return {Plain::across(wave, own.scaled), {0}};
  }

  template <class Batch, class Value>
  static FS_DEVICE State absorb(State state, const Batch& batch, Value map, T eps = 0) {
    constexpr int kSize = Batch::kSize;
    const auto value = valid_values(batch, map);
    const auto own = Plain::template of_batch<false>(batch, value);
    State total{Plain::combine(state.scaled, own), state.scale};
    const T squares = fma(total.scaled.mean, total.scaled.mean, total.scaled.m2);
    const bool doubtful = Plain::template may_be_constant<kSize>(own);
    // Only with squares in range can may_be_constant() tell.
    const bool is_exact = FS_IS_CONSTANT(doubtful) && !doubtful;
    const bool is_final = isnan(state.scaled.m2);
    if (state.scale.needs_care(batch, value, doubtful ? 0 : squares, is_exact ? eps : 0,
                               is_final)) {
      const auto scale = Scale<T>::template of_values<kSize>(value);
      const auto scaled = [&](int i) FS_INLINE { return ldexp(value(i), -scale.exponent()); };
      total = combine(state, {Plain::template of_batch<true>(batch, scaled), scale});
    }
    return total;
  }

  static FS_DEVICE T center(State state, i64 count) {
    T mean = Plain::center(state.scaled, count);
    if (is_rare(state.scale.exponent() != 0))
      mean = ldexp_within_range(mean, state.scale.exponent());
    return mean;
  }

  static FS_DEVICE T variance(State state, i64 count, T correction) {
    return ldexp(Plain::variance(state.scaled, count, correction), 2 * state.scale.exponent());
  }

  template <bool kInverse = false>
  static FS_DEVICE T deviation(State state, i64 count, T correction, T eps) {
    return Plain::template deviation<kInverse>(state.scaled, count, correction, eps, state.scale);
  }

 private:
  static FS_DEVICE bool is_zero(State s) { return (s.scaled.mean == 0) & (s.scaled.m2 == 0); }

  static FS_DEVICE MomentsState<T> in_scale(State s, Scale<T> scale) {
    const i32 by = s.scale.exponent() - scale.exponent();
    return {s.scaled.count, ldexp(s.scaled.mean, by), ldexp(s.scaled.m2, 2 * by)};
  }
};

}  // namespace fs
