#include "tool/tiling/function.h"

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

int Function::least_block() const {
  return tiling.is_one_team ? 1 << tiling.along_bits.min() : tiles.block;
}

Formula Function::team_bits() const {
  return (tiling.along_bits + tiling.row_lane_bits).within(0, log2_of(tiles.block));
}

}  // namespace foldsmith
