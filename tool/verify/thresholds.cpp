#include "tool/verify/thresholds.h"

#include <algorithm>
#include <compare>
#include <functional>
#include <set>

#include "tool/ir/operation.h"
#include "tool/reference/range.h"
#include "tool/verify/roles.h"
#include "tool/verify/values.h"

namespace foldsmith::verify {
namespace {

/// Of a kernel with more turns, each search takes this many at random.
constexpr size_t kMostTurns = 32;
/// Between two values that are tried first. It ends the search of such as `x % 7 < 3`.
constexpr int kMostTurnsInAGap = 3;

/// A node whose result turns where its operands pass each other, or where its only one passes 0.
struct Turn {
  const Stage* stage;
  const Expr* node;
};

/// The inner ones come first.
std::vector<Turn> turns_of(const Kernel& kernel) {
  std::vector<Turn> turns;
  for (const Stage& stage : kernel.stages) {
    const size_t first = turns.size();
    const auto note = [&](const Expr& node) {
      using enum ExprKind;
      const bool turns_here =
          node.kind == kMin || node.kind == kMax || node.kind == kAbs ||
          (node.kind == kCast && node.type == DType::kBool) ||
          (is_operation(node) && info_of(node.kind).typing == Typing::kComparison);
      if (turns_here) turns.push_back({&stage, &node});
      return false;
    };
    any_node(stage.finish, note);
    for (const Expr* expr : stage.element_expressions()) any_node(*expr, note);
    std::reverse(turns.begin() + static_cast<ptrdiff_t>(first), turns.end());
  }
  return turns;
}

void add_literals(const Expr& expr, std::set<double>& literals) {
  if (expr.kind == ExprKind::kLiteral) {
    const double value = to_double(expr.type, literal_value(expr));
    if (std::isfinite(value) && value != 0) literals.insert(value);
  }
  for (const Expr& operand : expr.operands) add_literals(operand, literals);
}

/// A kernel at the first element of a row, with each op's result taken to be that element's term.
/// That is near enough: a row of such values, or of smaller ones, moves the result past its turn.
class OneElement {
 public:
  OneElement(const Kernel& kernel, Random& random) : kernel_(kernel) {
    for (const Operand& input : kernel.inputs)
      inputs.push_back(common_value(input.dtype, Pattern::kPositive, random));
    for (const Scalar& scalar : kernel.scalars)
      scalars.push_back(common_value(scalar.dtype, Pattern::kPositive, random));
  }

  std::partial_ordering side_of(const Turn& turn) {
    stages_.assign(kernel_.stages.size(), std::nullopt);
    const std::vector<Expr>& operands = turn.node->operands;
    const DType type = operands.front().type;
    const Number a = value_of(*turn.stage, operands.front());
    const Number b = operands.size() > 1 ? value_of(*turn.stage, operands.back()) : Number{0};
    if (is_float(type)) return a.real() <=> b.real();
    return is_signed(type) ? a.integer() <=> b.integer() : a.bits <=> b.bits;
  }

  std::vector<Number> inputs;
  std::vector<Number> scalars;

 private:
  Number value_of(const Stage& stage, const Expr& expr) {
    return evaluate(expr, [&](const Expr& leaf) { return Range::only(leaf_value(stage, leaf)); })
        .low;
  }

  Number leaf_value(const Stage& stage, const Expr& leaf) {
    if (leaf.kind == ExprKind::kInput || leaf.kind == ExprKind::kAt) return inputs[leaf.slot];
    if (leaf.kind == ExprKind::kScalar) return scalars[leaf.slot];
    const auto [owner, source] = source_of(kernel_, stage, leaf);
    if (source == nullptr) {
      return whole(leaf.type, leaf.kind == ExprKind::kCount || leaf.kind == ExprKind::kDim ? 1 : 0);
    }
    if (leaf.kind != ExprKind::kStage)
      return convert(value_of(*owner, *source), source->type, leaf.type);
    if (!stages_[leaf.stage]) stages_[leaf.stage] = value_of(*owner, *source);
    return *stages_[leaf.stage];
  }

  const Kernel& kernel_;
  std::vector<std::optional<Number>> stages_;
};

/// Searches one operand's values for those at which one turn's side changes.
class Bisection {
 public:
  Bisection(OneElement& element, const Turn& turn, DType type, Number& operand,
            std::vector<Number>& found)
      : element_(element), turn_(turn), type_(type), operand_(operand), found_(found) {}

  void run() {
    const Number ordinary = operand_;
    std::optional<Probe> previous;
    for (const uint64_t rank : first_tries()) {
      const Probe probe = probe_at(rank);
      turns_left_ = kMostTurnsInAGap;
      if (previous) bisect(*previous, probe);
      previous = probe;
    }
    operand_ = ordinary;
    if (!found_.empty()) keep(ordinary);
  }

 private:
  struct Probe {
    uint64_t rank;
    Number value;
    std::partial_ordering side;
  };

  static constexpr uint64_t kTop = uint64_t{1} << 63;

  /// Ranks are in the order of their values. Those of a float are the ranks of doubles.
  uint64_t rank_of(Number value) const {
    if (is_float(type_) && value.bits >= kTop) return ~value.bits;
    return is_float(type_) || is_signed(type_) ? value.bits ^ kTop : value.bits;
  }

  Probe probe_at(uint64_t rank) {
    if (is_float(type_)) {
      operand_ = real(type_, Number{rank >= kTop ? rank ^ kTop : ~rank}.real());
    } else {
      operand_ = {is_signed(type_) ? rank ^ kTop : rank};
    }
    return {rank, operand_, element_.side_of(turn_)};
  }

  /// A narrow window, as in `abs(x - 500) < 1`, lies at a literal or at an inner turn.
  std::set<uint64_t> first_tries() const {
    std::set<double> sizes = {0, 0x1p-40, 0x1p-10, 1, 0x1p5, 0x1p10, 0x1p20, 0x1p40, HUGE_VAL};
    add_literals(*turn_.node, sizes);
    std::set<uint64_t> ranks = {rank_of(lowest(type_)), rank_of(highest(type_))};
    for (const double size : sizes) {
      ranks.insert({rank_of(nearest(type_, size)), rank_of(nearest(type_, -size))});
    }
    for (const Number value : found_) ranks.insert(rank_of(value));
    return ranks;
  }

  void bisect(const Probe& low, const Probe& high) {
    constexpr auto kNan = std::partial_ordering::unordered;
    if (low.side == high.side || low.side == kNan || high.side == kNan || turns_left_ == 0) return;
    if (high.rank - low.rank == 1) {
      --turns_left_;
      keep(low.value);
      keep(high.value);
      return;
    }
    const Probe middle = probe_at(low.rank + (high.rank - low.rank) / 2);
    bisect(low, middle);
    bisect(middle, high);
  }

  void keep(Number value) {
    if (std::ranges::count(found_, value) == 0) found_.push_back(value);
  }

  OneElement& element_;
  const Turn& turn_;
  DType type_;
  Number& operand_;
  std::vector<Number>& found_;
  int turns_left_ = 0;
};

bool is_moderate(double value) { return value == 0 || std::abs(std::ilogb(value)) <= 20; }

/// Those that each custom reducer which reads the input tests for, and so is meant to meet.
std::vector<Number> specials_tested(const Kernel& kernel, size_t input) {
  const DType type = kernel.inputs[input].dtype;
  if (!is_float(type)) return {};
  const auto is_tested = [&](ExprKind test) {
    return uses(kernel, {test, ExprKind::kIsFinite}) &&
           std::ranges::all_of(kernel.stages, [&](const Stage& stage) {
             const auto reads = [&](const Expr* expr) {
               return operands_read(kernel, stage, *expr).inputs.contains(input);
             };
             const auto tests = [&](const Expr* expr) {
               return has_node(*expr, test) || has_node(*expr, ExprKind::kIsFinite);
             };
             return !stage.is_custom() ||
                    std::ranges::none_of(stage.element_expressions(), reads) ||
                    std::ranges::any_of(stage.expressions(), tests);
           });
  };
  std::vector<Number> specials;
  if (is_tested(ExprKind::kIsNan)) specials.push_back(Number::of_real(NAN));
  if (is_tested(ExprKind::kIsInf)) specials.insert(specials.end(), {lowest(type), highest(type)});
  return specials;
}

}  // namespace

bool has_thresholds(const Kernel& kernel) {
  using enum ExprKind;
  return !turns_of(kernel).empty() ||
         (!takes_any_value(kernel) && uses(kernel, {kIsNan, kIsInf, kIsFinite}));
}

Thresholds find_thresholds(const Kernel& kernel, std::optional<std::span<const Number>> scalars,
                           Random& random) {
  OneElement element(kernel, random);
  if (scalars) element.scalars.assign(scalars->begin(), scalars->end());
  std::vector<Turn> turns = turns_of(kernel);
  if (!scalars) {
    std::erase_if(turns, [&](const Turn& turn) {
      return operands_read(kernel, *turn.stage, *turn.node).scalars.empty();
    });
  }
  while (turns.size() > kMostTurns)
    turns.erase(turns.begin() + static_cast<ptrdiff_t>(random.below(turns.size())));

  Thresholds found;
  found.inputs.resize(kernel.inputs.size());
  found.scalars.resize(kernel.scalars.size());
  for (const Turn& turn : turns) {
    const OperandsRead read = operands_read(kernel, *turn.stage, *turn.node);
    for (const size_t i : scalars ? read.inputs : read.scalars) {
      if (scalars) {
        Bisection(element, turn, kernel.inputs[i].dtype, element.inputs[i], found.inputs[i]).run();
      } else {
        Bisection(element, turn, kernel.scalars[i].dtype, element.scalars[i], found.scalars[i])
            .run();
      }
    }
  }
  for (size_t i = 0; i < kernel.inputs.size() && !takes_any_value(kernel); ++i) {
    const DType type = kernel.inputs[i].dtype;
    std::erase_if(found.inputs[i],
                  [&](Number x) { return is_float(type) && !is_moderate(x.real()); });
    std::ranges::copy(specials_tested(kernel, i), std::back_inserter(found.inputs[i]));
  }
  return found;
}

std::vector<double> compared_literals(const Kernel& kernel) {
  std::set<double> literals;
  for (const Turn& turn : turns_of(kernel)) add_literals(*turn.node, literals);
  if (!takes_any_value(kernel)) std::erase_if(literals, std::not_fn(is_moderate));
  return {literals.begin(), literals.end()};
}

std::vector<int64_t> compared_extents(const Kernel& kernel) {
  std::set<double> literals;
  for (const Turn& turn : turns_of(kernel)) {
    if (operands_read(kernel, *turn.stage, *turn.node).has_place)
      add_literals(*turn.node, literals);
  }
  std::vector<int64_t> extents;
  for (const double literal : literals) {
    if (literal >= 1 && literal < 0x1p40) extents.push_back(std::llround(literal));
  }
  return extents;
}

}  // namespace foldsmith::verify
