#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tool/ir/kernel.h"
#include "tool/reference/bounds.h"
#include "tool/reference/range.h"

namespace foldsmith {

/// One field of many states of a custom reducer. Floats are computed in f64.
struct FieldEstimates {
  std::vector<Number> values;
  std::vector<double> errors;  ///< How far a kernel's value may be from each.
};

/// By field.
using States = std::vector<FieldEstimates>;

/// Runs a custom reducer on the host. Nothing is known of its combine but the expression, so errors
/// are bounded to first order: each operand is moved by its own error to see how the result moves.
class CustomReducer {
 public:
  CustomReducer(const Stage& stage, std::span<const Number> scalars);

  /// The states of single elements, from each field's map, with the error of passing through
  /// `depth` merges.
  States lift(std::span<const Terms> fields, size_t depth) const;

  /// Puts the identity in place of each state that `kept` leaves out.
  void leave_out(States& states, const Terms& kept) const;

  /// Reduces each of `rows` runs of `count` states to one.
  States reduce(States states, size_t rows, size_t count) const;

  /// Replaces each state by the stage's running one, within runs of `count`.
  States scan(const States& states, size_t count) const;

  /// What a kernel may give for a field.
  Range range(const States& states, size_t field, size_t position) const;

  /// An example, made from these states of single elements, in which the identity is not one or
  /// the combine is not associative, or a fold's is not commutative.
  std::optional<std::string> find_broken_law(const States& singles) const;

 private:
  struct Field {
    const StateField* spec;
    Expr combine;     ///< In f64 wherever the spec's is in f32.
    double rounding;  ///< The relative error of one merge.
  };

  States identities(size_t count) const;
  std::vector<bool> find_explosive(const States& states) const;
  States accumulate(States states, size_t span, std::span<size_t> sure_steps) const;
  States combine(States left, States right) const;
  std::vector<Number> evaluate_field(const Field& field, const States& left,
                                     const States& right) const;
  std::optional<size_t> first_difference(const States& a, const States& b) const;
  std::string describe(const States& states, size_t position) const;

  const Stage& stage_;
  std::vector<Field> fields_;
  std::span<const Number> scalars_;
};

}  // namespace foldsmith
