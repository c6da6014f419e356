#include "tool/verify/checks.h"

#include <algorithm>

#include "tool/support/random.h"
#include "tool/verify/data.h"
#include "tool/verify/roles.h"

namespace foldsmith::verify {
namespace {

/// What `work` gives, or the message of its Error.
template <typename Work>
std::optional<std::string> fault_in(const Work& work) {
  try {
    return work();
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace

std::optional<std::string> check(const Library& library, const Problem& problem,
                                 const Expectation& expectation, uint64_t seed) {
  const auto check_with = [&](const InPlace& in_place) {
    return fault_in(
        [&] { return find_mismatch(problem, expectation, run(library, problem, seed, in_place)); });
  };
  if (std::optional<std::string> fault = check_with({})) return fault;
  for (const InPlace& in_place : ways_in_place(*problem.kernel)) {
    if (const std::optional<std::string> fault = check_with(in_place)) return "in place, " + *fault;
  }
  return std::nullopt;
}

std::optional<std::string> check_repeatable(const Library& library, const Problem& problem,
                                            uint64_t seed) {
  if (problem.kernel->scatters()) return std::nullopt;  // Two values may have one place.
  const std::vector<InPlace> ways = ways_in_place(*problem.kernel);
  const InPlace in_place = ways.empty() ? InPlace() : ways.front();
  return fault_in([&]() -> std::optional<std::string> {
    // The seed's low bits choose the errors of approximate instructions, which one device keeps.
    if (run(library, problem) == run(library, problem, mix(seed, 1) << 16, in_place))
      return std::nullopt;
    return "the result's bits depend on where the buffers lie, or on the order of waves";
  });
}

/// The laws are a matter of the expressions alone, so any long row will do to try them on.
std::optional<std::string> check_laws(Kernel kernel, uint64_t seed) {
  if (takes_any_value(kernel)) return std::nullopt;
  constexpr Size kLong{.fixed = 3000};
  const int added = static_cast<int>(kernel.shape.size());
  std::ranges::fill(kernel.shape, Size{.fixed = 1});
  kernel.axes.push_back(added);
  kernel.shape.push_back(kLong);
  for (Operand& input : kernel.inputs) {
    std::vector<OperandAxis> axes = input.has_own_axes() ? input.axes : kernel.element_axes();
    if (input.has_own_axes()) {
      for (OperandAxis& own : axes) own.extent = {.fixed = &own == axes.data() ? kLong.fixed : 1};
    }
    input = {input.name, input.dtype, axes, {}, row_major_layout(axes.size())};
  }
  kernel.outputs.clear();
  for (Stage& stage : kernel.stages) {
    stage.output = -1;
    stage.at.clear();
    stage.rewrite([&](const Expr& node) {
      return is_reference(node) && kernel.stages[node.stage].ranks() ? Expr{.type = node.type}
                                                                     : node;
    });
    if (!stage.own) continue;
    stage.own->along.push_back(added);
    if (stage.has_op()) stage.own->axes.push_back(added);
  }
  const Sizes sizes(kernel, Dims(kernel.dims.size(), 1));
  for (const Pattern pattern : {Pattern::kBalanced, Pattern::kUniform, Pattern::kPositive}) {
    if (auto law = find_broken_law(make_problem(kernel, sizes, pattern, seed))) return law;
  }
  return std::nullopt;
}

}  // namespace foldsmith::verify
