#include "tool/emit/together.h"

#include <fmt/format.h>

#include "tool/ir/operation.h"
#include "tool/lower/choices.h"
#include "tool/lower/lower.h"

namespace foldsmith {
namespace {

std::string of_element(const std::string& value) {
  return fmt::format(",\n        [&](const Element& e) FS_INLINE {{ return {}; }}", value);
}

/// True at least where a steady condition is `outcome`, and the same for a whole piece.
std::string may_be(bool outcome, const Expr& steady, const Kernel& kernel,
                   ExpressionWriter& expressions) {
  using enum ExprKind;
  const Expr& condition = through_names(steady, kernel);
  if (!varies(condition, kernel)) return (outcome ? "" : "!") + expressions.write(condition);
  const std::vector<Expr>& operands = condition.operands;
  if (condition.kind == kNot) return may_be(!outcome, operands[0], kernel, expressions);
  if (condition.kind == kAnd || condition.kind == kOr) {
    return fmt::format("bool({} {} {})", may_be(outcome, operands[0], kernel, expressions),
                       (condition.kind == kAnd) == outcome ? '&' : '|',
                       may_be(outcome, operands[1], kernel, expressions));
  }
  const bool is_left = operands[0].kind == kIndex;
  const std::string position = expressions.write(operands[is_left ? 1 : 0]);
  if (condition.kind == kEqual || condition.kind == kNotEqual) {
    return fmt::format("may_be_in_piece<kDepth>({}, e)", position);
  }
  // One end of the piece is the first to give that outcome.
  const bool holds_early = (condition.kind == kLess || condition.kind == kLessEqual) == is_left;
  const std::string end = holds_early == outcome ? "e.start" : "(e.start + kDepth - 1)";
  return (outcome ? "" : "!") + fmt::format(fmt::runtime(info_of(condition.kind).device_code),
                                            is_left ? end : position, is_left ? position : end);
}

}  // namespace

std::string write_may_be_unusual(const Expr& choice, const Kernel& lowered,
                                 ExpressionWriter& expressions) {
  return of_element(
      may_be(!usual_outcome(choice, lowered).value(), choice.operands[0], lowered, expressions));
}

std::string write_together(const Kernel& lowered, size_t place, ExpressionWriter& expressions) {
  using enum ExprKind;
  const Stage& stage = lowered.stages[place];
  if (stage.kind != StageKind::kPerElement || stage.is_stored()) return "";
  const Expr& value = stage.finish;
  const auto operand = [&](size_t i) { return expressions.write(value.operands[i]); };
  const auto call = [&](std::string_view function, std::string_view flag,
                        const std::string& operands) {
    return fmt::format("{}<kCount{}>(all, &Element::value{}{})", function, flag, place, operands);
  };
  if (const std::optional<bool> usual = usual_outcome(value, lowered)) {
    return call("choose_each", "",
                of_element(fmt::format("{}({})", value_type(value.type), operand(*usual ? 1 : 2))) +
                    write_may_be_unusual(value, lowered, expressions) +
                    of_element(expressions.write(value)));
  }
  if (value.type != DType::kF32) return "";
  const auto replace = [&](std::string_view function, const Expr& argument) {
    return call(
        "replace_each", "",
        of_element(expressions.write(argument)) +
            fmt::format(",\n        [](auto& values) FS_INLINE {{ {}(values); }}", function));
  };
  // Or LLVM may swap the halves of a word, and copy them back for each packed instruction.
  if (widens_bf16(value)) return replace("compute_in_pairs", value);
  if (rounds_to_bf16(value)) return replace("replace_by_bf16", value.operands[0].operands[0]);
  switch (value.kind) {
    case kExp:
      return replace("replace_by_exp", value.operands[0]);
    case kSigmoid:
      return replace("replace_by_sigmoid<false>", value.operands[0]);
    case kSilu:
      return replace("replace_by_sigmoid<true>", value.operands[0]);
    case kQuotient:
    case kCoarseQuotient:
      return call(
          "divide_each", value.kind == kCoarseQuotient ? ", true" : ", false",
          of_element(fmt::format("Division{{{}, {}, {}}}", operand(0), operand(1), operand(2))));
    default:
      return "";
  }
}

}  // namespace foldsmith
