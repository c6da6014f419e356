#pragma once

#include <string>
#include <vector>

#include "tool/tiling/function.h"

namespace foldsmith {

/// An integer type of device code.
struct IntegerType {
  bool is_64_bit;
  bool is_signed = false;
};
inline constexpr IntegerType kU32{.is_64_bit = false};
inline constexpr IntegerType kI64{.is_64_bit = true, .is_signed = true};

/// "u32", "u64" or "i64".
std::string_view spelling_of(IntegerType type);

/// A value that the loader computes for each launch.
struct LaunchValue {
  std::string name;
  IntegerType type;
  Formula formula;
  bool is_pass = false;  ///< If so, PlannedLaunch::pass replaces the formula.
};

struct GeometrySource {
  std::string text;
  /// Initialises the struct from parameters named as `values`, and from `workspace` if it is used.
  std::string initializer;
  std::vector<LaunchValue> values;
  bool uses_workspace = false;
};

/// The struct `name`, with the parts of templates/rows/parts.h. What the spec fixes becomes a
/// constant, and the rest a member.
GeometrySource write_geometry(const std::string& name, const Function& function);

}  // namespace foldsmith
