#include "tool/spec/gradient/adjoints.h"

#include <fmt/format.h>

#include "tool/spec/gradient/ranks.h"
#include "tool/spec/gradient/transpose.h"

namespace foldsmith::spec::gradient {
namespace {

/// Past these, terms would multiply with each step, and seldom cancel.
constexpr size_t kMostTerms = 8;
constexpr size_t kMostFactors = 16;

bool is_reciprocal(const Graph& graph, Id id) {
  const Vertex& vertex = graph[id];
  if (vertex.is(ExprKind::kMultiply)) {
    const Id left = vertex.operands[0];
    const Id right = vertex.operands[1];
    return graph.constant(left).value_or(0) != 0
               ? is_reciprocal(graph, right)
               : graph.constant(right).value_or(0) != 0 && is_reciprocal(graph, left);
  }
  return vertex.is(ExprKind::kRsqrt) ||
         (vertex.is(ExprKind::kDivide) && graph.constant(vertex.operands[0]).value_or(0) != 0);
}

std::string label_of_sum(const Vertex& vertex) {
  const std::string& name = vertex.kind == Vertex::Kind::kInput ? vertex.head.name : vertex.label;
  return name.empty() ? "sum" : "sum_for_" + name;
}

}  // namespace

void Adjoints::add(Id id, Axes along, Term term) {
  if (graph_[id].is_active && term.scale != 0) shares_[id][along].push_back(std::move(term));
}

void Adjoints::propagate() {
  using enum Vertex::Kind;
  for (Id id = static_cast<Id>(shares_.size()); id-- > 0;) {
    const Vertex& vertex = graph_[id];
    if (shares_[id].empty() || vertex.kind == kInput) continue;
    if (vertex.kind == kElement) {
      Terms terms = in_one_sum(id);
      if (terms.empty()) continue;
      auto [along, term] = transposed(graph_, id, as_one_term(graph_, std::move(terms)));
      add(Graph::input(vertex.slot), along, std::move(term));
    } else if (!vertex.is_past_op) {
      // Nothing cancels from here on, so the sums can wait and be taken together.
      for (auto& [along, terms] : shares_[id]) {
        through_operation(id, along, kept_short(merged(graph_, std::move(terms))));
      }
    } else if (Terms terms = simplified(id); terms.empty()) {
      continue;
    } else if (vertex.kind == kRank) {
      through_rank(id, terms);
    } else if (vertex.kind == kField) {
      through_fold(vertex.operands[0], terms);
    } else if (vertex.kind != kOp) {
      through_operation(id, vertex.axes, terms);
    } else if (graph_.form(id).kind == StageKind::kScan) {
      through_scan(id, std::move(terms));
    } else {
      through_fold(id, terms);
    }
  }
}

Id Adjoints::of_input(int slot) { return value_of(graph_, in_one_sum(Graph::input(slot))); }

Terms Adjoints::in_one_sum(Id id) {
  Terms all;
  for (auto& [along, share] : shares_[id]) {
    Terms terms = shortened(merged(graph_, std::move(share)), along);
    if (const Axes reduced = along & ~graph_[id].axes; reduced != 0 && !terms.empty()) {
      const Id sum = graph_.fold(Op::kSum, value_of(graph_, std::move(terms)), along, reduced);
      terms = {{.factors = {{graph_.labelled(sum, label_of_sum(graph_[id]))}}}};
    }
    all.insert(all.end(), terms.begin(), terms.end());
  }
  return all;
}

Terms Adjoints::kept_short(Terms terms) {
  const auto is_long = [](const Term& term) {
    return term.factors.size() + term.conditions.size() > kMostFactors;
  };
  if (terms.size() <= kMostTerms && std::ranges::none_of(terms, is_long)) return terms;
  Term whole = as_one_term(graph_, std::move(terms));
  if (is_long(whole)) whole.conditions = {{test_of(graph_, whole.conditions)}};
  return {whole};
}

/// Adding a sum that is 0 may leave fewer terms. In a cross-entropy it turns the label's
/// probability less 1, which cancels, into the others' total.
Terms Adjoints::shortened(Terms terms, Axes along) const {
  for (const auto& [axes, zero] : vanished_) {
    if (axes != along) continue;
    for (const double sign : {1, -1}) {
      Terms both = terms;
      for (const Term& term : zero) both.emplace_back(term).scale *= sign;
      both = merged(graph_, std::move(both));
      if (both.size() < terms.size()) terms = std::move(both);
    }
  }
  return terms;
}

Terms Adjoints::simplified(Id id) {
  const Vertex& vertex = graph_[id];
  Terms all;
  for (auto& [along, share] : shares_[id]) {
    const Terms terms = summed(graph_, kept_short(merged(graph_, std::move(share))), along,
                               along & ~vertex.axes, label_of_sum(vertex));
    all.insert(all.end(), terms.begin(), terms.end());
  }
  all = merged(graph_, std::move(all));
  if (fingerprint_of(graph_, all) == kZero) {
    if (!all.empty()) vanished_.emplace_back(vertex.axes, std::move(all));
    return {};
  }
  return kept_short(shortened(std::move(all), vertex.axes));
}

void Adjoints::through_operation(Id id, Axes along, const Terms& terms) {
  const Vertex& vertex = graph_[id];
  const Operation* operation = vertex.head.operation;
  const auto names = [&](const Syntax& name) {
    if (name.name == "y") return id;
    const size_t place = name.name.front() - 'a';
    const bool stays_whole = (operation->typing == Typing::kScaling && place == 1) ||
                             (operation->typing == Typing::kConditional && place == 0);
    return stays_whole ? vertex.operands[place] : graph_.as_float(vertex.operands[place]);
  };
  for (size_t i = 0; i < vertex.operands.size(); ++i) {
    const Id operand = vertex.operands[i];
    if (!graph_[operand].is_active) continue;
    if (operation != nullptr && operation->derivatives.empty()) {
      throw Refusal{vertex.head.at,
                    fmt::format("{} has no derivative", quote(operation->spelling))};
    }
    // As for a division, the sum then adds up the quotients. Those are of order 1 in a norm, where
    // the dividends might overflow.
    const bool divides = vertex.is(ExprKind::kMultiply) && graph_[operand].is_past_op &&
                         graph_[operand].axes != along && is_reciprocal(graph_, operand);
    for (Term term : terms) {
      if (divides) {
        multiply(graph_, term, id);
        multiply(graph_, term, operand, /*divides=*/true);
      } else if (operation != nullptr) {
        multiply(graph_, term, derivative_of(*operation, i), names);
      }
      add(operand, along, std::move(term));
    }
  }
}

void Adjoints::through_fold(Id id, const Terms& terms) {
  const OutputDraft& form = graph_.form(id);
  const OpDerivative& derivative = info_of(form.op->value).derivative;
  if (form.kind == StageKind::kScan) {
    throw Refusal{form.op->at,
                  "a custom scan has no derivative; write its backward kernel yourself"};
  }
  if (derivative.formula.empty() || form.kind != StageKind::kFold) {
    throw Refusal{form.op->at,
                  fmt::format("{} has no derivative; write it with sum, max or another built-in op",
                              name_of(form.op->value))};
  }
  const Id map = graph_[id].operands[0];
  const std::optional<Id> where = graph_.where_of(id);
  const Graph::Resolver names = [&](const Syntax& name) {
    if (name.name == "acc") return id;
    if (name.name == "correction") return graph_.real(form.correction);
    if (name.name == "x") {
      const bool is_rounded = graph_[map].type == DType::kF64 && graph_[id].type != DType::kF64;
      return is_rounded ? graph_.cast(map, DType::kF32) : map;
    }
    if (name.name == "count") {
      return graph_.as_float(where ? graph_.op_beside(form, {}, Op::kCountNonzero, *where)
                                   : graph_.extent(graph_.reduced_by(form.domain)));
    }
    const Statistic& other = *std::ranges::find(derivative.statistics, name.name, &Statistic::name);
    const Id mapped = graph_.read(formula_of(other.map), names, graph_.is_wide());
    return graph_.labelled(graph_.op_beside(form, where, other.op, mapped), name.name);
  };
  const Syntax& formula = formula_of(derivative.formula);
  if (derivative.adds_up_to_one) {
    graph_.note_unit_sum(id, graph_.read(formula, names, graph_.is_wide()));
  }
  for (Term term : terms) {
    if (where) require(graph_, term, *where);
    if (derivative.is_flat_at_zero && !form.eps) {
      require(graph_, term, graph_.apply(ExprKind::kEqual, {id, graph_.whole(0)}), false);
    }
    multiply(graph_, term, formula, names);
    add(map, graph_.along_of(form.domain), std::move(term));
  }
}

void Adjoints::through_rank(Id id, const Terms& terms) {
  const Id top_k = graph_[id].operands[0];
  const Id rank = graph_[id].operands[1];
  const OutputDraft& form = graph_.form(top_k);
  if ((graph_[rank].axes & graph_.reduced_by(form.domain)) != 0) {
    throw Refusal{form.op->at,
                  "this top-k has no gradient, as it is read at a rank that varies along its row"};
  }
  for (Term term : terms) {
    require(graph_, term, has_rank(graph_, top_k, rank));
    add(graph_[top_k].operands[0], graph_.along_of(form.domain) | graph_[id].axes, std::move(term));
  }
}

/// An element counts towards all that the scan meets after it.
void Adjoints::through_scan(Id id, Terms terms) {
  OutputDraft back = graph_.form(id);
  if (back.op->value != Op::kSum) {
    throw Refusal{back.op->at, fmt::format("a running {} has no derivative; only a running sum has",
                                           name_of(back.op->value))};
  }
  back.reverse = !back.reverse;
  back.acc_dtype = {graph_.float_type()};
  const Id sum = graph_.op_beside(back, {}, Op::kSum, value_of(graph_, std::move(terms)));
  Term term{.factors = {{graph_.labelled(sum, label_of_sum(graph_[id]))}}};
  if (const std::optional<Id> where = graph_.where_of(id)) require(graph_, term, *where);
  add(graph_[id].operands[0], graph_[id].axes, std::move(term));
}

}  // namespace foldsmith::spec::gradient
