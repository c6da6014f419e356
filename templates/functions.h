#pragma once

#include "rare.h"

// The functions of the spec's expressions whose usual formulas overflow, underflow or cancel.

namespace fs {

template <class T>
FS_DEVICE T sign(T x) {
  return x > 0 ? T(1) : x < 0 ? T(-1) : T(0);
}

template <class T>
FS_DEVICE i64 ilogb(T x) {
  return x == 0 ? lowest<i32>() : isfinite(x) ? exponent_of(x) - 1 : highest<i32>();
}

template <class T>
FS_DEVICE T hypot(T a, T b) {
  const T most = max_number(abs(a), abs(b));
  const i32 exponent = exponent_of(most);
  const T x = ldexp(a, -exponent);
  const T y = ldexp(b, -exponent);
  return isinf(most) ? most : ldexp(sqrt_of_moderate(fma(x, x, y * y)), exponent);
}

/// Within 1 ulp, for a number far from the ends of the range.
template <class T>
FS_DEVICE T reciprocal(T x) {
  if constexpr (kSame<T, f32>) {
    return quick_reciprocal(x);
  } else {
    return 1 / x;
  }
}

/// Has LLVM compute neighbours with packed instructions.
template <int kCount>
FS_DEVICE void compute_in_pairs(f32 (&values)[kCount]) {
#pragma unroll
  for (int i = 0; i + 1 < kCount; i += 2) compute_together(values[i], values[i + 1]);
}

constexpr f32 kLog2E = 0x1.715476p0F;

/// exp(x) is 2^exponent times 1 + lost, where `lost` is what rounding took from the exponent.
template <int kCount>
struct InBaseTwo {
  f32 exponent[kCount];
  f32 lost[kCount];
  f32 farthest = 0;  ///< Of the exponents: a signalling NaN in x would hide the values before it.

  /// Of exp(sign * x).
  FS_DEVICE InBaseTwo(const f32 (&x)[kCount], f32 sign) {
    constexpr f32 kLn2High = 0x1.62e43p-1F;
    constexpr f32 kLn2Low = -0x1.05c61p-29F;
#pragma unroll
    for (int i = 0; i < kCount; ++i) exponent[i] = x[i] * (sign * kLog2E);
    compute_in_pairs(exponent);
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      lost[i] = fma(exponent[i], -kLn2Low, fma(exponent[i], -kLn2High, sign * x[i]));
      farthest = max_number(farthest, abs(exponent[i]));
    }
    compute_in_pairs(lost);
  }

  FS_DEVICE f32 corrected(int i, f32 power) const { return fma(power, lost[i], power); }
};

/// Within 2 ulp. The extra steps for far values change no bit of the others' results.
template <int kCount>
FS_DEVICE void replace_by_exp(f32 (&x)[kCount]) {
  InBaseTwo<kCount> parts(x, 1);
  const bool has_far = kCount == 1 || is_rare(parts.farthest > 125);
  // The instruction gives no denormals, so those are scaled down from normal numbers.
  const auto is_tiny = [&](int i) FS_INLINE { return x[i] < -86; };
  if (has_far) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      // A power of 0 or infinity stays one with a positive `lost`.
      const bool is_finite = (parts.exponent[i] < 128) & (parts.exponent[i] > -190);
      parts.lost[i] = choose(is_finite, parts.lost[i], 0x1p-30F);
      parts.exponent[i] += choose(is_tiny(i), 64.0F, 0.0F);
    }
  }
  f32 results[kCount];
#pragma unroll
  for (int i = 0; i < kCount; ++i) results[i] = parts.corrected(i, quick_exp2(parts.exponent[i]));
  compute_in_pairs(results);
  if (has_far) {
    if constexpr (kCount > 1) issue_loads();  // As in is_rare().
#pragma unroll
    for (int i = 0; i < kCount; ++i) results[i] *= choose(is_tiny(i), 0x1p-64F, 1.0F);
  }
#pragma unroll
  for (int i = 0; i < kCount; ++i) x[i] = results[i];
}

FS_DEVICE f32 exp(f32 x) {
  f32 values[] = {x};
  replace_by_exp(values);
  return values[0];
}

template <class T>
FS_DEVICE T sigmoid_anywhere(T x) {
  const T small = exp(-abs(x));
  return (x < 0 ? small : 1) * reciprocal(1 + small);
}

/// x exp(x) is a normal number where exp(x) no longer is, so the exponential comes in two halves.
template <class T>
FS_DEVICE T silu_anywhere(T x) {
  constexpr T kFar = -2000;  // From here down, the result is 0.
  const T half = exp(abs(x) * T(-0.5));
  const T factor = x < 0 ? half : 1;
  return max_number(x, kFar) * reciprocal(fma(half, half, T(1))) * factor * factor;
}

/// Near 0, exp(-x) and its reciprocal are normal numbers, and need no scaling.
template <bool kIsSilu, int kCount>
FS_DEVICE void replace_by_sigmoid(f32 (&x)[kCount]) {
  constexpr f32 kNear = 115;
  const InBaseTwo<kCount> parts(x, -1);
  f32 results[kCount];
#pragma unroll
  for (int i = 0; i < kCount; ++i)
    results[i] = 1 + parts.corrected(i, quick_exp2(parts.exponent[i]));
  compute_in_pairs(results);
#pragma unroll
  for (int i = 0; i < kCount; ++i) results[i] = quick_reciprocal(results[i]) * (kIsSilu ? x[i] : 1);
  if constexpr (kIsSilu) compute_in_pairs(results);
  if (is_rare(parts.farthest > kNear)) {
    replace_in_turn(
        x, [](f32 own) FS_INLINE { return kIsSilu ? silu_anywhere(own) : sigmoid_anywhere(own); });
#pragma unroll
    for (int i = 0; i < kCount; ++i)
      results[i] = choose(abs(parts.exponent[i]) > kNear, x[i], results[i]);
  }
#pragma unroll
  for (int i = 0; i < kCount; ++i) x[i] = results[i];
}

template <bool kIsSilu = false>
FS_DEVICE f32 sigmoid(f32 x) {
  f32 values[] = {x};
  replace_by_sigmoid<kIsSilu>(values);
  return values[0];
}
FS_DEVICE f64 sigmoid(f64 x) { return sigmoid_anywhere(x); }
FS_DEVICE f32 silu(f32 x) { return sigmoid<true>(x); }
FS_DEVICE f64 silu(f64 x) { return silu_anywhere(x); }

template <class T, class... Lower>
FS_DEVICE T polynomial(T x, T highest_term, Lower... lower) {
  T sum = highest_term;
  ((sum = fma(sum, x, lower)), ...);
  return sum;
}

/// Within 1 ulp, in a fifth of the device library's instructions. 1 + x is (1 + m) / 2^k, with m
/// from -1/4 to 1/2. The polynomial is a fit there, weighted for the least relative error.
FS_DEVICE f32 log1p(f32 x) {
  const f32 sum = 1 + x;
  const auto k = static_cast<i32>(bit_cast<u32>(1.5F) - 1 - bit_cast<u32>(sum)) >> 23;
  const f32 m = ldexp(x, k) - (1 - ldexp(1.0F, k));
  const f32 rest = polynomial(m, -0.0452548899F, 0.104869924F, -0.131693259F, 0.144772992F,
                              -0.166465029F, 0.19990851F, -0.250001132F, 0.333334506F, -0.5F);
  const f32 result = fma(static_cast<f32>(k), -0x1.62e43p-1F, fma(rest * m, m, m));
  return choose((sum > 0) & isfinite(sum), result, quick_log2(sum));
}

/// log() of anything but a denormal, in a third of the instructions.
FS_DEVICE f32 log_of_normal(f32 x) {
  const f32 in_base_two = quick_log2(x);
  return fma(in_base_two, 0x1.62e42ep-1F, in_base_two * 0x1.efa39ep-25F);
}
FS_DEVICE f64 log_of_normal(f64 x) { return log(x); }

template <class T>
FS_DEVICE T softplus(T x) {
  return max_number(x, T(0)) + log1p(exp(-abs(x)));
}

/// The share of a normal distribution that lies above `a`, times exp(a^2 / 2). With a constant c,
/// that times a + c is smooth in (a - c) / (a + c). The polynomials interpolate it at Chebyshev
/// nodes: to 4e-8 for `a` from 0 to 15, and to 4e-17 from 0 to 39.
FS_DEVICE f32 scaled_normal_tail(f32 a) {
  const f32 share = reciprocal(a + 3);
  return share * polynomial((a - 3) * share, 3.97312982e-05F, -0.000219139892F, -0.000935871743F,
                            0.00103301111F, 0.00693425988F, -0.0104676931F, -0.0472577911F,
                            0.230018268F, -0.509332185F, 0.729083682F);
}
FS_DEVICE f64 scaled_normal_tail(f64 a) {
  const f64 share = reciprocal(a + 5);
  return share * polynomial((a - 5) * share, 2.2249387677164431e-09, 7.6304104178731823e-09,
                            -1.0618274174239376e-08, -6.6675293392275712e-08,
                            4.3758415982855749e-08, 4.3443907263764586e-07, -3.3749652035246319e-07,
                            -2.7703209441469523e-06, 3.9811827415325771e-06, 1.6681703609772681e-05,
                            -4.9762853165030135e-05, -5.9375866167360709e-05,
                            0.00054489906269585204, -0.00079786937489119338, -0.0029933767690944729,
                            0.020795066797569855, -0.069118638706479815, 0.1650203661705007,
                            -0.31353315667129711, 0.49530561596997413, -0.66538250289005674,
                            0.76919304975006297);
}

/// x (1 + erf(x / sqrt 2)) / 2, whose sum would cancel below 0. What the square loses to rounding
/// is put back, since the exponential magnifies it.
template <class T>
FS_DEVICE T gelu(T x) {
  const T a = min_number(abs(x), T(kSame<T, f32> ? 15 : 39));
  const T square = a * a;
  const T tail = scaled_normal_tail(a) * fma(fma(a, a, -square), T(-0.5), T(1));
  return (x < 0 ? T(-0.0) : x) - a * tail * exp(square * T(-0.5));
}

}  // namespace fs
