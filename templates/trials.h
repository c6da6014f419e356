#pragma once

#include "reducers.h"

// Means, norms and moments of a row that a team holds in its registers. Such a row can be folded
// again for little. So these reducers only add, and one test of the team's totals tells whether the
// sums have left the range or would cancel. If so, the fold is tried again with its values scaled
// or measured from their mean. Beside the members in reducers.h, each has
//   Attempt        what a Row keeps of the current trial, with of(value) for what is folded;
//   is_doubtful()  whether the totals need another trial;
//   revise()       that trial, or the same one if they do not;
//   concluded()    the State of the reducer that it derives from, whose results it shares.
// The limits leave room for rows of 2^18 elements.

namespace fs {

/// One to find the scale, and the others for the mean, which equal values reach in two steps.
constexpr int kMostRetrials = 4;

/// What a row's values go through before they are added up.
template <class T>
struct Trial {
  i32 exponent = 0;
  T origin = 0;
  bool is_first = true;

  FS_DEVICE T of(T value) const { return ldexp(value, -exponent) - origin; }

  /// Whether a sum of squares of unscaled values may have overflowed, or lost terms that matter.
  FS_DEVICE bool needs_scale(T squares) const {
    const u32 least = leading_word(kLeast);
    return (exponent == 0) & (leading_word(squares) - least >= leading_word(kMost) - least);
  }

  /// One fixed step in either direction brings any such sum into range.
  FS_DEVICE void scale_for(T squares) {
    constexpr i32 kStep = kSame<T, f32> ? 88 : 600;
    if (needs_scale(squares)) exponent = squares < kLeast ? -kStep : kStep;
  }

  FS_DEVICE Scale<T> scale() const {
    return {is_first ? Scale<T>::kModerate : exponent == 0 ? 0 : Scale<T>::kScaled + exponent};
  }

 private:
  static constexpr T kLeast = kSame<T, f32> ? 0x1p-58 : 0x1p-700;
  static constexpr T kMost = kSame<T, f32> ? 0x1p120 : 0x1p1000;
};

/// The members that fold, for a reducer whose State is kCount sums.
template <class T, int kCount, class Whole>
struct Adding : Whole {
  using State = typename Sums<T, kCount>::State;
  using Attempt = Trial<T>;
  static constexpr bool kMergesByWord = true;

  /// Unlike 0, this changes no number that it is added to, so the compiler drops the addition.
  static FS_DEVICE State identity() {
    State state;
#pragma unroll
    for (int i = 0; i < kCount; ++i) state.of[i] = -0.0;
    return state;
  }
  static FS_DEVICE State combine(State a, State b) { return Sums<T, kCount>::combine(a, b); }
};

template <class T>
struct TriedMean : Adding<T, 1, Mean<T>> {
  using State = typename TriedMean::Adding::State;

  static FS_DEVICE State lift(T value, i64 /*index*/) { return {{value}}; }

  template <class Batch, class Value>
  static FS_DEVICE State absorb(State state, const Batch& batch, Value value) {
    return {{state.of[0] + sum_batch(batch, value)}};
  }

  static FS_DEVICE bool is_doubtful(State total, Trial<T> trial, i64 /*count*/) {
    return (trial.exponent == 0) & !isfinite(total.of[0]);
  }
  static FS_DEVICE void revise(State total, Trial<T>& trial, i64 count) {
    if (is_doubtful(total, trial, count)) trial.exponent = Mean<T>::kShift;
  }
  static FS_DEVICE SumInTwo<T> concluded(State total, Trial<T> trial, i64 /*count*/) {
    const T sum = total.of[0];
    return {trial.exponent == 0 ? sum : 0, trial.exponent == 0 ? 0 : sum};
  }
};

template <class T>
struct TriedNorm : Adding<T, 1, Norm<T>> {
  using State = typename TriedNorm::Adding::State;

  static FS_DEVICE State lift(T value, i64 /*index*/) { return {{value * value}}; }

  template <class Batch, class Value>
  static FS_DEVICE State absorb(State state, const Batch& batch, Value value) {
    return {{state.of[0] + Norm<T>::template squares_of<Batch>(valid_values(batch, value))}};
  }

  /// Beside a large enough `eps`, the squares may be as small as they like.
  static FS_DEVICE bool is_doubtful(State total, Trial<T> trial, i64 /*count*/, T eps = -0.0) {
    return trial.needs_scale(total.of[0] + eps);
  }
  static FS_DEVICE void revise(State total, Trial<T>& trial, i64 count, T eps = -0.0) {
    trial.is_first = false;
    if (is_doubtful(total, trial, count, eps)) trial.scale_for(total.of[0]);
  }
  static FS_DEVICE NormState<T> concluded(State total, Trial<T> trial, i64 /*count*/) {
    return {total.of[0], trial.scale()};
  }
};

/// The sums of the values and of their squares, and with kCounts the number that a mask keeps. The
/// origin moves to the mean unless it is within a standard deviation of it. So the one subtraction
/// that gives the spread loses at most a bit.
template <class T, bool kCounts>
struct TriedMoments : Adding<T, kCounts ? 3 : 2, ScaledMoments<T>> {
  using State = typename TriedMoments::Adding::State;

  static FS_DEVICE State lift(T value, i64 /*index*/) {
    State state{{value, value * value}};
    if constexpr (kCounts) state.of[2] = 1;
    return state;
  }

  template <class Batch, class Value>
  static FS_DEVICE State absorb(State state, const Batch& batch, Value map) {
    const auto value = valid_values(batch, map);
    State own{{sum_batch(batch, value), Norm<T>::template squares_of<Batch>(value)}};
    if constexpr (kCounts) own.of[2] = static_cast<T>(batch.valid_count());
    return TriedMoments::combine(state, own);
  }

  static FS_DEVICE bool is_doubtful(State total, Trial<T> trial, i64 count) {
    return needs_scale(total, trial) | is_far(total, count);
  }

  static FS_DEVICE void revise(State total, Trial<T>& trial, i64 count) {
    trial.is_first = false;
    if (needs_scale(total, trial)) return trial.scale_for(total.of[1]);
    if (is_far(total, count)) trial.origin += about_origin(total, count).mean;
  }

  static FS_DEVICE ScaledMomentsState<T> concluded(State total, Trial<T> trial, i64 count) {
    MomentsState<T> moments = about_origin(total, count);
    if (!trial.is_first) moments.mean += trial.origin;
    return {moments, trial.scale()};
  }

 private:
  /// The origin moves only once the scale is right.
  static FS_DEVICE bool needs_scale(State total, Trial<T> trial) {
    return (trial.origin == 0) & trial.needs_scale(total.of[1]);
  }

  static FS_DEVICE MomentsState<T> about_origin(State total, i64 length) {
    T count = count_as<T>(length);
    if constexpr (kCounts) count = total.of[2];
    const T mean = ratio(total.of[0], count);
    return {count, mean, fma(-total.of[0], mean, total.of[1])};
  }

  static FS_DEVICE bool is_far(State total, i64 count) {
    const MomentsState<T> moments = about_origin(total, count);
    return total.of[0] * moments.mean > moments.m2;
  }
};

/// The portable order has at most two trials, which docs/determinism.md defines. A result picks the
/// one that counts, so a needless second trial changes no bit.
template <class T, class State>
struct PortableTrial {
  using Second = SecondSum<T>;

  bool is_first = true;
  bool has_overflowed = false;
  State plain{};  ///< The total of the first.

  FS_DEVICE T of(T value) const {
    if (is_first) return value;
    const bool counts = has_overflowed ? Second::is_large(value) : abs(value) < Second::kSmall;
    return counts ? ldexp(value, has_overflowed ? -Second::kShift : Second::kShift) : 0;
  }

  FS_DEVICE bool doubts(T squares, T eps) const {
    return is_first && Trial<T>{}.needs_scale(squares + eps);
  }

  FS_DEVICE void follow(State total, T squares) {
    if (is_first) *this = {false, !isfinite(squares), total};
  }
};

template <class T>
struct TriedPortableSquares : private PortableSquares<T> {
  using State = typename TriedNorm<T>::State;
  using Attempt = PortableTrial<T, State>;
  using PortableSquares<T>::root;
  using PortableSquares<T>::root_mean;
  static constexpr bool kMergesByWord = true;

  static FS_DEVICE State identity() { return TriedNorm<T>::identity(); }
  static FS_DEVICE State lift(T value, i64 index) { return TriedNorm<T>::lift(value, index); }
  static FS_DEVICE State combine(State a, State b) { return TriedNorm<T>::combine(a, b); }

  static FS_DEVICE bool is_doubtful(State total, Attempt trial, i64 /*count*/, T eps = -0.0) {
    return trial.doubts(total.of[0], eps);
  }
  static FS_DEVICE void revise(State total, Attempt& trial, i64 /*count*/, T /*eps*/ = 0) {
    trial.follow(total, total.of[0]);
  }
  static FS_DEVICE SumInTwo<T> concluded(State total, Attempt trial, i64 /*count*/) {
    if (trial.is_first) return {total.of[0], 0};
    return {abs(trial.plain.of[0]), total.of[0]};  // With no elements, it is the identity.
  }
};

template <class T>
struct TriedPortableMoments : private ScaledPortableMoments<T> {
  using State = MomentsState<T>;
  using Attempt = PortableTrial<T, State>;
  using ScaledPortableMoments<T>::center;
  using ScaledPortableMoments<T>::variance;
  using ScaledPortableMoments<T>::deviation;

  static FS_DEVICE State identity() { return PortableMoments<T>::identity(); }
  static FS_DEVICE State lift(T value, i64 index) { return PortableMoments<T>::lift(value, index); }
  static FS_DEVICE State combine(State a, State b) { return PortableMoments<T>::combine(a, b); }

  static FS_DEVICE bool is_doubtful(State total, Attempt trial, i64 /*count*/, T eps = -0.0) {
    return trial.doubts(total.m2, eps);
  }
  static FS_DEVICE void revise(State total, Attempt& trial, i64 /*count*/, T /*eps*/ = 0) {
    trial.follow(total, total.m2);
  }
  static FS_DEVICE MomentsInTwo<T> concluded(State total, Attempt trial, i64 /*count*/) {
    if (trial.is_first) return {total, 0, 0, 0};
    return {trial.plain, total.mean, total.m2, 0};
  }
};

}  // namespace fs
