#pragma once

#include <dlfcn.h>

#include "runtime/status.h"

// All of HIP that the loader, the tool and the Python package call, declared here so that they
// build without ROCm. A test compares it with HIP's own headers.

namespace foldsmith::runtime {

/// X(member, HIP's name, result, parameters). Modules, functions, streams and events are `void*`.
#define FOLDSMITH_HIP_FUNCTIONS(X) \
  FOLDSMITH_LOADER_HIP_FUNCTIONS(X) FOLDSMITH_OTHER_HIP_FUNCTIONS(X)

#define FOLDSMITH_LOADER_HIP_FUNCTIONS(X)                                                        \
  X(get_error_name, hipGetErrorName, const char*, (int))                                         \
  X(get_last_error, hipGetLastError, int, ())                                                    \
  X(get_device, hipGetDevice, int, (int*))                                                       \
  X(get_device_properties, hipGetDeviceProperties, int, (void*, int))                            \
  X(module_load_data, hipModuleLoadData, int, (void**, const void*))                             \
  X(module_unload, hipModuleUnload, int, (void*))                                                \
  X(module_get_function, hipModuleGetFunction, int, (void**, void*, const char*))                \
  X(module_launch_kernel, hipModuleLaunchKernel, int,                                            \
    (void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void**, \
     void**))

#define FOLDSMITH_OTHER_HIP_FUNCTIONS(X)                                       \
  X(runtime_get_version, hipRuntimeGetVersion, int, (int*))                    \
  X(get_device_count, hipGetDeviceCount, int, (int*))                          \
  X(set_device, hipSetDevice, int, (int))                                      \
  X(device_get_attribute, hipDeviceGetAttribute, int, (int*, int, int))        \
  X(device_synchronize, hipDeviceSynchronize, int, ())                         \
  X(mem_get_info, hipMemGetInfo, int, (size_t*, size_t*))                      \
  X(allocate, hipMalloc, int, (void**, size_t))                                \
  X(free, hipFree, int, (void*))                                               \
  X(copy, hipMemcpy, int, (void*, const void*, size_t, int))                   \
  X(copy_async, hipMemcpyAsync, int, (void*, const void*, size_t, int, void*)) \
  X(fill, hipMemset, int, (void*, int, size_t))                                \
  X(fill_async, hipMemsetAsync, int, (void*, int, size_t, void*))              \
  X(stream_synchronize, hipStreamSynchronize, int, (void*))                    \
  X(stream_wait_event, hipStreamWaitEvent, int, (void*, void*, unsigned))      \
  X(stream_is_capturing, hipStreamIsCapturing, int, (void*, int*))             \
  X(exchange_capture_mode, hipThreadExchangeStreamCaptureMode, int, (int*))    \
  X(event_create, hipEventCreateWithFlags, int, (void**, unsigned))            \
  X(event_record, hipEventRecord, int, (void*, void*))                         \
  X(event_synchronize, hipEventSynchronize, int, (void*))                      \
  X(event_elapsed_time, hipEventElapsedTime, int, (float*, void*, void*))      \
  X(event_destroy, hipEventDestroy, int, (void*))

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of a declaration.
#define FOLDSMITH_HIP_MEMBER(member, name, result, parameters) result(*member) parameters;
#define FOLDSMITH_FIND_HIP_MEMBER(member, name, result, parameters) \
  member = reinterpret_cast<decltype(member)>(find(#name, missing));
// NOLINTEND(bugprone-macro-parentheses)

constexpr int kHipErrorOutOfMemory = 2;
constexpr int kHipErrorNoDevice = 100;
constexpr int kHipErrorInvalidDevice = 101;
constexpr int kHipHostToDevice = 1;
constexpr int kHipDeviceToHost = 2;
constexpr int kHipCaptureModeRelaxed = 2;
constexpr unsigned kHipEventDisableTiming = 2;
/// The markers in hipModuleLaunchKernel's `extra`.
constexpr uintptr_t kHipLaunchBuffer = 1;
constexpr uintptr_t kHipLaunchBufferSize = 2;
constexpr uintptr_t kHipLaunchEnd = 3;

/// Offsets in hipDeviceProp_t.
struct PropertyLayout {
  size_t arch_name;
  size_t compute_units;
};

/// What hipGetDeviceProperties fills, in every release.
constexpr PropertyLayout kPropertiesR0000 = {396, 336};
/// What hipGetDevicePropertiesR0600 fills, from ROCm 6.0.
constexpr PropertyLayout kPropertiesR0600 = {1160, 388};
constexpr size_t kPropertyBufferBytes = 4096;
constexpr size_t kArchNameBytes = 256;

struct DeviceFacts {
  char arch_name[kArchNameBytes];
  int compute_units;
};

/// What the loader calls. WholeHip adds the rest.
struct Hip {
  FOLDSMITH_LOADER_HIP_FUNCTIONS(FOLDSMITH_HIP_MEMBER)
  PropertyLayout layout;
  void* handle;  ///< From dlopen.

  /// Opens `library`, or if that is null the default runtime. It stays open for good: HIP starts
  /// threads, and cannot be unloaded.
  Status open(const char* library);

  Status describe(int ordinal, DeviceFacts& out_facts) const;

  /// Turns the result of HIP's `call` into a status. `subject` is what it was called for. A
  /// failure is taken out of HIP's last error, where other code would find it as its own.
  Status check(int error, const char* call, const char* subject) const {
    return error == 0 ? FOLDSMITH_OK : report(error, call, subject);
  }

 protected:
  /// If there is no such function, its name goes to `missing`, unless that has one already.
  void* find(const char* name, const char*& missing) const {
    void* function = dlsym(handle, name);
    if (function == nullptr && missing == nullptr) missing = name;
    return function;
  }

 private:
  [[gnu::cold]] Status report(int error, const char* call, const char* subject) const;
};

}  // namespace foldsmith::runtime
