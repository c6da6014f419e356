#include "tool/spec/gradient/fingerprint.h"

#include <cmath>

namespace foldsmith::spec::gradient {
namespace {

constexpr uint64_t kPrime = ~uint64_t{0} - 58;

Fingerprint reduced(__uint128_t value) { return {static_cast<uint64_t>(value % kPrime)}; }

Fingerprint power(Fingerprint base, uint64_t exponent) {
  Fingerprint result = kOne;
  for (; exponent != 0; exponent >>= 1, base = base * base) {
    if ((exponent & 1) != 0) result = result * base;
  }
  return result;
}

uint64_t scrambled(uint64_t bits) {
  for (int round = 0; round < 3; ++round) bits = (bits ^ bits >> 31) * 0x9e3779b97f4a7c15 + 1;
  return bits;
}

}  // namespace

Fingerprint Fingerprint::of_number(double value) {
  int exponent = 0;
  const auto digits = static_cast<uint64_t>(std::ldexp(std::frexp(std::abs(value), &exponent), 53));
  exponent -= 53;
  const Fingerprint base{exponent < 0 ? kPrime / 2 + 1 : 2};  // A half, or two.
  const Fingerprint magnitude = Fingerprint{digits} * power(base, std::abs(exponent));
  return value < 0 ? kZero - magnitude : magnitude;
}

Fingerprint Fingerprint::of_name(std::string_view name) {
  Fingerprint result = kOne;
  for (const unsigned char letter : name) result = result.applied_to({letter});
  return result;
}

Fingerprint Fingerprint::applied_to(Fingerprint operand) const {
  return reduced(scrambled(scrambled(residue) + operand.residue));
}

Fingerprint Fingerprint::operator+(Fingerprint other) const {
  return reduced(__uint128_t{residue} + other.residue);
}

Fingerprint Fingerprint::operator-(Fingerprint other) const {
  return reduced(__uint128_t{residue} + kPrime - other.residue);
}

Fingerprint Fingerprint::operator*(Fingerprint other) const {
  return reduced(__uint128_t{residue} * other.residue);
}

Fingerprint Fingerprint::operator/(Fingerprint other) const {
  if (other == kOne) return *this;
  return other == kZero ? of_name("/0").applied_to(*this) : *this * power(other, kPrime - 2);
}

}  // namespace foldsmith::spec::gradient
