#include "tests/kernels/harness/spatial_specs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "tests/kernels/harness/drawing.h"
#include "tool/lower/widening.h"
#include "tool/spec/reader.h"
#include "tool/support/error.h"

namespace foldsmith::verify {
namespace {

using Names = std::vector<std::string>;
/// A bit for each axis.
using AxisSet = unsigned;

struct Features {
  bool own_axes = false;
  bool segments = false;
  bool windows = false;  ///< The last axis is a short power of two, and ops often reduce it.
  /// All ops reduce the same few elements, and many lack the last axis, which the others keep.
  bool narrow_folds = false;
};

class SpatialDrawer {
 public:
  SpatialDrawer(Random& random, Features features) : random_(random), has_(features) {}

  /// It may break a rule.
  std::string draw() {
    std::string text = "[kernel.k]\n" + draw_shape();
    text += draw_inputs();
    if (!has_.segments && random_.one_in(5)) text += "determinism = 'portable'\n";
    const int64_t stages = random_.between(1, 4);
    for (int i = 0; i < stages; ++i) text += draw_stage(fmt::format("s{}", i), i + 1 == stages);
    // As a weight's gradient is, so that the rows' launch can take it too.
    for (int i = 0; has_.own_axes && reduced_ == all() - 1 && i < 2 && !random_.one_in(3); ++i) {
      text += fmt::format("outputs.across{} = {{ op = 'sum', axes = [0], map = '{}'{} }}\n", i,
                          draw_expression(all()),
                          pick({"", "", ", where = 'x > 0'", ", acc_dtype = 'f64'"}));
    }
    return text;
  }

 private:
  struct Value {
    std::string name;
    AxisSet axes;
  };

  std::string pick(const Names& words) { return random_.pick(words); }
  AxisSet all() const { return (1U << shape_.size()) - 1; }
  AxisSet some_of(AxisSet axes) { return axes & random_.next(); }
  AxisSet narrow_axes() { return random_.one_in(3) ? reduced_ | some_of(all() >> 1) : all() >> 1; }

  std::string list(AxisSet axes) const {
    std::vector<size_t> listed;
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
      if ((axes >> axis & 1) != 0) listed.push_back(axis);
    }
    return fmt::format("[{}]", fmt::join(listed, ", "));
  }

  std::string draw_shape() {
    std::vector<int64_t> extents =
        draw_extents(random_, random_.between(1, 3), random_.real(3, 15));
    if (has_.windows) {
      extents = draw_extents(random_, random_.between(1, 2), random_.real(1, 10));
      extents.push_back(int64_t{1} << random_.between(1, 8));
    }
    if (has_.narrow_folds) {
      extents = draw_extents(random_, random_.between(1, 3), random_.real(2, 8));
      extents.push_back(random_.between(1, 40) * random_.pick(std::array{2, 8, 8}));
    }
    const bool has_names = random_.one_in(2);
    for (const int64_t extent : extents) {
      const bool is_window = has_.windows && shape_.size() + 1 == extents.size();
      const bool is_named = has_names && !is_window && !random_.one_in(3);
      shape_.push_back(is_named ? fmt::format("'d{}'", shape_.size()) : std::to_string(extent));
    }
    reduced_ = has_.segments ? 1U << random_.below(shape_.size()) : some_of(all());
    if (has_.windows || (!has_.segments && random_.one_in(3))) reduced_ = all() & ~random_.below(2);
    if (has_.narrow_folds) reduced_ = some_of(all() >> 1);
    return fmt::format("shape = [{}]\naxes = {}\n{}", fmt::join(shape_, ", "), list(reduced_),
                       has_.segments ? draw_segments() : "");
  }

  std::string draw_segments() {
    return fmt::format("segments = {{ offsets = 'i32', count = {} }}\n",
                       pick({"5", "5", "'parts'"}));
  }

  /// The keys of an array whose first axis a subscript picks, and that at times has the last one.
  std::string draw_own_shape(const std::string& name, bool has_last) {
    const std::string first = random_.one_in(2) ? fmt::format("'{}_rows'", name) : "37";
    if (!has_last) return fmt::format("shape = [{}]", first);
    return fmt::format(
        "shape = [{}, {}]{}", first, shape_.back(),
        pick({"", "", ", layout = [0, 1]", ", strides = ['" + name + "_pitch', 1]"}));
  }

  std::string draw_inputs() {
    const auto type = [&] {
      return pick({"f32", "f32", "bf16", "f16", "f64", "i16", "f8e4m3fnuz"});
    };
    const AxisSet weight = has_.narrow_folds ? narrow_axes() : some_of(all());
    index_axes_ = random_.one_in(2) ? all() >> 1 : some_of(all());
    table_has_last_ = !random_.one_in(3);
    values_ = {{"w", weight}, {"x", all()}};
    return fmt::format(
        "dtype = '{}'\ninputs.x = {{}}\ninputs.w = {{ along = {} }}\n"
        "inputs.i = {{ dtype = '{}', along = {} }}\ninputs.t = {{ dtype = '{}', {} }}\n",
        pick({"f32", "bf16"}), list(weight), pick({"i32", "i64", "u8"}), list(index_axes_), type(),
        draw_own_shape("t", table_has_last_));
  }

  std::string draw_subscript(AxisSet axes) {
    Names choices = {"0"};
    if ((index_axes_ & ~axes) == 0) choices.insert(choices.end(), {"i", "i", "i", "i // 2"});
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
      if ((axes >> axis & 1) != 0) choices.push_back(fmt::format("coord({}) // 2 % 5", axis));
    }
    for (const Value& position : positions_) {
      if ((position.axes & ~axes) == 0) choices.push_back(position.name);
    }
    return pick(choices);
  }

  std::string draw_leaf(AxisSet axes) {
    const bool has_last = (axes >> (shape_.size() - 1)) != 0;
    if (random_.one_in(has_.own_axes || has_.narrow_folds ? 8 : 2)) {
      if (random_.one_in(3) && (axes | 1) == all())
        return fmt::format("x[{}]", draw_subscript(axes));
      if (random_.one_in(2) && axes == all() && shape_.size() > 1) {
        return shape_.size() == 2 || random_.one_in(4) ? "x[:, coord(1) ^ 1]"
                                                       : "x[:, :, coord(2) ^ 9]";
      }
      return fmt::format("t[{}{}]", draw_subscript(axes),
                         table_has_last_ && !has_last ? ", 0" : "");
    }
    Names choices = {"1.5"};
    for (const Value& value : values_) {
      if ((value.axes & ~axes) == 0) choices.push_back(value.name);
    }
    if (random_.one_in(12)) return pick({"index", "count"});
    if (has_.segments && random_.one_in(12)) return pick({"segment", "w[segment]"});
    return choices[std::max(random_.below(choices.size()), random_.below(choices.size()))];
  }

  std::string draw_expression(AxisSet axes) {
    return fill_form(pick({"@", "@ + @", "@ * @", "@ / (abs(@) + 1)", "(@ > 0 ? @ : @)"}),
                     [&] { return draw_leaf(axes); });
  }

  std::string draw_storage(const std::string& name, AxisSet axes, bool is_last) {
    if (!is_last && random_.one_in(2)) return ", stored = false";
    if (axes == all() && random_.one_in(has_.narrow_folds ? 2 : 3))
      return ", out_dtype = 'dtype', may_alias = 'x'";
    if (!random_.one_in(4)) return pick({"", "", ", out_dtype = 'f16'"});
    const bool has_last = (axes >> (shape_.size() - 1)) != 0 && !random_.one_in(4);
    return fmt::format(", {}, at = ['{}']", draw_own_shape(name, has_last), draw_subscript(axes));
  }

  std::string draw_stage(const std::string& name, bool is_last) {
    AxisSet along = has_.own_axes && !has_.windows && random_.one_in(4) ? some_of(all()) : all();
    if (has_.narrow_folds && random_.one_in(is_last ? 4 : 2)) along = narrow_axes();
    std::string keys = along == all() ? "" : fmt::format("along = {}, ", list(along));
    if (random_.one_in(is_last ? 2 : 4)) {
      keys += fmt::format("each = '{}'", draw_expression(along));
      keys += draw_storage(name, along, is_last);
      values_.push_back({name, along});
      return fmt::format("outputs.{} = {{ {} }}\n", name, keys);
    }
    AxisSet reduced = reduced_ & along;
    if (has_.own_axes && (has_.windows ? name != "s0" && !random_.one_in(4) : !random_.one_in(3))) {
      reduced = has_.windows || random_.one_in(2) ? along & ~(all() >> 1) : some_of(along);
      std::string axes = list(reduced);
      if (has_.segments && random_.one_in(3)) axes.insert(1, "'segments', ");
      keys += fmt::format("axes = {}, ", axes);
    }
    const bool scans = random_.one_in(5);
    const AxisSet kept = scans ? along : along & ~reduced;
    if (scans) keys += pick({"", "", "exclusive = true, ", "reverse = true, "});
    std::string op = pick({"sum", "mean", "max", "absmax", "argmax", "rms", "custom"});
    // Each of these has its own way to merge the columns of a segment.
    if (has_.segments && random_.one_in(3)) op = pick({"var", "std", "center", "norm1", "norm2"});
    const std::string map = draw_expression(along);
    keys += fmt::format("{} = '{}', ", scans ? "scan" : "op", op);
    keys += op != "custom" ? fmt::format("map = '{}'", map)
                           : fmt::format(
                                 "state.top = {{ dtype = 'f32', identity = '-inf', map = '{}', "
                                 "combine = 'max(a.top, b.top)' }}",
                                 map);
    if (random_.one_in(4)) keys += fmt::format(", where = '{} > 0'", draw_leaf(along));
    if (op != "argmax" && op != "custom" && random_.one_in(3)) {
      keys += fmt::format(", finish = 'acc + {}'", draw_leaf(kept));
    }
    keys += draw_storage(name, kept, is_last);
    (op == "argmax" ? positions_ : values_)
        .push_back({op == "custom" ? name + ".top" : name, kept});
    return fmt::format("outputs.{} = {{ {} }}\n", name, keys);
  }

  Random& random_;
  const Features has_;
  Names shape_;
  AxisSet reduced_ = 0;
  AxisSet index_axes_ = 0;
  bool table_has_last_ = false;
  std::vector<Value> values_;
  std::vector<Value> positions_;
};

std::string draw_valid(Random& random, Features features) {
  for (;;) {
    std::string text = SpatialDrawer(random, features).draw();
    try {
      const Kernel kernel = parse_spec(text, "drawn.toml").kernels.at(0);
      if (features.narrow_folds ? with_wide_folds(kernel).has_value()
                                : kernel.has_own_domains() == features.own_axes)
        return text;
    } catch (const Error&) {
      continue;
    }
  }
}

}  // namespace

std::string draw_spatial_spec(Random& random) {
  const bool own_axes = random.one_in(2);
  const bool segments = random.one_in(own_axes ? 3 : 4);
  return draw_valid(random, {own_axes, segments, !segments && random.one_in(2)});
}

std::string draw_narrow_folds_spec(Random& random) {
  return draw_valid(random, {.narrow_folds = true});
}

}  // namespace foldsmith::verify
