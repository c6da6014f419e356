#pragma once

#include <cstdint>
#include <mutex>

#include "tool/simulator/hip/foldsmith_sim.h"
#include "tool/simulator/hip/part.h"
#include "tool/simulator/launch.h"
#include "tool/simulator/memory.h"

namespace foldsmith::sim::hip {

/// One simulated GPU: its memory, statistics and modelled clock. Thread-safe.
class Device {
 public:
  Device(int ordinal, Part part, uint64_t seed);

  int ordinal() const { return ordinal_; }
  const Part& part() const { return part_; }

  /// Calls `use(Memory&)` while no kernel runs.
  template <typename Use>
  auto with_memory(Use&& use) {
    const std::scoped_lock lock(mutex_);
    return use(memory_);
  }

  /// Throws Fault.
  void run(const Kernel& kernel, Launch launch);
  /// Advances the clock by the time it takes to read or write this much of the device's memory.
  void charge_traffic(uint64_t bytes);
  /// Nanoseconds of modelled work since the device was made.
  uint64_t clock_ns();

  void set_seed(uint64_t seed);
  void set_sample_width(uint32_t workgroups);
  void observe(foldsmith_sim_observer observer, void* context);
  foldsmith_sim_stats stats();
  void reset_stats();

 private:
  const int ordinal_;
  const Part part_;

  std::mutex mutex_;
  Memory memory_;
  uint64_t seed_;
  uint32_t sample_width_ = 0;
  uint64_t clock_ns_ = 0;
  foldsmith_sim_stats stats_{};
  foldsmith_sim_observer observer_ = nullptr;
  void* observer_context_ = nullptr;
};

}  // namespace foldsmith::sim::hip
