#pragma once

#include <stddef.h>
#include <stdint.h>

// The constants of the fat binary format, which docs/format.md describes.

namespace foldsmith::runtime {

constexpr char kBundleMagic[] = "__CLANG_OFFLOAD_BUNDLE__";
constexpr char kCompressedMagic[] = "CCOB";
constexpr uint16_t kZstdMethod = 1;
constexpr char kCodeEntryPrefix[] = "hipv4-amdgcn-amd-amdhsa--";
constexpr char kManifestEntry[] = "manifest";
constexpr char kManifestMagic[] = "FOLDSMTH";
/// The magic, the 32-bit format version and the 64-bit checksum of the rest.
constexpr size_t kManifestHeaderBytes = 20;

constexpr size_t kMaxFileBytes = size_t{1} << 30;  ///< Also after decompression.
constexpr size_t kMaxTargets = 256;
constexpr size_t kMaxKernels = 65536;
constexpr size_t kMaxParameters = 64;  ///< Each of inputs, outputs, scalars, dims and axes.
constexpr size_t kMaxVariants = 256;   ///< Of a phase; and requirements.
constexpr size_t kMaxPhases = 64;
constexpr size_t kMaxLaunches = 20;  ///< Of a variant.
constexpr size_t kMaxArgumentBytes = 2048;
/// For the launches of all phases together. It bounds the stack that a call takes.
constexpr size_t kMaxDecisionBytes = 42 << 10;

/// Indexed by foldsmith_dtype.
constexpr uint8_t kElementBytes[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 1, 1, 1, 1, 1, 1, 1, 1};

// Fat binaries store the numbers of these kinds: add to the end, never renumber.

/// What a kernel argument holds, given its `index`.
enum class ArgumentKind : uint8_t {
  kInput,      ///< The pointer for input `index`.
  kOutput,     ///< The pointer for stored output `index`.
  kWorkspace,  ///< The workspace pointer; null if the call needs none.
  kScalar,     ///< Scalar `index`, at its own size.
  kValue32,    ///< The low half of node `index`.
  kValue64,    ///< Node `index`.
};
constexpr size_t kArgumentKindCount = static_cast<size_t>(ArgumentKind::kValue64) + 1;

/// Why a launch is refused.
enum class RequirementKind : uint8_t {
  kNoOverflow,  ///< The extents or strides describe more than can be addressed.
  kNotEmpty,    ///< An op has too few elements, as min and max do with none.
  kNoOverlap,   ///< The strides make elements of an output overlap.
};
constexpr size_t kRequirementKindCount = static_cast<size_t>(RequirementKind::kNoOverlap) + 1;

}  // namespace foldsmith::runtime
