#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tool/arrays/npy.h"
#include "tool/arrays/problem.h"

namespace foldsmith {

/// The dims that logical arrays, one for each input, imply, with those in `given`. A named stride
/// that is not given is dense. An array may leave out, or have as 1, an axis whose stride is 0, and
/// may have as 1 an axis that its input lacks. Throws Error, which names what does not fit.
Dims dims_of_arrays(const Kernel& kernel, const std::vector<std::optional<Array>>& arrays,
                    const std::map<std::string, int64_t>& given);

/// Lays the arrays out as the kernel wants them. Throws Error if its strides cannot hold them.
Problem problem_of_arrays(const Kernel& kernel, std::vector<std::optional<Array>> arrays,
                          const Dims& dims, std::vector<Number> scalars);

/// An output's elements, in row order, as the array that NumPy would hold them in.
Array array_of_output(DType type, const Placement& placement, const Bytes& values);

/// Converts each element by represent().
Array convert(Array array, DType to);

}  // namespace foldsmith
