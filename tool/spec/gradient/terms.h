#pragma once

#include "tool/spec/gradient/graph.h"

// While it is derived, a gradient is a sum of products. In that form terms can cancel, and what is
// the same along a row can be taken out of a sum over it.

namespace foldsmith::spec::gradient {

struct Factor {
  Id value;
  bool divides = false;

  bool operator==(const Factor&) const = default;
};

struct Condition {
  Id test;
  bool holds = true;
  /// If there are any, the test is that a sum under this mask is not 0. It keeps a sum of nothing
  /// from meeting an infinite factor, and is needless at the elements that the mask keeps.
  std::vector<Condition> mask;

  bool operator==(const Condition& other) const {
    return test == other.test && holds == other.holds;
  }
};

/// The product where all conditions are met. Elsewhere it is exactly 0, whatever its factors are.
struct Term {
  double scale = 1;
  std::vector<Factor> factors;
  std::vector<Condition> conditions;
};

using Terms = std::vector<Term>;

void multiply(Graph& graph, Term& term, Id value, bool divides = false);
void require(Graph& graph, Term& term, Id test, bool holds = true);

/// Multiplies by a formula of tool/ir, whose names mean these values.
void multiply(Graph& graph, Term& term, const Syntax& formula, const Graph::Resolver& names);

Fingerprint fingerprint_of(const Graph& graph, const Terms& terms);

/// With like terms added up, and without those that are 0.
Terms merged(const Graph& graph, Terms terms);

/// The same value as one term of one factor.
Term as_one_term(Graph& graph, Terms terms);

/// The sum over `reduced`, of terms that range over `along`.
Terms summed(Graph& graph, const Terms& terms, Axes along, Axes reduced, const std::string& label);

/// An expression for the terms, arranged to take few operations for each element.
Id value_of(Graph& graph, Terms terms);

/// Whether all of the conditions are met. There must be one.
Id test_of(Graph& graph, std::vector<Condition> conditions);

/// Takes out of the terms the conditions that all of them have.
std::vector<Condition> take_common_conditions(Terms& terms);

}  // namespace foldsmith::spec::gradient
