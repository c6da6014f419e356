// Cases that others' softmax, norm and quantisation kernels got wrong. Arrays are given as they lie
// in memory, and nothing here rests on the host reference.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "tests/kernels/harness/harness.h"

namespace foldsmith::verify {
namespace {

using Values = std::vector<double>;
using Arrays = std::vector<Values>;

constexpr double kInf = HUGE_VAL;

/// A built kernel on one device.
struct Subject {
  const Library& library;
  const Kernel& kernel;

  /// Outputs must have no gaps. Each buffer starts `offset` elements past an aligned address.
  Arrays operator()(const Dims& dims, const Arrays& inputs, size_t offset = 0,
                    bool in_place = false) const {
    const Device& device = library.device();
    const foldsmith_kernel* handle = library.find(kernel.name);
    std::vector<Buffer> buffers;
    std::vector<const void*> input_pointers;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const DType type = kernel.inputs[i].dtype;
      const Bytes bytes = encode(type, inputs[i]);
      buffers.emplace_back(device, bytes.size(), offset * size_of(type)).write(0, bytes);
      input_pointers.push_back(buffers.back().pointer());
    }
    std::vector<size_t> places;
    std::vector<void*> output_pointers;
    const Sizes sizes(kernel, dims);
    for (const Placement& output : sizes.outputs) {
      const size_t size = output.element_bytes;
      const int alias = kernel.outputs[places.size()].may_alias;
      places.push_back(in_place && alias >= 0 ? alias : buffers.size());
      buffers.emplace_back(device, output.elements * size, offset * size).soil();
      output_pointers.push_back(buffers[places.back()].pointer());
    }
    const Buffer workspace(device, library.workspace_bytes(handle, dims));
    library.launch(handle, {.inputs = input_pointers.data(),
                            .input_count = input_pointers.size(),
                            .outputs = output_pointers.data(),
                            .output_count = output_pointers.size(),
                            .dims = dims.data(),
                            .dim_count = dims.size(),
                            .workspace = workspace.pointer(),
                            .workspace_bytes = workspace.size()});
    device.synchronize();
    Arrays outputs;
    for (const Operand& output : kernel.outputs) {
      outputs.push_back(decode(output.dtype, buffers[places[outputs.size()]]));
    }
    return outputs;
  }
};

/// Runs a test on both wave sizes; on a real part, and on one CU, where long rows are not split.
void on_each_device(const std::string& keys, const std::function<void(const Subject&)>& test) {
  const FatBinary fatbin = build("[kernel.k]\n" + keys, targets_to_run(kBothWaveSizes));
  const Kernel kernel = find_kernel(fatbin, "k");
  for (const TargetCode& code : fatbin.targets) {
    for (const int units : {0, 1}) {
      const Library library(device_for(code.target, units), write_fatbin(fatbin));
      SCOPED_TRACE(library.device().name() + "\n" + keys);
      test({library, kernel});
    }
  }
}

/// NaN equals NaN.
testing::AssertionResult are_near(const Values& got, const Values& right, double relative = 0) {
  if (got.size() != right.size()) return testing::AssertionFailure() << "the sizes differ";
  for (size_t i = 0; i < got.size(); ++i) {
    if (got[i] == right[i]) continue;
    if (std::isnan(right[i]) ? !std::isnan(got[i])
                             : !(std::abs(got[i] - right[i]) <= relative * std::abs(right[i]))) {
      return testing::AssertionFailure()
             << "element " << i << " of " << got.size() << " is " << got[i] << ", not " << right[i];
    }
  }
  return testing::AssertionSuccess();
}

/// One value throughout, but at some places.
Values row_of(size_t count, double value,
              const std::vector<std::pair<size_t, double>>& others = {}) {
  Values row(count, value);
  for (const auto& [place, other] : others) row[place] = other;
  return row;
}

Values joined(const Arrays& rows) {
  Values all;
  for (const Values& row : rows) all.insert(all.end(), row.begin(), row.end());
  return all;
}

/// Multiples of 1/8 below 8, which every float type holds, in no short cycle.
Values eighths(size_t count, size_t salt) {
  Values values(count);
  for (size_t i = 0; i < count; ++i)
    values[i] = static_cast<double>((i * i + salt * i) % 127) / 8 - 7;
  return values;
}

/// Shorter than a load, than a load for each lane, what registers hold, and too long for them.
constexpr std::array<size_t, 4> kWidths = {3, 100, 4096, 140001};

constexpr const char* kSoftmax = R"toml(
    dtype = "f32"
    shape = ["rows", "n"]
    axes = [1]
    dims = { rows.max = 8, n.max = 140001 }
    outputs.top = { op = "max", stored = false }
    outputs.total = { op = "sum", map = "exp(x - top)", stored = false }
    outputs.y = { each = "exp(x - top) / total" })toml";

TEST(Softmax, OfMinusInfinitiesAndOfUndefinedRows) {
  on_each_device(kSoftmax, [](const Subject& softmax) {
    for (const size_t n : kWidths) {
      const auto width = static_cast<int64_t>(n);
      for (const size_t place : {size_t{0}, n - 1}) {
        EXPECT_TRUE(are_near(softmax({1, width}, {row_of(n, -kInf, {{place, 0}})})[0],
                             row_of(n, 0, {{place, 1}})));
      }
      const Values undefined = joined({row_of(n, -kInf), row_of(n, 1, {{n / 2, kInf}}),
                                       row_of(n, 1, {{n - 1, NAN}}), row_of(n, -kInf, {{0, NAN}})});
      EXPECT_TRUE(are_near(softmax({4, width}, {undefined})[0], row_of(4 * n, NAN)));
    }
  });
}

TEST(Softmax, HasNoFiniteStandInForWhatIsMasked) {
  for (const size_t n : {4096, 140001}) {
    on_each_device(
        "shape = [" + std::to_string(n) + R"toml(]
        dtype = "f32"
        where = "index < 2"
        outputs.top = { op = "max", stored = false }
        outputs.total = { op = "sum", map = "exp(x - top)", stored = false }
        outputs.y = { each = "index < 2 ? exp(x - top) / total : 0" })toml",
        [n](const Subject& softmax) {
          for (const double low : {-90000.0, -3e38}) {
            const Values x = row_of(n, 5, {{0, low}, {1, low}, {2, NAN}, {3, kInf}});
            EXPECT_TRUE(are_near(softmax({}, {x})[0], row_of(n, 0, {{0, 0.5}, {1, 0.5}})));
          }
        });
  }
}

Values rms_norm(Values x, const Values& w) {
  for (size_t first = 0; first < x.size(); first += w.size()) {
    double squares = 0;
    for (size_t i = 0; i < w.size(); ++i) squares += x[first + i] * x[first + i];
    for (size_t i = 0; i < w.size(); ++i) x[first + i] *= w[i] / std::sqrt(squares / w.size());
  }
  return x;
}

TEST(RmsNorm, HonoursStridesInEveryStage) {
  constexpr size_t kRows = 5;
  for (const size_t n : {1000, 70001}) {
    const Values x = eighths(kRows * n, 1);
    const Values w = eighths(n, 2);
    // Transposed, and a slice of a wider array.
    for (const auto& [pitch, step] : {std::pair<size_t, size_t>{1, kRows}, {n + 7, 1}}) {
      Values memory((kRows - 1) * pitch + (n - 1) * step + 1, NAN);
      for (size_t i = 0; i < x.size(); ++i) memory[i / n * pitch + i % n * step] = x[i];
      on_each_device(fmt::format(R"toml(
          dtype = "f32"
          shape = [{}, {}]
          axes = [1]
          inputs = {{ x = {{ strides = [{}, {}] }}, w = {{ along = [1] }} }}
          outputs.rstd = {{ op = "mean", map = "x * x", finish = "rsqrt(acc)", stored = false }}
          outputs.y = {{ each = "x * rstd * w" }})toml",
                                 kRows, n, pitch, step),
                     [&](const Subject& norm) {
                       EXPECT_TRUE(are_near(norm({}, {memory, w})[0], rms_norm(x, w), 1e-6));
                     });
    }
  }
}

TEST(RmsNorm, InPlaceWithATailIsAsOutOfPlace) {
  for (const size_t n : {4099, 140001}) {
    const Arrays inputs = {eighths(3 * n, 1), eighths(3 * n, 2), eighths(n, 3)};
    Values sum(3 * n);
    std::ranges::transform(inputs[0], inputs[1], sum.begin(), std::plus());
    on_each_device("shape = [3, " + std::to_string(n) + R"toml(]
        dtype = "f16"
        axes = [1]
        inputs = { x = {}, residual = {}, w = { along = [1] } }
        outputs.h = { each = "dtype(x + residual)", may_alias = "residual" }
        outputs.rstd = { op = "mean", map = "h * h", finish = "rsqrt(acc)", stored = false }
        outputs.y = { each = "h * rstd * w", may_alias = "x" })toml",
                   [&](const Subject& norm) {
                     const Arrays in_place = norm({}, inputs, 1, true);
                     EXPECT_TRUE(are_near(in_place[0], sum));
                     EXPECT_TRUE(are_near(in_place[1], rms_norm(sum, inputs[2]), 0x1.01p-11));
                     EXPECT_TRUE(in_place == norm({}, inputs));
                   });
  }
}

TEST(Where, WithNoneKeptGivesEachOpsIdentity) {
  std::string keys = "dtype = 'f32'\nshape = [300]\nwhere = 'x > 0'\n";
  for (const char* op : {"sum", "prod", "min", "max", "absmax", "argmin", "argmax", "mean", "std",
                         "norm2", "logsumexp", "any", "all"}) {
    keys += fmt::format("outputs.{0}_of = {{ op = '{0}' }}\n", op);
  }
  on_each_device(keys, [](const Subject& folds) {
    EXPECT_TRUE(are_near(joined(folds({}, {row_of(300, -1, {{7, NAN}})})),
                         {0, 1, kInf, -kInf, 0, -1, -1, NAN, NAN, 0, -kInf, 0, 1}));
  });
}

TEST(Quantize, ARowOfZerosGivesZeros) {
  on_each_device(
      R"toml(
      dtype = "bf16"
      shape = [2, 1000]
      axes = [1]
      outputs.scale = { op = "absmax", finish = "max(acc, 1e-10) / 224", out_dtype = "f32" }
      outputs.q = { each = "x / scale", out_dtype = "f8e4m3fnuz" })toml",
      [](const Subject& quantize) {
        // The code of -0 is this type's NaN.
        const Arrays got = quantize(
            {}, {joined({row_of(1000, 0, {{7, -0.0}}), row_of(1000, -1e-9, {{999, -448}})})});
        EXPECT_TRUE(are_near(got[0], {1e-10 / 224, 2}, 2e-7));
        EXPECT_TRUE(are_near(got[1], row_of(2000, 0, {{1999, -224}})));
      });
}

TEST(Quantize, SaturatesPastTheGreatestValue) {
  on_each_device(
      R"toml(
      dtype = "f32"
      shape = [9]
      outputs.fn = { each = "x", out_dtype = "f8e4m3fn" }
      outputs.fnuz = { each = "x", out_dtype = "f8e4m3fnuz" }
      outputs.wide = { each = "x", out_dtype = "f8e5m2" }
      outputs.wide_fnuz = { each = "x", out_dtype = "f8e5m2fnuz" })toml",
      [](const Subject& convert) {
        const Arrays got = convert({}, {{1e6, -1e6, kInf, -kInf, NAN, 465, 248, 17, 19}});
        EXPECT_TRUE(are_near(got[0], {448, -448, 448, -448, NAN, 448, 256, 16, 20}));
        EXPECT_TRUE(are_near(got[1], {240, -240, 240, -240, NAN, 240, 240, 16, 20}));
        for (const Values& wide : {got[2], got[3]}) {
          EXPECT_TRUE(are_near(wide, {57344, -57344, 57344, -57344, NAN, 448, 256, 16, 20}));
        }
      });
}

}  // namespace
}  // namespace foldsmith::verify
