#include "python/native/hip.h"

#include <atomic>

#include "python/native/errors.h"

namespace foldsmith::python {
namespace {

constexpr const char* kSimulateHint = "; with no GPU, call foldsmith.simulate(\"gfx942\") first";

/// It changes only under the GIL, and never once `has_device` is set.
runtime::WholeHip chosen_hip;
std::atomic<bool> has_device;
int (*simulator_allows_conflicts)(void*);

/// Without a path, searches as the loader does.
runtime::WholeHip open_hip(const char* path) {
  runtime::WholeHip opened{};
  if (const foldsmith_status status = opened.open(path); status != FOLDSMITH_OK) {
    throw Failure(status,
                  std::string(foldsmith_last_error()) + (path == nullptr ? kSimulateHint : ""));
  }
  if (const char* missing = opened.find_others()) {
    throw Failure(FOLDSMITH_ERROR_NO_HIP,
                  std::string(opened.path()) + " is not a whole HIP runtime: it lacks " + missing);
  }
  return opened;
}

void choose_hip(const runtime::WholeHip& opened) {
  chosen_hip = opened;
  simulator_allows_conflicts = reinterpret_cast<decltype(simulator_allows_conflicts)>(
      dlsym(opened.handle, "foldsmith_sim_allow_conflicts"));
}

std::string describe(int error, const char* call) {
  const char* name = hip().get_error_name(error);
  // Frameworks would take an error that is left behind for one of their own.
  hip().get_last_error();
  return std::string(call) + " failed: " + (name == nullptr ? "an unknown error" : name) + " (" +
         std::to_string(error) + ")";
}

}  // namespace

const runtime::WholeHip& hip() {
  if (chosen_hip.handle == nullptr) choose_hip(open_hip(nullptr));
  return chosen_hip;
}

void use_hip(const char* path) {
  const runtime::WholeHip wanted = open_hip(path);
  if (wanted.handle == chosen_hip.handle) return;
  if (has_device) {
    throw Failure(FOLDSMITH_ERROR_HIP, std::string("this process already uses the devices of ") +
                                           chosen_hip.path() + ", so it cannot change to " + path);
  }
  choose_hip(wanted);
}

void allow_conflicts(void* memory) {
  if (simulator_allows_conflicts == nullptr) return;
  check_hip(simulator_allows_conflicts(memory), "foldsmith_sim_allow_conflicts");
}

std::vector<std::string> device_targets() {
  current_device();  // For its message, if there is none.
  int count = 0;
  check_hip(hip().get_device_count(&count), "hipGetDeviceCount");
  std::vector<std::string> targets;
  for (int device = 0; device < count; ++device) {
    runtime::DeviceFacts facts;
    check(hip().describe(device, facts));
    targets.emplace_back(facts.arch_name);
  }
  return targets;
}

void check_hip(int error, const char* call) {
  if (error == 0) return;
  throw Failure(
      error == runtime::kHipErrorOutOfMemory ? FOLDSMITH_ERROR_OUT_OF_MEMORY : FOLDSMITH_ERROR_HIP,
      describe(error, call));
}

int current_device() {
  int device = 0;
  const int error = hip().get_device(&device);
  if (error == runtime::kHipErrorNoDevice || error == runtime::kHipErrorInvalidDevice) {
    throw Failure(FOLDSMITH_ERROR_NO_DEVICE,
                  "no AMD GPU is available: " + describe(error, "hipGetDevice") + kSimulateHint);
  }
  check_hip(error, "hipGetDevice");
  has_device.store(true, std::memory_order_relaxed);
  return device;
}

DeviceScope::DeviceScope(int device) : previous_(current_device()), device_(device) {
  if (device_ == previous_) return;
  const int error = hip().set_device(device_);
  if (error == runtime::kHipErrorInvalidDevice) {
    wrong_value("is on device " + std::to_string(device) +
                ", which HIP does not have: " + describe(error, "hipSetDevice"));
  }
  check_hip(error, "hipSetDevice");
}

DeviceScope::~DeviceScope() {
  if (device_ != previous_) hip().set_device(previous_);
}

void wait_for_device() {
  // hipFree is documented to wait as hipDeviceSynchronize does, which no capture mode allows.
  const RelaxedCapture relaxed;
  void* memory = nullptr;
  check_hip(hip().allocate(&memory, 1), "hipMalloc");
  check_hip(hip().free(memory), "hipFree");
}

bool Queue::is_capturing() const {
  int status = 0;  // The default stream cannot be captured.
  if (stream != nullptr) {
    check_hip(hip().stream_is_capturing(stream, &status), "hipStreamIsCapturing");
  }
  return status != 0;
}

void Queue::wait_for(void* other_stream) const {
  // A graph cannot wait for work outside it. Whoever replays it has waited for that.
  if (is_capturing() && !Queue{device, other_stream}.is_capturing()) return;
  void* event = nullptr;
  check_hip(hip().event_create(&event, runtime::kHipEventDisableTiming), "hipEventCreateWithFlags");
  const int not_recorded = hip().event_record(event, other_stream);
  const int not_awaited = not_recorded == 0 ? hip().stream_wait_event(stream, event, 0) : 0;
  hip().event_destroy(event);
  check_hip(not_recorded, "hipEventRecord");
  check_hip(not_awaited, "hipStreamWaitEvent");
}

void Queue::synchronize() const {
  const RelaxedCapture relaxed;  // Or it would spoil the capture of any other stream.
  check_hip(hip().stream_synchronize(stream), "hipStreamSynchronize");
}

void Queue::clear(void* memory, size_t bytes) const {
  if (bytes != 0) check_hip(hip().fill_async(memory, 0, bytes, stream), "hipMemsetAsync");
}

void Queue::copy(void* to, const void* from, size_t bytes, int direction) const {
  if (bytes == 0) return;
  check_hip(hip().copy_async(to, from, bytes, direction, stream), "hipMemcpyAsync");
  synchronize();
}

}  // namespace foldsmith::python
