#include "tool/spec/positions.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>

#include "tool/spec/shape.h"

namespace foldsmith::spec {
namespace {

using enum ExprKind;

std::optional<int64_t> small_literal(const Value& value) {
  const Expr& expr = value.expr;
  constexpr int64_t kSmall = int64_t{1} << 32;
  if (expr.kind != kLiteral || expr.type != DType::kI64) return std::nullopt;
  return expr.integer > -kSmall && expr.integer < kSmall ? std::optional(expr.integer)
                                                         : std::nullopt;
}

std::optional<Reach> greater(std::optional<Reach> a, std::optional<Reach> b) {
  if (!a || !b) return a ? a : b;
  if (a->extents != b->extents) return a->is_index ? a : b;
  return Reach{std::max(a->past_count, b->past_count), a->is_index || b->is_index, a->extents,
               std::min(a->least, b->least)};
}

std::optional<Reach> moved(std::optional<Reach> position, int64_t by) {
  if (!position) return position;
  position->past_count += by;
  position->least += by;
  return position;
}

/// The greatest number up to which the type holds all; nothing if no launch can pass that.
std::optional<int64_t> capacity(DType type, const Reach& position) {
  if (is_integer(type) && size_of(type) < 8) {
    // What is negative wraps to the top of an unsigned type, where no real position may lie.
    const int64_t reserved =
        is_unsigned(type) && position.is_index ? std::min<int64_t>(position.least, 0) : 0;
    return (int64_t{1} << (bits_of(type) - (is_signed(type) ? 1 : 0))) - 1 + reserved;
  }
  // A rounded count is still a measure, but a rounded index is another element's. fp8 saturates.
  if (type == DType::kF4E2M1) return position.is_index ? 4 : 6;
  if (type == DType::kF8E8M0 && position.is_index) return 0;
  const bool is_e5 = type == DType::kF8E5M2 || type == DType::kF8E5M2FNUZ;
  if (is_fp8(type) && !position.is_index)
    return is_e5 ? 57344 : type == DType::kF8E4M3FN ? 448 : 240;
  if (!position.is_index) return std::nullopt;
  if (type == DType::kBool) return 1 + std::min<int64_t>(position.least, 0);
  if (is_fp8(type)) return is_e5 ? 8 : 16;
  if (type == DType::kBF16) return int64_t{1} << 8;
  if (type == DType::kF16) return int64_t{1} << 11;
  return type == DType::kF32 ? std::optional(int64_t{1} << 24) : std::nullopt;
}

std::string extent_text(const std::vector<Size>& sizes, const Kernel& kernel) {
  std::vector<std::string> extents;
  for (const Size& size : sizes) {
    extents.push_back(size.is_named() ? kernel.dims[size.dim].name : std::to_string(size.fixed));
  }
  return fmt::format("{}", fmt::join(extents, " * "));
}

}  // namespace

std::optional<Reach> position_of(ExprKind kind, std::span<const Value> operands) {
  const Value& a = operands[operands.size() == 3 && kind == kSelect ? 1 : 0];
  const Value& b = operands.back();
  if (kind == kMax || (kind == kSelect && !operands[0].caps_position) ||
      (kind == kMin && a.position && b.position)) {
    std::optional<Reach> either = greater(a.position, b.position);
    if (!either) return either;
    // As in `found ? index : -1`, and in `max(acc, 0)`.
    const int64_t other = small_literal(a).value_or(small_literal(b).value_or(either->least));
    either->least = kind == kMax ? std::max(either->least, other) : std::min(either->least, other);
    return either;
  }
  if (kind == kSubtract && a.position && b.position) {
    // As in count - 1 - index, which reaches as far as count - 1.
    return b.position->is_index
               ? std::optional(Reach{a.position->past_count, true, a.position->extents})
               : a.position;
  }
  if (kind == kSubtract && small_literal(b)) return moved(a.position, -b.expr.integer);
  if (kind == kAdd && small_literal(b)) return moved(a.position, b.expr.integer);
  if (kind == kAdd && small_literal(a)) return moved(b.position, a.expr.integer);
  if (kind == kMultiply && a.expr.type == DType::kBool) return b.position;
  if (kind == kMultiply && b.expr.type == DType::kBool) return a.position;
  return kind == kAbs ? a.position : std::nullopt;
}

bool caps_position(const Operation& operation, std::span<const Value> operands) {
  const auto any = [&](auto test) { return std::ranges::any_of(operands, test); };
  if (operation.typing != Typing::kComparison) return any(&Value::caps_position);
  return any([](const Value& v) { return v.position.has_value(); }) &&
         any([](const Value& v) { return small_literal(v).value_or(0) > 0; });
}

void limit_count(const Value& value, DType type, std::string_view holder, Offset at, Kernel& kernel,
                 Diagnostics& diagnostics) {
  if (!value.position) return;
  const std::vector<Size>& extents = value.position->extents;
  if (extents.empty()) return;
  const std::optional<int64_t> greatest = capacity(type, *value.position);
  if (!greatest) return;
  const int64_t most = std::max<int64_t>(*greatest - value.position->past_count, 0);
  const bool keeps_none =
      is_unsigned(type) && value.position->is_index && value.position->least < 0;
  const std::string message = fmt::format(
      "the extent {} must be at most {}, or the {} in {} may {} its type, {}",
      extent_text(extents, kernel), most, value.position->is_index ? "index" : "count", holder,
      keeps_none ? "look like the mark for no element in" : "not fit", name_of(type));
  if (least_count(extents, kernel.dims) > static_cast<uint64_t>(most)) {
    diagnostics.refuse_to_build(
        at, fmt::format("{}; use a wider type, or a cast such as \"{}(acc)\" if you mean that",
                        message, name_of(type)));
  }
  kernel.count_limits.push_back({extents, most, message});
}

}  // namespace foldsmith::spec
