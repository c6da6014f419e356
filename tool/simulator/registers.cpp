#include "tool/simulator/registers.h"

#include <algorithm>

namespace foldsmith::sim {

std::string register_name(int slot) {
  if (slot >= vector_slot(kFirstAccumulator)) {
    return "a" + std::to_string(slot - vector_slot(kFirstAccumulator));
  }
  if (slot >= vector_slot(0)) return "v" + std::to_string(slot - vector_slot(0));
  if (slot == kVcc || slot == kVcc + 1) return "vcc";
  if (slot == kScc) return "scc";
  if (slot == kM0) return "m0";
  if (slot >= kTtmp0) return "ttmp" + std::to_string(slot - kTtmp0);
  return "s" + std::to_string(slot);
}

void ScalarFile::reset() {
  static constexpr auto kNeverWritten = [] {
    std::array<Origin, kScalarRegisters> origins{};
    for (int reg = 0; reg < kScalarRegisters; ++reg)
      origins[reg] = {Origin::kScalarRegister, 0U + reg};
    return origins;
  }();
  values_.fill(0);
  undefined_.fill(~0U);
  origins_ = kNeverWritten;
}

void ScalarFile::taint(int reg, bool wide, uint64_t bits, Origin origin) {
  for (int word = 0; word <= static_cast<int>(wide); ++word) {
    undefined_[reg + word] = static_cast<uint32_t>(bits >> (32 * word));
    origins_[reg + word] = origin;
  }
}

void VectorFile::reset(int first, int count) {
  std::fill_n(states_.begin() + first, count, State{~LaneMask{0}, ~LaneMask{0}, 0});
  spills_.clear();
}

Taint VectorFile::taint(int reg, int lane) const {
  const State& state = states_[reg];
  Taint taint = has_lane(state.described, lane) ? taints_[reg][lane]
                                                : Taint{~0U, Origin(Origin::kVectorRegister, reg)};
  taint.bits &=
      (has_lane(state.low, lane) ? kLowHalf : 0) | (has_lane(state.high, lane) ? kHighHalf : 0);
  return taint;
}

void VectorFile::set_taint(int reg, int lane, Taint taint) {
  State& state = states_[reg];
  const LaneMask bit = lane_bit(lane);
  state.low = (state.low & ~bit) | ((taint.bits & kLowHalf) != 0 ? bit : 0);
  state.high = (state.high & ~bit) | ((taint.bits & kHighHalf) != 0 ? bit : 0);
  state.described |= bit;
  taints_[reg][lane] = taint;
}

void VectorFile::define_bits(int reg, LaneMask lanes, uint32_t bits) {
  if ((bits & kLowHalf) == kLowHalf) states_[reg].low &= ~lanes;
  if ((bits & kHighHalf) == kHighHalf) states_[reg].high &= ~lanes;
  for (const int lane : LanesOf(lanes & undefined_lanes(reg, bits))) {
    const Taint old = taint(reg, lane);
    set_taint(reg, lane, {old.bits & ~bits, old.origin});
  }
}

void VectorFile::add_taint(int reg, int lane, Taint added) {
  if (added.bits != 0) set_taint(reg, lane, {added.bits | taint(reg, lane).bits, added.origin});
}

}  // namespace foldsmith::sim
