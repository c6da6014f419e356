#pragma once

#include "select/parts.h"
#include "staged/walked.h"

namespace fs {

/// Gives every lane the results of the row's folds, from the workspace if the row is split.
template <class P, class G>
FS_DEVICE void run_folds(const Part<P, G>& part, bool is_split) {
  part.group.start(part.program);
  for_each_level(part.program, [&]<int kLevel, class Level>(const Level& level) FS_INLINE {
    typename Level::State states[1];
    if constexpr (G::kMaySplit) {
      if (is_split) part.gather(level, states);
    }
    if (!is_split) part.template fold<kLevel>(level, states);
    share_in_team<1>(level, part.geometry, part.lane, states);
    part.group.template finish<kLevel>(level, states);
    return true;
  });
}

/// Calls body(part) for each row that this workgroup takes, once every lane has the results of the
/// row's folds. Where the portable order asks for smaller teams, all fold the same row.
template <StagedProgram P, SelectGeometry G, class Body>
FS_DEVICE void for_each_folded_row(const P& program, const G& geometry, Body body) {
  const Lane<G> lane(geometry);
  Lane<G> in_first_team = lane;
  in_first_team.high = 0;
  in_first_team.highs = 1;
  for_each_tile(geometry, [&](typename G::Output tile) FS_INLINE {
    Group<P, G> group(program, geometry, in_first_team, tile);
    group.live = lane.high == 0;
    const Part<P, G> part{program, geometry, lane, group, 0};
    run_folds(part, G::kMaySplit);
    body(part);
  });
}

}  // namespace fs
