#include "tool/simulator/hip/device.h"

#include <algorithm>
#include <utility>

#include "tool/target/time_model.h"

namespace foldsmith::sim::hip {
namespace {

foldsmith_sim_launch describe(const Part& part, const Kernel& kernel, const Launch& launch,
                              const LaunchStats& stats) {
  const uint32_t lds_bytes = kernel.lds_bytes + launch.dynamic_lds_bytes;
  const auto block_size = static_cast<int>(launch.block[0] * launch.block[1] * launch.block[2]);
  const int occupancy = std::max(
      1, waves_per_simd(part.target, kernel.vgprs, static_cast<int>(lds_bytes), block_size));
  const uint64_t room = static_cast<uint64_t>(occupancy) * Target::kSimdsPerUnit * part.units;
  foldsmith_sim_launch record{
      .symbol = kernel.name.c_str(),
      .grid = {launch.grid[0], launch.grid[1], launch.grid[2]},
      .block = {launch.block[0], launch.block[1], launch.block[2]},
      .vgprs = static_cast<uint32_t>(kernel.vgprs),
      .lds_bytes = lds_bytes,
      .waves_per_simd = static_cast<uint32_t>(occupancy),
      .max_waves_per_simd = static_cast<uint32_t>(part.target.max_waves_per_simd),
      .resident_waves = std::min(stats.waves, room),
      .wave_bytes_in_flight = stats.summed_peak_load_bytes_in_flight / stats.waves,
      .stats = {.launches = 1,
                .workgroups = stats.workgroups,
                .wave_instructions = stats.wave_instructions,
                .line_bytes_read = stats.line_bytes_read,
                .vector_instructions = stats.vector_instructions,
                .bytes_loaded = stats.bytes_moved.loaded,
                .bytes_stored = stats.bytes_moved.stored,
                .line_bytes_written = stats.line_bytes_written,
                .vector_issue_slots = stats.vector_issue_slots,
                .waves_loading_after_wait = stats.waves_loading_after_wait,
                .longest_wave_instructions = stats.longest_wave_instructions,
                .most_workgroup_bytes_loaded = stats.most_workgroup_bytes_loaded,
                .longest_waves_summed = stats.longest_wave_instructions,
                .round_trips = stats.round_trips},
  };
  const LaunchWork work{
      .workgroups = static_cast<int64_t>(stats.workgroups),
      .waves_per_workgroup = static_cast<int>(stats.waves / stats.workgroups),
      .waves_per_simd = occupancy,
      .bytes_moved = static_cast<double>(stats.bytes_fetched + stats.bytes_moved.stored),
      .round_trips = static_cast<double>(stats.round_trips),
      .longest_wave = static_cast<double>(stats.longest_wave_instructions),
      .issue_slots = static_cast<double>(stats.vector_issue_slots)};
  record.stats.modelled_ns =
      static_cast<uint64_t>(model_time(part.target, part.units, work).total_ns());
  return record;
}

void add_launch(foldsmith_sim_stats& totals, const foldsmith_sim_stats& launch) {
  using Stats = foldsmith_sim_stats;
  for (const auto sum :
       {&Stats::launches, &Stats::workgroups, &Stats::wave_instructions, &Stats::line_bytes_read,
        &Stats::modelled_ns, &Stats::vector_instructions, &Stats::bytes_loaded,
        &Stats::bytes_stored, &Stats::line_bytes_written, &Stats::vector_issue_slots,
        &Stats::waves_loading_after_wait, &Stats::longest_waves_summed, &Stats::round_trips}) {
    totals.*sum += launch.*sum;
  }
  for (const auto peak : {&Stats::longest_wave_instructions, &Stats::most_workgroup_bytes_loaded}) {
    totals.*peak = std::max(totals.*peak, launch.*peak);
  }
}

}  // namespace

Device::Device(int ordinal, Part part, uint64_t seed)
    : ordinal_(ordinal), part_(std::move(part)), seed_(seed) {}

void Device::run(const Kernel& kernel, Launch launch) {
  const std::scoped_lock lock(mutex_);
  launch.seed = seed_;
  launch.sample_width = sample_width_;
  launch.cache_bytes = part_.l2_bytes;
  const foldsmith_sim_launch record =
      describe(part_, kernel, launch, sim::run(kernel, launch, memory_));
  add_launch(stats_, record.stats);
  clock_ns_ += record.stats.modelled_ns;
  if (observer_ != nullptr) observer_(&record, observer_context_);
}

void Device::charge_traffic(uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  const LaunchWork copy{.bytes_moved = static_cast<double>(bytes)};
  clock_ns_ += static_cast<uint64_t>(model_time(part_.target, part_.units, copy).total_ns());
}

uint64_t Device::clock_ns() {
  const std::scoped_lock lock(mutex_);
  return clock_ns_;
}

void Device::set_seed(uint64_t seed) {
  const std::scoped_lock lock(mutex_);
  seed_ = seed;
}

void Device::set_sample_width(uint32_t workgroups) {
  const std::scoped_lock lock(mutex_);
  sample_width_ = workgroups;
}

void Device::observe(foldsmith_sim_observer observer, void* context) {
  const std::scoped_lock lock(mutex_);
  observer_ = observer;
  observer_context_ = context;
}

foldsmith_sim_stats Device::stats() {
  const std::scoped_lock lock(mutex_);
  return stats_;
}

void Device::reset_stats() {
  const std::scoped_lock lock(mutex_);
  stats_ = {};
  memory_.reset_bytes_moved();
}

}  // namespace foldsmith::sim::hip
