#include "tool/reference/block.h"

#include <algorithm>
#include <map>
#include <optional>

#include "tool/reference/whole.h"

namespace foldsmith {
namespace {

using enum ExprKind;
using OperandBlocks = std::span<const Block>;

/// Which positions of a result are still to be worked out one at a time.
using Doubts = std::array<bool, Block::kMaxSize>;

bool is_one_value(const Block& block, size_t i) {
  return block.is_single || (block.low[i] == block.high[i] && !block.or_nan[i]);
}

void begin_ranges(Block& block) {
  block.is_single = false;
  std::fill_n(block.or_nan.begin(), block.size, false);
}

/// Whether the operation keeps one direction along each float operand, on either side of zero.
bool is_monotone(const TypedOperation& operation) {
  return is_float(operation.operand_type) && operation.kind != kEqual &&
         operation.kind != kNotEqual && operation.kind != kSelect;
}

/// Whether it may turn or jump as this operand passes through zero.
bool turns_at_zero(const TypedOperation& operation, size_t operand) {
  const ExprKind kind = operation.kind;
  return kind == kAbs || kind == kIlogb || kind == kRsqrt || kind == kIsInf || kind == kIsFinite ||
         (kind == kDivide && operand == 1) || (kind == kCast && operation.type == DType::kBool);
}

/// Makes each range hold `values` too, by an order in which NaNs lie past the infinities.
void stretch(DType type, std::span<const Number> values, Block& block) {
  const uint64_t flipped_if_negative = is_float(type) ? INT64_MAX : 0;
  const uint64_t offset = is_unsigned(type) ? uint64_t{1} << 63 : 0;
  const auto rank = [=](Number x) {
    return static_cast<int64_t>(x.bits ^ offset ^ ((x.integer() >> 63) & flipped_if_negative));
  };
  for (size_t i = 0; i < values.size(); ++i) {
    block.low[i] = rank(values[i]) < rank(block.low[i]) ? values[i] : block.low[i];
    block.high[i] = rank(values[i]) > rank(block.high[i]) ? values[i] : block.high[i];
  }
}

/// Applies an exact operation at each combination of the operands' ends.
void apply_at_corners(const TypedOperation& operation, OperandBlocks in, Block& out) {
  std::array<Number, Block::kMaxSize> values;  // NOLINT(*-member-init): apply() writes them.
  for (unsigned corner = 0; corner < 1U << in.size(); ++corner) {
    std::array<const Number*, 3> ends{};
    bool is_new = true;
    for (size_t i = 0; i < in.size(); ++i) {
      const bool is_high = (corner >> i & 1) != 0;
      is_new = is_new && !(is_high && in[i].is_single);
      ends[i] = is_high ? in[i].high.data() : in[i].low.data();
    }
    if (corner == 0) {
      apply(operation, ends, {out.low.data(), out.size});
      std::copy_n(out.low.begin(), out.size, out.high.begin());
    } else if (is_new) {
      apply(operation, ends, {values.data(), out.size});
      stretch(operation.type, {values.data(), out.size}, out);
    }
  }
}

/// Marks where the corners may not tell the whole range.
void doubt_corners(const TypedOperation& operation, OperandBlocks in, const Block& out,
                   Doubts& doubts) {
  const ExprKind kind = operation.kind;
  const bool multiplies = kind == kMultiply || kind == kDivide || kind == kFma;
  const bool monotone = is_monotone(operation);
  for (size_t operand = 0; operand < in.size(); ++operand) {
    const Block& x = in[operand];
    const bool turns = turns_at_zero(operation, operand);
    for (size_t i = 0; i < out.size && !x.is_single; ++i) {
      if (is_one_value(x, i)) continue;
      const double low = out.low[i].real();
      const double high = out.high[i].real();
      if (!monotone || x.or_nan[i]) {
        doubts[i] = true;
      } else if (is_float(operation.type) && std::isunordered(low, high)) {
        // A NaN operand gives NaN throughout. Any other NaN may stand beside numbers.
        doubts[i] =
            doubts[i] || out.low[i] != out.high[i] ||
            std::ranges::none_of(in, [=](const Block& y) { return std::isnan(y.low[i].real()); });
      } else if ((x.low[i].integer() ^ x.high[i].integer()) < 0) {
        // An infinity times the zero within the range is NaN.
        doubts[i] = doubts[i] || turns || (multiplies && (std::isinf(low) || std::isinf(high)));
      }
    }
  }
}

/// For a function of one operand, with allowed_ulps(), that never falls.
void apply_rising(const TypedOperation& operation, const Block& x, Block& out, Doubts& doubts) {
  for (size_t i = 0; i < out.size; ++i) {
    const Range range = x[i];
    const Range least = approximately(operation, range.low.real());
    const Range most = range.is_single() ? least : approximately(operation, range.high.real());
    out.low[i] = least.low;
    out.high[i] = most.high;
    doubts[i] = (range.low.real() == 0 && range.high.real() == 0) || range.or_nan ||
                (!range.is_single() && std::isnan(least.low.real()));
  }
}

void select(OperandBlocks in, Block& out, Doubts& doubts) {
  for (size_t i = 0; i < out.size; ++i) {
    const Range chosen = in[in[0].low[i].bits != 0 ? 1 : 2][i];
    out.low[i] = chosen.low;
    out.high[i] = chosen.high;
    out.or_nan[i] = chosen.or_nan;
    doubts[i] = !is_one_value(in[0], i);
  }
}

/// Rows of one value give the same operands again and again, so the last answer is kept.
void settle(const TypedOperation& operation, OperandBlocks in, const Doubts& doubts, Block& out) {
  std::optional<std::array<Range, 3>> known;
  Range answer{};
  for (size_t i = 0; i < out.size; ++i) {
    if (!doubts[i]) continue;
    std::array<Range, 3> operands{};
    for (size_t operand = 0; operand < in.size(); ++operand) operands[operand] = in[operand][i];
    if (known != operands) answer = apply_to_ranges(operation, known.emplace(operands));
    out.set(i, 1, answer);
  }
}

void evaluate_without_rounding(const Expr& exact, const LeafBlock& leaves, Block& result) {
  std::map<const Expr*, Block> parts;
  result.singles();
  for (size_t i = 0; i < result.size; ++i) {
    result.set(i, 1, evaluate_exactly(exact, [&](const Expr& part) {
                 const auto [known, is_new] = parts.try_emplace(&part);
                 known->second.size = result.size;
                 if (is_new) evaluate(part, leaves, known->second);
                 return known->second[i];
               }));
  }
}

}  // namespace

void Block::set(size_t first, size_t count, const Range& range) {
  if (is_single && !range.is_single()) {
    begin_ranges(*this);
    std::copy_n(low.begin(), first, high.begin());
  }
  std::fill_n(&low[first], count, range.low);
  if (is_single) return;
  std::fill_n(&high[first], count, range.high);
  std::fill_n(&or_nan[first], count, range.or_nan);
}

void apply(const TypedOperation& operation, OperandBlocks operands, Block& result) {
  result.size = operands.front().size;
  const ExprKind kind = operation.kind;
  const bool is_exact = allowed_ulps(kind) == 0;
  if (is_exact && std::ranges::all_of(operands, &Block::is_single)) {
    std::array<const Number*, 3> values{};
    std::ranges::transform(operands, values.begin(), [](const Block& x) { return x.low.data(); });
    return apply(operation, values, result.singles());
  }
  begin_ranges(result);
  Doubts doubts{};
  if (kind == kSelect) {
    select(operands, result, doubts);
  } else if (is_exact && kind != kRandom) {
    apply_at_corners(operation, operands, result);
    doubt_corners(operation, operands, result, doubts);
  } else if (kind == kPow || kind == kSin || kind == kCos || kind == kHypot || kind == kSilu ||
             kind == kGelu || kind == kRandom) {
    doubts.fill(true);
  } else {
    apply_rising(operation, operands.front(), result, doubts);
  }
  settle(operation, operands, doubts, result);
}

void evaluate(const Expr& expr, const LeafBlock& leaves, Block& result) {
  if (expr.kind == kLiteral) {
    std::ranges::fill(result.singles(), literal_value(expr));
    return;
  }
  if (expr.operands.empty() || is_lookup(expr)) return leaves(expr, result);
  if (expr.kind == kExact) return evaluate_without_rounding(expr, leaves, result);
  const TypedOperation operation = operation_of(expr);
  if (expr.kind == kCast && keeps_every_value(expr.type, operation.operand_type)) {
    return evaluate(expr.operands.front(), leaves, result);
  }
  std::array<Block, 3> operands;
  for (size_t i = 0; i < expr.operands.size(); ++i) {
    operands[i].size = result.size;
    evaluate(expr.operands[i], leaves, operands[i]);
  }
  apply(operation, std::span(operands).first(expr.operands.size()), result);
}

}  // namespace foldsmith
