#pragma once

// The CUDA twin of templates/builtins.h, which has the contracts. With it the other templates and
// the generated sources compile for NVIDIA GPUs as they are. This is a test rig, not a target.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstring>

#define FS_DEVICE __device__ __forceinline__
#define FS_INLINE
#define FS_SHARED __shared__
#define FS_IS_CONSTANT(value) fs::is_constant(value)
#define FS_KERNEL(block) __global__ void __launch_bounds__(block)

namespace fs {

using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;

constexpr u32 kWaveBits = 5;

template <class T>
FS_DEVICE bool is_constant(T /*value*/) {
  return false;
}

template <class To, class From>
FS_DEVICE To bit_cast(From value) {
  static_assert(sizeof(To) == sizeof(From));
  To result;
  memcpy(&result, &value, sizeof result);
  return result;
}

FS_DEVICE u32 thread_id() { return threadIdx.x; }
FS_DEVICE u32 workgroup_x() { return blockIdx.x; }
FS_DEVICE u32 workgroup_y() { return blockIdx.y; }
FS_DEVICE u32 workgroup_z() { return blockIdx.z; }

FS_DEVICE void barrier() { __syncthreads(); }
FS_DEVICE void wave_barrier() { __syncwarp(__activemask()); }

FS_DEVICE u32 uniform(u32 value) { return value; }
FS_DEVICE void issue_loads() {}
FS_DEVICE u32 pin(u32 value) { return value; }
template <class T>
FS_DEVICE T opaque(T value) {
  return value;
}
template <int kTag>
FS_DEVICE i64 opaque_scalar(i64 value) {
  return value;
}
FS_DEVICE u32 any_word() { return 0; }
FS_DEVICE bool in_any_lane(bool condition) { return __any_sync(__activemask(), condition); }
FS_DEVICE u32 read_lane(u32 value, u32 lane) { return __shfl_sync(~0U, value, lane); }
FS_DEVICE auto lanes_where(bool condition) { return __ballot_sync(~0U, condition); }

template <u32 kBit, bool kLastLaneOnly>
FS_DEVICE u32 from_lower_lane(u32 value) {
  return __shfl_xor_sync(0xffffffffU, value, 1 << kBit);
}

template <u32 kBit, bool kLastLaneOnly>
FS_DEVICE u32 unpinned_from_lower_lane(auto&& value) {
  return from_lower_lane<kBit, kLastLaneOnly>(value);
}

template <u32 kBit>
FS_DEVICE u32 unpinned_from_other_half(auto&& value) {
  return from_lower_lane<kBit, false>(value);
}
template <u32 kBit>
FS_DEVICE u32 from_other_half(u32 value) {
  return unpinned_from_other_half<kBit>(value);
}
template <u32 kBit>
FS_DEVICE u32 greater_of_halves(u32 value) {
  return ::max(value, from_other_half<kBit>(value));
}

template <class T>
FS_DEVICE T add_to_shared(T* address, T value) {
  return atomicAdd(address, value);
}
FS_DEVICE void cap_in_shared(u64* address, u64 most) { atomicMin(address, most); }

template <u32 kBit>
FS_DEVICE u32 unpinned_from_earlier_lane(u32 value) {
  const u32 lane = threadIdx.x % 32;
  const u32 moved = __shfl_sync(__activemask(), value, kBit < 4 ? lane - (1U << kBit) : 15);
  return kBit == 4 || lane % 16 >= 1U << kBit ? moved : 0;
}
FS_DEVICE u32 from_previous_lane(u32 value) {
  const u32 moved = __shfl_up_sync(__activemask(), value, 1);
  return threadIdx.x % 32 > 0 ? moved : 0;
}

FS_DEVICE u32 from_lane(u32 value, u32 lane) { return __shfl_sync(0xffffffffU, value, lane); }
FS_DEVICE u32 unpinned_from_lane(u32 value, u32 lane) { return from_lane(value, lane); }
template <u32 kFlipped>
FS_DEVICE u32 from_flipped_lane(u32 value) {
  return __shfl_xor_sync(0xffffffffU, value, kFlipped);
}
FS_DEVICE u32 from_last_lane(u32 value) { return from_lane(value, 31); }

template <bool kNontemporal, class Words>
FS_DEVICE Words load_aligned(const Words* address) {
  return kNontemporal ? __ldcs(address) : __ldg(address);
}

/// NVIDIA GPUs fault on a load that is not aligned to its own size. Unless the including file
/// promises alignment with FS_ALIGNED, this tests the address and falls back on words. From an
/// address within a word it reads the whole words at both ends: allocations must be whole words.
template <int kWords, bool kNontemporal, class T>
FS_DEVICE void load_words(u32* words, const T* address) {
  const u64 number = FS_ALIGNED ? 0 : reinterpret_cast<u64>(address);
  if constexpr (kWords == 4) {
    if (__builtin_expect(number % 16 == 0, true)) {
      const uint4 loaded = load_aligned<kNontemporal>(reinterpret_cast<const uint4*>(address));
      words[0] = loaded.x;
      words[1] = loaded.y;
      words[2] = loaded.z;
      words[3] = loaded.w;
      return;
    }
  } else if constexpr (kWords == 2) {
    if (__builtin_expect(number % 8 == 0, true)) {
      const uint2 loaded = load_aligned<kNontemporal>(reinterpret_cast<const uint2*>(address));
      words[0] = loaded.x;
      words[1] = loaded.y;
      return;
    }
  }
  const u32 skipped = sizeof(T) < 4 ? number % 4 : 0;
  const auto* first =
      reinterpret_cast<const u32*>(reinterpret_cast<const char*>(address) - skipped);
#pragma unroll
  for (int i = 0; i < kWords; ++i) words[i] = load_aligned<kNontemporal>(first + i);
  if (skipped != 0) {
    const u32 last = load_aligned<kNontemporal>(first + kWords);
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      words[i] = __funnelshift_r(words[i], i + 1 < kWords ? words[i + 1] : last, 8 * skipped);
    }
  }
}

/// Unless the including file promises alignment, this stores single elements.
template <int kWords, class T>
FS_DEVICE void store_words(T* address, const u32* words) {
  if constexpr (FS_ALIGNED && kWords == 4) {
    *reinterpret_cast<uint4*>(address) = {words[0], words[1], words[2], words[3]};
  } else if constexpr (FS_ALIGNED && kWords == 2) {
    *reinterpret_cast<uint2*>(address) = {words[0], words[1]};
  } else {
    memcpy(address, words, 4 * kWords);
  }
}

FS_DEVICE u32 high_halves(u32 first, u32 second) { return __byte_perm(first, second, 0x7632); }
FS_DEVICE f32 middle_of(f32 x, f32 low, f32 high) { return ::fminf(::fmaxf(x, low), high); }

template <u32 kByte>
FS_DEVICE u32 gather_bytes(const f32* values) {
  const auto pair = [&](int i) {
    return __byte_perm(bit_cast<u32>(values[i]), bit_cast<u32>(values[i + 1]), 0x40 + 0x11 * kByte);
  };
  return __byte_perm(pair(0), pair(2), 0x5410);
}

constexpr bool kConvertsFnuz = false;
constexpr bool kConvertsOcp = false;
constexpr bool kConvertsBf16 = false;
constexpr bool kConvertsFp4 = false;
FS_DEVICE u32 to_fp4_word(const f32* values);
template <bool kE5>
FS_DEVICE u32 to_fp8_word(const f32* values);
FS_DEVICE u32 to_bf16_word(f32 first, f32 second) {
  return bit_cast<u32>(__floats2bfloat162_rn(first, second));
}

FS_DEVICE void compute_together([[maybe_unused]] f32& first, [[maybe_unused]] f32& second) {}

FS_DEVICE void add_pair(f32& first, f32& second, f32 to_first, f32 to_second) {
  first += to_first;
  second += to_second;
}

FS_DEVICE void add_products(f32& first, f32& second, const f32* a, const f32* b) {
  first = ::fmaf(a[0], b[0], first);
  second = ::fmaf(a[1], b[1], second);
}

FS_DEVICE u32 add_bytes(u32 total, u32 word) { return __dp4a(word, 0x01010101U, total); }

template <bool kUpper>
FS_DEVICE u32 interleave_bytes(u32 low, u32 high) {
  return __byte_perm(low, high, kUpper ? 0x7362 : 0x5140);
}
FS_DEVICE u32 unequal_bytes(u32 word, u8 byte) { return __vcmpne4(word, byte * 0x01010101U); }

FS_DEVICE u32 multiply_high(u32 a, u32 b) { return __umulhi(a, b); }
FS_DEVICE u64 multiply_high(u64 a, u64 b) { return __umul64hi(a, b); }

FS_DEVICE int bit_width(u64 nonzero) { return 64 - __clzll(static_cast<i64>(nonzero)); }
FS_DEVICE int lowest_bit(u64 nonzero) { return __ffsll(static_cast<i64>(nonzero)) - 1; }

FS_DEVICE f32 from_half_bits(u16 bits) { return __half2float(__ushort_as_half(bits)); }
FS_DEVICE u32 multiply_halves(u32 pair, f32 factor) {
  return bit_cast<u32>(__hmul2(bit_cast<__half2>(pair), __float2half2_rn(factor)));
}
FS_DEVICE u16 to_half_bits(f32 value) { return __half_as_ushort(__float2half_rn(value)); }

FS_DEVICE f32 quick_reciprocal(f32 x) { return __fdividef(1, x); }
FS_DEVICE f32 quick_rsqrt(f32 x) { return ::rsqrtf(x); }
FS_DEVICE f32 quick_exp2(f32 x) { return ::exp2f(x); }
FS_DEVICE f32 quick_log2(f32 x) { return ::log2f(x); }

FS_DEVICE f32 sqrt_of_moderate(f32 x) { return ::sqrtf(x); }
FS_DEVICE f64 sqrt_of_moderate(f64 x) { return ::sqrt(x); }
FS_DEVICE f32 ldexp(f32 x, i32 exponent) { return ::ldexpf(x, exponent); }
FS_DEVICE f64 ldexp(f64 x, i32 exponent) { return ::ldexp(x, exponent); }
FS_DEVICE i32 exponent_of(f32 x) { return x != 0 && ::isfinite(x) ? ::ilogbf(x) + 1 : 0; }
FS_DEVICE i32 exponent_of(f64 x) { return x != 0 && ::isfinite(x) ? ::ilogb(x) + 1 : 0; }

FS_DEVICE bool either_is_nan(f32 a, f32 b) { return ::isnan(a) || ::isnan(b); }
FS_DEVICE bool either_is_nan(f64 a, f64 b) { return ::isnan(a) || ::isnan(b); }

FS_DEVICE f32 max_number(f32 a, f32 b) { return ::fmaxf(a, b); }
FS_DEVICE f64 max_number(f64 a, f64 b) { return ::fmax(a, b); }
FS_DEVICE f32 min_number(f32 a, f32 b) { return ::fminf(a, b); }
FS_DEVICE f64 min_number(f64 a, f64 b) { return ::fmin(a, b); }
constexpr bool kHasQuickF64 = false;
template <bool kNegatesSecond>
FS_DEVICE f64 quick_max(f64 a, f64 b) {
  return ::fmax(a, kNegatesSecond ? -b : b);
}
FS_DEVICE f64 quick_min(f64 a, f64 b) { return ::fmin(a, b); }
FS_DEVICE f32 fma(f32 a, f32 b, f32 c) { return ::fmaf(a, b, c); }
FS_DEVICE f64 fma(f64 a, f64 b, f64 c) { return ::fma(a, b, c); }
FS_DEVICE f32 pow(f32 x, f32 y) { return ::powf(x, y); }
FS_DEVICE f64 pow(f64 x, f64 y) { return ::pow(x, y); }
FS_DEVICE f64 exp(f64 x) { return ::exp(x); }
FS_DEVICE f64 log1p(f64 x) { return ::log1p(x); }

#define FS_FUNCTION(name, in_c)                      \
  FS_DEVICE f32 name(f32 x) { return ::in_c##f(x); } \
  FS_DEVICE f64 name(f64 x) { return ::in_c(x); }

FS_FUNCTION(abs, fabs)
FS_FUNCTION(sqrt, sqrt)
FS_FUNCTION(floor, floor)
FS_FUNCTION(ceil, ceil)
FS_FUNCTION(trunc, trunc)
FS_FUNCTION(round, rint)
FS_FUNCTION(exp2, exp2)
FS_FUNCTION(log, log)
FS_FUNCTION(log2, log2)
FS_FUNCTION(expm1, expm1)
FS_FUNCTION(tanh, tanh)
FS_FUNCTION(erf, erf)
FS_FUNCTION(sin, sin)
FS_FUNCTION(cos, cos)

}  // namespace fs
