#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "runtime/formula.h"
#include "tool/ir/product.h"
#include "tool/tiling/dispatch.h"

namespace foldsmith {

inline constexpr int64_t kUnbounded = std::numeric_limits<int64_t>::max();

/// An integer that may depend on the launch, with bounds on its value. Whatever the bounds decide
/// folds to a constant, so one piece of planning code serves fixed and named extents alike.
class Formula {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor): constants mix freely with formulas.
  Formula(int64_t value = 0);
  static Formula dim(int index, const Dim& bounds);
  static Formula compute_units();
  static Formula apply(runtime::FormulaOp op, const std::vector<Formula>& operands);

  int64_t min() const { return min_; }
  int64_t max() const { return max_; }
  bool is_constant() const { return min_ == max_; }
  bool is(int64_t value) const { return min_ == value && max_ == value; }
  bool is_multiple_of(int64_t divisor) const { return multiple_ % divisor == 0; }

  /// The same formula, for use only where it is known to lie in [least, most].
  Formula within(int64_t least, int64_t most) const;

  /// The same formula, for use only where `part`, if that is a factor of it, lies in [least, most].
  Formula assuming(const Formula& part, int64_t least, int64_t most) const;

  /// The same formula with `value`, which must keep to that dim's bounds, in place of a dim.
  Formula with_dim(int index, const Formula& value) const;

  /// The value at one launch.
  int64_t at(std::span<const int64_t> dims, int compute_units) const;
  std::string to_string(std::span<const Dim> dims) const;

 private:
  friend class FormulaTable;
  struct Node;

  bool has_same_terms(const Formula& other) const;

  /// Puts the text in brackets if its operator binds no tighter than `context`. Each node
  /// spends one of `budget`, as text repeats what a formula shares, and could grow without end.
  std::string to_string(std::span<const Dim> dims, int context, int& budget) const;

  std::shared_ptr<const Node> node_;  ///< Null for a constant.
  int64_t min_ = 0;
  int64_t max_ = 0;
  int64_t multiple_ = 1;
};

Formula operator+(const Formula& a, const Formula& b);
Formula operator-(const Formula& a, const Formula& b);
Formula operator*(const Formula& a, const Formula& b);
Formula min(const Formula& a, const Formula& b);
Formula max(const Formula& a, const Formula& b);
Formula clamp(const Formula& value, const Formula& least, const Formula& most);
Formula ceil_log2(const Formula& a);
Formula power_of_two(const Formula& exponent);

// These take no negative operands.
Formula operator/(const Formula& a, const Formula& b);
Formula operator%(const Formula& a, const Formula& b);
Formula divide_up(const Formula& a, const Formula& b);

// Conditions are 0 or 1.
Formula less(const Formula& a, const Formula& b);
Formula equal(const Formula& a, const Formula& b);
Formula both(const Formula& a, const Formula& b);
Formula either(const Formula& a, const Formula& b);
Formula select(const Formula& condition, const Formula& if_true, const Formula& if_false);

/// One formula for each dim.
std::vector<Formula> dim_formulas(std::span<const Dim> dims);
Formula formula_of(const Product& product, std::span<const Formula> dims);

/// Flattens formulas into the nodes of a Dispatch, each distinct one once.
class FormulaTable {
 public:
  NodeId add(const Formula& formula);
  const std::vector<runtime::FormulaNode>& nodes() const { return nodes_; }
  /// Every node's value at one launch.
  std::vector<int64_t> at(std::span<const int64_t> dims, int compute_units) const;

 private:
  std::vector<runtime::FormulaNode> nodes_;
  std::map<std::tuple<runtime::FormulaOp, NodeId, NodeId, NodeId, int64_t>, NodeId> by_content_;
  std::map<std::shared_ptr<const Formula::Node>, NodeId> by_address_;
};

}  // namespace foldsmith
