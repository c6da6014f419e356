#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "tool/ir/table.h"

// The ops of a spec, and the reducers of templates/reducers.h that they come to.

namespace foldsmith {

enum class Reducer : uint8_t {
  kSum,
  kMean,
  kPortableMean,
  kProduct,
  kMin,
  kMax,
  kArgMin,
  kArgMax,
  kMoments,
  kScaledMoments,
  kPortableMoments,
  kScaledPortableMoments,
  kNorm,
  kPortableSquares,
  kTriedMean,
  kTriedNorm,
  kTriedMoments,
  kTriedKeptMoments,
  kLogSumExp,
  kBitAnd,
  kBitOr,
  kBitXor,
  kLeaders,
  kCustom,
};

struct ReducerInfo {
  Reducer reducer;
  /// A pattern of {type}, {index} (the index's type) and {ranks}.
  std::string_view device_type;
  int values = 1;          ///< Of the accumulator's type, in its state.
  bool has_index = false;  ///< Its state also holds a logical index.
  bool rounds = false;     ///< On floats, the order of combining can change the result.
  int cost = 1;            ///< Roughly the instructions an element takes.
  bool calls_exp = false;
  // Its state ends in these, which are 0 on ordinary data; see templates/rare.h.
  int scaled_values = 0;   ///< Of the accumulator's type.
  bool has_scale = false;  ///< One word.
  bool rescales = false;   ///< Merges cost much more unless those are 0.
  bool adds = false;       ///< With those 0, a merge is one addition.
  bool is_tried = false;   ///< It may have to fold a row again; see templates/trials.h.
};

inline constexpr auto kReducers = std::to_array<ReducerInfo>({
    {.reducer = Reducer::kSum, .device_type = "Sum<{type}>", .rounds = true, .adds = true},
    {.reducer = Reducer::kMean,
     .device_type = "Mean<{type}>",
     .rounds = true,
     .scaled_values = 1,
     .adds = true},
    {.reducer = Reducer::kPortableMean,
     .device_type = "PortableMean<{type}>",
     .rounds = true,
     .scaled_values = 1,
     .rescales = true,
     .adds = true},
    {.reducer = Reducer::kProduct, .device_type = "Product<{type}>", .rounds = true},
    {.reducer = Reducer::kMin, .device_type = "Extremum<{type}, false>"},
    {.reducer = Reducer::kMax, .device_type = "Extremum<{type}, true>"},
    {.reducer = Reducer::kArgMin,
     .device_type = "ArgExtremum<{type}, {index}, false>",
     .has_index = true,
     .cost = 4},
    {.reducer = Reducer::kArgMax,
     .device_type = "ArgExtremum<{type}, {index}, true>",
     .has_index = true,
     .cost = 4},
    {.reducer = Reducer::kMoments,
     .device_type = "Moments<{type}>",
     .values = 3,
     .rounds = true,
     .cost = 3},
    {.reducer = Reducer::kScaledMoments,
     .device_type = "ScaledMoments<{type}>",
     .values = 3,
     .rounds = true,
     .cost = 3,
     .has_scale = true,
     .rescales = true},
    {.reducer = Reducer::kPortableMoments,
     .device_type = "PortableMoments<{type}>",
     .values = 3,
     .rounds = true,
     .cost = 3},
    {.reducer = Reducer::kScaledPortableMoments,
     .device_type = "ScaledPortableMoments<{type}>",
     .values = 3,
     .rounds = true,
     .cost = 3,
     .scaled_values = 2,
     .has_scale = true,
     .rescales = true},
    {.reducer = Reducer::kNorm,
     .device_type = "Norm<{type}>",
     .rounds = true,
     .cost = 2,
     .has_scale = true,
     .rescales = true,
     .adds = true},
    {.reducer = Reducer::kPortableSquares,
     .device_type = "PortableSquares<{type}>",
     .rounds = true,
     .cost = 2,
     .scaled_values = 1,
     .rescales = true,
     .adds = true},
    {.reducer = Reducer::kTriedMean,
     .device_type = "TriedMean<{type}>",
     .rounds = true,
     .is_tried = true},
    {.reducer = Reducer::kTriedNorm,
     .device_type = "TriedNorm<{type}>",
     .rounds = true,
     .cost = 2,
     .is_tried = true},
    {.reducer = Reducer::kTriedMoments,
     .device_type = "TriedMoments<{type}, false>",
     .values = 2,
     .rounds = true,
     .cost = 2,
     .is_tried = true},
    {.reducer = Reducer::kTriedKeptMoments,
     .device_type = "TriedMoments<{type}, true>",
     .values = 3,
     .rounds = true,
     .cost = 3,
     .is_tried = true},
    {.reducer = Reducer::kLogSumExp,
     .device_type = "LogSumExp<{type}>",
     .values = 2,
     .rounds = true,
     .cost = 5,
     .calls_exp = true},
    {.reducer = Reducer::kBitAnd, .device_type = "Bitwise<{type}, BitOp::kAnd>"},
    {.reducer = Reducer::kBitOr, .device_type = "Bitwise<{type}, BitOp::kOr>"},
    {.reducer = Reducer::kBitXor, .device_type = "Bitwise<{type}, BitOp::kXor>"},
    {.reducer = Reducer::kLeaders, .device_type = "Leaders<{type}, {ranks}>", .cost = 8},
    {.reducer = Reducer::kCustom},  // Its output's `state` defines it.
});
static_assert(is_indexed_by(kReducers, &ReducerInfo::reducer));

constexpr const ReducerInfo& info_of(Reducer reducer) {
  return kReducers[static_cast<size_t>(reducer)];
}

enum class Op : uint8_t {
  kSum,
  kProd,
  kMin,
  kMax,
  kAbsMax,
  kArgMin,
  kArgMax,
  kMean,
  kCenter,
  kVar,
  kStd,
  kNorm1,
  kNorm2,
  kRms,
  kLogSumExp,
  kAny,
  kAll,
  kCountNonzero,
  kBitAnd,
  kBitOr,
  kBitXor,
  kTopK,
  kArgTopK,
  kInTop,
  kCustom,
};

/// What an op gives, which decides its types.
enum class Yield : uint8_t {
  kTotal,      ///< Integers give a 64-bit integer.
  kReal,       ///< Integers give a float.
  kElement,    ///< One of the elements.
  kMagnitude,  ///< The magnitude of one, so unsigned for integers.
  kIndex,      ///< The place of one.
  kTruth,      ///< A bool, from each element's truth.
  kCount,      ///< An i64, from each element's truth.
  kBits,       ///< Integers or bools give the same.
  kMember,     ///< A bool for each element.
  kState,      ///< Whatever its fields are.
};

/// What the reducer is given for each value of the map.
enum class Term : uint8_t { kValue, kMagnitude, kSquare };

/// Another op over the same elements, which a derivative reads by `name`.
struct Statistic {
  std::string_view name;
  Op op;
  std::string_view map;
};

/// How an op's result changes with one element. Ties and kinks follow PyTorch.
struct OpDerivative {
  /// An expression of the element `x`, the result `acc`, `count`, `correction` and the statistics.
  /// Empty if there is none.
  std::string_view formula;
  std::array<Statistic, 2> statistics;
  bool is_flat_at_zero = false;  ///< It is 0 where the result is, unless there is an `eps`.
  bool adds_up_to_one = false;   ///< Over a row, which its formula does not show.
};

struct OpInfo {
  Op op;
  std::string_view name;
  Yield yield;
  Reducer reducer;
  Term term = Term::kValue;
  /// Device code for the result: a pattern of {state}, {reducer}, {type}, {count}, {correction},
  /// {eps}, {largest}, {result} (its type) and {length}, which unlike {count} includes the elements
  /// that a mask leaves out.
  std::string_view result = "{state}.value";
  std::string_view inverse;  ///< The same for 1 / result in f32, where that has a quicker way.
  int charged_bytes = 8;     ///< What it counts for against the limit on a kernel's state.
  bool takes_correction = false;
  bool takes_eps = false;
  bool ranks = false;  ///< It gives k results, of which `reducer` would give the first.
  std::string_view why_not_portable;  ///< Empty if it can be.
  std::array<std::string_view, 2> aliases;
  OpDerivative derivative;
};

// `amax` is NumPy's and PyTorch's name for max. A mean keeps a sum of its own even beside a var,
// since merging means, as `center` does, turns an infinity into NaN.
inline constexpr auto kOps = std::to_array<OpInfo>({
    {.op = Op::kSum,
     .name = "sum",
     .yield = Yield::kTotal,
     .reducer = Reducer::kSum,
     .result = "{reducer}::sum({state})",
     .derivative = {"1"}},
    {.op = Op::kProd,
     .name = "prod",
     .yield = Yield::kTotal,
     .reducer = Reducer::kProduct,
     .aliases = {"product"},
     .derivative = {"zeros == 0 ? acc / x : zeros == 1 && x == 0 ? rest : 0",
                    {{{"zeros", Op::kSum, "x == 0"}, {"rest", Op::kProd, "x == 0 ? 1 : x"}}}}},
    {.op = Op::kMin,
     .name = "min",
     .yield = Yield::kElement,
     .reducer = Reducer::kMin,
     .aliases = {"amin", "minimum"},
     .derivative = {"x > acc ? 0 : (x == acc) / ties", {{{"ties", Op::kSum, "x == acc"}}}}},
    {.op = Op::kMax,
     .name = "max",
     .yield = Yield::kElement,
     .reducer = Reducer::kMax,
     .aliases = {"amax", "maximum"},
     .derivative = {"x < acc ? 0 : (x == acc) / ties", {{{"ties", Op::kSum, "x == acc"}}}}},
    {.op = Op::kAbsMax,
     .name = "absmax",
     .yield = Yield::kMagnitude,
     .reducer = Reducer::kMax,
     .term = Term::kMagnitude,
     .derivative = {"abs(x) < acc ? 0 : sign(x) * (abs(x) == acc) / ties",
                    {{{"ties", Op::kSum, "abs(x) == acc"}}}}},
    {.op = Op::kArgMin,
     .name = "argmin",
     .yield = Yield::kIndex,
     .reducer = Reducer::kArgMin,
     .result = "{state}.index",
     .charged_bytes = 16},
    {.op = Op::kArgMax,
     .name = "argmax",
     .yield = Yield::kIndex,
     .reducer = Reducer::kArgMax,
     .result = "{state}.index",
     .charged_bytes = 16},
    {.op = Op::kMean,
     .name = "mean",
     .yield = Yield::kReal,
     .reducer = Reducer::kSum,
     .result = "{reducer}::mean({state}, {count})",
     .aliases = {"avg", "average"},
     .derivative = {"1 / count"}},
    {.op = Op::kCenter,
     .name = "center",
     .yield = Yield::kReal,
     .reducer = Reducer::kMoments,
     .result = "{reducer}::center({state}, {count})",
     .charged_bytes = 24,
     .aliases = {"centre"},
     .derivative = {"1 / count"}},
    {.op = Op::kVar,
     .name = "var",
     .yield = Yield::kReal,
     .reducer = Reducer::kMoments,
     .result = "{reducer}::variance({state}, {count}, {correction})",
     .charged_bytes = 24,
     .takes_correction = true,
     .aliases = {"variance"},
     .derivative = {"2 * (x - center) / max(count - correction, 0)",
                    {{{"center", Op::kCenter, "x"}}}}},
    {.op = Op::kStd,
     .name = "std",
     .yield = Yield::kReal,
     .reducer = Reducer::kMoments,
     .result = "{reducer}::deviation({state}, {count}, {correction}, {eps})",
     .inverse = "{reducer}::deviation<true>({state}, {count}, {correction}, {eps})",
     .charged_bytes = 24,
     .takes_correction = true,
     .takes_eps = true,
     .aliases = {"stddev"},
     .derivative = {.formula = "(x - center) / acc / max(count - correction, 0)",
                    .statistics = {{{"center", Op::kCenter, "x"}}},
                    .is_flat_at_zero = true}},
    {.op = Op::kNorm1,
     .name = "norm1",
     .yield = Yield::kTotal,
     .reducer = Reducer::kSum,
     .term = Term::kMagnitude,
     .result = "{reducer}::sum({state})",
     .aliases = {"l1"},
     .derivative = {"sign(x)"}},
    {.op = Op::kNorm2,
     .name = "norm2",
     .yield = Yield::kReal,
     .reducer = Reducer::kSum,
     .term = Term::kSquare,
     .result = "{reducer}::root({state}, {length})",
     .aliases = {"l2"},
     .derivative = {.formula = "x / acc", .is_flat_at_zero = true}},
    {.op = Op::kRms,
     .name = "rms",
     .yield = Yield::kReal,
     .reducer = Reducer::kSum,
     .term = Term::kSquare,
     .result = "{reducer}::root_mean({state}, {count}, {eps})",
     .inverse = "{reducer}::root_mean<true>({state}, {count}, {eps})",
     .takes_eps = true,
     .derivative = {.formula = "x / acc / count", .is_flat_at_zero = true}},
    {.op = Op::kLogSumExp,
     .name = "logsumexp",
     .yield = Yield::kReal,
     .reducer = Reducer::kLogSumExp,
     .result = "{reducer}::result({state})",
     .charged_bytes = 16,
     .why_not_portable =
         "exp and log are not correctly rounded, so their last bits differ between targets",
     .derivative = {.formula = "exp(x - acc)", .adds_up_to_one = true}},
    {.op = Op::kAny, .name = "any", .yield = Yield::kTruth, .reducer = Reducer::kBitOr},
    {.op = Op::kAll, .name = "all", .yield = Yield::kTruth, .reducer = Reducer::kBitAnd},
    {.op = Op::kCountNonzero,
     .name = "count_nonzero",
     .yield = Yield::kCount,
     .reducer = Reducer::kSum},
    {.op = Op::kBitAnd,
     .name = "bit_and",
     .yield = Yield::kBits,
     .reducer = Reducer::kBitAnd,
     .aliases = {"bitwise_and"}},
    {.op = Op::kBitOr,
     .name = "bit_or",
     .yield = Yield::kBits,
     .reducer = Reducer::kBitOr,
     .aliases = {"bitwise_or"}},
    {.op = Op::kBitXor,
     .name = "bit_xor",
     .yield = Yield::kBits,
     .reducer = Reducer::kBitXor,
     .aliases = {"bitwise_xor"}},
    {.op = Op::kTopK,
     .name = "topk",
     .yield = Yield::kElement,
     .reducer = Reducer::kMax,
     .result = "{reducer}::total<{largest}, {result}>({state})",
     .ranks = true,
     .aliases = {"top_k"},
     .derivative = {"1"}},
    {.op = Op::kArgTopK,
     .name = "argtopk",
     .yield = Yield::kIndex,
     .reducer = Reducer::kArgMax,
     .ranks = true,
     .aliases = {"arg_top_k"}},
    {.op = Op::kInTop,
     .name = "in_top",
     .yield = Yield::kMember,
     .reducer = Reducer::kCustom,
     .result = "",
     .charged_bytes = 16},
    {.op = Op::kCustom,
     .name = "custom",
     .yield = Yield::kState,
     .reducer = Reducer::kCustom,
     .result = "",
     .charged_bytes = 0,
     .why_not_portable =
         "the order in which its states are combined depends on the target and the shape"},
});
static_assert(is_indexed_by(kOps, &OpInfo::op));

constexpr const OpInfo& info_of(Op op) { return kOps[static_cast<size_t>(op)]; }
constexpr std::string_view name_of(Op op) { return info_of(op).name; }
constexpr bool yields(Op op, Yield yield) { return info_of(op).yield == yield; }

constexpr bool is_built_in_op(Op op) { return !yields(op, Yield::kState); }
constexpr bool is_arg_op(Op op) { return yields(op, Yield::kIndex); }
constexpr bool is_top_k(Op op) { return info_of(op).ranks; }
/// Whether it takes a row's elements in the order of a `by`.
constexpr bool has_order(Op op) { return is_top_k(op) || op == Op::kInTop; }
constexpr bool is_bit_op(Op op) { return yields(op, Yield::kBits); }
constexpr bool totals(Op op) { return yields(op, Yield::kTotal); }
constexpr bool needs_float(Op op) { return yields(op, Yield::kReal); }
constexpr bool tests_truth(Op op) { return yields(op, Yield::kTruth) || yields(op, Yield::kCount); }

/// The result is one of the elements, or its place, so there must be one.
constexpr bool selects(Op op) {
  return yields(op, Yield::kElement) || yields(op, Yield::kMagnitude) || is_arg_op(op);
}

}  // namespace foldsmith
