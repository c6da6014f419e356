#include "tool/tiling/budget.h"

#include <algorithm>

namespace foldsmith {
namespace {

constexpr int kLoadBytes = 16;

int widest_state(const Demands& demands) {
  return std::max({demands.work(Memory::kHoldsInputs).state_bytes, demands.work().state_bytes, 1});
}

/// Larger blocks leave fewer registers a lane and post more states in LDS, so big states cap them.
int block_size(const Demands& demands, const Knobs& knobs) {
  const int state_bytes = widest_state(demands);
  const int wanted = knobs.block_size.value_or(1 << kUsualBlockBits);
  const int most = std::max(floor_power_of_two(kMostLdsBytes / state_bytes), 1 << kUsualBlockBits);
  if (demands.follows_portable_order) return std::clamp(wanted, 1 << kUsualBlockBits, most);
  return std::clamp(std::min(wanted, most), 64,
                    floor_power_of_two(2 * kMostLdsBytes / state_bytes));
}

int widest_of(const Space& space) {
  int bytes = 1;
  for (const Access& access : space.accesses) {
    if (!access.is_per_row) bytes = std::max(bytes, access.bytes);
  }
  return bytes;
}

}  // namespace

Budget::Budget(const Demands& demands, const Target& target, const Knobs& knobs)
    : block_bits(log2_of(block_size(demands, knobs))),
      widest_element(widest_of(demands.space)),
      demands_(demands),
      target_(target),
      knobs_(knobs) {}

int Budget::vector_width(const Loop& loop) const {
  // Smaller arrays, such as weights, come from the cache, and may take several loads.
  std::pair<bool, int> widest{false, 0};
  for (size_t i = 0; i < loop.step.size(); ++i) {
    const Access& access = demands_.space.accesses[i];
    if (loop.step[i].is(1) && access.bytes != 0) {
      widest = std::max(widest, {access.is_full, access.bytes});
    }
  }
  if (widest.second == 0) return 1;
  // Each element's code is unrolled, and costly stages leave memory idle anyway.
  const Work& work = demands_.work(Memory::kHoldsInputs);
  const int by_code = work.is_one_trip() ? std::max(512 / work.cost, 2) : 1024 / work.cost;
  const int by_registers = free_registers(block_bits) * 2 / work.element_bytes;
  return floor_power_of_two(std::min({kLoadBytes / widest.second, by_code, by_registers}));
}

int Budget::most_states() const {
  // The LDS step may post every lane's states.
  return floor_power_of_two(std::min(128, kMostLdsBytes >> block_bits) / widest_state(demands_));
}

int Budget::registers(const Tiling& tiling, Memory memory) const {
  const Work& work = demands_.work(memory);
  const int load = std::max(tiling.columns * tiling.depth * work.element_bytes / 4, 1);
  return tiling.loads * load + tiling.columns * work.state_bytes / 2;
}

int Budget::loads_within(BatchLimits limits, Tiling tiling, Memory memory) const {
  const int by_code = limits.instructions / demands_.work(memory).cost;
  tiling.loads =
      floor_power_of_two(std::min(limits.loads, by_code / (tiling.columns * tiling.depth)));
  while (tiling.loads > 0 && registers(tiling, memory) > limits.registers) tiling.loads /= 2;
  return tiling.loads;
}

int Budget::loads_beside_states(BatchLimits limits, Tiling tiling) const {
  tiling.loads = 0;
  limits.registers += registers(tiling);
  return std::max(loads_within(limits, tiling), 1);
}

int Budget::loads_to_hold(const Tiling& tiling, Memory memory, bool is_lean) const {
  // What a lane does once for a row takes as long as a dozen elements, so it should have 32.
  const bool takes_more = !is_lean && tiling.columns * tiling.depth <= 4 &&
                          loads_within({8, kEasyRegisters, INT32_MAX}, tiling, memory) == 8;
  const int loads = knobs_.loads_in_flight.value_or(takes_more ? 8 : 4);
  return loads_within({loads, free_registers(tiling.block_bits), 4096}, tiling, memory);
}

int Budget::loads_in_flight(const Tiling& tiling) const {
  const int elements = tiling.columns * tiling.depth;
  const Work& work = demands_.work();
  if (work.is_one_trip()) {
    // Together these leave room in the registers for full occupancy, and keep compiles short.
    const int scale = knobs_.loads_in_flight ? 2 : 1;
    const int loads = std::min(knobs_.loads_in_flight.value_or(8), scale * 64 / elements);
    return loads_beside_states({loads, scale * 32, scale * 256}, tiling);
  }
  // Each element's mask takes two of a wave's 102 scalar registers.
  constexpr int kMostMasks = 16;
  const int most = target_.wave_size == 64 && work.has_masks ? kMostMasks / tiling.depth : 16;
  const int registers = free_registers(tiling.block_bits == 0 ? block_bits : tiling.block_bits) / 2;
  return std::max(loads_within({std::min(loads_to_hold(tiling, Memory::kNothing, false), most),
                                registers, 4096},
                               tiling),
                  1);
}

int Budget::most_loads(const Tiling& tiling) const {
  return loads_beside_states({128 / (tiling.columns * tiling.depth), 64, 1024}, tiling);
}

}  // namespace foldsmith
