#pragma once

#include "tool/reference/batch.h"

// Where a stage's values lie, and in which pieces segments make the host compute them. Values are
// in the row order of an array of them all.

namespace foldsmith {

/// The domain whose grid gives the stage's values. With segments, it always has the cut axis.
Domain walked_domain(const Kernel& kernel, const Stage& stage);

/// Steps for Grid::weigh() that give the place of a value, or of a top-k's row.
std::vector<int64_t> steps_of_values(const Problem& problem, const Stage& stage);
size_t count_values(const Problem& problem, const Stage& stage);

/// Calls visit(stations, number, length) for each segment, with a station for each of its elements,
/// or one for all if the domain lacks the cut axis. A domain that joins the segments gets one call.
void for_each_cut(const Problem& problem, const Domain& domain,
                  const std::function<void(std::span<const Station>, int64_t, size_t)>& visit);

/// Those of the stage's values that belong to several segments, and so may be anything.
std::vector<size_t> places_in_overlaps(const Problem& problem, const Stage& stage);

/// Gives the sink each run of neighbouring places.
void send_to_places(const Stage& stage, const Block& block, std::span<const Number> places,
                    const Batch::Sink& sink);

}  // namespace foldsmith
