// The calls of foldsmith_sim.h that concern devices and their memory.

#include <algorithm>
#include <cstring>

#include "tool/simulator/allocation.h"
#include "tool/simulator/hip/foldsmith_sim.h"
#include "tool/simulator/hip/runtime.h"

namespace foldsmith::sim::hip {
namespace {

/// Calls `use` outside the runtime's lock, as the device may be busy with a long kernel.
int use_device(const char* name, int ordinal, const std::function<void(Device&)>& use) {
  return static_cast<int>(call(name, [&](Runtime& runtime) {
    runtime.ready.push_back({[&use, device = runtime.device(ordinal)] { use(*device); }});
  }));
}

int use_memory(const char* name, const void* pointer, size_t bytes,
               const std::function<void(Memory&)>& use) {
  if (bytes == 0) return 0;
  return static_cast<int>(call(name, [&](Runtime& runtime) {
    const std::shared_ptr<Device> device = runtime.owner(pointer, bytes);
    require(device != nullptr, Status::kInvalidValue, "the range is not device memory");
    runtime.ready.push_back({[&use, device] { device->with_memory(use); }});
  }));
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int foldsmith_sim_configure(const char* devices) {
  try {
    require(devices != nullptr, Status::kInvalidValue, "the list of devices is null");
    configure(devices);
    return 0;
  } catch (...) {
    return static_cast<int>(record_failure(__func__));
  }
}

int foldsmith_sim_supports(const char* target) {
  return target != nullptr && find_part(target) ? 1 : 0;
}

int foldsmith_sim_set_seed(int device, uint64_t seed) {
  return use_device(__func__, device, [&](Device& chosen) { chosen.set_seed(seed); });
}

int foldsmith_sim_get_stats(int device, foldsmith_sim_stats* out_stats, size_t size) {
  return use_device(__func__, device, [&](Device& chosen) {
    const foldsmith_sim_stats stats = chosen.stats();
    std::memset(&result(out_stats), 0, size);
    std::memcpy(out_stats, &stats, std::min(size, sizeof stats));
  });
}

int foldsmith_sim_reset_stats(int device) {
  return use_device(__func__, device, [](Device& chosen) { chosen.reset_stats(); });
}

int foldsmith_sim_sample(int device, uint32_t width) {
  return use_device(__func__, device, [&](Device& chosen) { chosen.set_sample_width(width); });
}

int foldsmith_sim_get_traffic(const void* pointer, uint64_t* out_bytes_loaded,
                              uint64_t* out_bytes_stored) {
  return use_memory(__func__, pointer, 1, [&](Memory& memory) {
    const BytesMoved moved = memory.bytes_moved(address_of(pointer));
    result(out_bytes_loaded) = moved.loaded;
    result(out_bytes_stored) = moved.stored;
  });
}

int foldsmith_sim_observe(int device, foldsmith_sim_observer observer, void* context) {
  return use_device(__func__, device, [&](Device& chosen) { chosen.observe(observer, context); });
}

int foldsmith_sim_mark_undefined(void* pointer, size_t bytes) {
  return use_memory(__func__, pointer, bytes,
                    [&](Memory& memory) { memory.poison(address_of(pointer), bytes); });
}

int foldsmith_sim_first_unwritten(const void* pointer, size_t bytes, size_t* out_offset) {
  if (out_offset != nullptr) *out_offset = bytes;
  return use_memory(__func__, pointer, bytes, [&](Memory& memory) {
    const uint64_t start = address_of(pointer);
    result(out_offset) = memory.first_undefined(start, bytes).value_or(start + bytes) - start;
  });
}

int foldsmith_sim_set_bounds(void* pointer, size_t bytes) {
  return use_memory(__func__, pointer, bytes,
                    [&](Memory& memory) { memory.set_bounds(address_of(pointer), bytes); });
}

int foldsmith_sim_allow_conflicts(void* pointer) {
  const auto allow = [pointer](Memory& memory) {
    if (Allocation* own = memory.allocation_at(address_of(pointer))) own->allows_conflicts = true;
  };
  return static_cast<int>(call(__func__, [&](Runtime& runtime) {
    require(runtime.buffer_at(address_of(pointer)) != runtime.buffers.end(), Status::kInvalidValue,
            "no device can reach this memory");
    // Host memory is mapped on every device.
    for (const std::shared_ptr<Device>& device : runtime.devices()) {
      runtime.ready.push_back({[&allow, device] { device->with_memory(allow); }});
    }
  }));
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace foldsmith::sim::hip
