#include "tool/tiling/tiling.h"

#include <algorithm>
#include <bit>

namespace foldsmith {
namespace {

constexpr int kMostTilesWithoutLoop = 65536;
constexpr int kWorkgroupsPerUnit = 32;

}  // namespace

int log2_of(int power) { return std::countr_zero(static_cast<unsigned>(power)); }

int floor_power_of_two(int64_t value) {
  return static_cast<int>(std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(value, 1))));
}

bool needs_64_bits(const Formula& limit) {
  // A counter may run past its limit by less than the limit itself before a loop stops, and
  // division needs the top bit clear.
  return limit.max() > int64_t{1} << 30;
}

Formula deciding_units(const Target& target, const Formula& work) {
  if (work.is_constant()) return target.typical_units;
  return min(Formula::compute_units(), target.typical_units);
}

Tiles tiles_of(int block, const Formula& count, const Formula& outputs) {
  const bool loops = count.max() > kMostTilesWithoutLoop;
  const Formula most = min(Formula::compute_units() * kWorkgroupsPerUnit, kMostTilesWithoutLoop);
  return {.block = block,
          .count = count,
          .grid = loops ? min(count, most) : count,
          .loops = loops,
          .has_wide_outputs = needs_64_bits(outputs)};
}

Tiles layered_tiles_of(int block, const Formula& count, const Formula& outputs) {
  constexpr int kWidestLayer = 32768;
  Tiles tiles = tiles_of(block, count, outputs);
  if (!tiles.loops) return tiles;
  // Layers start at a count that follows the CUs, so that `verify` reaches them on a small device.
  const Formula widest =
      min(max(Formula::compute_units() * kWorkgroupsPerUnit, divide_up(count, kWidestLayer)),
          kWidestLayer);
  tiles.loops = false;
  tiles.layers = divide_up(count, widest);
  tiles.grid = divide_up(count, tiles.layers);
  return tiles;
}

Teams teams_of(const Tiles& tiles, const Formula& low_bits, const Formula& along_bits) {
  const Formula end = min(low_bits + along_bits, log2_of(tiles.block));
  return {low_bits, along_bits, static_cast<int>(end.max()), tiles.loops};
}

}  // namespace foldsmith
