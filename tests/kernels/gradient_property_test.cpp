// Derived kernels against finite differences of the host reference. For a longer run:
//   FOLDSMITH_TEST_KERNELS=400 FOLDSMITH_TEST_SEED=1 build/tests/bin/kernels_test
//   --gtest_filter='GradientProperty.*'
// Each kernel depends on its own seed alone, which a failure prints.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <cstring>
#include <numeric>
#include <regex>

#include "tests/kernels/harness/harness.h"
#include "tests/kernels/harness/smooth_specs.h"
#include "tests/kernels/harness/spatial_specs.h"
#include "tests/kernels/harness/staged_specs.h"
#include "tool/ir/segments.h"
#include "tool/reference/reference.h"
#include "tool/spec/reader.h"
#include "tool/support/error.h"

namespace foldsmith::verify {
namespace {

using Reals = std::vector<double>;
/// Gives a problem's outputs.
using Evaluator = std::function<std::vector<Reals>(const Problem&)>;

constexpr int kProbesOfAnInput = 6;
constexpr double kStep = 1e-5;
/// The reference cannot tell, for one, which element equals a maximum of inexact values.
constexpr double kUndecided = 1e300;

struct GradientTally {
  int kernels = 0;
  int refusals = 0;
  int cases = 0;
  int probes = 0;
  int smooth = 0;   ///< Probes that can be judged: decided, and with no kink nearby.
  int nonzero = 0;  ///< Those of them with a gradient.
};

bool is_in_f64(const Kernel& kernel) { return kernel.inputs.front().dtype == DType::kF64; }

std::vector<Reals> on_the_host(const Problem& problem) {
  std::vector<Reals> outputs;
  for (const Expected& expected : expect(problem)) {
    Reals& values = outputs.emplace_back();
    for (size_t i = 0; i < expected.size(); ++i) {
      const Range range = expected[i];
      const double middle = std::midpoint(range.low.real(), range.high.real());
      const double width = range.high.real() - range.low.real();
      const bool is_narrow = !range.or_nan && width <= (is_in_f64(*problem.kernel) ? 1e-9 : 1e-3) *
                                                           (1 + std::abs(middle));
      values.push_back(is_narrow || range.low == range.high ? middle : kUndecided);
    }
  }
  return outputs;
}

/// Where an element lies among the host's values of another array of the same shape.
size_t place_in(const Placement& other, const Placement& own, size_t place) {
  const std::vector<int64_t> indices = own.indices_of(static_cast<int64_t>(place));
  return std::inner_product(indices.begin(), indices.end(), other.row_strides.begin(), int64_t{0});
}

/// Random inputs for a kernel, and a loss: the sum of its outputs, each with a random weight.
class GradientCase {
 public:
  GradientCase(const Kernel& forward, const Kernel& backward, Random& random)
      : forward_(forward),
        backward_(backward),
        random_(random),
        sizes_(forward, draw_dims()),
        backward_sizes_(backward, sizes_.dims),
        scalars_{Number::of_real(static_cast<float>(random.real(0.5, 1.5)))} {
    for (size_t i = 0; i < forward.inputs.size(); ++i) {
      inputs_.push_back(is_offsets(forward.inputs[i]) ? draw_offsets()
                                                      : draw_reals(sizes_.inputs[i].elements));
    }
    const std::vector<Reals> outputs = on_the_host(problem_of(forward_, sizes_, inputs_));
    for (size_t i = 0; i < outputs.size(); ++i) {
      Reals& weights = weights_.emplace_back(draw_reals(outputs[i].size()));
      const bool is_left_out = i > 0 && random.one_in(4);
      for (size_t j = 0; j < weights.size(); ++j) {
        if (is_left_out || !(std::abs(outputs[i][j]) < kUndecided) ||
            !is_in_a_segment(forward.outputs[i], sizes_.outputs[i], j)) {
          weights[j] = 0;
        }
      }
    }
  }

  /// Returns the fault, if there is one.
  std::optional<std::string> check(const Evaluator& evaluate, GradientTally& tally) {
    const std::vector<Reals> gradients = evaluate(backward_problem());
    const double middle = loss();
    for (size_t i = 0; i < gradients.size(); ++i) {
      const std::string name = backward_.outputs[i].name.substr(std::strlen("grad_"));
      const size_t slot =
          std::ranges::find(forward_.inputs, name, &Operand::name) - forward_.inputs.begin();
      for (int probe = 0; probe < kProbesOfAnInput; ++probe) {
        const size_t place = random_.below(inputs_[slot].size());
        if (!is_in_a_segment(forward_.inputs[slot], sizes_.inputs[slot], place)) continue;
        const double rising = (loss_moved(slot, place, kStep) - middle) / kStep;
        const double falling = (middle - loss_moved(slot, place, -kStep)) / kStep;
        const double slope = std::midpoint(rising, falling);
        const double tolerance = 1e-5 * (1 + std::abs(slope)) + 1e-9 * std::abs(middle);
        ++tally.probes;
        const double found =
            gradients[i][place_in(backward_sizes_.outputs[i], sizes_.inputs[slot], place)];
        if (!(std::abs(rising - falling) < 100 * tolerance) || found == kUndecided) continue;
        ++tally.smooth;
        tally.nonzero += std::abs(slope) > 1e-3 ? 1 : 0;
        if (std::abs(found - slope) <= (is_in_f64(backward_) ? 1 : 100) * tolerance) continue;
        return fmt::format("element {} of grad_{} is {}, but the loss has a slope of {}; {}", place,
                           name, found, slope, describe(forward_, sizes_.dims));
      }
    }
    ++tally.cases;
    return std::nullopt;
  }

 private:
  Dims draw_dims() const {
    Dims dims;
    for (const Dim& dim : forward_.dims) dims.push_back(random_.between(dim.min, dim.max));
    return dims;
  }

  Reals draw_reals(size_t count) const {
    Reals values(count);
    for (double& value : values) value = static_cast<float>(random_.real(-1.5, 1.5));
    return values;
  }

  Reals draw_offsets() const {
    const int64_t extent = sizes_.extents[cut_axis(forward_)];
    Reals offsets(segment_count(forward_).fixed + 1);
    for (double& offset : offsets) offset = static_cast<double>(random_.between(0, extent));
    if (!random_.one_in(4)) std::tie(offsets.front(), offsets.back()) = std::pair(0, extent);
    std::ranges::sort(offsets);
    return offsets;
  }

  bool is_in_a_segment(const Operand& array, const Placement& placement, size_t place) const {
    if (!has_segments(forward_)) return true;
    const auto cut = std::ranges::find(array.axes, cut_axis(forward_), &OperandAxis::axis);
    if (cut == array.axes.end()) return true;
    const auto at = static_cast<double>(
        placement.indices_of(static_cast<int64_t>(place))[cut - array.axes.begin()]);
    return at >= inputs_.back().front() && at < inputs_.back().back();
  }

  Problem problem_of(const Kernel& kernel, const Sizes& sizes,
                     const std::vector<Reals>& inputs) const {
    std::vector<Bytes> arrays;
    for (size_t i = 0; i < inputs.size(); ++i) {
      arrays.push_back(encode(kernel.inputs[i].dtype, inputs[i]));
    }
    return {kernel, sizes, std::move(arrays), scalars_};
  }

  Problem backward_problem() const {
    std::vector<Reals> inputs = inputs_;
    const size_t first = inputs.size() - (has_segments(forward_) ? 1 : 0);
    for (size_t i = 0; i < weights_.size(); ++i) {
      Reals& given = *inputs.emplace(inputs.begin() + first + i, weights_[i].size());
      for (size_t j = 0; j < given.size(); ++j) {
        given[place_in(backward_sizes_.inputs[first + i], sizes_.outputs[i], j)] = weights_[i][j];
      }
    }
    return problem_of(backward_, backward_sizes_, inputs);
  }

  double loss() const {
    const std::vector<Reals> outputs = on_the_host(problem_of(forward_, sizes_, inputs_));
    double total = 0;
    for (size_t i = 0; i < outputs.size(); ++i) {
      for (size_t j = 0; j < outputs[i].size(); ++j) {
        total += weights_[i][j] == 0 ? 0 : weights_[i][j] * outputs[i][j];
      }
    }
    return total;
  }

  double loss_moved(size_t slot, size_t place, double step) {
    double& value = inputs_[slot][place];
    const double before = std::exchange(value, value + step);
    const double moved = loss();
    value = before;
    return moved;
  }

  const Kernel& forward_;
  const Kernel& backward_;
  Random& random_;
  Sizes sizes_;
  Sizes backward_sizes_;
  std::vector<Number> scalars_;
  std::vector<Reals> inputs_;
  std::vector<Reals> weights_;
};

/// A kernel that has been derived may fail its checks only by passing a limit.
bool has_a_reason(const SourceError& error) {
  const std::string_view why = error.what();
  return why.find("backward kernel cannot be built") == std::string::npos ||
         why.find("the limit of") != std::string::npos;
}

/// `prepare` gives what runs a spec's backward kernel.
void try_gradients(int64_t first, int64_t kernels, int cases,
                   const std::function<Evaluator(const Kernel&, Random&)>& prepare) {
  GradientTally tally;
  first = setting("FOLDSMITH_TEST_SEED", first);
  for (int64_t seed = first; seed < first + kernels; ++seed) {
    Random random(mix(seed, 1));
    std::string text = draw_smooth_spec(random);
    SCOPED_TRACE(fmt::format("FOLDSMITH_TEST_SEED={}\n{}", seed, text));
    Spec spec;
    try {
      spec = parse_spec(text, "drawn.toml");
      // In f32 the slopes are still those of f64. Casts to f64 stay, so both types meet.
      if (random.one_in(2)) {
        text = std::regex_replace(text, std::regex("\"f64\""), "\"f32\"");
        spec.kernels.at(1) = parse_spec(text, "drawn.toml").kernels.at(1);
      }
    } catch (const SourceError& error) {
      EXPECT_TRUE(has_a_reason(error)) << error.what();
      ++tally.refusals;
      continue;
    }
    const Kernel& backward = spec.kernels.at(1);
    SCOPED_TRACE(backward.definition);
    try {
      const Evaluator evaluate = prepare(backward, random);
      for (int i = 0; i < cases; ++i) {
        const auto fault = GradientCase(spec.kernels[0], backward, random).check(evaluate, tally);
        if (!fault) continue;
        ADD_FAILURE() << *fault;
        break;
      }
      ++tally.kernels;
    } catch (const Error& error) {
      ADD_FAILURE() << error.what();
    }
  }
  fmt::print("{} cases of {} kernels, and {} refusals; {} probes: {} smooth, {} not 0\n",
             tally.cases, tally.kernels, tally.refusals, tally.probes, tally.smooth, tally.nonzero);
  if (kernels < 8) return;
  EXPECT_GE(tally.kernels, 0.75 * kernels);
  EXPECT_GE(tally.smooth, 0.9 * tally.probes);
  EXPECT_GE(tally.nonzero, 0.3 * tally.probes);
}

TEST(GradientProperty, DerivedKernelsGiveTheSlopeOfTheLoss) {
  const std::vector<Target> targets = targets_to_run(kMainTargets);
  const auto build_it = [&](const Kernel& backward, Random& random) -> Evaluator {
    const Target target = random.pick(targets);
    const Library library(device_for(target.id),
                          write_fatbin(build(backward.definition, {target})));
    return [library](const Problem& problem) {
      std::vector<Reals> outputs;
      for (const Bytes& bytes : run(library, problem)) {
        const DType type = problem.kernel->outputs[outputs.size()].dtype;
        Reals& values = outputs.emplace_back();
        for (size_t at = 0; at < bytes.size(); at += size_of(type)) {
          values.push_back(load(type, &bytes[at]).real());
        }
      }
      return outputs;
    };
  };
  try_gradients(0, setting("FOLDSMITH_TEST_KERNELS", 8), 20, build_it);
}

/// Deriving is quick beside compiling, so this sees many more specs.
TEST(GradientProperty, SoDoesTheReferenceOfADerivedKernel) {
  try_gradients(1000, 50 * setting("FOLDSMITH_TEST_KERNELS", 8), 2,
                [](const Kernel&, Random&) { return on_the_host; });
}

/// The other property tests draw every type and key, with no care for smoothness.
TEST(GradientProperty, AnyKernelIsDerivedOrRefusedForAReason) {
  const int64_t first = setting("FOLDSMITH_TEST_SEED", 0);
  const int64_t kernels = 10 * setting("FOLDSMITH_TEST_KERNELS", 8);
  int derived = 0;
  for (int64_t seed = first; seed < first + kernels; ++seed) {
    for (const auto draw :
         {draw_staged_spec, draw_segmented_spec, draw_top_k_spec, draw_spatial_spec}) {
      Random random(mix(seed, 1));
      const Kernel kernel = parse_spec(draw(random), "drawn.toml").kernels.at(0);
      std::vector<std::string> names;
      for (const Operand& input : kernel.inputs) {
        if (is_float(input.dtype) && !input.has_own_axes()) names.push_back(input.name);
      }
      std::string text = kernel.definition;
      text.insert(text.find("shape = "), fmt::format("gradient = {}\n", names));
      try {
        derived += parse_spec(text, "drawn.toml").kernels.size() == 2 ? 1 : 0;
      } catch (const SourceError& error) {
        EXPECT_TRUE(has_a_reason(error)) << error.what() << "\nFOLDSMITH_TEST_SEED=" << seed << '\n'
                                         << text;
      }
    }
  }
  EXPECT_GE(derived, kernels);
}

}  // namespace
}  // namespace foldsmith::verify
