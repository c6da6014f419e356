#pragma once

#include <algorithm>
#include <cstdint>

#include "tool/target/target.h"

// A model of how long a launch takes. It is fit to compare tilings, not to promise a time:
// docs/simulator.md says what it was fitted to, and how far off it can be.

namespace foldsmith {

inline constexpr double kLaunchNs = 750;
inline constexpr double kRoundTripNs = 750;
/// Of the memory's peak bandwidth: 4.3 of an MI300X's 5.3 TB/s.
inline constexpr double kReachedBandwidth = 4.3 / 5.3;
/// A wave issues no faster than this, whatever else its SIMD runs.
inline constexpr double kCyclesPerInstruction = 4;

/// What a launch asks of a device: counted by the simulator, or estimated by a planner.
struct LaunchWork {
  int64_t workgroups = 1;
  int waves_per_workgroup = 1;
  int waves_per_simd = 1;   ///< As many as its registers and LDS allow.
  double bytes_moved = 0;   ///< To and from memory, so without what the L2 cache serves.
  double round_trips = 0;   ///< The longest wave's waits for memory that depend on one another.
  double longest_wave = 0;  ///< In instructions.
  double issue_slots = 0;   ///< Of the vector ALUs, for all waves together.
};

/// The three limits on a launch, of which the slowest decides.
struct ModelledTime {
  double bandwidth_ns = 0;
  double latency_ns = 0;
  double issue_ns = 0;

  double total_ns() const { return kLaunchNs + std::max({bandwidth_ns, latency_ns, issue_ns}); }
};

/// On the target's typical part, but with this many units.
inline ModelledTime model_time(const Target& target, int units, const LaunchWork& work) {
  const auto shares = [](int64_t count, int64_t among) { return (count + among - 1) / among; };
  const TypicalPart& part = target.facts->part;
  const double cycle_ns = 1000.0 / part.clock_mhz;
  // A CDNA SIMD has 16 lanes for a wave of 64, and an RDNA one 32 for a wave of 32.
  const double cycles_per_slot = target.family == Family::kCdna ? 4 : 1;

  const int64_t unit_workgroups = shares(work.workgroups, units);
  const int resident =
      std::max(1, work.waves_per_simd * Target::kSimdsPerUnit / work.waves_per_workgroup);
  const auto rounds = static_cast<double>(shares(unit_workgroups, resident));
  const auto simd_waves = static_cast<double>(
      shares(unit_workgroups * work.waves_per_workgroup, Target::kSimdsPerUnit));
  const double wave_slots =
      work.issue_slots / static_cast<double>(work.workgroups * work.waves_per_workgroup);
  return {
      .bandwidth_ns = work.bytes_moved / (part.gigabytes_per_second * kReachedBandwidth),
      .latency_ns = (kRoundTripNs * work.round_trips * rounds) +
                    (kCyclesPerInstruction * cycle_ns * work.longest_wave),
      .issue_ns = cycles_per_slot * cycle_ns * simd_waves * wave_slots,
  };
}

}  // namespace foldsmith
