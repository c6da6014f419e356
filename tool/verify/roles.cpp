#include "tool/verify/roles.h"

#include <algorithm>
#include <array>

#include "tool/ir/operation.h"

namespace foldsmith::verify {
namespace {

using enum ExprKind;

/// What a value is made from, apart from the results of folds.
struct Sources {
  std::set<Role*> operands;
  std::set<Role*> integers;  ///< Those of the operands that are.
  std::set<int64_t> limits;

  void add(const Sources& more) {
    operands.insert(more.operands.begin(), more.operands.end());
    integers.insert(more.integers.begin(), more.integers.end());
    limits.insert(more.limits.begin(), more.limits.end());
  }
};

class Finder {
 public:
  Finder(const Kernel& kernel, const Sizes& sizes, Roles& roles)
      : kernel_(kernel), sizes_(sizes), roles_(roles) {}

  void find() {
    for (const Stage& stage : kernel_.stages) {
      if (stage.where) mark_condition(*stage.where);
      for (const Expr* expr : stage.element_expressions()) {
        for (Role* role : visit(*expr).operands)
          role->is_folded = role->is_folded || stage.has_op();
      }
      if (stage.reach) {
        for (Role* role : visit(*stage.reach).integers) role->limits.push_back(sizes_.count);
      }
      // A custom stage's `finish` reads its own fields.
      stages_.emplace_back();
      stages_.back() = visit(stage.finish);
      if (!stage.at.empty()) mark_subscripts(stage.at, sizes_.outputs[stage.output]);
    }
    // What a label is compared with, such as the one to ignore, is a label too.
    for (const Sources& compared : comparisons_) {
      for (const Role* known : compared.integers) {
        for (Role* role : compared.integers) {
          if (role->limits.empty()) role->limits = known->limits;
        }
      }
    }
  }

 private:
  Sources visit(const Expr& expr) {
    Sources sources;
    if (expr.kind == kStage) return stages_[expr.stage];
    if (expr.kind == kRank) {
      for (Role* role : visit(expr.operands.back()).integers) {
        role->limits.push_back(kernel_.stages[expr.stage].ranking.k);
        role->is_subscript = true;
      }
      return stages_[expr.stage];
    }
    if (expr.kind == kIndex) sources.limits = {sizes_.count};
    if (expr.kind == kCoord) sources.limits = {sizes_.extents[expr.slot]};
    if (expr.kind == kInput || expr.kind == kAt || expr.kind == kScalar) {
      sources.operands = {&(expr.kind == kScalar ? roles_.scalars : roles_.inputs)[expr.slot]};
      if (is_integer(expr.type)) sources.integers = sources.operands;
    }
    if (expr.kind == kAt) {
      mark_subscripts(expr.operands, sizes_.inputs[expr.slot]);
      return sources;
    }
    for (const Expr& operand : expr.operands) sources.add(visit(operand));
    if (expr.kind == kSelect) mark_condition(expr.operands.front());
    if (is_operation(expr) && info_of(expr.kind).typing == Typing::kComparison) {
      for (Role* role : sources.integers) {
        role->limits.insert(role->limits.end(), sources.limits.begin(), sources.limits.end());
      }
      comparisons_.push_back(sources);
      // Its truth is no longer a position.
      sources.integers.clear();
      sources.limits.clear();
    }
    return sources;
  }

  void mark_subscripts(const std::vector<Expr>& subscripts, const Placement& array) {
    for (size_t axis = 0; axis < subscripts.size(); ++axis) {
      for (Role* role : visit(subscripts[axis]).integers) {
        role->limits.push_back(array.extents[axis]);
        role->is_subscript = true;
      }
    }
  }

  void mark_condition(const Expr& expr) {
    const auto is_zero = [](const Expr& x) { return x.kind == kLiteral && x.integer == 0; };
    if (expr.kind == kInput && !is_float(expr.type)) {
      roles_.inputs[expr.slot].is_mask = true;
    } else if (expr.kind == kStage) {
      if (!kernel_.stages[expr.stage].has_state() && followed_.insert(expr.stage).second) {
        mark_condition(kernel_.stages[expr.stage].finish);
      }
    } else if (expr.kind == kCast || expr.kind == kNot || expr.kind == kAnd || expr.kind == kOr ||
               ((expr.kind == kEqual || expr.kind == kNotEqual) && is_zero(expr.operands[1]))) {
      for (const Expr& operand : expr.operands) mark_condition(operand);
    }
  }

  const Kernel& kernel_;
  const Sizes& sizes_;
  Roles& roles_;
  std::vector<Sources> stages_;
  std::vector<Sources> comparisons_;
  std::set<int> followed_;
};

}  // namespace

Roles::Roles(const Kernel& kernel, const Sizes& sizes)
    : inputs(kernel.inputs.size()), scalars(kernel.scalars.size()) {
  Finder(kernel, sizes, *this).find();
}

bool uses(const Kernel& kernel, std::initializer_list<ExprKind> kinds) {
  return std::ranges::any_of(kernel.stages, [&](const Stage& stage) {
    return std::ranges::any_of(stage.expressions(), [&](const Expr* expr) {
      return std::ranges::any_of(kinds, [&](ExprKind kind) { return has_node(*expr, kind); });
    });
  });
}

bool takes_any_value(const Kernel& kernel) {
  return std::ranges::none_of(kernel.stages, &Stage::is_custom);
}

std::pair<const Stage*, const Expr*> source_of(const Kernel& kernel, const Stage& stage,
                                               const Expr& leaf) {
  if (leaf.kind == kAcc || leaf.kind == kTotal) return {&stage, &stage.map};
  if (!is_reference(leaf)) return {};
  const Stage& other = kernel.stages[leaf.stage];
  return {&other, leaf.kind == kField ? &other.state[leaf.slot].map : &other.finish};
}

OperandsRead operands_read(const Kernel& kernel, const Stage& stage, const Expr& expr) {
  OperandsRead read;
  std::set<const Expr*> followed;
  std::vector<std::pair<const Stage*, const Expr*>> waiting = {{&stage, &expr}};
  while (!waiting.empty()) {
    const auto [owner, node] = waiting.back();
    waiting.pop_back();
    if (node->kind == kInput || node->kind == kAt) read.inputs.insert(node->slot);
    if (node->kind == kScalar) read.scalars.insert(node->slot);
    read.has_place |=
        std::ranges::count(std::array{kIndex, kCoord, kCount, kDim, kSegment}, node->kind) > 0;
    for (const Expr& operand : node->operands) waiting.emplace_back(owner, &operand);
    const auto source = source_of(kernel, *owner, *node);
    if (source.second != nullptr && followed.insert(source.second).second)
      waiting.push_back(source);
  }
  return read;
}

}  // namespace foldsmith::verify
