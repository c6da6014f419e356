#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tool/tiling/traversal.h"

// One GPU function, and how it covers memory. templates/geometry.h and templates/rows/parts.h say
// what its parts mean.

namespace foldsmith {

/// A function's masks have a bit for each.
inline constexpr size_t kMostArrays = 64;

inline constexpr int kMaxGridYZ = 65535;

int log2_of(int power);
/// At least 1.
int floor_power_of_two(int64_t value);

/// Whether a counter that runs up to `limit` needs 64 bits.
bool needs_64_bits(const Formula& limit);

/// Which of templates/kernels it instantiates.
enum class Form : uint8_t {
  kHoldRows,
  kSumHeldRows,
  kWalkRows,
  kFinishRows,
  kStartSegments,
  kWalkChunks,
  kFindSieve,
  kSiftRows,
  kRankHeldRows,  ///< This and all that follow take rankings.
  kRankRows,
  kFindPeaks,
  kRankSegments,
  kRankShortSegments,
  kFindPeaksOfChunks,
};

/// What each lane takes. templates/lanes.h explains the bit fields.
struct Tiling {
  Formula low_bits;
  Formula along_bits;
  int columns = 1;        ///< Neighbouring rows a lane.
  int depth = 1;          ///< Steps along the walked axis in one load.
  int loads = 1;          ///< Along the walked axis, in a whole batch.
  int rows = 1;           ///< Outer rows in one batch.
  Formula row_lane_bits;  ///< Further bits of the team, which pick an outer row.
  int repeat = 1;         ///< Groups of rows that a lane holds.
  int slots = 0;          ///< Of the portable order, that a lane has at a time.
  int block_bits = 0;     ///< Of the workgroup; 0 leaves it to the planner.
  /// A workgroup is one team, so one function is launched with a block for each size of team.
  bool is_one_team = false;
};

struct Tiles {
  int block = 256;
  Formula count;
  Formula grid;        ///< Workgroups in x.
  Formula layers = 1;  ///< Workgroups in z.
  bool loops = false;
  bool has_wide_outputs = false;
};

/// HIP wraps past 2^32 work-items, so the grid is capped, and workgroups stride over the tiles.
Tiles tiles_of(int block, const Formula& count, const Formula& outputs);

/// The same with a workgroup for every tile, in as many layers as that takes. It spares a kernel
/// the loop, and all that LLVM hoists out of one. The loader refuses a grid of 2^31 tiles.
Tiles layered_tiles_of(int block, const Formula& count, const Formula& outputs);

struct Strips {
  Formula per_line = 1;
  Formula bands = 1;
  Formula strip = 1;  ///< The columns of a tile,
  Formula band = 1;   ///< and its lines.
  /// From a band to the next, where lanes add their own lines to that.
  std::optional<Step> band_step;
  bool repeats_columns = false;
  bool whole_lines = false;
  bool whole_strips = false;
};

struct Walk {
  Formula whole;
  Formula tail;
  Formula tail_share;
  int tail_loads = 0;
  int sure_loads = 0;
  int single_loads = 0;
  int largest_piece = 0;
  uint64_t contiguous = 0;  ///< A bit for each access, like `nontemporal`.
  uint64_t steady = 0;      ///< The inputs that are the same in all of a lane's columns.
  uint64_t nontemporal = 0;
  Formula streams;  ///< Whether `nontemporal` applies.
  bool moves_back = false;
  bool one_batch = false;
  bool whole_batches = false;
  bool two_levels = false;
};

struct Split {
  Formula is_split;
  Formula parts = 1;
  Formula walk_parts = 1;
  Formula outer_parts = 1;
  Formula layer_bits;  ///< Each tile is 2^this of them, which share the parts that y cannot count.
  Formula partial_bits;
  Formula slots;
  int part_loads = 1;
  bool chains_parts = false;
};

/// A member of the Geometry that only some forms have.
struct Member {
  enum class Kind : uint8_t {
    kConstant,
    kBounded,
    kU32,
    kI64,
    kOutput,    ///< Of the type that counts tiles.
    kPosition,  ///< Of the type that counts steps.
    kDivisor,   ///< Divides a kOutput.
    kStep,
    kPass,       ///< Each launch gives its own, from `value` to `last`.
    kWorkspace,  ///< As an array of words.
  };

  Kind kind;
  std::string name;
  Formula value;
  Step step;
  int last = 0;
};

inline Member pass_member(const std::string& name, int first, int last) {
  return {.kind = Member::Kind::kPass, .name = name, .value = first, .last = last};
}

struct Function {
  std::string name;
  Form form = Form::kWalkRows;
  Memory memory = Memory::kNothing;
  Traversal traversal;  ///< With the bounds that hold whenever this function runs.
  Tiling tiling;
  Tiles tiles;
  std::optional<Strips> strips;
  Walk walk;
  Split split;
  Formula subtree_bits;  ///< Of the parts that one lane of the second launch combines as a tree.
  bool has_wide_positions = false;
  std::vector<Member> members;

  Formula team_bits() const;
  /// Of the workgroups that it is launched with. Only those may split a row.
  int least_block() const;
};

}  // namespace foldsmith
