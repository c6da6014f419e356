#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "tool/support/descriptor.h"

namespace foldsmith {

/// Compiler results on disk, by the digest() of everything that went into them. Any number of
/// processes may share a folder. Trouble with the folder never fails a build.
class Cache {
 public:
  static constexpr uint64_t kDefaultMaxBytes = uint64_t{1} << 30;

  /// A cache that holds nothing.
  Cache() = default;
  /// An empty path also gives a cache that holds nothing.
  explicit Cache(const std::filesystem::path& folder, uint64_t max_bytes = kDefaultMaxBytes);

  /// $FOLDSMITH_CACHE_DIR, $XDG_CACHE_HOME/foldsmith or ~/.cache/foldsmith; empty if none is set.
  static std::filesystem::path default_folder();

  /// Nothing if the entry is absent or damaged.
  std::optional<std::string> find(const std::string& key) const;

  /// Evicts the entries that were used longest ago if the cache outgrows its bound.
  void store(const std::string& key, std::string_view value);

  /// Waits until no other process has reserved this key, so that builds which start together
  /// compile once. It only saves work. The reservation ends with the result, or with the process.
  Descriptor reserve(const std::string& key, const std::function<void()>& before_waiting) const;

  /// Why store() has stopped storing; empty while it works.
  const std::string& failure() const { return failure_; }

 private:
  std::filesystem::path path_of(const std::string& key) const;
  void account_for(uint64_t bytes) const;
  uint64_t evict() const;

  std::filesystem::path folder_;
  uint64_t max_blocks_ = 0;
  std::string failure_;
};

}  // namespace foldsmith
