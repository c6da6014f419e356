#include "tool/spec/gradient/terms.h"

#include <cmath>

namespace foldsmith::spec::gradient {
namespace {

using enum ExprKind;

/// Whether a scale can take this number without rounding, and without leaving the range of f32.
bool fits_scale(double scale, double number, bool divides) {
  int exponent = 0;
  const bool is_exact = std::abs(std::frexp(number, &exponent)) == 0.5 ||
                        (!divides && std::abs(number) <= 64 && number == std::floor(number) &&
                         std::abs(std::frexp(scale, &exponent)) == 0.5);
  const double result = std::abs(divides ? scale / number : scale * number);
  return is_exact && (result == 0 || (result >= 0x1p-30 && result <= 0x1p30));
}

bool has_condition(const Term& term, const Condition& condition) {
  return std::ranges::count(term.conditions, condition) != 0;
}

Fingerprint fingerprint_without_scale(const Graph& graph, const Term& term) {
  Fingerprint product = kOne;
  Fingerprint divisor = kOne;
  for (const auto& [value, divides] : term.factors) {
    (divides ? divisor : product) = (divides ? divisor : product) * graph[value].fingerprint;
  }
  for (const auto& [test, holds, mask] : term.conditions) {
    if (!mask.empty()) continue;
    product = product * (holds ? graph[test].fingerprint : kOne - graph[test].fingerprint);
  }
  return product / divisor;
}

bool is_zero(const Syntax& formula) {
  return formula.kind == Syntax::Kind::kInteger && formula.integer == 0;
}

void multiply_by_formula(Graph& graph, Term& term, const Syntax& formula,
                         const Graph::Resolver& names, bool divides) {
  const auto read = [&](const Syntax& part) { return graph.read(part, names, graph.is_wide()); };
  const auto take = [&](size_t operand, bool inverts = false) {
    multiply_by_formula(graph, term, formula.operands[operand], names, divides != inverts);
  };
  const ExprKind kind = formula.operation != nullptr ? formula.operation->kind : kLiteral;
  if (kind == kMultiply || kind == kDivide) {
    take(0);
    take(1, kind == kDivide);
  } else if (kind == kNegate) {
    term.scale = -term.scale;
    take(0);
  } else if (kind == kSelect && (is_zero(formula.operands[1]) || is_zero(formula.operands[2]))) {
    const bool holds = is_zero(formula.operands[2]);
    require(graph, term, read(formula.operands[0]), holds);
    take(holds ? 1 : 2);
  } else {
    multiply(graph, term, read(formula), divides);
  }
}

}  // namespace

void multiply(Graph& graph, Term& term, Id value, bool divides) {
  const Vertex& vertex = graph[value];
  const std::vector<Id>& operands = vertex.operands;
  if (const std::optional<double> number = graph.constant(value)) {
    if (fits_scale(term.scale, *number, divides)) {
      term.scale = divides ? term.scale / *number : term.scale * *number;
      return;
    }
  } else if (is_float(vertex.type) && vertex.is(kNegate)) {
    term.scale = -term.scale;
    return multiply(graph, term, operands[0], divides);
  } else if (is_float(vertex.type) && vertex.is(kMultiply) &&
             (graph.constant(operands[0]) || graph.constant(operands[1]))) {
    multiply(graph, term, operands[0], divides);
    return multiply(graph, term, operands[1], divides);
  }
  value = graph.as_float(value);
  const Fingerprint own = graph[value].fingerprint;
  const auto inverse = std::ranges::find_if(term.factors, [&](const Factor& factor) {
    const Fingerprint other = graph[factor.value].fingerprint;
    return own != kZero && (factor.divides == divides ? own * other == kOne : own == other);
  });
  if (inverse != term.factors.end()) {
    term.factors.erase(inverse);
  } else {
    term.factors.push_back({value, divides});
  }
}

void multiply(Graph& graph, Term& term, const Syntax& formula, const Graph::Resolver& names) {
  multiply_by_formula(graph, term, formula, names, /*divides=*/false);
}

void require(Graph& graph, Term& term, Id test, bool holds) {
  test = graph.as_condition(test);
  const Vertex& vertex = graph[test];
  const std::vector<Id>& operands = vertex.operands;
  if (vertex.is(kNot)) return require(graph, term, operands[0], !holds);
  if (vertex.is(kNotEqual) && (!vertex.has_floats || vertex.is_wide == graph.is_wide())) {
    return require(graph, term, graph.apply(kEqual, operands), !holds);
  }
  if (vertex.is(holds ? kAnd : kOr)) {
    for (const Id operand : operands) require(graph, term, operand, holds);
  } else if (vertex.is(kEqual) && graph.constant(operands[0]) && graph.constant(operands[1])) {
    if ((graph.constant(operands[0]) == graph.constant(operands[1])) != holds) term.scale = 0;
  } else if (has_condition(term, {test, !holds})) {
    term.scale = 0;
  } else if (!has_condition(term, {test, holds})) {
    term.conditions.push_back({test, holds});
    const Term before = term;
    std::erase_if(term.conditions, [&](const Condition& guard) {
      return !guard.mask.empty() && std::ranges::all_of(guard.mask, [&](const Condition& kept) {
        return has_condition(before, kept);
      });
    });
  }
}

Fingerprint fingerprint_of(const Graph& graph, const Terms& terms) {
  Fingerprint sum = kZero;
  for (const Term& term : terms) {
    sum = sum + Fingerprint::of_number(term.scale) * fingerprint_without_scale(graph, term);
  }
  return sum;
}

Terms merged(const Graph& graph, Terms terms) {
  Terms result;
  std::map<Fingerprint, size_t> places;
  for (Term& term : terms) {
    if (term.scale == 0) continue;
    const auto [place, is_new] =
        places.try_emplace(fingerprint_without_scale(graph, term), result.size());
    if (is_new) {
      result.push_back(std::move(term));
    } else {
      result[place->second].scale += term.scale;
    }
  }
  std::erase_if(result, [](const Term& term) { return term.scale == 0; });
  return result;
}

std::vector<Condition> take_common_conditions(Terms& terms) {
  std::vector<Condition> common = terms.front().conditions;
  for (const Term& term : terms) {
    std::erase_if(common, [&](const Condition& own) { return !has_condition(term, own); });
  }
  for (Term& term : terms) {
    for (const Condition& own : common) std::erase(term.conditions, own);
  }
  return common;
}

Term as_one_term(Graph& graph, Terms terms) {
  Term whole{.conditions = take_common_conditions(terms)};
  if (std::ranges::none_of(terms, [](const Term& term) { return term.conditions.empty(); })) {
    Id any = test_of(graph, terms.front().conditions);
    for (const Term& term : std::span(terms).subspan(1)) {
      any = graph.apply(kOr, {any, test_of(graph, term.conditions)});
    }
    whole.conditions.push_back({any});
  }
  multiply(graph, whole, value_of(graph, std::move(terms)));
  return whole;
}

Terms summed(Graph& graph, const Terms& terms, Axes along, Axes reduced, const std::string& label) {
  if (reduced == 0) return terms;
  Terms result;
  for (const Term& term : terms) {
    Term inside;
    Term outside{.scale = term.scale};
    const auto side_of = [&](Id id) -> Term& {
      return (graph[id].axes & reduced) != 0 ? inside : outside;
    };
    for (const Factor& factor : term.factors) side_of(factor.value).factors.push_back(factor);
    for (const Condition& own : term.conditions) side_of(own.test).conditions.push_back(own);
    const bool only_counts = inside.factors.empty() && inside.conditions.empty();
    const Id sum =
        only_counts ? graph.extent(reduced)
                    : graph.labelled(
                          graph.fold(Op::kSum, value_of(graph, {inside}), along, reduced), label);
    if (!inside.conditions.empty()) {
      outside.conditions.push_back(
          {graph.apply(kEqual, {sum, graph.whole(0)}), false, inside.conditions});
    }
    // The sum goes first, so that the other factors scale it one by one.
    const std::vector<Factor> others = std::exchange(outside.factors, {});
    multiply(graph, outside, sum);
    for (const auto& [value, divides] : others) multiply(graph, outside, value, divides);
    result.push_back(std::move(outside));
  }
  return result;
}

}  // namespace foldsmith::spec::gradient
