#pragma once

#include "tool/tiling/cover.h"
#include "tool/tiling/planner.h"

// The strategies. Each adds variants until every extent that it is given has one, and its file
// starts with its reasons.

namespace foldsmith {

// For work of one trip, whose loads may overlap.
void plan_rows(Planner& planner, const Traversal& traversal);
void plan_columns(Planner& planner, const Traversal& traversal);
void plan_portable(Planner& planner, const Traversal& traversal);
void plan_portable_columns(Planner& planner, const Traversal& traversal);

/// Whether plan_portable_columns() can take the work, and would read fewer lines.
bool suits_portable_columns(const Demands& demands, const Traversal& traversal);

// For any other work. Rows that the registers cannot hold go on to one of the last two.
void plan_passes(Planner& planner, const Cover& cover);
/// The part of that which holds rows. Returns the most vectors that those may have.
int64_t plan_held(Planner& planner, const Cover& cover);
void plan_ranks(Planner& planner, const Cover& cover);
/// For work that searches, and rows of more than `covered` vectors. It may leave the very longest.
void plan_sieve(Planner& planner, const Cover& cover, int64_t covered);
void add_walked_columns(Planner& planner, const std::string& name, const Formula& condition,
                        const Traversal& traversal, int columns);
/// A team that follows the portable order along a flattened row.
Function portable_walk(const Planner& planner, const std::string& name, const Traversal& traversal,
                       int depth);

// For rows that offsets cut.
void plan_segments(Planner& planner, const Traversal& traversal);
void plan_ranks_in_segments(Planner& planner, const Traversal& traversal);

}  // namespace foldsmith
