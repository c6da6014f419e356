#include "tests/kernels/harness/smooth_specs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "tests/kernels/harness/drawing.h"
#include "tool/ir/op.h"
#include "tool/ir/operation.h"

namespace foldsmith::verify {
namespace {

class SmoothDrawer {
 public:
  explicit SmoothDrawer(Random& random) : random_(random) {}

  std::string draw() {
    draw_shape();
    std::vector<std::string> wanted;
    for (const char* name : {"x", "w", "z"}) {
      const Mask axes = values_.empty() || random_.one_in(3) ? all_ : some_of(all_);
      text_ += fmt::format("inputs.{} = {{ along = {} }}\n", name, list(axes));
      values_.push_back({name, axes});
      if (wanted.empty() || !random_.one_in(4)) wanted.push_back(fmt::format("\"{}\"", name));
      if (random_.one_in(4)) break;
    }
    text_ += fmt::format("gradient = [{}]\n", fmt::join(wanted, ", "));
    if (random_.one_in(4) && !has_segments_) draw_subscripts();
    if (random_.one_in(4)) draw_softmax();
    for (int64_t left = random_.between(1, 4); left-- > 0;) {
      draw_output(left == 0 || random_.one_in(2));
    }
    return text_;
  }

 private:
  using Mask = unsigned;  ///< A bit for each axis.

  struct Named {
    std::string name;
    Mask axes;
  };

  static std::string list(Mask mask) {
    std::vector<int> axes;
    for (int axis = 0; mask >> axis != 0; ++axis) {
      if ((mask >> axis & 1) != 0) axes.push_back(axis);
    }
    return fmt::format("{}", axes);
  }

  Mask some_of(Mask mask) { return static_cast<Mask>(random_.next()) & mask; }

  void draw_shape() {
    rank_ = static_cast<int>(random_.between(1, 3));
    all_ = (1U << rank_) - 1;
    has_segments_ = random_.one_in(6);
    row_ = has_segments_ || !random_.one_in(3) ? 1U << random_.below(rank_) : some_of(all_);
    has_long_rows_ = random_.one_in(8) && std::popcount(row_) == 1;
    std::vector<std::string> shape;
    std::string bounds;
    for (int axis = 0; axis < rank_; ++axis) {
      const bool is_long = has_long_rows_ && row_ == 1U << axis;
      extents_.push_back(std::to_string(is_long ? 21 : random_.between(2, 4)));
      shape.push_back(extents_.back());
      if (!random_.one_in(3)) continue;
      bounds += fmt::format("dims.n{} = {{ min = {}, max = {} }}\n", axis, is_long ? 20 : 2,
                            is_long ? 22 : 5);
      extents_.back() = fmt::format("n{}", axis);
      shape.back() = '"' + extents_.back() + '"';
    }
    text_ = fmt::format(
        "[kernel.k]\ndtype = \"f64\"\nshape = [{}]\naxes = {}\nscalars.s = \"f64\"\n{}{}",
        fmt::join(shape, ", "), list(row_), bounds,
        has_segments_ ? "segments = { offsets = \"i32\", count = 3 }\n" : "");
  }

  void add(const std::string& keys, Mask axes, bool is_stored) {
    const std::string name = fmt::format("v{}", outputs_++);
    text_ += fmt::format("outputs.{} = {{ {}, stored = {} }}\n", name, keys, is_stored);
    values_.push_back({name, axes});
  }

  void draw_subscripts() {
    const int axis = static_cast<int>(random_.below(rank_));
    const std::string own = fmt::format("coord({})", axis);
    const std::string& extent = extents_[axis];
    std::vector<std::string> subscripts(rank_, ":");
    const uint64_t kind = random_.below(5);
    subscripts[axis] =
        std::array{std::string("1"), fmt::format("{} - 1 - {}", extent, own),
                   fmt::format("({} + 1) % {}", own, extent), own + " - 1", own + " ^ 1"}[kind];
    add(fmt::format("each = \"{0} >= 0 && {0} < {1} ? x[{2}] : 0.5\"", "(" + subscripts[axis] + ")",
                    extent, fmt::join(subscripts, ", ")),
        all_, false);
  }

  /// Its maximum cancels, unless another output reads it.
  void draw_softmax() {
    const std::string mask = random_.one_in(2) ? "index != 1" : "true";
    add(fmt::format("each = \"x * {}\"", expression(all_, 1)), all_, false);
    const std::string score = values_.back().name;
    add(fmt::format(R"~(op = "max", map = "{}", where = "{}")~", score, mask), all_ & ~row_, false);
    const std::string term = fmt::format("exp({} - {})", score, values_.back().name);
    if (has_segments_) values_.pop_back();  // An empty segment's is infinite.
    add(fmt::format(R"~(op = "sum", map = "{}", where = "{}")~", term, mask), all_ & ~row_, false);
    add(fmt::format("each = \"{} ? {} / {} : 0\"", mask, term, values_.back().name), all_, true);
  }

  void draw_output(bool is_stored) {
    const bool is_own = random_.one_in(4);
    const Mask along = is_own && random_.one_in(2) ? some_of(all_) : all_;
    const std::string domain = fmt::format("along = {}", list(along));
    const uint64_t kind = random_.below(10);
    if (kind < 3) {
      return add(fmt::format("{}, each = \"{}\"", domain, expression(along, 3)), along, is_stored);
    }
    if (kind == 3 && outputs_ > 0) {
      const Mask kept = all_ & ~row_;
      return add(fmt::format("finish = \"{}\"", expression(kept, 2)), kept, is_stored);
    }
    const Mask reduced = is_own ? some_of(along) : row_;
    std::string keys = fmt::format("{}, axes = {}, map = \"{}\"", domain, list(reduced),
                                   expression(along, 2, true));
    if (random_.one_in(4)) keys += fmt::format(", where = \"{} > -0.8\"", leaf(along, true));
    if (kind == 4) {
      return add(fmt::format("scan = \"sum\", {}, reverse = {}, exclusive = {}, finish = \"{}\"",
                             keys, random_.one_in(2), random_.one_in(2), finish(along, "acc")),
                 along, is_stored);
    }
    if (kind == 5 && reduced != 0) return draw_top_k(keys, along, reduced, is_stored);
    if (kind == 6 && row_ != 0 && random_.one_in(2)) {
      return add(fmt::format(R"~(op = "in_top", by = "{}", reach = "{}", finish = "acc ? {} : 0")~",
                             expression(all_, 1), leaf(all_ & ~row_, false), expression(all_, 2)),
                 all_, is_stored);
    }
    const OpInfo* op = nullptr;
    while (op == nullptr || op->derivative.formula.empty() || op->ranks) {
      op = &kOps[random_.below(kOps.size())];
    }
    if (op->takes_correction && random_.one_in(2)) keys += ", correction = 0.5";
    if (op->takes_eps && random_.one_in(2)) keys += ", eps = 0.25";
    const Mask kept = along & ~reduced;
    add(fmt::format(R"~(op = "{}", {}, finish = "count > 0 ? {} : 0")~", op->name, keys,
                    finish(kept, "acc")),
        kept, is_stored);
  }

  void draw_top_k(std::string keys, Mask along, Mask reduced, bool is_stored) {
    const Mask kept = along & ~reduced;
    if (random_.one_in(2)) keys += fmt::format(", by = \"{}\"", expression(along, 1, true));
    const int k = has_long_rows_ && reduced == row_ ? 18 : 2;
    // A rank without an element is infinite, and so is left out of the loss.
    add(fmt::format(R"~(op = "topk", k = {}, largest = {}, {}, finish = "acc * (2 + sin({}))")~", k,
                    random_.one_in(2), keys, random_.one_in(2) ? "sum(acc)" : leaf(kept, false)),
        kept, is_stored);
    const std::string name = values_.back().name;
    values_.back().name = fmt::format("sum({})", name);
    values_.push_back({fmt::format("(isinf({0}[1]) ? 0 : {0}[1])", name), kept});
  }

  std::string finish(Mask readable, const std::string& own) {
    if (random_.one_in(2)) return own;
    bool is_first = true;
    return fill_form(form(),
                     [&] { return std::exchange(is_first, false) ? own : leaf(readable, false); });
  }

  /// Mostly one of the latest values, so that they build on each other.
  std::string leaf(Mask readable, bool is_in_op) {
    if (random_.one_in(8)) {
      const bool has_index = is_in_op || (readable & row_) == row_;
      return random_.pick(std::array{"s", "0.75", "-2.0", "(0.25 * count)",
                                     has_index && readable == all_ ? "(0.3 * index)" : "s"});
    }
    std::vector<std::string> names;
    for (const auto& [name, axes] : values_) {
      if ((axes & ~readable) == 0) names.insert(names.end(), 1 + names.size() / 2, name);
    }
    return names.empty() ? "s" : random_.pick(names);
  }

  std::string form() {
    if (random_.one_in(2)) {
      return random_.pick(std::array{"(@ + @)", "(@ - @)", "(@ * @)", "(@ * @)", "(-@)", "f64(@)",
                                     "(@ / (1.5 + sin(@)))", "(@ * (1 / (1.5 + sin(@))))",
                                     "(@ > 0.1 ? @ : @)", "(@ < 0.3 ? @ : 0)"});
    }
    for (;;) {
      const Operation& function = kOperations[random_.below(kOperations.size())];
      if (function.precedence != kFunctionLevel || function.derivatives.empty()) continue;
      using enum ExprKind;
      constexpr std::array kOfPositives = {kSqrt, kRsqrt, kLog, kLog2, kLog1p, kPow, kHypot};
      constexpr std::array kSteep = {kExp, kExp2, kExpm1};
      std::vector<std::string> operands(
          function.arity, std::ranges::count(kOfPositives, function.kind) != 0 ? "1.5 + sin(@)"
                          : std::ranges::count(kSteep, function.kind) != 0     ? "cos(@)"
                                                                               : "@");
      // Between equal bounds PyTorch passes no gradient at all.
      if (function.typing == Typing::kClamp) operands = {"@", "sin(@) - 0.5", "cos(@) + 0.5"};
      if (function.typing == Typing::kScaling) operands.back() = "-1";
      return fmt::format("{}({})", function.spelling, fmt::join(operands, ", "));
    }
  }

  std::string expression(Mask readable, int depth, bool is_in_op = false) {
    if (depth == 0 || random_.one_in(8)) return leaf(readable, is_in_op);
    return fill_form(form(), [&] { return expression(readable, depth - 1, is_in_op); });
  }

  Random& random_;
  std::string text_;
  int rank_ = 0;
  Mask all_ = 0;
  Mask row_ = 0;
  bool has_segments_ = false;
  bool has_long_rows_ = false;
  std::vector<std::string> extents_;  ///< As an expression reads them.
  std::vector<Named> values_;
  int outputs_ = 0;
};

}  // namespace

std::string draw_smooth_spec(Random& random) { return SmoothDrawer(random).draw(); }

}  // namespace foldsmith::verify
