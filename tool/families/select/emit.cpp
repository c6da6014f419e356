#include "tool/families/select/emit.h"

#include <fmt/format.h>

#include <set>

#include "tool/families/select/plan.h"
#include "tool/families/select/rankings.h"
#include "tool/families/staged/emit.h"

namespace foldsmith::selection {
namespace {

void write_segments(const Function& function, const SelectPlan& plan, const Formula& segments,
                    GeometryWriter& out) {
  const staged::Tracks& tracks = plan.stages.tracks;
  out.part("Segments");
  out.member("extent", kU32, plan.stages.count);
  out.member("segments", {function.tiles.has_wide_outputs}, segments);
  out.divisor("segment_divisor", {function.tiles.has_wide_outputs}, segments);
  Step to_begin = function.vectors.step;
  to_begin.offsets[tracks.of_index] = 0;
  out.step_function("begin", to_begin);
  out.step_function("segment", tracks.step_along(OperandAxis::kSegments));
}

void write_blocks(const Blocks& blocks, const Formula& rows, GeometryWriter& out) {
  out.part("Blocks");
  out.number("kPeakLoads", blocks.peak_loads);
  out.number("kPeaksPerLane", blocks.peaks_per_lane);
  out.member("blocks", kU32, blocks.count);
  out.member("block_bits", kU32, blocks.bits);
  out.member("block_team_bits", kU32, blocks.team_bits);
  out.member("block_grid", kU32, blocks.grid);
  out.workspace("peaks", "u32");
  out.member("first_peak_word", kI64, blocks.first_word);
  out.member("peak_slots", kI64, rows * blocks.count);
}

void write_chunks(const Chunks& chunks, const Function& function, GeometryWriter& out) {
  out.part("Chunks");
  out.number("kStateWords", chunks.state_words);
  out.number("kPeakLoads", chunks.peak_loads);
  out.number("kPeaksPerLane", chunks.peaks_per_lane);
  out.member("chunks", kU32, chunks.count);
  out.member("chunk_bits", kU32, chunks.bits);
  out.divisor("chunk_divisor", {function.tiles.has_wide_outputs}, chunks.count);
  out.member("least_block_bits", kU32, chunks.least_block_bits);
  out.workspace("notes", "u32");
  out.member("chunk_words", kU32, chunks.words);
  if (function.pass) out.argument("pass", kU32, *function.pass);
}

}  // namespace

FamilySource emit(const Kernel& kernel, const Target& target, const Knobs& knobs) {
  const SelectPlan plan = plan_selection(kernel, target, knobs);
  const staged::StagedPlan& stages = plan.stages;
  FamilySource source = staged::start_source(kernel, target, stages, stages.count);
  source.header = "select/select.h";
  source.strategy = fmt::format("top-k {}", strategy_of(stages.passes.canonical));
  const Step step = stages.tracks.step_along(OperandAxis::kRanks);
  std::set<std::string> written;
  for (const Function& function : plan.functions) {
    const auto write_more = [&](GeometryWriter& out) {
      out.part("Ranks");
      out.step_function("rank", step);
      if (function.blocks) write_blocks(*function.blocks, function.groups.count, out);
      if (plan.segments) write_segments(function, plan, *plan.segments, out);
      if (function.chunks) write_chunks(*function.chunks, function, out);
    };
    FunctionSource& added = staged::add_function(function, stages, source, write_more);
    if (function.kernel_template.empty()) continue;
    const std::string rankings = "RankingsOf" + added.computation;
    const std::string offsets =
        plan.segments ? fmt::format(", &{}::in{}", added.computation, kernel.inputs.size() - 1)
                      : "";
    added.kernel_template = fmt::format("{}<{}{}>", function.kernel_template, rankings, offsets);
    if (!written.insert(rankings).second) continue;
    const staged::ProgramSource more =
        write_rankings(rankings, added.computation, stages.schedule(function.memory));
    source.definitions += more.text;
    source.needs_device_libraries |= more.needs_device_libraries;
  }
  return source;
}

}  // namespace foldsmith::selection
