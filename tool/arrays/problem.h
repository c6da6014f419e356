#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tool/arrays/number.h"
#include "tool/arrays/placement.h"
#include "tool/ir/kernel.h"

namespace foldsmith {

/// A value for each of Kernel::dims.
using Dims = std::vector<int64_t>;

/// A kernel's sizes at some dims. Products that overflow are INT64_MAX.
struct Sizes {
  Sizes(const Kernel& kernel, Dims values);

  Dims dims;
  std::vector<int64_t> extents;  ///< Of Kernel::shape.
  int64_t rows = 1;              ///< The product of the kept extents.
  int64_t count = 1;             ///< That of the reduced ones: the length of a row.
  int64_t elements = 0;
  std::vector<Placement> inputs;
  std::vector<Placement> outputs;
};

/// The value within the dim's bounds that is nearest to `value`, going up if there is a choice.
int64_t nearest_allowed(const Dim& dim, int64_t value);

/// Gives each stride without a value the least one at which no elements overlap, plus `padding`.
/// Every extent must have a value.
Dims complete_strides(const Kernel& kernel, std::vector<std::optional<int64_t>> dims,
                      int64_t padding = 0);

/// Orders values that are given by name. Throws UsageError on a name that is no dim.
std::vector<std::optional<int64_t>> dims_by_name(const Kernel& kernel,
                                                 const std::map<std::string, int64_t>& values);

/// "rows=3, d=40".
std::string describe(const Kernel& kernel, const Dims& dims);

/// An input that has its default throughout. Call passes a null pointer for such a one.
Bytes default_values(const Operand& input, const Placement& placement);

/// The value of Operand::default_bits or Scalar::default_bits.
Number default_value(DType type, uint64_t bits);

/// One call of a kernel, with all that it reads. The kernel must outlive it.
struct Problem {
  /// `values` has an array for each input, in row order. Where strides put several
  /// elements at one address, they all take the value of one of them.
  Problem(const Kernel& called, Sizes given_sizes, std::vector<Bytes> values,
          std::vector<Number> scalar_values);

  const Kernel* kernel;
  Sizes sizes;
  std::vector<Bytes> inputs;
  std::vector<Number> scalars;
  std::vector<Image> images;
  std::byte untouched{};  ///< What each byte of an output with `at` holds before the call.
};

}  // namespace foldsmith
