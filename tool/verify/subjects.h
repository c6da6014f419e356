#pragma once

#include <cstddef>
#include <deque>
#include <exception>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "tool/verify/verifier.h"

namespace foldsmith::verify {

/// A target of the file, and the facts of the device that it is checked on.
struct Subject {
  const TargetCode* code;
  int compute_units = 0;  ///< 0 if it cannot be run.
  size_t free_bytes = 0;
};

/// A device with a subject's code, which one thread uses at a time.
struct Station {
  std::mutex mutex;
  std::optional<Library> library;
  std::exception_ptr error;  ///< Why the library did not load.
};

/// The targets that the options ask for, and the devices to run them on.
class Subjects {
 public:
  /// As many as the simulator has at once.
  static constexpr size_t kMaxDevices = 64;

  /// `fatbin` is `bytes`, parsed, and both must outlive it. Throws Error if the file lacks a
  /// target.
  Subjects(std::string_view bytes, const FatBinary& fatbin, const VerifyOptions& options);

  const std::vector<Subject>& all() const { return subjects_; }
  /// The one that the options name. Without one, each subject has a simulated device of its own.
  const std::optional<Device>& device() const { return device_; }
  bool are_simulated() const { return !device_ || device_->is_simulated(); }
  /// Whether a case may ask for another CU count than its subject's.
  bool may_change_units() const;

  /// Opens these subjects, each on enough devices for the threads, with this CU count or, for 0,
  /// their own. Stations that were opened earlier must be gone.
  std::map<size_t, std::deque<Station>> open(const std::set<size_t>& subjects, int units,
                                             int threads) const;

 private:
  void choose_for_device(const VerifyOptions& options);
  FatBinary only(std::span<const Subject> subjects) const;
  void load(Station& station, const Device& device, const Subject& subject) const;

  std::string_view bytes_;
  const FatBinary& fatbin_;
  std::optional<Device> device_;
  std::vector<Subject> subjects_;
};

}  // namespace foldsmith::verify
