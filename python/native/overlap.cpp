// Two arrays overlap if some multiples of their strides add up to the distance between them.

#include "python/native/overlap.h"

#include <algorithm>
#include <cstdlib>

namespace foldsmith::python {
namespace {

/// The sums of multiples of some steps. Wide enough for any two views.
class Sums {
 public:
  using Wide = __int128;

  /// Allows `step` to be taken up to `most` times.
  void allow(int64_t step, int64_t most) {
    if (step == 0 || most == 0) return;
    if (step < 0) least_ += Wide{step} * most;
    range_ += Wide{std::abs(step)} * most;
    const std::span terms(terms_.data(), count_);
    const auto same = std::ranges::find(terms, std::abs(step), &Term::step);
    if (same != terms.end()) {
      same->most += most;
    } else {
      terms_[count_++] = {std::abs(step), most};
    }
  }

  /// Whether a sum lies from `low` to `high`.
  bool reach(Wide low, Wide high) {
    if (high < least_ || low > least_ + range_) return false;
    std::ranges::sort(std::span(terms_.data(), count_), std::greater{}, &Term::step);
    return search(0, range_, low - least_, high - least_);
  }

 private:
  struct Term {
    int64_t step;
    Wide most;
  };

  /// `range` is the greatest sum of the terms from `first`. Taking large steps first leaves one or
  /// two choices for each, if the strides nest.
  bool search(size_t first, Wide range, Wide low, Wide high) {
    if (first == count_ || --tries_left_ < 0) return true;
    const auto [step, most] = terms_[first];
    const Wide rest = range - step * most;
    for (Wide times = std::min(high / step, most); times >= 0 && times * step + rest >= low;
         --times) {
      if (search(first + 1, rest, low - times * step, high - times * step)) return true;
    }
    return false;
  }

  std::array<Term, 2 * kMaxRank> terms_;
  size_t count_ = 0;
  Wide least_ = 0;
  Wide range_ = 0;
  int tries_left_ = 1 << 22;
};

}  // namespace

bool overlap(const View& a, const View& b) {
  if (a.is_empty() || b.is_empty()) return false;
  Sums sums;
  for (size_t axis = 0; axis < a.rank; ++axis) sums.allow(a.byte_stride(axis), a.extents[axis] - 1);
  for (size_t axis = 0; axis < b.rank; ++axis)
    sums.allow(-b.byte_stride(axis), b.extents[axis] - 1);
  const Sums::Wide distance = b.data - a.data;
  return sums.reach(distance - (a.type->bytes - 1), distance + (b.type->bytes - 1));
}

bool overlaps_itself(const View& view) {
  if (view.is_empty() || (!view.has_byte_strides && view.has_elements_apart())) return false;
  // Two elements have a first axis on which they differ, and one of them may be at its start.
  View start = view;
  for (size_t axis = 0; axis < view.rank; ++axis) {
    View rest = start;
    rest.data += view.byte_stride(axis);
    --rest.extents[axis];
    start.extents[axis] = 1;
    if (overlap(start, rest)) return true;
  }
  return false;
}

}  // namespace foldsmith::python
