#include "tool/spec/gradient/graph.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <mutex>
#include <ranges>

namespace foldsmith::spec::gradient {
namespace {

using enum ExprKind;
using Kind = Vertex::Kind;

std::string spelling_of(const Syntax& head) {
  if (head.operation != nullptr) return std::string(head.operation->spelling);
  if (head.kind == Syntax::Kind::kCast) return std::string(name_of(head.cast));
  return head.kind == Syntax::Kind::kSubscripted ? head.name : to_text(head);
}

/// All that makes two ops differ, but for their operands.
std::string identity_of(const OutputDraft& form, Axes reduced) {
  // A row's center is its mean, more carefully rounded.
  const Op op = form.op->value == Op::kCenter ? Op::kMean : form.op->value;
  return fmt::format("{} {} {} {} {} {} {} {} {} {} {} {} {}", name_of(op),
                     static_cast<int>(form.kind), form.domain.along, reduced,
                     form.acc_dtype ? name_of(form.acc_dtype->value) : "", form.correction,
                     form.eps ? to_text(*form.eps) : "", form.k.value, form.largest, form.exclusive,
                     form.reverse, form.where.has_value() + 2 * form.by.has_value(),
                     op == Op::kCustom ? form.name : "");
}

}  // namespace

Axes axes_in(const std::vector<int>& listed) {
  Axes axes = 0;
  for (const int axis : listed) axes |= axis_bit(axis);
  return axes;
}

std::vector<int> listed(Axes axes) {
  std::vector<int> list;
  for (int axis = 0; axis < kMaxRank; ++axis) {
    if ((axes & axis_bit(axis)) != 0) list.push_back(axis);
  }
  return list;
}

std::vector<Syntax*> operand_syntaxes(OutputDraft& output) {
  std::vector<Syntax*> all;
  if (output.op->value != Op::kCustom) all.push_back(&output.map);
  for (FieldDraft& field : output.state) all.push_back(&field.map);
  if (output.by) all.push_back(&*output.by);
  if (output.reach) all.push_back(&*output.reach);
  if (output.where) all.push_back(&*output.where);
  return all;
}

const Syntax& formula_of(std::string_view text) {
  static std::mutex mutex;
  static std::map<std::string_view, Syntax> parsed;
  const std::scoped_lock lock(mutex);
  const auto [entry, is_new] = parsed.try_emplace(text);
  if (is_new && !text.empty()) {
    Diagnostics diagnostics(text, "a derivative");
    entry->second = read_expression({.kind = Node::Kind::kString,
                                     .text = std::string(text),
                                     .text_at = std::vector<Offset>(text.size() + 1)},
                                    diagnostics);
    diagnostics.throw_if_any();
  }
  return entry->second;
}

const Syntax& derivative_of(const Operation& operation, size_t operand) {
  std::string_view rest = operation.derivatives;
  for (; operand > 0 && !rest.empty(); --operand) rest.remove_prefix(rest.find(';') + 1);
  return formula_of(rest.substr(0, rest.find(';')));
}

Graph::Graph(const KernelDraft& kernel, std::span<const int> wanted_inputs)
    : kernel_(kernel),
      all_axes_((axis_bit(static_cast<int>(kernel.space.shape.size())) - 1) |
                (kernel.space.offsets ? kSegmentAxis : 0)) {
  for (int slot = 0; slot < std::ssize(kernel.inputs); ++slot) {
    const Operand& input = kernel.inputs[slot].operand;
    Axes axes = 0;
    for (const OperandAxis& own : input.axes) axes |= own.axis >= 0 ? axis_bit(own.axis) : 0;
    add({.kind = Kind::kInput,
         .head = name_at(input.name, kernel.inputs[slot].at),
         .type = input.dtype,
         .slot = slot,
         .axes = axes,
         .is_active = std::ranges::count(wanted_inputs, slot) != 0,
         .has_own_type = is_float(input.dtype)});
  }
}

Axes Graph::along_of(const Domain& domain) const {
  return axes_in(domain.along) | (all_axes_ & kSegmentAxis);
}

Axes Graph::reduced_by(const Domain& domain) const {
  return axes_in(domain.axes) | (domain.joins_segments ? kSegmentAxis : 0);
}

void Graph::end_forward(bool has_wide_gradients) {
  is_forward_ = false;
  is_wide_ = has_wide_gradients || std::ranges::any_of(vertices_, [](const Vertex& vertex) {
               return vertex.is_active && vertex.type == DType::kF64;
             });
}

bool Graph::depends_on_operand(const Vertex& vertex, size_t operand) const {
  if (vertex.kind == Kind::kOp && forms_[vertex.slot].op->value == Op::kCustom) return true;
  if (!is_float(vertex.type)) return false;
  if (vertex.kind != Kind::kOperation) return operand == 0;
  const Syntax& derivative = derivative_of(*vertex.head.operation, operand);
  return derivative.kind != Syntax::Kind::kInteger || derivative.integer != 0;
}

Id Graph::add(Vertex vertex) {
  const bool computes = vertex.kind == Kind::kOperation || vertex.kind == Kind::kCast;
  vertex.has_floats = computes && is_float(vertex.type);
  for (size_t i = 0; i < vertex.operands.size(); ++i) {
    const Vertex& operand = vertices_[vertex.operands[i]];
    if (vertex.kind != Kind::kOp) vertex.axes |= operand.axes;
    vertex.has_floats |= computes && is_float(operand.type);
    vertex.has_own_type |= computes && operand.has_own_type;
    if (!operand.is_active || !depends_on_operand(vertex, i)) continue;
    vertex.is_active = true;
    vertex.is_past_op |= operand.is_past_op || vertex.kind == Kind::kOp;
  }
  if (vertex.kind != Kind::kOp && (vertex.axes & row_axes()) != 0) {
    vertex.axes |= all_axes_ & kSegmentAxis;
  }
  vertex.is_wide &= vertex.has_floats;
  std::string spelling = spelling_of(vertex.head);
  if (vertex.kind == Kind::kOp) spelling += name_of(forms_[vertex.slot].op->value);
  const auto [entry, is_new] = ids_.try_emplace(
      {vertex.kind, std::move(spelling), vertex.operands, vertex.type, vertex.is_wide}, size());
  if (!is_new) return entry->second;
  vertex.fingerprint = fingerprint_of(vertex);
  if (is_forward_ && is_float(vertex.type) && (vertex.is(kMultiply) || vertex.is(kDivide))) {
    products_.try_emplace({vertex.fingerprint, vertex.axes}, size());
  }
  vertices_.push_back(std::move(vertex));
  return entry->second;
}

Id Graph::read(const Syntax& syntax, const Resolver& resolve, bool is_wide) {
  if (syntax.kind == Syntax::Kind::kName || syntax.kind == Syntax::Kind::kSubscripted) {
    return resolve(syntax);
  }
  std::vector<Id> operands;
  for (const Syntax& operand : syntax.operands) operands.push_back(read(operand, resolve, is_wide));
  Syntax head{.kind = syntax.kind,
              .at = syntax.at,
              .integer = syntax.integer,
              .real = syntax.real,
              .cast = syntax.cast,
              .operation = syntax.operation};
  if (syntax.operation != nullptr) return operation(std::move(head), std::move(operands), is_wide);
  if (syntax.kind != Syntax::Kind::kCast) {
    return add(
        {.head = head, .type = head.kind == Syntax::Kind::kReal ? DType::kF32 : DType::kI64});
  }
  return add({.kind = Kind::kCast,
              .head = std::move(head),
              .operands = std::move(operands),
              .type = is_wide && is_float(syntax.cast) ? DType::kF64 : syntax.cast,
              .is_wide = is_wide,
              .has_own_type = is_float(syntax.cast)});
}

Id Graph::operation(Syntax head, std::vector<Id> operands, bool is_wide) {
  const Typing typing = head.operation->typing;
  if (const std::optional<Id> simpler = folded(head.operation->kind, operands)) return *simpler;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (typing == Typing::kLogic || (typing == Typing::kConditional && i == 0)) {
      operands[i] = as_condition(operands[i]);
    }
  }
  const auto values = operands | std::views::drop(typing == Typing::kConditional ? 1 : 0) |
                      std::views::transform([&](Id id) { return vertices_[id].type; });
  const DType real_type = is_wide ? DType::kF64 : DType::kF32;
  DType type = std::ranges::any_of(values, is_float) ? real_type : DType::kI64;
  switch (typing) {
    case Typing::kFloats:
    case Typing::kApproximate:
    case Typing::kScaling:
    case Typing::kDrawing:
      type = real_type;
      break;
    case Typing::kFloatTest:
    case Typing::kComparison:
    case Typing::kLogic:
      type = DType::kBool;
      break;
    case Typing::kExponent:
      type = DType::kI64;
      break;
    case Typing::kBits:
    case Typing::kConditional:
      if (std::ranges::count(values, DType::kBool) == std::ssize(values)) type = DType::kBool;
      break;
    case Typing::kNumbers:
    case Typing::kIntegers:
    case Typing::kClamp:
      break;
  }
  return add({.kind = Kind::kOperation,
              .head = std::move(head),
              .operands = std::move(operands),
              .type = type,
              .is_wide = is_wide,
              .has_own_type = typing == Typing::kDrawing});
}

/// What the formulas of derivatives come to for constant operands.
std::optional<Id> Graph::folded(ExprKind kind, std::span<const Id> operands) {
  if (is_forward_ || operands.size() != 2 || !is_float(vertices_[operands[0]].type)) return {};
  const std::optional<double> left = constant(operands[0]);
  const std::optional<double> right = constant(operands[1]);
  if ((kind == kSubtract && right == 0) || (kind == kPow && right == 1)) return operands[0];
  if (!left || !right) return std::nullopt;
  if (kind == kSubtract) return real(*left - *right);
  return kind == kMax ? std::optional(real(std::max(*left, *right))) : std::nullopt;
}

Id Graph::apply(ExprKind kind, std::vector<Id> operands) {
  return operation({.kind = Syntax::Kind::kOperation, .operation = &info_of(kind)},
                   std::move(operands), is_wide_);
}

Id Graph::leaf(const std::string& name, DType type, Axes axes) {
  return add({.head = name_at(name, 0),
              .type = type,
              .axes = axes,
              .has_own_type = is_float(type) && !is_built_in(name)});
}

Id Graph::real(double value) {
  const Id magnitude = read({.kind = Syntax::Kind::kReal, .real = std::abs(value)}, {}, is_wide_);
  return value < 0 ? apply(kNegate, {magnitude}) : magnitude;
}

Id Graph::whole(int64_t value) {
  return read({.kind = Syntax::Kind::kInteger, .integer = static_cast<uint64_t>(value)}, {}, false);
}

Id Graph::element(int slot, std::vector<Id> subscripts, Offset at) {
  const Vertex& array = vertices_[input(slot)];
  const auto is_own = [&](Id subscript, const OperandAxis& own) {
    return own.axis >= 0 && subscript == coordinate(own.axis);
  };
  if (std::ranges::equal(subscripts, kernel_.inputs[slot].operand.axes, is_own)) return input(slot);
  return add({.kind = Kind::kElement,
              .head = {.kind = Syntax::Kind::kSubscripted, .at = at, .name = array.head.name},
              .operands = std::move(subscripts),
              .type = array.type,
              .slot = slot,
              .is_active = array.is_active,
              .has_own_type = array.has_own_type});
}

Id Graph::coordinate(int axis) {
  return add({.kind = Kind::kCoord,
              .head = name_at(fmt::format("coord({})", axis), 0),
              .slot = axis,
              .axes = axis_bit(axis)});
}

Id Graph::segment() { return leaf("segment", DType::kI64, kSegmentAxis); }

Id Graph::extent_of_axis(int axis) {
  const Size size = kernel_.space.shape[axis];
  if (kernel_.space.offsets && axis_bit(axis) == row_axes()) {
    return add({.kind = Kind::kInSegment, .head = name_at("count", 0), .axes = kSegmentAxis});
  }
  if (!size.is_named()) return whole(size.fixed);
  const std::string& name = kernel_.space.dims[size.dim].name;
  const bool is_hidden = is_built_in(name) || name == "index" || name == "acc" ||
                         kernel_.find_input(name) >= 0 ||
                         std::ranges::count(kernel_.scalars, name, &ScalarDraft::name) != 0;
  if (!is_hidden) return leaf(name, DType::kI64);
  return fold(Op::kCountNonzero, whole(1), axis_bit(axis), axis_bit(axis));
}

Id Graph::extent(Axes axes) {
  if ((axes & kSegmentAxis) != 0) return fold(Op::kCountNonzero, whole(1), axes, axes);
  Id product = whole(1);
  for (const int axis : listed(axes)) {
    const Id next = extent_of_axis(axis);
    const std::optional<double> fixed = constant(product);
    if (fixed && constant(next)) {
      product = whole(
          static_cast<int64_t>(vertices_[product].head.integer * vertices_[next].head.integer));
    } else {
      product = fixed == 1 ? next : apply(kMultiply, {product, next});
    }
  }
  return product;
}

Id Graph::index(Axes axes) {
  std::optional<Id> flat;
  for (const int axis : listed(axes)) {
    const bool is_cut = kernel_.space.offsets && axis_bit(axis) == row_axes();
    const Id next =
        is_cut ? add({.kind = Kind::kInSegment, .head = name_at("index", 0), .axes = row_axes()})
               : coordinate(axis);
    flat = flat ? apply(kAdd, {apply(kMultiply, {*flat, extent_of_axis(axis)}), next}) : next;
  }
  return flat ? *flat : whole(0);
}

Id Graph::cast(Id value, DType type) {
  const Syntax syntax{.kind = Syntax::Kind::kCast, .cast = type, .operands = {name_at("", 0)}};
  return read(syntax, [&](const Syntax&) { return value; }, is_wide_);
}

Id Graph::as_float(Id value) {
  if (is_float(vertices_[value].type)) return value;
  if (const std::optional<double> number = constant(value)) return real(*number);
  // A cast would take a difference of integers after it has wrapped.
  if (vertices_[value].kind != Kind::kOperation || vertices_[value].type == DType::kBool) {
    return cast(value, float_type());
  }
  return apply(kMultiply, {real(1), value});
}

Id Graph::as_condition(Id value) {
  return vertices_[value].type == DType::kBool ? value : apply(kNotEqual, {value, whole(0)});
}

Id Graph::with_operands(Id id, std::vector<Id> operands) {
  const Vertex& old = vertices_[id];
  if (old.kind == Kind::kElement) return element(old.slot, std::move(operands), old.head.at);
  return add({.kind = old.kind,
              .head = old.head,
              .operands = std::move(operands),
              .type = old.type,
              .is_wide = old.is_wide,
              .has_own_type = old.has_own_type});
}

Id Graph::part_of(Kind kind, std::string name, std::vector<Id> operands, DType type) {
  return add({.kind = kind,
              .head = name_at(std::move(name), 0),
              .operands = std::move(operands),
              .type = type,
              .has_own_type = is_float(type)});
}

Id Graph::op(OutputDraft form, std::vector<Id> operands, DType type) {
  const Axes along = along_of(form.domain);
  const Axes reduced = reduced_by(form.domain);
  Vertex vertex{.kind = Kind::kOp,
                .head = name_at(identity_of(form, reduced), form.op->at),
                .operands = std::move(operands),
                .type = type,
                .slot = static_cast<int>(forms_.size()),
                .axes = is_per_element(form.kind) ? along : along & ~reduced,
                .has_own_type = is_float(type)};
  forms_.push_back(std::move(form));
  return add(std::move(vertex));
}

Id Graph::op_beside(const OutputDraft& like, std::optional<Id> where, Op op, Id map) {
  OutputDraft form{.kind = like.kind == StageKind::kScan ? like.kind : StageKind::kFold,
                   .domain = like.domain,
                   .op = Located<Op>{op, like.op ? like.op->at : 0},
                   .exclusive = like.exclusive,
                   .reverse = like.reverse};
  std::vector<Id> operands = {map};
  if (where) {
    form.where.emplace();
    operands.push_back(*where);
  }
  if (tests_truth(op)) return this->op(std::move(form), std::move(operands), DType::kI64);
  form.acc_dtype = like.acc_dtype.value_or(Located<DType>{float_type()});
  const DType type = form.acc_dtype->value;
  return this->op(std::move(form), std::move(operands), type);
}

Id Graph::fold(Op op, Id map, Axes along, Axes reduced) {
  const Domain domain{listed(along), listed(reduced), (reduced & kSegmentAxis) != 0};
  return op_beside({.domain = domain}, std::nullopt, op, map);
}

std::optional<Id> Graph::where_of(Id op) const {
  return form(op).where ? std::optional(vertices_[op].operands.back()) : std::nullopt;
}

Id Graph::labelled(Id id, std::string label) {
  Vertex& vertex = vertices_[id];
  if (vertex.label.empty() && !vertex.operands.empty()) vertex.label = std::move(label);
  return id;
}

std::optional<double> Graph::constant(Id id) const {
  const Vertex& vertex = vertices_[id];
  if (vertex.is(kNegate)) {
    const std::optional<double> magnitude = constant(vertex.operands[0]);
    return magnitude ? std::optional(-*magnitude) : std::nullopt;
  }
  if (vertex.head.kind == Syntax::Kind::kReal) return vertex.head.real;
  if (vertex.head.kind != Syntax::Kind::kInteger) return std::nullopt;
  return static_cast<double>(vertex.head.integer);
}

std::optional<Id> Graph::known_product(Fingerprint fingerprint, Axes axes) const {
  const auto found = products_.find({fingerprint, axes});
  const bool is_usable = found != products_.end() && vertices_[found->second].is_wide == is_wide_;
  return is_usable ? std::optional(found->second) : std::nullopt;
}

void Graph::note_unit_sum(Id op, Id value) {
  const Axes reduced = reduced_by(form(op).domain);
  Fingerprint body = vertices_[value].fingerprint;
  if (const std::optional<Id> where = where_of(op)) body = body * vertices_[*where].fingerprint;
  known_sums_[{body, reduced}] = kOne;
}

Fingerprint Graph::steady_part(Id id, Axes axes) const {
  // Products share operands, so the walk is cut short. That only hides an equality.
  int steps = 64;
  const std::function<Fingerprint(Id)> walk = [&](Id part) {
    const Vertex& vertex = vertices_[part];
    const std::vector<Id>& operands = vertex.operands;
    if ((vertex.axes & axes) == 0) return vertex.fingerprint == kZero ? kOne : vertex.fingerprint;
    if (--steps < 0 || vertex.kind != Kind::kOperation || is_integer(vertex.type)) return kOne;
    if (vertex.is(kNegate)) return kZero - walk(operands[0]);
    if (vertex.is(kSelect) && constant(operands[1]) == 0) return walk(operands[2]);
    const bool is_masked = vertex.is(kSelect) && constant(operands[2]) == 0;
    if (!is_masked && !vertex.is(kAnd) && !vertex.is(kMultiply) && !vertex.is(kDivide)) return kOne;
    const Fingerprint first = walk(operands[0]);
    return vertex.is(kDivide) ? first / walk(operands[1]) : first * walk(operands[1]);
  };
  return walk(id);
}

/// A condition counts as 0 or 1, so what holds for any number in its place holds for it.
Fingerprint Graph::fingerprint_of(const Vertex& vertex) const {
  const auto of = [&](size_t i) { return vertices_[vertex.operands[i]].fingerprint; };
  const auto opaque = [&](std::string_view name) {
    Fingerprint result =
        Fingerprint::of_name(name).applied_to({static_cast<uint64_t>(vertex.kind)});
    for (size_t i = 0; i < vertex.operands.size(); ++i) result = result.applied_to(of(i));
    return result;
  };
  if (vertex.head.kind == Syntax::Kind::kReal) return Fingerprint::of_number(vertex.head.real);
  if (vertex.head.kind == Syntax::Kind::kInteger) return Fingerprint{vertex.head.integer} + kZero;
  if (vertex.kind == Kind::kOp && is_float(vertex.type)) {
    const OutputDraft& form = forms_[vertex.slot];
    if (form.kind == StageKind::kFold && form.op->value == Op::kSum) {
      const Axes reduced = reduced_by(form.domain);
      Fingerprint steady = kOne;
      Fingerprint body = kOne;
      for (const Id operand : vertex.operands) {
        steady = steady * steady_part(operand, reduced);
        body = body * vertices_[operand].fingerprint;
      }
      const auto known = known_sums_.find({body / steady, reduced});
      return steady * (known != known_sums_.end() ? known->second
                                                  : Fingerprint{reduced}.applied_to(body / steady));
    }
  }
  if (vertex.kind == Kind::kOperation && !is_integer(vertex.type)) {
    switch (vertex.head.operation->kind) {
      case kNegate:
        return kZero - of(0);
      case kAdd:
        return of(0) + of(1);
      case kSubtract:
        return of(0) - of(1);
      case kMultiply:
      case kAnd:
        return of(0) * of(1);
      case kDivide:
        return of(0) / of(1);
      case kFma:
        return of(0) * of(1) + of(2);
      case kSelect:
        return of(0) * of(1) + (kOne - of(0)) * of(2);
      case kNot:
        return kOne - of(0);
      case kOr:
        return kOne - (kOne - of(0)) * (kOne - of(1));
      case kNotEqual:
        return kOne - opaque(info_of(kEqual).spelling);
      default:
        break;
    }
  }
  if (vertex.is(kNegate) && constant(vertex.operands[0])) return kZero - of(0);
  return opaque(spelling_of(vertex.head));
}

}  // namespace foldsmith::spec::gradient
