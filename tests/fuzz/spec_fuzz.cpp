// Reads its input as a spec, and as an expression in each place that takes one. Whatever is
// accepted must be typed as expr.h promises, and must read back from its definition.

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "tool/spec/reader.h"
#include "tool/spec/typing.h"
#include "tool/support/error.h"

namespace foldsmith {
namespace {

constexpr std::string_view kHead =
    "[kernel.k]\nshape = 'n'\ninputs = { x = 'f16', i = 'i8', u = 'u64', m = 'bool' }\n"
    "scalars = { s = 'u32', d = 'f64' }\n[kernel.k.outputs.y]\n";
constexpr std::string_view kPlaces[] = {
    "op = 'max'\nmap = '''{}'''",
    "op = 'sum'\nmap = 'i'\nfinish = '''{}'''",
    "op = 'custom'\nstate.f = {{ dtype = 'u32', identity = 0, map = 'i', combine = '''{}''' }}",
    "each = '''{}'''\n[kernel.k.outputs.top]\nop = 'max'\nmap = 'x'",
    "op = 'mean'\nmap = 'x'\nwhere = '''{}'''",
    "op = 'argtopk'\nk = 3\nby = '''{}'''",
    "op = 'topk'\nk = 3\nmap = 'x'\nfinish = '''{}'''",
    "op = 'in_top'\nmap = 'x'\nreach = '''{}'''",
};

void require(bool condition) {
  if (!condition) std::abort();
}

void check_types(const Expr& expr) {
  const ExprKind kind = expr.kind;
  require(spec::is_compute_type(expr.type) || kind == ExprKind::kInput || is_lookup(expr) ||
          kind == ExprKind::kScalar || kind == ExprKind::kCast);
  for (const Expr& operand : expr.operands) {
    check_types(operand);
    require(!is_lookup(expr) || operand.type == DType::kI64);
  }
  if (!is_operation(expr)) return;
  const Operation& operation = info_of(kind);
  require(expr.operands.size() == operation.arity);
  const bool selects = kind == ExprKind::kSelect;
  const DType type = expr.operands.back().type;
  require(!selects || expr.operands.front().type == DType::kBool);
  require(std::all_of(expr.operands.begin() + (selects ? 1 : 0), expr.operands.end(),
                      [&](const Expr& operand) { return operand.type == type; }));
  if (kind == ExprKind::kRandom) return require(type == DType::kU64 && expr.type == DType::kF32);
  const bool tests =
      operation.typing == Typing::kComparison || operation.typing == Typing::kFloatTest;
  require(expr.type == (tests ? DType::kBool : kind == ExprKind::kIlogb ? DType::kI64 : type));
}

void check(std::string_view text) {
  Spec spec;
  try {
    spec = parse_spec(text, "fuzz.toml");
  } catch (const SourceError&) {
    return;
  }
  for (const Kernel& kernel : spec.kernels) {
    const Kernel again = parse_definition(kernel.definition);
    require(again.definition == kernel.definition);
    // A NaN is not equal to itself.
    require(again == kernel || kernel.definition.find("nan") != std::string::npos);
    for (const Stage& output : kernel.stages) {
      for (const Expr* expr : output.expressions()) check_types(*expr);
      for (const StateField& field : output.state) {
        for (const Expr* part : {&field.identity, &field.map, &field.combine}) {
          require(part->type == field.dtype);
        }
      }
    }
  }
}

}  // namespace
}  // namespace foldsmith

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  foldsmith::check(text);
  if (text.find('\n') != std::string_view::npos) return 0;
  for (const std::string_view place : foldsmith::kPlaces) {
    foldsmith::check(std::string(foldsmith::kHead) + fmt::format(fmt::runtime(place), text));
  }
  return 0;
}
