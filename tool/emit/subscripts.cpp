#include "tool/emit/subscripts.h"

#include <fmt/format.h>

#include "tool/emit/source_text.h"
#include "tool/ir/product.h"

namespace foldsmith {
namespace {

std::string product_text(const Product& product) {
  return fmt::format("i64({}){}", product.factor, join(product.dims.size(), "", [&](size_t i) {
                       return fmt::format(" * dim{}", product.dims[i]);
                     }));
}

std::string address_function(size_t access, const Operand& array, const Kernel& kernel) {
  std::vector<size_t> own;
  for (size_t i = 0; i < array.axes.size(); ++i) {
    if (array.axes[i].axis == OperandAxis::kOwn) own.push_back(i);
  }
  if (own.empty()) return "";
  const auto move = [&](size_t i) {
    const auto& [axis, extent, extra] = array.axes[own[i]];
    return fmt::format(".moved(at{}, {}{}, {})", i, product_text(product_of(extent, kernel)),
                       extra == 0 ? "" : fmt::format(" + {}", extra),
                       product_text(stride_at(array, own[i], kernel)));
  };
  const std::string start =
      array.default_bits ? fmt::format("0, true, !in{}, {:#x}", access, *array.default_bits) : "";
  return fmt::format("  FS_DEVICE Address address{}({}) const {{ return Address{{{}}}{}; }}\n",
                     access,
                     join(own.size(), ", ", [](size_t i) { return fmt::format("i64 at{}", i); }),
                     start, join(own.size(), "", move));
}

}  // namespace

std::string write_address_functions(const Kernel& kernel) {
  std::string text;
  size_t access = 0;
  for (const auto* arrays : {&kernel.inputs, &kernel.outputs}) {
    for (const Operand& array : *arrays) text += address_function(access++, array, kernel);
  }
  return text;
}

std::string write_address(size_t access, const std::vector<Expr>& subscripts,
                          ExpressionWriter& expressions) {
  return fmt::format("address{}({})", access, join(subscripts.size(), ", ", [&](size_t i) {
                       return expressions.write(subscripts[i]);
                     }));
}

}  // namespace foldsmith
