#include "tool/spec/kernel.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "tool/ir/kernel.h"
#include "tool/spec/arrays.h"
#include "tool/spec/defaults.h"
#include "tool/spec/limits.h"
#include "tool/spec/names.h"
#include "tool/spec/pairs.h"
#include "tool/spec/positions.h"
#include "tool/spec/shape.h"
#include "tool/spec/typing.h"
#include "tool/spec/whole.h"

namespace foldsmith::spec {
namespace {

std::optional<DType> if_float(DType type) {
  return is_float(type) ? std::optional(type) : std::nullopt;
}

bool is_f64(const std::optional<Located<DType>>& type) {
  return type && type->value == DType::kF64;
}

DType default_accumulator(Op op, const Value& operand, bool f64_result) {
  const DType type = operand.stored_type();
  if (is_float(operand.expr.type)) {
    return f64_result && !is_arg_op(op) ? DType::kF64 : operand.expr.type;
  }
  if (needs_float(op)) return DType::kF64;
  if (totals(op)) return is_unsigned(type) ? DType::kU64 : DType::kI64;
  if (size_of(type) == 8) return type;
  return is_signed(type) ? DType::kI32 : DType::kU32;
}

DType result_type(Op op, DType accumulator) {
  if (is_arg_op(op) || yields(op, Yield::kCount)) return DType::kI64;
  return yields(op, Yield::kMagnitude) ? unsigned_twin(accumulator) : accumulator;
}

/// NumPy's result type for an operand that is stored as `operand`.
DType default_result(Op op, DType accumulator, std::optional<DType> operand) {
  if (is_arg_op(op) || tests_truth(op)) return result_type(op, accumulator);
  if (totals(op) && !is_float(accumulator)) {
    return is_signed(accumulator) ? DType::kI64 : DType::kU64;
  }
  const DType type = operand.value_or(accumulator);
  if (totals(op) && !is_float(type)) return accumulator;
  if (needs_float(op) && !is_float(type)) return DType::kF64;
  return yields(op, Yield::kMagnitude) ? unsigned_twin(type) : type;
}

/// The least or greatest value of an integer type or bool.
int64_t end_of(DType type, bool is_least) {
  const int digits = type == DType::kBool ? 1 : bits_of(type) - (is_signed(type) ? 1 : 0);
  const auto greatest = static_cast<int64_t>(~uint64_t{0} >> (64 - digits));
  return !is_least ? greatest : is_signed(type) ? ~greatest : 0;
}

/// With no elements, an integer min or max leaves the identity of its accumulator. This notes that
/// in `acc`, or gives it the identity of a narrower type that holds all its elements.
void note_identity(Value& acc, bool is_least) {
  const DType wide = acc.expr.type;
  const DType type = acc.stored_type();
  const bool is_narrower =
      is_integer(type) && size_of(type) < size_of(wide) && holds_all(wide, type);
  acc.identity = {end_of(is_narrower ? type : wide, is_least), is_least};
  if (!is_narrower) return;
  const DType common = wide == DType::kU64 ? wide : DType::kI64;
  const Expr identity{.type = common, .integer = acc.identity->value};
  acc.expr = convert({is_least ? ExprKind::kMax : ExprKind::kMin,
                      common,
                      {convert(std::move(acc.expr), common), identity}},
                     wide);
}

/// An identity would wrap in a type that does not hold it, so it becomes that type's own. For an
/// index in an unsigned type that is all ones, since 0 is the first element's.
void fit_identity(Value& value, DType type) {
  if (!value.identity || is_float(type) || !is_integer(value.expr.type)) return;
  const DType from = value.expr.type;
  const auto [old, is_least] = *value.identity;
  const bool is_index = value.position && value.position->is_index;
  const int64_t own = end_of(type, is_least && !(is_index && is_unsigned(type)));
  if (is_index && (!is_least || is_unsigned(type)))
    value.position->least = std::min<int64_t>(value.position->least, -1);
  const bool is_beyond =
      is_least ? old < end_of(type, true) : static_cast<uint64_t>(old) > static_cast<uint64_t>(own);
  if (!is_beyond) return;
  const Expr is_identity{
      ExprKind::kEqual, DType::kBool, {value.expr, {.type = from, .integer = old}}};
  value.expr = {ExprKind::kSelect, from, {is_identity, {.type = from, .integer = own}, value.expr}};
  value.identity = Identity{own, own <= 0};
}

/// -1 for an index. Else the value that ranks last, among those that the result's default type
/// holds.
Expr vacant_value(const Stage& stage, const std::optional<Value>& acc) {
  Expr vacant{.type = stage.result_type, .integer = -1};
  if (!acc || is_arg_op(stage.op)) return vacant;
  const bool is_least = stage.ranking.largest;
  if (is_float(vacant.type)) return {.type = vacant.type, .real = is_least ? -HUGE_VAL : HUGE_VAL};
  const DType type = holds_all(vacant.type, acc->stored_type()) ? acc->stored_type() : vacant.type;
  vacant.integer = end_of(type, is_least);
  return vacant;
}

/// Whether the expression gives nothing but 0 and 1, so that its sum is a count.
bool is_indicator(const Expr& expr) {
  if (expr.type == DType::kBool) return true;
  if (expr.kind == ExprKind::kCast) return is_indicator(expr.operands[0]);
  if (expr.kind == ExprKind::kSelect)
    return is_indicator(expr.operands[1]) && is_indicator(expr.operands[2]);
  return expr.kind == ExprKind::kLiteral && is_integer(expr.type) && (expr.integer & ~1) == 0;
}

std::optional<Value> total_of_ranks(const std::optional<Value>& acc) {
  if (!acc) return std::nullopt;
  const DType type = acc->expr.type;
  if (is_float(type)) return stored_as(acc->stored_type(), leaf(ExprKind::kTotal, type));
  Value total = leaf(ExprKind::kTotal, total_type(type));
  total.non_negative = type == DType::kU32;
  return total;
}

/// A bound on what the op keeps in registers.
size_t state_bytes(const Stage& output) {
  size_t bytes = output.has_state() || output.reach ? info_of(output.op).charged_bytes : 0;
  for (const StateField& field : output.state) bytes += std::max(size_of(field.dtype), 4);
  return bytes;
}

class KernelChecker {
 public:
  KernelChecker(const KernelDraft& draft, const Choice& choice, Diagnostics& diagnostics)
      : draft_(draft), choice_(choice), diagnostics_(diagnostics) {}

  Kernel check() {
    kernel_ = {.name = draft_.name,
               .shape = draft_.space.shape,
               .axes = draft_.space.axes,
               .dims = draft_.space.dims,
               .portable = draft_.portable};
    for (const InputDraft& input : draft_.inputs) add_input(input);
    if (draft_.space.offsets) kernel_.inputs.push_back(*draft_.space.offsets);
    for (const ScalarDraft& scalar : draft_.scalars) {
      kernel_.scalars.push_back({scalar.name, scalar.dtype.value_or(DType::kF32)});
    }
    kernel_.outputs.resize(std::ranges::count(draft_.outputs, true, &OutputDraft::stored));
    size_t bytes = 0;
    for (const OutputDraft& output : draft_.outputs) {
      kernel_.stages.push_back(check_output(output));
      if (output.stored) add_output(output, kernel_.stages.back());
      bytes += state_bytes(kernel_.stages.back());
    }
    if (bytes > kMaxStateBytes) {
      diagnostics_.error(draft_.at, fmt::format("this kernel's outputs keep {} bytes of state, "
                                                "more than the limit of {}",
                                                bytes, kMaxStateBytes));
    }
    check_sizes(draft_, kernel_, diagnostics_);
    set_defaults(draft_, kernel_, diagnostics_);
    if (!diagnostics_.has_errors()) check_pairs(draft_, kernel_, diagnostics_);
    return std::move(kernel_);
  }

 private:
  void add_input(const InputDraft& draft) {
    Operand input = draft.operand;
    if (draft.takes_kernel_dtype && choice_.dtype) input.dtype = *choice_.dtype;
    names_.add_input(input, draft.takes_kernel_dtype ? choice_.dtype.has_value() : draft.has_type);
    kernel_.inputs.push_back(std::move(input));
  }

  void add_output(const OutputDraft& draft, Stage& stage) {
    stage.output = static_cast<int>(draft.position);
    Operand& output = kernel_.outputs.at(draft.position);
    output = draft.array.operand;
    output.dtype = stage.out_dtype;
    if (!diagnostics_.has_errors()) check_output_array(draft, kernel_, diagnostics_);
  }

  /// Types an expression of the output being checked. `own` are the names that only it has.
  std::optional<Value> check_in(Context context, const Syntax& syntax,
                                std::optional<DType> float_type, Scope own = {}) {
    visit(syntax, [&](const Syntax& node) {
      const bool is_index = node.kind == Syntax::Kind::kName && node.name == "index";
      if (is_index && context == Context::kElement && names_.reach_of_index().extents.empty()) {
        diagnostics_.warning(node.at,
                             "'index' is always 0 here, as no axis is reduced; use coord(AXIS)");
      }
    });
    return check_expression(syntax, names_.scope(context, syntax, std::move(own)), float_type,
                            diagnostics_);
  }

  std::optional<Value> check_map(const Syntax& map, std::optional<DType> float_type) {
    return check_in(Context::kElement, map, float_type);
  }

  std::optional<Expr> check_where(const Syntax& where) {
    std::optional<Value> value = check_map(where, std::nullopt);
    if (!value) return std::nullopt;
    if (is_float(value->expr.type)) {
      diagnostics_.error(where.at, "a condition cannot be a float; compare it with something");
    }
    return convert(std::move(value->expr), DType::kBool);
  }

  Stage check_output(const OutputDraft& draft) {
    Stage output{.name = draft.name,
                 .kind = draft.kind,
                 .exclusive = draft.exclusive,
                 .reverse = draft.reverse};
    if (draft.has_own_domain) output.own = draft.domain;
    const std::optional<Located<Op>>& op = draft.takes_kernel_op ? choice_.op : draft.op;
    Scope own = {{"acc"}};
    if (!output.has_op()) {
      own.front().why_not = "is the result of an op, and this output has no 'op'";
    } else if (!op) {
      check_map(draft.map, std::nullopt);
    } else {
      output.op = op->value;
      check_op(*op, draft);
      if (output.op == Op::kCustom) {
        own = check_state(draft, output);
      } else if (output.op == Op::kInTop) {
        check_in_top(draft, op->at, output);
        own.front().value = leaf(ExprKind::kAcc, DType::kBool);
      } else {
        own.front().value = check_reduction(draft, op->at, output);
      }
      if (draft_.portable && output.scans()) require_exact_scan(*op, output);
      if (output.ranks()) {
        output.ranking = check_ranking(draft, output.map);
        output.vacant = vacant_value(output, own.front().value);
        if (std::optional<Value>& acc = own.front().value; acc && may_keep_none(draft) &&
                                                           !is_arg_op(output.op) &&
                                                           is_integer(output.vacant.type)) {
          acc->identity = {output.vacant.integer, output.ranking.largest};
        }
        own.push_back({std::string(kTotalOfRanks), total_of_ranks(own.front().value)});
      }
    }
    if (draft.where) output.where = check_where(*draft.where);
    if (draft.subscripts) output.at = check_subscripts(draft);
    check_finish(draft, own, output);
    return output;
  }

  static Context context_of_value(const OutputDraft& draft) {
    return is_per_element(draft.kind) ? Context::kElement : Context::kResult;
  }

  std::vector<Expr> check_subscripts(const OutputDraft& draft) {
    const Context context = context_of_value(draft);
    Syntax node = *draft.subscripts;
    Scope own = {names_.subscripted(node, draft.array.operand, {{.type = DType::kI64}},
                                    draft.domain.axes_of_value(draft.kind), context)};
    if (own.front().why_not.empty()) {
      node.name.clear();  // The subscripts may read an input of the same name.
      own.front().name = binding_name(node);
    }
    if (context == Context::kResult) {
      own.push_back({draft.name, std::nullopt, "is this output, which its 'at' cannot read"});
      for (const FieldDraft& field : draft.state) {
        own.push_back({draft.name + "." + field.name, std::nullopt, own.back().why_not});
      }
    }
    const std::string elsewhere = "cannot be read in an op's 'at'; compute it in another output";
    if (has_op(draft.kind)) own.push_back({"count", std::nullopt, elsewhere});
    if (has_op(draft.kind) && is_per_element(draft.kind) && draft.has_own_domain) {
      own.push_back({"index", std::nullopt, elsewhere});
    }
    const std::optional<Value> element = check_in(context, node, std::nullopt, std::move(own));
    return element ? element->expr.operands : std::vector<Expr>();
  }

  /// Whether the op has a value for no elements, even if it selects one.
  bool may_keep_none(const OutputDraft& draft) const {
    return draft.where ||
           (draft.kind == StageKind::kScan ? draft.exclusive : draft_.space.offsets.has_value());
  }

  void require_exact_scan(Located<Op> op, const Stage& scan) {
    const OpInfo& info = info_of(op.value);
    if (!info.why_not_portable.empty() || !info_of(info.reducer).rounds ||
        !is_float(scan.acc_dtype))
      return;
    diagnostics_.error(op.at, fmt::format("a running {} of floats cannot be portable: its rounding "
                                          "depends on the target and the shape",
                                          info.name));
  }

  void check_op(Located<Op> op, const OutputDraft& draft) {
    if (is_arg_op(op.value) && draft_.space.joins_elements(draft)) {
      diagnostics_.error(op.at, fmt::format("{} cannot take the elements of all segments together, "
                                            "as an index counts within one",
                                            name_of(op.value)));
    }
    if (selects(op.value) && draft.kind == StageKind::kFold && !may_keep_none(draft) &&
        least_count(draft_.space.row_of(draft), kernel_.dims) == 0) {
      diagnostics_.error(
          op.at, fmt::format("{} has no result, as a reduced axis is empty", name_of(op.value)));
    }
    if (const std::string_view why = info_of(op.value).why_not_portable;
        draft_.portable && !why.empty()) {
      diagnostics_.error(op.at, fmt::format("{} cannot be portable: {}", name_of(op.value), why));
    }
  }

  Ranking check_ranking(const OutputDraft& draft, const Expr& map) {
    Ranking ranking{draft.k.value, draft.largest, map};
    const std::vector<Size> row = draft_.space.row_of(draft);
    if (const uint64_t most = most_count(row, kernel_.dims);
        !(draft_.space.offsets && draft.domain.axes == kernel_.axes) &&
        std::cmp_less(most, ranking.k)) {
      diagnostics_.error(draft.k.at, fmt::format("k is {}, but a row has at most {} element{}",
                                                 ranking.k, most, most == 1 ? "" : "s"));
    }
    return with_order(std::move(ranking), draft, "a top-k", draft.k.at);
  }

  /// Gives the ranking its `by`, if it has one, and limits the length of a row.
  Ranking with_order(Ranking ranking, const OutputDraft& draft, std::string_view what, Offset at) {
    const std::vector<Size> row = draft_.space.row_of(draft);
    const std::string too_long =
        fmt::format("{} takes rows of at most {} elements", what, kMaxRankedCount);
    if (least_count(row, kernel_.dims) > kMaxRankedCount) diagnostics_.error(at, too_long);
    kernel_.count_limits.push_back({row, kMaxRankedCount, too_long});
    const std::optional<Value> natural =
        draft.by ? check_map(*draft.by, std::nullopt) : std::nullopt;
    if (!natural) return ranking;
    const DType type = default_accumulator(Op::kArgTopK, *natural, /*f64_result=*/false);
    if (const std::optional<Value> by = check_map(*draft.by, if_float(type))) {
      ranking.by = convert_implicitly(*by, type);
    }
    return ranking;
  }

  void check_in_top(const OutputDraft& draft, Offset at, Stage& output) {
    output.ranking = with_order({.largest = draft.largest}, draft, "in_top", at);
    output.result_type = DType::kBool;
    const std::optional<Value> weight = check_map(draft.map, std::nullopt);
    const DType type = weight ? weight->expr.type : DType::kF32;
    const bool is_narrow = type == DType::kF32 || (weight && is_indicator(weight->expr));
    output.acc_dtype = is_narrow ? DType::kF32 : DType::kF64;
    if (weight) output.map = convert_implicitly(*weight, output.acc_dtype);
    const std::optional<Value> reach =
        draft.reach ? check_in(Context::kResult, *draft.reach, if_float(type)) : std::nullopt;
    output.reach = reach ? convert_implicitly(*reach, DType::kF64) : Expr();
  }

  /// Gives `acc`.
  std::optional<Value> check_reduction(const OutputDraft& draft, Offset op_at, Stage& output) {
    const Op op = output.op;
    std::optional<DType> accumulator;
    if (tests_truth(op)) {
      accumulator = DType::kBool;
    } else if (draft.acc_dtype) {
      accumulator = draft.acc_dtype->value;
    } else if (is_f64(draft.out_dtype) && (totals(op) || needs_float(op))) {
      accumulator = DType::kF64;
    } else if (const std::optional<Value> natural = check_map(draft.map, std::nullopt)) {
      accumulator = default_accumulator(op, *natural, is_f64(draft.out_dtype));
    } else {
      return std::nullopt;
    }
    std::optional<Value> operand = check_map(draft.map, if_float(*accumulator));
    if (!operand || !fits(draft, {op, op_at}, *accumulator, *operand)) return std::nullopt;
    output.acc_dtype = *accumulator;
    output.result_type = result_type(op, *accumulator);
    if (operand->expr.type == DType::kBool) operand->storage = DType::kBool;
    output.map = convert_implicitly(*operand, *accumulator);
    if (info_of(op).takes_correction) output.correction = draft.correction;
    if (info_of(op).takes_eps && draft.eps) {
      const std::optional<Value> eps = check_in(Context::kCombine, *draft.eps, accumulator);
      if (eps) output.eps = convert_implicitly(*eps, *accumulator);
    }
    Value acc = leaf(ExprKind::kAcc, output.result_type);
    acc.non_negative = (is_arg_op(op) && !may_keep_none(draft)) || yields(op, Yield::kCount);
    if (selects(op) && is_integer(*accumulator)) {
      limit(*operand, *accumulator, "the accumulator of " + quote(output.name), op_at);
      acc.position = operand->position;
    }
    if (is_arg_op(op)) {
      acc.position = names_.reach_of_index();
      acc.position->least = may_keep_none(draft) ? -1 : 0;
    }
    if (yields(op, Yield::kCount)) acc.position = names_.reach_of_count();
    if (op == Op::kSum && is_integer(*accumulator) && is_indicator(output.map)) {
      acc.position = names_.reach_of_count();
      limit(acc, *accumulator, "the accumulator of " + quote(output.name), op_at);
    }
    acc.storage = default_result(op, *accumulator, operand->storage);
    if (may_keep_none(draft) && is_integer(*accumulator) && (op == Op::kMin || op == Op::kMax)) {
      note_identity(acc, op == Op::kMax);
    }
    return acc;
  }

  bool fits(const OutputDraft& draft, Located<Op> op, DType accumulator, const Value& operand) {
    const Offset at = draft.acc_dtype ? draft.acc_dtype->at : op.at;
    if (is_bit_op(op.value) && is_float(accumulator)) {
      diagnostics_.error(
          at, fmt::format("{} needs integers or bool, not {}", name_of(op.value),
                          name_of(draft.acc_dtype ? accumulator : operand.stored_type())));
    } else if (is_integer(accumulator) && needs_float(op.value)) {
      diagnostics_.error(at, fmt::format("{} accumulates in f32 or f64, not {}", name_of(op.value),
                                         name_of(accumulator)));
    } else if (is_integer(accumulator) && is_float(operand.expr.type)) {
      diagnostics_.error(at, fmt::format("{} cannot accumulate {} values; to truncate them, cast "
                                         "in 'map'",
                                         name_of(accumulator), name_of(operand.stored_type())));
    } else {
      return true;
    }
    return false;
  }

  /// Gives the names by which the output's own `finish` reads the state.
  Scope check_state(const OutputDraft& draft, Stage& output) {
    Scope own;
    Scope operands;
    for (const FieldDraft& field : draft.state) {
      std::optional<DType> type = field.dtype;
      const std::optional<Value> mapped = check_map(field.map, type ? if_float(*type) : type);
      if (!type && mapped) type = mapped->expr.type;
      const auto read = [&](ExprKind kind, size_t owner) -> std::optional<Value> {
        if (!type) return std::nullopt;
        return stored_as(*type, leaf(kind, *type, output.state.size(), owner));
      };
      operands.push_back({"a." + field.name, read(ExprKind::kLeft, 0)});
      operands.push_back({"b." + field.name, read(ExprKind::kRight, 0)});
      own.push_back({"acc." + field.name, read(ExprKind::kField, kernel_.stages.size())});
      if (std::optional<Value>& result = own.back().value; result && mapped && is_integer(*type)) {
        limit(*mapped, *type, "field " + quote(field.name), field.map.at);
        result->position = mapped->position;
      }
      names_.add_field(field.name, own.back().value);
      if (output.scans()) own.push_back({draft.name + "." + field.name, own.back().value});
      output.state.push_back({field.name, type.value_or(DType::kF64)});
    }
    for (size_t i = 0; i < draft.state.size(); ++i) {
      const FieldDraft& written = draft.state[i];
      StateField& field = output.state[i];
      const std::optional<DType> float_type = if_float(field.dtype);
      const auto check = [&](const Syntax& syntax, const Scope& scope) {
        return assign(field, syntax, check_in(Context::kCombine, syntax, float_type, scope));
      };
      field.identity = check(written.identity, {});
      field.map = assign(field, written.map, check_map(written.map, float_type));
      field.combine = check(written.combine, operands);
    }
    own.push_back({"acc", std::nullopt, std::string(kIsState)});
    return own;
  }

  /// Converts to the field's type, unless that would quietly change what was meant.
  Expr assign(const StateField& field, const Syntax& syntax, std::optional<Value> value) {
    if (!value) return {};
    const DType from = value->expr.type;
    if (field.dtype == DType::kBool ? from != DType::kBool
                                    : is_float(from) && !is_float(field.dtype)) {
      diagnostics_.error(syntax.at,
                         fmt::format("this gives {}, but the field {} is {}; cast it, or give the "
                                     "field another 'dtype'",
                                     name_of(from), quote(field.name), name_of(field.dtype)));
    }
    Expr expr = convert_implicitly(*value, field.dtype);
    if (is_integer(from) && is_integer(field.dtype) && value->expr.kind == ExprKind::kLiteral &&
        (expr.integer != value->expr.integer ||
         (expr.integer < 0 && is_signed(from) != is_signed(field.dtype)))) {
      diagnostics_.error(syntax.at, fmt::format("{} is out of range for {}", to_text(syntax),
                                                name_of(field.dtype)));
    }
    return expr;
  }

  void check_finish(const OutputDraft& draft, const Scope& own, Stage& output) {
    const Context context = context_of_value(draft);
    const auto check = [&](bool in_f64) {
      return check_in(context, draft.finish, in_f64 ? std::optional(DType::kF64) : std::nullopt,
                      own);
    };
    std::optional<Value> value = check(is_f64(draft.out_dtype));
    std::optional<Value> result;
    if (value) {
      output.out_dtype = draft.out_dtype ? draft.out_dtype->value
                         : draft.finish.kind == Syntax::Kind::kCast &&
                                 result_storage(draft.finish.cast) != draft.finish.cast
                             ? draft.finish.cast
                             : value->stored_type();
      // The definition spells `out_dtype` out, and must mean the same.
      if (output.out_dtype == DType::kF64 && !draft.out_dtype) value = check(true);
    }
    if (value) {
      if (draft.stored) fit_identity(*value, output.out_dtype);
      output.finish = std::move(value->expr);
      drop_widening(output.finish);
      // Only arrays hold elements of 4 bits.
      if (const DType type = output.finish.type; is_4_bit(type))
        output.finish =
            convert(std::move(output.finish), is_float(type) ? DType::kF32 : DType::kI32);
      result = stored_as(result_storage(output.out_dtype),
                         leaf(ExprKind::kStage, output.finish.type, 0, kernel_.stages.size()));
      result->position = value->position;
      result->identity = value->identity;
      if (draft.stored) {
        limit(*value, output.out_dtype, "output " + quote(draft.name),
              draft.out_dtype ? draft.out_dtype->at : draft.at);
      }
    }
    names_.end_output(std::move(result));
  }

  static void drop_widening(Expr& expr) {
    if (expr.kind != ExprKind::kCast) return;
    const DType inner = expr.operands[0].type;
    if (inner != DType::kBool && is_compute_type(inner) && holds_all(expr.type, inner)) {
      expr = convert(std::move(expr), inner);
    }
  }

  void limit(const Value& value, DType type, const std::string& holder, Offset at) {
    limit_count(value, type, holder, at, kernel_, diagnostics_);
  }

  const KernelDraft& draft_;
  const Choice& choice_;
  Diagnostics& diagnostics_;
  Kernel kernel_;
  Names names_{draft_, kernel_};
};

}  // namespace

Kernel check_kernel(const KernelDraft& draft, const Choice& choice, Diagnostics& diagnostics) {
  return KernelChecker(draft, choice, diagnostics).check();
}

}  // namespace foldsmith::spec
