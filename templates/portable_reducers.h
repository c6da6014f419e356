#pragma once

#include "quotients.h"
#include "squares.h"

// The reducers of docs/determinism.md that need more than Sum. Portable kernels never absorb(), but
// lift() and combine() in the published order, through fold_in_order(). For that, a reducer with
// extra words (rare.h) has
//   Hope             lift() and combine() for ordinary values;
//   look_ordinary()  a quick test of the states that Hope gave, which zeros and NaN may fail;
//   Probe            lift() and combine() of the values' size, for are_harmless(), a fuller test.
// Where either test passes, Hope has given the same result, so bits never depend on who tests what.
// A team that holds its row has the squares and moments of trials.h instead, with one test a row.

namespace fs {

template <class T>
struct Bounds {
  T least;
  T most;
};

/// Of size(i), which is not negative. The states of one row count together. Otherwise `least`
/// ignores NaN.
template <int kCount, bool kOneRow, class Size>
FS_DEVICE auto bounds_of(Size size) {
  using T = decltype(size(0));
  T sizes[kCount];
  T least = size(0);
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    sizes[i] = size(i);
    least = min_number(least, sizes[i]);
  }
  const T most = sum_of<kCount, false>(sizes);
  return Bounds<T>{kOneRow ? most : least, most};
}

/// The greatest of size(i) that is not NaN.
template <int kCount, class Size>
FS_DEVICE auto greatest_of(Size size) {
  auto most = size(0);
#pragma unroll
  for (int i = 1; i < kCount; ++i) most = max_number(most, size(i));
  return most;
}

/// The rounded root of sum / divisor + eps, or with kInverse the rounded reciprocal of that. Where
/// the square is moderate, no step needs to scale, and a quotient too small to be exact is lost
/// beside `eps`. Elsewhere, any_root() must give the root. `divisor` is 0, or from 2^-24 to 2^48.
template <bool kInverse, class T, class AnyRoot>
FS_DEVICE T rounded_root(T sum, T divisor, T eps, AnyRoot any_root) {
  T result{};
  bool needs_care = true;
  if constexpr (kSame<T, f32>) {
    const f32 square = Division{sum, divisor, reciprocal_of_moderate(divisor)}.quick() + eps;
    // Markstein's iteration, which rounds correctly from any estimate within 1 ulp.
    const f32 estimate = quick_rsqrt(square);
    const f32 rough = square * estimate;
    const f32 half = 0.5F * estimate;
    const f32 error = fma(-half, rough, 0.5F);
    const f32 near = fma(rough, error, rough);
    const f32 root = fma(fma(-near, near, square), fma(half, error, half), near);
    // Pinned, or LLVM would give these few instructions a branch of their own.
    result = bit_cast<f32>(pin(bit_cast<u32>(kInverse ? reciprocal_of_moderate(root) : root)));
    needs_care = is_rare(!is_moderate(square));
  }
  if (needs_care) result = kInverse ? 1 / any_root() : any_root();
  return result;
}

/// A Probe for a state of two numbers: the first is the greatest magnitude that is not NaN.
template <class State>
struct PeakProbe {
  template <class T>
  static FS_DEVICE State lift(T value, i64 /*index*/) {
    return {abs(value), 0};
  }
  static FS_DEVICE State combine(State a, State b) { return {max_number(a.plain, b.plain), 0}; }
};

/// A sum whose exponent has no upper limit.
template <class T>
struct PortableMean {
  /// Either `scaled` is 0, or it is the sum over 2^kShift and `plain` is infinite.
  using State = SumInTwo<T>;
  using Probe = PeakProbe<State>;
  static constexpr bool kMergesByWord = true;

  struct Hope {
    static FS_DEVICE State lift(T value, i64 /*index*/) { return {value, 0}; }
    static FS_DEVICE State combine(State a, State b) { return {a.plain + b.plain, 0}; }
  };

  static FS_DEVICE State identity() { return {0, 0}; }
  static FS_DEVICE State lift(T value, i64 /*index*/) {
    return abs(value) >= kMostTerm<T> ? State{highest<T>(), value * kDown} : State{value, 0};
  }

  /// A scaled sum is so large that what scaling takes from the other cannot change their total.
  static FS_DEVICE State combine(State a, State b) {
    const T sum = scaled(a) + scaled(b);
    const bool is_plain = (a.scaled == 0) & (b.scaled == 0);
    const bool is_large = !is_plain & (abs(sum) >= kMostTerm<T> * kDown);
    return {is_plain   ? a.plain + b.plain
            : is_large ? highest<T>()
                       : sum / kDown,
            is_large ? sum : 0};
  }

  template <int kCount, bool kOneRow, class StateOf>
  static FS_DEVICE bool look_ordinary(StateOf state, T /*eps*/) {
    const auto size = [&](int i) FS_INLINE { return abs(state(i).plain); };
    return bounds_of<kCount, kOneRow>(size).most < kMostTerm<T>;
  }

  template <int kCount, bool kOneRow, class StateOf>
  static FS_DEVICE bool are_harmless(StateOf probe) {
    return greatest_of<kCount>([&](int i) FS_INLINE { return probe(i).plain; }) < kMostTerm<T>;
  }

  static FS_DEVICE T mean(State state, i64 count) {
    T result = state.plain / count_as<T>(count);
    if (is_rare(state.scaled != 0)) {
      const T large = ldexp_within_range(state.scaled / count_as<T>(count), kShift);
      result = state.scaled != 0 ? large : result;
    }
    return result;
  }

 private:
  static constexpr int kShift = 64;
  static constexpr T kDown = 0x1p-64;

  static FS_DEVICE T scaled(State s) { return s.scaled == 0 ? s.plain * kDown : s.scaled; }
};

/// Beside the plain sum of squares runs a second one, of the large values scaled down, or if there
/// are none, of the small values scaled up. It counts only where the plain one has left the range.
template <class T>
struct SecondSum {
  static constexpr bool kIsF32 = kSame<T, f32>;
  static constexpr int kShift = kIsF32 ? 96 : 600;
  static constexpr T kLarge = kIsF32 ? 0x1p30 : 0x1p400;
  static constexpr T kSmall = kIsF32 ? 0x1p-16 : 0x1p-400;
  /// A row with this much in its plain sum has not underflowed.
  static constexpr T kEnough = kIsF32 ? 0x1p-76 : 0x1p-900;
  /// A plain sum below this has no large value.
  static constexpr T kModest = kLarge * kLarge / 4;

  static FS_DEVICE T enough_beside(T eps) { return eps >= kAmpleEps<T> ? 0 : kEnough; }
  static FS_DEVICE bool is_large(T value) { return !(abs(value) < kLarge); }

  static FS_DEVICE T scaled(T value) {
    const T up = abs(value) < kSmall ? power_of_two<T>(kShift) : 0;
    return value * (is_large(value) ? power_of_two<T>(-kShift) : up);
  }

  /// Whether values of this size need no second sum.
  static FS_DEVICE bool is_harmless(T size) {
    return (size == 0) | ((size >= kSmall) & (size < kLarge));
  }

  /// The exponent that undoes the scaling of the sum that counts; 0 for the plain one.
  static FS_DEVICE i32 exponent(bool overflowed, T plain, T divisor, T eps) {
    constexpr T kLeastNormal = kIsF32 ? 0x1p-126 : 0x1p-1022;
    const bool underflowed = (plain < divisor * kLeastNormal) & (eps < kLeastNormal);
    return overflowed ? kShift : underflowed ? -kShift : 0;
  }

  /// The root of quotient(sum) + eps, where `exponent` tells which sum counts.
  template <class Quotient>
  static FS_DEVICE T root(Quotient quotient, T plain, T second, T eps, i32 exponent,
                          bool is_bounded) {
    T result = sqrt(quotient(plain) + eps);
    if (is_rare(exponent != 0)) {
      const T root = sqrt(quotient(second) + ldexp(eps, -2 * exponent));
      const T scaled = is_bounded ? ldexp_within_range(root, exponent) : ldexp(root, exponent);
      result = exponent != 0 ? scaled : result;
    }
    return result;
  }
};

template <class T>
struct PortableSquares {
  /// `scaled` is the second sum, negated if it is that of the small values.
  using State = SumInTwo<T>;
  using Probe = PeakProbe<State>;
  using Second = SecondSum<T>;
  static constexpr bool kMergesByWord = true;

  struct Hope : PortableMean<T>::Hope {
    static FS_DEVICE State lift(T value, i64 /*index*/) { return {value * value, 0}; }
  };

  static FS_DEVICE State identity() { return {0, 0}; }
  static FS_DEVICE State lift(T value, i64 /*index*/) {
    const T root = Second::scaled(value);
    return {value * value, fma(root, Second::is_large(value) ? root : -root, T(0))};
  }

  static FS_DEVICE State combine(State a, State b) {
    const T most = max_number(a.scaled, b.scaled);
    const T least = min_number(a.scaled, b.scaled);
    return {a.plain + b.plain, most > 0 && least < 0 ? most : a.scaled + b.scaled};
  }

  /// Squares make no NaN of their own, so a row that has one needs no care.
  template <int kCount, bool kOneRow, class StateOf>
  static FS_DEVICE bool look_ordinary(StateOf state, T eps) {
    const auto size = [&](int i) FS_INLINE { return state(i).plain; };
    const auto bounds = bounds_of<kCount, kOneRow>(size);
    const T most = kOneRow ? bounds.most : greatest_of<kCount>(size);
    return !(bounds.least < Second::enough_beside(eps)) & !(most >= Second::kModest);
  }

  template <int kCount, bool kOneRow, class StateOf>
  static FS_DEVICE bool are_harmless(StateOf probe) {
    const auto peak = [&](int i) FS_INLINE { return probe(i).plain; };
    if constexpr (kOneRow) return Second::is_harmless(greatest_of<kCount>(peak));
    bool all = true;
#pragma unroll
    for (int i = 0; i < kCount; ++i) all &= Second::is_harmless(peak(i));
    return all;
  }

  static FS_DEVICE T root(State state, i64 length) {
    const i32 exponent = exponent_for(state, count_as<T>(length), 0);
    return Second::root([](T sum) FS_INLINE { return sum; }, state.plain, abs(state.scaled),
                        T(-0.0), exponent, false);
  }

  template <bool kInverse = false>
  static FS_DEVICE T root_mean(State state, i64 count, T eps) {
    const T divisor = count_as<T>(count);
    return rounded_root<kInverse>(state.plain, divisor, eps, [&]() FS_INLINE {
      return Second::root([&](T sum) FS_INLINE { return sum / divisor; }, state.plain,
                          abs(state.scaled), eps, exponent_for(state, divisor, eps), true);
    });
  }

 private:
  static FS_DEVICE i32 exponent_for(State state, T count, T eps) {
    return Second::exponent(isinf(state.plain), state.plain, count, eps);
  }
};

/// For values that need no second sum.
template <class T>
struct PortableMoments : Moments<T> {
  using State = MomentsState<T>;

  static FS_DEVICE State combine(State a, State b) {
    const T count = a.count + b.count;
    const T share = b.count / count;
    const T distance = b.mean - a.mean;
    const State merged{count, a.mean + distance * share,
                       (a.m2 + b.m2) + (distance * (a.count * share)) * distance};
    return a.count == 0 ? b : b.count == 0 ? a : merged;
  }

  template <bool kInverse = false>
  static FS_DEVICE T deviation(State state, i64 count, T correction, T eps) {
    return rounded_root<kInverse>(
        state.m2, Moments<T>::divisor_of(count, correction), eps,
        [&]() FS_INLINE { return sqrt(Moments<T>::variance(state, count, correction) + eps); });
  }
};

#pragma pack(push, 4)
template <class T>
struct MomentsInTwo {
  MomentsState<T> plain;
  T mean;  ///< These three are of the second sum.
  T m2;
  u32 is_large;
};
#pragma pack(pop)

template <class T>
struct ScaledPortableMoments {
  using State = MomentsInTwo<T>;
  using Plain = PortableMoments<T>;
  using Second = SecondSum<T>;

  struct Hope {
    static FS_DEVICE State lift(T value, i64 index) { return {Plain::lift(value, index), 0, 0, 0}; }
    static FS_DEVICE State combine(State a, State b) {
      return {Plain::combine(a.plain, b.plain), 0, 0, 0};
    }
  };

  /// Keeps a NaN, which must reach the second sum too.
  struct Probe {
    static FS_DEVICE State lift(T value, i64 /*index*/) { return {{0, 0, abs(value)}, 0, 0, 0}; }
    static FS_DEVICE State combine(State a, State b) {
      return {{0, 0, max(a.plain.m2, b.plain.m2)}, 0, 0, 0};
    }
  };

  static FS_DEVICE State identity() { return {Plain::identity(), 0, 0, 0}; }
  static FS_DEVICE State lift(T value, i64 index) {
    const auto second = Plain::lift(Second::scaled(value) + 0, index);
    return {Plain::lift(value, index), second.mean, second.m2, Second::is_large(value) ? 1U : 0U};
  }

  static FS_DEVICE State combine(State a, State b) {
    const u32 is_large = a.is_large | b.is_large;
    const bool is_plain = (is_large == 0) & (a.mean == 0) & (b.mean == 0) & (a.m2 + b.m2 == 0);
    if (FS_IS_CONSTANT(is_plain) && is_plain) return Hope::combine(a, b);
    const auto second_of = [&](State s) FS_INLINE {
      const bool counts = s.is_large == is_large;
      return MomentsState<T>{s.plain.count, counts ? s.mean : 0, counts ? s.m2 : 0};
    };
    const auto second = Plain::combine(second_of(a), second_of(b));
    return {Plain::combine(a.plain, b.plain), second.mean, second.m2, is_large};
  }

  template <int kCount, bool kOneRow, class StateOf>
  static FS_DEVICE bool look_ordinary(StateOf state, T eps) {
    const auto size_by = [&](T weight) FS_INLINE {
      return bounds_of<kCount, kOneRow>([&](int i) FS_INLINE {
        return fma(state(i).plain.mean * state(i).plain.mean, weight, state(i).plain.m2);
      });
    };
    // A value that is not small differs from any other by enough.
    constexpr T kWeight = Second::kEnough / (Second::kSmall * Second::kSmall) / 64;
    return (size_by(kWeight).least >= Second::enough_beside(eps)) &
           (size_by(1).most < Second::kModest);
  }

  template <int kCount, bool kOneRow, class StateOf>
  static FS_DEVICE bool are_harmless(StateOf probe) {
    bool all = true;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      all &= Second::is_harmless(probe(i).plain.m2);
    }
    return all;
  }

  static FS_DEVICE T center(State state, i64 count) {
    const T large = ldexp_within_range(Plain::center(second(state), count), Second::kShift);
    return isfinite(state.plain.m2) ? Plain::center(state.plain, count) : large;
  }

  static FS_DEVICE T variance(State state, i64 count, T correction) {
    const i32 exponent = exponent_for(state, count, correction, 0);
    return ldexp(
        Plain::variance({0, 0, exponent == 0 ? state.plain.m2 : state.m2}, count, correction),
        2 * exponent);
  }

  template <bool kInverse = false>
  static FS_DEVICE T deviation(State state, i64 count, T correction, T eps) {
    const auto quotient = [&](T m2)
                              FS_INLINE { return Plain::variance({0, 0, m2}, count, correction); };
    return rounded_root<kInverse>(
        state.plain.m2, Plain::divisor_of(count, correction), eps, [&]() FS_INLINE {
          return Second::root(quotient, state.plain.m2, state.m2, eps,
                              exponent_for(state, count, correction, eps), correction == 0);
        });
  }

 private:
  static FS_DEVICE MomentsState<T> second(State s) { return {s.plain.count, s.mean, s.m2}; }

  static FS_DEVICE i32 exponent_for(State state, i64 count, T correction, T eps) {
    return Second::exponent(!isfinite(state.plain.m2), state.plain.m2,
                            count_as<T>(count) - correction, eps);
  }
};

}  // namespace fs
