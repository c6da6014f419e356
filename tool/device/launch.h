#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/include/foldsmith/foldsmith.h"
#include "tool/arrays/problem.h"
#include "tool/device/device.h"

namespace foldsmith {

/// A fat binary, opened by the real loader for one device. All members throw Error.
class Library {
 public:
  Library(const Device& device, std::string_view fatbin_bytes);

  const Device& device() const { return device_; }
  /// The target whose code the loader chose.
  const std::string& target() const { return target_; }
  const foldsmith_kernel* find(const std::string& kernel) const;
  size_t workspace_bytes(const foldsmith_kernel* kernel, const Dims& dims) const;
  /// Queues a launch on the default stream of the current device, which must be this one.
  void launch(const foldsmith_kernel* kernel, const foldsmith_arguments& arguments) const;

 private:
  void check(foldsmith_status status) const;

  Device device_;
  std::shared_ptr<foldsmith_library> library_;
  std::string target_;
};

/// The outputs that are given the pointer of the input that they may alias.
using InPlace = std::set<size_t>;

/// The fewest calls in which each output that may be in place is so once. Outputs that name the
/// same input take turns.
std::vector<InPlace> ways_in_place(const Kernel& kernel);

/// A problem's buffers on a device. Outputs and workspace start out as garbage.
class Call {
 public:
  /// With a seed, each buffer starts at a random multiple of the alignment that it needs, and the
  /// simulator's order of waves follows the seed too. The library and the problem must outlive the
  /// call.
  Call(const Library& library, const Problem& problem, std::optional<uint64_t> seed = std::nullopt,
       InPlace in_place = {});

  /// Queues the kernel, and does not wait for it.
  void launch() const;
  /// Waits, then reads the stored outputs, each in row order. Throws Error if the kernel faulted,
  /// left part of an output unwritten, or wrote beside one or between its elements.
  std::vector<Bytes> outputs() const;

 private:
  /// The input whose buffer an output is written to.
  std::optional<size_t> overwritten_input(size_t output) const;
  Bytes read_output(size_t output) const;

  const Library* library_;
  const Problem* problem_;
  const foldsmith_kernel* kernel_;
  InPlace in_place_;
  std::vector<Number> scalars_;  ///< Each as it is stored, in the low bytes.
  std::vector<Buffer> inputs_;
  std::vector<Buffer> outputs_;  ///< Then the workspace. One that is written in place is empty.
  std::vector<const void*> input_pointers_;
  std::vector<void*> output_pointers_;
  std::vector<const void*> scalar_pointers_;
};

/// The outputs of one Call.
std::vector<Bytes> run(const Library& library, const Problem& problem,
                       std::optional<uint64_t> seed = std::nullopt, const InPlace& in_place = {});

}  // namespace foldsmith
