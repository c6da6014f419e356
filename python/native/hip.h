#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "runtime/whole_hip.h"

namespace foldsmith::python {

/// The process's HIP runtime. Unless use_hip() named one, the first call finds it as the loader
/// would. Throws Failure.
const runtime::WholeHip& hip();

/// Throws Failure if another runtime has given the package a device already.
void use_hip(const char* path);

/// Tells the simulator that workgroups may write the same bytes of this memory. A GPU needs no
/// telling.
void allow_conflicts(void* memory);

/// Each device's target ID.
std::vector<std::string> device_targets();

/// Throws Failure unless `error` is 0.
void check_hip(int error, const char* call);

int current_device();

/// Makes a device current for a while.
class DeviceScope {
 public:
  explicit DeviceScope(int device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  int previous_;
  int device_;
};

/// Lets this thread allocate and free memory while a stream is being captured.
class RelaxedCapture {
 public:
  RelaxedCapture() { hip().exchange_capture_mode(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { hip().exchange_capture_mode(&mode_); }

 private:
  int mode_ = runtime::kHipCaptureModeRelaxed;
};

/// Makes the host wait for all streams of the current device, and spoils no capture.
void wait_for_device();

/// Where work goes. Its functions need its device to be current.
struct Queue {
  int device = 0;
  void* stream = nullptr;

  bool is_capturing() const;
  /// Makes later work wait for what another stream of the device has been given so far.
  void wait_for(void* other_stream) const;
  void synchronize() const;
  /// Zeroes in the stream's order.
  void clear(void* memory, size_t bytes) const;
  /// Copies in the stream's order, and waits for that.
  void copy(void* to, const void* from, size_t bytes, int direction) const;
};

}  // namespace foldsmith::python
