#include "tool/spec/lookalikes.h"

#include <fmt/format.h>

#include <array>
#include <span>

#include "tool/spec/diagnostics.h"

namespace foldsmith::spec {
namespace {

struct Lookalike {
  std::string_view names;  ///< With a space between two.
  std::string_view advice;
};

constexpr auto kOpLookalikes = std::to_array<Lookalike>({
    {"nansum nanprod nanmin nanmax nanmean nanvar nanstd nanargmin nanargmax fmin fmax",
     "to leave NaN out, give the plain op where = \"!isnan(x)\""},
    {"median nanmedian quantile nanquantile percentile", "see the recipes median and quantile"},
    {"topp top_p nucleus", "write in_top, with the probabilities as its 'map'"},
    {"mode sort argsort", "no op sorts a row, but topk gives its ends"},
    {"cumsum cumprod cummin cummax logcumsumexp",
     "write 'scan' in place of 'op', as in scan = \"sum\""},
    {"softmax log_softmax logsoftmax rms_norm rmsnorm layer_norm layernorm",
     "that is a recipe; see `foldsmith init --list`"},
    {"mink maxk bottomk kthvalue", "write topk, with largest = false for the least"},
    {"norm norm3 l3 lp", "norm1 adds up magnitudes, and norm2 is the Euclidean length"},
    {"norm0 l0", "write count_nonzero"},
    {"linf norminf norm_inf maxabs", "write absmax"},
    {"absmin minabs", "write min, with map = \"abs(x)\""},
    {"absmean", "write mean, with map = \"abs(x)\""},
    {"argabsmax", "write argmax, with map = \"abs(x)\""},
    {"asum abssum", "write norm1"},
    {"meansq mean2 mse rmse gmean hmean sem mad", "write mean, with a 'map' and a 'finish'"},
    {"sumsq sqsum sum2 dot", "write sum, with the product in 'map'"},
    {"minmax aminmax", "give the kernel two outputs, a min and a max"},
    {"and or xor", "write all or any for truth values, and bit_and, bit_or or bit_xor for bits"},
    {"map sub sin abs exp bit_not bitnot bit_nor bit_nand logaddexp",
     "an op reduces a row; for a value for every element, write an expression in 'each'"},
});

constexpr auto kFunctionLookalikes = std::to_array<Lookalike>({
    {"log10", "write log(x) / log(10)"},
    {"exp10", "write pow(10, x)"},
    {"ln", "write log"},
    {"logb ilog ilog2", "write ilogb"},
    {"pow2", "write x * x for a square, or exp2(x) for a power of 2"},
    {"xlogy", "write x == 0 ? 0 : x * log(y)"},
    {"expit", "write sigmoid"},
    {"sgn", "write sign"},
    {"rint nint nearbyint", "write round"},
    {"lround", "round differs from it in that halves round to even"},
    {"inv rcp reciprocal", "write 1 / x"},
    {"mad", "write fma"},
    {"mix lerp", "write a + t * (b - a)"},
    {"isposinf isneginf", "write x == inf or x == -inf"},
    {"count index", "it is a value, so write it without brackets"},
    {"sinpi cospi sind cosd", "sin and cos take radians"},
    {"cot", "write cos(x) / sin(x)"},
    {"tan", "write sin(x) / cos(x)"},
    {"sinh", "write (expm1(x) - expm1(-x)) / 2"},
    {"cosh", "write (exp(x) + exp(-x)) / 2"},
    {"erfc", "write 1 - erf(x)"},
    {"relu", "write max(x, 0)"},
    {"relu6 hardtanh clip", "write clamp(x, low, high)"},
    {"prelu rrelu leaky_relu", "write x > 0 ? x : slope * x"},
    {"swish", "write silu"},
    {"glu geglu reglu swiglu", "multiply two inputs, as in silu(gate) * up"},
    {"elu celu", "write x > 0 ? x : expm1(x)"},
    {"logsigmoid", "write -softplus(-x)"},
    {"fmin fmax fminf fmaxf", "min and max differ from it only in that NaN propagates"},
    {"fmod mod", "'%' takes integers; for floats, write x - trunc(x / y) * y"},
    {"sum mean", "a reduction is the 'op' of an output, which others can read by its name"},
    {"sqr square", "write x * x"},
    {"asin acos atan atan2 asinh acosh atanh sinc cbrt erfcx erfinv frexp selu mish logit isin "
     "angle i0 fms",
     "docs/expressions.md lists the functions that there are"},
});

constexpr auto kDTypeLookalikes = std::to_array<Lookalike>({
    {"f8 fp8 float8 bf8 e4m3 f8e4m3", "say which fp8: f8e4m3fn, f8e5m2, f8e4m3fnuz or f8e5m2fnuz"},
    {"f8e3m4 f8e4m3b11fnuz",
     "the only fp8 types are f8e4m3fn, f8e5m2, f8e4m3fnuz, f8e5m2fnuz and f8e8m0"},
    {"f4 fp4 float4 e2m1 mxfp4", "the float of 4 bits is f4e2m1"},
    {"s8 s16 s32 s64", "the signed types are i8, i16, i32 and i64"},
    {"i1 u1 i2 u2 f2 i128 u128 int128 uint128 f128 float128 tf32 "
     "c64 f6 fp6 i24",
     "the number counts bits, and there are i4 to i64, u4 to u64, f16, bf16, f32 and f64"},
    {"uint ulong ushort", "the unsigned types are u8, u16, u32 and u64"},
    {"cfloat cdouble chalf complex64 complex128", "there are no complex types"},
});

std::optional<std::string> look_up(std::span<const Lookalike> table, std::string_view name) {
  const std::string word = fmt::format(" {} ", lower_case(name));
  for (const auto& [names, advice] : table) {
    if (fmt::format(" {} ", names).find(word) != std::string::npos)
      return fmt::format("; {}", advice);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> advise_on_op(std::string_view name) {
  return look_up(kOpLookalikes, name);
}

std::optional<std::string> advise_on_function(std::string_view name) {
  const std::optional<std::string> advice = look_up(kFunctionLookalikes, name);
  return advice ? advice : advise_on_dtype(name);  // A type's name is a cast.
}

std::optional<std::string> advise_on_dtype(std::string_view name) {
  return look_up(kDTypeLookalikes, name);
}

}  // namespace foldsmith::spec
