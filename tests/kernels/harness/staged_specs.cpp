#include "tests/kernels/harness/staged_specs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "tests/kernels/harness/drawing.h"
#include "tool/spec/reader.h"

namespace foldsmith::verify {
namespace {

using Names = std::vector<std::string>;
using Axes = std::vector<size_t>;

/// What is decided before the draws that the spec reader may refuse, which would make it rare.
struct Style {
  bool portable;
  bool has_named_extents;
  bool is_wild;  ///< Any types and operations, in place of those that models use.
  int stages;
  bool has_segments = false;
  int rankings = 0;
  bool has_scans = false;
  bool selects = false;
};

class StagedDrawer {
 public:
  StagedDrawer(Random& random, Style style) : random_(random), style_(style) {}

  /// It may break a rule, such as a bit op on floats.
  std::string draw() {
    std::string text = "[kernel.k]\n" + draw_shape();
    if (style_.portable) text += "determinism = 'portable'\n";
    text += draw_inputs();
    if (random_.one_in(12)) text += fmt::format("where = '{}'\n", draw_condition());
    while (std::ssize(stages_) < style_.stages) draw_stages();
    for (int i = 0; i < style_.rankings; ++i) draw_ranking();
    if (random_.one_in(3)) shuffle(stages_);
    return fmt::format("{}{}", text, fmt::join(stages_, ""));
  }

 private:
  struct Input {
    std::string name;
    std::string dtype;
    Axes axes;
    std::string placement;
    bool may_be_overwritten;
  };

  std::string pick(const Names& words) { return random_.pick(words); }

  template <typename Item>
  void shuffle(std::vector<Item>& items) {
    for (size_t i = 1; i < items.size(); ++i) std::swap(items[i], items[random_.below(i + 1)]);
  }

  std::string draw_type() {
    return style_.is_wild && random_.one_in(2) ? std::string(random_.pick(kDTypes).name)
                                               : pick({"f32", "f32", "f16", "bf16"});
  }

  std::string draw_shape() {
    size_t rank = random_.one_in(10) ? random_.between(0, 6) : random_.between(1, 3);
    if (style_.has_segments) rank = std::max<size_t>(rank, 1);
    extents_ = draw_extents(
        random_, rank,
        random_.real(style_.rankings > 0 || style_.selects ? 7 : 3, style_.has_segments ? 19 : 17));
    const bool reduces_one = style_.has_segments || random_.one_in(2);
    const size_t only = style_.has_segments ? choose_axis_to_cut() : rank - 1;
    Names shape;
    Axes reduced;
    std::string bounds;
    for (size_t axis = 0; axis < rank; ++axis) {
      all_.push_back(axis);
      const bool is_reduced = reduces_one ? axis == only : random_.one_in(2);
      (is_reduced ? reduced : kept_).push_back(axis);
      is_named_.push_back(style_.has_named_extents && !random_.one_in(3));
      shape.push_back(is_named_[axis] ? fmt::format("'d{}'", axis)
                                      : std::to_string(extents_[axis]));
      (is_reduced ? element_positions_ : row_positions_).push_back(fmt::format("coord({})", axis));
      if (!is_named_[axis]) continue;
      row_positions_.push_back(fmt::format("d{}", axis));
      if (!random_.one_in(3)) continue;
      const int64_t step = random_.pick(std::array{1, 1, 2, 3, 8});
      bounds += fmt::format("dims.d{} = {{ max = {}, multiple_of = {} }}\n", axis,
                            step * (extents_[axis] + random_.between(1, 50)), step);
    }
    result_axes_ = kept_;
    if (style_.has_segments) bounds += draw_segments(only);
    return fmt::format("shape = [{}]\naxes = [{}]\n{}", fmt::join(shape, ", "),
                       fmt::join(reduced, ", "), bounds);
  }

  /// It gets the greatest extent, so that segments may be long.
  size_t choose_axis_to_cut() {
    const size_t axis = random_.below(extents_.size());
    std::swap(extents_[axis], *std::ranges::max_element(extents_));
    return axis;
  }

  /// The axis of the segments is numbered after those of the shape.
  std::string draw_segments(size_t axis) {
    const double most = std::min(std::log2(static_cast<double>(extents_[axis] + 2)), 12.0);
    const int64_t count = draw_extents(random_, 1, random_.real(0, most))[0];
    const bool is_named = style_.has_named_extents && !random_.one_in(4);
    result_axes_.insert(std::ranges::upper_bound(result_axes_, axis), extents_.size());
    extents_.push_back(count);
    is_named_.push_back(is_named);
    if (is_named) row_positions_.emplace_back("cuts");
    return fmt::format("segments = {{ offsets = '{}', count = {} }}\n", pick({"i32", "i64"}),
                       is_named ? "'cuts'" : std::to_string(count));
  }

  /// Unless it `may_repeat` elements, its strides nest.
  std::string draw_placement(const std::string& array, const Axes& axes, bool may_repeat) {
    if (axes.empty() || random_.one_in(2)) return "";
    Axes layout(axes.size());
    std::iota(layout.rbegin(), layout.rend(), 0);
    if (random_.one_in(2)) shuffle(layout);
    if (random_.one_in(3)) return fmt::format(", layout = [{}]", fmt::join(layout, ", "));
    Names strides(axes.size());
    int64_t stride = 1;
    bool is_named = false;
    for (const size_t place : layout) {
      if (random_.one_in(4)) stride += random_.between(1, 5);
      const int64_t sign = random_.one_in(6) ? random_.between(-1, may_repeat ? 0 : -1) : 1;
      is_named = is_named || random_.one_in(8);
      strides[place] =
          is_named ? fmt::format("'{}_stride{}'", array, place) : std::to_string(sign * stride);
      stride *= std::max<int64_t>(extents_[axes[place]], 1);
      is_named = is_named || is_named_[axes[place]];
    }
    return fmt::format(", strides = [{}]", fmt::join(strides, ", "));
  }

  Axes draw_some_axes() {
    if (random_.one_in(3)) return kept_;
    Axes axes = all_;
    const bool is_weight = random_.one_in(2);
    std::erase_if(axes, [&](size_t axis) {
      return is_weight ? std::ranges::count(kept_, axis) > 0 : random_.one_in(2);
    });
    return axes;
  }

  /// Returns its line.
  std::string add_input(const std::string& name, const std::string& dtype, const Axes& axes) {
    const bool may_repeat = random_.one_in(4);
    const Input& input = inputs_.emplace_back(
        Input{name, dtype, axes, draw_placement(name, axes, may_repeat), !may_repeat});
    const bool is_optional = inputs_.size() > 1 && random_.one_in(6);
    return fmt::format(
        "inputs.{} = {{ dtype = '{}'{}{}{} }}\n", name, dtype, is_optional ? ", default = 1" : "",
        axes == all_ ? "" : fmt::format(", along = [{}]", fmt::join(axes, ", ")), input.placement);
  }

  std::string draw_inputs() {
    const std::string dtype = draw_type();
    std::string text = fmt::format("dtype = '{}'\n", dtype);
    for (int i = 0, count = static_cast<int>(random_.between(1, 3)); i < count; ++i) {
      const std::string name = fmt::format("x{}", i);
      const Axes axes = random_.one_in(i == 0 ? 12 : 2) || i == 2 ? draw_some_axes() : all_;
      text += add_input(name, random_.one_in(3) ? draw_type() : dtype, axes);
      (std::ranges::includes(kept_, axes) ? row_values_ : element_values_).push_back(name);
    }
    if (random_.one_in(4)) {
      text += add_input("length", pick({"i32", "i64", "u8"}),
                        random_.one_in(2) ? kept_ : draw_some_axes());
      conditions_ = {"index < length", "index != length"};
    } else if (random_.one_in(4)) {
      text += add_input("mask", pick({"bool", "u8"}), random_.one_in(2) ? all_ : draw_some_axes());
      conditions_ = {"mask != 0"};
    }
    if (random_.one_in(2)) {
      text +=
          fmt::format("scalars.s = '{}'\n", style_.is_wild ? pick({"f64", "i32", "u8"}) : "f32");
      row_values_.emplace_back("s");
    }
    return text;
  }

  /// The latest names are the likeliest, so that stages form chains.
  std::string pick_recent(const Names& names) {
    return names[std::max(random_.below(names.size()), random_.below(names.size()))];
  }

  std::string draw_position(bool per_element) {
    return pick(per_element && random_.one_in(2) ? element_positions_ : row_positions_);
  }

  std::string draw_leaf(bool per_element) {
    if (random_.one_in(12)) return draw_position(per_element);
    if (style_.has_scans && random_.one_in(12)) {
      return fmt::format("random({}, {})", draw_position(false), draw_position(per_element));
    }
    if (per_element && !element_values_.empty() && !random_.one_in(3))
      return pick_recent(element_values_);
    return row_values_.empty() || random_.one_in(8) ? pick({"2", "-3", "0.75"})
                                                    : pick_recent(row_values_);
  }

  std::string draw_condition() {
    if (!conditions_.empty() && !random_.one_in(4)) return pick(conditions_);
    if (random_.one_in(3)) {
      return fill_form(pick({"index <= @", "@ % 3 != 1", "@ < count // 2", "index + @ >= count"}),
                       [&] { return draw_position(true); });
    }
    return fill_form(pick({"@ > 0", "@ >= @", "!isnan(@)", "abs(@) < 1.5"}),
                     [&] { return draw_leaf(true); });
  }

  std::string draw_operation() {
    if (style_.is_wild && random_.one_in(2)) return draw_form(random_);
    if (!style_.portable && random_.one_in(10)) return pick({"exp(@)", "log(abs(@))", "tanh(@)"});
    if (random_.one_in(8)) {
      return pick({"dtype", "f16", "bf16", "f32", "f8e4m3fn", "f8e4m3fnuz", "f8e5m2", "f8e5m2fnuz",
                   "f4e2m1", "f8e8m0", "round", "abs"}) +
             "(@)";
    }
    return pick({"(@ + @)", "(@ - @)", "(@ * @)", "(@ * @)", "(@ / @)", "max(@, @)", "fma(@, @, @)",
                 "(@ * rsqrt(abs(@) + 1))", "(@ < @ ? @ : @)"});
  }

  std::string draw_expression(bool per_element, int64_t depth) {
    if (depth == 0) return draw_leaf(per_element);
    const std::string form = per_element && random_.one_in(10)
                                 ? fmt::format("({} ? @ : @)", draw_condition())
                                 : draw_operation();
    return fill_form(form,
                     [&] { return draw_expression(per_element, random_.between(0, depth - 1)); });
  }

  /// The keys that say how, or whether, a stage is stored.
  std::string draw_storage(const std::string& name, const Axes& axes) {
    if (std::ssize(stages_) + 1 < style_.stages && random_.one_in(2)) return ", stored = false";
    for (Input& input : inputs_) {
      if (input.axes != axes || !input.may_be_overwritten || !random_.one_in(2)) continue;
      input.may_be_overwritten = false;
      return fmt::format(", out_dtype = '{}', may_alias = '{}'{}", input.dtype, input.name,
                         input.placement);
    }
    // The reader takes these only where the extents are even, so they are offered often.
    if (axes == all_ && random_.one_in(5)) {
      return fmt::format(", out_dtype = '{}'{}", pick({"f4e2m1", "i4", "u4"}),
                         draw_placement(name, axes, false));
    }
    const std::string dtype =
        random_.one_in(3)
            ? pick({"dtype", "f8e4m3fn", "f8e4m3fnuz", "f8e5m2", "f8e5m2fnuz", "f8e8m0", "i8"})
            : draw_type();
    return (random_.one_in(2) ? fmt::format(", out_dtype = '{}'", dtype) : "") +
           draw_placement(name, axes, false);
  }

  std::string add_stage(const std::string& keys, bool per_element) {
    const std::string name = fmt::format("{}{}", per_element ? 'e' : 'r', stages_.size());
    const std::string storage = draw_storage(name, per_element ? all_ : result_axes_);
    stages_.push_back(fmt::format("outputs.{} = {{ {}{} }}\n", name, keys, storage));
    (per_element ? element_values_ : row_values_).push_back(name);
    return name;
  }

  std::string draw_where() {
    if (!members_.empty() && !random_.one_in(4)) {
      return fmt::format(", where = '{}{}'", members_,
                         random_.one_in(4) ? " && " + draw_condition() : "");
    }
    return random_.one_in(3) ? fmt::format(", where = '{}'", draw_condition()) : "";
  }

  void draw_fold(bool scans = false) {
    const Op op = random_.one_in(2)
                      ? draw_fold_op(random_)
                      : random_.pick(std::array{Op::kSum, Op::kMean, Op::kMax, Op::kAbsMax});
    const std::string map = draw_expression(true, random_.between(0, 1));
    std::string keys = fmt::format("{} = '{}'{}", scans ? "scan" : "op", name_of(op), draw_where());
    if (scans && random_.one_in(3)) keys += ", exclusive = true";
    if (scans && random_.one_in(3)) keys += ", reverse = true";
    if (op == Op::kCustom && scans) {
      // Neither field is commutative, and the first is exact.
      keys += fmt::format(
          ", finish = 'acc.{}', state.hash = {{ dtype = 'u32', identity = '0', map = 'i32({})', "
          "combine = 'a.hash * b.gain + b.hash' }}, state.gain = {{ dtype = 'u32', identity = '1', "
          "map = '31', combine = 'a.gain * b.gain' }}, state.last = {{ dtype = 'f32', identity = "
          "'0', map = '{}', combine = 'b.last != 0 ? b.last : a.last' }}",
          pick({"hash", "last"}), map, map);
    } else if (op == Op::kCustom) {
      keys += fmt::format(
          ", finish = 'acc.top + acc.n', state.n = {{ dtype = 'i32', identity = '0', map = '1', "
          "combine = 'a.n + b.n' }}, state.top = {{ dtype = 'f32', identity = '-inf', map = '{}', "
          "combine = 'max(a.top, b.top)' }}",
          map);
    } else {
      keys += fmt::format(", map = '{}'", is_bit_op(op) ? fmt::format("i32({})", map) : map);
      if (info_of(op).takes_correction && random_.one_in(2)) keys += ", correction = 1";
      if (random_.one_in(3)) {
        std::string form = draw_operation();
        form.replace(form.find('@'), 1, "acc");
        keys += fmt::format(", finish = '{}'", fill_form(form, [&] { return draw_leaf(scans); }));
      }
    }
    add_stage(keys, scans);
  }

  /// A maximum, a sum of exponentials and a use of both, at times a little unlike a softmax.
  void draw_softmax() {
    const std::string value = draw_expression(true, random_.between(0, 1));
    const std::string where = draw_where();
    const std::string top = add_stage(fmt::format("op = 'max', map = '{}'{}", value, where), false);
    const std::string term =
        fmt::format("exp({} - {})", random_.one_in(8) ? draw_leaf(true) : value, top);
    const std::string total =
        add_stage(fmt::format("op = '{}', map = '{}'{}", random_.one_in(8) ? "mean" : "sum", term,
                              random_.one_in(6) ? draw_where() : where),
                  false);
    add_stage(fmt::format("each = '{} / {}'", term, random_.one_in(6) ? draw_leaf(false) : total),
              true);
  }

  /// Often next to a power of two, and at times the whole row.
  int64_t draw_k() {
    int64_t count = 1;
    for (const size_t axis : all_)
      count *= std::ranges::count(kept_, axis) > 0 ? 1 : extents_[axis];
    const int64_t k = random_.one_in(3) ? (1 << random_.below(13)) + random_.between(-1, 1)
                                        : std::llround(std::exp2(random_.real(0, 7)));
    // Tens of thousands of segments may have k results each.
    const int64_t most = style_.has_segments ? 257 : 4096;
    return std::max<int64_t>(std::min({k, count, most}), 1);
  }

  /// Indices, values or both.
  void draw_ranking() {
    const int64_t k = draw_k();
    Axes axes = kept_;
    axes.push_back(extents_.size());
    extents_.push_back(k);
    is_named_.push_back(false);
    const std::string score = draw_expression(true, random_.between(0, 1));
    const std::string order =
        fmt::format("k = {}{}{}", k, random_.one_in(3) ? ", largest = false" : "", draw_where());
    const auto add = [&](std::string keys) {
      const std::string name = fmt::format("t{}", stages_.size());
      if (random_.one_in(5)) keys += fmt::format(", out_dtype = '{}'", pick({"i32", "f32", "f64"}));
      stages_.push_back(fmt::format("outputs.{} = {{ {}, {}{} }}\n", name, keys, order,
                                    draw_placement(name, axes, false)));
    };
    const bool has_indices = !random_.one_in(4);
    if (has_indices) add(fmt::format("op = 'argtopk', {} = '{}'", pick({"map", "by"}), score));
    if (has_indices && random_.one_in(4)) return;
    const std::string values =
        random_.one_in(2) ? score : fmt::format("{}', by = '{}", draw_expression(true, 1), score);
    const std::string finish = pick({"acc", "acc", "acc / sum(acc)", "sum(acc) - acc", "acc * @"});
    add(fmt::format("op = 'topk', map = '{}', finish = '{}'", values,
                    fill_form(finish, [&] { return draw_leaf(false); })));
  }

  /// Later stages are often masked by it, and an in_top among them often has its order.
  void draw_in_top() {
    if (order_.empty() || random_.one_in(4)) {
      order_ = fmt::format("by = '{}'{}", draw_expression(true, random_.between(0, 1)),
                           random_.one_in(3) ? ", largest = false" : "");
    }
    std::string keys = fmt::format("op = 'in_top', {}{}", order_, draw_where());
    if (random_.one_in(2)) {
      keys += fill_form(pick({", map = '@'", ", map = 'abs(@)'", ", map = 'f64(@) * @'"}),
                        [&] { return draw_leaf(true); });
    }
    const std::string reach =
        pick({"@", "abs(@) * 9", "count / 3", "count - 1", "1", "7", "50", "0"});
    keys += fmt::format(", reach = '{}'", fill_form(reach, [&] { return draw_leaf(false); }));
    if (random_.one_in(8)) keys += fmt::format(", finish = 'acc ? {} : count'", draw_leaf(true));
    members_ = add_stage(keys, true) + " != 0";
    if (keys.find("finish") == std::string::npos) members_ = element_values_.back();
  }

  void draw_read_top_k() {
    const std::string name = fmt::format("t{}", stages_.size());
    const int64_t k = std::min(draw_k(), random_.pick(std::array<int64_t, 3>{2, 4, 4096}));
    stages_.push_back(fmt::format("outputs.{} = {{ op = '{}', k = {}, map = '{}'{}{} }}\n", name,
                                  pick({"topk", "topk", "argtopk"}), k,
                                  draw_expression(true, random_.between(0, 1)), draw_where(),
                                  pick({"", ", stored = false", ", stored = false, largest = false",
                                        ", finish = 'acc - sum(acc)'"})));
    if (random_.one_in(4)) element_values_.push_back(fmt::format("{}[index % {}]", name, k));
    row_values_.push_back(random_.one_in(2) ? fmt::format("sum({})", name)
                                            : fmt::format("{}[{}]", name, random_.below(k)));
    add_stage(fmt::format("each = '{} + {}'", row_values_.back(), draw_leaf(true)), true);
  }

  void draw_stages() {
    const bool is_last = std::ssize(stages_) + 1 == style_.stages;
    if (style_.selects && random_.one_in(members_.empty() ? 5 : 20)) return draw_read_top_k();
    if (style_.selects && random_.one_in(3) != members_.empty()) return draw_in_top();
    if (style_.has_scans && random_.one_in(2)) return draw_fold(/*scans=*/true);
    if (!style_.portable && !is_last && random_.one_in(8)) return draw_softmax();
    if (random_.one_in(4) != is_last) {
      add_stage(fmt::format("each = '{}'", draw_expression(true, random_.between(1, 2))), true);
    } else if (!stages_.empty() && random_.one_in(5)) {
      add_stage(fmt::format("finish = '{}'", draw_expression(false, 1)), false);
    } else {
      draw_fold();
    }
  }

  Random& random_;
  Style style_;
  std::vector<int64_t> extents_;
  std::vector<bool> is_named_;
  Axes all_;
  Axes kept_;
  Axes result_axes_;
  std::vector<Input> inputs_;
  Names stages_;
  // What expressions may read.
  Names element_values_;
  Names row_values_;
  Names element_positions_ = {"index"};
  Names row_positions_ = {"count"};
  Names conditions_;
  // Of the latest in_top.
  std::string order_;
  std::string members_;
};

/// Routing by groups, at times of a form that must take several phases; or an in_top across the
/// kernel's axes.
std::string draw_selection_over_own_axes(Random& random) {
  const auto pick = [&](const Names& words) { return random.pick(words); };
  std::string text = fmt::format(
      "[kernel.k]\ndtype = '{}'\nshape = ['n', {}, {}]\naxes = [1, 2]\n"
      "inputs = {{ x = {{}}, b = {{ along = [1, 2] }}, r = {{ dtype = 'i32', along = [0] }} }}\n"
      "outputs.s = {{ each = '{}', stored = false }}\n",
      pick({"f32", "f32", "bf16", "f64", "i8"}), pick({"2", "3", "8", "8", "16"}),
      pick({"2", "8", "20", "32", "32", "64"}), pick({"x", "x + b", "x / (abs(b) + 1)"}));
  if (random.one_in(5)) {
    return text + fmt::format(
                      "outputs.t = {{ op = 'topk', k = 2, axes = {}, map = 's', stored = {} }}\n"
                      "outputs.y = {{ each = 'x + t[{}] + sum(t)' }}\n",
                      pick({"[0]", "[1]", "[2]", "[0, 2]"}), random.one_in(2),
                      pick({"1", "r", "index % 2"}));
  }
  if (random.one_in(3)) {
    return text + fmt::format(
                      "outputs.m = {{ op = 'in_top', axes = {}, by = 's', reach = '{}'{} }}\n"
                      "outputs.y = {{ op = 'max', map = 'x', where = 'm' }}\n",
                      pick({"[0]", "[1]", "[2]", "[0, 2]", "[0, 1, 2]", "[]"}),
                      pick({"2", "count / 2"}),
                      pick({"", ", where = 'index != 1 && b > -1'", ", map = 'abs(b)'"}));
  }
  const bool has_top_k = !random.one_in(3);
  const std::string group = has_top_k ? pick({"sum(g)", "sum(g)", "sum(g)", "g[1]"}) : "g";
  const std::string order = fmt::format("k = {}, by = '{}', where = 'm'", random.between(1, 12),
                                        random.one_in(4) ? "s + " + group : "s");
  return text +
         fmt::format(
             "outputs.g = {{ op = {}, axes = [2], map = 's', stored = false{} }}\n"
             "outputs.m = {{ op = 'in_top', along = [0, 1], axes = [1], by = '{}', "
             "reach = '{}', stored = false{} }}\n"
             "outputs.places = {{ op = 'argtopk', {} }}\n"
             "outputs.values = {{ op = 'topk', map = '{}', {} }}\n",
             has_top_k ? pick({"'topk', k = 2", "'topk', k = 3"}) : pick({"'max'", "'min'"}),
             pick({"", "", ", where = 'b > -1'"}), group, pick({"1", "4", "r"}),
             pick({"", "", ", largest = false", ", map = 'coord(1)'", ", where = 'coord(1) != 1'"}),
             order, pick({"x", "s", "x * b + index"}), order);
}

}  // namespace

std::string draw_staged_spec(Random& random) {
  const Style style{.portable = random.one_in(5),
                    .has_named_extents = !random.one_in(3),
                    .is_wild = random.one_in(3),
                    .stages = static_cast<int>(random.between(1, 5))};
  for (;;) {
    std::string text = draw_valid_spec([&] { return StagedDrawer(random, style).draw(); });
    if (parse_spec(text, "drawn.toml").kernels[0].format > 1) return text;
  }
}

std::string draw_segmented_spec(Random& random) {
  const Style style{.portable = false,
                    .has_named_extents = !random.one_in(4),
                    .is_wild = random.one_in(3),
                    .stages = static_cast<int>(random.between(1, 4)),
                    .has_segments = true};
  return draw_valid_spec([&] { return StagedDrawer(random, style).draw(); });
}

std::string draw_scan_spec(Random& random) {
  const bool has_segments = random.one_in(4);
  const Style style{.portable = !has_segments && random.one_in(8),
                    .has_named_extents = !random.one_in(3),
                    .is_wild = random.one_in(3),
                    .stages = static_cast<int>(random.between(1, 4)),
                    .has_segments = has_segments,
                    .rankings = random.one_in(10) ? 1 : 0,
                    .has_scans = true};
  for (;;) {
    std::string text = draw_valid_spec([&] { return StagedDrawer(random, style).draw(); });
    if (text.find("scan = ") != std::string::npos) return text;
  }
}

std::string draw_top_k_spec(Random& random) {
  const bool has_segments = random.one_in(4);
  const Style style{.portable = !has_segments && random.one_in(5),
                    .has_named_extents = !random.one_in(3),
                    .is_wild = random.one_in(2),
                    .stages = static_cast<int>(random.below(4)),
                    .has_segments = has_segments,
                    .rankings = random.one_in(5) ? 2 : 1};
  return draw_valid_spec([&] { return StagedDrawer(random, style).draw(); });
}

std::string draw_selection_spec(Random& random) {
  if (random.one_in(4))
    return draw_valid_spec([&] { return draw_selection_over_own_axes(random); });
  const bool has_segments = random.one_in(4);
  const Style style{.portable = !has_segments && random.one_in(6),
                    .has_named_extents = !random.one_in(3),
                    .is_wild = random.one_in(3),
                    .stages = static_cast<int>(random.between(1, 4)),
                    .has_segments = has_segments,
                    .rankings = random.one_in(6) ? 1 : 0,
                    .selects = true};
  return draw_valid_spec([&] { return StagedDrawer(random, style).draw(); });
}

}  // namespace foldsmith::verify
