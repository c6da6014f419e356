#include "tool/lower/lower.h"

#include <algorithm>
#include <optional>

#include "tool/ir/operation.h"
#include "tool/ir/segments.h"
#include "tool/lower/choices.h"

namespace foldsmith {
namespace {

using enum ExprKind;

Expr real(double value) { return {.type = DType::kF32, .real = value}; }

bool is_plain_fold(const Stage& stage, Op op) {
  return stage.folds() && stage.op == op && stage.finish.kind == kAcc;
}

/// Whether its `finish` is 1 / acc, and its op can give that directly.
bool is_inverted(const Stage& stage) {
  return !info_of(stage.op).inverse.empty() && stage.acc_dtype == DType::kF32 &&
         stage.finish == Expr{kDivide, DType::kF32, {real(1), {kAcc, DType::kF32}}};
}

/// If the stage is the sum of exp(x - top) or the logsumexp of x - top, where top is the maximum of
/// the same x: that maximum's stage.
std::optional<int> top_of_total(const Stage& stage, const Kernel& kernel) {
  const Expr& term = through_names(stage.map, kernel);
  const bool sums_exp = stage.op == Op::kSum && term.kind == kExp;
  if (!stage.folds() || (!sums_exp && stage.op != Op::kLogSumExp)) return std::nullopt;
  const Expr& difference = sums_exp ? through_names(term.operands[0], kernel) : term;
  if (difference.kind != kSubtract || difference.operands[1].kind != kStage) return std::nullopt;
  const int place = difference.operands[1].stage;
  const Stage& top = kernel.stages[place];
  const bool matches =
      is_plain_fold(top, Op::kMax) && top.where == stage.where && top.own == stage.own &&
      through_names(top.map, kernel) == through_names(difference.operands[0], kernel);
  return matches ? std::optional(place) : std::nullopt;
}

class Lowering {
 public:
  Lowering(const Kernel& kernel, Softmax softmax)
      : source_(kernel), softmax_(softmax), lowered_{source_} {
    lowered_.kernel.stages.clear();
  }

  Lowered run() {
    for (const Stage& stage : source_.stages) {
      if (stage.ranks()) {
        values_.push_back(add(lower_top_k(stage)));
        folds_.push_back(-1);
        continue;
      }
      int fold = -1;
      Expr value = stage.has_state() ? lower_fold(stage, fold) : renumbered(stage.finish);
      if (stage.is_per_element())
        value = split_up(std::move(value), is_only_stored_coarsely(stage));
      if (stage.is_stored() && stage.at.empty()) find_quantiser(stage, value);
      folds_.push_back(fold);
      // An unstored stage that only names another needs none of its own.
      const bool stores_itself = stage.is_stored() && stage.at.empty();
      const bool is_alias = !stores_itself && value.kind == kStage;
      const StageKind kind =
          stage.is_per_element() ? StageKind::kPerElement : StageKind::kPerResult;
      values_.push_back(is_alias ? value.stage
                                 : add({.kind = kind,
                                        .finish = std::move(value),
                                        .out_dtype = stage.out_dtype,
                                        .output = stores_itself ? stage.output : -1}));
      if (!stage.at.empty()) add_scatter(stage, kind);
      if (is_plain_fold(stage, Op::kSum) && top_of_total(stage, source_)) {
        totals_[values_.back()] = stage.where.has_value();
      }
    }
    return std::move(lowered_);
  }

 private:
  const Kernel& kernel() const { return lowered_.kernel; }

  /// Returns its place, which is that of an equal one if there is one.
  int add(Stage stage, FoldResult result = {}) {
    std::vector<Stage>& stages = lowered_.kernel.stages;
    for (size_t i = 0; i < stages.size(); ++i) {
      if (stages[i] == stage && lowered_.results[i].pattern == result.pattern) {
        return static_cast<int>(i);
      }
    }
    stages.push_back(std::move(stage));
    lowered_.results.push_back(result);
    return static_cast<int>(stages.size()) - 1;
  }

  /// It reads the value that was added last, and nothing reads it. So it runs in the last pass
  /// only.
  void add_scatter(const Stage& stage, StageKind kind) {
    Stage scatter{.kind = kind,
                  .finish = reference(values_.back()),
                  .out_dtype = stage.out_dtype,
                  .output = stage.output};
    for (const Expr& subscript : stage.at) scatter.at.push_back(split_up(renumbered(subscript)));
    add(std::move(scatter));
  }

  Expr reference(int place) const {
    return {.kind = kStage, .type = kernel().stages[place].finish.type, .stage = place};
  }

  Expr named(StageKind kind, Expr value) {
    return reference(add({.kind = kind, .finish = std::move(value)}));
  }

  Expr renumbered(const Expr& expr) const {
    return with_nodes(expr, [&](Expr leaf) {
      if (is_reference(leaf)) leaf.stage = (leaf.kind == kField ? folds_ : values_)[leaf.stage];
      return leaf;
    });
  }

  /// Gives stages of their own to the parts of a per-element expression that deserve one. With
  /// `coarse`, an error far below 2^-24 cannot show.
  Expr split_up(Expr expr, bool coarse = false) {
    if (expr.operands.empty()) return expr;
    if (!varies(expr, kernel())) return named(StageKind::kPerResult, std::move(expr));
    if (expr.kind == kExact) return expr;  // Its operands have no value of their own.
    const bool hides_errors =
        coarse && (expr.kind == kRound || expr.kind == kMin || expr.kind == kMax);
    for (Expr& operand : expr.operands) operand = split_up(std::move(operand), hides_errors);
    if (expr.kind == kDivide && expr.type == DType::kF32 && !varies(expr.operands[1], kernel())) {
      return divide_by_row(expr.operands[0], expr.operands[1], coarse);
    }
    const bool is_costly = is_operation(expr) && info_of(expr.kind).cost != Cost::kOne;
    // LLVM would widen again in each pass that a lane may branch over.
    const bool is_worth_holding = softmax_ == Softmax::kTwoPasses && widens_bf16(expr);
    const bool has_stage = is_costly || rounds_to_bf16(expr) || is_worth_holding ||
                           usual_outcome(expr, kernel()).has_value();
    return has_stage ? named(StageKind::kPerElement, std::move(expr)) : expr;
  }

  /// Whether the stage is rounded to fp8 or to an integer, and nothing reads it before that.
  bool is_only_stored_coarsely(const Stage& stage) const {
    const auto reads_it = [&](const Expr* expr) {
      return any_node(*expr, [&](const Expr& node) {
        return node.kind == kStage && &source_.stages[node.stage] == &stage;
      });
    };
    return stage.is_stored() &&
           (is_fp8(stage.out_dtype) || is_4_bit(stage.out_dtype) || is_integer(stage.out_dtype)) &&
           std::ranges::none_of(source_.stages, [&](const Stage& other) {
             return std::ranges::any_of(other.expressions(), reads_it);
           });
  }

  /// The absmax that a row's value is in proportion to, but for a least value.
  std::optional<int> peak_behind(const Expr& scale) const {
    if (scale.kind == kStage) {
      const Stage& stage = kernel().stages[scale.stage];
      if (stage.kind == StageKind::kPerResult) return peak_behind(stage.finish);
      return is_plain_fold(stage, Op::kAbsMax) ? std::optional(scale.stage) : std::nullopt;
    }
    const bool keeps_proportion =
        scale.kind == kMax || scale.kind == kMultiply || scale.kind == kDivide;
    return keeps_proportion ? peak_behind(scale.operands[0]) : std::nullopt;
  }

  /// If an output's value is that of a quantiser, this notes so, and takes the quotient out of its
  /// stage: the store then divides.
  void find_quantiser(const Stage& output, Expr& value) {
    const bool rounds = output.out_dtype == DType::kI8 && value.kind == kRound;
    Expr& name = rounds ? value.operands[0] : value;
    Expr quotient = through_names(name, kernel());
    if (!(rounds || is_fp8(output.out_dtype)) || quotient.kind != kCoarseQuotient) return;
    const std::optional<int> peak = peak_behind(quotient.operands[1]);
    if (!peak) return;
    const Stage& fold = kernel().stages[*peak];
    Expr& dividend = quotient.operands[0];
    if (fold.where || through_names(fold.map, kernel()) != through_names(dividend, kernel()))
      return;
    if (dividend.kind != kStage) dividend = named(StageKind::kPerElement, dividend);
    name = std::move(quotient);
    lowered_.peaks[output.output] = *peak;
  }

  Expr divide_by_row(const Expr& dividend, const Expr& divisor, bool coarse) {
    // Another phase may find that the divisor varies, and would then get other bits.
    if (through_names(dividend, kernel()).kind == kExp && !source_.has_other_phases)
      return times_reciprocal(dividend, divisor);
    const Expr reciprocal = named(StageKind::kPerResult, {kRowReciprocal, DType::kF32, {divisor}});
    return named(
        StageKind::kPerElement,
        {coarse ? kCoarseQuotient : kQuotient, DType::kF32, {dividend, divisor, reciprocal}});
  }

  /// Rounding the reciprocal moves the quotient as an error of at most one ulp in the numerator
  /// would. exp() may be off by three, and ours is off by less than two.
  Expr times_reciprocal(Expr numerator, Expr divisor) {
    const auto binary = [](ExprKind kind, const Expr& a, const Expr& b) {
      return Expr{kind, kind == kLess ? DType::kBool : DType::kF32, {a, b}};
    };
    // A softmax's total is at least 1, or 0 under a mask. Others are scaled so that the reciprocal
    // is normal.
    const auto total = divisor.kind == kStage ? totals_.find(divisor.stage) : totals_.end();
    if (total != totals_.end() && !total->second) {
      return binary(kMultiply, numerator,
                    named(StageKind::kPerResult, {kRowReciprocal, DType::kF32, {divisor}}));
    }
    if (total == totals_.end()) {
      const Expr magnitude{kAbs, DType::kF32, {divisor}};
      const auto choose = [&](const Expr& low, const Expr& high, double factor, const Expr& other) {
        return Expr{kSelect, DType::kF32, {binary(kLess, low, high), real(factor), other}};
      };
      const Expr scale =
          named(StageKind::kPerResult, choose(magnitude, real(0x1p-96), 0x1p32,
                                              choose(real(0x1p96), magnitude, 0x1p-32, real(1))));
      numerator = binary(kMultiply, numerator, scale);
      divisor = binary(kMultiply, divisor, scale);
    }
    return binary(kMultiply, numerator,
                  named(StageKind::kPerResult, binary(kDivide, real(1), divisor)));
  }

  /// The maximum whose state this stage shares in one pass; itself if it is that maximum.
  const Stage* shared_top(const Stage& stage) const {
    for (const Stage& total : source_.stages) {
      // Two passes pay only where the exponentials of the second can be held for a third.
      if (softmax_ != Softmax::kOnePass && total.op != Op::kLogSumExp) continue;
      const std::optional<int> top = top_of_total(total, source_);
      if (top && (&total == &stage || &source_.stages[*top] == &stage))
        return &source_.stages[*top];
    }
    return nullptr;
  }

  /// Of what the op's mask keeps; with `is_running`, as far as its scan has come.
  int add_count(const Stage& op, bool is_running = false) {
    return add({.kind = is_running ? StageKind::kScan : StageKind::kFold,
                .op = Op::kCountNonzero,
                .map = op.where.value_or(Expr{.integer = 1}),
                .acc_dtype = DType::kBool,
                .result_type = DType::kI64,
                .finish = {.kind = kAcc, .type = DType::kI64},
                .exclusive = is_running && op.exclusive,
                .reverse = is_running && op.reverse,
                .own = op.own},
               {info_of(Op::kCountNonzero).result});
  }

  Stage lower_top_k(Stage stage) {
    if (stage.where) stage.where = split_up(renumbered(*stage.where));
    const auto with_count = [&](const Expr& expr) {
      return with_nodes(renumbered(expr), [&](const Expr& leaf) {
        return leaf.kind == kCount && stage.where ? reference(add_count(stage)) : leaf;
      });
    };
    stage.ranking.by = split_up(with_count(stage.ranking.by));
    stage.map = is_arg_op(stage.op) ? stage.ranking.by : split_up(with_count(stage.map));
    stage.finish = with_count(stage.finish);
    return stage;
  }

  /// Adds the fold or the scan, whose place goes to `place`, and returns its `finish`.
  Expr lower_fold(const Stage& stage, int& place) {
    Stage fold = stage;
    FoldResult result{info_of(stage.op).result};
    if (const Stage* top = shared_top(stage)) {
      fold.op = Op::kLogSumExp;
      fold.map = top->map;
      result.pattern = top == &stage          ? "{reducer}::greatest({state})"
                       : stage.op == Op::kSum ? "{reducer}::total({state}, {count})"
                                              : "{reducer}::excess({state}, {count})";
    }
    const bool inverts = is_inverted(stage);
    if (inverts) result.pattern = info_of(stage.op).inverse;
    if (fold.where || fold.exclusive || has_segments(source_)) {
      if (is_arg_op(fold.op)) result.pattern = "index_or_none({state}.index)";
      // With nothing kept, its state is still that of a maximum: -inf.
      if (fold.op == Op::kAbsMax && is_float(fold.acc_dtype)) {
        result.pattern = "max<{type}>({state}.value, 0)";
      }
    }
    if (fold.where) fold.where = split_up(renumbered(*fold.where));
    if ((fold.where || fold.scans()) && result.pattern.find("{count}") != std::string_view::npos) {
      result.count_stage = add_count(fold, fold.scans());
    }
    const auto with_count = [&](const Expr& leaf) {
      return leaf.kind == kCount && fold.where ? reference(add_count(fold)) : leaf;
    };
    const auto lower_map = [&](Expr& map) {
      map = split_up(with_nodes(renumbered(map), with_count));
    };
    lower_map(fold.map);
    // Such a sum passes over most pieces, so their zeros need no place.
    if (const Expr& term = through_names(fold.map, kernel());
        fold.op == Op::kSum && is_mostly_zero(term, kernel())) {
      fold.map = term;
    }
    if (fold.reach) {
      lower_map(fold.ranking.by);
      fold.reach = renumbered(*fold.reach);
    }
    for (StateField& field : fold.state) lower_map(field.map);
    fold.name.clear();
    fold.finish = {.kind = kAcc, .type = stage.result_type};
    fold.out_dtype = stage.result_type;
    fold.output = -1;
    fold.at.clear();
    place = add(fold, result);
    if (inverts) return reference(place);

    folds_.push_back(place);  // Its own `finish` may read its fields.
    const Expr finish = renumbered(stage.finish);
    folds_.pop_back();
    return with_nodes(finish, [&](const Expr& leaf) {
      if (leaf.kind == kCount && fold.scans()) return reference(add_count(fold, true));
      return leaf.kind == kAcc ? reference(place) : with_count(leaf);
    });
  }

  const Kernel& source_;
  const Softmax softmax_;
  Lowered lowered_;
  // For each stage of the source so far: the stage that has its value, and its fold if it has one.
  std::vector<int> values_;
  std::vector<int> folds_;
  /// The stages that are a softmax's total, and whether each has a mask.
  std::map<int, bool> totals_;
};

}  // namespace

Lowered lower(const Kernel& kernel, Softmax softmax) { return Lowering(kernel, softmax).run(); }

const Expr& through_names(const Expr& expr, const Kernel& kernel) {
  const Expr* meant = &expr;
  while (meant->kind == kStage && kernel.stages[meant->stage].kind == StageKind::kPerElement) {
    meant = &kernel.stages[meant->stage].finish;
  }
  return *meant;
}

bool widens_bf16(const Expr& expr) {
  return expr.kind == kCast && expr.type == DType::kF32 && expr.operands[0].kind == kInput &&
         expr.operands[0].type == DType::kBF16;
}

bool rounds_to_bf16(const Expr& expr) {
  const auto is_cast = [](const Expr& own, DType from, DType to) {
    return own.kind == kCast && own.type == to && own.operands[0].type == from;
  };
  return is_cast(expr, DType::kBF16, DType::kF32) &&
         is_cast(expr.operands[0], DType::kF32, DType::kBF16);
}

bool varies(const Expr& expr, const Kernel& kernel) {
  return any_node(expr, [&](const Expr& node) { return is_per_element(node, kernel); });
}

bool is_per_window(const Kernel& lowered, const Stage& stage) {
  return stage.kind == StageKind::kPerResult && stage.is_stored() && stage.at.empty() &&
         !lowered.outputs[stage.output].has_own_axes() &&
         !lowered.is_per_row(lowered.outputs[stage.output]);
}

bool is_per_element(const Expr& node, const Kernel& kernel) {
  return node.kind == kIndex || (node.kind == kCoord && kernel.reduces(node.slot)) ||
         (node.kind == kInput && !kernel.is_per_row(kernel.inputs[node.slot])) ||
         (is_reference(node) && kernel.stages[node.stage].is_per_element());
}

}  // namespace foldsmith
