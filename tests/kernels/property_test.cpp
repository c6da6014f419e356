// Random kernels on random shapes, against the host reference. For a longer run:
//   FOLDSMITH_TEST_KERNELS=1000 FOLDSMITH_TEST_SEED=1 build/tests/bin/kernels_test
//   --gtest_filter='Property.*'
// Each kernel depends on its own seed alone, which a failure prints.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "tests/kernels/harness/drawing.h"
#include "tests/kernels/harness/harness.h"
#include "tool/support/error.h"
#include "tool/support/random.h"
#include "tool/verify/data.h"

namespace foldsmith::verify {
namespace {

constexpr int kCasesPerKernel = 5;

class SpecDrawer {
 public:
  explicit SpecDrawer(Random& random) : random_(random) {}

  /// It may break a rule, such as a bit op on floats.
  std::string draw() {
    std::string text = "[kernel.k]\n" + draw_shape();
    const bool is_fused = random_.one_in(3);
    names_ = is_fused && random_.one_in(2) ? std::vector<std::string>{"x", "y"}
                                           : std::vector<std::string>{"x"};
    for (const std::string& name : names_) {
      text += fmt::format("inputs.{} = {{ dtype = '{}'", name, draw_type());
      text += draw_placement(name) + " }\n";
    }
    if (is_fused) {
      text += fmt::format("scalars.s = '{}'\n",
                          pick({"f32", "f32", "i32", "u8", "bool", "f64", "i64"}));
    }
    for (int output = is_fused ? random_.between(1, 3) : 1; output > 0; --output) {
      text += fmt::format("outputs.o{} = {{ {} }}\n", output, draw_output(is_fused));
    }
    return text + (random_.one_in(6) ? "determinism = 'portable'\n" : "");
  }

 private:
  std::string pick(const std::vector<std::string>& words) { return random_.pick(words); }

  std::string draw_type() {
    return random_.one_in(3) ? pick({"f32", "f16", "bf16"})
                             : std::string(random_.pick(kDTypes).name);
  }

  std::string draw_shape() {
    const size_t rank = random_.one_in(8) ? random_.between(0, kMaxRank) : random_.between(1, 4);
    extents_ = draw_extents(random_, rank, random_.real(3, 18));
    const bool has_names = random_.one_in(3);
    std::vector<std::string> shape;
    std::vector<size_t> axes;
    std::string bounds;
    for (size_t axis = 0; axis < rank; ++axis) {
      const bool is_named = has_names && random_.one_in(2);
      shape.push_back(is_named ? fmt::format("'d{}'", axis) : std::to_string(extents_[axis]));
      if (is_named && random_.one_in(2)) {
        const int64_t step = random_.pick(std::array{1, 1, 2, 3, 8});
        const int64_t most = step * (extents_[axis] + random_.between(1, 50));
        const bool has_common = bounds.empty() && most % 3 == 0;
        bounds += fmt::format("dims.d{} = {{ max = {}, multiple_of = {}{} }}\n", axis, most, step,
                              has_common ? fmt::format(", common = [{}]", most) : "");
      }
      if (random_.one_in(2)) axes.push_back(axis);
    }
    if (axes.empty() && rank > 0 && !random_.one_in(8)) axes.push_back(random_.below(rank));
    return fmt::format("shape = [{}]\naxes = [{}]\n{}", fmt::join(shape, ", "),
                       fmt::join(axes, ", "), bounds);
  }

  std::string draw_placement(const std::string& input) {
    if (extents_.empty() || random_.one_in(3)) return "";
    std::vector<size_t> layout(extents_.size());
    std::iota(layout.rbegin(), layout.rend(), 0);
    for (size_t i = 1; i < layout.size() && !random_.one_in(4); ++i)
      std::swap(layout[i], layout[random_.below(i + 1)]);
    if (random_.one_in(2)) return fmt::format(", layout = [{}]", fmt::join(layout, ", "));
    std::vector<std::string> strides(layout.size());
    int64_t stride = 1;
    for (const size_t axis : layout) {
      if (random_.one_in(4)) stride += random_.between(1, 5);
      const int64_t sign = random_.pick(std::array{1, 1, 1, 1, 1, -1, 0});
      strides[axis] = random_.one_in(6) ? fmt::format("'{}_stride{}'", input, axis)
                                        : std::to_string(sign * stride);
      stride *= sign == 0 ? 1 : std::max<int64_t>(extents_[axis], 1);
    }
    return fmt::format(", strides = [{}]", fmt::join(strides, ", "));
  }

  std::string draw_expression(const std::vector<std::string>& variables, int depth) {
    if (depth == 0)
      return random_.one_in(4) ? pick({"s", "count", "2", "-3", "0.75", "0"}) : pick(variables);
    return fill_form(draw_form(random_), [&] {
      return draw_expression(variables, static_cast<int>(random_.below(depth)));
    });
  }

  std::string draw_output(bool is_fused) {
    Op op = draw_fold_op(random_);
    while (!is_fused && !is_built_in_op(op)) op = draw_fold_op(random_);
    std::string text = fmt::format("op = '{}'", name_of(op));
    std::vector<std::string> variables = names_;
    if (random_.one_in(4)) variables.emplace_back("index");
    if (op == Op::kCustom) {
      return text +
             fmt::format(
                 ", finish = 'acc.at', state.top = {{ dtype = 'f32', identity = '-inf', map = "
                 "'{}', combine = 'max(a.top, b.top)' }}"
                 ", state.at = {{ dtype = 'i64', identity = '-1', map = 'index', "
                 "combine = 'a.top == b.top ? max(a.at, b.at) : a.top > b.top ? a.at : b.at' }}",
                 pick(names_));
    }
    if (is_fused)
      text += fmt::format(", map = '{}'",
                          draw_expression(variables, static_cast<int>(random_.between(0, 2))));
    if (is_fused && random_.one_in(2))
      text += fmt::format(", finish = '{}'", draw_expression({"acc"}, 2));
    if (random_.one_in(4)) text += fmt::format(", out_dtype = '{}'", draw_type());
    if (random_.one_in(10))
      text += fmt::format(", acc_dtype = '{}'", pick({"f32", "f64", "i32", "u32", "i64"}));
    if ((op == Op::kVar || op == Op::kStd) && random_.one_in(2)) text += ", correction = 1";
    return text;
  }

  Random& random_;
  std::vector<int64_t> extents_;
  std::vector<std::string> names_;
};

struct Tally {
  int cases = 0;     ///< That gave results; a refused launch is none.
  int decisive = 0;  ///< In which each output had a wrong answer that would have been refused.
};

void try_kernel(uint64_t seed, const std::vector<Target>& targets, Tally& tally) {
  Random random(mix(seed, 0));
  const std::string spec = draw_valid_spec([&] { return SpecDrawer(random).draw(); });
  const Target target = random.pick(targets);
  const Knobs knobs = draw_knobs(random);
  SCOPED_TRACE(fmt::format("FOLDSMITH_TEST_SEED={} on {}{}\n{}", seed, target.id,
                           knobs == Knobs() ? "" : ", with tuning", spec));
  try {
    const FatBinary fatbin =
        build(spec, {target}, {.knobs = [&](const Kernel&, const Target&) { return knobs; }});
    if (knobs != Knobs() && uses_scratch(fatbin)) {
      fmt::print("skipped seed {}: its tuning needs scratch memory, so tune would discard it\n",
                 seed);
      return;
    }
    const Kernel kernel = find_kernel(fatbin, "k");
    const Library library(device_for(target.id, random.pick(std::array{0, 0, 1, 3})),
                          write_fatbin(fatbin));
    const std::vector<Pattern> patterns = patterns_for(kernel);
    for (int i = 0; i < kCasesPerKernel; ++i) {
      const Pattern pattern = i == 0 ? patterns[0] : random.pick(patterns);
      const Problem problem =
          make_problem(kernel, draw_sizes(kernel, random, 19), pattern, random.next());
      const auto is_passed = [&](const CountLimit& limit) {
        int64_t count = 1;
        for (const Size extent : limit.extents) {
          count *= extent.is_named() ? problem.sizes.dims[extent.dim] : extent.fixed;
        }
        return count > limit.most;
      };
      if (problem.sizes.rows > 0 && std::ranges::any_of(kernel.count_limits, is_passed)) {
        EXPECT_THROW(run(library, problem), Error) << "an index that may not fit its type";
        continue;
      }
      Expectation expectation;
      try {
        expectation = expect(problem);
      } catch (const Error&) {
        EXPECT_THROW(run(library, problem), Error) << "an op with no answer for no elements";
        continue;
      }
      if (const auto fault = check(library, problem, expectation, random.next())) {
        ADD_FAILURE() << *fault << '\n'
                      << library.device().name() << ", " << name_of(pattern) << " data; "
                      << describe(kernel, problem.sizes.dims);
        return;
      }
      ++tally.cases;
      if (std::ranges::count(decided_outputs(expectation), false) == 0) ++tally.decisive;
    }
  } catch (const Error& error) {
    ADD_FAILURE() << error.what();
  }
}

TEST(Property, RandomKernelsGiveTheReferencesAnswer) {
  const std::vector<Target> targets = targets_to_run("gfx90a,gfx942,gfx1100,gfx1151");
  const int64_t first = setting("FOLDSMITH_TEST_SEED", 0);
  const int64_t kernels = setting("FOLDSMITH_TEST_KERNELS", 30);
  Tally tally;
  for (int64_t seed = first; seed < first + kernels; ++seed) try_kernel(seed, targets, tally);
  fmt::print("{} cases of {} kernels, {} decisive\n", tally.cases, kernels, tally.decisive);
  // One seed alone is for looking into a failure.
  if (kernels < 10) return;
  EXPECT_GE(tally.cases, kernels * kCasesPerKernel * 85 / 100);
  EXPECT_GE(tally.decisive, kernels * kCasesPerKernel * 75 / 100);
}

}  // namespace
}  // namespace foldsmith::verify
