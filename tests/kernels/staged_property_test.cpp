// Random staged kernels on random shapes, against the host reference. For a longer run:
//   FOLDSMITH_TEST_KERNELS=400 FOLDSMITH_TEST_SEED=1 build/tests/bin/kernels_test
//   --gtest_filter='StagedProperty.*'
// Each kernel depends on its own seed alone, which a failure prints.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "tests/kernels/harness/drawing.h"
#include "tests/kernels/harness/harness.h"
#include "tests/kernels/harness/spatial_specs.h"
#include "tests/kernels/harness/staged_specs.h"
#include "tool/emit/generate.h"
#include "tool/fatbin/evaluate.h"
#include "tool/ir/segments.h"
#include "tool/spec/reader.h"
#include "tool/support/error.h"
#include "tool/verify/cases.h"

namespace foldsmith::verify {
namespace {

// Compiling costs far more than a case does.
constexpr size_t kCasesOfNamedShapes = 40;
constexpr size_t kCasesOfOneShape = 10;
constexpr int64_t kMostElements = 1 << 20;

struct StagedTally {
  int kernels = 0;
  int cases = 0;
  int refusals = 0;
  int with_elements = 0;
  int decisive = 0;  ///< Cases in which the reference bounds most of every output.
  int in_place = 0;
  std::map<std::string, int> variants;
};

/// Of the elements in a random case. A top-k gives each segment of each row a workgroup, so a fixed
/// number of segments multiplies the simulator's work.
double most_exponent(const Kernel& kernel) {
  constexpr double kUsual = 17;
  if (!has_segments(kernel) || std::ranges::none_of(kernel.stages, &Stage::ranks)) return kUsual;
  const Size count = segment_count(kernel);
  return count.is_named() ? kUsual : kUsual - std::log2(std::max<double>(count.fixed, 1));
}

/// Two of verify's cases for each variant within reach, and then random ones.
std::vector<Case> draw_cases(const Kernel& kernel, const Dispatch& dispatch, const Device& device,
                             Random& random) {
  const int units = device.compute_units();
  const CasePlan plan =
      plan_cases(kernel, dispatch,
                 {.compute_units = units,
                  .may_change_units = device.is_simulated(),
                  .fixed_dims = std::vector<std::optional<int64_t>>(kernel.dims.size()),
                  .max_elements = kMostElements,
                  .seed = random.next()});
  std::map<size_t, std::vector<Case>> by_variant;
  for (const Case& test : plan.cases) {
    for (const size_t variant : test.variants) by_variant[variant].push_back(test);
  }
  std::vector<Case> cases;
  for (const auto& [variant, list] : by_variant) {
    cases.push_back(list.front());
    cases.push_back(random.pick(list));
    // Offsets decide as much about which code runs as dims do, and each case draws its own.
    for (int i = 0; i < 6 && has_segments(kernel) && !dispatch.variants[variant].launches.empty();
         ++i) {
      cases.push_back(random.pick(list));
    }
  }
  const std::vector<Pattern> patterns = patterns_for(kernel);
  while (cases.size() < (kernel.dims.empty() ? kCasesOfOneShape : kCasesOfNamedShapes)) {
    cases.push_back({device.is_simulated() ? random.pick(std::array{units, 1, 2, 3}) : units,
                     draw_sizes(kernel, random, most_exponent(kernel)).dims,
                     random.one_in(3) ? patterns[0] : random.pick(patterns)});
  }
  std::ranges::stable_sort(cases, {}, &Case::compute_units);
  return cases;
}

/// For a reason other than empty rows, which the reference judges.
bool must_refuse(const Kernel& kernel, const Sizes& sizes) {
  return std::ranges::any_of(sizes.outputs, &Placement::may_overlap) ||
         std::ranges::any_of(kernel.count_limits, [&](const CountLimit& limit) {
           int64_t count = 1;
           for (const Size extent : limit.extents)
             count *= extent.is_named() ? sizes.dims[extent.dim] : extent.fixed;
           return count > limit.most;
         });
}

/// Returns the fault, if there is one.
std::optional<std::string> try_case(const Library& library, const Dispatch& dispatch,
                                    const Problem& problem, uint64_t seed, StagedTally& tally) {
  const Kernel& kernel = *problem.kernel;
  const Decision decision =
      DispatchEvaluator(signature_of(kernel), dispatch, library.device().compute_units())
          .decide(problem.sizes.dims);
  std::optional<Expectation> expectation;
  try {
    if (!must_refuse(kernel, problem.sizes)) expectation = expect(problem);
  } catch (const Error&) {
    expectation.reset();
  }
  const bool is_empty = problem.sizes.elements == 0;
  if (!expectation) {
    ++tally.refusals;
    // With no rows, no index can be too large.
    if (decision.refused() || problem.sizes.rows == 0) return std::nullopt;
    return "the launch should be refused";
  }
  // An op with axes of its own may have no elements too, and so may a top-k that is not stored.
  if (is_empty && decision.refused() && (kernel.has_own_domains() || kernel.reads_top_k()))
    return std::nullopt;
  ++tally.cases;
  for (const size_t variant : decision.variants) ++tally.variants[dispatch.variants[variant].name];
  tally.with_elements += is_empty ? 0 : 1;
  tally.in_place += ways_in_place(kernel).empty() ? 0 : 1;
  tally.decisive += !is_empty && std::ranges::all_of(*expectation, [](const Expected& output) {
    return 2 * output.count_bounded() > output.size();
  });
  return check(library, problem, *expectation, seed);
}

using DrawSpec = std::string (*)(Random&);

void try_kernel(DrawSpec draw_spec, uint64_t seed, const std::vector<Target>& targets,
                StagedTally& tally) {
  Random random(mix(seed, 1));
  const std::string spec = draw_spec(random);
  const Target target = random.pick(targets);
  const Knobs knobs = draw_knobs(random);
  SCOPED_TRACE(fmt::format("FOLDSMITH_TEST_SEED={} on {}{}\n{}", seed, target.id,
                           knobs == Knobs() ? "" : ", with tuning", spec));
  try {
    const FatBinary fatbin =
        build(spec, {target}, {.knobs = [&](const Kernel&, const Target&) { return knobs; }});
    const std::string bytes = write_fatbin(fatbin);
    const Kernel kernel = find_kernel(fatbin, "k");
    const Dispatch& dispatch = fatbin.targets[0].dispatches[0];
    const std::vector<Case> cases = draw_cases(kernel, dispatch, device_for(target.id), random);
    std::optional<Library> library;
    for (const Case& test : cases) {
      if (!library || library->device().compute_units() != test.compute_units) {
        library.reset();
        library.emplace(device_for(target.id, test.compute_units), bytes);
      }
      const Problem problem =
          make_problem(kernel, Sizes(kernel, test.dims), test.pattern, random.next(), test.draw);
      if (const auto fault = try_case(*library, dispatch, problem, random.next(), tally)) {
        FAIL() << *fault << '\n'
               << library->device().name() << ", " << name_of(test.pattern) << " data; "
               << describe(kernel, test.dims);
      }
    }
    ++tally.kernels;
  } catch (const Error& error) {
    FAIL() << error.what();
  }
}

void try_kernels(DrawSpec draw_spec) {
  const std::vector<Target> targets = targets_to_run(kMainTargets);
  const int64_t first = setting("FOLDSMITH_TEST_SEED", 0);
  const int64_t kernels = setting("FOLDSMITH_TEST_KERNELS", 8);
  StagedTally tally;
  for (int64_t seed = first; seed < first + kernels; ++seed) {
    try_kernel(draw_spec, seed, targets, tally);
  }
  fmt::print(
      "{} cases of {} kernels: {} with elements, {} decisive, {} also in place; {} refusals\n{}\n",
      tally.cases, tally.kernels, tally.with_elements, tally.decisive, tally.in_place,
      tally.refusals, tally.variants);
  if (kernels < 8) return;
  EXPECT_GE(tally.with_elements, 12 * kernels);
  EXPECT_GE(tally.decisive, 0.8 * tally.with_elements);
  EXPECT_GT(tally.in_place, 0);
}

TEST(StagedProperty, RandomKernelsGiveTheReferencesAnswer) { try_kernels(draw_staged_spec); }

TEST(StagedProperty, SoDoKernelsWithSegments) { try_kernels(draw_segmented_spec); }

TEST(StagedProperty, SoDoKernelsWithATopK) { try_kernels(draw_top_k_spec); }

TEST(StagedProperty, SoDoKernelsThatSelect) { try_kernels(draw_selection_spec); }

TEST(StagedProperty, SoDoKernelsWithScans) { try_kernels(draw_scan_spec); }

TEST(StagedProperty, SoDoKernelsWithOwnAxesAndSubscripts) { try_kernels(draw_spatial_spec); }

TEST(StagedProperty, SoDoKernelsWithNarrowFolds) { try_kernels(draw_narrow_folds_spec); }

/// Planning is quick beside compiling, so this sees many more specs.
TEST(StagedProperty, EveryLaunchThatIsAllowedHasAVariant) {
  const std::vector<Target> targets = targets_to_run(kMainTargets);
  const int64_t first = setting("FOLDSMITH_TEST_SEED", 1000);
  const int64_t kernels = 20 * setting("FOLDSMITH_TEST_KERNELS", 8);
  int decided = 0;
  for (int64_t seed = first; seed < first + kernels; ++seed) {
    for (const DrawSpec draw_spec :
         {draw_staged_spec, draw_segmented_spec, draw_scan_spec, draw_top_k_spec,
          draw_selection_spec, draw_spatial_spec, draw_narrow_folds_spec}) {
      Random random(mix(seed, 1));
      const std::string spec = draw_spec(random);
      const Kernel kernel = parse_spec(spec, "drawn.toml").kernels.at(0);
      const Target target = random.pick(targets);
      const Dispatch dispatch = generate_kernel(kernel, target, draw_knobs(random)).dispatch;
      const DispatchEvaluator evaluator(signature_of(kernel), dispatch, target.typical_units);
      for (int i = 0; i < 30; ++i) {
        const Dims dims = draw_sizes(kernel, random, 1 + i).dims;
        const Decision decision = evaluator.decide(dims);
        ASSERT_EQ(decision.refusal.find("no variant"), std::string::npos)
            << "FOLDSMITH_TEST_SEED=" << seed << ", " << describe(kernel, dims) << '\n'
            << spec;
        decided += decision.refused() ? 0 : 1;
      }
    }
  }
  EXPECT_GT(decided, 45 * kernels);
}

TEST(StagedProperty, TheSpecsHaveEveryKey) {
  std::string specs;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    Random random(seed);
    specs += draw_staged_spec(random);
  }
  for (const char* text : {"along = []",
                           "along = [0",
                           "each =",
                           "\nwhere =",
                           ", where =",
                           "coord(",
                           "may_alias",
                           "layout",
                           "_stride",
                           "stored = false",
                           "out_dtype = 'dtype'",
                           "dtype(",
                           "out_dtype = 'f8",
                           "fnuz(",
                           "portable",
                           "custom",
                           "argm",
                           "length",
                           "mask",
                           "axes = []",
                           "axes = [0, 2",
                           "'d0'"}) {
    EXPECT_NE(specs.find(text), std::string::npos) << text;
  }
}

}  // namespace
}  // namespace foldsmith::verify
