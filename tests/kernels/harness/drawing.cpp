#include "tests/kernels/harness/drawing.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "tool/compile/code_object.h"
#include "tool/spec/reader.h"
#include "tool/support/error.h"

namespace foldsmith::verify {
namespace {

/// About 2^exponent, and often next to a power of two.
int64_t draw_extent(Random& random, double exponent) {
  if (random.one_in(40)) return 0;
  if (random.one_in(3))
    return std::max<int64_t>((int64_t{1} << static_cast<int>(exponent)) + random.between(-1, 1), 1);
  return std::llround(std::exp2(exponent));
}

}  // namespace

std::vector<int64_t> draw_extents(Random& random, size_t rank, double exponent) {
  std::vector<double> shares(rank);
  for (double& share : shares) share = std::pow(random.real(0.05, 1), 2);
  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  std::vector<int64_t> extents;
  extents.reserve(rank);
  for (const double share : shares)
    extents.push_back(draw_extent(random, exponent * share / total));
  return extents;
}

Op draw_fold_op(Random& random) {
  std::vector<Op> ops;
  for (const OpInfo& info : kOps) {
    if (!has_order(info.op)) ops.push_back(info.op);
  }
  return random.pick(ops);
}

std::string draw_form(Random& random) {
  const auto pick = [&](const std::vector<std::string>& words) { return random.pick(words); };
  const std::string form =
      !random.one_in(4)
          ? pick({"(@ + @)",
                  "(@ - @)",
                  "(@ * @)",
                  "(@ * @)",
                  "(@ / @)",
                  "(-@)",
                  "abs(@)",
                  "min(@, @)",
                  "max(@, @)",
                  "(@ < @ ? @ : @)",
                  "(@ == @ || @ >= @)",
                  "(@ != @ && !(@ > @))",
                  "(@ // @)",
                  "(@ % @)",
                  "(@ & @)",
                  "(@ | ~@)",
                  "(@ ^ @)",
                  "(@ << @)",
                  "(@ >> @)",
                  "sqrt(abs(@))",
                  "rsqrt(@)",
                  "fma(@, @, @)",
                  "clamp(@, @, @)",
                  "isnan(@)",
                  "isfinite(@)",
                  "isinf(@)",
                  "hypot(@, @)",
                  "ldexp(@, i32(@))"})
          : pick({"floor", "ceil",    "trunc", "round", "exp",      "exp2", "expm1", "log",
                  "log2",  "log1p",   "tanh",  "erf",   "sin",      "cos",  "pow",   "sign",
                  "ilogb", "sigmoid", "silu",  "gelu",  "softplus", "f16",  "bf16",  "f32",
                  "f64",   "i8",      "u8",    "i32",   "u32",      "i64",  "u64",   "bool"}) +
                "(@)";
  return form == "pow(@)" ? "pow(@, @)" : form;
}

std::string fill_form(std::string form, const std::function<std::string()>& draw) {
  for (size_t at = form.find('@'); at != std::string::npos; at = form.find('@')) {
    form.replace(at, 1, draw());
  }
  return form;
}

std::string draw_valid_spec(const std::function<std::string()>& draw) {
  for (;;) {
    try {
      std::string text = draw();
      parse_spec(text, "drawn.toml");
      return text;
    } catch (const SourceError&) {
      continue;
    }
  }
}

Knobs draw_knobs(Random& random) {
  if (!random.one_in(4)) return {};
  return {64 << random.below(5), 1 << random.below(5), 1 << random.below(7), random.one_in(2)};
}

Sizes draw_sizes(const Kernel& kernel, Random& random, double most_exponent) {
  double fixed = 1;
  for (const Size& size : kernel.shape)
    fixed *= size.is_named() ? 1 : std::max<double>(size.fixed, 1);
  const size_t named = std::ranges::count(kernel.dims, false, &Dim::is_stride);
  const std::vector<int64_t> extents =
      draw_extents(random, named, std::max(random.real(3, most_exponent) - std::log2(fixed), 1.0));
  std::vector<std::optional<int64_t>> known(kernel.dims.size());
  for (size_t i = 0; i < named; ++i) known[i] = nearest_allowed(kernel.dims[i], extents[i]);
  Dims dims = complete_strides(kernel, known, random.pick(std::array{0, 0, 1, 7}));
  for (size_t i = named; i < dims.size(); ++i) dims[i] *= random.pick(std::array{1, 1, 1, -1, 0});
  return {kernel, dims};
}

bool uses_scratch(const FatBinary& fatbin) {
  return std::ranges::any_of(read_code_object_info(fatbin.targets.front().code_object).entries,
                             [](const EntryInfo& entry) { return entry.scratch_bytes > 0; });
}

}  // namespace foldsmith::verify
