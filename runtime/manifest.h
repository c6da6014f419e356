#pragma once

#include "runtime/format.h"
#include "runtime/formula.h"
#include "runtime/memory.h"
#include "runtime/status.h"

// A fat binary as the loader sees it. Every index in these structures has been checked, so their
// users check none. Strings and bytes point into the plain bundle.

namespace foldsmith::runtime {

struct Argument {
  ArgumentKind kind;
  uint8_t bytes;
  uint16_t index;
  uint16_t offset;  ///< In the launch's argument buffer.
};

struct Launch {
  const char* symbol;
  uint16_t grid[3];
  uint32_t block[3];
  Span<Argument> from_caller;    ///< Pointers and scalars.
  Span<Argument> from_formulas;  ///< Values that follow from the dims.
  size_t argument_words;         ///< The buffer's size, in units of 8 bytes.
  void* function;                ///< The hipFunction_t, once the code is on a device.
};

struct Variant {
  const char* name;
  uint16_t condition;
  uint16_t workspace_bytes;
  uint16_t phase;
  Span<Launch> launches;
};

struct Requirement {
  RequirementKind kind;
  uint16_t condition;
  const char* message;
};

/// A decision is an array of words. The first is the workspace size. Each phase then has its
/// variant's index, and for each of that variant's launches the grid and the argument buffer, in
/// which the caller's arguments are still 0.
constexpr size_t kDecisionWorkspace = 0;
constexpr size_t kDecisionPhases = 1;
constexpr size_t kGridWords = 3;

struct Dispatch {
  Span<FormulaNode> nodes;
  Span<Requirement> requirements;
  Span<Variant> variants;  ///< Sorted by phase.
  size_t phases;
  size_t decision_words;  ///< Enough for any of its decisions.
};

struct TargetEntry {
  const char* id;
  const char* members;  ///< The processors that a generic target covers, separated by spaces.
  Bytes code;
  Bytes dispatches;  ///< Left encoded until a device needs them.
};

struct Manifest {
  uint32_t format;
  uint64_t revision;
  uint64_t interface_id;
  const char* name;
  Span<foldsmith_signature> kernels;
  Span<TargetEntry> targets;
};

/// Reads a fat binary and verifies all of its checksums. The result points into `arena` and,
/// unless the file is compressed, into `file`.
Status read_manifest(Bytes file, Arena& arena, Manifest& out_manifest);

/// Decodes one Dispatch for each of the manifest's kernels.
Status read_dispatches(const Manifest& manifest, const TargetEntry& target, Arena& arena,
                       Span<Dispatch>& out_dispatches);

}  // namespace foldsmith::runtime
