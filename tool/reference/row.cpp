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

}  // namespace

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
