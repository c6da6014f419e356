#pragma once

#include "tool/spec/gradient/terms.h"

namespace foldsmith::spec::gradient {

/// The gradients of the loss by the vertices of a forward kernel.
class Adjoints {
 public:
  /// The graph must have the whole forward kernel.
  explicit Adjoints(Graph& graph) : graph_(graph), shares_(graph.size()) {}

  /// Adds a term that ranges over `along`. It is summed over the axes that the vertex lacks.
  void add(Id id, Axes along, Term term);
  /// Takes all that was added back to the inputs. Throws Refusal.
  void propagate();
  Id of_input(int slot);

 private:
  /// Terms, by the axes that they range over.
  using Shares = std::map<Axes, Terms>;

  Terms in_one_sum(Id id);
  Terms simplified(Id id);
  Terms shortened(Terms terms, Axes along) const;
  Terms kept_short(Terms terms);
  void through_operation(Id id, Axes along, const Terms& terms);
  void through_fold(Id id, const Terms& terms);
  void through_rank(Id id, const Terms& terms);
  void through_scan(Id id, Terms terms);

  Graph& graph_;
  std::vector<Shares> shares_;
  std::vector<std::pair<Axes, Terms>> vanished_;  ///< Sums that have turned out to be 0.
};

}  // namespace foldsmith::spec::gradient
