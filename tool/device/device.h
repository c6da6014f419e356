#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tool/fatbin/fatbin.h"
#include "tool/simulator/hip/foldsmith_sim.h"
#include "tool/support/error.h"

namespace foldsmith {

struct HipLibrary;

/// One device of the real HIP runtime or of the simulator. A cheap handle, for any thread; all
/// members throw Error if HIP fails.
class Device {
 public:
  /// Replaces the simulator's devices, so every Library and Buffer of the old ones must be gone.
  /// A name is a target ID, with "@N" for a CU count other than a real part's.
  static std::vector<Device> simulate(std::span<const std::string> names);
  static Device simulate(const std::string& name);
  static bool can_simulate(const std::string& target);

  /// What the HIP that the loader would open finds; empty if there is no HIP. If that library is
  /// the simulator, they have the names of simulated devices.
  static std::vector<Device> gpus();

  /// As --device takes it: "0" or "sim:gfx942". Throws UsageError on any other form.
  static Device named(const std::string& name);

  /// The device of that name; without one, GPU 0; without that, the simulator on one of the file's
  /// targets, with a note on standard error.
  static Device choose(const std::optional<std::string>& name, const FatBinary& fatbin);

  /// supervise(), unless `name` asks for the simulator, whose faults are only errors.
  static void survive_faults(const std::optional<std::string>& name);

  const std::string& name() const { return name_; }                  ///< As named() takes it.
  const std::string& architecture() const { return architecture_; }  ///< HIP's gcnArchName.
  const std::string& product() const { return product_; }
  int compute_units() const { return compute_units_; }
  bool is_simulated() const;
  /// For foldsmith_open_options.
  const char* hip_library() const;
  std::string hip_version() const;  ///< Such as "6.3.42134".

  /// `attribute` is a hipDeviceAttribute_t.
  int attribute(int attribute) const;
  size_t free_bytes() const;
  /// Makes it the calling thread's device.
  void make_current() const;
  /// Waits for the device, and throws the fault of a kernel that had one.
  void synchronize() const;
  /// journalled(), for work that runs kernels and waits for them.
  std::string guard(const std::string& key, const std::function<std::string()>& work) const;
  /// The milliseconds between events before and after what `enqueue` puts on the default stream.
  /// On the simulator they are modelled.
  double time(const std::function<void()>& enqueue) const;

  /// Chooses the simulator's order of waves and workgroups. Does nothing on a GPU.
  void set_seed(uint64_t seed) const;
  /// The simulator's totals since they were last taken. Only if is_simulated().
  foldsmith_sim_stats take_stats() const;
  /// The simulator's account of this thread's last failure, or "".
  std::string take_fault() const;
  /// Throws the Error, or OutOfMemory, that stands for a hipError_t.
  [[noreturn]] static void fail(int status, const std::string& message);

 private:
  friend class Buffer;
  Device(const HipLibrary& hip, int index, std::string name);
  void check(int status, const char* call) const;

  const HipLibrary* hip_;
  int index_;
  std::string name_;
  std::string architecture_;
  std::string product_;
  int compute_units_ = 0;
};

/// Device memory, undefined at first. The simulator lets kernels touch exactly these bytes.
class Buffer {
 public:
  static constexpr std::byte kGarbage{0xfb};

  /// Starts `offset` bytes past a well aligned address. Its pointer is null if it is empty.
  Buffer(const Device& device, size_t bytes, size_t offset = 0);
  Buffer(Buffer&& other) noexcept;
  Buffer& operator=(Buffer&&) = delete;
  ~Buffer();

  std::byte* pointer() const { return bytes_ == 0 ? nullptr : allocation_ + offset_; }
  size_t size() const { return bytes_; }

  void write(size_t at, std::span<const std::byte> bytes) const;
  void read(size_t at, std::span<std::byte> bytes) const;
  void fill(uint8_t value) const;

  /// Fills it with garbage, which the simulator also knows to be undefined, and so the bytes around
  /// it.
  void soil() const;
  /// Each does a part of that.
  void soil(size_t at, size_t bytes) const;
  void soil_surroundings() const;
  /// On the simulator, workgroups that race on its bytes are then no fault.
  void allow_conflicts() const;
  /// Whether the bytes around it still hold the garbage.
  bool has_clean_surroundings() const;
  /// On the simulator, the offset of the first byte of a range that nothing has written since it
  /// was soiled.
  std::optional<size_t> first_unwritten(size_t at = 0, size_t bytes = SIZE_MAX) const;

 private:
  Device device_;
  std::byte* allocation_ = nullptr;
  size_t bytes_;
  size_t offset_;
};

}  // namespace foldsmith
