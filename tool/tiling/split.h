#pragma once

#include "tool/tiling/planner.h"

// How workgroups share a row when rows are too few to fill the device. Each pass is then a launch,
// which leaves the states of its parts in the workspace for the next. So there are no global
// atomics, counters or memsets, and the workspace may be dirty.

namespace foldsmith {

/// Below this many batches a lane, another launch costs more than a split saves.
inline constexpr int kFewestBatchesToSplit = 5;

/// What one lane of a team that has a whole row would take.
struct Batches {
  Formula along_walk;
  Formula outer;

  Formula total() const { return along_walk * outer; }
};

Batches batches_of(const Function& function);

/// As many parts as fill the device, where that pays, and keep chains of additions short. With
/// `always`, the row has several launches anyway.
Split split_of(const Planner& planner, const Function& function, bool always = false);

/// Where a split of several passes still leaves SIMDs idle, its parts become less than a batch.
void spread_parts(const Planner& planner, Function& function);

/// A part for each chunk of the portable order, times 2^group_bits.
Split split_into_chunks(const Formula& count, const Formula& group_bits = 0);

/// Where each chunk of a segment reads the states of all, this keeps those to half of its elements.
Formula least_chunk_bits(const Work& work, const Formula& extent);

/// The passes of a split row are numbered from 0 to this.
int last_pass(const Work& work);
PlannedLaunch launch_of(const Function& function, int place, int pass, const Work& work);

/// Gives a split function its workspace and its pass, and returns the bytes that its states take.
Formula lay_out_parts(Function& function, const Work& work);

/// The second launch of work of one trip.
Function finishing_function(const Planner& planner, const std::string& name,
                            const Traversal& traversal, const Formula& parts);

}  // namespace foldsmith
