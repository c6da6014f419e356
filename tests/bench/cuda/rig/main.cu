// usage: rig [--check] [CASE...]
// Checks the generated kernels and CUB on the suite and, without --check, times both.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <memory>

#include "rig.h"

namespace rig {
namespace {

/// Inputs rotate over this much memory, ten times an H100's L2 cache.
constexpr size_t kRotationBytes = size_t{512} << 20;
constexpr size_t kMaxCopies = 128;
constexpr int kSamples = 15;
constexpr float kSampleMs = 5;

/// How far a result may be from the expected one.
double tolerance(const Case& test, double expected) {
  constexpr double kLeastNormal = 0x1p-126;
  if (test.op == Op::kVar) return 1e-4 * expected;
  if (!is_per_element(test.op) || test.op == Op::kQuantise) return 0;
  return (1e-5 + (test.dtype == DType::kBF16 ? 0x1p-8 : 0)) * std::abs(expected) + kLeastNormal;
}

using Memory = std::shared_ptr<char>;

/// Filled with bytes that are NaN as floats, and -1 as integers.
Memory allocate(size_t bytes) {
  const size_t whole_words = std::max<size_t>((bytes + 3) / 4 * 4, 4);
  void* pointer = nullptr;
  check(cudaMalloc(&pointer, whole_words));
  Memory memory(static_cast<char*>(pointer), [](char* owned) { cudaFree(owned); });
  check(cudaMemset(pointer, 0xff, whole_words));
  return memory;
}

/// One case's data, on the host and on the device.
class Bench {
 public:
  Bench(const Case& test, bool timed)
      : test_(test),
        data_(make_data(test)),
        timed_(timed),
        offset_(test.offset * size_of(test.dtype)) {
    const size_t bytes = data_.input.size();
    const size_t copies = timed ? std::min(kRotationBytes / bytes + 1, kMaxCopies) : 1;
    weights_ = allocate(data_.weights.size());
    check(cudaMemcpy(weights_.get(), data_.weights.data(), data_.weights.size(),
                     cudaMemcpyHostToDevice));
    for (size_t i = 0; i < copies; ++i) {
      inputs_.push_back(allocate(offset_ + bytes));
      check(cudaMemcpy(inputs_.back().get() + offset_, data_.input.data(), bytes,
                       cudaMemcpyHostToDevice));
    }
  }

  /// GB/s of input, or 0 if nothing is timed. Throws if an answer is wrong.
  double run(const Contestant& contestant) const {
    const Memory output = allocate(data_.expected.size() * contestant.encoding.bytes);
    const Memory workspace = allocate(contestant.workspace_bytes);
    const auto launch_all = [&] {
      for (const Memory& input : inputs_) {
        contestant.launch(input.get() + offset_, output.get(), workspace.get());
      }
    };
    launch_all();
    compare(contestant, output);
    if (!timed_) return 0;
    const double milliseconds = time(launch_all) / inputs_.size();
    compare(contestant, output);
    return data_.input.size() / milliseconds / 1e6;
  }

  /// GB/s of input, for a copy of it from device to device.
  double run_copy() const {
    const size_t bytes = data_.input.size();
    const Memory output = allocate(bytes);
    const auto copy_all = [&] {
      for (const Memory& input : inputs_) {
        check(
            cudaMemcpyAsync(output.get(), input.get() + offset_, bytes, cudaMemcpyDeviceToDevice));
      }
    };
    return bytes / (time(copy_all) / inputs_.size()) / 1e6;
  }

  const void* weights() const { return weights_.get(); }

 private:
  void compare(const Contestant& contestant, const Memory& output) const {
    const Encoding encoding = contestant.encoding;
    std::vector<char> bytes(data_.expected.size() * encoding.bytes);
    check(cudaMemcpy(bytes.data(), output.get(), bytes.size(), cudaMemcpyDeviceToHost));
    for (size_t i = 0; i < data_.expected.size(); ++i) {
      const double got = encoding.read(&bytes[i * encoding.bytes]);
      const double expected = data_.expected[i];
      if (!(std::abs(got - expected) <= tolerance(test_, expected))) {
        throw std::runtime_error(contestant.name + " gives " + std::to_string(got) +
                                 " for output " + std::to_string(i) + ", not " +
                                 std::to_string(expected));
      }
    }
  }

  /// The median milliseconds of one call.
  static double time(const std::function<void()>& work) {
    cudaEvent_t start = nullptr;
    cudaEvent_t stop = nullptr;
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&stop));
    int rounds = 1;
    std::vector<float> samples;
    // The first samples warm the device up, and find how many rounds fill one.
    for (int sample = -kSamples; sample < kSamples; ++sample) {
      check(cudaEventRecord(start));
      for (int round = 0; round < rounds; ++round) work();
      check(cudaEventRecord(stop));
      check(cudaEventSynchronize(stop));
      float elapsed = 0;
      check(cudaEventElapsedTime(&elapsed, start, stop));
      const float one_call = std::max(elapsed / rounds, 1e-3F);
      if (sample < 0) {
        rounds = static_cast<int>(std::ceil(kSampleMs / one_call));
      } else {
        samples.push_back(one_call);
      }
    }
    check(cudaEventDestroy(start));
    check(cudaEventDestroy(stop));
    std::sort(samples.begin(), samples.end());
    return samples[kSamples / 2];
  }

  const Case& test_;
  Data data_;
  bool timed_;
  size_t offset_;
  std::vector<Memory> inputs_;
  Memory weights_;
};

/// Prints one row, and adds our bandwidth over CUB's to `ratios`.
void run_case(const Case& test, int multiprocessors, bool timed, std::vector<double>& ratios) {
  const Bench bench(test, timed);
  const Contestant ours = planned(test, multiprocessors, bench.weights());
  const double our_rate = bench.run(ours);
  const double peer_rate = timed && test.peer != nullptr ? bench.run(test.peer(test.view)) : 0;
  std::printf("%-20s %-28s right", test.name.c_str(), ours.name.c_str());
  if (timed) {
    const auto bytes = static_cast<double>(test.view.elements() * size_of(test.dtype));
    std::printf(" %9.2f %9.1f", bytes / our_rate / 1e3, our_rate);
  }
  if (peer_rate > 0) {
    ratios.push_back(our_rate / peer_rate);
    std::printf(" %9.1f %6.2fx", peer_rate, ratios.back());
  } else if (timed && is_per_element(test.op)) {
    const double copy_rate = bench.run_copy();
    std::printf(" %9.1f %6.2fx of a copy", copy_rate, our_rate / copy_rate);
  }
  std::printf("\n");
}

int run(std::vector<std::string> names) {
  const bool timed = std::erase(names, "--check") == 0;
  std::vector<Case> chosen;
  for (const Case& test : cases()) {
    if (names.empty() || std::count(names.begin(), names.end(), test.name) > 0) {
      chosen.push_back(test);
    }
  }
  if (chosen.size() < names.size()) throw std::runtime_error("usage: rig [--check] [CASE...]");
  cudaDeviceProp device{};
  check(cudaGetDeviceProperties(&device, 0));
  std::printf("%s, %d SMs\n%-20s %-28s check%s\n", device.name, device.multiProcessorCount, "case",
              "variant", timed ? "        us      GB/s      peer   ratio" : "");

  int failures = 0;
  std::vector<double> ratios;
  for (const Case& test : chosen) {
    try {
      run_case(test, device.multiProcessorCount, timed, ratios);
    } catch (const std::exception& error) {
      std::printf("%-20s FAILED: %s\n", test.name.c_str(), error.what());
      ++failures;
    }
    std::fflush(stdout);
  }
  double logarithms = 0;
  for (const double ratio : ratios) logarithms += std::log(ratio);
  if (!ratios.empty() && failures == 0) {
    std::printf("geometric mean over the %zu cases that CUB has a call for: %.2fx\n", ratios.size(),
                std::exp(logarithms / ratios.size()));
  }
  return failures == 0 ? 0 : 1;
}

}  // namespace
}  // namespace rig

int main(int argc, char** argv) {
  try {
    return rig::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "rig: %s\n", error.what());
    return 1;
  }
}
