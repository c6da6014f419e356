#include "tool/arrays/number.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cfloat>
#include <charconv>
#include <cstring>
#include <limits>
#include <stdexcept>
#include <vector>

#include "tool/support/error.h"

namespace foldsmith {
namespace {

static_assert(LDBL_MANT_DIG >= 64, "long double must hold every 64-bit integer");
static_assert(std::endian::native == std::endian::little, "elements are laid out as on the GPU");

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

constexpr auto kFormats = std::to_array<std::pair<DType, FloatFormat>>({
    {DType::kF32, {24, -126, FLT_MAX, true}},
    {DType::kF64, {53, -1022, DBL_MAX, true}},
    {DType::kF16, {11, -14, 65504, true}},
    {DType::kBF16, {8, -126, 0x1.fep127, true}},
    {DType::kF8E4M3FN, {4, -6, 448, false}},
    {DType::kF8E5M2, {3, -14, 57344, true}},
    {DType::kF8E4M3FNUZ, {4, -7, 240, false}},
    {DType::kF8E5M2FNUZ, {3, -15, 57344, false}},
    {DType::kF8E8M0, {1, -127, 0x1p127, false}},
    {DType::kF4E2M1, {2, 0, 6, false}},
});

/// These have no -0: its code is their only NaN.
bool is_fnuz(DType type) { return type == DType::kF8E4M3FNUZ || type == DType::kF8E5M2FNUZ; }

uint32_t sign_bit(DType type) { return 1U << (bits_of(type) - 1); }

/// The least value of f8e8m0 that is not below `value`, or else its greatest.
template <typename Real>
double power_at_or_above(Real value) {
  if (std::isnan(value)) return kNan;
  const Real bounded = std::clamp<Real>(value, 0x1p-127, 0x1p127);
  const double below = std::ldexp(1, std::ilogb(bounded));
  return below == bounded ? below : 2 * below;
}

/// The code of a finite magnitude in a float type of 8 or 16 bits.
uint32_t encode_magnitude(const FloatFormat& format, double magnitude) {
  if (magnitude < format.min_normal()) {
    return static_cast<uint32_t>(magnitude / format.min_denormal());
  }
  const uint64_t above_least =
      std::bit_cast<uint64_t>(magnitude) - std::bit_cast<uint64_t>(format.min_normal() / 2);
  return static_cast<uint32_t>(above_least >> (DBL_MANT_DIG - format.digits));
}

uint32_t encode_narrow(DType type, const FloatFormat& format, double value) {
  if (type == DType::kF8E8M0)
    return std::isnan(value) ? 255 : 127 + std::ilogb(power_at_or_above(value));
  if (type == DType::kF4E2M1 && std::isnan(value)) return 0;
  const uint32_t sign = std::signbit(value) ? sign_bit(type) : 0;
  if (std::isfinite(value)) {
    return value == 0 && is_fnuz(type) ? 0 : sign | encode_magnitude(format, std::abs(value));
  }
  const uint32_t past_max = encode_magnitude(format, format.max) + 1;
  if (!format.has_infinity) return past_max;
  return std::isinf(value) ? sign | past_max : past_max | 1U << (format.digits - 2);
}

double decode_narrow(DType type, uint32_t code) {
  if (type == DType::kF8E8M0)
    return code == 255 ? kNan : std::ldexp(1, static_cast<int>(code) - 127);
  const FloatFormat& format = format_of(type);
  if (is_fnuz(type) && code == sign_bit(type)) return kNan;
  const uint32_t leading_one = 1U << (format.digits - 1);
  const uint32_t fraction = code % leading_one;
  const int field = static_cast<int>(code % sign_bit(type) / leading_one);
  double magnitude = std::ldexp(field == 0 ? fraction : leading_one + fraction,
                                format.min_exponent + std::max(field, 1) - format.digits);
  if (magnitude > format.max) magnitude = format.has_infinity && fraction == 0 ? kInfinity : kNan;
  return (code & sign_bit(type)) != 0 ? -magnitude : magnitude;
}

/// Every value of the type, by code.
template <DType kType>
const float* decoding_table() {
  static const std::vector<float> table = [] {
    std::vector<float> values(size_t{1} << 8 * size_of(kType));
    for (uint32_t code = 0; code < values.size(); ++code) {
      values[code] = static_cast<float>(decode_narrow(kType, code % (2 * sign_bit(kType))));
    }
    return values;
  }();
  return table.data();
}

template <typename Stored, typename Decode>
void load_as(const std::byte* elements, std::span<Number> values, Decode decode) {
  for (size_t i = 0; i < values.size(); ++i) {
    Stored stored;
    std::memcpy(&stored, elements + i * sizeof stored, sizeof stored);
    values[i] = decode(stored);
  }
}

template <typename Stored>
void load_integers(const std::byte* elements, std::span<Number> values) {
  load_as<Stored>(elements, values, Number::of_integer);
}

template <DType kType, typename Code>
void load_by_table(const std::byte* elements, std::span<Number> values) {
  const float* table = decoding_table<kType>();
  load_as<Code>(elements, values, [table](Code code) { return Number::of_real(table[code]); });
}

template <typename Stored, typename Encode>
void store_as(std::span<const Number> values, std::byte* elements, Encode encode) {
  for (size_t i = 0; i < values.size(); ++i) {
    const auto stored = static_cast<Stored>(encode(values[i]));
    std::memcpy(elements + i * sizeof stored, &stored, sizeof stored);
  }
}

template <typename Real>
double round_to_narrow(DType type, const FloatFormat& format, Real value) {
  if (type == DType::kF8E8M0) return power_at_or_above(value);
  if (type == DType::kF4E2M1)
    value = std::isnan(value) ? 0 : std::clamp<Real>(value, -format.max, format.max);
  const auto nearby = static_cast<double>(value);
  if (std::isnan(nearby)) return nearby;
  double rounded = nearby;
  if (std::abs(nearby) < 2 * format.max) {
    constexpr uint64_t kExponent = uint64_t{0x7ff} << 52;
    const double binade = std::max(
        std::bit_cast<double>(std::bit_cast<uint64_t>(nearby) & kExponent), format.min_normal());
    // Adding a number whose last place is the result's makes the hardware do the rounding.
    constexpr Real kScale = 1.5 / std::numeric_limits<Real>::epsilon();
    const Real shift = kScale * (2 * format.unit_roundoff() * binade);
    rounded = std::copysign(static_cast<double>((value + shift) - shift), nearby);
  }
  if (std::abs(rounded) <= format.max) return rounded == 0 && is_fnuz(type) ? 0 : rounded;
  return format.has_infinity ? std::copysign(kInfinity, nearby) : kNan;
}

Number wrap(uint64_t bits, DType type) {
  const int unused = 64 - bits_of(type);
  return is_signed(type) ? Number::of_integer(static_cast<int64_t>(bits << unused) >> unused)
                         : Number{bits << unused >> unused};
}

long double widen(DType type, Number value) {
  if (is_float(type)) return value.real();
  return is_signed(type) ? static_cast<long double>(value.integer())
                         : static_cast<long double>(value.bits);
}

void truncate(const Number* values, DType type, std::span<Number> results) {
  const Number least = lowest(type);
  const Number greatest = highest(type);
  // Where this rounds, it is up to a power of two, and no double lies between.
  const auto low = static_cast<double>(widen(type, least));
  const auto high = static_cast<double>(widen(type, greatest));
  for (size_t i = 0; i < results.size(); ++i) {
    const double value = values[i].real();
    results[i] = std::isnan(value) ? Number{0}
                 : value <= low    ? least
                 : value >= high   ? greatest
                 : value < 0       ? Number::of_integer(static_cast<int64_t>(value))
                                   : Number{static_cast<uint64_t>(value)};
  }
}

/// `real` gives each value exactly, as a double or a long double.
template <typename Real>
void round_all(const Number* values, Real real, DType to, std::span<Number> results) {
  const auto each = [&](auto round) {
    for (size_t i = 0; i < results.size(); ++i)
      results[i] = Number::of_real(round(real(values[i])));
  };
  if (to == DType::kF64) return each([](auto x) { return static_cast<double>(x); });
  if (to == DType::kF32) return each([](auto x) { return static_cast<float>(x); });
  const FloatFormat format = format_of(to);
  const double limit = is_fp8(to) ? format.max : kInfinity;
  each([&](auto x) {
    return round_to_narrow(to, format, std::clamp<decltype(x)>(x, -limit, limit));
  });
}

template <typename T>
bool parse_all(std::string_view text, T& value) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end();
}

}  // namespace

const FloatFormat& format_of(DType type) {
  for (const auto& [known, format] : kFormats) {
    if (known == type) return format;
  }
  throw std::logic_error("a type has no float format");
}

Number lowest(DType type) {
  if (type == DType::kF8E8M0) return Number::of_real(format_of(type).min_normal());
  if (is_float(type)) return Number::of_real(-highest(type).real());
  return {is_signed(type) ? ~highest(type).bits : 0};
}

Number highest(DType type) {
  if (is_float(type)) {
    return Number::of_real(format_of(type).has_infinity ? kInfinity : format_of(type).max);
  }
  if (type == DType::kBool) return {1};
  return {UINT64_MAX >> (64 - bits_of(type) + (is_signed(type) ? 1 : 0))};
}

double round_to(DType type, long double value) {
  if (type == DType::kF64) return static_cast<double>(value);
  if (type == DType::kF32) return static_cast<float>(value);
  return round_to_narrow(type, format_of(type), value);
}

void convert(const Number* values, DType from, DType to, std::span<Number> results) {
  if (is_float(to) && is_float(from)) {
    round_all(values, [](Number x) { return x.real(); }, to, results);
  } else if (is_float(to)) {
    round_all(values, [from](Number x) { return widen(from, x); }, to, results);
  } else if (to == DType::kBool) {
    const uint64_t all_but_a_floats_sign = is_float(from) ? INT64_MAX : UINT64_MAX;
    for (size_t i = 0; i < results.size(); ++i) {
      results[i] = {(values[i].bits & all_but_a_floats_sign) != 0 ? 1U : 0U};
    }
  } else if (is_float(from)) {
    truncate(values, to, results);
  } else {
    for (size_t i = 0; i < results.size(); ++i) results[i] = wrap(values[i].bits, to);
  }
}

Number convert(Number value, DType from, DType to) {
  convert(&value, from, to, {&value, 1});
  return value;
}

Number represent(Number value, DType from, DType to) {
  return is_fp8(to) ? Number::of_real(round_to(to, widen(from, value))) : convert(value, from, to);
}

void load(DType type, const std::byte* elements, std::span<Number> values) {
  using enum DType;
  switch (type) {
    case kBool:
      return load_as<uint8_t>(elements, values, [](uint8_t byte) { return Number{byte != 0}; });
    case kI8:
      return load_integers<int8_t>(elements, values);
    case kI16:
      return load_integers<int16_t>(elements, values);
    case kI32:
      return load_integers<int32_t>(elements, values);
    case kU8:
      return load_integers<uint8_t>(elements, values);
    case kU16:
      return load_integers<uint16_t>(elements, values);
    case kU32:
      return load_integers<uint32_t>(elements, values);
    case kI64:
    case kU64:
    case kF64:
      return load_integers<int64_t>(elements, values);
    case kF32:
      return load_as<float>(elements, values, Number::of_real);
    case kF16:
      return load_by_table<kF16, uint16_t>(elements, values);
    case kBF16:
      return load_by_table<kBF16, uint16_t>(elements, values);
    case kF8E4M3FN:
      return load_by_table<kF8E4M3FN, uint8_t>(elements, values);
    case kF8E5M2:
      return load_by_table<kF8E5M2, uint8_t>(elements, values);
    case kF8E4M3FNUZ:
      return load_by_table<kF8E4M3FNUZ, uint8_t>(elements, values);
    case kF8E5M2FNUZ:
      return load_by_table<kF8E5M2FNUZ, uint8_t>(elements, values);
    case kF8E8M0:
      return load_by_table<kF8E8M0, uint8_t>(elements, values);
    case kF4E2M1:
      return load_by_table<kF4E2M1, uint8_t>(elements, values);
    case kI4:
    case kU4:
      return load_as<uint8_t>(elements, values, [type](uint8_t byte) { return wrap(byte, type); });
  }
}

Number load(DType type, const std::byte* element) {
  Number value{};
  load(type, element, {&value, 1});
  return value;
}

void store(DType type, std::span<const Number> values, std::byte* elements) {
  const int size = size_of(type);
  const auto real = [](Number x) { return std::isnan(x.real()) ? kNan : x.real(); };
  if (type == DType::kF64) return store_as<double>(values, elements, real);
  if (type == DType::kF32) return store_as<float>(values, elements, real);
  if (is_float(type)) {
    const auto code = [type, format = format_of(type)](Number x) {
      return encode_narrow(type, format, x.real());
    };
    return size == 1 ? store_as<uint8_t>(values, elements, code)
                     : store_as<uint16_t>(values, elements, code);
  }
  const uint64_t mask = is_4_bit(type) ? 0xf : UINT64_MAX;
  const auto bits = [mask](Number x) { return x.bits & mask; };
  if (size == 1) return store_as<uint8_t>(values, elements, bits);
  if (size == 2) return store_as<uint16_t>(values, elements, bits);
  if (size == 4) return store_as<uint32_t>(values, elements, bits);
  store_as<uint64_t>(values, elements, bits);
}

void store(DType type, Number value, std::byte* element) { store(type, {&value, 1}, element); }

std::string to_string(DType type, Number value) {
  if (type == DType::kBool) return value.bits != 0 ? "true" : "false";
  if (type == DType::kF64) return fmt::to_string(value.real());
  if (is_float(type)) return fmt::to_string(static_cast<float>(value.real()));
  return is_signed(type) ? fmt::to_string(value.integer()) : fmt::to_string(value.bits);
}

Number parse_number(DType type, std::string_view text, std::string_view what) {
  const std::string_view digits = text.starts_with('+') ? text.substr(1) : text;
  if (type == DType::kBool) {
    if (text == "true" || text == "True" || text == "1") return {1};
    if (text == "false" || text == "False" || text == "0") return {0};
  } else if (type == DType::kF32) {
    if (float value = 0; parse_all(digits, value)) return Number::of_real(value);
  } else if (is_float(type)) {
    if (double value = 0; parse_all(digits, value)) return Number::of_real(round_to(type, value));
  } else if (is_signed(type)) {
    int64_t value = 0;
    if (parse_all(digits, value) && wrap(value, type).integer() == value) {
      return Number::of_integer(value);
    }
  } else if (uint64_t value = 0; parse_all(digits, value) && wrap(value, type).bits == value) {
    return {value};
  }
  throw UsageError(
      fmt::format("{} has type {}, which cannot hold '{}'", what, name_of(type), text));
}

}  // namespace foldsmith
