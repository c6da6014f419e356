#include <bit>
#include <cmath>

#include "tool/spec/gradient/terms.h"

// From a sum of products to one expression. A value is `fine` if it differs between the elements of
// a row. The others are worked out once for each row, so they cost nothing as long as they stay
// together.

namespace foldsmith::spec::gradient {
namespace {

using enum ExprKind;

class Arranger {
 public:
  explicit Arranger(Graph& graph) : graph_(graph) {}

  /// Puts a value that the forward kernel has in place of a divisor, or of a pair with a row's
  /// factor in it. The second has the size of the forward values, where each alone may overflow.
  void reuse_products(Term& term) {
    std::vector<Factor>& factors = term.factors;
    std::vector<Fingerprint> fingerprints;
    for (Factor& factor : factors) {
      const Vertex& vertex = graph_[factor.value];
      fingerprints.push_back(factor.divides ? kOne / vertex.fingerprint : vertex.fingerprint);
      if (!factor.divides) continue;
      if (const auto known = graph_.known_product(fingerprints.back(), vertex.axes)) {
        factor = {*known};
      }
    }
    for (size_t later = 1; later < factors.size(); ++later) {
      for (size_t first = later; first-- > 0;) {
        const std::optional<Id> known = graph_.known_product(
            fingerprints[first] * fingerprints[later],
            graph_[factors[first].value].axes | graph_[factors[later].value].axes);
        if (!known || (is_fine(factors[first].value) && is_fine(factors[later].value))) continue;
        factors[later] = {*known};
        fingerprints[later] = graph_[*known].fingerprint;
        factors.erase(factors.begin() + first);
        fingerprints.erase(fingerprints.begin() + first);
        first = --later;
      }
    }
  }

  Id with_conditions(Terms terms) {
    if (terms.empty()) return graph_.real(0);
    if (std::vector<Condition> common = take_common_conditions(terms); !common.empty()) {
      const Id value = with_conditions(std::move(terms));
      return graph_.apply(kSelect, {test_of(graph_, std::move(common)), value, graph_.real(0)});
    }
    std::map<Id, int> counts;
    for (const Term& term : terms) {
      for (const Condition& condition : term.conditions) ++counts[condition.test];
    }
    if (counts.empty()) return factored(std::move(terms));
    const Id test = std::ranges::max_element(counts, {}, [&](const auto& entry) {
                      return std::pair(entry.second, is_fine(entry.first));
                    })->first;
    Terms met;
    Terms unmet;
    Terms rest;
    for (Term& term : terms) {
      (std::erase(term.conditions, Condition{test, true}) != 0    ? met
       : std::erase(term.conditions, Condition{test, false}) != 0 ? unmet
                                                                  : rest)
          .push_back(std::move(term));
    }
    const Id chosen = graph_.apply(
        kSelect, {test, with_conditions(std::move(met)), with_conditions(std::move(unmet))});
    rest.push_back({.factors = {{chosen}}});
    return with_conditions(std::move(rest));
  }

 private:
  bool is_fine(Id id) const { return (graph_[id].axes & graph_.row_axes()) != 0; }

  size_t count_fine(const Term& term) const {
    return std::ranges::count_if(term.factors, [&](Factor own) { return is_fine(own.value); });
  }

  /// How many operations it saves to take the factor out of the terms that have it, and one more.
  int gain_of(Factor factor, const Terms& terms) const {
    const bool is_all_coarse =
        std::ranges::all_of(terms, [&](const Term& term) { return count_fine(term) == 0; });
    int holders = 0;
    bool frees_one = is_all_coarse || is_fine(factor.value);
    for (const Term& term : terms) {
      const size_t fine = count_fine(term);
      if (std::ranges::count(term.factors, factor) == 0 || (fine == 0 && !is_all_coarse)) continue;
      ++holders;
      frees_one |= term.factors.size() == fine + 1;
    }
    return frees_one ? holders : 0;
  }

  Axes axes_of(const Term& term) const {
    Axes axes = 0;
    for (const Factor& factor : term.factors) axes |= graph_[factor.value].axes;
    return axes;
  }

  /// Whether the terms are a value and a reduction that many such values share, as in a softmax.
  /// Their sum may overflow where its product with a small factor does not, but its half cannot.
  bool is_deviation(const Terms& terms) const {
    const auto is_op = [&](Factor own) { return graph_[own.value].kind == Vertex::Kind::kOp; };
    const auto is_shared = [&](const Term& term, const Term& other) {
      return std::ranges::any_of(term.factors, is_op) && axes_of(term) != axes_of(other) &&
             lies_within(axes_of(term), axes_of(other));
    };
    return terms.size() == 2 && (is_shared(terms[0], terms[1]) || is_shared(terms[1], terms[0]));
  }

  Id factored(Terms terms) {
    std::pair best(1, true);
    std::optional<Factor> chosen;
    for (const Term& term : terms) {
      for (const Factor& factor : term.factors) {
        const std::pair worth(gain_of(factor, terms), is_fine(factor.value));
        if (worth <= best) continue;
        best = worth;
        chosen = factor;
      }
    }
    if (!chosen) return added(std::move(terms));
    Terms holders;
    Terms rest;
    for (Term& term : terms) {
      (std::ranges::count(term.factors, *chosen) != 0 ? holders : rest).push_back(std::move(term));
    }
    Term outer;
    for (const Factor factor : std::vector(holders.front().factors)) {
      const auto lacks = [&](const Term& term) {
        return std::ranges::count(term.factors, factor) == 0;
      };
      if (std::ranges::any_of(holders, lacks)) continue;
      for (Term& term : holders) term.factors.erase(std::ranges::find(term.factors, factor));
      outer.factors.push_back(factor);
    }
    const bool halves = is_deviation(holders);
    for (Term& term : holders) term.scale *= halves ? 0.5 : 1;
    outer.factors.insert(outer.factors.begin(), {factored(std::move(holders))});
    if (halves) outer = {.scale = 2, .factors = {{multiplied(outer)}}};
    rest.insert(rest.begin(), std::move(outer));
    return factored(std::move(rest));
  }

  Id added(Terms terms) {
    std::ranges::stable_partition(terms, [&](const Term& term) { return count_fine(term) == 0; });
    std::optional<Id> total;
    for (Term& term : terms) {
      const bool subtracts = total && term.scale == -1 && count_fine(term) == term.factors.size();
      if (subtracts) term.scale = 1;
      const Id first_new = graph_.size();
      const Id value = multiplied(term);
      const std::vector<Id>& operands = graph_[value].operands;
      if (!total) {
        total = value;
      } else if (value >= first_new && graph_[value].is(kMultiply)) {
        const Id left = subtracts ? graph_.apply(kNegate, {operands[0]}) : operands[0];
        total = graph_.apply(kFma, {left, operands[1], *total});
      } else if (!subtracts && graph_[*total].is(kNegate)) {
        total = graph_.apply(kSubtract, {value, graph_[*total].operands[0]});
      } else {
        total = graph_.apply(subtracts ? kSubtract : kAdd, {*total, value});
      }
    }
    return *total;
  }

  /// From left to right, but starting with a factor that does not divide.
  Id chained(std::vector<Factor> factors) {
    const auto first = std::ranges::find(factors, false, &Factor::divides);
    Id value = first == factors.end() ? graph_.real(1) : first->value;
    if (first != factors.end()) factors.erase(first);
    for (const auto& [next, divides] : factors) {
      value = graph_.apply(divides ? kDivide : kMultiply, {value, next});
    }
    return value;
  }

  Id multiplied(const Term& term) {
    std::vector<Factor> fine;
    std::vector<Factor> coarse;
    for (const Factor& factor : term.factors) {
      (is_fine(factor.value) ? fine : coarse).push_back(factor);
    }
    const bool negates = term.scale == -1;
    if (std::abs(term.scale) != 1) coarse.push_back({graph_.real(term.scale)});
    const auto with_sign = [&](Id value) {
      return negates ? graph_.apply(kNegate, {value}) : value;
    };
    if (std::ranges::all_of(coarse, &Factor::divides)) {
      fine.insert(fine.end(), coarse.begin(), coarse.end());
      return with_sign(chained(std::move(fine)));
    }
    fine.push_back({with_sign(chained(std::move(coarse)))});
    return chained(std::move(fine));
  }

  Graph& graph_;
};

}  // namespace

Id test_of(Graph& graph, std::vector<Condition> conditions) {
  std::ranges::sort(conditions, {}, [&](const Condition& own) {
    return std::pair(std::popcount(graph[own.test].axes), own.test);
  });
  std::optional<Id> all;
  for (const auto& [test, holds, mask] : conditions) {
    const Vertex& vertex = graph[test];
    const bool has_opposite =
        vertex.is(kEqual) && (!vertex.has_floats || vertex.is_wide == graph.is_wide());
    const Id next = holds          ? test
                    : has_opposite ? graph.apply(kNotEqual, vertex.operands)
                                   : graph.apply(kNot, {test});
    all = all ? graph.apply(kAnd, {*all, next}) : next;
  }
  return *all;
}

Id value_of(Graph& graph, Terms terms) {
  Arranger arranger(graph);
  for (Term& term : terms) arranger.reuse_products(term);
  return arranger.with_conditions(std::move(terms));
}

}  // namespace foldsmith::spec::gradient
