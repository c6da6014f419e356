#pragma once

#include "tool/families/staged/cover.h"

// The segments family: the staged family's passes, over stretches of the reduced axis that only the
// device knows. templates/segments/parts.h says what the parts of a Function mean.

namespace foldsmith::segments {

/// Evenly spaced positions of the reduced axis: the chunks' first ones, or the probes.
struct Marks {
  Formula bits;       ///< Of their spacing.
  Formula count = 1;  ///< On the axis.
  Formula used;       ///< In all strips; 0 in a launch that has no use for them.
};

/// One launch of a GPU function. Launches of the same name share their code.
struct Function {
  std::string name;
  int pass = 0;  ///< Of the shared segments. The first also takes all the others.
  staged::Cover cover;
  Tiles tiles;
  Teams teams;
  Formula strips;
  Formula spots;
  Formula team_longest;
  bool two_levels = false;
  bool may_split = false;
  Marks chunks;
  Marks probes;
  Formula probe_tiles;
};

struct SegmentsPlan {
  /// With the variants, but without functions of its own.
  staged::StagedPlan stages;
  Formula extent;  ///< As much of the reduced axis as offsets of their type can reach.
  Formula segments;
  Step segment_step;
  std::vector<Function> functions;

  const Schedule& schedule() const { return stages.schedule(Memory::kNothing); }
};

/// Empty segments have results too, so an axis that is always empty is planned as one of 1.
Kernel with_elements(Kernel kernel);

/// Where each chunk reads the states of all, this keeps those to half of its elements.
Formula least_chunk_bits(const Schedule& schedule, const Formula& extent);

SegmentsPlan plan_segments(const Kernel& kernel, const Target& target, const Knobs& knobs = {});

}  // namespace foldsmith::segments
