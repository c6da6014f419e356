#pragma once

#include <cstdint>
#include <vector>

#include "tool/ir/kernel.h"

namespace foldsmith {

/// A number times some of the kernel's dims. Extents and strides stay in this form, in which
/// equality can be decided.
struct Product {
  int64_t factor = 1;
  std::vector<int> dims;  ///< Sorted.

  bool operator==(const Product&) const = default;
};

Product product_of(const Size& size, const Kernel& kernel);
Product operator*(const Product& a, const Product& b);

/// Along the axis at this place in Operand::axes.
Product stride_at(const Operand& operand, size_t own, const Kernel& kernel);
/// Along an OperandAxis::axis; 0 if the operand lacks it.
Product stride_of(const Operand& operand, int axis, const Kernel& kernel);

}  // namespace foldsmith
