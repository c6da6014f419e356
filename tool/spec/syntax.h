#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tool/ir/operation.h"
#include "tool/spec/document.h"

namespace foldsmith::spec {

/// In a top-k's `finish`, this call is a name.
inline constexpr std::string_view kTotalOfRanks = "sum(acc)";

/// As a subscript, this name is the current element's own coordinate.
inline constexpr std::string_view kOwnCoordinate = ":";

/// An expression as written, before names and types mean anything.
struct Syntax {
  enum class Kind : uint8_t { kInvalid, kInteger, kReal, kName, kCast, kOperation, kSubscripted };

  Kind kind = Kind::kInvalid;  ///< An error has been noted for each invalid node.
  Offset at = 0;
  uint64_t integer = 0;
  double real = 0;
  std::string name;  ///< Such as "x", "a.max" or "coord(1)".
  DType cast = DType::kBool;
  bool casts_to_kernel_dtype = false;  ///< `cast` is set once the kernel's list is expanded.
  const Operation* operation = nullptr;
  std::vector<Syntax> operands;
  size_t depth = 1;
  size_t terms = 1;  ///< The number of nodes in this tree.
};

/// Reads a string that holds an expression, or a bare TOML number or truth value.
Syntax read_expression(const Node& node, Diagnostics& diagnostics);

/// Reads `at`, which lists the subscripts of the array `name`.
Syntax read_subscripts(std::string name, const Node& list, Diagnostics& diagnostics);

/// The name under which a scope has what this node means. Each way to subscript an array has its
/// own, such as "x[_, :]".
std::string binding_name(const Syntax& syntax);

/// The NAME of `sum(NAME)` or of `NAME[...]`, which may be a top-k's.
std::optional<std::string> top_k_read_by(const Syntax& node);

Syntax name_at(std::string name, Offset at);

/// One spelling for all the ways to space and bracket an expression.
std::string to_text(const Syntax& syntax);

/// The axis, as written, of a name such as "coord(-1)".
std::optional<int> coordinate_axis(const Syntax& name);

/// Visits every node, parents first.
void visit(const Syntax& syntax, const std::function<void(const Syntax&)>& visitor);

}  // namespace foldsmith::spec
