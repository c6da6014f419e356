#include "tool/arrays/placement.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "runtime/formula.h"
#include "tool/ir/kernel.h"

namespace foldsmith {
namespace {

using Extents = std::span<const int64_t>;

constexpr size_t kPage = 4096;
constexpr std::byte kLowHalf{0xf};

int64_t saturating(runtime::FormulaOp op, int64_t a, int64_t b) {
  return runtime::apply(op, a, b, 0);
}
int64_t times(int64_t a, int64_t b) { return saturating(runtime::FormulaOp::kMultiply, a, b); }
int64_t plus(int64_t a, int64_t b) { return saturating(runtime::FormulaOp::kAdd, a, b); }

int64_t magnitude(int64_t stride) { return times(stride, stride < 0 ? -1 : 1); }

/// The distance from an axis' first element to its last.
int64_t reach(int64_t extent, int64_t stride) {
  return times(std::max<int64_t>(extent - 1, 0), magnitude(stride));
}

/// Calls visit(offset in a, offset in b) for each element.
template <typename Visit>
void walk(Extents extents, Extents a, Extents b, Visit visit) {
  struct Axis {
    int64_t extent;
    int64_t a;
    int64_t b;
    int64_t index = 0;
  };
  std::vector<Axis> axes;
  for (size_t i = extents.size(); i-- > 0;) {
    if (extents[i] == 0) return;
    if (extents[i] > 1) axes.push_back({extents[i], a[i], b[i]});
  }
  const Axis inner = axes.empty() ? Axis{1, 0, 0} : axes.front();
  int64_t in_a = 0;
  int64_t in_b = 0;
  for (size_t carry = 0; carry == 0 || carry < axes.size();) {
    for (int64_t i = 0; i < inner.extent; ++i) visit(in_a + i * inner.a, in_b + i * inner.b);
    for (carry = 1; carry < axes.size(); ++carry) {
      Axis& axis = axes[carry];
      const int64_t step = axis.index + 1 < axis.extent ? 1 : -axis.index;
      axis.index += step;
      in_a += step * axis.a;
      in_b += step * axis.b;
      if (step == 1) break;
    }
  }
}

template <int kBytes>
void copy_sized(Extents extents, const std::byte* from, Extents from_strides, std::byte* to,
                Extents to_strides) {
  walk(extents, from_strides, to_strides, [=](int64_t source, int64_t target) {
    std::memcpy(to + target * kBytes, from + source * kBytes, kBytes);
  });
}

/// Calls visit(offset in row order, offset in the image) for each element, both in bytes.
template <typename Visit>
void walk_bytes(const Placement& placement, size_t origin, Visit visit) {
  const int64_t size = placement.element_bytes;
  walk(placement.extents, placement.row_strides, placement.strides,
       [&](int64_t value, int64_t element) { visit(value * size, origin + element * size); });
}

/// Calls visit(place of a pair, place of its first element, place of its second), in row order.
template <typename Visit>
void walk_pairs(const Placement& placement, const Placement& pairs, Visit visit) {
  std::vector<int64_t> strides = placement.row_strides;
  const int64_t next = strides[placement.packed_axis];
  strides[placement.packed_axis] = times(next, 2);
  walk(pairs.extents, pairs.row_strides, strides,
       [&](int64_t pair, int64_t first) { visit(pair, first, first + next); });
}

auto* address_in(auto& pages, size_t offset) {
  return pages.at(offset / kPage * kPage).data() + offset % kPage;
}

}  // namespace

std::vector<int64_t> dense_strides(Extents extents, std::span<const int> layout) {
  std::vector<int64_t> strides(extents.size());
  int64_t stride = 1;
  for (const int axis : layout) {
    strides[axis] = stride;
    stride = times(stride, extents[axis]);
  }
  return strides;
}

std::vector<int64_t> row_major_strides(Extents extents) {
  return dense_strides(extents, row_major_layout(extents.size()));
}

int64_t element_count(Extents extents) {
  return std::accumulate(extents.begin(), extents.end(), int64_t{1}, times);
}

int64_t span_of(Extents extents, Extents strides) {
  return std::inner_product(extents.begin(), extents.end(), strides.begin(), int64_t{1}, plus,
                            reach);
}

void copy_elements(Extents extents, int element_bytes, const std::byte* from, Extents from_strides,
                   std::byte* to, Extents to_strides) {
  if (std::ranges::equal(from_strides, to_strides) &&
      std::ranges::equal(from_strides, row_major_strides(extents))) {
    std::copy_n(from, element_count(extents) * element_bytes, to);
    return;
  }
  const auto copy = element_bytes == 1   ? copy_sized<1>
                    : element_bytes == 2 ? copy_sized<2>
                    : element_bytes == 4 ? copy_sized<4>
                                         : copy_sized<8>;
  copy(extents, from, from_strides, to, to_strides);
}

Placement Placement::pairs() const {
  Placement result{.extents = extents, .strides = strides, .elements = elements / 2};
  result.extents[packed_axis] /= 2;
  for (int64_t& stride : result.strides) stride /= 2;
  result.strides[packed_axis] = 1;
  result.row_strides = row_major_strides(result.extents);
  return result;
}

bool Placement::may_overlap() const {
  std::multimap<int64_t, int64_t> by_stride;
  for (size_t i = 0; i < extents.size(); ++i) {
    if (extents[i] > 1) by_stride.emplace(magnitude(strides[i]), extents[i]);
  }
  int64_t covered = 0;
  for (const auto& [stride, extent] : by_stride) {
    if (stride <= covered) return elements > 0;
    covered = plus(covered, reach(extent, stride));
  }
  return false;
}

std::vector<int64_t> Placement::indices_of(int64_t place) const {
  std::vector<int64_t> indices(extents.size());
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    indices[axis] = place / row_strides[axis] % extents[axis];
  }
  return indices;
}

Image::Image(const Placement& placement) : bytes(times(placement.span(), placement.element_bytes)) {
  if (placement.packed_axis >= 0) {
    *this = Image(placement.pairs());
    return;
  }
  for (size_t axis = 0; axis < placement.strides.size() && bytes > 0; ++axis) {
    if (placement.strides[axis] >= 0) continue;
    origin +=
        times(reach(placement.extents[axis], placement.strides[axis]), placement.element_bytes);
  }
}

void Image::add_pieces(const Placement& placement, std::byte filler) {
  if (bytes == 0) return;
  if (placement.packed_axis >= 0) return add_pieces(placement.pairs(), filler);
  if (bytes <= 16 * placement.elements * placement.element_bytes + 256 * kPage) {
    pieces.try_emplace(0, bytes, filler);
    return;
  }
  walk_bytes(placement, origin, [&](size_t, size_t offset) {
    const size_t page = offset / kPage * kPage;
    pieces.try_emplace(page, std::min(kPage, bytes - page), filler);
  });
}

void Image::write(const Placement& placement, const Bytes& values) {
  if (placement.packed_axis >= 0) {
    const Placement pairs = placement.pairs();
    Bytes packed(pairs.elements);
    walk_pairs(placement, pairs, [&](int64_t pair, int64_t first, int64_t second) {
      packed[pair] = (values[first] & kLowHalf) | values[second] << 4;
    });
    return write(pairs, packed);
  }
  if (pieces.size() == 1) {
    auto& [start, piece] = *pieces.begin();
    copy_elements(placement.extents, placement.element_bytes, values.data(), placement.row_strides,
                  &piece[origin - start], placement.strides);
    return;
  }
  walk_bytes(placement, origin, [&](size_t value, size_t offset) {
    std::memcpy(address_in(pieces, offset), &values[value], placement.element_bytes);
  });
}

Bytes Image::read(const Placement& placement) const {
  Bytes values(placement.elements * placement.element_bytes);
  if (placement.packed_axis >= 0) {
    const Placement pairs = placement.pairs();
    const Bytes packed = read(pairs);
    walk_pairs(placement, pairs, [&](int64_t pair, int64_t first, int64_t second) {
      values[first] = packed[pair] & kLowHalf;
      values[second] = packed[pair] >> 4;
    });
    return values;
  }
  if (pieces.size() == 1) {
    const auto& [start, piece] = *pieces.begin();
    copy_elements(placement.extents, placement.element_bytes, &piece[origin - start],
                  placement.strides, values.data(), placement.row_strides);
    return values;
  }
  walk_bytes(placement, origin, [&](size_t value, size_t offset) {
    std::memcpy(&values[value], address_in(pieces, offset), placement.element_bytes);
  });
  return values;
}

}  // namespace foldsmith
