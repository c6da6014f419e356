#include "tool/spec/typing.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tool/spec/positions.h"
#include "tool/spec/whole.h"

namespace foldsmith::spec {
namespace {

Expr make(ExprKind kind, DType type, std::vector<Expr> operands) {
  return {.kind = kind, .type = type, .operands = std::move(operands)};
}

Expr wrap(ExprKind kind, DType type, Expr operand) {
  Expr expr{.kind = kind, .type = type};
  expr.operands.push_back(std::move(operand));
  return expr;
}

template <typename Number>
double round_to(DType type, Number value) {
  return type == DType::kF32 ? static_cast<float>(value) : static_cast<double>(value);
}

/// An integer or bool literal as a literal of another compute type.
Expr retype_literal(const Expr& literal, DType type) {
  const int64_t value = literal.integer;
  Expr result{.type = type};
  if (is_float(type)) {
    result.real = literal.type == DType::kU64 ? round_to(type, static_cast<uint64_t>(value))
                                              : round_to(type, value);
  } else if (type == DType::kBool) {
    result.integer = value != 0 ? 1 : 0;
  } else if (type == DType::kI32) {
    result.integer = static_cast<int32_t>(value);
  } else {
    result.integer = type == DType::kU32 ? static_cast<uint32_t>(value) : value;
  }
  return result;
}

/// The narrowest type that holds the float storage types of all these values.
std::optional<DType> common_storage(std::span<const Value> values) {
  std::optional<DType> common;
  for (const Value& value : values) {
    if (!value.storage || !is_float(*value.storage)) continue;
    if (!common || holds_all(*value.storage, *common)) {
      common = value.storage;
    } else if (!holds_all(*common, *value.storage)) {
      common = DType::kF32;
    }
  }
  return common;
}

const Binding* find(const Scope& scope, std::string_view name) {
  const auto binding = std::ranges::find(scope, name, &Binding::name);
  return binding == scope.end() ? nullptr : &*binding;
}

/// f32, unless something here is f64, or nothing is a float: NumPy divides integers in f64.
DType choose_float_type(const Syntax& syntax, const Scope& scope, std::optional<DType> wanted) {
  bool any_float = wanted.has_value();
  bool any_f64 = wanted == DType::kF64;
  visit(syntax, [&](const Syntax& node) {
    DType type = node.kind == Syntax::Kind::kCast ? node.cast : DType::kBool;
    if (const Binding* binding = find(scope, binding_name(node));
        binding != nullptr && binding->value) {
      const Expr& leaf = binding->value->expr;
      if (leaf.kind != ExprKind::kLiteral) type = leaf.type;
    }
    if (node.operation != nullptr && node.operation->typing == Typing::kDrawing) type = DType::kF32;
    any_float = any_float || is_float(type);
    any_f64 = any_f64 || type == DType::kF64;
  });
  return any_float && !any_f64 ? DType::kF32 : DType::kF64;
}

class Checker {
 public:
  Checker(const Scope& scope, DType float_type, Diagnostics& diagnostics)
      : scope_(scope), float_type_(float_type), diagnostics_(diagnostics) {}

  /// With `as_float`, integer inputs are read as floats.
  std::optional<Value> check(const Syntax& syntax, bool as_float) {
    // Every operand is checked, so that one run finds all the errors.
    std::vector<Value> operands;
    for (size_t i = 0; i < syntax.operands.size(); ++i) {
      std::optional<Value> operand = check(syntax.operands[i], as_float && takes_float(syntax, i));
      if (operand) operands.push_back(std::move(*operand));
    }
    if (operands.size() != syntax.operands.size()) return std::nullopt;
    switch (syntax.kind) {
      case Syntax::Kind::kInteger:
        return integer(syntax);
      case Syntax::Kind::kReal:
        return real(syntax);
      case Syntax::Kind::kName:
        if (syntax.name == kOwnCoordinate) return Value{};
        [[fallthrough]];
      case Syntax::Kind::kSubscripted:
        return name(syntax, operands, as_float);
      case Syntax::Kind::kCast:
        return cast(std::move(operands[0]), syntax.cast);
      case Syntax::Kind::kOperation:
        return followed_operation(syntax, operands);
      case Syntax::Kind::kInvalid:
        break;
    }
    return std::nullopt;
  }

 private:
  static bool takes_float(const Syntax& syntax, size_t operand) {
    if (syntax.operation == nullptr) return false;
    const Typing typing = syntax.operation->typing;
    return typing == Typing::kNumbers || typing == Typing::kClamp || typing == Typing::kFloats ||
           typing == Typing::kApproximate || (typing == Typing::kConditional && operand > 0) ||
           (typing == Typing::kScaling && operand == 0);
  }

  std::nullopt_t fail(const Syntax& syntax, std::string message) {
    diagnostics_.error(syntax.at, std::move(message));
    return std::nullopt;
  }

  static Value integer(const Syntax& syntax) {
    const auto value = static_cast<int64_t>(syntax.integer);
    return {.expr = {.type = value < 0 ? DType::kU64 : DType::kI64, .integer = value},
            .non_negative = true};
  }

  std::optional<Value> real(const Syntax& syntax) {
    const double value = round_to(float_type_, syntax.real);
    if (std::isinf(value) || (value == 0 && syntax.real != 0)) {
      return fail(syntax, fmt::format("{} is out of range for f32, which this expression uses",
                                      syntax.real));
    }
    return Value{{.type = float_type_, .real = value}};
  }

  std::optional<Value> name(const Syntax& syntax, std::span<Value> subscripts, bool as_float) {
    const Binding* binding = find(scope_, binding_name(syntax));
    if (binding == nullptr) {
      std::vector<std::string_view> names;
      for (const Binding& other : scope_) {
        if (other.why_not.empty() && !other.name.ends_with(']')) names.push_back(other.name);
      }
      return fail(syntax, fmt::format("unknown name {}{}", quote(syntax.name),
                                      suggest(syntax.name, names)));
    }
    if (!binding->why_not.empty()) {
      return fail(syntax, fmt::format("{} {}", quote(syntax.name), binding->why_not));
    }
    if (!binding->value) return std::nullopt;
    Value value = *binding->value;
    // A top-k's only subscript is its last.
    const size_t first =
        value.expr.kind == ExprKind::kRank ? value.expr.operands.size() - subscripts.size() : 0;
    for (size_t i = 0; i < subscripts.size(); ++i) {
      if (syntax.operands[i].name == kOwnCoordinate) continue;
      if (is_float(subscripts[i].expr.type)) {
        return fail(syntax.operands[i],
                    "a subscript cannot be a float; divide with '//', or cast it with i64()");
      }
      const Expr& subscript = value.expr.operands[first + i] =
          convert(std::move(subscripts[i].expr), DType::kI64);
      if (subscript.kind == ExprKind::kLiteral && subscript.integer < 0) {
        diagnostics_.warning(
            syntax.operands[i].at,
            "a negative subscript is outside the array, and does not count from its end");
      }
    }
    const ExprKind kind = value.expr.kind;
    if (as_float && (kind == ExprKind::kInput || kind == ExprKind::kAt) &&
        is_integer(value.expr.type)) {
      value.whole = whole_of(value);
      value.expr = convert(std::move(value.expr), float_type_);
    }
    return widen(std::move(value));
  }

  Value cast(Value operand, DType type) const {
    Value result{convert(std::move(operand.expr), type), result_storage(type)};
    if (is_integer(type) && size_of(type) == 8) result.position = operand.position;
    return widen(std::move(result));
  }

  Value widen(Value value) const {
    const DType type = value.expr.type;
    value.non_negative = value.non_negative || is_unsigned(type);
    if (is_float(type)) {
      value.expr = convert(std::move(value.expr), float_type_);
    } else if (type != DType::kBool && type != DType::kU64) {
      value.expr = convert(std::move(value.expr), DType::kI64);
    }
    return value;
  }

  /// The type in which these values meet: bool only if all of them are.
  std::optional<DType> common_type(const Syntax& syntax, std::span<const Value> values) {
    const auto any = [&](DType type) {
      return std::ranges::any_of(values, [&](const Value& v) { return v.expr.type == type; });
    };
    if (any(float_type_)) return float_type_;
    if (!any(DType::kU64)) return any(DType::kI64) ? DType::kI64 : DType::kBool;
    if (std::ranges::any_of(
            values, [](const Value& v) { return v.expr.type == DType::kI64 && !v.non_negative; })) {
      return fail(syntax, fmt::format("{} mixes u64 with a value that may be negative; cast one "
                                      "with i64(), u64() or f64()",
                                      quote(syntax.operation->spelling)));
    }
    return DType::kU64;
  }

  /// Converts the operands to `type`, and applies the node's operation.
  static Value apply(const Syntax& syntax, std::span<Value> operands, DType type) {
    const ExprKind kind = syntax.operation->kind;
    Value result{make(kind, type, {})};
    if (is_float(type)) result.storage = common_storage(operands);
    result.non_negative = kind != ExprKind::kSubtract && kind != ExprKind::kNegate &&
                          kind != ExprKind::kBitNot &&
                          std::ranges::all_of(operands, [](const Value& operand) {
                            return operand.non_negative || operand.expr.type == DType::kBool;
                          });
    for (Value& operand : operands) {
      result.expr.operands.push_back(convert_implicitly(std::move(operand), type));
    }
    return result;
  }

  static Value as_type(DType type, Value value) {
    value.expr.type = type;
    return {std::move(value.expr)};
  }

  bool check_condition(const Syntax& syntax, const Value& value) {
    if (!is_float(value.expr.type)) return true;
    fail(syntax, "a condition cannot be a float; compare it with something");
    return false;
  }

  std::optional<Value> logic(const Syntax& syntax, std::span<Value> operands) {
    bool valid = true;
    for (size_t i = 0; i < operands.size(); ++i) {
      valid = check_condition(syntax.operands[i], operands[i]) && valid;
    }
    return valid ? std::optional(apply(syntax, operands, DType::kBool)) : std::nullopt;
  }

  std::optional<Value> conditional(const Syntax& syntax, std::span<Value> operands) {
    const std::optional<DType> type = common_type(syntax, operands.subspan(1));
    if (!check_condition(syntax.operands[0], operands[0]) || !type) return std::nullopt;
    Value result = apply(syntax, operands.subspan(1), *type);
    result.expr.operands.insert(result.expr.operands.begin(),
                                convert(std::move(operands[0].expr), DType::kBool));
    return result;
  }

  /// The exponent is clamped as an integer, which leaves little to convert.
  std::optional<Value> scaling(const Syntax& syntax, std::span<Value> operands) {
    Expr exponent = std::move(operands[1].expr);
    if (is_float(exponent.type)) {
      return fail(syntax.operands[1],
                  "the exponent of 'ldexp' cannot be a float; cast it with i32()");
    }
    const DType type = exponent.type == DType::kU64 ? DType::kU64 : DType::kI64;
    exponent = make(ExprKind::kMin, type,
                    {convert(std::move(exponent), type), {.type = type, .integer = kMostExponent}});
    if (type == DType::kI64) {
      exponent = make(ExprKind::kMax, type,
                      {std::move(exponent), {.type = type, .integer = -kMostExponent}});
    }
    operands[1] = {convert(std::move(exponent), DType::kI32)};
    return apply(syntax, operands, float_type_);
  }

  /// A negative seed or counter wraps.
  std::optional<Value> drawing(const Syntax& syntax, std::span<Value> operands) {
    Expr drawn = make(syntax.operation->kind, DType::kF32, {});
    for (size_t i = 0; i < operands.size(); ++i) {
      if (is_float(operands[i].expr.type)) {
        return fail(syntax.operands[i], "'random' takes an integer seed and an integer counter");
      }
      drawn.operands.push_back(convert(std::move(operands[i].expr), DType::kU64));
    }
    return widen({std::move(drawn)});
  }

  /// A minus sign before a number is part of the number.
  std::optional<Value> negative_literal(const Syntax& syntax, Expr literal) {
    if (is_float(literal.type)) {
      if (!std::isnan(literal.real)) literal.real = -literal.real;
    } else if (literal.type == DType::kU64 && static_cast<uint64_t>(literal.integer) > uint64_t{1}
                                                                                           << 63) {
      return fail(syntax, "this number is below the least i64");
    } else {
      literal.type = DType::kI64;
      literal.integer = static_cast<int64_t>(0 - static_cast<uint64_t>(literal.integer));
    }
    return Value{std::move(literal)};
  }

  /// operation(), with what is known of its result beside the expression.
  std::optional<Value> followed_operation(const Syntax& syntax, std::span<Value> operands) {
    const std::optional<Reach> position = position_of(syntax.operation->kind, operands);
    const bool caps = caps_position(*syntax.operation, operands);
    std::optional<Expr> whole = take_whole(*syntax.operation, operands);
    std::optional<Value> result = operation(syntax, operands);
    if (!result || result->expr.kind == ExprKind::kLiteral) return result;
    if (is_integer(result->expr.type)) result->position = position;
    if (result->expr.type == DType::kBool) {
      result->caps_position = caps;
    } else {
      result->whole = std::move(whole);
    }
    make_exact(*result);
    return result;
  }

  std::optional<Value> operation(const Syntax& syntax, std::span<Value> operands) {
    const Operation& operation = *syntax.operation;
    switch (operation.typing) {
      case Typing::kLogic:
        return logic(syntax, operands);
      case Typing::kConditional:
        return conditional(syntax, operands);
      case Typing::kFloats:
      case Typing::kApproximate:
        return apply(syntax, operands, float_type_);
      case Typing::kFloatTest:
        return as_type(DType::kBool, apply(syntax, operands, float_type_));
      case Typing::kExponent:
        return as_type(DType::kI64, apply(syntax, operands, float_type_));
      case Typing::kScaling:
        return scaling(syntax, operands);
      case Typing::kDrawing:
        return drawing(syntax, operands);
      case Typing::kNumbers:
      case Typing::kIntegers:
      case Typing::kBits:
      case Typing::kComparison:
      case Typing::kClamp:
        break;
    }
    // -0.0 stays a negation. As a literal it would equal 0.0, and equal maps share their work.
    const Expr& first = operands[0].expr;
    if (operation.kind == ExprKind::kNegate && first.kind == ExprKind::kLiteral &&
        !operands[0].storage && !(is_float(first.type) && first.real == 0)) {
      return negative_literal(syntax, std::move(operands[0].expr));
    }
    const std::optional<DType> type = common_type(syntax, operands);
    return type ? on_common_type(syntax, operands, *type) : std::nullopt;
  }

  std::optional<Value> on_common_type(const Syntax& syntax, std::span<Value> operands, DType type) {
    const Operation& operation = *syntax.operation;
    const bool bits = operation.typing == Typing::kBits;
    if (is_float(type) && (bits || operation.typing == Typing::kIntegers)) {
      return fail(syntax, fmt::format("{} needs integers, not {}{}", quote(operation.spelling),
                                      name_of(common_storage(operands).value_or(type)),
                                      operation.kind == ExprKind::kBitXor
                                          ? "; for a power, write x * x or pow(x, y)"
                                          : ""));
    }
    Value result = apply(syntax, operands, type == DType::kBool && !bits ? DType::kI64 : type);
    Expr& expr = result.expr;
    if (operation.typing == Typing::kComparison) return as_type(DType::kBool, std::move(result));
    if (expr.kind == ExprKind::kBitNot && type == DType::kBool) expr.kind = ExprKind::kNot;
    if (operation.typing == Typing::kClamp) {
      Expr high = std::move(expr.operands.back());
      expr.operands.pop_back();
      expr = wrap(ExprKind::kMin, expr.type,
                  make(ExprKind::kMax, expr.type, std::move(expr.operands)));
      expr.operands.push_back(std::move(high));
    }
    return result;
  }

  const Scope& scope_;
  DType float_type_;
  Diagnostics& diagnostics_;
};

}  // namespace

std::optional<Value> check_expression(const Syntax& syntax, const Scope& scope,
                                      std::optional<DType> float_type, Diagnostics& diagnostics) {
  return Checker(scope, choose_float_type(syntax, scope, float_type), diagnostics)
      .check(syntax, float_type.has_value());
}

Expr convert(Expr expr, DType type) {
  if (expr.type == type) return expr;
  if (!is_compute_type(type)) return wrap(ExprKind::kCast, type, std::move(expr));
  if (expr.kind == ExprKind::kCast && holds_all(expr.type, expr.operands[0].type)) {
    return convert(std::move(expr.operands[0]), type);
  }
  if (expr.kind == ExprKind::kLiteral && !is_float(expr.type)) return retype_literal(expr, type);
  if (expr.kind == ExprKind::kLiteral && is_float(type)) {
    return {.type = type, .real = round_to(type, expr.real)};
  }
  return wrap(ExprKind::kCast, type, std::move(expr));
}

bool holds_all(DType to, DType from) {
  if (to == from) return true;
  if (from == DType::kBool) return to != DType::kF8E8M0;
  if (is_minifloat(to) || (from == DType::kF8E8M0 && to == DType::kF16)) return false;
  if (is_float(to) != is_float(from) || (is_signed(from) && !is_signed(to))) return false;
  return bits_of(to) > bits_of(from);
}

}  // namespace foldsmith::spec
