#pragma once

#include <algorithm>

#include "tool/target/target.h"
#include "tool/tiling/function.h"
#include "tool/tiling/knobs.h"

// What a lane and a workgroup can afford, in registers, LDS and code.

namespace foldsmith {

inline constexpr int kCacheLineBytes = 128;
/// Eight lanes of 128 bits read a whole cache line.
inline constexpr int kLineLaneBits = 3;
inline constexpr int kUsualBlockBits = 8;
inline constexpr int kLargestBlockBits = 10;
/// Four workgroups of 256 are half of a CU's waves on every target. More only lengthens a second
/// launch.
inline constexpr int kThreadsPerUnit = 1024;
/// Half of the least LDS that a CU has, which leaves room for a second workgroup.
inline constexpr int kMostLdsBytes = 32768;
/// With no more than these for elements and states, half of a CU's waves can be resident.
inline constexpr int kEasyRegisters = 72;

/// For elements and states. The largest workgroups leave a lane 128 registers, and others 256; the
/// rest are for addresses and arithmetic.
constexpr int free_registers(int block_bits) { return block_bits == kLargestBlockBits ? 80 : 136; }

/// Bounds on one batch of one lane.
struct BatchLimits {
  int loads;
  int registers;     ///< For its elements and states.
  int instructions;  ///< Each element's code is unrolled.
};

class Budget {
 public:
  Budget(const Demands& demands, const Target& target, const Knobs& knobs);

  const int block_bits;      ///< Of the usual workgroup.
  const int widest_element;  ///< In bytes.

  /// How many lanes take neighbouring columns, where each part of a row gathers the states of all.
  /// That needs a team of 32, or its chains of additions grow too long.
  int line_bits() const { return std::min(kLineLaneBits, block_bits - 5); }

  /// Elements in a 128-bit load of the widest array that is contiguous along `loop`; 1 if none is.
  int vector_width(const Loop& loop) const;
  /// The most rows whose states one lane should hold.
  int most_states() const;

  int registers(const Tiling& tiling, Memory memory = Memory::kNothing) const;
  /// How many loads of the tiling's shape keep within the limits. It is a power of two, or 0 if the
  /// registers cannot hold one.
  int loads_within(BatchLimits limits, Tiling tiling, Memory memory = Memory::kNothing) const;
  /// How many a lane holds through all passes, or 0.
  int loads_to_hold(const Tiling& tiling, Memory memory, bool is_lean) const;
  /// How many a lane should have in flight as it walks a row.
  int loads_in_flight(const Tiling& tiling) const;
  /// The most that it can have, at some cost in occupancy and in time to compile.
  int most_loads(const Tiling& tiling) const;

 private:
  int loads_beside_states(BatchLimits limits, Tiling tiling) const;

  const Demands& demands_;
  const Target& target_;
  const Knobs& knobs_;
};

}  // namespace foldsmith
