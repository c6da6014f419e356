#include "tool/verify/rows.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace foldsmith::verify {
namespace {

using enum Pattern;

constexpr int64_t kPaletteSize = 2048;
/// A balanced row's sum stays about this near to 0, where even bf16 tells whole numbers apart.
constexpr int64_t kBalance = 100;
/// How near to a row's end the rare values of the late draw lie.
constexpr int64_t kLateLength = 200;

/// Tails and first elements are where reductions go wrong most.
int64_t telling_place(int64_t count, Random& random) {
  switch (random.below(8)) {
    case 0:
      return 0;
    case 1:
      return count - 1;
    case 2:
      return count - random.between(1, std::min<int64_t>(count, 20));
    default:
      return random.between(0, count - 1);
  }
}

/// Which elements of a row stand out from the others: none, a few, a run, half, most or all.
class Share {
 public:
  /// The first row gets half, so that a case of one row is telling.
  Share(bool is_first_row, int64_t count, Random& random) : random_(random) {
    switch (is_first_row ? 0 : random.below(8)) {
      case 0:
      case 1:
        chance_ = 0.5;
        break;
      case 2:
        chance_ = random.one_in(2) ? 0.05 : 0.95;
        break;
      case 3:
        end_ = telling_place(count, random);
        break;
      case 4:
        begin_ = telling_place(count, random);
        end_ = begin_ + 1;
        break;
      default:
        break;
    }
    is_inverted_ = random.one_in(2);
  }

  bool has(int64_t place) {
    return ((begin_ <= place && place < end_) || random_.real(0, 1) < chance_) != is_inverted_;
  }

 private:
  Random& random_;
  double chance_ = 0;
  int64_t begin_ = 0;
  int64_t end_ = 0;
  bool is_inverted_ = false;
};

}  // namespace

RowDrawer::RowDrawer(RowRequest request, uint64_t seed)
    : request_(std::move(request)),
      type_(request_.type),
      pattern_(request_.data.pattern),
      element_bytes_(size_of(type_)),
      random_(seed) {
  const int64_t size = pattern_ == kBalanced ? 9 : std::min(request_.elements, kPaletteSize);
  for (int64_t i = 0; i < size; ++i) {
    palette_.push_back(encode(pattern_ == kBalanced ? whole(type_, i - 4)
                                                    : common_value(type_, pattern_, random_)));
  }
}

void RowDrawer::draw(std::byte* row, int64_t count, Random& places) {
  row_ = row;
  count_ = count;
  draw_pattern(places);
  if (request_.size != 1 && is_float(type_) && rows_ % 2 == 0) {
    resize_values();
  } else if (!request_.thresholds.empty() || !request_.literals.empty()) {
    strew_thresholds();
  }
  ++rows_;
}

RowDrawer::Code RowDrawer::encode(Number value) const {
  Code code = 0;
  store(type_, value, reinterpret_cast<std::byte*>(&code));
  return code;
}

void RowDrawer::put_code(int64_t place, Code code) {
  // A copy of a known size is one instruction.
  if (element_bytes_ == 1) std::memcpy(row_ + place, &code, 1);
  if (element_bytes_ == 2) std::memcpy(row_ + 2 * place, &code, 2);
  if (element_bytes_ == 4) std::memcpy(row_ + 4 * place, &code, 4);
  if (element_bytes_ == 8) std::memcpy(row_ + 8 * place, &code, 8);
}

int64_t RowDrawer::rare_place(Random& random) const {
  if (request_.data.draw != kLateDraw) return telling_place(count_, random);
  return count_ - random.between(1, std::min(count_, kLateLength));
}

void RowDrawer::draw_pattern(Random& places) {
  if (!request_.role.limits.empty()) return draw_positions();
  if (request_.role.is_mask) return draw_mask();
  if (pattern_ == kVoids) return draw_voids();
  if (pattern_ == kSpread) return draw_spread();
  if (pattern_ == kScaled && is_float(type_)) return draw_scaled();
  if (pattern_ == kBalanced && type_ != DType::kBool) return draw_balanced();
  if (pattern_ == kOffset && type_ != DType::kBool) return draw_offset();
  draw_common(places);
}

void RowDrawer::draw_common(Random& places) {
  const Code constant = random_.pick(palette_);
  const bool is_level = pattern_ == kConstant || pattern_ == kLevel;
  for (int64_t i = 0; i < count_; ++i) put_code(i, is_level ? constant : random_.pick(palette_));
  if (!has_rare_values(pattern_)) return;
  const bool is_sure = is_first() && request_.data.draw == kLateDraw && pattern_ != kAwkward;
  // A few spikes would hardly move the mean of a long row.
  for (int64_t i = 1; is_sure && pattern_ == kSpikes && i <= std::min(count_ / 64, kLateLength);
       ++i)
    put(count_ - i, whole(type_, 10));
  for (int rare = is_sure ? 10 : places.pick(std::array{0, 1, 1, 2, 2, 3, 4, 6}); rare > 0;
       --rare) {
    put(rare_place(places), rare_value(type_, pattern_, random_));
  }
  if (pattern_ == kPeaks && is_first()) {
    put(0, whole(type_, is_float(type_) ? 11 : 90));
    put(count_ - 1, whole(type_, is_float(type_) ? 13 : 110));
  }
  // Chance alone would leave a shape of few rows without a NaN or an infinity.
  if (pattern_ == kAwkward && request_.is_whole && is_float(type_) && turn() < 3) {
    put(rare_place(places),
        std::array{Number::of_real(NAN), highest(type_), lowest(type_)}[turn()]);
  }
}

void RowDrawer::draw_positions() {
  // One wrong subscript makes its whole row NaN, which shows no other fault.
  const bool strays = pattern_ == kAwkward || pattern_ == kUniform;
  for (int64_t i = 0; i < count_; ++i) {
    const bool is_wild = pattern_ == kAwkward && random_.one_in(4);
    int64_t position = pattern_ == kPeaks && is_first() && i == 0
                           ? request_.role.limits.back() - 1
                           : draw_position(request_.role, random_);
    const int64_t limit = request_.role.limits.back();
    if (request_.role.is_subscript && !strays && limit > 0 && (position < 0 || position >= limit)) {
      position = random_.between(0, limit - 1);
    }
    put(i, is_wild ? rare_value(type_, kAwkward, random_) : whole(type_, position));
  }
}

void RowDrawer::draw_mask() {
  const std::array<Code, 4> set = {1, 1, encode(whole(type_, 2)), encode(whole(type_, -1))};
  Share kept(is_first(), count_, random_);
  for (int64_t i = 0; i < count_; ++i) put_code(i, kept.has(i) ? random_.pick(set) : 0);
}

void RowDrawer::draw_voids() {
  const bool is_nan = is_float(type_) && request_.voids_nan && (is_first() || !random_.one_in(4));
  const Code nothing = encode(is_nan ? Number::of_real(NAN) : lowest(type_));
  const Code level = random_.pick(palette_);
  const bool is_level = !is_nan && (is_first() || random_.one_in(2));
  Share voids(is_first(), count_, random_);
  for (int64_t i = 0; i < count_; ++i) {
    put_code(i, voids.has(i) ? nothing : is_level ? level : random_.pick(palette_));
  }
}

/// Half the rows have one size throughout. The others are a few runs, some of them zeros. Two
/// rows in eight lie at the type's greatest value and among its denormals.
void RowDrawer::draw_scaled() {
  const int64_t run = random_.one_in(2) ? count_ : random_.between((count_ + 7) / 8, count_);
  const int most = std::ilogb(format_of(type_).max);
  const std::array ends = {most, std::ilogb(format_of(type_).min_normal()) - 2};
  const int exponent = turn() % 8 < 2 ? ends[turn() % 8] : any_exponent(type_, random_);
  double size = std::ldexp(1, exponent);
  for (int64_t i = 0; i < count_; ++i) {
    if (i > 0 && i % run == 0) {
      const int near = std::min(exponent + static_cast<int>(random_.between(-3, 3)), most);
      const int next = random_.one_in(4) ? any_exponent(type_, random_) : near;
      size = random_.one_in(4) ? 0 : std::ldexp(1, next);
    }
    put(i, real(type_, size * random_.real(-1.75, 1.75)));
  }
}

/// A row is in no order, or rises, or falls. Its first and last elements are often its extremes.
void RowDrawer::draw_spread() {
  const auto slope = random_.pick(std::array{0, 0, 0, 1, -1});
  const double most = type_ == DType::kBool ? 1 : std::ldexp(1, bits_of(type_) - 2);
  const auto put_at = [&](int64_t place, double x) {
    put(place, is_float(type_) ? real(type_, 4 * x) : whole(type_, std::lround(x * most)));
  };
  for (int64_t i = 0; i < count_; ++i) {
    const double along = 2 * static_cast<double>(i) / static_cast<double>(count_) - 1;
    put_at(i, slope == 0 ? random_.real(-1, 1) * random_.real(0, 1) : slope * along);
  }
  for (int rare = 0; rare < 4; ++rare) {
    const int64_t place = rare_place(random_);
    put_at(place, random_.real(1, 1.5) * (rare % 2 == 0 ? 1 : -1));
  }
}

void RowDrawer::draw_balanced() {
  constexpr std::array<int64_t, 8> kSteps = {-4, -3, -2, -1, 1, 2, 3, 4};
  int64_t sum = 0;
  for (int64_t i = 0; i < count_; ++i) {
    int64_t step = random_.pick(kSteps);
    if (std::abs(sum + step) > kBalance) step = -step;
    sum += step;
    put_code(i, palette_[step + 4]);
  }
}

/// Rows lie below and above 0 in turn. The first two are far enough for exp to leave even f64.
void RowDrawer::draw_offset() {
  const double sign = turn() % 2 == 0 && !is_unsigned(type_) ? -1 : 1;
  if (!is_float(type_)) {
    const auto centre = static_cast<int64_t>(sign) * static_cast<int64_t>(highest(type_).bits / 2);
    for (int64_t i = 0; i < count_; ++i) put(i, whole(type_, centre + random_.between(0, 3)));
    return;
  }
  const FloatFormat& format = format_of(type_);
  const int exponent = turn() < 2 ? 12 : static_cast<int>(random_.between(4, 16));
  const double distance = std::ldexp(1, std::min(exponent, std::ilogb(format.max) - 1));
  const double spread = std::max(4.0, 8 * format.unit_roundoff() * distance);
  for (int64_t i = 0; i < count_; ++i)
    put(i, real(type_, sign * (distance + random_.real(0, spread))));
}

void RowDrawer::resize_values() {
  for (int64_t i = 0; i < count_; ++i) {
    put(i, real(type_, load(type_, row_ + i * element_bytes_).real() * request_.size));
  }
}

/// A threshold may be one for elements, or for what an op makes of a whole row. So the kinds of row
/// take turns.
void RowDrawer::strew_thresholds() {
  enum Kind : uint8_t {
    kAllMixedIn,
    kThroughout,
    kWithin,
    kBeyond,
    kAmongZeros,
    kMostlyOneMixedIn
  };
  const std::vector<Number>& thresholds = request_.thresholds;
  const auto pick = [&] {
    if (request_.literals.empty() || (!thresholds.empty() && !random_.one_in(5)))
      return random_.pick(thresholds);
    const double literal = random_.pick(request_.literals);
    return nearest(type_, random_.one_in(2) ? literal : -literal);
  };
  const auto times = [&](Number value, double least, double most) {
    const double size = to_double(type_, value);
    return std::isfinite(size) ? nearest(type_, size * random_.real(least, most)) : value;
  };
  const auto kind = static_cast<Kind>(turn() % kKindsOfThresholdRow);
  const Number chosen =
      thresholds.empty() ? pick() : thresholds[turn() / kKindsOfThresholdRow % thresholds.size()];
  const int64_t place = telling_place(count_, random_);
  for (int64_t i = 0; i < count_; ++i) {
    if (kind == kThroughout) put(i, chosen);
    if (kind == kWithin) put(i, times(chosen, -1, 1));
    if (kind == kBeyond) put(i, times(chosen, 1, 2));
    if (kind == kAmongZeros) put(i, i == place ? chosen : Number{0});
    if ((kind != kAllMixedIn && kind != kMostlyOneMixedIn) || random_.one_in(4)) continue;
    const Number value = kind == kMostlyOneMixedIn && random_.one_in(2) ? chosen : pick();
    put(i, random_.one_in(4) ? times(value, 0, 2) : value);
  }
}

}  // namespace foldsmith::verify
