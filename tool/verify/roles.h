#pragma once

#include <cstdint>
#include <initializer_list>
#include <set>
#include <vector>

#include "tool/arrays/problem.h"

namespace foldsmith::verify {

/// What a kernel does with an input or a scalar, as far as that decides which values are telling.
struct Role {
  /// The extents of the indices and coordinates that it is compared with, as a length or a label
  /// is, or of the axes that it is a subscript of. Only integers have any.
  std::vector<int64_t> limits;
  bool is_mask = false;  ///< An integer or a bool that is itself a condition.
  bool is_subscript = false;
  bool is_folded = false;  ///< Some op's operand or `where` depends on it.
};

struct Roles {
  Roles(const Kernel& kernel, const Sizes& sizes);

  std::vector<Role> inputs;
  std::vector<Role> scalars;
};

/// Whether any expression of the kernel has a node of one of these kinds.
bool uses(const Kernel& kernel, std::initializer_list<ExprKind> kinds);

/// A user's combine need not keep its laws on NaN, on infinities or near the ends of a type's
/// range.
bool takes_any_value(const Kernel& kernel);

/// The expression that a leaf's value comes from, and the stage that has it: another stage's
/// `finish`, or the map of an op's result. Both are null for any other leaf.
std::pair<const Stage*, const Expr*> source_of(const Kernel& kernel, const Stage& stage,
                                               const Expr& leaf);

/// What an expression depends on, also through its sources.
struct OperandsRead {
  std::set<size_t> inputs;
  std::set<size_t> scalars;
  bool has_place = false;  ///< An index, a coordinate, a count or an extent.
};
OperandsRead operands_read(const Kernel& kernel, const Stage& stage, const Expr& expr);

}  // namespace foldsmith::verify
