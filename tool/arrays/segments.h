#pragma once

#include <cstdint>
#include <vector>

#include "tool/arrays/problem.h"

namespace foldsmith {

/// A stretch of the reduced axis.
struct Segment {
  int64_t begin = 0;
  int64_t length = 0;
};

/// The place of the offsets among the inputs of a kernel with segments.
size_t offsets_input(const Kernel& kernel);

/// What the offsets mean: each is clamped to the extent, and a segment that would end before it
/// begins is empty. So offsets that decrease make segments overlap.
std::vector<Segment> segments_of(const Bytes& offsets, DType type, int64_t extent);
/// The problem's kernel must have segments.
std::vector<Segment> segments_of(const Problem& problem);

/// For each position of the reduced axis, how many segments hold it, counted up to 2.
std::vector<uint8_t> count_holders(const Problem& problem);

}  // namespace foldsmith
