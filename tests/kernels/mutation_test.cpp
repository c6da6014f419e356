// Each recipe is changed in one thing at a time, and verify must fail the mutant's code under the
// recipe's definition. CI takes a sample; FOLDSMITH_TEST_EXHAUSTIVE=1 takes them all.
//
// Compiling every mutant would take an hour. Most are sure to fail by the host's results alone, so
// only a few of those are compiled, to hold that proof to its word.

#include <fmt/format.h>

#include <filesystem>
#include <regex>
#include <set>

#include "tests/kernels/harness/harness.h"
#include "tests/kernels/harness/mutants.h"
#include "tool/pipeline/targets.h"
#include "tool/spec/reader.h"

namespace foldsmith::verify {
namespace {

struct Survivors {
  const char* names;  ///< A pattern for the start of a Mutant's name.
  bool changes_a_result;
  const char* reason;
};

const std::vector<Survivors> kSurvivors = {
    {R"(\w+\.(scale|rms|rstd|norm|largest): map = "abs\(x\))", false, "The op ignores the sign."},
    {R"(nan_moments\.\w+: where = "!isnan\((abs|min))", false, "abs and min keep a NaN."},
    {R"(nan_moments\.\w+: map = "isnan)", false, "The mask lets no NaN through."},
    {R"(route_\w+\.weights: map = "isnan)", false,
     "One NaN makes all of a row's scores 0, and 0 / 0 is NaN."},
    {R"(cross_entropy\.\w+: .*abs\(label\))", false,
     "A negative label gives NaN or is ignored either way."},
    {R"(cross_entropy\.picked: .*min\(label, 1000\) >= 0)", false, "The sign is the same."},
    {R"(layer_norm_dx\.normal: .*abs\(rstd\))", false,
     "`normal` is a factor twice, so its sign cancels."},
    {R"(route_sigmoid\.\w+: .*least_bias >= most_bias)", false, "The least is never greater."},
    {R"(route_sigmoid\.\w+: .*sigmoid\((max\()?min\(x, 1000\))", false,
     "The sigmoid is 1 long before 1000."},
    {R"(route_sigmoid\.shift: map = "min\(x, 1000\))", false, "The shift is 0 from -40 on."},
    {R"(route_sigmoid\.(least|most)_bias: )", true,
     "These only tell whether all biases are equal. The change shows only if they are, or all but "
     "one, and the sigmoids of the best logits also round to one value."},
    {R"(route_sigmoid\.\w+: by = .*\? min\(x, 1000\))", true,
     "It takes equal biases, and in the same case a row with several logits above 1000."},
    {R"(route_sigmoid\.shift: (op = "max" where|finish))", true,
     "The shift only keeps scores from underflowing, and cancels in the weights. It shows only if "
     "a row's best logits lie hundreds apart, or far below 0."},
    {R"(route_sigmoid\.score: .*700 \+ 1)", true,
     "It shows only if the bias selects experts that all lie about 700 below the best logit."},
};

const Survivors* listing_of(const Mutant& mutant) {
  static const std::vector<std::regex> kPatterns = [] {
    std::vector<std::regex> patterns;
    for (const Survivors& survivors : kSurvivors)
      patterns.emplace_back(std::string("^") + survivors.names);
    return patterns;
  }();
  for (size_t i = 0; i < kPatterns.size(); ++i) {
    if (std::regex_search(mutant.name, kPatterns[i])) return &kSurvivors[i];
  }
  return nullptr;
}

std::vector<Kernel> recipe_kernels() {
  const std::set<std::filesystem::path> files(
      std::filesystem::directory_iterator(FOLDSMITH_SOURCE_DIR "/recipes"), {});
  std::vector<Kernel> kernels;
  for (const std::filesystem::path& file : files) {
    const Spec spec = read_spec(file);
    // A recipe with `gradient` repeats another one, and nobody writes its second kernel.
    if (!spec.kernels.front().gradient.empty()) continue;
    kernels.insert(kernels.end(), spec.kernels.begin(), spec.kernels.end());
  }
  return kernels;
}

bool fails_verify(const Kernel& original, const Kernel& mutant) {
  FatBinary fatbin = build(mutant.definition, resolve_targets("gfx942"));
  fatbin.kernels[0].definition = original.definition;
  return verify_fatbin(write_fatbin(fatbin), original.name, {}).kernels.at(0).failure.has_value();
}

struct MutantTally {
  int caught = 0;
  int proved = 0;  ///< Of those, by the host alone.
  int missed = 0;
  int same = 0;  ///< Survivors that change no result.
};

void try_mutant(const Kernel& original, HostCases& cases, const Mutant& mutant,
                MutantTally& tally) {
  constexpr int kProofsForEachCompiled = 100;
  if (cases.refute(mutant.kernel)) {
    ++tally.caught;
    if (tally.proved++ % kProofsForEachCompiled == 0) {
      EXPECT_TRUE(fails_verify(original, mutant.kernel)) << mutant.name;
    }
    return;
  }
  const Survivors* listed = listing_of(mutant);
  const bool is_same = listed != nullptr && !listed->changes_a_result;
  // One known miss is two percent of a sample.
  if (listed != nullptr && !is_same && !is_exhaustive()) return;
  if (!is_same && fails_verify(original, mutant.kernel)) {
    ++tally.caught;
    return;
  }
  ++(is_same ? tally.same : tally.missed);
  fmt::print("survived: {}\n    {}\n", mutant.name,
             listed != nullptr ? listed->reason : "NOT LISTED");
  std::fflush(stdout);
  EXPECT_TRUE(listed != nullptr || !is_exhaustive()) << mutant.name;
}

TEST(Mutants, OfTheRecipesFailVerify) {
  const int64_t step = is_exhaustive() ? 1 : 17;
  int64_t number = setting("FOLDSMITH_TEST_SEED", 0);
  MutantTally tally;
  for (const Kernel& kernel : recipe_kernels()) {
    HostCases cases(kernel);
    for (const Mutant& mutant : mutants_of(kernel)) {
      if (number++ % step == 0) try_mutant(kernel, cases, mutant, tally);
    }
  }
  fmt::print("{} caught ({} on the host alone), {} missed, {} that change no result\n",
             tally.caught, tally.proved, tally.missed, tally.same);
  EXPECT_GT(tally.caught * step, 600);
  EXPECT_GE(tally.caught, 0.95 * (tally.caught + tally.missed));
}

}  // namespace
}  // namespace foldsmith::verify
