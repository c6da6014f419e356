#pragma once

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "tool/ir/dtype.h"

namespace foldsmith {

/// A value of any element type; whoever holds it knows which. A float is kept as the double that
/// equals it, an integer is extended to 64 bits by its own signedness, and a bool is 0 or 1.
struct Number {
  uint64_t bits;

  static Number of_real(double value) { return {std::bit_cast<uint64_t>(value)}; }
  static Number of_integer(int64_t value) { return {static_cast<uint64_t>(value)}; }
  double real() const { return std::bit_cast<double>(bits); }
  int64_t integer() const { return static_cast<int64_t>(bits); }

  bool operator==(const Number&) const = default;
};

/// The facts about a float type that rounding and error bounds need.
struct FloatFormat {
  int digits;        ///< Of the significand, with its leading 1.
  int min_exponent;  ///< The least normal number is 2^min_exponent.
  double max;
  bool has_infinity;

  double unit_roundoff() const { return std::bit_cast<double>(int64_t{1023 - digits} << 52); }
  double min_normal() const { return std::bit_cast<double>(int64_t{1023 + min_exponent} << 52); }
  double min_denormal() const { return 2 * unit_roundoff() * min_normal(); }
};

const FloatFormat& format_of(DType type);

/// The least and the greatest value of a type: the infinities, where it has them.
Number lowest(DType type);
Number highest(DType type);

inline bool is_nan(DType type, Number value) { return is_float(type) && std::isnan(value.real()); }

/// The order of a type's values, with -0 below +0. Neither may be NaN.
inline bool precedes(DType type, Number a, Number b) {
  if (is_float(type) && a.real() != b.real()) return a.real() < b.real();
  if (is_float(type)) return std::signbit(a.real()) && !std::signbit(b.real());
  return is_signed(type) ? a.integer() < b.integer() : a.bits < b.bits;
}

/// Rounds once, to nearest even. Overflow gives infinity, or NaN in a type that has none.
/// But f4e2m1 and f8e8m0 round as convert() does.
double round_to(DType type, long double value);

/// As ExprKind::kCast defines it, so fp8 saturates. `results` may replace `values`.
Number convert(Number value, DType from, DType to);
void convert(const Number* values, DType from, DType to, std::span<Number> results);

/// For making an input: as convert(), but past the range of fp8 it gives what round_to() does.
Number represent(Number value, DType from, DType to);

/// Reads consecutive elements from the host's memory, where one of 4 bits has a byte to itself.
void load(DType type, const std::byte* elements, std::span<Number> values);
Number load(DType type, const std::byte* element);

/// Writes consecutive elements. A NaN becomes the positive quiet one with no payload.
void store(DType type, std::span<const Number> values, std::byte* elements);
void store(DType type, Number value, std::byte* element);

std::string to_string(DType type, Number value);

/// Throws UsageError, naming `what`, unless `text` is a value of the type.
Number parse_number(DType type, std::string_view text, std::string_view what);

}  // namespace foldsmith
