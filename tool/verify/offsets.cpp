#include "tool/verify/offsets.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "tool/arrays/segments.h"
#include "tool/support/random.h"

namespace foldsmith::verify {
namespace {

using Offsets = std::vector<int64_t>;

enum class Lengths : uint8_t { kRandom, kEven, kPowerLaw, kFewHuge, kMostlyEmpty, kTiny };

double draw_weight(Lengths lengths, size_t count, Random& random) {
  const double chance = random.real(1e-9, 1);
  switch (lengths) {
    case Lengths::kEven:
      return 1;
    case Lengths::kPowerLaw:
      return 1 / chance;
    case Lengths::kFewHuge:
      return random.below(count) < 2 ? chance * 10 * static_cast<double>(count) : chance;
    case Lengths::kMostlyEmpty:
      return random.one_in(8) ? chance : 0;
    default:
      return -std::log(chance);
  }
}

Offsets draw_ascending(Lengths lengths, size_t count, int64_t begin, int64_t end, Random& random) {
  Offsets offsets = {begin};
  if (lengths == Lengths::kTiny) {
    while (offsets.size() <= count) {
      offsets.push_back(std::min(offsets.back() + random.between(0, 5), end));
    }
    // One segment takes all that the others leave.
    const int64_t rest = end - offsets.back();
    for (size_t i = 1 + random.below(count + 1); i <= count; ++i) offsets[i] += rest;
    return offsets;
  }
  std::vector<double> totals(count);
  for (double& weight : totals) weight = draw_weight(lengths, count, random);
  std::partial_sum(totals.begin(), totals.end(), totals.begin());
  for (const double total : totals) {
    const double share = total == totals.back() ? 1 : total / totals.back();
    offsets.push_back(begin + std::llround(share * static_cast<double>(end - begin)));
  }
  return offsets;
}

/// Kernels cut long segments at multiples of a power of two.
void move_near_round_numbers(Offsets& offsets, int64_t extent, Random& random) {
  const int64_t step = int64_t{1} << random.between(6, 14);
  for (int64_t& offset : offsets) {
    offset = std::clamp<int64_t>(offset / step * step + random.between(-1, 1), 0, extent);
  }
  std::ranges::sort(offsets);
}

void spoil(Offsets& offsets, int64_t extent, DType type, Random& random) {
  const int64_t most = highest(type).integer();
  for (int64_t faults = random.between(1, 4); faults > 0; --faults) {
    // The last is a valid offset in its low 32 bits.
    offsets[random.below(offsets.size())] = random.pick(
        std::array<int64_t, 9>{-1, -most - 1, most, std::min(extent, most - 1) + 1, 0, extent,
                               random.between(0, extent), random.between(0, extent), most / 2 + 2});
  }
}

}  // namespace

Bytes draw_offsets(const Kernel& kernel, const Sizes& sizes, Data data, uint64_t seed) {
  const DType type = kernel.inputs[offsets_input(kernel)].dtype;
  const int64_t extent = std::min(sizes.count, highest(type).integer());
  const auto count = static_cast<size_t>(sizes.inputs[offsets_input(kernel)].elements - 1);
  Random random(seed);
  Offsets offsets;
  if (data.pattern == Pattern::kUniform || data.draw == kLateDraw) {
    offsets = draw_ascending(Lengths::kRandom, count, 0, extent, random);
  } else {
    const auto lengths = static_cast<Lengths>(random.between(0, static_cast<int>(Lengths::kTiny)));
    const auto margin = [&] { return random.one_in(3) ? random.between(0, extent / 4) : 0; };
    const int64_t begin = margin();
    offsets = draw_ascending(lengths, count, begin, extent - margin(), random);
    if (random.one_in(6)) move_near_round_numbers(offsets, extent, random);
    if (random.one_in(4)) spoil(offsets, extent, type, random);
    // In place, segments that overlap would read each other's outputs.
    const auto aliases = [](const Operand& output) { return output.may_alias >= 0; };
    if (std::ranges::any_of(kernel.outputs, aliases)) std::ranges::sort(offsets);
  }
  Bytes bytes(offsets.size() * size_of(type));
  for (size_t i = 0; i < offsets.size(); ++i) {
    store(type, Number::of_integer(offsets[i]), &bytes[i * size_of(type)]);
  }
  return bytes;
}

}  // namespace foldsmith::verify
