#include "tool/tiling/chunks.h"

#include "templates/constants.h"

namespace foldsmith {

SegmentedAxis::SegmentedAxis(const Planner& planner, const Cover& cover) {
  const Space& space = planner.demands.space;
  const Segments& cuts = space.segments.value();
  // A longer axis is refused where elements are ranked, so their positions have 32 bits.
  extent = min(total_extent(space, true), planner.work.selects() ? INT32_MAX : cuts.longest);
  segments = formula_of(cuts.count, dim_formulas(space.dims)).within(1, kUnbounded);
  low_bits = min(ceil_log2(cover.neighbours()), planner.budget.line_bits());
  strips = divide_up(cover.neighbours(), power_of_two(low_bits)).within(1, kUnbounded);
  all_strips = cover.traversal.line_count() * strips;
}

Marks::Marks(const SegmentedAxis& axis, const Formula& spacing_bits, const Formula& are_used)
    : bits(spacing_bits) {
  if (are_used.is(0)) return;
  count = max(divide_up(axis.extent, power_of_two(bits)), 1);
  used = select(are_used, count * axis.all_strips, 0);
}

Function segmented_function(const Planner& planner, const std::string& name, Form form,
                            const Cover& cover, const Tiling& tiling, const Formula& tiles) {
  using enum Member::Kind;
  const SegmentedAxis axis(planner, cover);
  Function function = planner.start(name, form, cover.traversal, tiling);
  function.tiles =
      tiles_of(function.tiles.block, tiles, max(cover.traversal.rows() * axis.segments, tiles));
  function.strips.reset();
  // Each team works out the lengths of its own segment.
  function.traversal.singles = 0;
  function.walk.whole_batches = true;
  function.walk.tail_loads = tiling.loads;
  function.walk.two_levels =
      planner.work.rounds && (axis.extent / (tiling.loads * tiling.depth)).max() > fs::kChain;
  function.has_wide_positions = axis.extent.max() > INT32_MAX;
  function.split.chains_parts = function.walk.two_levels;
  function.split.partial_bits = axis.low_bits + ceil_log2(tiling.columns);

  const Space& space = planner.demands.space;
  function.members = {{kConstant, "kOneLine", cover.traversal.lines.empty() ? 1 : 0},
                      {kOutput, "strips", axis.strips},
                      {kDivisor, "strip_divisor", axis.strips},
                      {kPosition, "extent", axis.extent},
                      {kOutput, "segments", axis.segments},
                      {kDivisor, "segment_divisor", axis.segments},
                      {kStep, "segment", 0, step_along(&Access::segment_stride, space)}};
  return function;
}

Formula add_chunks(Function& function, const Marks& chunks, const Formula& words, int first,
                   int last) {
  using enum Member::Kind;
  function.members.insert(function.members.end(), {{kOutput, "chunks", chunks.count},
                                                   {kU32, "chunk_bits", chunks.bits},
                                                   {kDivisor, "chunk_divisor", chunks.count},
                                                   {kOutput, "chunk_tiles", chunks.used},
                                                   {kU32, "chunk_words", words},
                                                   pass_member("chunk_pass", first, last)});
  if (words.is(0) || chunks.used.is(0)) return 0;
  function.members.push_back({kWorkspace, "notes"});
  return chunks.used * (words * sizeof(uint32_t) + sizeof(uint64_t));
}

}  // namespace foldsmith
