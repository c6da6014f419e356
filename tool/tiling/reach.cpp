#include "tool/tiling/reach.h"

#include <algorithm>
#include <cmath>
#include <deque>

namespace foldsmith {
namespace {

using runtime::Range;

/// A range for each dim, in its multiples, and last one for the CU count.
using Box = std::vector<Range>;

class Search {
 public:
  Search(std::span<const Dim> dims, const std::vector<PlannedVariant>& variants)
      : dims_(dims), is_reached_(variants.size()) {
    for (const PlannedVariant& variant : variants) {
      conditions_.push_back(table_.add(variant.condition));
    }
  }

  std::vector<bool> run() {
    constexpr int kMostBoxes = 500;
    Box all;
    for (const Dim& dim : dims_) {
      const auto least = runtime::apply(runtime::FormulaOp::kDivideUp, dim.min, dim.multiple_of, 0);
      all.push_back({least, dim.max / dim.multiple_of});
    }
    all.push_back({1, INT32_MAX});
    std::deque<Box> boxes = {all};
    for (int seen = 0; !boxes.empty(); ++seen, boxes.pop_front()) {
      const Box& box = boxes.front();
      if (seen < kMostBoxes) try_corners(box);
      const std::vector<size_t> open = candidates(box);
      const bool is_decided = open.size() == 1 || seen >= kMostBoxes;
      if (is_decided) std::ranges::for_each(open, [&](size_t i) { is_reached_[i] = true; });
      if (std::ranges::all_of(open, [&](size_t i) { return is_reached_[i]; })) continue;
      for (Box& half : halves(box)) boxes.push_back(std::move(half));
    }
    return is_reached_;
  }

 private:
  /// A variant that some launch chooses needs no more thought.
  void try_corners(const Box& box) {
    for (const auto end : {&Range::min, &Range::max}) {
      Box point = box;
      for (Range& range : point) range = {range.*end, range.*end};
      for (const size_t variant : candidates(point)) is_reached_[variant] = true;
    }
  }

  /// The variants that the bounds allow within the box. If it is one point, that is just one.
  std::vector<size_t> candidates(const Box& box) {
    using enum runtime::FormulaOp;
    ranges_.clear();
    for (const runtime::FormulaNode& node : table_.nodes()) {
      if (node.op == kDim) {
        const int64_t multiple = dims_[node.value].multiple_of;
        ranges_.push_back({box[node.value].min * multiple, box[node.value].max * multiple});
      } else {
        ranges_.push_back(node.op == kConstant       ? Range{node.value, node.value}
                          : node.op == kComputeUnits ? box.back()
                                                     : range_of(node.op, ranges_[node.a],
                                                                ranges_[node.b], ranges_[node.c]));
      }
    }
    std::vector<size_t> open;
    for (size_t i = 0; i < conditions_.size(); ++i) {
      const Range condition = ranges_[conditions_[i]];
      if (!condition.is(0)) open.push_back(i);
      if (!condition.holds(0)) break;
    }
    return open;
  }

  /// Conditions compare products, so ranges are cut at their geometric middle. Of the cuts, this
  /// takes the one that leaves the fewest variants in doubt, and of those the widest.
  std::array<Box, 2> halves(const Box& box) {
    const auto scale = [](int64_t value) { return std::asinh(static_cast<double>(value)); };
    std::array<Box, 2> best;
    std::pair<size_t, double> least{SIZE_MAX, 0};
    for (size_t i = 0; i < box.size(); ++i) {
      const auto [low, high] = box[i];
      if (low == high) continue;
      const double middle = std::floor(std::sinh((scale(low) + scale(high)) / 2));
      const int64_t cut =
          std::abs(middle) > 0x1p62 ? low / 2 + high / 2 : static_cast<int64_t>(middle);
      std::array<Box, 2> parts = {box, box};
      parts[0][i].max = std::clamp(cut, low, high - 1);
      parts[1][i].min = parts[0][i].max + 1;
      const std::pair<size_t, double> doubt{
          candidates(parts[0]).size() + candidates(parts[1]).size(), scale(low) - scale(high)};
      if (doubt < least) std::tie(least, best) = std::tie(doubt, parts);
    }
    return best;
  }

  std::span<const Dim> dims_;
  FormulaTable table_;
  std::vector<NodeId> conditions_;
  std::vector<Range> ranges_;  ///< Of the table's nodes, in the last box.
  std::vector<bool> is_reached_;
};

}  // namespace

void drop_unreachable_variants(std::span<const Dim> dims, std::vector<PlannedVariant>& variants) {
  const std::vector<bool> is_reached = Search(dims, variants).run();
  std::vector<PlannedVariant> reached;
  for (size_t i = 0; i < variants.size(); ++i) {
    if (is_reached[i]) reached.push_back(std::move(variants[i]));
  }
  variants = std::move(reached);
}

}  // namespace foldsmith
