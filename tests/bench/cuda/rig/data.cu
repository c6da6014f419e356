#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "rig.h"

// The data are whole numbers from -100 to 100, but never 0. Every type holds them, and sums of
// them stay far below 2^24, so a sum is exact in any order and each element shows in it.

namespace rig {
namespace {

std::vector<int8_t> draw(const Case& test) {
  const View& view = test.view;
  std::mt19937_64 random(1);
  std::vector<int8_t> values(view.elements());
  for (int8_t& value : values) {
    const int drawn = static_cast<int>(random() % 200) - 100;
    value = static_cast<int8_t>(drawn < 0 ? drawn : drawn + 1);
  }
  // Two equal peaks an output, or the first of many ties would always be near the start.
  for (int64_t peak = 0; test.op == Op::kArgMax && peak < 2 * view.kept; ++peak) {
    const int64_t outer = random() % view.outer;
    const int64_t inner = random() % view.inner;
    values[(outer * view.kept + peak / 2) * view.inner + inner] = 120;
  }
  return values;
}

template <typename Element>
std::vector<unsigned char> encode(const std::vector<int8_t>& values) {
  Element table[256];
  for (int i = 0; i < 256; ++i) table[i] = static_cast<Element>(static_cast<float>(i - 128));
  std::vector<unsigned char> bytes(values.size() * sizeof(Element));
  for (size_t i = 0; i < values.size(); ++i) {
    std::memcpy(&bytes[i * sizeof(Element)], &table[values[i] + 128], sizeof(Element));
  }
  return bytes;
}

std::vector<double> reduce(const Case& test, const std::vector<int8_t>& values) {
  struct Totals {
    int64_t count = 0;
    int64_t sum = 0;
    int64_t squares = 0;
    int64_t top = INT64_MIN;
    int64_t top_index = 0;
  };
  const View& view = test.view;
  std::vector<Totals> outputs(view.kept);
  const int8_t* next = values.data();
  for (int64_t outer = 0; outer < view.outer; ++outer) {
    for (Totals& totals : outputs) {
      for (int64_t inner = 0; inner < view.inner; ++inner, ++totals.count) {
        // NOLINTNEXTLINE(bugprone-signed-char-misuse): these bytes are numbers.
        const int64_t value = *next++;
        totals.sum += value;
        totals.squares += value * value;
        if (value <= totals.top) continue;
        totals.top = value;
        totals.top_index = totals.count;
      }
    }
  }
  std::vector<double> results;
  for (const Totals& totals : outputs) {
    const double mean = static_cast<double>(totals.sum) / totals.count;
    const double variance = static_cast<double>(totals.squares) / totals.count - mean * mean;
    results.push_back(test.op == Op::kVar   ? variance
                      : test.op == Op::kSum ? totals.sum
                                            : totals.top_index);
  }
  return results;
}

std::vector<double> normalise(const Case& test, const std::vector<int8_t>& values,
                              const std::vector<int8_t>& weights) {
  constexpr double kEpsilon = 1e-5;  // As in the suite's spec.
  const bool is_softmax = test.op == Op::kSoftmax;
  double terms[256];
  for (int i = 0; i < 256; ++i) terms[i] = is_softmax ? std::exp(i - 128) : (i - 128) * (i - 128);
  std::vector<double> results(values.size());
  const size_t width = test.view.inner;
  for (size_t first = 0; first < values.size(); first += width) {
    double total = 0;
    for (size_t i = 0; i < width; ++i) total += terms[values[first + i] + 128];
    const double root = std::sqrt(total / width + kEpsilon);
    for (size_t i = 0; i < width; ++i) {
      results[first + i] = is_softmax ? terms[values[first + i] + 128] / total
                                      : values[first + i] / root * weights[i];
    }
  }
  return results;
}

/// By CUDA's own conversion, which rounds to nearest even and saturates.
std::vector<double> quantise(const Case& test, const std::vector<int8_t>& values) {
  std::vector<double> results;
  results.reserve(values.size());
  for (auto row = values.begin(); row != values.end(); row += test.view.inner) {
    const auto [least, most] = std::minmax_element(row, row + test.view.inner);
    const float scale = static_cast<float>(std::max<int>(-*least, *most)) / 448;
    for (int64_t i = 0; i < test.view.inner; ++i) {
      results.push_back(static_cast<double>(__nv_fp8_e4m3(static_cast<float>(row[i]) / scale)));
    }
  }
  return results;
}

}  // namespace

Data make_data(const Case& test) {
  const std::vector<int8_t> values = draw(test);
  const auto encoder = test.dtype == DType::kF32    ? encode<float>
                       : test.dtype == DType::kF16  ? encode<__half>
                       : test.dtype == DType::kBF16 ? encode<__nv_bfloat16>
                                                    : encode<int8_t>;
  if (!is_per_element(test.op)) return {encoder(values), {}, reduce(test, values)};
  if (test.op == Op::kQuantise) return {encoder(values), {}, quantise(test, values)};
  const std::vector<int8_t> weights(values.end() - test.view.inner, values.end());
  return {encoder(values), encoder(weights), normalise(test, values, weights)};
}

}  // namespace rig
