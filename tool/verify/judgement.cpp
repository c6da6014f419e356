#include "tool/verify/judgement.h"

#include <algorithm>

#include "tool/verify/values.h"

namespace foldsmith::verify {
namespace {

Demand demand_of(DType type, const Range& range) {
  const double low = to_double(type, range.low);
  const double high = to_double(type, range.high);
  if (std::isnan(low) || (low == high && (low == 0 || std::isinf(low)))) return Demand::kBlank;
  const double size = std::max(std::abs(low), std::abs(high));
  return std::isfinite(size) && high - low <= size / 4 ? Demand::kNumber : Demand::kLittle;
}

}  // namespace

Demand demand_on(DType type, const Expected& output) {
  constexpr size_t kMostSamples = 1 << 14;
  const size_t step = output.size() / kMostSamples | 1;
  Demand most = Demand::kNothing;
  for (size_t place = 0; place < output.size() && most < Demand::kNumber; place += step) {
    most = std::max(most, demand_of(type, output[place]));
  }
  return most;
}

}  // namespace foldsmith::verify
