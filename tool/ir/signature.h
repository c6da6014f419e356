#pragma once

#include <string>
#include <vector>

#include "tool/ir/kernel.h"

namespace foldsmith {

/// An input or an output, as its caller sees it.
struct Parameter {
  /// `size`, plus `extra`.
  struct Extent {
    Size size;
    int64_t extra = 0;

    bool operator==(const Extent&) const = default;
  };

  std::string name;
  DType dtype = DType::kF32;
  std::vector<Extent> shape;
  std::vector<Size> strides;  ///< These three are as in Operand.
  std::vector<int> layout;
  int may_alias = -1;
  std::optional<uint64_t> default_bits;

  bool operator==(const Parameter&) const = default;
};

/// What a caller must know of a kernel. It is the same on every target.
struct Signature {
  std::string name;
  std::string definition;  ///< Kernel::definition; parse_definition() gives the whole Kernel.
  std::vector<Parameter> inputs;
  std::vector<Parameter> outputs;
  std::vector<Dim> dims;
  std::vector<Scalar> scalars;
  std::vector<Size> shape;
  std::vector<int> axes;  ///< The reduced axes, ascending.
  /// Kernel::format. At 1, a file stores no shapes or placements, and its reader works them out.
  int format = 1;

  bool operator==(const Signature&) const = default;
};

Signature signature_of(const Kernel& kernel);

/// Such as "4096", "batch" or "graphs + 1".
std::string describe_extent(const Signature& signature, const Parameter::Extent& extent);

/// Such as "[batch, 128256]".
std::string describe_shape(const Signature& signature, const Parameter& array);

/// Such as "strides [pitch, 1]" or "layout [0, 1]"; empty if the array is row-major.
std::string describe_placement(const Signature& signature, const Parameter& array);

}  // namespace foldsmith
