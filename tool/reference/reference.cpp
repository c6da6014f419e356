#include "tool/reference/reference.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "tool/ir/segments.h"
#include "tool/reference/batch.h"
#include "tool/reference/scatter.h"
#include "tool/reference/segments.h"
#include "tool/support/error.h"

namespace foldsmith {
namespace {

void refuse_empty_rows(const Problem& problem) {
  const std::vector<bool> is_needed = problem.kernel->needed_stages();
  for (const Stage& stage : problem.kernel->stages) {
    const Domain domain = problem.kernel->domain_of(stage);
    if (!is_needed[&stage - problem.kernel->stages.data()] ||
        Grid(problem, domain, false).size() == 0) {
      continue;
    }
    const size_t count = Grid(problem, domain, true).row_length();
    if (count == 0 && !stage.own && stage.folds() && selects(stage.op) && !stage.where) {
      throw Error(fmt::format("output '{}' has no value over no elements", stage.name));
    }
    if (std::cmp_less(count, stage.ranking.k)) {
      throw Error(fmt::format("output '{}' needs rows of at least {} elements", stage.name,
                              stage.ranking.k));
    }
  }
}

}  // namespace

Expectation expect(const Problem& problem) {
  if (problem.kernel->scatters()) return expect_scattered(problem);
  Expectation expectation;
  for (const Operand& output : problem.kernel->outputs) {
    expectation.emplace_back(output.dtype, problem.sizes.outputs[expectation.size()].elements);
  }
  if (std::ranges::all_of(expectation, [](const Expected& x) { return x.size() == 0; })) {
    return expectation;
  }
  Block rounded;
  const Batch::Sink store_block = [&](const Stage& stage, size_t first, const Block& block) {
    const bool is_unchanged = keeps_every_value(stage.out_dtype, stage.finish.type);
    if (!is_unchanged) {
      apply({ExprKind::kCast, stage.out_dtype, stage.finish.type}, {&block, 1}, rounded);
    }
    expectation[stage.output].set(first, is_unchanged ? block : rounded);
  };
  if (!has_segments(*problem.kernel)) refuse_empty_rows(problem);
  Batch::run_kernel(problem, store_block);
  for (const Stage& stage : problem.kernel->stages) {
    if (!stage.is_stored()) continue;
    Block anything;
    anything.size = 1;
    anything.set(0, 1, Range::anything(stage.finish.type));
    for (const size_t place : places_in_overlaps(problem, stage))
      store_block(stage, place, anything);
  }
  return expectation;
}

std::vector<bool> decided_outputs(const Expectation& expectation) {
  std::vector<bool> decided;
  for (const Expected& output : expectation) decided.push_back(output.count_bounded() > 0);
  return decided;
}

std::optional<std::string> find_mismatch(const Problem& problem, const Expectation& expectation,
                                         const std::vector<Bytes>& outputs) {
  for (size_t i = 0; i < expectation.size(); ++i) {
    const auto [count, first] = expectation[i].find_faults(outputs[i], problem.kernel->portable);
    if (count == 0) continue;
    const Operand& output = problem.kernel->outputs[i];
    const size_t size = size_of(output.dtype);
    const std::byte* element = &outputs[i][first * size];
    uint64_t bits = 0;
    std::memcpy(&bits, element, size);
    return fmt::format(
        "{}[{}] is {} (0x{:0{}x}), expected {}; {} of {} elements are wrong", output.name,
        fmt::join(problem.sizes.outputs[i].indices_of(static_cast<int64_t>(first)), ", "),
        to_string(output.dtype, load(output.dtype, element)), bits, 2 * size,
        to_string(output.dtype, expectation[i][first]), count, expectation[i].size());
  }
  return std::nullopt;
}

std::optional<std::string> find_broken_law(const Problem& problem) {
  std::optional<std::string> broken;
  const auto ignore = [](const Stage&, size_t, const Block&) {};
  Batch::run_stages(problem, ignore,
                    [&](const Stage& stage, const CustomReducer& reducer, const States& singles) {
                      if (const auto law = broken ? std::nullopt : reducer.find_broken_law(singles))
                        broken = fmt::format("output '{}': {}", stage.name, *law);
                    });
  return broken;
}

}  // namespace foldsmith
