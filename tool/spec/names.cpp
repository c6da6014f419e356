#include "tool/spec/names.h"

#include <fmt/format.h>

#include <limits>

namespace foldsmith::spec {
namespace {

constexpr std::string_view kAmbiguous =
    "is both built in and the name of an output; rename the output";
constexpr std::string_view kOnlyForElements =
    "belongs to one element, so only 'map', 'where' and 'each' can read it";
constexpr std::string_view kIsRanked =
    "has k values for each row; read one through a subscript, or their total through sum()";
constexpr std::string_view kNotInCombine = "cannot be read in a state's 'identity' or 'combine'";

constexpr std::string_view kNeedsSubscripts =
    "has a 'shape' of its own, so it needs subscripts such as [i] or [:]; or give it 'along'";

}  // namespace

Value leaf(ExprKind kind, DType type, size_t slot, size_t stage) {
  return {.expr = {.kind = kind,
                   .type = type,
                   .slot = static_cast<int>(slot),
                   .stage = static_cast<int>(stage)},
          .non_negative =
              kind == ExprKind::kIndex || kind == ExprKind::kCount || kind == ExprKind::kCoord};
}

Value stored_as(DType storage, Value value) {
  value.storage = storage;
  return value;
}

void Names::add_input(const Operand& input, bool has_type) {
  Binding binding{input.name};
  if (has_type) {
    binding.value =
        stored_as(result_storage(input.dtype), leaf(ExprKind::kInput, input.dtype, inputs_.size()));
  }
  std::vector<int> axes;
  for (const OperandAxis& own : input.axes) {
    if (own.axis >= 0) axes.push_back(own.axis);
  }
  if (input.has_own_axes()) binding.why_not = kNeedsSubscripts;
  inputs_.push_back({std::move(binding), axes, !kernel_.is_per_row(input)});
}

Reach Names::reach_of_index() const { return {-1, true, draft_.space.row_of(current())}; }
Reach Names::reach_of_count() const { return {0, false, draft_.space.row_of(current())}; }

Binding Names::in_context(const Known& known, Context context) const {
  const auto refused = [&](std::string_view why) {
    return Binding{known.binding.name, std::nullopt, std::string(why)};
  };
  const OutputDraft& output = current();
  const bool is_usual = !output.has_own_domain || context == Context::kCombine;
  if (known.per_element && context != Context::kElement && is_usual) {
    return refused(kOnlyForElements);
  }
  if (context == Context::kCombine) return refused(kNotInCombine);
  const auto has = [](const std::vector<int>& axes, int axis) {
    return std::ranges::binary_search(axes, axis);
  };
  for (const int axis : known.axes) {
    if (!has(output.domain.along, axis)) {
      return refused(fmt::format("varies along axis {}, which is not in the 'along' of {}", axis,
                                 quote(output.name)));
    }
    if (context == Context::kResult && has(output.domain.axes, axis)) {
      return refused(
          fmt::format("varies along axis {}, which {} has reduced", axis, quote(output.name)));
    }
  }
  if (context == Context::kResult && known.per_segment && output.domain.joins_segments) {
    return refused(
        fmt::format("varies between the segments, which {} has reduced", quote(output.name)));
  }
  return known.binding;
}

void Names::add_field(const std::string& name, std::optional<Value> value) {
  own_fields_.push_back({draft_.outputs[current_].name + "." + name, std::move(value)});
}

void Names::end_output(std::optional<Value> value) {
  const OutputDraft& output = draft_.outputs[current_++];
  const std::vector<int> axes = output.domain.axes_of_value(output.kind);
  const bool per_element = is_per_element(output.kind) && !output.has_own_domain;
  const bool per_segment = !output.domain.joins_segments;
  for (Binding& field : std::exchange(own_fields_, {})) {
    results_.push_back({std::move(field), axes, per_element, per_segment});
  }
  Binding result{output.name, std::move(value)};
  if (output.only_fields) result.why_not = kIsState;
  if (output.kind == StageKind::kSelect) result.why_not = kIsRanked;
  if (is_built_in(output.name)) result.why_not = kAmbiguous;
  results_.push_back({std::move(result), axes, per_element, per_segment});
}

Scope Names::outputs(Context context) const {
  Scope scope;
  for (const Known& result : results_) scope.push_back(in_context(result, context));
  size_t unchecked = current_;
  if (context == Context::kResult) {
    scope.insert(scope.end(), own_fields_.begin(), own_fields_.end());
    const std::string& name = draft_.outputs[unchecked++].name;
    const int namesake = draft_.find_input(name);
    if (!is_built_in(name) &&
        (namesake < 0 || !in_context(inputs_[namesake], context).why_not.empty())) {
      scope.push_back({name, std::nullopt, "is this output; its op's result is 'acc'"});
    }
  }
  // Sorting has put what this output reads before it, or else has noted an error.
  for (; unchecked < draft_.outputs.size(); ++unchecked) {
    const OutputDraft& later = draft_.outputs[unchecked];
    Binding binding{later.name};
    if (is_built_in(later.name)) binding.why_not = kAmbiguous;
    scope.push_back(in_context({std::move(binding)}, context));
    for (const FieldDraft& field : later.state) {
      scope.push_back(in_context({{later.name + "." + field.name}}, context));
    }
  }
  return scope;
}

Names::Known Names::coordinate(const std::string& name, int axis) const {
  Value value = leaf(ExprKind::kCoord, DType::kI64, axis);
  value.position = Reach{-1, true, {draft_.space.shape[axis]}};
  return {{name, value}, {axis}, kernel_.reduces(axis)};
}

Binding Names::subscripted(const Syntax& node, const Operand& array, Value element,
                           const std::vector<int>& matched, Context context) const {
  const auto refused = [&](std::string why) {
    return Binding{binding_name(node), std::nullopt, std::move(why)};
  };
  const size_t rank = array.axes.size();
  if (context == Context::kCombine) return refused(std::string(kNotInCombine));
  if (node.operands.size() > rank) {
    return refused(fmt::format("has {} ax{}s, and cannot take {} subscript{}", rank,
                               rank == 1 ? "i" : "e", node.operands.size(),
                               node.operands.size() == 1 ? "" : "s"));
  }
  element.expr.kind = ExprKind::kAt;
  element.expr.operands.assign(rank, {.type = DType::kI64});
  for (size_t own = 0; own < rank; ++own) {
    if (own < node.operands.size() && node.operands[own].name != kOwnCoordinate) continue;
    const auto [listed, extent, extra] = array.axes[own];
    const std::string wanted = fmt::format("needs a subscript for its axis {}: ", own);
    if (extent == Size{.fixed = 1}) continue;
    if (listed == OperandAxis::kRanks) return refused(wanted + "that is the rank");
    if (listed == OperandAxis::kSegments) {
      const Binding segment = in_context(
          {.binding = {"", leaf(ExprKind::kSegment, DType::kI64)}, .per_segment = true}, context);
      if (!segment.value) return refused(segment.why_not);
      element.expr.operands[own] = segment.value->expr;
      continue;
    }
    if (listed < 0 && rank - own > matched.size()) {
      return refused(wanted + "counting from the last, no axis of the kernel is left for it");
    }
    const int axis = listed < 0 ? matched[matched.size() - (rank - own)] : listed;
    const Size walked = draft_.space.shape[axis];
    if (!extent.is_named() && !walked.is_named() && extent != walked) {
      return refused(wanted + fmt::format("that has {} elements, and axis {} of the kernel has {}",
                                          extent.fixed, axis, walked.fixed));
    }
    const Binding place = in_context(coordinate("", axis), context);
    if (!place.value) return refused(wanted + fmt::format("coord({}) {}", axis, place.why_not));
    element.expr.operands[own] = place.value->expr;
  }
  return {binding_name(node), std::move(element)};
}

Binding Names::part_of_top_k(const Syntax& node, const std::string& name, Context context) const {
  const bool is_total = node.kind != Syntax::Kind::kSubscripted;
  const auto refused = [&](std::string why) {
    return Binding{binding_name(node), std::nullopt, std::move(why)};
  };
  const auto output = std::ranges::find(draft_.outputs, name, &OutputDraft::name);
  if (output == draft_.outputs.end() || output->kind != StageKind::kSelect) {
    return refused(is_total ? "needs the name of a top-k; to add up anything else, make it an "
                              "output with op = \"sum\""
                            : "is no input and no top-k, so it takes no subscripts");
  }
  if (&*output == &current() && context == Context::kResult) {
    return refused("reads this output itself; its 'finish' has 'acc' and 'sum(acc)'");
  }
  const auto found =
      std::ranges::find(results_, name, [](const Known& known) { return known.binding.name; });
  if (found == results_.end() || !found->binding.value) return refused("");
  Value value = *found->binding.value;
  if (is_total) {
    Known total = *found;
    const DType type = total_type(value.expr.type);
    total.binding = {node.name, leaf(ExprKind::kStage, type, 0, value.expr.stage)};
    if (is_float(type)) total.binding.value->storage = value.storage;
    return in_context(total, context);
  }
  Operand array{.axes = draft_.space.axes_of(*output)};
  array.axes.push_back({OperandAxis::kRanks, {.fixed = output->k.value}});
  Syntax whole = node;
  if (node.operands.size() == 1) {
    whole.operands.insert(whole.operands.begin(), array.axes.size() - 1,
                          name_at(std::string(kOwnCoordinate), node.at));
  } else if (node.operands.size() < array.axes.size()) {
    return refused(
        fmt::format("has {} axes, and takes a subscript for each, or one for its rank alone",
                    array.axes.size()));
  }
  Binding rank = subscripted(whole, array, std::move(value), {}, context);
  rank.name = binding_name(node);
  if (rank.value) rank.value->expr.kind = ExprKind::kRank;
  return rank;
}

Binding Names::element_of_input(const Syntax& node, Context context) const {
  const int slot = draft_.find_input(node.name);
  if (slot < 0) return part_of_top_k(node, node.name, context);
  const std::optional<Value>& element = inputs_[slot].binding.value;
  if (!element) return {binding_name(node)};
  return subscripted(node, kernel_.inputs[slot], *element,
                     kernel_.usual_domain(StageKind::kPerElement).along, context);
}

void Names::add_places(Context context, const Syntax& syntax, Scope& scope) const {
  const int rank = static_cast<int>(draft_.space.shape.size());
  visit(syntax, [&](const Syntax& node) {
    if (node.kind == Syntax::Kind::kSubscripted) {
      scope.push_back(element_of_input(node, context));
    } else if (const std::optional<std::string> name = top_k_read_by(node)) {
      scope.push_back(part_of_top_k(node, *name, context));
    }
    const std::optional<int> written = coordinate_axis(node);
    if (!written) return;
    const int axis = *written < 0 ? *written + rank : *written;
    if (axis < 0 || axis >= rank) {
      scope.push_back(
          {node.name, std::nullopt, fmt::format("is out of range for a shape of rank {}", rank)});
    } else {
      scope.push_back(in_context(coordinate(node.name, axis), context));
    }
  });
}

Scope Names::scope(Context context, const Syntax& syntax, Scope own) const {
  Scope scope = std::move(own);
  const auto add_outputs = [&] { std::ranges::move(outputs(context), std::back_inserter(scope)); };
  // An output may share its name with an input or with `index`. A `finish` then means the output.
  if (context == Context::kResult) add_outputs();
  for (const Known& input : inputs_) scope.push_back(in_context(input, context));
  for (size_t i = 0; i < draft_.scalars.size(); ++i) {
    const auto& [name, type, default_value] = draft_.scalars[i];
    scope.push_back({name, type ? std::optional(leaf(ExprKind::kScalar, *type, i)) : std::nullopt});
  }
  Value index = leaf(ExprKind::kIndex, DType::kI64);
  Value count = leaf(ExprKind::kCount, DType::kI64);
  index.position = reach_of_index();
  count.position = reach_of_count();
  const std::vector<int>& counted = has_op(current().kind) ? current().domain.axes : kernel_.axes;
  if (draft_.space.joins_elements(current())) {
    scope.push_back({"index", std::nullopt, "counts within one segment; read coord(AXIS) instead"});
  }
  scope.push_back(context == Context::kResult
                      ? Binding{"index", std::nullopt, std::string(kOnlyForElements)}
                      : in_context({{"index", index}, counted, true}, context));
  scope.push_back(in_context({{"count", count}}, context));
  using Limits = std::numeric_limits<double>;
  scope.push_back({"inf", Value{{.type = DType::kF64, .real = Limits::infinity()}}});
  scope.push_back({"nan", Value{{.type = DType::kF64, .real = Limits::quiet_NaN()}}});
  scope.push_back({"true", Value{{.integer = 1}}});
  scope.push_back({"false", Value{}});
  scope.push_back({"acc", std::nullopt, "is the op's result, so only a 'finish' can read it"});
  scope.push_back({std::string(kTotalOfRanks), std::nullopt,
                   "is the total of a top-k, so only its 'finish' can read it"});
  if (context != Context::kResult) add_outputs();
  for (size_t i = 0; i < draft_.space.dims.size(); ++i) {
    const Dim& dim = draft_.space.dims[i];
    Binding binding{dim.name, leaf(ExprKind::kDim, DType::kI64, i)};
    binding.value->non_negative = true;
    binding.value->position = Reach{.extents = {{.dim = static_cast<int>(i)}}};
    if (dim.is_stride)
      binding = {dim.name, std::nullopt, "is a stride, which no expression can read"};
    scope.push_back(in_context({std::move(binding)}, context));
  }
  if (const std::optional<Operand>& offsets = draft_.space.offsets) {
    scope.push_back({offsets->name, std::nullopt,
                     "only cuts the segments; read 'index', 'count' or coord(AXIS) instead"});
    Value segment = leaf(ExprKind::kSegment, DType::kI64);
    segment.non_negative = true;
    segment.position = Reach{-1, true, {offsets->axes.front().extent}};
    scope.push_back(in_context({.binding = {"segment", segment}, .per_segment = true}, context));
  }
  add_places(context, syntax, scope);
  return scope;
}

}  // namespace foldsmith::spec
