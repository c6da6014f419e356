#include "tool/arrays/segments.h"

#include <algorithm>

#include "tool/ir/segments.h"

namespace foldsmith {

size_t offsets_input(const Kernel& kernel) { return offsets_of(kernel) - kernel.inputs.data(); }

std::vector<Segment> segments_of(const Bytes& offsets, DType type, int64_t extent) {
  const size_t size = size_of(type);
  const auto position = [&](size_t at) {
    return std::clamp<int64_t>(load(type, &offsets[at]).integer(), 0, extent);
  };
  std::vector<Segment> segments;
  for (size_t at = 0; at + size < offsets.size(); at += size) {
    const int64_t begin = position(at);
    segments.push_back({begin, std::max<int64_t>(position(at + size) - begin, 0)});
  }
  return segments;
}

std::vector<Segment> segments_of(const Problem& problem) {
  const size_t input = offsets_input(*problem.kernel);
  return segments_of(problem.inputs[input], problem.kernel->inputs[input].dtype,
                     problem.sizes.count);
}

std::vector<uint8_t> count_holders(const Problem& problem) {
  std::vector<uint8_t> holders(problem.sizes.count);
  for (const auto [begin, length] : segments_of(problem)) {
    for (int64_t i = begin; i < begin + length; ++i) holders[i] = holders[i] == 0 ? 1 : 2;
  }
  return holders;
}

}  // namespace foldsmith
