#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "tool/lower/accumulators.h"
#include "tool/tiling/knobs.h"
#include "tool/tiling/plan.h"
#include "tool/tiling/tiling.h"
#include "tool/tiling/traversal.h"

// The fold family: kernels that reduce each row in one walk, and store only its results.

namespace foldsmith::fold {

/// Which template a GPU function instantiates; see templates/fold/reduce.h.
enum class Form : uint8_t { kShort, kLong, kPortable, kPortableColumns, kFinish, kFill };

/// What each lane takes. templates/lanes.h explains the bit fields.
struct Tiling {
  Formula low_bits;
  Formula along_bits;
  int columns = 1;        ///< Neighbouring outputs a lane.
  int depth = 1;          ///< Steps along the walked axis in one load.
  int loads = 1;          ///< Along the walked axis, in a whole batch.
  int tail_loads = 0;     ///< In the batch that ends the axis.
  int rows = 1;           ///< Outer rows in one batch.
  Formula row_lane_bits;  ///< How many of along_bits pick an outer row.
  int repeat = 1;         ///< Sets of outputs a lane, in Form::kShort.
  int block_bits = 0;     ///< Of the workgroup; 0 leaves it to the planner.
};

// The parts of a Geometry. templates/fold/parts.h says what they mean.

struct Split {
  Formula parts = 1;
  Formula walk_parts = 1;
  Formula outer_parts = 1;
  Formula partial_bits;
  Formula group_bits;    ///< In Form::kPortableColumns: of the parts of one chunk.
  Formula subtree_bits;  ///< Of those, the ones that a lane of the second launch combines.
  bool may_split = false;
  bool may_finish = true;
};

struct Strips {
  Formula per_row = 1;
  Formula bands = 1;
  bool repeats_columns = false;
  bool whole_columns = false;
  bool whole_rows = false;
  bool whole_strips = false;
};

struct Walk {
  Formula whole;
  Formula tail;
  uint32_t contiguous_inputs = 0;
  uint32_t nontemporal_inputs = 0;
  bool whole_vectors = false;
  int largest_piece = 0;
  bool one_batch = false;
  bool whole_batches = false;
  bool outer_loop = false;
  bool chunk_loop = false;
  bool two_levels = false;
};

/// One GPU function and its geometry.
struct Function {
  std::string name;
  Form form = Form::kLong;
  Traversal traversal;  ///< With the bounds that hold whenever this function runs.
  Tiling tiling;
  Formula walk_bits;  ///< along_bits without row_lane_bits.
  Formula outputs;
  Tiles tiles;
  Teams teams;
  Split split;
  Strips strips;
  Walk walk;
  Formula slot_bits;  ///< In Form::kPortableColumns: of the slots that one lane takes.
  bool has_wide_positions = false;

  bool is_portable() const { return form == Form::kPortable || form == Form::kPortableColumns; }
};

struct FoldPlan : Plan {
  using Plan::Plan;

  Workload workload;
  std::vector<Function> functions;
  std::set<std::string> spared;  ///< Variants, there for speed alone, that planning leaves out.
};

/// Whether the kernel follows the portable order. Exact reducers give the same bits in any order,
/// so they are portable without it.
bool is_ordered_portably(const Kernel& kernel);

/// Without `shortcuts`, it leaves out the variants for particular strides and extents of 1.
FoldPlan plan_fold(const Kernel& kernel, const Target& target, const Knobs& knobs = {},
                   bool shortcuts = true);

}  // namespace foldsmith::fold
