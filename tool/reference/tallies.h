#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <span>

#include "tool/reference/range.h"

// What the error bounds need to know of a row's floats. Each tally takes them a few at a time, or
// all at once, and can give its bound at any point. docs/verification.md derives the bounds.

namespace foldsmith {

/// The kernels' promise: on its way into a result, a value goes through no more merges than this.
inline constexpr size_t kMaxMergeDepth = 160;

namespace tally {

using Values = std::span<const Number>;
using Wide = long double;

struct Specials {
  bool nan = false;
  bool plus_infinity = false;
  bool minus_infinity = false;

  /// Returns whether these are all finite.
  bool add(Values values);
  bool infinity() const { return plus_infinity || minus_infinity; }
};

/// A sum that keeps what its roundings lose, so that any number of terms may be added one by one.
class Total {
 public:
  void add(Wide term);
  Wide value() const { return sum_ + lost_; }

 private:
  Wide sum_ = 0;
  Wide lost_ = 0;
};

class Sum {
 public:
  void add(DType type, Values values);
  Range bound(DType type) const;
  /// Divided by any of `count`, which are i64.
  Range mean(DType type, const Range& count) const;

 private:
  friend class Moments;
  static constexpr double kScale = 0x1p16;

  bool is_exact(DType type) const;

  Specials specials_;
  // These are of the finite values.
  size_t count_ = 0;
  Total sum_;
  Total magnitudes_;
  uint64_t used_bits_ = uint64_t{1} << 51;  ///< Of the magnitudes times kScale,
  bool has_fractions_ = false;              ///< and whether any of those is not whole.
};

/// Of magnitudes. Any order may multiply all the large factors first, or all the small ones.
class Product {
 public:
  void add(DType type, Values magnitudes);
  Range bound(DType type) const;

 private:
  Specials specials_;
  Wide large_ = 1;
  Wide small_ = 1;
  size_t roundings_ = 0;
  bool has_zero_ = false;
};

/// A quantity that is not negative, free of the accumulator's limits on its exponent.
struct Estimate {
  Wide least;
  Wide most;

  Estimate root() const { return {std::sqrt(least), std::sqrt(most)}; }
  /// After a further relative error, and a rounding that may be to a denormal or to infinity.
  Range rounded(DType type, Wide slack) const;
};

class Squares {
 public:
  void add(DType type, Values magnitudes);
  Range norm(DType type) const;
  Range root_mean(DType type, double eps) const;

 private:
  Estimate estimate(DType type) const;

  Specials specials_;
  size_t count_ = 0;
  Total squares_;
  bool are_small_and_whole_ = true;
};

class Exponentials {
 public:
  void add(DType type, Values values);
  Range bound(DType type) const;

 private:
  Specials specials_;
  size_t count_ = 0;
  double max_ = -HUGE_VAL;
  Wide sum_ = 0;  ///< Of exp(x - max_).
};

/// Of terms that each lie between a `low` and a `high`, which may be one and the same array.
class Moments {
 public:
  void add(DType type, Values low, Values high);
  /// The mean that var and std measure from.
  Range center(DType type) const;
  Range variance(DType type, double correction) const { return spread(type, correction, {}); }
  Range deviation(DType type, double correction, double eps) const {
    return spread(type, correction, eps);
  }

 private:
  bool is_nan() const;
  bool may_be_infinite() const { return low_.specials_.infinity() || high().specials_.infinity(); }
  const Sum& high() const { return is_exact_ ? low_ : high_; }
  Estimate squared_deviations(DType type) const;
  Range spread(DType type, double correction, std::optional<double> eps) const;

  Sum low_;
  Sum high_;
  bool is_exact_ = true;
  double least_ = HUGE_VAL;
  double most_ = -HUGE_VAL;
  Total deviations_;  ///< Of the low ends from their mean, squared.
  Wide widths_ = 0;   ///< Squared too.
};

}  // namespace tally
}  // namespace foldsmith
