#include "tool/emit/rankings.h"

#include <fmt/format.h>

#include <algorithm>

#include "tool/emit/folds.h"
#include "tool/emit/source_text.h"
#include "tool/ir/segments.h"

namespace foldsmith {
namespace {

bool gathers(const Stage& stage) { return !is_arg_op(stage.op) && stage.map != stage.ranking.by; }

DType total_type(const Stage& stage) {
  const DType type = stage.result_type;
  return is_float(type) || type == DType::kU64 ? type : DType::kI64;
}

class RankingsWriter {
 public:
  RankingsWriter(const std::string& program, const Kernel& kernel, ExpressionWriter& expressions)
      : program_(program), kernel_(kernel), expressions_(expressions) {}

  std::string write(const std::vector<std::vector<size_t>>& rankings) {
    std::string members;
    int most_ranks = 0;
    int most_bytes = 0;
    int earlier_words = 0;
    for (size_t i = 0; i < rankings.size(); ++i) {
      const Stage& stage = kernel_.stages[rankings[i].front()];
      for (const size_t place : rankings[i]) members += output(place);
      members += ranking(i, rankings[i], earlier_words);
      most_ranks = std::max(most_ranks, stage.ranking.k);
      most_bytes = std::max(most_bytes, size_of(stage.ranking.by.type));
      earlier_words += peak_words(stage);
    }
    const auto call = [](size_t i) {
      return fmt::format(
          "    if constexpr (kFirst <= {0} && {0} < kEnd) body(Ranking{0}{{program}});\n", i);
    };
    return fmt::format(R"(
struct {}::Rankings {{
  static constexpr int kCount = {};
  static constexpr int kMostRanks = {};
  static constexpr int kMostScoreBytes = {};
{}
  template <int kFirst, int kEnd, class Body>
  static FS_DEVICE void for_each(const {}& program, Body body) {{
{}  }}
}};
)",
                       program_, rankings.size(), most_ranks, most_bytes, members, program_,
                       join(rankings.size(), "", call));
  }

 private:
  std::string output(size_t place) {
    const Stage& stage = kernel_.stages[place];
    const std::string value = gathers(stage)        ? expressions_.write(stage.map)
                              : is_arg_op(stage.op) ? "index"
                                                    : "score";
    return fmt::format(R"(
  struct Output{} : {} {{
    using Acc = {};
    using Total = {};
    static constexpr int kRanks = {};
    static constexpr bool kGathers = {};
    static constexpr bool kSums = {};
    FS_DEVICE Acc value(const Element& e, {} score, u32 index) const {{ return {}; }}
    FS_DEVICE Acc vacant() const {{ return {}; }}
    FS_DEVICE void store(const Row& e, const Place& at, Acc acc, Total total) const {{
      out{}[at.offset[{}]] = convert<{}>({});
    }}
  }};
)",
                       place, program_, value_type(stage.result_type),
                       value_type(total_type(stage)), stage.ranking.k, gathers(stage),
                       has_node(stage.finish, ExprKind::kTotal), value_type(stage.ranking.by.type),
                       value, expressions_.write(stage.vacant), stage.output,
                       kernel_.inputs.size() + stage.output, storage_type(stage.out_dtype),
                       stored_value(kernel_, stage, expressions_.write(stage.finish)));
  }

  std::string ranking(size_t number, const std::vector<size_t>& places, int earlier_words) {
    const Stage& stage = kernel_.stages[places.front()];
    const auto call = [&](size_t i) {
      return fmt::format("      body(Output{}{{*this}});\n", places[i]);
    };
    return fmt::format(
        R"(
  struct Ranking{} : {} {{
    using Score = {};
    static constexpr int kRanks = {};
    static constexpr bool kLargest = {};
    static constexpr bool kFilters = {};
    static constexpr bool kHasVacancies = {};
    static constexpr bool kGathers = {};
    static constexpr int kEarlierPeakWords = {};
    FS_DEVICE Score score(const Element& e) const {{ return {}; }}
    FS_DEVICE bool keeps(const Element& e) const {{ return {}; }}
    template <class Body>
    FS_DEVICE void for_each_output(Body body) const {{
{}    }}
  }};
)",
        number, program_, value_type(stage.ranking.by.type), stage.ranking.k, stage.ranking.largest,
        stage.where.has_value(), stage.where || has_segments(kernel_),
        std::ranges::any_of(places, [&](size_t place) { return gathers(kernel_.stages[place]); }),
        earlier_words, expressions_.write(stage.ranking.by),
        stage.where ? expressions_.write(*stage.where) : "true", join(places.size(), "", call));
  }

  const std::string& program_;
  const Kernel& kernel_;
  ExpressionWriter& expressions_;
};

}  // namespace

std::string write_rankings(const std::string& program, const Schedule& schedule,
                           ExpressionWriter& expressions) {
  return RankingsWriter(program, schedule.kernel, expressions).write(schedule.rankings);
}

}  // namespace foldsmith
