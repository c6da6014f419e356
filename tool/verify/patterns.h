#pragma once

#include <compare>
#include <cstdint>
#include <string_view>
#include <vector>

#include "tool/ir/kernel.h"

namespace foldsmith::verify {

/// A kind of test data. Each is made to expose a kind of fault.
enum class Pattern : uint8_t {
  kUniform,   ///< Floats in (-2, 2) and integers of full width: sums that depend on their order.
  kPositive,  ///< Inside the domain of log and sqrt.
  kBalanced,  ///< Small whole numbers, never 0, whose sum is exact and small: each one shows.
  kSpikes,    ///< Zeros, and a few large values, some equal, at the ends of a row and within it.
  kHoles,     ///< Set bits, and a few other values: for all, bit_and and an unsigned min.
  kSigns,     ///< 1 and -1, and a few other factors: products that stay in range.
  kOffset,    ///< Rows far below or above 0: an unstable variance, a maximum that starts from 0.
  kAwkward,   ///< Uniform, and a few NaNs, infinities, zeros, denormals and extremes.
  kConstant,  ///< Each row is one awkward value throughout.
  kLevel,     ///< Each row is one value of any size throughout: a variance of exactly 0.
  kScaled,    ///< Uniform, times powers of two from the type's whole range: squares that overflow.
  kPeaks,   ///< Uniform, and a few large values: a misplaced result shows, and so does a lost tail.
  kVoids,   ///< Few, half or all of a row are -inf or NaN; the rest are often equal, to count them.
  kSpread,  ///< Few values are equal, and a row may rise or fall throughout: a wrong order shows.
  kThresholds,  ///< Peaks, and values at which the spec's comparisons turn.
  kScalars,     ///< The same, with scalars that are negative, tiny, huge or at a threshold.
  kMixed,       ///< The rows take turns with the others, for shapes too large to run on each.
};

/// A pattern, and which of its draws. What one row cannot hold at once is spread over draws: the
/// first row of offset data lies below 0 in one and above it in the next.
struct Data {
  Pattern pattern = Pattern::kUniform;
  int draw = 0;

  auto operator<=>(const Data&) const = default;
};

/// In this draw, the values that stand out from a row are all near its end.
inline constexpr int kLateDraw = 1;

/// Pattern::kThresholds has so many kinds of row, and goes through them for each threshold in turn.
inline constexpr int kKindsOfThresholdRow = 6;
/// So it needs about this many rows, in all its draws together.
inline constexpr int kThresholdRows = 12 * kKindsOfThresholdRow;

std::string_view name_of(Pattern pattern);

/// Whether its rows are plain but for a few values.
bool has_rare_values(Pattern pattern);

/// The patterns that suit a kernel, the most telling first.
std::vector<Pattern> patterns_for(const Kernel& kernel);

/// Each draw of each of those, the earlier draws first.
std::vector<Data> all_data_for(const Kernel& kernel);

}  // namespace foldsmith::verify
