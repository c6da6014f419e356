#include "runtime/hip.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

#include "runtime/memory.h"

namespace foldsmith::runtime {
namespace {

constexpr int kOpenMode = RTLD_NOW | RTLD_LOCAL;
constexpr const char* kSonames[] = {"libamdhip64.so.8", "libamdhip64.so.7", "libamdhip64.so.6",
                                    "libamdhip64.so.5", "libamdhip64.so"};

const char* setting(const char* variable) {
  const char* value = secure_getenv(variable);
  return value != nullptr && *value != '\0' ? value : nullptr;
}

/// Tries each soname in ROOT/lib, or on the dynamic linker's path if `root` is null. A runtime that
/// is there but will not load says more than one that is absent, so its reason is kept.
void* open_from(const char* root, int mode, char (&reason)[256]) {
  for (const char* soname : kSonames) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s%s", root == nullptr ? "" : root,
             root == nullptr ? "" : "/lib/", soname);
    if (void* handle = dlopen(path, mode)) return handle;
    const char* error = dlerror();
    const bool absent = error == nullptr ||
                        (strstr(error, path) == error && strstr(error, "No such file") != nullptr);
    if (!absent) snprintf(reason, sizeof reason, " (%s)", error);
  }
  return nullptr;
}

/// The simulator, if it takes the program's own HIP calls.
void* linked_simulator() {
  void* handle = dlopen("libfoldsmith_sim.so", kOpenMode | RTLD_NOLOAD);
  const bool takes_calls =
      handle != nullptr && dlsym(handle, "hipMalloc") == dlsym(RTLD_DEFAULT, "hipMalloc");
  return takes_calls ? handle : nullptr;
}

Status open_default(void*& out_handle) {
  constexpr const char* kUsualRocm = "/opt/rocm";
  char reason[256] = "";
  const char* rocm = setting("ROCM_PATH");
  // The app's pointers and streams mean nothing to a second runtime, so one in the process wins.
  out_handle = linked_simulator();
  if (out_handle == nullptr) out_handle = open_from(nullptr, kOpenMode | RTLD_NOLOAD, reason);
  if (out_handle == nullptr && rocm != nullptr) out_handle = open_from(rocm, kOpenMode, reason);
  if (out_handle == nullptr) out_handle = open_from(nullptr, kOpenMode, reason);
  if (out_handle == nullptr && rocm == nullptr)
    out_handle = open_from(kUsualRocm, kOpenMode, reason);
  if (out_handle != nullptr) return FOLDSMITH_OK;

  fail(FOLDSMITH_ERROR_NO_HIP, "cannot open the HIP runtime%s: tried", reason);
  for (const char* soname : kSonames) append_error(" %s", soname);
  append_error(" on the library path and in %s/lib; install ROCm or set FOLDSMITH_HIP_LIBRARY",
               rocm == nullptr ? kUsualRocm : rocm);
  return FOLDSMITH_ERROR_NO_HIP;
}

}  // namespace

Status Hip::open(const char* library) {
  if (library == nullptr) library = setting("FOLDSMITH_HIP_LIBRARY");
  if (library == nullptr) {
    FOLDSMITH_TRY(open_default(handle));
    library = "libamdhip64";
  } else if (handle = dlopen(library, kOpenMode); handle == nullptr) {
    return fail(FOLDSMITH_ERROR_NO_HIP, "cannot open the HIP runtime %s: %s", library, dlerror());
  }

  const char* missing = nullptr;
  FOLDSMITH_LOADER_HIP_FUNCTIONS(FOLDSMITH_FIND_HIP_MEMBER)
  layout = kPropertiesR0000;
  if (void* newer = dlsym(handle, "hipGetDevicePropertiesR0600")) {
    get_device_properties = reinterpret_cast<decltype(get_device_properties)>(newer);
    layout = kPropertiesR0600;
  }
  if (missing == nullptr) return FOLDSMITH_OK;
  return fail(FOLDSMITH_ERROR_NO_HIP, "%s is not a HIP runtime: it lacks %s", library, missing);
}

Status Hip::describe(int ordinal, DeviceFacts& out_facts) const {
  alignas(16) uint8_t properties[kPropertyBufferBytes] = {};
  FOLDSMITH_TRY(check(get_device_properties(properties, ordinal), "hipGetDeviceProperties",
                      "the current device"));
  memcpy(out_facts.arch_name, properties + layout.arch_name, kArchNameBytes);
  out_facts.arch_name[kArchNameBytes - 1] = '\0';
  out_facts.compute_units = load<int>(properties + layout.compute_units);
  if (out_facts.compute_units > 0) return FOLDSMITH_OK;
  return fail(FOLDSMITH_ERROR_HIP, "HIP reports no compute units on device %d", ordinal);
}

Status Hip::report(int error, const char* call, const char* subject) const {
  const char* name = get_error_name(error);
  get_last_error();
  // HIP 5.2 does not say that there is no device, only that the current one is not valid.
  const bool no_device = error == kHipErrorNoDevice ||
                         (error == kHipErrorInvalidDevice && strcmp(call, "hipGetDevice") == 0);
  const Status status =
      fail(no_device ? FOLDSMITH_ERROR_NO_DEVICE : FOLDSMITH_ERROR_HIP,
           "%s%s failed for %s: %s (%d)", no_device ? "no AMD GPU is available: " : "", call,
           subject, name == nullptr ? "an unknown error" : name, error);
  set_hip_error(error);
  return status;
}

}  // namespace foldsmith::runtime
