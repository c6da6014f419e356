#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tool/compile/device_header.h"
#include "tool/target/target.h"

// Compiles in the calling process, one action at a time however many threads call. Every function
// throws Error, with the compiler's log.

namespace foldsmith {

struct CompileOptions {
  std::span<const DeviceHeader> headers;  ///< What the source may #include.
  bool device_libraries = false;          ///< Link __ocml_* and __ockl_*.
  std::vector<std::string> flags;         ///< These follow compile_flags(), so they win.
};

/// The flags that all device code is compiled with.
std::vector<std::string> compile_flags(const Target& target);

/// Freestanding HIP to a relocatable object.
std::string compile_object(std::string_view source, const Target& target,
                           const CompileOptions& options = {});

// The same in two steps. The first takes three quarters of the time, and serves a whole family.

/// The first processor of the target's family, whose instructions the rest all have; for a source
/// that uses the target's fp8 conversions, one that has those. It does not depend on which other
/// targets are built, and so neither does the code. It is never generic, as LLVM 19 has no device
/// libraries for those.
Target ancestor_of(const Target& target, bool needs_fp8_conversions = false);

/// Freestanding HIP to optimised LLVM IR, good for all targets that have this ancestor. The source
/// sees the ancestor's macros and builtins.
std::string optimise(std::string_view source, const Target& ancestor,
                     const CompileOptions& options = {});

/// The result of optimise() to assembly, as LLVM writes it.
std::string generate_assembly(std::string_view ir, const Target& target);

/// The result of optimise() to a relocatable object, with any waits that LLVM left out.
std::string generate_object(std::string_view ir, const Target& target);

/// Relocatable objects to one code object, which has a metadata note for each of them.
std::string link_objects(std::span<const std::string> objects, const Target& target);

/// Freestanding HIP to a linked code object.
std::string compile_hip(std::string_view source, const Target& target,
                        const CompileOptions& options = {});

/// AMDGPU assembly to a linked code object.
std::string assemble(std::string_view source, const Target& target);

/// comgr's version, such as "2.8".
std::string compiler_version();

/// Every processor that comgr knows, such as "gfx90a" and "gfx11-generic".
std::vector<std::string> compiler_processors();

}  // namespace foldsmith
