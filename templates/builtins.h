#pragma once

// All that the other templates know about AMD GPUs and their compiler. They are plain C++ on top
// of this header, so a twin of it lets them run on other hardware.

#define FS_DEVICE __attribute__((device, always_inline)) inline
#define FS_INLINE __attribute__((always_inline))  // For lambdas.
#define FS_SHARED __attribute__((shared))
// Whether the optimiser comes to know the value. It may choose between two right ways, no more.
#define FS_IS_CONSTANT(value) fs::is_constant(value)
#define FS_KERNEL(block) \
  extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, block))) void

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

#ifdef __GFX9__
constexpr u32 kWaveBits = 6;
#else
constexpr u32 kWaveBits = 5;
#endif

/// Where the builtin itself initialises a constant, Clang settles it at once, as false.
template <class T>
FS_DEVICE bool is_constant(T value) {
  return __builtin_constant_p(value);
}

template <class To, class From>
FS_DEVICE To bit_cast(From value) {
  return __builtin_bit_cast(To, value);
}

FS_DEVICE u32 thread_id() { return __builtin_amdgcn_workitem_id_x(); }
FS_DEVICE u32 workgroup_x() { return __builtin_amdgcn_workgroup_id_x(); }
FS_DEVICE u32 workgroup_y() { return __builtin_amdgcn_workgroup_id_y(); }
FS_DEVICE u32 workgroup_z() { return __builtin_amdgcn_workgroup_id_z(); }

FS_DEVICE void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

/// The same for the lanes of one wave. It is no instruction, and only holds the compiler back.
FS_DEVICE void wave_barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

/// Moves a value that all lanes of the wave share to a scalar register.
FS_DEVICE u32 uniform(u32 value) { return __builtin_amdgcn_readfirstlane(value); }

/// Keeps the loads above this ahead of the arithmetic below. On RDNA, the scheduler would otherwise
/// wait for the first masked loads before it has worked out the last addresses.
FS_DEVICE void issue_loads() { __builtin_amdgcn_sched_barrier(0); }

/// Keeps the instruction that made `value` where it is. Without this, LLVM 19 sinks cross-lane
/// moves into a later branch, where the lane that they read is inactive.
FS_DEVICE u32 pin(u32 value) {
  asm volatile("" : "+v"(value));
  return value;
}

/// Hides how `value` was made from the optimiser. Unlike pin(), it holds nothing in place.
template <class T>
FS_DEVICE T opaque(T value) {
  asm("" : "+v"(value));
  return value;
}

/// A value that all lanes of the wave share, hidden from the optimiser in a scalar register. To it,
/// those with different tags are different values.
template <int kTag>
FS_DEVICE i64 opaque_scalar(i64 value) {
  asm("" : "+s"(value) : "n"(kTag));
  return value;
}

/// Whatever a register holds. It costs nothing, and the optimiser assumes nothing of it.
FS_DEVICE u32 any_word() {
  u32 word;  // NOLINT(cppcoreguidelines-init-variables)
  asm volatile("" : "=v"(word));
  return word;
}

/// One DPP move, which gives 0 from a lane that does not exist. For gfx1150 and later, LLVM 19
/// would fuse it with an addition and give that a scalar register where the hardware takes none. So
/// the caller's word is hidden, in place: the move and a further use of it then need no copy.
template <int kControl>
FS_DEVICE u32 move_lanes(u32& value) {
  if constexpr (kWaveBits == 5) value = opaque(value);
  return __builtin_amdgcn_mov_dpp(value, kControl, 0xf, 0xf, true);
}

/// True at least in the lanes where `condition` is. A branch on it needs no lane mask, which halves
/// the cost of passing by a rare case.
FS_DEVICE bool in_any_lane(bool condition) {
#ifdef __GFX9__
  return __builtin_amdgcn_ballot_w64(condition) != 0;
#else
  return __builtin_amdgcn_ballot_w32(condition) != 0;
#endif
}

/// A bit for each active lane of this wave in which `condition` holds.
FS_DEVICE auto lanes_where(bool condition) {
#ifdef __GFX9__
  return __builtin_amdgcn_ballot_w64(condition);
#else
  return __builtin_amdgcn_ballot_w32(condition);
#endif
}

/// In a lane whose number has bit kBit set: the value of the lane 2^kBit below. Other lanes get an
/// arbitrary value. With kLastLaneOnly that holds only where all lower bits are set too, which on
/// CDNA saves a trip through the LDS crossbar. All lanes must be active. The caller must pin it, or
/// what it makes of it.
template <u32 kBit, bool kLastLaneOnly>
FS_DEVICE u32 unpinned_from_lower_lane(auto&& value) {
  constexpr int kRowRotateRight = 0x120;
  if constexpr (kBit < 4) {
    return move_lanes<kRowRotateRight + (1 << kBit)>(value);
  } else {
#ifdef __GFX9__
    constexpr int kRowBroadcast = kBit == 4 ? 0x142 : 0x143;
    if constexpr (kLastLaneOnly) {
      return move_lanes<kRowBroadcast>(value);
    }
    return pin(__builtin_amdgcn_ds_bpermute(((thread_id() & 63) ^ (1 << kBit)) * 4, value));
#else
    return pin(__builtin_amdgcn_permlanex16(value, value, 0x76543210, 0xfedcba98, false, false));
#endif
  }
}

template <u32 kBit, bool kLastLaneOnly>
FS_DEVICE u32 from_lower_lane(u32 value) {
  return pin(unpinned_from_lower_lane<kBit, kLastLaneOnly>(value));
}

/// Within each 2^(kBit + 1) lanes, whose halves each have one value: that of the other half. The
/// caller must pin it, or what it makes of it.
template <u32 kBit>
FS_DEVICE u32 unpinned_from_other_half(auto&& value) {
  if constexpr (kBit < 4) {
    // Two permutations of four lanes, and the mirror images of eight and of sixteen.
    constexpr int kControl = kBit == 0 ? 0xb1 : kBit == 1 ? 0x4e : kBit == 2 ? 0x141 : 0x140;
    return move_lanes<kControl>(value);
  } else {
    return unpinned_from_lower_lane<kBit, false>(value);
  }
}

template <u32 kBit>
FS_DEVICE u32 from_other_half(u32 value) {
  return pin(unpinned_from_other_half<kBit>(value));
}

/// The move and the maximum are one instruction.
template <u32 kBit>
FS_DEVICE u32 greater_of_halves(u32 value) {
  const u32 other = unpinned_from_other_half<kBit>(value);
  return pin(__builtin_elementwise_max(value, other));
}

/// The step kBit of a scan across a wave. Within 16 lanes, it gives the value of the lane 2^kBit
/// below, or 0. Above that, the upper half of each 2^(kBit + 1) lanes gets the last value of the
/// lower, which itself gets an arbitrary one. The caller must pin it, or what it makes of it.
template <u32 kBit>
FS_DEVICE u32 unpinned_from_earlier_lane(u32 value) {
  if constexpr (kBit < 4) {
    constexpr int kRowShiftRight = 0x110;
    return move_lanes<kRowShiftRight + (1 << kBit)>(value);
  } else {
#ifdef __GFX9__
    return unpinned_from_lower_lane<kBit, true>(value);
#else
    return __builtin_amdgcn_permlanex16(value, value, ~0U, ~0U, false, false);
#endif
  }
}

/// The value of the lane below, or 0 in a wave's first.
FS_DEVICE u32 from_previous_lane(u32 value) {
#ifdef __GFX9__
  constexpr int kShiftWaveRight = 0x138;
  return pin(move_lanes<kShiftWaveRight>(value));
#else
  const u32 across = pin(unpinned_from_earlier_lane<4>(value));
  const u32 within = pin(unpinned_from_earlier_lane<0>(value));
  return thread_id() % 32 == 16 ? across : within;
#endif
}

/// An atomic addition in LDS. Returns what was there.
template <class T>
FS_DEVICE T add_to_shared(T* address, T value) {
  return __hip_atomic_fetch_add(address, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
}

/// An atomic minimum in LDS.
FS_DEVICE void cap_in_shared(u64* address, u64 most) {
  __hip_atomic_fetch_min(address, most, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
}

/// The value of that lane of this wave, which must be active. The caller must pin it, or what it
/// makes of it.
FS_DEVICE u32 unpinned_from_lane(u32 value, u32 lane) {
  return __builtin_amdgcn_ds_bpermute(lane * 4, value);
}

FS_DEVICE u32 from_lane(u32 value, u32 lane) { return pin(unpinned_from_lane(value, lane)); }

/// The value of the lane whose number differs from this one's in the bits of kFlipped. All lanes
/// must be active.
template <u32 kFlipped>
FS_DEVICE u32 from_flipped_lane(u32 value) {
#ifdef __GFX9__
  if constexpr (kFlipped >= 16) {
    return from_lane(value, (thread_id() & 63) ^ kFlipped);
  } else if constexpr (kFlipped < 4) {
    return pin(move_lanes<0xe4 ^ kFlipped * 0x55>(value));  // A permutation of four lanes.
  } else if constexpr (kFlipped == 8) {
    return from_lower_lane<3, false>(value);
  } else {
    constexpr u32 kMirrored = kFlipped < 8 ? 7 : 15;
    const u32 mirrored = pin(move_lanes<kMirrored == 7 ? 0x141 : 0x140>(value));
    if constexpr (kFlipped == kMirrored) return mirrored;
    return from_flipped_lane<kFlipped ^ kMirrored>(mirrored);
  }
#else
  if constexpr (kFlipped < 16) {
    constexpr int kRowXor = 0x160;
    return pin(__builtin_amdgcn_mov_dpp(value, kRowXor + kFlipped, 0xf, 0xf, true));
  } else {
    constexpr u32 kEach = kFlipped % 16 * 0x11111111;
    return pin(__builtin_amdgcn_permlanex16(value, value, 0x76543210 ^ kEach, 0xfedcba98 ^ kEach,
                                            false, false));
  }
#endif
}

/// The value of one lane, which all lanes agree on, in a scalar register.
FS_DEVICE u32 read_lane(u32 value, u32 lane) { return __builtin_amdgcn_readlane(value, lane); }

/// The value of the wave's last lane, in a scalar register.
FS_DEVICE u32 from_last_lane(u32 value) {
  return __builtin_amdgcn_readlane(value, (1 << kWaveBits) - 1);
}

/// Reads kWords (1 to 4) words in one instruction. HSA runs with unaligned access enabled, so the
/// address needs no more than the alignment of T.
template <int kWords, bool kNontemporal, class T>
FS_DEVICE void load_words(u32* words, const T* address) {
  if constexpr (kWords == 3) {
    // A vector of three has the size of four, and would be read as such.
    __builtin_memcpy(words, address, 12);
  } else {
    using Words __attribute__((ext_vector_type(kWords), aligned(alignof(T)), may_alias)) = u32;
    const auto* source = reinterpret_cast<const Words*>(address);
    const Words loaded = kNontemporal ? __builtin_nontemporal_load(source) : *source;
#pragma unroll
    for (int i = 0; i < kWords; ++i) words[i] = loaded[i];
  }
}

/// The counterpart of load_words().
template <int kWords, class T>
FS_DEVICE void store_words(T* address, const u32* words) {
  if constexpr (kWords == 3) {
    __builtin_memcpy(address, words, 12);
  } else {
    using Words __attribute__((ext_vector_type(kWords), aligned(alignof(T)), may_alias)) = u32;
    Words stored;
#pragma unroll
    for (int i = 0; i < kWords; ++i) stored[i] = words[i];
    *reinterpret_cast<Words*>(address) = stored;
  }
}

/// The high halves of two words, with the first's in the low half.
FS_DEVICE u32 high_halves(u32 first, u32 second) {
  return __builtin_amdgcn_perm(second, first, 0x07060302);
}

/// Clamps a number. A NaN gives `low`.
FS_DEVICE f32 middle_of(f32 x, f32 low, f32 high) { return __builtin_amdgcn_fmed3f(x, low, high); }

/// Byte kByte of each of four values.
template <u32 kByte>
FS_DEVICE u32 gather_bytes(const f32* values) {
  const auto pair = [&](int i, u32 selector) FS_INLINE {
    return __builtin_amdgcn_perm(bit_cast<u32>(values[i + 1]), bit_cast<u32>(values[i]), selector);
  };
  constexpr u32 kBoth = 0x0400 + 0x0101 * kByte;
  return pair(0, 0x0c0c0000 | kBoth) | pair(2, kBoth << 16 | 0x0c0c);  // 0x0c selects 0.
}

#if defined(__gfx940__) || defined(__gfx941__) || defined(__gfx942__)
constexpr bool kConvertsFnuz = true;
#else
constexpr bool kConvertsFnuz = false;
#endif
#if defined(__gfx950__) || defined(__gfx1200__) || defined(__gfx1201__) || \
    defined(__gfx12_generic__)
constexpr bool kConvertsOcp = true;
#else
constexpr bool kConvertsOcp = false;
#endif
#ifdef __gfx950__
constexpr bool kConvertsBf16 = true;
constexpr bool kConvertsFp4 = true;
#else
constexpr bool kConvertsBf16 = false;
constexpr bool kConvertsFp4 = false;
#endif

/// Four values within the type's range, as the kind of fp8 that the target converts.
template <bool kE5>
FS_DEVICE u32 to_fp8_word(const f32* values) {
  // Each conversion keeps half of a word. It starts from one that is at hand, and keeps none of it.
  const u32 any = bit_cast<u32>(values[0]);
  if constexpr (kE5) {
    const u32 low = __builtin_amdgcn_cvt_pk_bf8_f32(values[0], values[1], any, false);
    return __builtin_amdgcn_cvt_pk_bf8_f32(values[2], values[3], low, true);
  } else {
    const u32 low = __builtin_amdgcn_cvt_pk_fp8_f32(values[0], values[1], any, false);
    return __builtin_amdgcn_cvt_pk_fp8_f32(values[2], values[3], low, true);
  }
}

/// Eight finite values as f4e2m1, rounded to nearest even and saturated. It needs kConvertsFp4.
FS_DEVICE u32 to_fp4_word(const f32* values) {
  u32 word = bit_cast<u32>(values[0]);  // Each conversion replaces one byte of it.
#ifdef __gfx950__
  word = __builtin_amdgcn_cvt_scalef32_pk_fp4_f32(word, values[0], values[1], 1, 0);
  word = __builtin_amdgcn_cvt_scalef32_pk_fp4_f32(word, values[2], values[3], 1, 1);
  word = __builtin_amdgcn_cvt_scalef32_pk_fp4_f32(word, values[4], values[5], 1, 2);
  word = __builtin_amdgcn_cvt_scalef32_pk_fp4_f32(word, values[6], values[7], 1, 3);
#endif
  return word;
}

/// Two values rounded to nearest even, in one instruction with kConvertsBf16.
FS_DEVICE u32 to_bf16_word(f32 first, f32 second) {
  using Pair __attribute__((ext_vector_type(2))) = f32;
  using Rounded __attribute__((ext_vector_type(2))) = __bf16;
  return bit_cast<u32>(__builtin_convertvector(Pair{first, second}, Rounded));
}

/// Changes nothing, but makes LLVM compute the two with packed instructions, where there are any.
FS_DEVICE void compute_together([[maybe_unused]] f32& first, [[maybe_unused]] f32& second) {
#ifdef __GFX9__
  using Pair __attribute__((ext_vector_type(2))) = f32;
  const Pair pair = opaque(Pair{first, second});
  first = pair.x;
  second = pair.y;
#endif
}

/// Two additions, in one instruction on CDNA 2 and later.
FS_DEVICE void add_pair(f32& first, f32& second, f32 to_first, f32 to_second) {
  using Pair __attribute__((ext_vector_type(2))) = f32;
  const Pair sum = Pair{first, second} + Pair{to_first, to_second};
  first = sum.x;
  second = sum.y;
}

/// Adds a[0] * b[0] to one and a[1] * b[1] to the other, in one instruction on CDNA 2 and later.
FS_DEVICE void add_products(f32& first, f32& second, const f32* a, const f32* b) {
  using Pair __attribute__((ext_vector_type(2))) = f32;
  const Pair sum =
      __builtin_elementwise_fma(Pair{a[0], a[1]}, Pair{b[0], b[1]}, Pair{first, second});
  first = sum.x;
  second = sum.y;
}

/// `total` plus the four unsigned bytes of `word`.
FS_DEVICE u32 add_bytes(u32 total, u32 word) { return __builtin_amdgcn_sad_u8(word, 0, total); }

/// Two bytes of `low` and of `high` in turn: the first two of each, or with kUpper the last two.
template <bool kUpper>
FS_DEVICE u32 interleave_bytes(u32 low, u32 high) {
  return __builtin_amdgcn_perm(high, low, kUpper ? 0x07030602 : 0x05010400);
}

/// 0xff for each byte of `word` that differs from `byte`, and 0 for the others. As a selector, 12
/// gives 0, and every other value gives ones or a part of the operands.
FS_DEVICE u32 unequal_bytes(u32 word, u8 byte) {
  return __builtin_amdgcn_perm(~0U, ~0U, word ^ (byte ^ 12) * 0x01010101U);
}

FS_DEVICE u32 multiply_high(u32 a, u32 b) { return static_cast<u32>(u64{a} * b >> 32); }
FS_DEVICE u64 multiply_high(u64 a, u64 b) { return static_cast<u64>(__uint128_t{a} * b >> 64); }

FS_DEVICE int bit_width(u64 nonzero) { return 64 - __builtin_clzll(nonzero); }
FS_DEVICE int lowest_bit(u64 nonzero) { return __builtin_ctzll(nonzero); }

FS_DEVICE f32 from_half_bits(u16 bits) { return bit_cast<_Float16>(bits); }
/// Both f16 of a word times `factor`, in one instruction.
FS_DEVICE u32 multiply_halves(u32 pair, f32 factor) {
  using Pair __attribute__((ext_vector_type(2))) = _Float16;
  return bit_cast<u32>(bit_cast<Pair>(pair) * static_cast<_Float16>(factor));
}
/// Pinned, or the conversion would fuse with the arithmetic before it on some targets only.
FS_DEVICE u16 to_half_bits(f32 value) {
  return bit_cast<u16>(static_cast<_Float16>(bit_cast<f32>(pin(bit_cast<u32>(value)))));
}

/// Within 1 ulp; denormals count as 0.
FS_DEVICE f32 quick_reciprocal(f32 x) { return __builtin_amdgcn_rcpf(x); }
FS_DEVICE f32 quick_rsqrt(f32 x) { return __builtin_amdgcn_rsqf(x); }
FS_DEVICE f32 quick_exp2(f32 x) { return __builtin_amdgcn_exp2f(x); }
FS_DEVICE f32 quick_log2(f32 x) { return __builtin_amdgcn_logf(x); }

// For 0, infinity, NaN and numbers far from the denormals, with half the instructions of sqrt().
// The last Newton step leaves an error of a millionth of an ulp before its rounding.
FS_DEVICE f32 sqrt_of_moderate(f32 x) {
  const f32 root = __builtin_amdgcn_sqrtf(x);
  const f32 better =
      __builtin_fmaf(__builtin_fmaf(-root, root, x), 0.5F * __builtin_amdgcn_rsqf(x), root);
  return __builtin_isnan(better) ? x : better;
}
FS_DEVICE f64 sqrt_of_moderate(f64 x) {
  const f64 reciprocal = __builtin_amdgcn_rsq(x);
  const f64 rough = x * reciprocal;
  const f64 half = 0.5 * reciprocal;
  const f64 error = __builtin_fma(-rough, half, 0.5);
  const f64 root = __builtin_fma(rough, error, rough);
  const f64 better =
      __builtin_fma(__builtin_fma(-root, root, x), __builtin_fma(half, error, half), root);
  return __builtin_isnan(better) ? x : better;
}

FS_DEVICE f32 ldexp(f32 x, i32 exponent) { return __builtin_ldexpf(x, exponent); }
FS_DEVICE f64 ldexp(f64 x, i32 exponent) { return __builtin_ldexp(x, exponent); }
// As C's frexp gives it; 0 for zeros, infinities and NaN.
FS_DEVICE i32 exponent_of(f32 x) { return __builtin_amdgcn_frexp_expf(x); }
FS_DEVICE i32 exponent_of(f64 x) { return __builtin_amdgcn_frexp_exp(x); }

/// One instruction. LLVM 19 does not make it of two tests.
FS_DEVICE bool either_is_nan(f32 a, f32 b) { return __builtin_isunordered(a, b); }
FS_DEVICE bool either_is_nan(f64 a, f64 b) { return __builtin_isunordered(a, b); }

// These two return the other operand if one is NaN, and order -0 below +0.
FS_DEVICE f32 max_number(f32 a, f32 b) { return __builtin_fmaxf(a, b); }
FS_DEVICE f64 max_number(f64 a, f64 b) { return __builtin_fmax(a, b); }
FS_DEVICE f32 min_number(f32 a, f32 b) { return __builtin_fminf(a, b); }
FS_DEVICE f64 min_number(f64 a, f64 b) { return __builtin_fmin(a, b); }
FS_DEVICE f32 fma(f32 a, f32 b, f32 c) { return __builtin_fmaf(a, b, c); }
FS_DEVICE f64 fma(f64 a, f64 b, f64 c) { return __builtin_fma(a, b, c); }

#if defined(__gfx90a__) || defined(__gfx940__) || defined(__gfx941__) || defined(__gfx942__) || \
    defined(__gfx950__) || defined(__gfx9_4_generic__)
constexpr bool kHasQuickF64 = true;  ///< An instruction on f64 takes no longer than one on f32.
#else
constexpr bool kHasQuickF64 = false;
#endif

// For operands that are not NaN, with kHasQuickF64. LLVM would spend an instruction on quieting
// each.
template <bool kNegatesSecond>
FS_DEVICE f64 quick_max(f64 a, f64 b) {
  f64 greater;  // NOLINT(cppcoreguidelines-init-variables)
  if constexpr (kNegatesSecond) {
    asm("v_max_f64 %0, %1, -%2" : "=v"(greater) : "v"(a), "v"(b));
  } else {
    asm("v_max_f64 %0, %1, %2" : "=v"(greater) : "v"(a), "v"(b));
  }
  return greater;
}
FS_DEVICE f64 quick_min(f64 a, f64 b) {
  f64 lesser;  // NOLINT(cppcoreguidelines-init-variables)
  asm("v_min_f64 %0, %1, %2" : "=v"(lesser) : "v"(a), "v"(b));
  return lesser;
}

// __ocml_* are AMD's device library, which is linked only into the kernels that call them.
#define FS_OCML(name, ...)                                                                  \
  extern "C" __attribute__((device, const)) f32 __ocml_##name##_f32(f32 __VA_OPT__(, f32)); \
  extern "C" __attribute__((device, const)) f64 __ocml_##name##_f64(f64 __VA_OPT__(, f64));
#define FS_FUNCTION(name, for_f32, for_f64)        \
  FS_DEVICE f32 name(f32 x) { return for_f32(x); } \
  FS_DEVICE f64 name(f64 x) { return for_f64(x); }
#define FS_OCML_FUNCTION(name, for_f32) \
  FS_OCML(name) FS_FUNCTION(name, for_f32, __ocml_##name##_f64)

FS_FUNCTION(abs, __builtin_fabsf, __builtin_fabs)
FS_FUNCTION(sqrt, __builtin_sqrtf, __builtin_sqrt)
FS_FUNCTION(floor, __builtin_floorf, __builtin_floor)
FS_FUNCTION(ceil, __builtin_ceilf, __builtin_ceil)
FS_FUNCTION(trunc, __builtin_truncf, __builtin_trunc)
FS_FUNCTION(round, __builtin_rintf, __builtin_rint)
FS_OCML_FUNCTION(exp2, __builtin_exp2f)
FS_OCML_FUNCTION(log, __builtin_logf)
FS_OCML_FUNCTION(log2, __builtin_log2f)
FS_OCML_FUNCTION(expm1, __ocml_expm1_f32)
FS_OCML(exp)
FS_DEVICE f64 exp(f64 x) { return __ocml_exp_f64(x); }
FS_OCML(log1p)
FS_DEVICE f64 log1p(f64 x) { return __ocml_log1p_f64(x); }
FS_OCML_FUNCTION(tanh, __ocml_tanh_f32)
FS_OCML_FUNCTION(erf, __ocml_erf_f32)
FS_OCML_FUNCTION(sin, __ocml_sin_f32)
FS_OCML_FUNCTION(cos, __ocml_cos_f32)
FS_OCML(pow, 2)
FS_DEVICE f32 pow(f32 x, f32 y) { return __ocml_pow_f32(x, y); }
FS_DEVICE f64 pow(f64 x, f64 y) { return __ocml_pow_f64(x, y); }

}  // namespace fs
