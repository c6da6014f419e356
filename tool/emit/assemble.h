#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tool/emit/geometry.h"
#include "tool/tiling/passes.h"
#include "tool/tiling/plan.h"

namespace foldsmith {

/// A GPU function is one call: kernel_template(computation, geometry).
struct FunctionSource {
  GpuFunction function;
  std::string kernel_template;
  /// A struct whose members are, in order: the inputs' pointers, the outputs', the scalars, and
  /// FamilySource::sizes.
  std::string computation;
  GeometrySource geometry;
  bool is_repeat = false;  ///< An earlier one has the same code, and is launched with other values.
};

/// What a family makes of one kernel for one target.
struct FamilySource {
  Plan plan;
  PassResults passes;
  std::string strategy;     ///< For people.
  std::string_view header;  ///< The file of templates/ to include.
  std::string definitions;  ///< Of the computations.
  bool needs_device_libraries = false;
  bool needs_fp8_conversions = false;
  std::vector<LaunchValue> sizes;
  std::vector<FunctionSource> functions;
};

/// One kernel, planned and written out for one target.
struct GeneratedKernel {
  /// Freestanding HIP that defines every symbol in `dispatch`, and no other external one. Symbols
  /// are unique among the kernels of a spec. It includes device_headers() by name.
  std::string source;
  bool needs_device_libraries = false;  ///< It calls __ocml_* functions.
  bool needs_fp8_conversions = false;   ///< It calls the builtins behind Target::fp8.
  Dispatch dispatch;
  FamilySource
      parts;  ///< What the above were made from, with the specials' variants and functions.
};

/// What a family makes of the kernel with some of its dims fixed.
struct SpecialSource {
  std::string name;  ///< An identifier, which starts the names of its variants and functions.
  Formula guard;     ///< Whether the dims have those values.
  FamilySource parts;
};

/// The variants of `specials` come first. A function that no variant launches is left out.
GeneratedKernel assemble_kernel(const Kernel& kernel, const Target& target, FamilySource parts,
                                std::vector<SpecialSource> specials = {});

}  // namespace foldsmith
