#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "tool/ir/signature.h"
#include "tool/tiling/dispatch.h"

namespace foldsmith {

/// All kernels, for one target.
struct TargetCode {
  std::string target;                ///< Target::id.
  std::string code_object;           ///< One linked ELF that defines every launch's symbol.
  std::vector<Dispatch> dispatches;  ///< One for each of FatBinary::kernels.
};

/// Raised with each field that older readers skip.
inline constexpr uint64_t kRevision = 1;

struct FatBinary {
  std::string name;
  std::vector<Signature> kernels;
  std::vector<TargetCode> targets;  ///< In any order; files store them in the canonical one.
  uint64_t revision = kRevision;    ///< Greater if a later release wrote fields that we skipped.
  uint32_t format = 0;              ///< Of the file that it was read from.
};

/// The file's bytes: an offload bundle with the code objects and a manifest. Throws Error if a
/// target is there twice, if two targets cannot share a bundle, or if the loader would refuse it.
std::string write_fatbin(const FatBinary& fatbin, bool compress = false);

/// Parses with the loader's reader. Throws Error, which starts with `origin`.
FatBinary parse_fatbin(std::string_view bytes, std::string_view origin);

FatBinary read_fatbin(const std::filesystem::path& path);

bool is_compressed_fatbin(std::string_view bytes);

/// Adds the targets of `part` to `whole`, which starts empty. A target that is in both must be
/// identical. Throws Error, which starts with `origin`, unless the name and kernels are the same.
void merge_fatbin(FatBinary& whole, FatBinary part, std::string_view origin);

/// The canonical order of target IDs: gfx9xx, then gfx10 and later, then the generic targets.
bool target_precedes(std::string_view a, std::string_view b);

/// Throws Error if a bundle cannot hold all of these target IDs: for one processor, all must set
/// the same features.
void check_targets_can_share_a_bundle(const std::vector<std::string>& targets);

/// The index of the target that the loader picks for a device's gcnArchName, or -1.
int choose_target(const FatBinary& fatbin, const std::string& device);

/// What foldsmith_library_interface_id() returns for this fat binary.
uint64_t interface_id(const FatBinary& fatbin);

}  // namespace foldsmith
