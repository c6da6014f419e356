#include "tool/reference/row.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "tool/reference/portable.h"

namespace foldsmith {
namespace {

/// The term that changes no result of the op, if there is one.
std::optional<Number> neutral_term(const Stage& stage) {
  const DType type = stage.acc_dtype;
  const auto whole = [=](int64_t x) { return convert(Number::of_integer(x), DType::kI64, type); };
  switch (stage.op) {
    case Op::kMean:
    case Op::kCenter:
    case Op::kRms:
    case Op::kVar:
    case Op::kStd:
    case Op::kArgMin:
    case Op::kArgMax:
      return std::nullopt;
    case Op::kMin:
      return highest(type);
    case Op::kMax:
    case Op::kLogSumExp:
      return lowest(type);
    case Op::kProd:
      return whole(1);
    case Op::kAll:
    case Op::kBitAnd:
      return whole(-1);
    default:
      return whole(0);
  }
}

/// The terms that may be kept, side by side. One that may also be left out takes in `neutral`.
class KeptTerms {
 public:
  KeptTerms(DType type, const Terms& terms, const Terms& kept, std::optional<Number> neutral) {
    const bool is_exact = terms.is_exact() && !neutral;
    for (size_t i = 0; i < terms.low.size(); ++i) {
      if (kept.high[i].bits == 0) continue;
      Range range{terms.low[i], terms.high[i]};
      if (kept.low[i].bits == 0)
        range = hull(type, range, Range::only(neutral.value_or(range.low)));
      may_be_nan_ = may_be_nan_ || range.or_nan;
      low_.push_back(range.low);
      if (!is_exact) high_.push_back(range.high);
    }
  }

  Terms terms() const { return {low_, high_.empty() ? low_ : high_}; }
  bool may_be_nan() const { return may_be_nan_; }

 private:
  std::vector<Number> low_;
  std::vector<Number> high_;
  bool may_be_nan_ = false;
};

/// The place in the row of the kept element with this many before it.
Number place_of_kept(const Terms& kept, Number before) {
  uint64_t place = 0;
  for (uint64_t seen = kept.low[0].bits; seen <= before.bits;) seen += kept.low[++place].bits;
  return {place};
}

/// Where rounding decides whether some elements are kept.
Range reduce_doubtful(const Stage& stage, const Terms& terms, const Terms& kept) {
  if (is_arg_op(stage.op)) {
    const auto is_set = [](Number x) { return x.bits != 0; };
    const auto first = std::ranges::find_if(kept.high, is_set) - kept.high.begin();
    const auto end = kept.high.rend() - std::find_if(kept.high.rbegin(), kept.high.rend(), is_set);
    return {Number::of_integer(std::ranges::any_of(kept.low, is_set) ? first : -1),
            Number::of_integer(end - 1)};
  }
  const DType type = stage.acc_dtype;
  if (stage.op == Op::kMean) {
    const KeptTerms some(type, terms, kept, Number::of_real(0));
    return some.may_be_nan() ? Range::anything(type)
                             : bound_mean(type, some.terms(), count_kept(kept));
  }
  const std::optional<Number> neutral = neutral_term(stage);
  const KeptTerms some(type, terms, kept, neutral);
  if (!neutral || some.may_be_nan()) return Range::anything(stage.result_type);
  return bound_reduction(stage, some.terms());
}

/// Replaces each of the row's entries by running(), before or after take(its place, the entry).
template <typename Take, typename Running>
void run_in_order(const Stage& scan, std::span<Range> results, Take take, Running running) {
  for (size_t i = 0; i < results.size(); ++i) {
    const size_t place = scan.reverse ? results.size() - 1 - i : i;
    const Range entry = results[place];
    if (!scan.exclusive) take(place, entry);
    results[place] = running();
    if (scan.exclusive) take(place, entry);
  }
}

/// A scan's terms, one at a time.
class RunningOp {
 public:
  RunningOp(const Stage& stage, bool portable, double eps)
      : stage_(stage),
        portable_(portable),
        neutral_(neutral_term(stage)),
        bound_(running_bound(stage, eps)) {}

  /// `is_sure` is false where rounding decides whether `where` keeps it.
  void take(size_t place, Range term, bool is_sure) {
    const DType type = stage_.acc_dtype;
    if (!is_sure && neutral_) term = hull(type, term, Range::only(*neutral_));
    is_unknown_ = is_unknown_ || term.or_nan || (!is_sure && !neutral_);
    places_ = hull(DType::kI64, places_.value_or(Range::only({place})), Range::only({place}));
    has_sure_term_ = has_sure_term_ || is_sure;
    if (portable_ && is_float(type) && (stage_.op == Op::kMin || stage_.op == Op::kMax)) {
      const ExprKind kind = stage_.op == Op::kMin ? ExprKind::kMin : ExprKind::kMax;
      promised_ = apply(kind, type, promised_.value_or(term), term);
    }
    const std::span low(&term.low, 1);
    bound_.add({low, term.is_single() ? low : std::span(&term.high, 1)}, place);
  }

  Range result() const {
    if (!places_ && selects(stage_.op))
      return Range::only(neutral_.value_or(Number::of_integer(-1)));
    if (!is_unknown_) return promised_ ? *promised_ : bound_.result();
    if (!is_arg_op(stage_.op) || !places_) return Range::anything(stage_.result_type);
    return {has_sure_term_ ? places_->low : Number::of_integer(-1), places_->high};
  }

 private:
  const Stage& stage_;
  const bool portable_;
  const std::optional<Number> neutral_;
  const RunningBound bound_;
  std::optional<Range> places_;    ///< Of the terms so far.
  std::optional<Range> promised_;  ///< A portable extreme, whose zeros have a sign.
  bool has_sure_term_ = false;
  bool is_unknown_ = false;
};

}  // namespace

void scan_row(const Stage& stage, bool portable, const Terms& kept, double eps,
              std::span<Range> row) {
  RunningOp op(stage, portable, eps);
  const auto take = [&](size_t i, const Range& term) {
    if (stage.where && kept.high[i].bits == 0) return;
    op.take(i, term, !stage.where || kept.low[i].bits != 0);
  };
  run_in_order(stage, row, take, [&] { return op.result(); });
}

void count_running(const Stage& stage, const Terms& kept, std::span<Range> counts) {
  Range count{};
  const auto take = [&](size_t i, const Range&) {
    count.low.bits += stage.where ? kept.low[i].bits : 1;
    count.high.bits += stage.where ? kept.high[i].bits : 1;
  };
  run_in_order(stage, counts, take, [&] { return count; });
}

Range count_kept(const Terms& kept) {
  const auto count = [](std::span<const Number> bools) {
    return Number::of_integer(std::ranges::count(bools, Number{1}));
  };
  return kept.is_exact() ? Range::only(count(kept.low)) : Range{count(kept.low), count(kept.high)};
}

Range reduce_row(const Stage& stage, bool portable, const Terms& terms, const Terms& kept,
                 double eps) {
  const Range count = stage.where ? count_kept(kept) : Range::only({terms.low.size()});
  if (!count.is_single()) return reduce_doubtful(stage, terms, kept);
  if (count.low.bits == 0 && selects(stage.op)) {
    return Range::only(neutral_term(stage).value_or(Number::of_integer(-1)));
  }
  const bool keeps_all = count.low.bits == terms.low.size();
  if (portable && terms.is_exact()) {
    const auto promised =
        portable_reduction(stage, terms.low, keeps_all ? Terms().low : kept.low, eps);
    if (promised) return Range::only(*promised);
  }
  if (keeps_all) return bound_reduction(stage, terms, eps);
  const Range result =
      bound_reduction(stage, KeptTerms(stage.acc_dtype, terms, kept, {}).terms(), eps);
  if (!is_arg_op(stage.op)) return result;
  return {place_of_kept(kept, result.low), place_of_kept(kept, result.high)};
}

}  // namespace foldsmith
