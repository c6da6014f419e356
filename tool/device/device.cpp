#include "tool/device/device.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <utility>

#include "tool/device/hip_library.h"
#include "tool/device/supervisor.h"
#include "tool/support/error.h"
#include "tool/target/products.h"
#include "tool/target/target.h"

namespace foldsmith {

namespace {

constexpr std::string_view kSimulatorPrefix = "sim:";

constexpr size_t kGuardBytes = 64;

/// The name under which the simulator would make the same device.
std::string simulated_name(const Device& device) {
  std::string name = std::string(kSimulatorPrefix) + device.architecture();
  const std::optional<Target> target = parse_target(device.architecture());
  if (target && target->typical_units == device.compute_units()) return name;
  return fmt::format("{}@{}", name, device.compute_units());
}

// Throws unless the call, which names a function of `device`'s library, succeeds.
#define FOLDSMITH_HIP(device, name, ...) \
  (device).check((device).hip_->name(__VA_ARGS__), HipLibrary::Names::name)

}  // namespace

Device::Device(const HipLibrary& hip, int index, std::string name)
    : hip_(&hip), index_(index), name_(std::move(name)) {
  alignas(16) std::array<char, runtime::kPropertyBufferBytes> properties{};
  check(hip.get_device_properties(properties.data(), index), "hipGetDeviceProperties");
  product_ = properties.data();  // Both layouts start with it.
  architecture_ = &properties[hip.layout.arch_name];
  std::memcpy(&compute_units_, &properties[hip.layout.compute_units], sizeof compute_units_);
}

std::vector<Device> Device::simulate(std::span<const std::string> names) {
  const HipLibrary& hip = HipLibrary::simulator();
  if (hip.foldsmith_sim_configure(fmt::to_string(fmt::join(names, ",")).c_str()) != 0) {
    throw Error(hip.foldsmith_sim_take_fault());
  }
  std::vector<Device> devices;
  for (const std::string& name : names) {
    devices.push_back(
        Device(hip, static_cast<int>(devices.size()), std::string(kSimulatorPrefix) + name));
  }
  return devices;
}

Device Device::simulate(const std::string& name) { return simulate({&name, 1}).front(); }

bool Device::can_simulate(const std::string& target) {
  return HipLibrary::simulator().foldsmith_sim_supports(target.c_str()) != 0;
}

std::vector<Device> Device::gpus() {
  try {
    HipLibrary::of_user();
  } catch (const Error&) {
    // Without HIP there is no GPU, but a library that the user named must open.
    const char* named = secure_getenv("FOLDSMITH_HIP_LIBRARY");
    if (named != nullptr && *named != '\0') throw;
    return {};
  }
  const HipLibrary& hip = HipLibrary::of_user();
  int count = 0;
  if (hip.get_device_count(&count) != 0) return {};
  std::vector<Device> devices;
  devices.reserve(count);
  for (int index = 0; index < count; ++index) {
    devices.push_back(Device(hip, index, std::to_string(index)));
    if (hip.is_simulator()) devices.back().name_ = simulated_name(devices.back());
  }
  return devices;
}

Device Device::named(const std::string& name) {
  if (const std::string hint = product_hint(name.substr(0, name.find('@')));
      name.starts_with(kSimulatorPrefix) && !hint.empty()) {
    throw Error(fmt::format("'{}' names no target{}", name, hint));
  }
  if (name.starts_with(kSimulatorPrefix) && name != kSimulatorPrefix &&
      name.find_first_of(",; ") == std::string::npos) {
    return simulate(name.substr(kSimulatorPrefix.size()));
  }
  size_t index = 0;
  const char* end = name.data() + name.size();
  if (const auto parsed = std::from_chars(name.data(), end, index);
      parsed.ec != std::errc() || parsed.ptr != end) {
    throw UsageError(
        fmt::format("--device takes a GPU's number, such as 0, or one simulated target, such as "
                    "sim:gfx942; not '{}'",
                    name));
  }
  const std::vector<Device> devices = gpus();
  if (index < devices.size()) return devices[index];
  std::string reason;
  try {
    reason = fmt::format("{} finds {}", HipLibrary::of_user().path(), devices.size());
  } catch (const Error& error) {
    reason = error.what();
  }
  throw Error(
      fmt::format("there is no GPU {}: {}; --device sim:TARGET simulates one", index, reason));
}

void Device::survive_faults(const std::optional<std::string>& name) {
  if (!name || !name->starts_with("sim")) supervise();
}

Device Device::choose(const std::optional<std::string>& name, const FatBinary& fatbin) {
  if (name) return named(*name);
  if (const std::vector<Device> devices = gpus(); !devices.empty()) return devices.front();
  for (const TargetCode& code : fatbin.targets) {
    if (!can_simulate(code.target)) continue;
    fmt::print(stderr, "foldsmith: no GPU found, so simulating {}\n", code.target);
    return simulate(code.target);
  }
  throw Error("no GPU found, and the simulator runs none of the file's targets");
}

bool Device::is_simulated() const { return hip_->is_simulator(); }

const char* Device::hip_library() const { return hip_->path(); }

std::string Device::hip_version() const {
  int version = 0;
  FOLDSMITH_HIP(*this, runtime_get_version, &version);
  return fmt::format("{}.{}.{}", version / 10'000'000, version / 100'000 % 100, version % 100'000);
}

void Device::check(int status, const char* call) const {
  if (status == 0) return;
  const std::string fault = take_fault();
  fail(status, fmt::format("{} failed with {}{}{}", call, hip_->get_error_name(status),
                           fault.empty() ? "" : ": ", fault));
}

void Device::fail(int status, const std::string& message) {
  if (status == runtime::kHipErrorOutOfMemory) throw OutOfMemory(message);
  throw Error(message);
}

int Device::attribute(int attribute) const {
  int value = 0;
  FOLDSMITH_HIP(*this, device_get_attribute, &value, attribute, index_);
  return value;
}

size_t Device::free_bytes() const {
  size_t available = 0;
  size_t total = 0;
  make_current();
  FOLDSMITH_HIP(*this, mem_get_info, &available, &total);
  return available;
}

void Device::make_current() const { FOLDSMITH_HIP(*this, set_device, index_); }

void Device::synchronize() const {
  make_current();
  FOLDSMITH_HIP(*this, device_synchronize);
}

std::string Device::guard(const std::string& key, const std::function<std::string()>& work) const {
  if (is_simulated()) return work();
  try {
    return journalled(key, work);
  } catch (const Error&) {
    // A runtime that survives a fault fails every later call of the process.
    if (hip_->device_synchronize() != 0) restart_if_supervised();
    throw;
  }
}

double Device::time(const std::function<void()>& enqueue) const {
  make_current();
  const auto make_event = [this] {
    void* event = nullptr;
    FOLDSMITH_HIP(*this, event_create, &event, 0);
    return std::shared_ptr<void>(event, [this](void* made) { hip_->event_destroy(made); });
  };
  const std::shared_ptr<void> start = make_event();
  const std::shared_ptr<void> stop = make_event();
  void* const default_stream = nullptr;
  FOLDSMITH_HIP(*this, event_record, start.get(), default_stream);
  enqueue();
  FOLDSMITH_HIP(*this, event_record, stop.get(), default_stream);
  FOLDSMITH_HIP(*this, event_synchronize, stop.get());
  float milliseconds = 0;
  FOLDSMITH_HIP(*this, event_elapsed_time, &milliseconds, start.get(), stop.get());
  return milliseconds;
}

void Device::set_seed(uint64_t seed) const {
  if (is_simulated()) FOLDSMITH_HIP(*this, foldsmith_sim_set_seed, index_, seed);
}

foldsmith_sim_stats Device::take_stats() const {
  foldsmith_sim_stats stats{};
  FOLDSMITH_HIP(*this, foldsmith_sim_get_stats, index_, &stats, sizeof stats);
  FOLDSMITH_HIP(*this, foldsmith_sim_reset_stats, index_);
  return stats;
}

std::string Device::take_fault() const {
  return is_simulated() ? hip_->foldsmith_sim_take_fault() : "";
}

Buffer::Buffer(const Device& device, size_t bytes, size_t offset)
    : device_(device), bytes_(bytes), offset_(offset) {
  if (bytes == 0) return;
  device_.make_current();
  FOLDSMITH_HIP(device_, allocate, reinterpret_cast<void**>(&allocation_),
                offset + bytes + kGuardBytes);
  if (device_.is_simulated()) FOLDSMITH_HIP(device_, foldsmith_sim_set_bounds, pointer(), bytes);
}

Buffer::Buffer(Buffer&& other) noexcept
    : device_(std::move(other.device_)),
      allocation_(std::exchange(other.allocation_, nullptr)),
      bytes_(other.bytes_),
      offset_(other.offset_) {}

Buffer::~Buffer() {
  if (allocation_ != nullptr) device_.hip_->free(allocation_);
}

void Buffer::write(size_t at, std::span<const std::byte> bytes) const {
  if (bytes.empty()) return;
  FOLDSMITH_HIP(device_, copy, pointer() + at, bytes.data(), bytes.size(),
                runtime::kHipHostToDevice);
}

void Buffer::read(size_t at, std::span<std::byte> bytes) const {
  if (bytes.empty()) return;
  FOLDSMITH_HIP(device_, copy, bytes.data(), pointer() + at, bytes.size(),
                runtime::kHipDeviceToHost);
}

void Buffer::fill(uint8_t value) const {
  if (bytes_ > 0) FOLDSMITH_HIP(device_, fill, pointer(), int{value}, bytes_);
}

void Buffer::soil() const {
  soil(0, bytes_);
  soil_surroundings();
}

void Buffer::soil(size_t at, size_t bytes) const {
  if (bytes == 0) return;
  FOLDSMITH_HIP(device_, fill, pointer() + at, std::to_integer<int>(kGarbage), bytes);
  if (device_.is_simulated())
    FOLDSMITH_HIP(device_, foldsmith_sim_mark_undefined, pointer() + at, bytes);
}

void Buffer::soil_surroundings() const {
  if (bytes_ == 0) return;
  const int garbage = std::to_integer<int>(kGarbage);
  if (offset_ > 0) FOLDSMITH_HIP(device_, fill, allocation_, garbage, offset_);
  FOLDSMITH_HIP(device_, fill, pointer() + bytes_, garbage, kGuardBytes);
}

void Buffer::allow_conflicts() const {
  if (bytes_ == 0 || !device_.is_simulated()) return;
  FOLDSMITH_HIP(device_, foldsmith_sim_allow_conflicts, pointer());
}

bool Buffer::has_clean_surroundings() const {
  if (bytes_ == 0) return true;
  std::vector<std::byte> around(kGuardBytes + offset_);
  read(bytes_, std::span(around).first(kGuardBytes));
  if (offset_ > 0)
    FOLDSMITH_HIP(device_, copy, &around[kGuardBytes], allocation_, offset_,
                  runtime::kHipDeviceToHost);
  return std::ranges::count(around, kGarbage) == std::ssize(around);
}

std::optional<size_t> Buffer::first_unwritten(size_t at, size_t bytes) const {
  bytes = std::min(bytes, bytes_ - at);
  size_t first = bytes;
  if (bytes > 0 && device_.is_simulated()) {
    FOLDSMITH_HIP(device_, foldsmith_sim_first_unwritten, pointer() + at, bytes, &first);
  }
  return first < bytes ? std::optional(at + first) : std::nullopt;
}

}  // namespace foldsmith
