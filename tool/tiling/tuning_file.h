#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tool/ir/kernel.h"
#include "tool/target/target.h"
#include "tool/tiling/knobs.h"

namespace foldsmith {

struct TuningEntry {
  Knobs knobs;
  bool modelled = false;  ///< It was chosen by the simulator's clock, not by a measurement.
  std::string note;       ///< For people: where and on what sizes it was found.

  bool operator==(const TuningEntry&) const = default;
};

/// What `foldsmith tune` writes and `foldsmith build --tuning` reads.
struct Tuning {
  /// By kernel name and canonical target ID.
  std::map<std::pair<std::string, std::string>, TuningEntry> entries;

  /// From the entry for this target ID, or else for its processor. All unset if there is neither.
  Knobs knobs_for(const Kernel& kernel, const Target& target) const;
  /// What someone who builds this spec should know about the entries.
  std::vector<std::string> warnings(const Spec& spec) const;
};

/// `path` names the text in messages. Throws SourceError with all of its errors.
Tuning parse_tuning(std::string_view text, const std::filesystem::path& path);

Tuning read_tuning(const std::filesystem::path& path);

/// The inverse of parse_tuning().
std::string format_tuning(const Tuning& tuning);

/// The knobs that are set, as "KEY = VALUE" with the file's keys.
std::vector<std::string> describe_knobs(const Knobs& knobs);

}  // namespace foldsmith
