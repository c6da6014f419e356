#include "tool/spec/shape.h"

#include <fmt/format.h>

#include <numeric>

#include "tool/ir/segments.h"
#include "tool/spec/limits.h"
#include "tool/spec/vocabulary.h"

namespace foldsmith::spec {
namespace {

constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();

/// Saturates one past kLargest.
uint64_t capped(__uint128_t value) { return std::min<__uint128_t>(value, uint64_t{kLargest} + 1); }
uint64_t times(uint64_t a, uint64_t b) { return capped(static_cast<__uint128_t>(a) * b); }

Size read_size(const Node& node, bool is_stride, IndexSpace& space, Diagnostics& diagnostics) {
  const Size placeholder{.fixed = 1};
  if (node.kind != Node::Kind::kString) {
    if (!is_stride && node.kind == Node::Kind::kInteger && node.integer < 0) {
      diagnostics.error(node.at,
                        "an extent cannot be negative; for one that is given at launch, write a "
                        "name, such as \"n\"");
      return placeholder;
    }
    return {.fixed = read_integer(node, -kLargest, diagnostics).value_or(1)};
  }
  if (!node.text.empty() && std::ranges::all_of(node.text, is_digit)) {
    diagnostics.error(node.at, "write a number without quotes");
    return placeholder;
  }
  if (!check_name(node.text, node.at, diagnostics)) return placeholder;
  std::vector<Dim>& dims = space.dims;
  const size_t index = std::ranges::find(dims, node.text, &Dim::name) - dims.begin();
  if (index == kMaxDims) {
    diagnostics.past_limit(
        node.at, fmt::format("more than the limit of {} named extents and strides", kMaxDims));
  }
  if (index == dims.size()) {
    dims.push_back({.name = node.text, .is_stride = is_stride, .min = is_stride ? -kLargest : 0});
  }
  return {.dim = static_cast<int>(index)};
}

/// Distinct axes, of which negative ones count from the end.
std::vector<int> read_axes(const Node& node, const IndexSpace& space, Diagnostics& diagnostics) {
  const auto rank = static_cast<int64_t>(space.shape.size());
  std::vector<int> axes;
  for (const Node& item : node.items()) {
    if (!expect(item, Node::Kind::kInteger, diagnostics) || !space.has_shape) continue;
    const int64_t axis = item.integer < 0 ? item.integer + rank : item.integer;
    if (axis < 0 || axis >= rank) {
      diagnostics.error(item.at, fmt::format("axis {} is out of range for a shape of rank {}",
                                             item.integer, rank));
    } else if (std::ranges::count(axes, axis) != 0) {
      diagnostics.error(item.at, fmt::format("axis {} is listed twice", axis));
    } else {
      axes.push_back(static_cast<int>(axis));
    }
  }
  return axes;
}

/// A layout numbers the array's own axes from 0. Their numbers in `shape` will do too: where both
/// readings are possible, they agree.
std::vector<int> read_layout(const Node& node, const Operand& operand, const IndexSpace& space,
                             Diagnostics& diagnostics) {
  std::vector<int> layout;
  for (const Node& item : node.items()) {
    const auto own = std::ranges::find(operand.axes, item.integer, &OperandAxis::axis);
    if (item.kind != Node::Kind::kInteger || item.integer < 0 || own == operand.axes.end()) break;
    layout.push_back(static_cast<int>(own - operand.axes.begin()));
  }
  if (layout.size() == node.items().size() &&
      std::ranges::is_permutation(layout, row_major_layout(operand.axes.size()))) {
    return layout;
  }
  const IndexSpace own{.has_shape = space.has_shape,
                       .shape = std::vector<Size>(operand.axes.size())};
  return read_axes(node, own, diagnostics);
}

void read_common(const Node& list, Dim& dim, Diagnostics& diagnostics) {
  for (const Node& item : at_most(list.items(), kMaxCommonCases, "common values", diagnostics)) {
    const std::optional<int64_t> value =
        read_integer(item, dim.is_stride ? -kLargest : 1, diagnostics);
    if (!value) continue;
    if (*value < dim.min || *value > dim.max || *value % dim.multiple_of != 0) {
      diagnostics.error(item.at,
                        fmt::format("the bounds of {} rule out {}", quote(dim.name), *value));
    } else if (std::ranges::count(dim.common, *value) != 0) {
      diagnostics.error(item.at, fmt::format("{} is listed twice", *value));
    } else {
      dim.common.push_back(*value);
    }
  }
  std::ranges::sort(dim.common);
}

void read_dim(const Node& table, Dim& dim, Diagnostics& diagnostics) {
  const auto read = [&](std::string_view key, int64_t least, int64_t& bound) {
    if (const Node* node = table.find(key)) {
      bound = read_integer(*node, least, diagnostics).value_or(bound);
    }
  };
  const int64_t least = dim.min;
  read("min", least, dim.min);
  read("max", least, dim.max);
  read("multiple_of", 1, dim.multiple_of);
  const int64_t to_multiple = dim.min < 0
                                  ? -(dim.min % dim.multiple_of)
                                  : (dim.multiple_of - dim.min % dim.multiple_of) % dim.multiple_of;
  if (dim.min > dim.max) {
    diagnostics.error(table.key_at, fmt::format("the min of {}, {}, is above its max, {}",
                                                quote(dim.name), dim.min, dim.max));
  } else if (dim.min > 0 ? to_multiple > dim.max - dim.min : dim.min + to_multiple > dim.max) {
    diagnostics.error(table.key_at, fmt::format("no multiple of {} lies between {} and {}",
                                                dim.multiple_of, dim.min, dim.max));
  } else if (const Node* common = table.find("common")) {
    read_common(*common, dim, diagnostics);
  }
}

void read_segments(const Node& table, IndexSpace& space, Diagnostics& diagnostics) {
  DType type = DType::kI64;
  Size count{.fixed = 1};
  if (expect_table(table, kSegmentKeys, diagnostics)) {
    if (const Node* node = require(table, "offsets", diagnostics)) {
      type = read_dtype(*node, diagnostics).value_or(type);
      if (type != DType::kI32 && type != DType::kI64) {
        diagnostics.error(node->at, fmt::format("offsets are i32 or i64, not {}", name_of(type)));
      }
    }
    if (const Node* node = require(table, "count", diagnostics)) {
      count = read_size(*node, false, space, diagnostics);
    }
  }
  if (space.axes.size() == 1) {
    space.offsets = offsets_operand(type, count);
  } else if (space.has_shape) {
    diagnostics.error(
        table.key_at,
        fmt::format("segments cut one reduced axis, and this kernel has {}; set 'axes'",
                    space.axes.size()));
  }
}

/// Among the dims, the extents of arrays with a `shape` of their own come before any stride.
void name_own_extents(const Node& arrays, IndexSpace& space, Diagnostics& diagnostics) {
  for (const Node& array : arrays.children) {
    const Node* shape = array.find("shape");
    if (shape == nullptr) continue;
    for (const Node& extent : shape->items()) {
      if (name_problem(extent.text).empty()) read_size(extent, false, space, diagnostics);
    }
  }
}

/// The least magnitude that this size can have.
uint64_t least(Size size, const std::vector<Dim>& dims) {
  if (!size.is_named()) return std::abs(size.fixed);
  return std::max({int64_t{0}, dims[size.dim].min, -dims[size.dim].max});
}

/// Empty axes count as 1, as in NumPy: they do not excuse the others.
uint64_t least_extent(Size extent, const std::vector<Dim>& dims) {
  return std::max<uint64_t>(least(extent, dims), 1);
}

std::vector<int> read_along(const Node& along, const IndexSpace& space, Diagnostics& diagnostics) {
  std::vector<int> listed = read_axes(along, space, diagnostics);
  if (!std::ranges::is_sorted(listed)) {
    diagnostics.error(along.at,
                      "list the axes in the order of 'shape'; for an array that is stored in "
                      "another order, add a 'layout'");
  }
  std::ranges::sort(listed);
  return listed;
}

/// Takes the word "segments" out of an output's `axes`. Returns whether it was there.
bool take_segments(Node& axes, Diagnostics& diagnostics) {
  const std::span<const Node> listed = axes.items();
  std::vector<Node> rest;
  for (const Node& item : listed) {
    if (item.kind != Node::Kind::kString) {
      rest.push_back(item);
    } else if (item.text != "segments") {
      diagnostics.error(item.at, "an axis is a number, or \"segments\" for all of them together");
    }
  }
  const bool has_word = rest.size() < listed.size();
  axes.kind = Node::Kind::kList;
  axes.children = std::move(rest);
  return has_word;
}

/// Why an output cannot have this domain beside segments; empty if it can.
std::string_view cut_problem(const Domain& domain, StageKind kind, int cut) {
  const bool reduces_cut = std::ranges::binary_search(domain.axes, cut);
  const bool keeps_cut = !reduces_cut && std::ranges::binary_search(domain.along, cut);
  if (keeps_cut && domain.joins_segments) {
    return "to reduce all segments together, also reduce the axis that they cut, or leave it out "
           "of 'along'";
  }
  if (kind == StageKind::kFold) return "";
  if (reduces_cut && (domain.axes.size() > 1 || domain.joins_segments)) {
    return "this output can take the axis that segments cut only by itself";
  }
  if (kind != StageKind::kSelect) {
    return domain.joins_segments ? "only an output that reduces can take all segments together"
                                 : "";
  }
  return keeps_cut ? "a top-k cannot keep the axis that segments cut; use two kernels" : "";
}

}  // namespace

IndexSpace read_shape(const Node& kernel, Diagnostics& diagnostics) {
  IndexSpace space;
  if (const Node* shape = require(kernel, "shape", diagnostics)) {
    space.shape_at = shape->at;
    space.has_shape = true;
    for (const Node& extent : at_most(shape->items(), kMaxRank, "axes", diagnostics)) {
      space.shape.push_back(read_size(extent, false, space, diagnostics));
    }
  }
  if (const Node* axes = either(kernel, "axes", "axis", diagnostics)) {
    space.axes = read_axes(*axes, space, diagnostics);
    std::ranges::sort(space.axes);
  } else {
    space.axes.resize(space.shape.size());
    std::iota(space.axes.begin(), space.axes.end(), 0);
  }
  if (const Node* segments = kernel.find("segments")) read_segments(*segments, space, diagnostics);
  for (const char* key : {"inputs", "outputs"}) {
    if (const Node* arrays = kernel.find(key)) name_own_extents(*arrays, space, diagnostics);
  }
  return space;
}

Domain IndexSpace::usual_domain(StageKind kind) const {
  return Kernel{.shape = shape, .axes = axes}.usual_domain(kind);
}

std::vector<OperandAxis> IndexSpace::with_extents(const std::vector<int>& listed) const {
  std::vector<OperandAxis> own;
  for (const int axis : listed) own.push_back({axis, shape[axis]});
  return own;
}

std::vector<OperandAxis> IndexSpace::axes_of(const OutputDraft& output) const {
  Kernel kernel{.shape = shape, .axes = axes};
  if (offsets) kernel.inputs = {*offsets};
  return kernel.value_axes(output.kind, output.domain);
}

std::vector<Size> IndexSpace::row_of(const OutputDraft& output) const {
  std::vector<Size> extents;
  if (offsets && output.domain.joins_segments && !joins_elements(output)) {
    extents.push_back(offsets->axes.front().extent);
  }
  for (const int axis : has_op(output.kind) ? output.domain.axes : axes)
    extents.push_back(shape[axis]);
  return extents;
}

std::vector<OperandAxis> read_own_shape(const Node& shape, IndexSpace& space,
                                        Diagnostics& diagnostics) {
  if (shape.items().empty()) diagnostics.error(shape.at, "an array's own 'shape' needs an axis");
  std::vector<OperandAxis> axes;
  for (const Node& extent : at_most(shape.items(), kMaxRank, "axes", diagnostics)) {
    axes.push_back({OperandAxis::kOwn, read_size(extent, false, space, diagnostics)});
  }
  return axes;
}

std::vector<OperandAxis> read_input_axes(const Node& input, IndexSpace& space,
                                         Diagnostics& diagnostics) {
  const Node* node = either(input, "along", "shape", diagnostics);
  if (node != nullptr && node->key == "shape") return read_own_shape(*node, space, diagnostics);
  return space.with_extents(node != nullptr ? read_along(*node, space, diagnostics)
                                            : space.usual_domain(StageKind::kPerElement).along);
}

std::optional<Domain> read_domain(const Node& output, StageKind kind, const IndexSpace& space,
                                  Diagnostics& diagnostics) {
  const Domain usual = space.usual_domain(kind);
  Domain domain = usual;
  const Node* along = output.find("along");
  if (along != nullptr) domain.along = read_along(*along, space, diagnostics);
  const auto is_outside = [&](int axis) { return !std::ranges::binary_search(domain.along, axis); };
  const Node* axes = either(output, "axes", "axis", diagnostics);
  if (axes != nullptr && !has_op(kind)) {
    diagnostics.error(axes->key_at,
                      "an output without an 'op' reduces nothing; 'along' lists its own axes");
  } else if (axes != nullptr) {
    Node numbers = *axes;
    domain.joins_segments = space.offsets && take_segments(numbers, diagnostics);
    domain.axes = read_axes(numbers, space, diagnostics);
    std::ranges::sort(domain.axes);
    if (const auto stray = std::ranges::find_if(domain.axes, is_outside);
        stray != domain.axes.end()) {
      diagnostics.error(axes->at, fmt::format("axis {} is not in this output's 'along'", *stray));
    }
  }
  std::erase_if(domain.axes, is_outside);
  if (domain == usual) return std::nullopt;
  if (const std::string_view why =
          space.offsets ? cut_problem(domain, kind, space.axes.front()) : "";
      !why.empty()) {
    diagnostics.error((axes != nullptr ? axes : along)->at, std::string(why));
    return std::nullopt;
  }
  return domain;
}

void read_placement(const Node& table, IndexSpace& space, OperandDraft& array,
                    Diagnostics& diagnostics) {
  Operand& operand = array.operand;
  const size_t rank = operand.axes.size();
  operand.layout = row_major_layout(rank);
  const Node* node = either(table, "layout", "strides", diagnostics);
  if (node == nullptr) return;
  std::vector<int> layout;
  std::vector<Size> strides;
  if (node->key == "layout") {
    layout = read_layout(*node, operand, space, diagnostics);
  } else {
    array.strides_at = node->at;
    for (const Node& stride : node->items()) {
      strides.push_back(read_size(stride, true, space, diagnostics));
    }
  }
  if (space.has_shape && node->items().size() != rank) {
    diagnostics.error(
        node->at, fmt::format("{} needs one entry for each axis{}: {}, not {}", quote(node->key),
                              rank == space.shape.size() ? "" : " of " + quote(operand.name), rank,
                              node->items().size()));
  } else if (layout.size() + strides.size() == rank) {
    operand.layout = std::move(layout);
    operand.strides = std::move(strides);
  }
}

void read_bounds(const Node& kernel, IndexSpace& space, Diagnostics& diagnostics) {
  const Node* bounds = kernel.find("dims");
  if (bounds == nullptr || !expect(*bounds, Node::Kind::kTable, diagnostics)) return;
  for (const Node& entry : bounds->children) {
    const bool is_table = expect_table(entry, kDimKeys, diagnostics);
    const auto dim = std::ranges::find(space.dims, entry.key, &Dim::name);
    if (dim != space.dims.end()) {
      if (is_table) read_dim(entry, *dim, diagnostics);
    } else if (space.has_shape) {
      std::vector<std::string_view> names;
      for (const Dim& known : space.dims) names.push_back(known.name);
      diagnostics.error(entry.key_at, fmt::format("no extent or stride is named {}{}",
                                                  quote(entry.key), suggest(entry.key, names)));
    }
  }
  uint64_t cases = 1;
  for (const Dim& dim : space.dims) cases = times(cases, dim.common.size() + 1);
  if (cases - 1 > kMaxCommonCases) {
    diagnostics.error(bounds->key_at,
                      fmt::format("the common values make {} cases, alone and together, which is "
                                  "more than the limit of {}",
                                  cases - 1, kMaxCommonCases));
  }
}

void check_sizes(const KernelDraft& draft, const Kernel& kernel, Diagnostics& diagnostics) {
  const IndexSpace& space = draft.space;
  uint64_t elements = 1;
  for (const Size extent : space.shape)
    elements = times(elements, least_extent(extent, space.dims));
  uint64_t largest = elements;
  const auto check = [&](const Operand& operand, Offset strides_at) {
    uint64_t span = 1;
    for (size_t own = 0; own < operand.axes.size(); ++own) {
      const uint64_t extent = least_extent(operand.axes[own].extent, space.dims);
      span = operand.strides.empty()
                 ? times(span, extent)
                 : capped(__uint128_t{span} +
                          times(least(operand.strides[own], space.dims), extent - 1));
    }
    const uint64_t bytes = times(span, size_of(operand.dtype));
    if (operand.strides.empty()) {
      largest = std::max(largest, bytes);
    } else if (elements <= kLargest && bytes > kLargest) {
      diagnostics.error(strides_at, "these strides overflow: they span 2^63 bytes or more");
    }
  };
  for (size_t i = 0; i < kernel.inputs.size(); ++i) {
    check(kernel.inputs[i], i < draft.inputs.size() ? draft.inputs[i].strides_at : 0);
  }
  for (const OutputDraft& output : draft.outputs) {
    if (output.stored) check(kernel.outputs[output.position], output.array.strides_at);
  }
  if (largest > kLargest) {
    diagnostics.error(space.shape_at, "this shape overflows: it takes 2^63 bytes or more");
  }
}

uint64_t most_count(const std::vector<Size>& extents, const std::vector<Dim>& dims) {
  uint64_t count = 1;
  for (const Size size : extents) {
    count = times(count, size.is_named() ? dims[size.dim].max : size.fixed);
  }
  return count;
}

uint64_t least_count(const std::vector<Size>& extents, const std::vector<Dim>& dims) {
  uint64_t count = 1;
  for (const Size size : extents) {
    if (size.is_named() ? dims[size.dim].max < dims[size.dim].multiple_of : size.fixed == 0) {
      return 0;
    }
    count = times(count, least_extent(size, dims));
  }
  return count;
}

}  // namespace foldsmith::spec
