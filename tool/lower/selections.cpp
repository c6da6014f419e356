#include "tool/lower/selections.h"

#include <algorithm>

#include "tool/lower/terms.h"

namespace foldsmith {
namespace {

using enum ExprKind;

/// A merge takes the square of this in instructions.
constexpr int kMostFoldedRanks = 4;

Expr key_of(const Ranking& ranking) {
  return {ranking.largest ? kKeyOfLargest : kKeyOfLeast, key_type(ranking), {ranking.by}};
}

bool is_key(const Expr& node) { return node.kind == kKeyOfLargest || node.kind == kKeyOfLeast; }

bool has_any(const Stage& stage, const std::function<bool(const Expr&)>& test) {
  return std::ranges::any_of(stage.expressions(),
                             [&](const Expr* expr) { return any_node(*expr, test); });
}

bool has_plain_total(const Stage& stage) {
  return stage.ranks() && stage.op == Op::kTopK && stage.ranking.k <= kMostFoldedRanks &&
         is_float(stage.map.type) && stage.map == stage.ranking.by && stage.finish.kind == kAcc;
}

/// Outside an op, `index` and `count` go by the kernel's axes. This has them go by the op's.
Expr outside_op(const Expr& expr, const Domain& domain, const Kernel& kernel) {
  if (domain.axes == kernel.axes) return expr;
  return with_nodes(expr,
                    [&](const Expr& node) { return terms::spelt_out(node, domain.axes, kernel); });
}

Expr add_in_top(Stage stage, Kernel& kernel) {
  const Domain domain = kernel.domain_of(stage);
  if (stage.where && has_any(stage, [](const Expr& node) { return node.kind == kCount; })) {
    Stage counter = terms::plain_fold(Op::kCountNonzero, *stage.where, domain, DType::kI64);
    counter.own = stage.own;
    const Expr where = *stage.where;
    const Expr count = terms::append_stage(kernel, std::move(counter));
    stage.rewrite([&](const Expr& node) { return node.kind == kCount ? count : node; });
    stage.where = where;
  }
  // A row of one element keeps it.
  Expr is_in = terms::truth(true);
  if (!domain.axes.empty()) {
    const Expr key = key_of(stage.ranking);
    const int search =
        terms::append_stage(kernel, {.name = stage.name,
                                     .op = Op::kInTop,
                                     .map = stage.map,
                                     .where = stage.where,
                                     .state = {{"key", key.type}, {"last", DType::kU32}},
                                     .ranking = stage.ranking,
                                     .reach = stage.reach,
                                     .own = stage.own})
            .stage;
    const Expr last_key{.kind = kField, .type = key.type, .stage = search};
    const Expr last_index{.kind = kField, .type = DType::kU32, .slot = 1, .stage = search};
    const Expr is_early =
        terms::test(kLessEqual, terms::cast({kIndex, DType::kI64}, DType::kU32), last_index);
    is_in = terms::test(kBitOr, terms::test(kGreater, key, last_key),
                        terms::test(kBitAnd, terms::test(kEqual, key, last_key), is_early));
  }
  if (stage.where) is_in = terms::test(kBitAnd, *stage.where, is_in);
  const Expr value =
      with_nodes(stage.finish, [&](const Expr& node) { return node.kind == kAcc ? is_in : node; });
  Stage each{.name = stage.name,
             .kind = StageKind::kPerElement,
             .finish = outside_op(value, domain, kernel),
             .out_dtype = stage.out_dtype,
             .output = stage.output,
             .at = stage.at};
  if (domain.along.size() != kernel.shape.size()) each.own = {domain.along, {}};
  return terms::append_stage(kernel, std::move(each));
}

}  // namespace

Kernel with_folded_totals(Kernel kernel) {
  const auto is_unstored = [](const Stage& stage) { return stage.ranks() && !stage.is_stored(); };
  if (!kernel.reads_top_k() && std::ranges::none_of(kernel.stages, is_unstored)) {
    return kernel;
  }
  terms::rebuild(kernel, [&](Stage stage) {
    // A fold follows its top-k, which still has the ranks.
    stage.rewrite([&](Expr node) {
      if (node.kind == kRank && kernel.stages[node.stage].folds()) --node.stage;
      return node;
    });
    Expr value = terms::append_stage(kernel, stage);
    if (!has_plain_total(stage)) return value;
    Stage fold = terms::plain_fold(Op::kTopK, key_of(stage.ranking), {}, stage.result_type);
    fold.name = stage.name;
    fold.where = stage.where;
    fold.ranking = {stage.ranking.k, stage.ranking.largest};
    fold.own = stage.own;
    return terms::append_stage(kernel, std::move(fold));
  });
  // What nothing needs would still rule out windows.
  const std::vector<bool> is_needed = kernel.needed_stages();
  for (size_t i = 0; i < is_needed.size(); ++i) {
    if (!is_needed[i]) kernel.stages[i] = {.kind = StageKind::kPerResult};
  }
  return kernel;
}

Kernel with_searches(Kernel kernel) {
  terms::rebuild(kernel, [&](Stage stage) {
    return stage.kind == StageKind::kInTop ? add_in_top(std::move(stage), kernel)
                                           : terms::append_stage(kernel, std::move(stage));
  });
  return kernel;
}

bool has_weights(const Stage& search) {
  return search.map.kind != kLiteral || search.map.real != 1;
}

std::optional<int> search_tested_by(const Expr& node) {
  if (node.kind != kBitOr || node.operands[0].kind != kGreater) return std::nullopt;
  const std::vector<Expr>& compared = node.operands[0].operands;
  if (!is_key(compared[0]) || compared[1].kind != kField) return std::nullopt;
  return compared[1].stage;
}

DType key_type(const Ranking& ranking) {
  return size_of(ranking.by.type) == 8 ? DType::kU64 : DType::kU32;
}

}  // namespace foldsmith
