#pragma once

#include "runtime/decision_cache.h"
#include "runtime/hip.h"
#include "runtime/manifest.h"

namespace foldsmith::runtime {

/// A library's code on one device. Only the cache changes once other threads can see it.
struct DeviceCode {
  DeviceCode* next = nullptr;
  int ordinal = 0;
  int compute_units = 0;
  Span<Dispatch> dispatches;  ///< By kernel.
  DecisionCache cache;
  const TargetEntry* target = nullptr;
  void* module = nullptr;
  Arena arena;
};

}  // namespace foldsmith::runtime

struct foldsmith_kernel {
  foldsmith_library* library;
  const foldsmith_signature* signature;
  size_t index;
};

struct foldsmith_library {
  /// Grows at its head, under `mutex`. Launches walk it without the lock.
  foldsmith::runtime::DeviceCode* devices = nullptr;

  foldsmith::runtime::Hip hip{};  ///< Constant once `hip_is_open` is set, under `mutex`.
  bool hip_is_open = false;
  const char* hip_library = nullptr;
  foldsmith::runtime::Manifest manifest{};
  foldsmith_kernel* kernels = nullptr;
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  foldsmith::runtime::Arena arena;
};

namespace foldsmith::runtime {

/// Like foldsmith_open_memory, for bytes that outlive the library.
Status open_static(Bytes file, const foldsmith_open_options& options, foldsmith_library** out);

/// The slow half of current_device().
[[gnu::cold]] Status load_current_device(foldsmith_library& library, DeviceCode*& out_device);

/// Unloads the library from all devices.
Status unload_devices(foldsmith_library& library);

/// The library's code on the calling thread's current device, loaded if need be.
inline Status current_device(foldsmith_library& library, DeviceCode*& out_device) {
  DeviceCode* device = load_acquire(library.devices);
  int ordinal = 0;
  if (device != nullptr) {
    FOLDSMITH_TRY(
        library.hip.check(library.hip.get_device(&ordinal), "hipGetDevice", library.manifest.name));
  }
  while (device != nullptr && device->ordinal != ordinal) device = device->next;
  out_device = device;
  return device != nullptr ? FOLDSMITH_OK : load_current_device(library, out_device);
}

}  // namespace foldsmith::runtime
