// Loading a library's code onto a device.

#include "runtime/bundle.h"
#include "runtime/library.h"
#include "runtime/target_id.h"

namespace foldsmith::runtime {
namespace {

Status prepare_dispatches(const Manifest& manifest, DeviceCode& device) {
  FOLDSMITH_TRY(read_dispatches(manifest, *device.target, device.arena, device.dispatches));
  size_t most = 0;
  for (size_t i = 0; i < manifest.kernels.size; ++i) {
    const size_t entry_words = manifest.kernels[i].dim_count + device.dispatches[i].decision_words;
    if (entry_words > most) most = entry_words;
  }
  return device.cache.create(device.arena, most) ? FOLDSMITH_OK : out_of_memory();
}

/// All are found now, while the module's device is known to be current: HIP aborts the process on
/// a lookup from another device.
Status find_functions(const Hip& hip, const DeviceCode& device) {
  for (const Dispatch& dispatch : device.dispatches) {
    for (const Variant& variant : dispatch.variants) {
      for (Launch& launch : variant.launches) {
        FOLDSMITH_TRY(
            hip.check(hip.module_get_function(&launch.function, device.module, launch.symbol),
                      "hipModuleGetFunction", launch.symbol));
      }
    }
  }
  return FOLDSMITH_OK;
}

Status load_module(const Hip& hip, DeviceCode& device) {
  const TargetEntry& target = *device.target;
  FOLDSMITH_TRY(check_code_object(target.code, target.id));
  // HIP keeps the pointer, and reopens the file behind a mapped one, which may be gone by now.
  const void* image = device.arena.copy(target.code.data, target.code.size);
  if (image == nullptr) return out_of_memory();
  Status status =
      hip.check(hip.module_load_data(&device.module, image), "hipModuleLoadData", target.id);
  if (status != FOLDSMITH_OK) {
    if (*target.members != '\0') append_error("; generic targets need ROCm 6.4 or later");
    return status;
  }
  status = find_functions(hip, device);
  if (status != FOLDSMITH_OK && hip.module_unload(device.module) != 0) hip.get_last_error();
  return status;
}

Status load_device(const foldsmith_library& library, DeviceCode& device) {
  DeviceFacts facts;
  FOLDSMITH_TRY(library.hip.describe(device.ordinal, facts));
  device.compute_units = facts.compute_units;
  device.target = choose_target(library.manifest.targets, facts.arch_name);
  if (device.target == nullptr) return no_target(library.manifest, device.ordinal, facts.arch_name);
  FOLDSMITH_TRY(prepare_dispatches(library.manifest, device));
  return load_module(library.hip, device);
}

}  // namespace

Status load_current_device(foldsmith_library& library, DeviceCode*& out_device) {
  const Lock lock(library.mutex);
  if (!library.hip_is_open) FOLDSMITH_TRY(library.hip.open(library.hip_library));
  library.hip_is_open = true;

  int ordinal = 0;
  FOLDSMITH_TRY(
      library.hip.check(library.hip.get_device(&ordinal), "hipGetDevice", library.manifest.name));
  for (out_device = library.devices; out_device != nullptr; out_device = out_device->next) {
    if (out_device->ordinal == ordinal) return FOLDSMITH_OK;
  }

  auto* device = create<DeviceCode>();
  if (device == nullptr) return out_of_memory();
  device->ordinal = ordinal;
  if (const Status status = load_device(library, *device); status != FOLDSMITH_OK) {
    destroy(device);
    return status;
  }
  device->next = library.devices;
  store_release(library.devices, device);
  out_device = device;
  return FOLDSMITH_OK;
}

Status unload_devices(foldsmith_library& library) {
  Status outcome = FOLDSMITH_OK;
  while (DeviceCode* device = library.devices) {
    library.devices = device->next;
    const Status status = library.hip.check(library.hip.module_unload(device->module),
                                            "hipModuleUnload", device->target->id);
    // HIP may still read the image of a module that it would not unload.
    if (status == FOLDSMITH_OK) {
      destroy(device);
    } else {
      outcome = status;
    }
  }
  return outcome;
}

}  // namespace foldsmith::runtime

using foldsmith::runtime::current_device;
using foldsmith::runtime::DeviceCode;
using foldsmith::runtime::null_argument;

foldsmith_status foldsmith_preload(foldsmith_library* library) {
  if (library == nullptr) return null_argument("library");
  DeviceCode* device = nullptr;
  return current_device(*library, device);
}

foldsmith_status foldsmith_current_target(foldsmith_library* library, const char** out_target) {
  if (out_target == nullptr) return null_argument("out_target");
  *out_target = nullptr;
  if (library == nullptr) return null_argument("library");
  DeviceCode* device = nullptr;
  FOLDSMITH_TRY(current_device(*library, device));
  *out_target = device->target->id;
  return FOLDSMITH_OK;
}
