#include "tool/verify/values.h"

#include <algorithm>
#include <array>

namespace foldsmith::verify {
namespace {

using enum Pattern;

Number awkward_value(DType type, Random& random) {
  if (!is_float(type)) {
    return random.pick(
        std::array{lowest(type), highest(type), whole(type, 0), whole(type, -1), whole(type, 1)});
  }
  const FloatFormat& format = format_of(type);
  const std::array<double, 6> magnitudes = {
      NAN,        highest(type).real(),  0,
      format.max, format.min_denormal(), format.min_normal() - format.min_denormal()};
  const double magnitude = random.pick(magnitudes);
  return real(type, random.one_in(2) ? -magnitude : magnitude);
}

}  // namespace

Number whole(DType type, int64_t value) {
  return convert(Number::of_integer(value), DType::kI64, type);
}
Number real(DType type, double value) { return Number::of_real(round_to(type, value)); }

Number nearest(DType type, double value) {
  if (is_float(type))
    return real(type, std::clamp(value, -format_of(type).max, format_of(type).max));
  return convert(Number::of_real(type == DType::kBool ? std::max(value, 0.0) : std::round(value)),
                 DType::kF64, type);
}

double to_double(DType type, Number value) {
  return is_float(type) ? value.real() : convert(value, type, DType::kF64).real();
}

int any_exponent(DType type, Random& random) {
  const FloatFormat& format = format_of(type);
  return static_cast<int>(
      random.between(std::ilogb(format.min_denormal()) + 2, std::ilogb(format.max)));
}

Number common_value(DType type, Pattern pattern, Random& random) {
  switch (pattern) {
    case kPositive:
      return is_float(type) ? real(type, random.real(0.25, 2))
                            : whole(type, random.between(1, 100));
    case kSpikes:
      return whole(type, 0);
    case kHoles:
      return whole(type, is_float(type) ? 1 : -1);
    case kSigns:
      return whole(type, random.one_in(2) ? 1 : -1);
    case kPeaks:
      return is_float(type) ? real(type, random.real(-2, 2)) : whole(type, random.between(-16, 16));
    case kConstant:
      return awkward_value(type, random);
    case kLevel:
      if (is_float(type) && random.one_in(2))
        return real(type, std::ldexp(random.real(-1, 1), any_exponent(type, random)));
      [[fallthrough]];
    default:
      if (type == DType::kBool) return {random.below(2)};
      return is_float(type) ? real(type, random.real(-2, 2))
                            : whole(type, static_cast<int64_t>(random.next()));
  }
}

Number rare_value(DType type, Pattern pattern, Random& random) {
  switch (pattern) {
    case kSpikes:
      return whole(type, random.pick(std::array{12, 12, 12, 10, -12, -12, -12, -10}));
    case kHoles:
      return whole(type, random.one_in(2) ? 0 : ~(int64_t{1} << random.below(4)));
    case kPeaks: {
      const double peak = random.real(9, 12.5) * (random.one_in(3) ? -1 : 1);
      return is_float(type) ? real(type, peak) : whole(type, std::lround(8 * peak));
    }
    case kSigns:
      return is_float(type) ? real(type, random.real(0.5, 2)) : whole(type, random.between(2, 7));
    default:
      return awkward_value(type, random);
  }
}

int64_t draw_position(const Role& role, Random& random) {
  const int64_t limit = random.pick(role.limits);
  if (role.is_subscript && limit > 0 && !random.one_in(4)) return random.between(0, limit - 1);
  if (role.is_subscript && random.one_in(2)) {
    return random.pick(std::array<int64_t, 4>{-1, -limit, int64_t{1} << 32, INT64_MIN});
  }
  if (random.one_in(2)) return random.between(0, limit);
  return random.pick(
      std::array<int64_t, 9>{0, 1, limit - 1, limit - 1, limit, limit, limit + 1, -100, -100});
}

}  // namespace foldsmith::verify
