#include <algorithm>

#include "tool/simulator/isa/operation.h"

namespace foldsmith::sim {
namespace {

FOLDSMITH_INLINE u32 pack(u16 low, u16 high) { return low | (u32{high} << 16); }

/// Shifts both right, and saturates each to the byte whose least value is `lowest`.
FOLDSMITH_INLINE u16 shifted_bytes(i32 low, i32 high, u32 shift, i32 lowest) {
  const auto byte = [=](i32 value) {
    return std::clamp(value >> (shift & 31), lowest, lowest + 255) & 0xff;
  };
  return byte(low) | (byte(high) << 8);
}

u16 half_toward_zero(u32 bits) {
  const auto value = std::bit_cast<float>(bits);
  const Half nearest(value);
  return nearest.bits - u16{std::abs(float{nearest}) > std::abs(value)};
}

/// CDNA 3 has the FNUZ formats: a bias one higher, no infinity, and NaN in place of -0. CDNA 4 and
/// RDNA 4 have OCP's, where E5M2 is like IEEE's formats and E4M3 has only a NaN.
template <int kFractionBits, bool kFnuz>
constexpr int kFp8Bias = (1 << (6 - kFractionBits)) - (kFnuz ? 0 : 1);

template <int kFractionBits, bool kFnuz>
float from_fp8(u32 byte) {
  static const std::array<float, 256> kValues = [] {
    constexpr int kBias = kFp8Bias<kFractionBits, kFnuz>;
    constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
    std::array<float, 256> values{};
    for (int code = 0; code < 128; ++code) {
      const int exponent = code >> kFractionBits;
      const int significand =
          (code % (1 << kFractionBits)) + (exponent > 0 ? 1 << kFractionBits : 0);
      float value = std::ldexp(static_cast<float>(significand),
                               std::max(exponent, 1) - kBias - kFractionBits);
      if (!kFnuz && code >= (kFractionBits == 3 ? 0x7f : 0x7c)) {
        value = code == 0x7c ? std::numeric_limits<float>::infinity() : kNan;
      }
      values[code] = value;
      values[code + 128] = kFnuz && code == 0 ? kNan : -value;
    }
    return values;
  }();
  return kValues[byte & 0xff];
}

/// Rounds to nearest even, and does not saturate: an infinity or an overflow gives OCP E5M2's
/// infinity, and in the other formats NaN.
template <int kFractionBits, bool kFnuz>
u32 to_fp8(u32 bits) {
  constexpr int kLeastExponent = 1 - kFp8Bias<kFractionBits, kFnuz>;
  constexpr u32 kOverflow = kFnuz ? 0x80 : kFractionBits == 3 ? 0x7f : 0x7c;
  const auto value = std::bit_cast<float>(bits);
  if (is_nan(value)) return kFnuz ? 0x80 : kFractionBits == 3 ? 0xff : 0xfe;
  const int exponent = std::max(biased_exponent(value) - 127, kLeastExponent);
  const float steps = std::nearbyint(std::ldexp(std::abs(value), kFractionBits - exponent));
  const u32 code = std::min(
      ((exponent - kLeastExponent) << kFractionBits) + to_integer<u16>(steps) + 0U, kOverflow);
  return kFnuz && code == 0 ? 0 : code | ((bits >> 24) & 0x80);
}

/// With FP16_OVFL on, they give the greatest number instead.
template <int kFractionBits, bool kFnuz>
u32 to_saturated_fp8(u32 bits) {
  constexpr float kGreatest = kFractionBits == 2 ? 57344 : kFnuz ? 240 : 448;
  const float value = std::clamp(std::bit_cast<float>(bits), -kGreatest, kGreatest);
  return to_fp8<kFractionBits, kFnuz>(std::bit_cast<u32>(value));
}

/// `type` is fp8 or bf8. The rows' names end in the family of formats.
template <int kFractionBits, bool kFnuz>
void add_fp8(OperationTable& t, const std::string& type) {
  const std::string formats = kFnuz ? "+fnuz" : "+ocp";
  // The floats come as bits, so that an undefined one leaves the other's byte defined.
  t.scalar("v_cvt_pk_" + type + "_f32" + formats, [](u32 a, u32 b) -> u16 {
    return to_fp8<kFractionBits, kFnuz>(a) | (to_fp8<kFractionBits, kFnuz>(b) << 8);
  });
  t.scalar("v_cvt_pk_" + type + "_f32" + formats + "+saturated", [](u32 a, u32 b) -> u16 {
    return to_saturated_fp8<kFractionBits, kFnuz>(a) |
           (to_saturated_fp8<kFractionBits, kFnuz>(b) << 8);
  });
  t.set_suffix(type + formats);
  t.scalar("v_cvt_f32_#", [](u32 a) { return from_fp8<kFractionBits, kFnuz>(a); });
  t.scalar("v_cvt_pk_f32_#", [](u16 a) {
    return std::bit_cast<u32>(from_fp8<kFractionBits, kFnuz>(a)) |
           (u64{std::bit_cast<u32>(from_fp8<kFractionBits, kFnuz>(a >> 8))} << 32);
  });
}

/// The E2M1 code nearest to a value over the power of two in `scale`. It saturates.
u32 to_fp4(u32 bits, u32 scale) {
  constexpr float kGreatest = 6;
  const int shift = 127 - biased_exponent(std::bit_cast<float>(scale));
  const float size = std::fmin(std::ldexp(std::abs(std::bit_cast<float>(bits)), shift), kGreatest);
  const int exponent = std::max(biased_exponent(size) - 127, 0);
  const auto steps = static_cast<u32>(std::nearbyint(std::ldexp(size, 1 - exponent)));
  return (2 * exponent + steps) | ((bits >> 28) & 8);
}

FOLDSMITH_INLINE float half_in(u32 word, int index) {
  return std::bit_cast<Half>(static_cast<u16>(word >> (16 * index)));
}

FOLDSMITH_INLINE float flushed_half_in(u32 word, int index) {
  return flush(std::bit_cast<Half>(static_cast<u16>(word >> (16 * index))));
}

FOLDSMITH_INLINE float flushed_bfloat_in(u32 word, int index) {
  return flush(std::bit_cast<float>((word >> (16 * index)) << 16));
}

/// Rounds to nearest even.
FOLDSMITH_INLINE u16 to_bfloat(float value) {
  const auto bits = std::bit_cast<u32>(quiet(value));
  return (is_nan(value) ? bits : bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
}

/// The manuals leave the inner rounding open; this rounds once.
template <float (*kElement)(u32, int), class Result = float>
FOLDSMITH_INLINE Result dot2(u32 a, u32 b, float c) {
  return static_cast<Result>((double{kElement(a, 0)} * kElement(b, 0)) +
                             (double{kElement(a, 1)} * kElement(b, 1)) + c);
}

void add_dot_products(OperationTable& t) {
  t.vector("v_dot2_f32_f16", [](u32 a, u32 b, float c) { return dot2<half_in>(a, b, c); });
  t.also("v_dot2c_f32_f16 v_dot2acc_f32_f16", Form::kAccumulate);
  t.vector("v_dot2_f16_f16", [](u32 a, u32 b, Half c) { return dot2<half_in, Half>(a, b, c); });
  // These take and give no subnormals, whatever the mode.
  t.vector("v_dot2_f32_f16@9",
           [](u32 a, u32 b, float c) { return flush(dot2<flushed_half_in>(a, b, flush(c))); });
  t.also("v_dot2c_f32_f16@9", Form::kAccumulate);
  t.vector("v_dot2_f32_bf16",
           [](u32 a, u32 b, float c) { return flush(dot2<flushed_bfloat_in>(a, b, flush(c))); });
  t.also("v_dot2acc_f32_bf16 v_dot2c_f32_bf16", Form::kAccumulate);
  t.vector("v_dot2_bf16_bf16", [](u32 a, u32 b, u16 c) {
    return to_bfloat(flush(dot2<flushed_bfloat_in>(a, b, flushed_bfloat_in(c, 0))));
  });
}

void add_between_floats(OperationTable& t) {
  t.vector("v_cvt_f32_f16 s_cvt_f32_f16", [](Half a) { return quiet(float{a}); });
  t.scalar("s_cvt_hi_f32_f16", [](u32 a) { return quiet(half_in(a, 1)); });
  t.vector("v_cvt_f16_f32 s_cvt_f16_f32", [](float a) { return Half(a); });
  t.vector("v_cvt_f64_f32", [](float a) { return double{a}; });
  t.vector("v_cvt_f32_f64", [](double a) { return static_cast<float>(a); });
  // These take their floats as bits, so that an undefined half leaves the other defined.
  t.scalar("v_cvt_pkrtz_f16_f32 v_cvt_pk_rtz_f16_f32 s_cvt_pk_rtz_f16_f32",
           [](u32 a, u32 b) { return pack(half_toward_zero(a), half_toward_zero(b)); });
  t.vector("v_cvt_pk_f16_f32", [](u32 a, u32 b) {
    return pack(Half(std::bit_cast<float>(a)).bits, Half(std::bit_cast<float>(b)).bits);
  });
  t.vector("v_cvt_pk_bf16_f32", [](u32 a, u32 b) {
    return pack(to_bfloat(std::bit_cast<float>(a)), to_bfloat(std::bit_cast<float>(b)));
  });
  t.scalar("v_cvt_scalef32_pk_fp4_f32",
           [](u32 a, u32 b, u32 scale) { return to_fp4(a, scale) | (to_fp4(b, scale) << 4); });
  t.vector("v_cvt_f32_bf16", [](u16 a) { return quiet(std::bit_cast<float>(u32{a} << 16)); });
  t.vector("v_pack_b32_f16", [](u16 a, u16 b) { return pack(a, b); });
}

void add_from_integers(OperationTable& t) {
  t.vector("v_cvt_f16_i16", [](i16 a) { return Half(static_cast<float>(a)); });
  t.vector("v_cvt_f16_u16", [](u16 a) { return Half(static_cast<float>(a)); });
  t.vector("v_cvt_f32_i32 s_cvt_f32_i32", [](i32 a) { return static_cast<float>(a); });
  t.vector("v_cvt_f32_u32 s_cvt_f32_u32", [](u32 a) { return static_cast<float>(a); });
  t.vector("v_cvt_f64_i32", [](i32 a) { return static_cast<double>(a); });
  t.vector("v_cvt_f64_u32", [](u32 a) { return static_cast<double>(a); });
  t.vector("", [](u32 a, u32 byte) { return static_cast<float>((a >> (8 * byte)) & 0xff); });
  for (const u32 byte : {0, 1, 2, 3}) {
    t.also("v_cvt_f32_ubyte" + std::to_string(byte), Form::kConstant, byte);
  }
  t.vector("v_cvt_i32_i16", [](i16 a) { return i32{a}; });
  t.vector("v_cvt_u32_u16", [](u16 a) { return u32{a}; });
  t.vector("v_ashr_pk_i8_i32", [](i32 a, i32 b, u32 n) { return shifted_bytes(a, b, n, -128); });
  t.vector("v_ashr_pk_u8_i32", [](i32 a, i32 b, u32 n) { return shifted_bytes(a, b, n, 0); });
  t.vector("v_cvt_pk_u16_u32",
           [](u32 a, u32 b) { return pack(saturate<u16>(a), saturate<u16>(b)); });
  t.vector("v_cvt_pk_i16_i32",
           [](i32 a, i32 b) { return pack(saturate<i16>(a), saturate<i16>(b)); });
}

void add_to_integers(OperationTable& t) {
  t.vector("v_cvt_i16_f16", [](Half a) { return to_integer<i16>(a); });
  t.vector("v_cvt_u16_f16", [](Half a) { return to_integer<u16>(a); });
  t.vector("v_cvt_i32_f32 s_cvt_i32_f32", [](float a) { return to_integer<i32>(a); });
  t.vector("v_cvt_u32_f32 s_cvt_u32_f32", [](float a) { return to_integer<u32>(a); });
  t.vector("v_cvt_i32_f64", [](double a) { return to_integer<i32>(a); });
  t.vector("v_cvt_u32_f64", [](double a) { return to_integer<u32>(a); });
  t.scalar("v_cvt_flr_i32_f32 v_cvt_floor_i32_f32",
           [](float a) { return to_integer<i32>(std::floor(a)); });
  t.scalar("v_cvt_rpi_i32_f32 v_cvt_nearest_i32_f32",
           [](float a) { return to_integer<i32>(std::floor(a + 0.5)); });
}

}  // namespace

void add_conversions(OperationTable& table) {
  add_between_floats(table);
  add_from_integers(table);
  add_to_integers(table);
  add_dot_products(table);
  add_fp8<3, true>(table, "fp8");
  add_fp8<2, true>(table, "bf8");
  add_fp8<3, false>(table, "fp8");
  add_fp8<2, false>(table, "bf8");
}

}  // namespace foldsmith::sim
