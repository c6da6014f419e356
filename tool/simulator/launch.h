#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "tool/simulator/code_object.h"
#include "tool/simulator/fault.h"
#include "tool/simulator/memory.h"

namespace foldsmith::sim {

struct Launch {
  std::array<uint32_t, 3> grid = {1, 1, 1};  ///< In workgroups.
  std::array<uint32_t, 3> block = {1, 1, 1};
  uint32_t dynamic_lds_bytes = 0;
  /// The explicit arguments, each at its metadata offset. What is missing is undefined.
  std::span<const std::byte> arguments;
  /// Chooses the order of workgroups, and of waves within one. Its low 16 bits also choose the
  /// errors of approximate instructions; with 0 those are correctly rounded.
  uint64_t seed = 0;
  /// A wave that runs more instructions than this is in an endless loop. One whose state repeats
  /// is reported much sooner.
  uint64_t max_wave_instructions = uint64_t{1} << 30;
  /// Off for hand-written code that leaves out the wait states which a compiler puts in.
  bool checks_hazards = true;
  /// Unless it is 0, only workgroups whose x is below this, and whose z is 0, run. Their totals are
  /// scaled up to the whole grid's.
  uint32_t sample_width = 0;
  /// A buffer of at most this size is fetched from memory once, however many workgroups read it.
  uint64_t cache_bytes = 0;
};

struct LaunchStats {
  uint64_t workgroups = 0;
  uint64_t waves = 0;
  uint64_t wave_instructions = 0;  ///< All of them, waits and nops too.
  uint64_t longest_wave_instructions = 0;
  uint64_t round_trips = 0;  ///< Of the longest wave; see InFlight::round_trips().
  uint64_t vector_instructions = 0;
  uint64_t vector_issue_slots = 0;  ///< See vector_issue_slots().
  /// 128 x the distinct 128-byte lines of global memory that a workgroup reads, arguments aside,
  /// summed over workgroups.
  uint64_t line_bytes_read = 0;
  uint64_t line_bytes_written = 0;
  BytesMoved bytes_moved;  ///< By active lanes and scalar loads, in global memory, arguments aside.
  uint64_t bytes_fetched = 0;  ///< See Traffic::bytes_fetched().
  uint64_t most_workgroup_bytes_loaded = 0;
  uint64_t waves_loading_after_wait = 0;  ///< See InFlight::loaded_after_wait().
  /// The most bytes of global loads that any one wave had issued and not yet waited for.
  uint64_t peak_load_bytes_in_flight = 0;
  /// Each wave's own peak, summed over waves; divide by `waves` for the mean.
  uint64_t summed_peak_load_bytes_in_flight = 0;
};

/// Runs a kernel to its end, with every check on. Throws Fault. The caller has checked the launch
/// against HIP's rules: no dimension is zero, and the block fits the kernel.
LaunchStats run(const Kernel& kernel, const Launch& launch, Memory& memory);

}  // namespace foldsmith::sim
