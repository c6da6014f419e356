#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <unordered_set>

#include "tool/simulator/lanes.h"
#include "tool/simulator/taint.h"

namespace foldsmith::sim {

// The scalar file holds the special registers too.
constexpr int kVcc = 106;
constexpr int kTtmp0 = 108;
constexpr int kM0 = 124;
constexpr int kExec = 126;
constexpr int kScc = 128;
constexpr int kDiscard = 130;  ///< A pair that takes writes to `null`.
constexpr int kScalarRegisters = 132;

// The vector file holds CDNA's accumulation registers after the ordinary ones.
constexpr int kFirstAccumulator = 256;
constexpr int kVectorRegisters = 512;

// After those come rows that are no registers, for an instruction's operands and results.
constexpr int kFirstSpareRow = kVectorRegisters;
constexpr int kSpareRows = 12;

/// A register's number where both files are counted together.
constexpr int vector_slot(int reg) { return kScalarRegisters + reg; }
constexpr int kRegisterSlots = vector_slot(kVectorRegisters);
/// Such as "s4" or "v7".
std::string register_name(int slot);

/// A few registers, to be looked through with hardly a branch.
template <size_t kCapacity>
class RegisterList {
 public:
  void add(int reg) {
    if (std::find(begin(), end(), reg) != end()) return;
    registers_.at(size_++) = reg;
    if (size_ % 2 != 0) registers_[size_] = reg;
  }

  const uint16_t* begin() const { return registers_.data(); }
  const uint16_t* end() const { return begin() + size_; }

  /// The bitwise OR of `state(reg)`.
  template <class State>
  FOLDSMITH_INLINE uint64_t any(State state) const {
    uint64_t bits = 0;
    for (size_t i = 0; i < kCapacity; i += 2) {
      if (i >= size_) break;
      bits |= state(registers_[i]) | state(registers_[i + 1]);
    }
    return bits;
  }

 private:
  static_assert(kCapacity % 2 == 0);

  uint16_t size_ = 0;
  std::array<uint16_t, kCapacity> registers_{};
};

/// Scalar registers, with the undefined bits of each.
class ScalarFile {
 public:
  /// Makes every register undefined.
  void reset();

  uint32_t word(int reg) const { return values_[reg]; }
  uint64_t read(int reg, bool wide) const { return load(&values_[reg], wide); }
  uint64_t undefined_bits(int reg, bool wide) const { return load(&undefined_[reg], wide); }
  /// Of a register or pair with undefined bits.
  Origin origin(int reg) const { return origins_[undefined_[reg] != 0 ? reg : reg + 1]; }

  void write(int reg, bool wide, uint64_t value) {
    values_[reg] = static_cast<uint32_t>(value);
    undefined_[reg] = 0;
    if (!wide) return;
    values_[reg + 1] = static_cast<uint32_t>(value >> 32);
    undefined_[reg + 1] = 0;
  }
  void taint(int reg, bool wide, uint64_t bits, Origin origin);

  const std::array<uint32_t, kScalarRegisters>& values() const { return values_; }

 private:
  static uint64_t load(const uint32_t* words, bool wide) {
    return words[0] | (wide ? uint64_t{words[1]} << 32 : 0);
  }

  std::array<uint32_t, kScalarRegisters> values_;
  std::array<uint32_t, kScalarRegisters> undefined_;
  std::array<Origin, kScalarRegisters> origins_;
};

/// How many vector registers a kernel has, or an instruction needs.
struct VectorCounts {
  uint16_t ordinary = 0;
  uint16_t accumulators = 0;
};

/// Vector registers, with the undefined bits of each lane. A mask of lanes for each 16-bit half
/// sums those up, so that instructions on defined values never look at single lanes.
class VectorFile {
 public:
  static constexpr uint32_t kLowHalf = 0xffff;
  static constexpr uint32_t kHighHalf = 0xffff0000;

  /// Makes these registers undefined.
  void reset(int first, int count);

  uint32_t* operator[](int reg) { return &values_[reg * kMaxLanes]; }
  const uint32_t* operator[](int reg) const { return &values_[reg * kMaxLanes]; }

  /// The lanes that may have an undefined bit among `bits`.
  LaneMask undefined_lanes(int reg, uint32_t bits = ~0U) const {
    return ((bits & kLowHalf) != 0 ? states_[reg].low : 0) |
           ((bits & kHighHalf) != 0 ? states_[reg].high : 0);
  }
  Taint taint(int reg, int lane) const;

  void define(int reg, LaneMask lanes) {
    states_[reg].low &= ~lanes;
    states_[reg].high &= ~lanes;
  }
  void define_bits(int reg, LaneMask lanes, uint32_t bits);
  /// Adds undefined bits to a lane.
  void add_taint(int reg, int lane, Taint added);

  /// v_writelane ignores EXEC, and the compiler spills scalars with it. A spill is known by its
  /// lane and value, since its register may be copied whole, or be spilled in turn.
  void note_spill(int reg, int lane) { spills_.insert(spill_key(reg, lane)); }
  bool holds_spill(int reg, int lane) const { return spills_.contains(spill_key(reg, lane)); }

 private:
  struct State {
    LaneMask low;
    LaneMask high;
    LaneMask described;  ///< Lanes with an entry in taints_. The rest were never written.
  };

  void set_taint(int reg, int lane, Taint taint);
  uint64_t spill_key(int reg, int lane) const {
    return (uint64_t{(*this)[reg][lane]} * kMaxLanes) + lane;
  }

  alignas(64) std::array<uint32_t, (kFirstSpareRow + kSpareRows) * kMaxLanes> values_;
  std::array<State, kVectorRegisters> states_;
  std::unordered_set<uint64_t> spills_;
  std::array<std::array<Taint, kMaxLanes>, kVectorRegisters> taints_;
};

}  // namespace foldsmith::sim
