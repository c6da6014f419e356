// Like ROCm 5.7, this has only the old layout of device properties. The simulator has the new one.

#include "tests/unit/loader/programs/stub_hip.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

namespace {

StubHip state;
thread_local StubThread thread;

int result_of(const char* call) {
  return std::strcmp(call, state.failing_call) == 0 ? thread.last_error = state.error : 0;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

StubHip* stub_hip() { return &state; }
StubThread* stub_thread() { return &thread; }

const char* hipGetErrorName(int error) { return error == 719 ? "hipErrorLaunchFailure" : nullptr; }

int hipGetLastError() { return std::exchange(thread.last_error, 0); }

int hipGetDevice(int* device) {
  *device = thread.device;
  return result_of(__func__);
}

int hipGetDeviceProperties(char* properties, int device) {
  std::memcpy(properties + 396, state.arch_names[device], std::strlen(state.arch_names[device]));
  std::memcpy(properties + 336, &state.compute_units[device], sizeof(int));
  return result_of(__func__);
}

int hipModuleLoadData(const void** module, const char* image) {
  if (const int error = result_of(__func__)) return error;
  ++state.modules_loaded;
  ++state.modules_alive;
  *module = state.last_image = image;
  return 0;
}

int hipModuleUnload(void* /*module*/) {
  --state.modules_alive;
  return result_of(__func__);
}

int hipModuleGetFunction(const char** function, void* /*module*/, const char* symbol) {
  *function = symbol;
  return result_of(__func__);
}

int hipModuleLaunchKernel(const char* function, unsigned x, unsigned y, unsigned z,
                          unsigned block_x, unsigned block_y, unsigned block_z, unsigned /*lds*/,
                          void* stream, void** /*parameters*/, void** extra) {
  StubHip::Launch& launch = thread.launches[thread.launch_count++ % 2];
  launch = {function, {x, y, z}, {block_x, block_y, block_z}, stream};
  if (extra != nullptr) {
    launch.argument_bytes = *static_cast<size_t*>(extra[3]);
    std::memcpy(launch.arguments, extra[1],
                std::min(launch.argument_bytes, sizeof launch.arguments));
  }
  return result_of(__func__);
}

// The rest is for timing the Python package. Device memory is addresses that nothing touches.

int hipMalloc(uintptr_t* memory, size_t bytes) {
  static std::atomic<uintptr_t> next = uintptr_t{1} << 57;
  *memory = next.fetch_add(bytes);
  return 0;
}

/// Stands in PyTorch's table of DLPack functions, and says that each tensor is on the first GPU.
int (*stub_real_lend)(void* tensor, int32_t** managed);

int stub_lend(void* tensor, int32_t** managed) {
  constexpr size_t kDeviceTypeWord = 10;  // In a DLManagedTensorVersioned.
  constexpr int32_t kRocm = 10;
  const int error = stub_real_lend(tensor, managed);
  if (error == 0) (*managed)[kDeviceTypeWord] = kRocm;
  return error;
}

int stub_frees;

int hipFree(void* /*memory*/) {
  ++stub_frees;
  return 0;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define FOLDSMITH_DOES_NOTHING(name) \
  int name() { return 0; }
// NOLINTEND(bugprone-macro-parentheses)
FOLDSMITH_DOES_NOTHING(hipDeviceSynchronize)
FOLDSMITH_DOES_NOTHING(hipEventCreateWithFlags)
FOLDSMITH_DOES_NOTHING(hipEventDestroy)
FOLDSMITH_DOES_NOTHING(hipEventElapsedTime)
FOLDSMITH_DOES_NOTHING(hipEventSynchronize)
FOLDSMITH_DOES_NOTHING(hipEventRecord)
FOLDSMITH_DOES_NOTHING(hipDeviceGetAttribute)
FOLDSMITH_DOES_NOTHING(hipGetDeviceCount)
FOLDSMITH_DOES_NOTHING(hipMemGetInfo)
FOLDSMITH_DOES_NOTHING(hipMemcpy)
FOLDSMITH_DOES_NOTHING(hipMemset)
FOLDSMITH_DOES_NOTHING(hipMemsetAsync)
FOLDSMITH_DOES_NOTHING(hipRuntimeGetVersion)
FOLDSMITH_DOES_NOTHING(hipMemcpyAsync)
FOLDSMITH_DOES_NOTHING(hipSetDevice)
FOLDSMITH_DOES_NOTHING(hipStreamIsCapturing)
FOLDSMITH_DOES_NOTHING(hipStreamSynchronize)
FOLDSMITH_DOES_NOTHING(hipStreamWaitEvent)
FOLDSMITH_DOES_NOTHING(hipThreadExchangeStreamCaptureMode)
}
#pragma GCC visibility pop
