#include "tool/simulator/launch.h"

#include <fmt/format.h>

#include <cfenv>
#include <cmath>
#include <memory>
#include <numeric>
#include <random>
#include <tuple>
#include <vector>

#include "tool/simulator/hazards.h"
#include "tool/simulator/isa/operation.h"
#include "tool/simulator/kernel_abi.h"
#include "tool/simulator/program.h"
#include "tool/simulator/wave.h"

namespace foldsmith::sim {
namespace {

constexpr uint64_t kMaxWorkgroupSize = 1024;
constexpr uint64_t kMaxScratchBytes = 131072;
constexpr uint32_t kGarbage = 0xdeadbeef;

/// The app that calls us may round or flush in a way of its own.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatEnvironment() { std::fesetenv(&saved_); }
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;

 private:
  std::fenv_t saved_{};
};

/// Visits 0 to count - 1 in a random order, without storing it.
class ShuffledRange {
 public:
  ShuffledRange(uint64_t count, std::mt19937_64& random)
      : count_(count), value_(random() % count), step_(random() % count) {
    while (std::gcd(step_, count) != 1) ++step_;
  }

  uint64_t next() { return value_ = (value_ + step_) % count_; }

 private:
  uint64_t count_;
  uint64_t value_;
  uint64_t step_;
};

/// Waves are too large to make afresh for each launch.
std::span<const std::unique_ptr<Wave>> waves_for(const Workgroup& group) {
  thread_local std::vector<std::unique_ptr<Wave>> pool;
  while (std::ssize(pool) < group.waves) pool.push_back(std::make_unique_for_overwrite<Wave>());
  const auto waves = std::span(pool).first(group.waves);
  // Undefined values can steer a run, so they must not depend on earlier launches.
  for (const auto& wave : waves) {
    std::fill_n(wave->v[0], group.vgprs.ordinary * kMaxLanes, kGarbage);
    std::fill_n(wave->v[kFirstAccumulator], group.vgprs.accumulators * kMaxLanes, kGarbage);
  }
  return waves;
}

/// Runs each wave up to the next barrier, over and over.
void run_workgroup(Workgroup& group, std::span<const std::unique_ptr<Wave>> waves,
                   std::mt19937_64& random) {
  while (true) {
    const Wave* ended = nullptr;
    const Wave* waiting = nullptr;
    ShuffledRange order(waves.size(), random);
    for (size_t i = 0; i < waves.size(); ++i) {
      Wave& wave = *waves[order.next()];
      wave.state = Wave::State::kRunning;
      wave.run();
      (wave.state == Wave::State::kEnded ? ended : waiting) = &wave;
    }
    if (waiting == nullptr) return;
    if (ended != nullptr) {
      waiting->fail(FaultKind::kBarrier,
                    fmt::format("wave {} ends without reaching this barrier", ended->index));
    }
    group.lds.pass_barrier();
    ++group.side_effects;
  }
}

void add_wave(LaunchStats& stats, const Wave& wave) {
  const uint64_t peak = wave.in_flight.peak_global_bytes();
  ++stats.waves;
  stats.wave_instructions += wave.instructions;
  std::tie(stats.longest_wave_instructions, stats.round_trips) =
      std::max(std::pair(stats.longest_wave_instructions, stats.round_trips),
               std::pair<uint64_t, uint64_t>(wave.instructions, wave.in_flight.round_trips()));
  stats.vector_instructions += wave.vector_instructions;
  stats.vector_issue_slots += wave.vector_issue_slots;
  stats.waves_loading_after_wait += wave.in_flight.loaded_after_wait() ? 1 : 0;
  stats.peak_load_bytes_in_flight = std::max(stats.peak_load_bytes_in_flight, peak);
  stats.summed_peak_load_bytes_in_flight += peak;
}

/// Brings the launch's counts up to date after a workgroup.
void add_traffic(LaunchStats& stats, const Traffic& traffic) {
  const uint64_t loaded = traffic.bytes_moved().loaded - stats.bytes_moved.loaded;
  stats.most_workgroup_bytes_loaded = std::max(stats.most_workgroup_bytes_loaded, loaded);
  stats.bytes_moved = traffic.bytes_moved();
  stats.line_bytes_read = traffic.line_bytes_read();
  stats.line_bytes_written = traffic.line_bytes_written();
}

void scale_totals(LaunchStats& stats, double factor) {
  for (uint64_t* total :
       {&stats.workgroups, &stats.waves, &stats.wave_instructions, &stats.vector_instructions,
        &stats.vector_issue_slots, &stats.line_bytes_read, &stats.line_bytes_written,
        &stats.bytes_moved.loaded, &stats.bytes_moved.stored, &stats.waves_loading_after_wait,
        &stats.summed_peak_load_bytes_in_flight}) {
    *total = std::llround(static_cast<double>(*total) * factor);
  }
}

/// Nothing if the launch had to be undone, to run again with finer tracking.
std::optional<LaunchStats> attempt(const Kernel& kernel, const Launch& launch, Memory& memory,
                                   ReadTracking tracking) {
  const KernelDescriptor descriptor(kernel);
  const bool samples = launch.sample_width != 0;
  const uint32_t width = samples ? std::min(launch.grid[0], launch.sample_width) : launch.grid[0];
  const uint32_t layers = samples ? 1 : launch.grid[2];
  const uint64_t workgroups = uint64_t{width} * launch.grid[1] * layers;
  const uint64_t threads = uint64_t{launch.block[0]} * launch.block[1] * launch.block[2];
  const uint64_t lds_bytes = uint64_t{descriptor.lds_bytes()} + launch.dynamic_lds_bytes;
  if (workgroups == 0 || threads == 0 || threads > kMaxWorkgroupSize ||
      lds_bytes > kernel.program->isa().max_lds_bytes) {
    throw Error(fmt::format("cannot launch {} as {} workgroups of {} threads with {} bytes of LDS",
                            kernel.name, workgroups, threads, lds_bytes));
  }
  if (kernel.scratch_bytes > kMaxScratchBytes) {
    throw Error(fmt::format("cannot launch {} with {} bytes of scratch a lane", kernel.name,
                            kernel.scratch_bytes));
  }
  const auto waves_in_group = static_cast<int>((threads + kernel.wave_size - 1) / kernel.wave_size);
  Allocation arguments(argument_segment(kernel));
  Allocation packet(kDispatchPacket);
  write_arguments(kernel, launch, arguments);
  write_dispatch_packet(kernel, launch, packet);
  Workgroup group{.kernel = kernel,
                  .memory = memory,
                  .arguments = arguments,
                  .packet = packet,
                  .traffic = Traffic(workgroups, tracking),
                  .lds = Lds(lds_bytes),
                  .scratch = Lds(waves_in_group * kernel.wave_size * kernel.scratch_bytes),
                  .waves = waves_in_group,
                  .vgprs = descriptor.vgprs(),
                  .max_wave_instructions = launch.max_wave_instructions,
                  .seed = launch.seed};
  const auto waves = waves_for(group);
  const Instruction& entry = kernel.program->at(descriptor.entry());
  if (launch.checks_hazards) fail_on_hazard(kernel, descriptor.entry());
  std::mt19937_64 random(launch.seed);
  ShuffledRange order(workgroups, random);
  for (; group.stats.workgroups < workgroups; ++group.stats.workgroups) {
    const uint64_t flat = order.next();
    group.id = {static_cast<uint32_t>(flat % width),
                static_cast<uint32_t>(flat / width % launch.grid[1]),
                static_cast<uint32_t>(flat / width / launch.grid[1])};
    group.traffic.start_workgroup();
    group.lds.start_workgroup();
    group.scratch.start_workgroup();
    for (int i = 0; i < group.waves; ++i) {
      const int active =
          std::min(kernel.wave_size, static_cast<int>(threads) - (i * kernel.wave_size));
      waves[i]->start(group, i, active, entry);
      descriptor.set_initial_registers(*waves[i], launch);
    }
    try {
      run_workgroup(group, waves, random);
    } catch (const NeedsByteTracking&) {
      group.traffic.undo();
      return std::nullopt;
    }
    for (const auto& wave : waves) add_wave(group.stats, *wave);
    add_traffic(group.stats, group.traffic);
  }
  group.traffic.commit_counts();
  const double factor = static_cast<double>(launch.grid[0]) * launch.grid[2] / width / layers;
  scale_totals(group.stats, factor);
  group.stats.bytes_fetched = group.traffic.bytes_fetched(launch.cache_bytes, factor);
  return group.stats;
}

}  // namespace

LaunchStats run(const Kernel& kernel, const Launch& launch, Memory& memory) {
  const DefaultFloatEnvironment environment;
  choose_approximations(static_cast<u16>(launch.seed));
  if (const auto stats = attempt(kernel, launch, memory, ReadTracking::kPages)) return *stats;
  return attempt(kernel, launch, memory, ReadTracking::kBytes).value();
}

}  // namespace foldsmith::sim
