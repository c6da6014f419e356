#include "tests/kernels/harness/mutants.h"

#include <fmt/format.h>

#include <algorithm>
#include <regex>
#include <set>

#include "tool/emit/generate.h"
#include "tool/ir/segments.h"
#include "tool/spec/reader.h"
#include "tool/support/error.h"
#include "tool/verify/verifier.h"

// A kernel's definition has a line for each key of each output, with every default spelt out.

namespace foldsmith::verify {
namespace {

/// Each match of the pattern in a line gives one mutant for each replacement.
struct Change {
  std::regex pattern;
  std::vector<std::string> replacements;

  Change(const std::string& text, std::vector<std::string> others)
      : pattern(text), replacements(std::move(others)) {}
};

std::vector<Change> changes_to_expressions(const Kernel& kernel) {
  std::vector<Change> changes = {
      {R"( \+ )", {" - "}},
      {" - ", {" + "}},
      {R"( \* )", {" / "}},
      {" / ", {" * "}},
      {" ([<>]) ", {" $1= "}},
      {" ([<>])= ", {" $1 "}},
      {" == ", {" != ", " >= "}},
      {" != ", {" == "}},
      {" && ", {" || "}},
      {R"( \|\| )", {" && "}},
      {"!(?!=)", {""}},
      {R"(\bmin\()", {"max("}},
      {R"(\bmax\()", {"min("}},
      {R"(\b(exp|log)\()", {"$012("}},
      {R"(\bsilu\()", {"gelu("}},
      {R"(\bsigmoid\()", {"softplus("}},
      {R"(\blog1p\()", {"log("}},
      {R"(\brsqrt\()", {"sqrt("}},
      {R"(\bround\()", {"trunc("}},
      {R"(\bisnan\()", {"isinf("}},
      {R"(\bb?f16\()", {"f32("}},
      {R"(\b\d[\d.]*e-\d+)", {"($& * 2)"}},
      {R"(([ "-])(\d[\d.]*)(?![\d.e]))", {"$1($2 + 1)"}},
  };
  for (const Operand& input : kernel.inputs) {
    changes.push_back({fmt::format(R"(\b{}\b(?!\())", input.name), {"abs($&)", "min($&, 1000)"}});
  }
  for (const Scalar& scalar : kernel.scalars) {
    const std::string name = fmt::format(R"(\b{}\b(?!\())", scalar.name);
    changes.push_back(is_float(scalar.dtype)
                          ? Change{name, {"abs($&)", "max($&, 1e-4)", "min($&, 1000)"}}
                          : Change{name, {"abs($&)", "i16($&)"}});
  }
  return changes;
}

std::vector<Change> changes_to_keys(const Kernel& kernel, const Stage& stage) {
  std::vector<Change> changes = {
      {"^op = \"(sum|rms)\"", {"op = \"mean\""}},
      {"^op = \"(mean|center|norm2|logsumexp)\"", {"op = \"sum\""}},
      {"^op = \"max\"", {"op = \"min\"", "op = \"absmax\""}},
      {"^op = \"absmax\"", {"op = \"max\""}},
      {"^op = \"var\"", {"op = \"std\"", "$&\ncorrection = 1"}},
      {"^op = \"std\"", {"op = \"var\"", "$&\ncorrection = 1"}},
      {"^correction = 1", {""}},
      {"^largest = true", {"largest = false"}},
      {"^where = .*", {""}},
      {"^op = .*", {"$&\nwhere = \"index > 0\"", "$&\nwhere = \"index + 1 < count\""}},
  };
  if (stage.is_stored())
    changes.push_back({"^map = \"(.*)\"", {"map = \"isnan(f32($1)) ? 0 : ($1)\""}});
  if (stage.op == Op::kMax || stage.op == Op::kTopK)
    changes.push_back({"^finish = \"acc\"", {"finish = \"max(acc, 0)\""}});
  for (int axis = 0; axis < std::ssize(kernel.shape); ++axis) {
    if (!kernel.shape[axis].is_named()) continue;
    if (kernel.reduces(axis)) {
      changes.push_back({"^op = .*", {fmt::format("$&\nwhere = \"coord({}) < 65536\"", axis)}});
    } else {
      changes.push_back(
          {"^(each|finish) = \"(.*)\"", {fmt::format("$1 = \"coord({}) < 64 ? ($2) : 0\"", axis)}});
    }
  }
  return changes;
}

/// The changes apply from `start` on.
void add_changed_lines(const std::string& line, size_t start, const std::vector<Change>& changes,
                       std::set<std::string>& lines) {
  const std::string rest = line.substr(start);
  for (const Change& change : changes) {
    for (std::sregex_iterator match(rest.begin(), rest.end(), change.pattern), end; match != end;
         ++match) {
      for (const std::string& replacement : change.replacements) {
        lines.insert(std::string(line).replace(start + match->position(), match->length(),
                                               match->format(replacement)));
      }
    }
  }
}

std::optional<Kernel> stand_in_for(const Kernel& kernel, const std::string& definition) {
  try {
    Kernel mutant = parse_definition(definition);
    const bool fits = mutant.inputs == kernel.inputs && mutant.outputs == kernel.outputs &&
                      mutant.scalars == kernel.scalars && mutant.dims == kernel.dims;
    if (fits && mutant.stages != kernel.stages) return mutant;
  } catch (const Error&) {
    // Not every change makes a valid spec.
    return std::nullopt;
  }
  return std::nullopt;
}

bool are_apart(DType type, const Range& a, const Range& b) {
  const auto has_an_end_in = [&](const Range& x, const Range& y) {
    return contains(type, y, x.low) || contains(type, y, x.high) || (x.or_nan && y.or_nan);
  };
  return !has_an_end_in(a, b) && !has_an_end_in(b, a);
}

bool tells_apart(const Problem& problem, const Expectation& right, const Kernel& mutant) {
  const Expectation wrong = expect({mutant, problem.sizes, problem.inputs, problem.scalars});
  for (size_t output = 0; output < right.size(); ++output) {
    for (size_t i = 0; i < right[output].size(); ++i) {
      if (are_apart(mutant.outputs[output].dtype, right[output][i], wrong[output][i])) return true;
    }
  }
  return false;
}

}  // namespace

std::vector<Mutant> mutants_of(const Kernel& kernel) {
  const std::vector<Change> to_expressions = changes_to_expressions(kernel);
  const std::regex heading(R"(\[kernel\.\w+\.outputs\.(\w+)\])");
  const std::regex expression("(map|where|by|each|finish|eps) = .*");
  const std::string& text = kernel.definition;
  std::vector<Mutant> mutants;
  const Stage* stage = nullptr;
  std::vector<Change> to_keys;
  for (size_t start = 0, end = 0; (end = text.find('\n', start)) != std::string::npos;
       start = end + 1) {
    const std::string line = text.substr(start, end - start);
    if (std::smatch match; std::regex_match(line, match, heading)) {
      stage = &*std::ranges::find(kernel.stages, match.str(1), &Stage::name);
      to_keys = changes_to_keys(kernel, *stage);
    }
    // An argtopk ranks by its `by`, and has no use for a map as well.
    if (stage == nullptr || (stage->op == Op::kArgTopK && line.starts_with("map") &&
                             text.find("\nby = ") != std::string::npos))
      continue;
    std::set<std::string> lines;
    add_changed_lines(line, 0, to_keys, lines);
    if (std::regex_match(line, expression))
      add_changed_lines(line, line.find('"'), to_expressions, lines);
    for (std::string changed : lines) {
      const auto mutant =
          stand_in_for(kernel, std::string(text).replace(start, line.size(), changed));
      if (!mutant) continue;
      std::ranges::replace(changed, '\n', ' ');
      mutants.push_back({fmt::format("{}.{}: {}", kernel.name, stage->name,
                                     changed.empty() ? "no " + line : changed),
                         *mutant});
    }
  }
  return mutants;
}

HostCases::HostCases(const Kernel& kernel) : kernel_(kernel) {
  const Target target = parse_target("gfx942").value();
  const CasePlan plan = plan_cases(kernel, generate_kernel(kernel, target, {}).dispatch,
                                   {.compute_units = target.typical_units,
                                    .may_change_units = true,
                                    .fixed_dims = dims_by_name(kernel, {}),
                                    .max_elements = kDefaultMaxElements,
                                    .goes_far = true});
  std::multimap<int64_t, Case> by_size;
  for (const Case& test : plan.cases) {
    // The late draws are those that go far along an axis.
    const int64_t elements = Sizes(kernel, test.dims).elements;
    if (elements > 0 && elements <= (test.draw == kLateDraw ? 1 << 18 : 1 << 15))
      by_size.emplace(elements, test);
  }
  for (const auto& [elements, test] : by_size) cases_.push_back(test);
}

bool HostCases::refute(const Kernel& mutant) {
  for (size_t i = 0; i < cases_.size(); ++i) {
    if (!known_.contains(i)) {
      const Case& test = cases_[i];
      const Problem problem = make_problem(kernel_, Sizes(kernel_, test.dims), test.pattern,
                                           case_seed(0, test.dims, test.pattern), test.draw);
      known_.try_emplace(i, problem, expect(problem));
    }
    if (tells_apart(known_.at(i).first, known_.at(i).second, mutant)) return true;
  }
  return false;
}

}  // namespace foldsmith::verify
