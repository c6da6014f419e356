#pragma once

#include <compare>
#include <cstdint>
#include <string_view>

namespace foldsmith::spec::gradient {

/// The value of an expression modulo a prime, with an arbitrary number for each name and for each
/// call of a function. Expressions that the rules of + - * / make equal have equal fingerprints,
/// however they are arranged. Two others have them with a chance of about their degree in 2^64.
struct Fingerprint {
  uint64_t residue = 0;

  /// Of a finite number.
  static Fingerprint of_number(double value);
  static Fingerprint of_name(std::string_view name);
  /// Of a function with this fingerprint, given one more operand.
  Fingerprint applied_to(Fingerprint operand) const;

  Fingerprint operator+(Fingerprint other) const;
  Fingerprint operator-(Fingerprint other) const;
  Fingerprint operator*(Fingerprint other) const;
  Fingerprint operator/(Fingerprint other) const;
  auto operator<=>(const Fingerprint&) const = default;
};

inline constexpr Fingerprint kZero{0};
inline constexpr Fingerprint kOne{1};

}  // namespace foldsmith::spec::gradient
