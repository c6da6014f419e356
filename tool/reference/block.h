#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <span>

#include "tool/reference/range.h"

namespace foldsmith {

/// The ranges of one quantity at consecutive positions.
struct Block {  // NOLINT(*-member-init): whoever sets `size` fills the arrays.
  /// Long enough to hide the cost of walking an expression, short enough for the L1 cache.
  static constexpr size_t kMaxSize = 256;

  size_t size = 0;
  bool is_single = true;  ///< Each range is the one value in `low`; the other arrays are unset.
  std::array<Number, kMaxSize> low;
  std::array<Number, kMaxSize> high;
  std::array<bool, kMaxSize> or_nan;

  std::span<const Number> lows() const { return {low.data(), size}; }
  std::span<const Number> highs() const { return {is_single ? low.data() : high.data(), size}; }
  Range operator[](size_t i) const {
    return is_single ? Range::only(low[i]) : Range{low[i], high[i], or_nan[i]};
  }

  /// Makes it a block of single values, for the caller to write.
  std::span<Number> singles() {
    is_single = true;
    return {low.data(), size};
  }
  /// Sets `count` positions. Call singles() first, and then set the positions in their order.
  void set(size_t first, size_t count, const Range& range);
};

/// What an operation may give at each position: the same as for one Range at a time, but faster.
/// The result must not be an operand.
void apply(const TypedOperation& operation, std::span<const Block> operands, Block& result);

/// Fills a block, whose size is set, with a kAt or a leaf other than a literal.
using LeafBlock = std::function<void(const Expr& leaf, Block& block)>;

/// Fills a block, whose size is set, with what `expr` may give.
void evaluate(const Expr& expr, const LeafBlock& leaves, Block& result);

}  // namespace foldsmith
