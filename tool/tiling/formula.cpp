#include "tool/tiling/formula.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <stdexcept>

namespace foldsmith {

using runtime::FormulaOp;

struct Formula::Node {
  FormulaOp op;
  std::vector<Formula> operands;
  int dim = 0;
};

namespace {

struct Notation {
  std::string_view pattern;
  int binding = 9;
  int operand_context = 0;
};

Notation notation_of(FormulaOp op, const std::vector<Formula>& operands) {
  const bool of_conditions = std::ranges::all_of(
      operands, [](const Formula& operand) { return operand.min() == 0 && operand.max() == 1; });
  switch (op) {
    case FormulaOp::kMin:
      return of_conditions ? Notation{"{} and {}", 1, 1} : Notation{"min({}, {})"};
    case FormulaOp::kMax:
      return of_conditions ? Notation{"{} or {}", 1, 1} : Notation{"max({}, {})"};
    case FormulaOp::kSelect:
      return {"{} ? {} : {}", 1, 1};
    case FormulaOp::kLess:
      return {"{} < {}", 2, 2};
    case FormulaOp::kEqual:
      return {"{} == {}", 2, 2};
    case FormulaOp::kAdd:
      return {"{} + {}", 3, 2};
    case FormulaOp::kSubtract:
      return {"{} - {}", 3, 3};
    case FormulaOp::kMultiply:
      return {"{}*{}", 4, 3};
    case FormulaOp::kDivide:
      return {"floor({}/{})", 9, 4};
    case FormulaOp::kDivideUp:
      return {"ceil({}/{})", 9, 4};
    case FormulaOp::kPowerOfTwo:
      return {"2^{}", 5, 5};
    case FormulaOp::kCeilLog2:
      return {"ceil_log2({})"};
    case FormulaOp::kReciprocal:
      return {"reciprocal({}, {})"};
    case FormulaOp::kConstant:
    case FormulaOp::kDim:
    case FormulaOp::kComputeUnits:
      break;
  }
  throw std::logic_error("a leaf has no notation");
}

}  // namespace

Formula::Formula(int64_t value) : min_(value), max_(value), multiple_(value) {}

Formula Formula::dim(int index, const Dim& bounds) {
  Formula result;
  result.node_ = std::make_shared<Node>(Node{FormulaOp::kDim, {}, index});
  result.min_ = bounds.min;
  result.max_ = bounds.max;
  result.multiple_ = bounds.multiple_of;
  return result.within(bounds.min, bounds.max);
}

Formula Formula::compute_units() {
  Formula result;
  result.node_ = std::make_shared<Node>(Node{FormulaOp::kComputeUnits, {}});
  result.min_ = result.multiple_ = 1;
  result.max_ = std::numeric_limits<int32_t>::max();
  return result;
}

Formula Formula::apply(FormulaOp op, const std::vector<Formula>& operands) {
  std::array<runtime::Range, 3> ranges{};
  std::ranges::transform(operands, ranges.begin(), [](const Formula& operand) {
    return runtime::Range{operand.min_, operand.max_};
  });
  const runtime::Range bounds = runtime::range_of(op, ranges[0], ranges[1], ranges[2]);
  Formula result(bounds.min);
  if (bounds.min == bounds.max) return result;
  result.node_ = std::make_shared<Node>(Node{op, operands});
  result.max_ = bounds.max;
  if (op != FormulaOp::kMultiply ||
      __builtin_mul_overflow(operands[0].multiple_, operands[1].multiple_, &result.multiple_)) {
    result.multiple_ = 1;
  }
  if (op == FormulaOp::kSelect) {
    result.multiple_ = std::max<int64_t>(std::gcd(operands[1].multiple_, operands[2].multiple_), 1);
  }
  return result;
}

Formula Formula::within(int64_t least, int64_t most) const {
  Formula result = *this;
  result.min_ = std::clamp(least, min_, max_);
  result.max_ = std::clamp(most, result.min_, max_);
  if (multiple_ > 1 && result.min_ >= 0) {
    const int64_t last = result.max_ / multiple_ * multiple_;
    if (last >= result.min_) {
      result.max_ = last;
      result.min_ = runtime::apply(FormulaOp::kDivideUp, result.min_, multiple_, 0) * multiple_;
    }
  }
  return result.is_constant() ? Formula(result.min_) : result;
}

bool Formula::has_same_terms(const Formula& other) const {
  if (!node_ || !other.node_) return is_constant() && other.is(min_);
  return node_ == other.node_ ||
         (node_->op == other.node_->op && node_->dim == other.node_->dim &&
          std::ranges::equal(node_->operands, other.node_->operands, &Formula::has_same_terms));
}

Formula Formula::assuming(const Formula& part, int64_t least, int64_t most) const {
  if (has_same_terms(part)) return within(least, most);
  if (!node_ || node_->op != FormulaOp::kMultiply) return *this;
  const Formula product = node_->operands[0].assuming(part, least, most) *
                          node_->operands[1].assuming(part, least, most);
  return product.within(min_, max_);
}

Formula Formula::with_dim(int index, const Formula& value) const {
  std::map<const Node*, std::shared_ptr<const Node>> replaced;
  const auto replace = [&](const auto& self, Formula formula) -> Formula {
    if (!formula.node_) return formula;
    if (formula.node_->op == FormulaOp::kDim) return formula.node_->dim == index ? value : formula;
    std::shared_ptr<const Node>& known = replaced[formula.node_.get()];
    if (!known) {
      Node node = *formula.node_;
      for (Formula& operand : node.operands) operand = self(self, operand);
      known = std::make_shared<Node>(std::move(node));
    }
    formula.node_ = known;
    return formula;
  };
  return replace(replace, *this);
}

int64_t Formula::at(std::span<const int64_t> dims, int compute_units) const {
  FormulaTable table;
  const NodeId id = table.add(*this);
  return table.at(dims, compute_units)[id];
}

std::string Formula::to_string(std::span<const Dim> dims) const {
  int budget = 1000;
  return to_string(dims, 0, budget);
}

std::string Formula::to_string(std::span<const Dim> dims, int context, int& budget) const {
  if (is_constant()) return std::to_string(min_);
  if (node_->op == FormulaOp::kDim) return dims[node_->dim].name;
  if (node_->op == FormulaOp::kComputeUnits) return "CUs";
  if (--budget < 0) return "...";
  const Notation notation = notation_of(node_->op, node_->operands);
  std::array<std::string, 3> texts;
  for (size_t i = 0; i < node_->operands.size(); ++i) {
    texts[i] = node_->operands[i].to_string(dims, notation.operand_context, budget);
  }
  const std::string text =
      fmt::format(fmt::runtime(notation.pattern), texts[0], texts[1], texts[2]);
  return notation.binding <= context ? "(" + text + ")" : text;
}

Formula operator+(const Formula& a, const Formula& b) {
  if (a.is(0)) return b;
  return b.is(0) ? a : Formula::apply(FormulaOp::kAdd, {a, b});
}

Formula operator-(const Formula& a, const Formula& b) {
  return b.is(0) ? a : Formula::apply(FormulaOp::kSubtract, {a, b});
}

Formula operator*(const Formula& a, const Formula& b) {
  if (a.is(1)) return b;
  return b.is(1) ? a : Formula::apply(FormulaOp::kMultiply, {a, b});
}

Formula operator/(const Formula& a, const Formula& b) {
  return b.is(1) ? a : Formula::apply(FormulaOp::kDivide, {a, b});
}

Formula operator%(const Formula& a, const Formula& b) {
  if (b.is_constant() && b.min() > 0 && a.is_multiple_of(b.min())) return 0;
  return a.max() < b.min() ? a : (a - a / b * b).within(0, b.max() - 1);
}

Formula divide_up(const Formula& a, const Formula& b) {
  return b.is(1) ? a : Formula::apply(FormulaOp::kDivideUp, {a, b});
}

Formula min(const Formula& a, const Formula& b) {
  if (a.max() <= b.min()) return a;
  return b.max() <= a.min() ? b : Formula::apply(FormulaOp::kMin, {a, b});
}

Formula max(const Formula& a, const Formula& b) {
  if (a.min() >= b.max()) return a;
  return b.min() >= a.max() ? b : Formula::apply(FormulaOp::kMax, {a, b});
}

Formula clamp(const Formula& value, const Formula& least, const Formula& most) {
  return min(max(value, least), most);
}

Formula ceil_log2(const Formula& a) { return Formula::apply(FormulaOp::kCeilLog2, {a}); }

Formula power_of_two(const Formula& exponent) {
  return Formula::apply(FormulaOp::kPowerOfTwo, {exponent});
}

Formula less(const Formula& a, const Formula& b) {
  return Formula::apply(FormulaOp::kLess, {a, b});
}

Formula equal(const Formula& a, const Formula& b) {
  return Formula::apply(FormulaOp::kEqual, {a, b});
}

Formula both(const Formula& a, const Formula& b) { return min(a, b); }

Formula either(const Formula& a, const Formula& b) { return max(a, b); }

Formula select(const Formula& condition, const Formula& if_true, const Formula& if_false) {
  if (condition.is_constant()) return condition.is(0) ? if_false : if_true;
  return Formula::apply(FormulaOp::kSelect, {condition, if_true, if_false});
}

std::vector<Formula> dim_formulas(std::span<const Dim> dims) {
  std::vector<Formula> formulas;
  for (const Dim& dim : dims)
    formulas.push_back(Formula::dim(static_cast<int>(formulas.size()), dim));
  return formulas;
}

Formula formula_of(const Product& product, std::span<const Formula> dims) {
  Formula result = product.factor;
  for (const int dim : product.dims) result = result * dims[dim];
  return result;
}

NodeId FormulaTable::add(const Formula& formula) {
  runtime::FormulaNode node{.op = FormulaOp::kConstant, .value = formula.min()};
  if (formula.node_) {
    if (const auto seen = by_address_.find(formula.node_); seen != by_address_.end()) {
      return seen->second;
    }
    std::array<NodeId, 3> operands{};
    std::ranges::transform(formula.node_->operands, operands.begin(),
                           [&](const Formula& operand) { return add(operand); });
    node = {formula.node_->op, operands[0], operands[1], operands[2], formula.node_->dim};
  }
  const auto [entry, is_new] = by_content_.try_emplace(
      {node.op, node.a, node.b, node.c, node.value}, static_cast<NodeId>(nodes_.size()));
  if (is_new) nodes_.push_back(node);
  if (formula.node_) by_address_[formula.node_] = entry->second;
  return entry->second;
}

std::vector<int64_t> FormulaTable::at(std::span<const int64_t> dims, int compute_units) const {
  std::vector<int64_t> values;
  values.reserve(nodes_.size());
  for (const runtime::FormulaNode& node : nodes_) {
    values.push_back(node.op == FormulaOp::kConstant ? node.value
                     : node.op == FormulaOp::kDim    ? dims[node.value]
                     : node.op == FormulaOp::kComputeUnits
                         ? compute_units
                         : runtime::apply(node.op, values[node.a], values[node.b], values[node.c]));
  }
  return values;
}

}  // namespace foldsmith
