#include "tool/spec/defaults.h"

#include <fmt/format.h>

#include <cmath>

#include "tool/arrays/problem.h"

namespace foldsmith::spec {
namespace {

/// A float may be rounded, but not to or from an infinity, nor into the type's range.
std::optional<Number> float_in(DType type, double wanted) {
  const double value = round_to(type, wanted);
  const bool saturates = type == DType::kF4E2M1 || type == DType::kF8E8M0;
  if (std::isnan(wanted) != std::isnan(value) || std::isinf(wanted) != std::isinf(value) ||
      (saturates && (wanted < lowest(type).real() || wanted > highest(type).real()))) {
    return std::nullopt;
  }
  return Number::of_real(value);
}

std::optional<Number> value_in(DType type, const Node& node) {
  const bool is_real = node.kind == Node::Kind::kReal;
  if (is_float(type))
    return float_in(type, is_real ? node.real : static_cast<double>(node.integer));
  const Number value = Number::of_integer(node.integer);
  const bool fits = !is_real && convert(value, DType::kI64, type) == value &&
                    (is_signed(type) || node.integer >= 0);
  return fits ? std::optional(value) : std::nullopt;
}

std::optional<uint64_t> read_default(const std::optional<Node>& node, DType type,
                                     Diagnostics& diagnostics) {
  if (!node) return std::nullopt;
  if (node->kind != Node::Kind::kInteger && node->kind != Node::Kind::kReal &&
      node->kind != Node::Kind::kBool) {
    diagnostics.error(node->at, "a default must be a number, without quotes");
  } else if (const std::optional<Number> value = value_in(type, *node)) {
    uint64_t bits = 0;
    store(type, *value, reinterpret_cast<std::byte*>(&bits));
    return bits;
  } else {
    diagnostics.error(node->at, fmt::format("{} cannot hold this default", name_of(type)));
  }
  return std::nullopt;
}

}  // namespace

void set_defaults(const KernelDraft& draft, Kernel& kernel, Diagnostics& diagnostics) {
  for (size_t i = 0; i < draft.inputs.size(); ++i) {
    Operand& input = kernel.inputs[i];
    input.default_bits = read_default(draft.inputs[i].default_value, input.dtype, diagnostics);
  }
  for (size_t i = 0; i < draft.scalars.size(); ++i) {
    Scalar& scalar = kernel.scalars[i];
    scalar.default_bits = read_default(draft.scalars[i].default_value, scalar.dtype, diagnostics);
  }
  const auto is_optional = [](const Operand& input) { return input.default_bits.has_value(); };
  if (!draft.inputs.empty() && std::ranges::all_of(kernel.inputs, is_optional)) {
    diagnostics.error(draft.inputs.front().at, "a kernel needs an input without a default");
  }
}

std::string default_text(DType type, std::optional<uint64_t> bits) {
  if (!bits) return "";
  const Number value = default_value(type, *bits);
  std::string text = to_string(type, value);
  // The shortest text of an f32 is read as a double, and a few round otherwise from there.
  if (is_float(type) && round_to(type, std::strtod(text.c_str(), nullptr)) != value.real()) {
    text = fmt::to_string(value.real());
  }
  if (is_float(type) && text.find_first_of(".en") == std::string::npos) text += ".0";
  return ", default = " + text;
}

}  // namespace foldsmith::spec
