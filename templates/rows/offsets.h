#pragma once

#include "arithmetic.h"

namespace fs {

template <class Position>
struct Span {
  Position begin;
  Position end;

  FS_DEVICE Position length() const { return end - begin; }
};

/// Every position that a kernel uses comes from here, and so lies within the extent.
template <class P, class G>
struct Offsets {
  using Output = typename G::Output;
  using Position = typename G::Position;

  const P& program;
  const G& geometry;

  FS_DEVICE Position at(Output entry) const {
    using Offset = decltype(program.offset(0));
    return min<Offset>(max<Offset>(program.offset(entry), 0), static_cast<Offset>(geometry.extent));
  }

  FS_DEVICE Span<Position> span_of(Output segment) const {
    const Position begin = at(segment);
    return {begin, max<Position>(begin, at(segment + 1))};
  }

  /// The segment longer than `longest` that holds the position, or else `segments`. The bisection
  /// gives up at an entry that is out of order, so whatever the offsets, it finds a segment from
  /// all of its positions or from none.
  FS_DEVICE Output long_segment_at(Position position, Position longest) const {
    Output low = 0;
    Output high = geometry.segments;
    Span<Position> between{at(low), at(high)};
    if (position < between.begin || position >= between.end) return geometry.segments;
#pragma unroll 1
    while (between.length() > longest && high - low > 1) {
      const Output middle = (low + high) / 2;
      const Position cut = at(middle);
      if (cut < between.begin || cut > between.end) return geometry.segments;
      const bool is_above = cut <= position;
      low = is_above ? middle : low;
      high = is_above ? high : middle;
      between = {is_above ? cut : between.begin, is_above ? between.end : cut};
    }
    return between.length() > longest ? low : geometry.segments;
  }
};

}  // namespace fs
