#include "tool/lower/merged_columns.h"

#include <array>
#include <cmath>
#include <limits>

#include "tool/lower/terms.h"

namespace foldsmith {
namespace terms {
namespace {

using enum ExprKind;

class ColumnMerger {
 public:
  ColumnMerger(Stage fold, const Columns& columns)
      : fold_(std::move(fold)), columns_(columns), merged_(fold_) {
    merged_.own = columns.rest;
    merged_.map = {};
    merged_.where.reset();
    merged_.eps.reset();
    merged_.correction = 0;
  }

  Stage run() {
    const Op op = fold_.op;
    if (fold_.is_custom()) {
      const int states = of_column(op).stage;
      for (int i = 0; i < std::ssize(merged_.state); ++i) {
        merged_.state[i].map = {kField, merged_.state[i].dtype, {}, i, states};
      }
    } else if (is_arg_op(op)) {
      merge_indices();
    } else if (op == Op::kMean || info_of(op).term == Term::kSquare) {
      merge_totals();
    } else if (info_of(op).reducer == Reducer::kMoments) {
      merge_moments();
    } else {
      merged_.op = op == Op::kNorm1 || op == Op::kCountNonzero ? Op::kSum : op;
      merged_.map = of_column(op);
      merged_.acc_dtype = fold_.result_type;
    }
    return std::move(merged_);
  }

 private:
  /// This op of the fold's elements in each column.
  Expr of_column(Op op) const { return of_column(op, fold_.map); }
  Expr of_column(Op op, const Expr& map) const {
    Stage column =
        plain_fold(op, map, columns_.first, op == fold_.op ? fold_.result_type : fold_.acc_dtype);
    column.where = fold_.where;
    column.state = fold_.state;
    if (op == Op::kCustom) column.finish = whole(0);
    return columns_.add(std::move(column));
  }

  void give(const Expr& result) {
    merged_.finish = with_nodes(
        fold_.finish, [&](const Expr& node) { return node.kind == kAcc ? result : node; });
  }

  /// The least index among the columns that have the best value. If one has a NaN, that is it.
  void merge_indices() {
    const Op extreme = fold_.op == Op::kArgMax ? Op::kMax : Op::kMin;
    const Expr own_best = of_column(extreme);
    const Expr own_index = of_column(fold_.op);
    const Expr best = columns_.add(plain_fold(extreme, own_best, columns_.rest, own_best.type));
    Expr is_best = test(kEqual, own_best, best);
    if (is_float(best.type)) is_best = call(kOr, is_best, Expr{kIsNan, DType::kBool, {own_best}});
    merged_.op = Op::kMin;
    merged_.map = columns_.flat_index(own_index);
    merged_.acc_dtype = DType::kI64;
    merged_.where = call(kAnd, is_best, test(kGreaterEqual, own_index, whole(0)));
    const Expr least{kAcc, DType::kI64};
    give(choice(test(kEqual, least, whole(std::numeric_limits<int64_t>::max())), whole(-1), least));
  }

  Expr count_in_column() const {
    if (!fold_.where) return columns_.length;
    return columns_.add(plain_fold(Op::kCountNonzero, *fold_.where, columns_.first, DType::kI64));
  }

  /// sqrt(a^2 + b^2). What comes from f32 cannot leave the range of f64.
  Expr root_of_squares(const Expr& a, const Expr& b) const {
    return fold_.acc_dtype == DType::kF64 ? call(kHypot, a, b) : call(kSqrt, a * a + b * b);
  }

  /// Below this, a sum of squares or a spread may have lost bits to underflow.
  double tiny() const { return fold_.acc_dtype == DType::kF32 ? 0x1p-80 : 0x1p-700; }
  /// Times or over this, values whose squares leave the range have squares within it.
  double rescaling() const { return fold_.acc_dtype == DType::kF32 ? 0x1p90 : 0x1p600; }

  /// Adds up the terms as they are, and also scaled down and up. The result comes from a total that
  /// has stayed in range, so it is as exact as a dense row's.
  void merge_totals() {
    const DType type = fold_.acc_dtype;
    const bool is_mean = fold_.op == Op::kMean;
    const double factor = rescaling();
    const auto total_of = [&](const Expr& value) {
      return cast(of_column(Op::kSum, is_mean ? value : value * value), DType::kF64);
    };
    const auto sum_of = [&](const Expr& own) {
      return columns_.add(plain_fold(Op::kSum, own, columns_.rest, DType::kF64));
    };
    const Expr count =
        fold_.op == Op::kNorm2 ? real(1) : sum_of(cast(count_in_column(), DType::kF64));
    const Expr lowered = sum_of(total_of(fold_.map * real(1 / factor, type))) / count;
    const Expr plain{kAcc, DType::kF64};
    const Expr scale = real(factor);
    Expr result = choice({kIsFinite, DType::kBool, {plain}}, plain / count, lowered * scale);
    if (!is_mean) {
      const Expr raised = sum_of(total_of(fold_.map * real(factor, type))) / count;
      const Expr of_small = choice(test(kEqual, eps(), real(0)), call(kSqrt, raised) / scale,
                                   call(kSqrt, raised / scale / scale + eps()));
      const Expr is_small = test(kLess, plain, real(tiny()));
      result = choice({kIsInf, DType::kBool, {plain}},
                      call(kSqrt, lowered + eps() / scale / scale) * scale,
                      choice(is_small, of_small, call(kSqrt, plain / count + eps())));
    }
    merged_.op = Op::kSum;
    merged_.map = total_of(fold_.map);
    merged_.acc_dtype = merged_.result_type = DType::kF64;
    give(cast(result, type));
  }

  static std::array<Expr, 3> fields(ExprKind kind, int stage) {
    const auto field = [&](int slot) { return Expr{kind, DType::kF64, {}, slot, stage}; };
    return {field(0), field(1), field(2)};
  }

  /// A state that merges each column's count, centre and spread in f64, by Chan's formulas.
  std::vector<StateField> moments_of(const Expr& value) const {
    std::vector<StateField> state;
    const Expr zero = real(0);
    const auto [a_count, a_centre, a_spread] = fields(kLeft, 0);
    const auto [b_count, b_centre, b_spread] = fields(kRight, 0);
    const Expr a_share = a_count / (a_count + b_count);
    const Expr b_share = b_count / (a_count + b_count);
    const auto unless_empty = [&](const Expr& a, const Expr& b, const Expr& both) {
      return choice(test(kEqual, a_count, zero), b, choice(test(kEqual, b_count, zero), a, both));
    };
    const auto add_field = [&](const Expr& map, const Expr& combine) {
      state.push_back({"", DType::kF64, zero, cast(map, DType::kF64), combine});
    };
    add_field(count_in_column(), a_count + b_count);
    add_field(of_column(Op::kCenter, value),
              unless_empty(a_centre, b_centre,
                           choice(test(kEqual, a_centre, b_centre), a_centre,
                                  a_centre * a_share + b_centre * b_share)));
    if (fold_.op != Op::kCenter) {
      const Expr within =
          root_of_squares(a_spread * call(kSqrt, a_share), b_spread * call(kSqrt, b_share));
      const Expr between =
          (a_centre * real(0.5) - b_centre * real(0.5)) * call(kSqrt, real(4) * a_share * b_share);
      add_field(of_column(Op::kStd, value),
                unless_empty(a_spread, b_spread, root_of_squares(within, between)));
    }
    return state;
  }

  void merge_moments() {
    merged_.op = Op::kCustom;
    merged_.state = moments_of(fold_.map);
    const auto [count, centre, spread] = fields(kField, kItself);
    Expr result =
        fold_.op == Op::kCenter ? centre : corrected(count, spread) * corrected(count, spread);
    if (fold_.op == Op::kStd) {
      const Expr value = fold_.map * real(rescaling(), fold_.acc_dtype);
      const Expr raised = columns_.add({.op = Op::kCustom,
                                        .finish = whole(0),
                                        .state = moments_of(value),
                                        .own = columns_.rest});
      const Expr precise = corrected(count, fields(kField, raised.stage)[2]) / real(rescaling());
      const Expr is_small = test(kLess, call(kAbs, centre) + spread, real(tiny()));
      result = with_eps(choice(is_small, precise, corrected(count, spread)));
    }
    give(cast(choice(test(kEqual, count, real(0)), real(NAN), result), fold_.result_type));
  }

  Expr eps() const { return fold_.eps ? cast(*fold_.eps, DType::kF64) : real(0); }

  Expr corrected(const Expr& count, const Expr& spread) const {
    if (fold_.correction == 0) return spread;
    return spread * call(kSqrt, count / call(kMax, count - real(fold_.correction), real(0)));
  }

  Expr with_eps(const Expr& spread) const {
    if (!fold_.eps) return spread;
    const Expr is_plain =
        call(kAnd, test(kGreaterEqual, eps(), real(0)), test(kEqual, spread, spread));
    return choice(is_plain, root_of_squares(spread, call(kSqrt, eps())),
                  call(kSqrt, spread * spread + eps()));
  }

  const Stage fold_;
  const Columns& columns_;
  Stage merged_;
};

}  // namespace
}  // namespace terms

Stage merge_columns(Stage fold, const Columns& columns) {
  return terms::ColumnMerger(std::move(fold), columns).run();
}

}  // namespace foldsmith
