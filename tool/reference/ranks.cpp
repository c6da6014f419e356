#include "tool/reference/ranks.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

namespace foldsmith {
namespace {

/// How well an element does.
struct Standing {
  enum Class : uint8_t { kNan, kNumber, kLeftOut };

  Class kind = kLeftOut;
  Number score{};
  size_t index = 0;
};

/// Tells whether one standing ranks before another.
struct Before {
  DType type;
  bool largest;

  bool operator()(const Standing& a, const Standing& b) const {
    if (a.kind != b.kind) return a.kind < b.kind;
    if (a.kind == Standing::kLeftOut) return false;
    const bool ties = a.kind == Standing::kNan ||
                      (is_float(type) ? a.score.real() == b.score.real() : a.score == b.score);
    return ties ? a.index < b.index : precedes(type, a.score, b.score) != largest;
  }
};

/// The best and the worst that each element may do.
struct Standings {
  std::vector<Standing> best;
  std::vector<Standing> worst;
};

Standings standings_of(const Stage& stage, size_t count, const ElementRanges& scores,
                       const Terms& kept) {
  const bool largest = stage.ranking.largest;
  Standings all;
  for (size_t i = 0; i < count; ++i) {
    const Range range = scores(i);
    const auto kind = is_nan(stage.ranking.by.type, range.low) ? Standing::kNan : Standing::kNumber;
    Standing best{range.or_nan ? Standing::kNan : kind, largest ? range.high : range.low, i};
    Standing worst{kind, largest ? range.low : range.high, i};
    if (stage.where && kept.high[i].bits == 0) best.kind = Standing::kLeftOut;
    if (stage.where && kept.low[i].bits == 0) worst.kind = Standing::kLeftOut;
    all.best.push_back(best);
    all.worst.push_back(worst);
  }
  return all;
}

void take_in(std::optional<Range>& range, DType type, const Range& more) {
  if (range == more) return;
  const bool or_nan = more.or_nan || (range && range->or_nan);
  range = range ? hull(type, *range, more) : more;
  range->or_nan |= or_nan;
}

/// A weight or a reach, as a number of the units that a kernel may round it to.
class Units {
 public:
  explicit Units(double reach) {
    constexpr int kDigits = 48;
    exponent_ = std::isinf(reach) ? -4096 : reach > 0 ? kDigits - 1 - std::ilogb(reach) : 0;
  }

  __uint128_t at_least(double x) const { return whole(std::floor(scaled(x))); }
  __uint128_t at_most(double x) const { return whole(std::ceil(scaled(x))); }

 private:
  long double scaled(long double x) const { return x > 0 ? std::ldexp(x, exponent_) : 0; }
  /// Any reach is less than the cap.
  static uint64_t whole(long double x) { return static_cast<uint64_t>(std::min(x, 0x1p50L)); }

  int exponent_;
};

/// Some standings in their order, with the weight of all before each.
struct Queue {
  std::vector<Standing> standings;
  std::vector<__uint128_t> totals = {0};

  Queue(std::vector<Standing> all, const Before& before,
        const std::function<__uint128_t(size_t)>& weight)
      : standings(std::move(all)) {
    std::erase_if(standings, [](const Standing& own) { return own.kind == Standing::kLeftOut; });
    std::ranges::sort(standings, before);
    for (const Standing& own : standings) totals.push_back(totals.back() + weight(own.index));
  }

  size_t count_before(const Standing& own, const Before& before) const {
    return std::ranges::lower_bound(standings, own, before) - standings.begin();
  }
};

}  // namespace

std::vector<Range> find_members(const Stage& stage, size_t count, const ElementRanges& scores,
                                const ElementRanges& weights, const Range& reach,
                                const Terms& kept) {
  const Before before{stage.ranking.by.type, stage.ranking.largest};
  const Standings all = standings_of(stage, count, scores, kept);
  const double low = reach.low.real();
  const double high = reach.high.real();
  const Units units(high);
  const auto most_weight = [&](size_t i) { return units.at_most(weights(i).high.real()); };
  const Queue may_lead(all.best, before, most_weight);
  const Queue must_lead(all.worst, before, [&](size_t i) {
    return weights(i).or_nan ? 0 : units.at_least(weights(i).low.real());
  });
  std::vector<Range> members;
  for (size_t i = 0; i < count; ++i) {
    const size_t most = may_lead.count_before(all.worst[i], before);
    const size_t least = must_lead.count_before(all.best[i], before);
    // At its best, an element is ahead of itself at its worst.
    const bool counts_itself = before(all.best[i], all.worst[i]);
    const bool is_in =
        all.worst[i].kind != Standing::kLeftOut &&
        (std::isnan(low) || most == (counts_itself ? 1 : 0) ||
         may_lead.totals[most] - (counts_itself ? most_weight(i) : 0) < units.at_least(low));
    const bool is_out = all.best[i].kind == Standing::kLeftOut ||
                        (!std::isnan(high) && !reach.or_nan && least > 0 &&
                         must_lead.totals[least] >= units.at_most(high));
    members.push_back({{is_in ? 1U : 0U}, {is_out ? 0U : 1U}});
  }
  return members;
}

RankedRow rank_row(const Stage& stage, size_t count, const ElementRanges& scores,
                   const ElementRanges& values, const Terms& kept) {
  const DType type = stage.result_type;
  const auto k = static_cast<size_t>(stage.ranking.k);
  const Before before{stage.ranking.by.type, stage.ranking.largest};
  const Standings all = standings_of(stage, count, scores, kept);
  // Whichever element has a rank does no better than the one, and no worse than the other.
  std::vector<Standing> best(k);
  std::vector<Standing> worst(k);
  std::ranges::partial_sort_copy(all.best, best, before);
  std::ranges::partial_sort_copy(all.worst, worst, before);

  std::map<std::pair<size_t, size_t>, std::optional<Range>> by_possible_ranks;
  for (size_t i = 0; i < count; ++i) {
    if (all.best[i].kind == Standing::kLeftOut || before(worst.back(), all.best[i])) continue;
    const size_t first = std::ranges::lower_bound(worst, all.best[i], before) - worst.begin();
    const size_t end = std::ranges::upper_bound(best, all.worst[i], before) - best.begin();
    take_in(by_possible_ranks[{first, end}], type, values(i));
  }
  std::vector<std::optional<Range>> found(k);
  for (const auto& [ranks, range] : by_possible_ranks) {
    for (size_t rank = ranks.first; rank < ranks.second && best[rank].kind != Standing::kLeftOut;
         ++rank)
      take_in(found[rank], type, *range);
  }

  RankedRow row;
  for (size_t rank = 0; rank < k; ++rank) {
    std::optional<Range> value = found[rank];
    std::optional<Range> term = found[rank];
    if (worst[rank].kind == Standing::kLeftOut) {
      take_in(value, type, Range::only(literal_value(stage.vacant)));
      take_in(term, type, Range::only({0}));
    }
    row.least_taken += worst[rank].kind == Standing::kLeftOut ? 0 : 1;
    row.most_taken += best[rank].kind == Standing::kLeftOut ? 0 : 1;
    row.values.push_back(value.value());
    row.terms.push_back(term.value());
  }
  return row;
}

Range sum_ranks(std::vector<Range> terms, DType from, DType type) {
  for (Range& term : terms) term = convert(term, from, type);
  for (size_t width = 1; width < terms.size(); width *= 2) {
    for (size_t i = 0; i + width < terms.size(); i += 2 * width) {
      terms[i] = apply(ExprKind::kAdd, type, terms[i], terms[i + width]);
    }
  }
  return apply(ExprKind::kAdd, type, terms.front(), Range::only({0}));
}

Range sum_finished(const RankedRow& row, std::vector<Range> finished, DType type) {
  const DType wide = total_type(type);
  for (size_t rank = 0; rank < finished.size(); ++rank) {
    std::optional<Range> term;
    if (rank < row.most_taken) take_in(term, wide, convert(finished[rank], type, wide));
    if (rank >= row.least_taken) take_in(term, wide, Range::only({0}));
    finished[rank] = term.value();
  }
  return sum_ranks(std::move(finished), wide, wide);
}

}  // namespace foldsmith
