#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "tool/simulator/registers.h"

namespace foldsmith::sim {

/// The hardware's wait counters. Scalar loads return in any order, the others in order.
enum Counter : uint8_t { kVectorMemory, kLdsMemory, kScalarMemory, kCounters };

/// The memory operations that a wave has issued and not waited for. Their effects are applied at
/// once; this only tells which registers the hardware might not have filled yet.
class InFlight {
 public:
  struct Operation {
    uint16_t first_slot = 0;
    uint8_t registers = 0;
    bool lds_store = false;
    uint32_t global_bytes = 0;  ///< What a load asks for, unless it reads the kernel's arguments.
    uint32_t trip = 0;          ///< Set by issue(): which round trip such a load belongs to.
  };

  void reset() {
    for (const Counter counter : {kVectorMemory, kLdsMemory, kScalarMemory}) drain(counter, 0);
    peak_bytes_ = 0;
    round_trips_ = 0;
    loaded_after_wait_ = false;
  }

  bool any_register() const { return registers_ != 0; }
  /// Nonzero if a load is on its way to this register.
  uint32_t awaits(int slot) const { return loads_[slot]; }
  /// Whether a load through `counter` could overtake one that is on its way to this register.
  bool awaits_other_than(int slot, Counter counter) const {
    return (loads_[slot] & ~(0xffU * unit(counter))) != 0;
  }
  bool any_lds_store() const { return lds_stores_ != 0; }
  uint64_t peak_global_bytes() const { return peak_bytes_; }
  /// Whether the wave issued a global load after it had waited for one.
  bool loaded_after_wait() const { return loaded_after_wait_; }
  /// The longest chain of global loads in which each was issued after a wait for the one before.
  uint32_t round_trips() const { return round_trips_; }

  void issue(Counter counter, Operation operation) {
    if (operation.global_bytes != 0) operation.trip = round_trips_ + 1;
    loaded_after_wait_ = loaded_after_wait_ || operation.trip > 1;
    drain(counter, kCapacity - 1);  // No hardware counter is this deep: the wave would stall.
    Queue& queue = queues_[counter];
    queue.operations[queue.end++ % kCapacity] = operation;
    count(counter, operation, 1);
    peak_bytes_ = std::max(peak_bytes_, bytes_);
  }

  /// Waits until at most `allowed` operations remain.
  void wait(Counter counter, uint32_t allowed) {
    if (counter != kScalarMemory || allowed == 0) drain(counter, allowed);
  }

 private:
  static constexpr uint32_t kCapacity = 128;

  struct Queue {
    std::array<Operation, kCapacity> operations;
    uint32_t begin = 0;
    uint32_t end = 0;
  };

  static uint32_t unit(Counter counter) { return 1U << (8 * counter); }

  void drain(Counter counter, uint32_t allowed) {
    Queue& queue = queues_[counter];
    while (queue.end - queue.begin > allowed) {
      const Operation& operation = queue.operations[queue.begin++ % kCapacity];
      round_trips_ = std::max(round_trips_, operation.trip);
      count(counter, operation, ~0U);
    }
  }

  /// `step` is 1 or -1.
  void count(Counter counter, const Operation& operation, uint32_t step) {
    for (int i = 0; i < operation.registers; ++i) {
      loads_[operation.first_slot + i] += step * unit(counter);
    }
    registers_ += step * operation.registers;
    lds_stores_ += operation.lds_store ? step : 0;
    bytes_ += step * operation.global_bytes;
  }

  std::array<Queue, kCounters> queues_;
  std::array<uint32_t, kRegisterSlots> loads_{};  ///< A byte for each counter.
  uint32_t registers_ = 0;
  uint32_t lds_stores_ = 0;
  uint32_t bytes_ = 0;
  uint32_t peak_bytes_ = 0;
  uint32_t round_trips_ = 0;
  bool loaded_after_wait_ = false;
};

}  // namespace foldsmith::sim
