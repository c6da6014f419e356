#include "tool/emit/rankings.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "tool/emit/folds.h"
#include "tool/emit/source_text.h"
#include "tool/ir/segments.h"

namespace foldsmith {
namespace {

bool gathers(const Stage& stage) { return !is_arg_op(stage.op) && stage.map != stage.ranking.by; }

/// Adds the inputs and the stages that a value depends on, as far as they differ between elements.
void add_sources(const Expr& expr, const Kernel& kernel, std::set<int>& inputs,
                 std::set<int>& stages) {
  for (const Expr& operand : expr.operands) add_sources(operand, kernel, inputs, stages);
  if (!is_per_element(expr, kernel)) return;
  if (expr.kind == ExprKind::kInput) inputs.insert(expr.slot);
  if (is_reference(expr) && stages.insert(expr.stage).second) {
    add_sources(kernel.stages[expr.stage].finish, kernel, inputs, stages);
  }
}

bool gives_scores(const Stage& stage) { return !is_arg_op(stage.op) && !gathers(stage); }

class RankingsWriter {
 public:
  RankingsWriter(const std::string& program, const Schedule& schedule,
                 ExpressionWriter& expressions)
      : program_(program),
        kernel_(schedule.kernel),
        pass_(schedule.scoring_pass()),
        expressions_(expressions) {}

  std::string write(const std::vector<std::vector<size_t>>& rankings) {
    std::string members;
    int earlier_words = 0;
    for (size_t i = 0; i < rankings.size(); ++i) {
      const Stage& stage = kernel_.stages[rankings[i].front()];
      for (const size_t place : rankings[i]) members += output(place);
      members += ranking(i, rankings[i], earlier_words);
      earlier_words += peak_words(stage);
    }
    const auto call = [](size_t i) {
      return fmt::format(
          "    if constexpr (kFirst <= {0} && {0} < kEnd) body(Ranking{0}{{program}});\n", i);
    };
    return fmt::format(R"(
struct {}::Rankings {{
  static constexpr int kCount = {};
{}
  template <int kFirst, int kEnd, class Body>
  static FS_DEVICE void for_each(const {}& program, Body body) {{
{}  }}
}};
)",
                       program_, rankings.size(), members, program_,
                       join(rankings.size(), "", call));
  }

 private:
  std::string output(size_t place) {
    const Stage& stage = kernel_.stages[place];
    const std::string value = gathers(stage)        ? expressions_.write(stage.map)
                              : is_arg_op(stage.op) ? "index"
                                                    : "score";
    const bool stores_total = std::ranges::count(kernel_.outputs[stage.output].axes,
                                                 OperandAxis::kRanks, &OperandAxis::axis) == 0;
    const Expr finish =
        stores_total ? Expr{ExprKind::kCast, stage.out_dtype, {stage.finish}} : stage.finish;
    return fmt::format(
        R"(
  struct Output{} : {} {{
    using Acc = {};
    using Total = {};
    static constexpr int kRanks = {};
    static constexpr bool kGathers = {};
    static constexpr bool kSums = {};
    static constexpr bool kStoresTotal = {};
    FS_DEVICE Acc value(const Element& e, {} score, u32 index) const {{ return {}; }}
    FS_DEVICE Acc vacant() const {{ return {}; }}
    FS_DEVICE auto finish(const Row& e, Acc acc, Total total) const {{ return {}; }}
    template <class Value>
    FS_DEVICE void store(const Place& at, Value value) const {{
      out{}[at.offset[{}]] = convert<{}>({});
    }}
  }};
)",
        place, program_, value_type(stage.result_type), value_type(total_type(stage.result_type)),
        stage.ranking.k, gathers(stage), has_node(stage.finish, ExprKind::kTotal), stores_total,
        value_type(stage.ranking.by.type), value, expressions_.write(stage.vacant),
        expressions_.write(finish), stage.output, kernel_.inputs.size() + stage.output,
        storage_type(stage.out_dtype), stored_value(kernel_, stage, "value"));
  }

  std::string ranking(size_t number, const std::vector<size_t>& places, int earlier_words) {
    const Stage& stage = kernel_.stages[places.front()];
    const auto call = [&](size_t i) {
      return fmt::format("      body(Output{}{{*this}});\n", places[i]);
    };
    const auto any_output = [&](auto test) {
      return std::ranges::any_of(places, [&](size_t place) { return test(kernel_.stages[place]); });
    };
    std::set<int> inputs;
    std::set<int> followed;
    for (const size_t place : places) {
      const Stage& own = kernel_.stages[place];
      if (gathers(own)) add_sources(own.map, kernel_, inputs, followed);
    }
    std::string gathered;
    for (const int slot : inputs) {
      append(gathered,
             "      body([](auto& loaded) FS_INLINE -> auto& {{ return loaded.in{}; }});\n", slot);
    }
    return fmt::format(
        R"(
  struct Ranking{} : {} {{
    using Score = {};
    static constexpr int kPass = {};
    static constexpr int kRanks = {};
    static constexpr bool kLargest = {};
    static constexpr bool kFilters = {};
    static constexpr bool kHasVacancies = {};
    static constexpr bool kGathers = {};
    static constexpr bool kGivesScores = {};
    static constexpr int kEarlierPeakWords = {};
    FS_DEVICE Score score(const Element& e) const {{ return {}; }}
    FS_DEVICE bool keeps(const Element& e) const {{ return {}; }}
    template <class Body>
    FS_DEVICE void for_each_output(Body body) const {{
{}    }}
    template <class Body>
    FS_DEVICE void for_each_gathered(Body body) const {{
{}    }}
  }};
)",
        number, program_, value_type(stage.ranking.by.type), pass_, stage.ranking.k,
        stage.ranking.largest, stage.where.has_value(), stage.where || has_segments(kernel_),
        any_output(gathers), any_output(gives_scores), earlier_words,
        expressions_.write(stage.ranking.by),
        stage.where ? expressions_.write(*stage.where) : "true", join(places.size(), "", call),
        gathered);
  }

  const std::string& program_;
  const Kernel& kernel_;
  const int pass_;
  ExpressionWriter& expressions_;
};

}  // namespace

std::string write_rankings(const std::string& program, const Schedule& schedule,
                           ExpressionWriter& expressions) {
  return RankingsWriter(program, schedule, expressions).write(schedule.rankings);
}

}  // namespace foldsmith
