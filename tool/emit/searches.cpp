#include "tool/emit/searches.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "tool/emit/source_text.h"
#include "tool/lower/searches.h"
#include "tool/lower/selections.h"

namespace foldsmith {

std::string write_selection_constants(const Schedule& schedule) {
  const std::vector<Stage>& stages = schedule.kernel.stages;
  int score_bytes = 0;
  for (const std::vector<size_t>& places : schedule.rankings) {
    score_bytes = std::max(score_bytes, size_of(stages[places.front()].ranking.by.type));
  }
  const Work& work = schedule.work;
  int bytes = 0;
  for (int level = 0; level < work.levels; ++level) {
    const int search = schedule.searches[level];
    if (search >= 0) bytes = std::max(bytes, candidate_bytes(stages[search]));
  }
  if (work.ranks == 0 && !work.searches) return "";
  return fmt::format(R"(  static constexpr int kMostRanks = {};
  static constexpr int kMostScoreBytes = {};
  static constexpr int kCandidateBytes = {};
  static constexpr int kFirstSifted = {};
  static constexpr int kSiftedEnd = {};
)",
                     work.ranks, score_bytes, bytes, work.first_sifted, work.sifted_end);
}

std::string write_search(const Schedule& schedule, int level, ExpressionWriter& expressions) {
  const int place = schedule.searches[level];
  const Stage& search = schedule.kernel.stages[place];
  const std::string keep =
      search.state.empty()
          ? fmt::format("bool is_in, Row& e) const {{ e.value{} = is_in; }}", place)
          : fmt::format(
                "State state, Row& e) const {{\n    e.field{0}_0 = state.key;\n"
                "    e.field{0}_1 = state.last;\n  }}",
                place);
  return fmt::format(R"(  using Score = {};
  using Weight = {};
  using State = Cutoff<BitsOf<Score>>;
  static constexpr int kPass = {};
  static constexpr bool kLargest = {};
  static constexpr bool kFilters = {};
  static constexpr bool kWeighs = {};
  static constexpr int kEarlierPeakWords = 0;
  FS_DEVICE Score score(const Element& e) const {{ return {}; }}
  FS_DEVICE bool keeps(const Element& e) const {{ return {}; }}
  FS_DEVICE Weight weight(const Element& e) const {{ return {}; }}
  FS_DEVICE f64 reach(const Row& e) const {{ return {}; }}
  FS_DEVICE State identity() const {{ return {{}}; }}
  FS_DEVICE State combine(State a, State b) const {{ return {{a.key | b.key, a.last | b.last}}; }}
  FS_DEVICE void keep({}
)",
                     value_type(search.ranking.by.type), value_type(search.map.type), level,
                     search.ranking.largest, search.where.has_value(), has_weights(search),
                     expressions.write(search.ranking.by),
                     search.where ? expressions.write(*search.where) : "true",
                     expressions.write(search.map), expressions.write(search.reach.value()), keep);
}

std::string write_sifted(const Schedule& schedule, int level, ExpressionWriter& expressions) {
  if (level < schedule.work.first_sifted || level >= schedule.work.sifted_end) return "";
  const int floor = schedule.floors[level];
  std::string text =
      fmt::format("  FS_DEVICE auto floor_key(const Row& e) const {{ return {}; }}\n",
                  floor < 0 ? "0U" : fmt::format("e.field{}_0", floor));
  if (schedule.searches[level] >= 0) return text;
  std::vector<std::string> masks;
  for (size_t i = 0; i < schedule.kernel.stages.size(); ++i) {
    if (schedule.levels[level].accumulator_of[i] < 0) continue;
    masks.push_back(expressions.write(*mask_of(schedule.kernel.stages[i])));
  }
  append(text, "  FS_DEVICE bool keeps(const Element& e) const {{ return {}; }}\n",
         fmt::join(masks, " | "));
  return text;
}

}  // namespace foldsmith
