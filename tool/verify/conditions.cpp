#include "tool/verify/conditions.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "tool/arrays/segments.h"
#include "tool/ir/operation.h"
#include "tool/ir/segments.h"
#include "tool/reference/batch.h"

namespace foldsmith::verify {
namespace {

using enum ExprKind;

Expr both(const Expr& a, const Expr& b) { return {kAnd, DType::kBool, {a, b}}; }
Expr opposite(const Expr& a) { return {kNot, DType::kBool, {a}}; }

/// Much as the spec has it, but without casts.
std::string text_of(const Kernel& kernel, const Expr& expr, bool is_nested = false) {
  switch (expr.kind) {
    case kLiteral:
      return to_string(expr.type, literal_value(expr));
    case kInput:
      return kernel.inputs[expr.slot].name;
    case kScalar:
      return kernel.scalars[expr.slot].name;
    case kDim:
      return kernel.dims[expr.slot].name;
    case kStage:
      return fmt::format(fmt::runtime(kernel.stages[expr.stage].ranks() ? "sum({})" : "{}"),
                         kernel.stages[expr.stage].name);
    case kRank:
      return kernel.stages[expr.stage].name + "[...]";
    case kField:
      return kernel.stages[expr.stage].name + "." + kernel.stages[expr.stage].state[expr.slot].name;
    case kAt:
      return kernel.inputs[expr.slot].name + "[...]";
    case kCoord:
      return fmt::format("coord({})", expr.slot);
    case kIndex:
      return "index";
    case kCount:
      return "count";
    case kSegment:
      return "segment";
    case kTotal:
      return "sum(acc)";
    default:
      if (expr.operands.empty()) return "acc";
  }
  if (!is_operation(expr)) return text_of(kernel, expr.operands.front(), is_nested);
  const Operation& operation = info_of(expr.kind);
  const bool is_call = operation.precedence == kFunctionLevel;
  std::vector<std::string> parts;
  for (const Expr& operand : expr.operands) parts.push_back(text_of(kernel, operand, !is_call));
  if (is_call) return fmt::format("{}({})", operation.spelling, fmt::join(parts, ", "));
  if (parts.size() == 1) return fmt::format("{}{}", operation.spelling, parts[0]);
  const std::string text = fmt::format("{} {} {}{}", parts[0], operation.spelling, parts[1],
                                       parts.size() > 2 ? " : " + parts[2] : "");
  return is_nested ? "(" + text + ")" : text;
}

}  // namespace

/// What a kernel's values can be in any launch.
class Possibilities {
 public:
  Possibilities(const Kernel& kernel, const std::vector<std::optional<int64_t>>& fixed)
      : kernel_(kernel), least_(sizes_at(fixed, &Dim::min)), most_(sizes_at(fixed, &Dim::max)) {
    for (const Stage& stage : kernel.stages) stages_.push_back(range_of(stage, stage.finish));
  }

  Range range_of(const Stage& stage, const Expr& expr) const {
    return evaluate(expr, [&](const Expr& leaf) { return range_of_leaf(stage, leaf); });
  }

 private:
  Sizes sizes_at(const std::vector<std::optional<int64_t>>& fixed, int64_t Dim::* end) const {
    Dims dims;
    for (const Dim& dim : kernel_.dims) dims.push_back(fixed[dims.size()].value_or(dim.*end));
    return {kernel_, dims};
  }

  static int64_t count_of(const Stage& stage, const Sizes& sizes) {
    if (!stage.own || !stage.has_op()) return sizes.count;
    if (stage.own->joins_segments) return INT64_MAX;
    std::vector<int64_t> extents;
    for (const int axis : stage.own->axes) extents.push_back(sizes.extents[axis]);
    return element_count(extents);
  }

  Range range_of_leaf(const Stage& stage, const Expr& leaf) const {
    const auto between = [](int64_t low, int64_t high) {
      return Range{Number::of_integer(low), Number::of_integer(std::max(low, high))};
    };
    switch (leaf.kind) {
      case kStage:
        return kernel_.stages[leaf.stage].ranks() ? Range::anything(leaf.type)
                                                  : stages_[leaf.stage];
      case kIndex:
        return between(0, count_of(stage, most_) - 1);
      case kCoord:
        return between(0, most_.extents[leaf.slot] - 1);
      case kSegment:
        return between(0, most_.inputs[offsets_input(kernel_)].elements - 2);
      case kDim:
        return between(least_.dims[leaf.slot], most_.dims[leaf.slot]);
      case kCount:
        return between(stage.where || has_segments(kernel_) ? 0 : count_of(stage, least_),
                       count_of(stage, most_));
      default:
        return Range::anything(leaf.type);
    }
  }

  const Kernel& kernel_;
  Sizes least_;
  Sizes most_;
  std::vector<Range> stages_;
};

class Conditions::Finder {
 public:
  Finder(const Stage& stage, const Possibilities& possible, std::vector<Way>& ways)
      : stage_(stage), possible_(possible), ways_(ways) {}

  void find() {
    const Expr always{.kind = kLiteral, .type = DType::kBool, .integer = 1};
    for (const Expr* expr : stage_.element_expressions()) {
      const bool is_mask = stage_.where && expr == &*stage_.where;
      if (is_mask) visit(*expr, always, any_element(std::nullopt), true);
    }
    for (const Expr* expr : stage_.element_expressions()) {
      const bool is_mask = stage_.where && expr == &*stage_.where;
      if (!is_mask) visit(*expr, always, any_element(stage_.where));
    }
    visit(stage_.finish, always, [&](Expr test) {
      Stage probe = stage_;
      probe.finish = std::move(test);
      return probe;
    });
  }

 private:
  /// Makes the stage that evaluates a test where the expression is evaluated.
  using Place = std::function<Stage(Expr test)>;

  Place any_element(const std::optional<Expr>& where) const {
    return [where, own = stage_.own](Expr test) {
      return Stage{.op = Op::kAny,
                   .map = std::move(test),
                   .acc_dtype = DType::kBool,
                   .result_type = DType::kBool,
                   .where = where,
                   .finish = {kAcc, DType::kBool},
                   .own = own};
    };
  }

  /// `reached` holds where the branches above the expression lead to it.
  void visit(const Expr& expr, const Expr& reached, const Place& place, bool decides = false) {
    if (decides || (expr.type == DType::kBool && is_operation(expr) && expr.kind != kNot)) {
      add(expr, true, both(reached, expr), place);
      add(expr, false, both(reached, opposite(expr)), place);
    }
    if (expr.kind != kSelect) {
      for (const Expr& operand : expr.operands) visit(operand, reached, place);
      return;
    }
    const Expr& condition = expr.operands[0];
    visit(condition, reached, place, true);
    visit(expr.operands[1], both(reached, condition), place);
    visit(expr.operands[2], both(reached, opposite(condition)), place);
  }

  void add(const Expr& condition, bool is_true, Expr test, const Place& place) {
    const bool keeps = is_true && stage_.where && &condition == &*stage_.where;
    if (!keeps && possible_.range_of(stage_, test).high.bits == 0) return;
    Stage probe = place(std::move(test));
    if (std::ranges::count(ways_, probe, &Way::probe) == 0)
      ways_.push_back({&stage_, &condition, is_true, std::move(probe)});
  }

  const Stage& stage_;
  const Possibilities& possible_;
  std::vector<Way>& ways_;
};

Conditions::Conditions(const Kernel& kernel, const std::vector<std::optional<int64_t>>& fixed_dims)
    : kernel_(kernel) {
  const Possibilities possible(kernel, fixed_dims);
  for (const Stage& stage : kernel.stages) Finder(stage, possible, ways_).find();
}

Conditions::Ways Conditions::all() const {
  Ways ways;
  while (ways.size() < ways_.size()) ways.insert(ways.size());
  return ways;
}

Conditions::Ways Conditions::taken(const Problem& problem, const Ways& wanted) const {
  const auto is_empty = [](const Placement& output) { return output.elements == 0; };
  if (wanted.empty() || std::ranges::all_of(problem.sizes.outputs, is_empty)) return {};
  Kernel probing = kernel_;
  for (Stage& stage : probing.stages) stage.output = -1;
  for (const size_t way : wanted) {
    probing.stages.push_back(ways_[way].probe);
    probing.stages.back().output = static_cast<int>(way);
  }
  const Problem probed(probing, problem.sizes, problem.inputs, problem.scalars);
  Ways taken;
  const auto note = [&](const Stage& stage, size_t, const Block& block) {
    if (stage.is_stored() && std::ranges::count(block.lows(), Number{1}) > 0) {
      taken.insert(stage.output);
    }
  };
  Batch::run_kernel(probed, note);
  return taken;
}

std::set<std::string> Conditions::describe(const Ways& untaken) const {
  std::set<const Stage*> described;
  std::set<std::string> sentences;
  for (const size_t number : untaken) {
    const Way& way = ways_[number];
    if (!described.insert(way.stage).second) continue;
    const std::string text = text_of(kernel_, *way.condition);
    const bool is_mask = way.stage->where && way.condition == &*way.stage->where;
    sentences.insert(is_mask ? fmt::format("the mask `{}` of '{}' never {}", text, way.stage->name,
                                           way.is_true ? "kept anything" : "left anything out")
                             : fmt::format("the condition `{}` of '{}' was never {}", text,
                                           way.stage->name, way.is_true));
  }
  return sentences;
}

}  // namespace foldsmith::verify
