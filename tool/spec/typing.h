#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tool/ir/kernel.h"
#include "tool/spec/syntax.h"

// An expression computes in bool, in 64-bit integers, and in one float type. Narrower values are
// widened where they are read; the compiler narrows the arithmetic again where that is exact.

namespace foldsmith::spec {

/// How far an index or a count can go.
struct Reach {
  int64_t past_count = 0;  ///< Its greatest value, less the extent.
  bool is_index = false;
  std::vector<Size> extents;  ///< As in CountLimit.
  int64_t least = 0;          ///< Below 0 if it may say "none", as an arg op of no elements does.
};

/// What an integer min, max or top-k gives where it has no element.
struct Identity {
  int64_t value;
  bool is_least;
};

struct Value {
  Expr expr;
  /// The type that a result made of this value is stored in by default, where that is not
  /// expr.type. An input or a cast sets it. Float arithmetic keeps it; integer arithmetic does not.
  std::optional<DType> storage;
  bool non_negative = false;         ///< An i64 that may meet a u64.
  std::optional<Expr> whole;         ///< See whole.h.
  std::optional<Reach> position;     ///< If it is an index or a count; see positions.h.
  bool caps_position = false;        ///< A condition that compares one with a constant.
  std::optional<Identity> identity;  ///< If it is such a result itself.

  DType stored_type() const { return storage.value_or(expr.type); }
};

struct Binding {
  std::string name;
  std::optional<Value> value;  ///< Nothing if the name cannot be used here.
  std::string why_not;         ///< Empty if an error that explains it has been noted.
};

/// The names that an expression can see. The first that matches applies.
using Scope = std::vector<Binding>;

/// Resolves names and types; notes an error where it returns nothing.
/// `float_type` is what the result is wanted in, if that is a float: the expression then computes
/// in at least that type, and multiplies integer inputs in it too.
std::optional<Value> check_expression(const Syntax& syntax, const Scope& scope,
                                      std::optional<DType> float_type, Diagnostics& diagnostics);

/// A kCast, except where the type is right already, or a literal can take it. Conversions that
/// cannot change the value are dropped from under it.
Expr convert(Expr expr, DType type);

/// Whether every value of `from` is a value of `to`, and of the same sort: integer or float.
bool holds_all(DType to, DType from);

/// The default type of a result that is made from values of this type. The smallest hold too few.
constexpr DType result_storage(DType type) {
  return is_minifloat(type) ? DType::kF32 : whole_byte_twin(type);
}

/// bool, or a type of at least 32 bits.
constexpr bool is_compute_type(DType type) { return type == DType::kBool || size_of(type) >= 4; }

}  // namespace foldsmith::spec
