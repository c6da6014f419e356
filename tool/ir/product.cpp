#include "tool/ir/product.h"

#include <algorithm>
#include <utility>

#include "runtime/formula.h"

namespace foldsmith {

Product product_of(const Size& size, const Kernel& kernel) {
  if (!size.is_named()) return {size.fixed};
  const Dim& dim = kernel.dims[size.dim];
  return dim.min == dim.max ? Product{dim.min} : Product{1, {size.dim}};
}

Product operator*(const Product& a, const Product& b) {
  Product result{runtime::apply(runtime::FormulaOp::kMultiply, a.factor, b.factor, 0)};
  if (result.factor != 0) std::ranges::merge(a.dims, b.dims, std::back_inserter(result.dims));
  return result;
}

Product stride_of(const Operand& operand, int axis, const Kernel& kernel) {
  const auto own = std::ranges::find(operand.axes, axis, &OperandAxis::axis) - operand.axes.begin();
  return own == std::ssize(operand.axes) ? Product{0} : stride_at(operand, own, kernel);
}

Product stride_at(const Operand& operand, size_t own, const Kernel& kernel) {
  if (!operand.strides.empty()) return product_of(operand.strides[own], kernel);
  Product dense;
  for (const int inner : operand.layout) {
    if (std::cmp_equal(inner, own)) break;
    dense = dense * product_of(operand.axes[inner].extent, kernel);
  }
  return dense;
}

}  // namespace foldsmith
