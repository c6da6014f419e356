#include "tool/reference/segments.h"

#include <algorithm>

#include "tool/arrays/segments.h"
#include "tool/ir/segments.h"

namespace foldsmith {
namespace {

/// The extents of a stage's values: one for each axis of the kernel, and 1 where it has no such.
std::vector<int64_t> extents_of_values(const Problem& problem, const Stage& stage) {
  const Kernel& kernel = *problem.kernel;
  std::vector<int64_t> extents(kernel.shape.size(), 1);
  for (const auto& [axis, extent, extra] : kernel.value_axes(stage.kind, kernel.domain_of(stage))) {
    extents[axis == OperandAxis::kSegments ? cut_axis(kernel) : axis] =
        extent.is_named() ? problem.sizes.dims[extent.dim] : extent.fixed;
  }
  return extents;
}

}  // namespace

Domain walked_domain(const Kernel& kernel, const Stage& stage) {
  Domain domain = kernel.domain_of(stage);
  const auto add_cut_axis = [&](std::vector<int>& axes) {
    const auto place = std::ranges::lower_bound(axes, cut_axis(kernel));
    if (place == axes.end() || *place != cut_axis(kernel)) axes.insert(place, cut_axis(kernel));
  };
  if (stage.kind == StageKind::kPerElement) {
    std::ranges::set_intersection(domain.along, kernel.axes, std::back_inserter(domain.axes));
  }
  if (has_segments(kernel)) add_cut_axis(domain.along);
  if (domain.joins_segments) add_cut_axis(domain.axes);
  return domain;
}

std::vector<int64_t> steps_of_values(const Problem& problem, const Stage& stage) {
  const Kernel& kernel = *problem.kernel;
  const std::vector<int64_t> extents = extents_of_values(problem, stage);
  const bool is_per_segment = has_segments(kernel) && !keeps_cut_axis(stage, kernel);
  std::vector<int> order = row_major_layout(extents.size());
  std::ranges::stable_partition(order,
                                [&](int axis) { return kernel.reduces(axis) && !is_per_segment; });
  std::erase_if(order, [&](int axis) { return extents[axis] == 1; });
  std::vector<int64_t> steps = dense_strides(extents, order);
  steps.push_back(is_per_segment ? std::exchange(steps[cut_axis(kernel)], 0) : 0);
  return steps;
}

size_t count_values(const Problem& problem, const Stage& stage) {
  return element_count(extents_of_values(problem, stage)) * (stage.ranks() ? stage.ranking.k : 1);
}

void for_each_cut(const Problem& problem, const Domain& domain,
                  const std::function<void(std::span<const Station>, int64_t, size_t)>& visit) {
  const bool has_elements = std::ranges::binary_search(domain.along, cut_axis(*problem.kernel));
  std::vector<Station> stations;
  int64_t number = 0;
  for (const auto [begin, length] : segments_of(problem)) {
    if (!domain.joins_segments) stations.clear();
    for (int64_t i = 0; i < (has_elements ? length : 1); ++i) {
      stations.push_back({has_elements ? begin + i : 0, number});
    }
    if (!domain.joins_segments) visit(stations, number, length);
    ++number;
  }
  if (domain.joins_segments) visit(stations, 0, 0);
}

std::vector<size_t> places_in_overlaps(const Problem& problem, const Stage& stage) {
  if (!has_segments(*problem.kernel) || !keeps_cut_axis(stage, *problem.kernel)) return {};
  const std::vector<uint8_t> holders = count_holders(problem);
  std::vector<size_t> places;
  for (size_t place = 0, end = count_values(problem, stage); place < end; ++place) {
    if (holders[place % holders.size()] > 1) places.push_back(place);
  }
  return places;
}

void send_to_places(const Stage& stage, const Block& block, std::span<const Number> places,
                    const Batch::Sink& sink) {
  Block piece;
  for (size_t done = 0; done < block.size; done += piece.size) {
    piece.size = 1;
    while (done + piece.size < block.size &&
           places[done + piece.size].bits == places[done].bits + piece.size) {
      ++piece.size;
    }
    piece.singles();
    for (size_t i = 0; i < piece.size; ++i) piece.set(i, 1, block[done + i]);
    sink(stage, places[done].bits, piece);
  }
}

}  // namespace foldsmith
