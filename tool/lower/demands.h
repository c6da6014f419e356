#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tool/ir/product.h"

// All that tiling may know of a kernel: where its operands lie, and how much its stages ask of a
// lane. No op and no expression appears here.

namespace foldsmith {

/// How anything that moves evenly along each axis is reached: an input, the offsets, an output, a
/// coordinate or the index.
struct Access {
  std::vector<Product> strides;  ///< In elements, one for each axis of the kernel's shape.
  Product rank_stride{0};        ///< Between the places of a top-k.
  Product segment_stride{0};
  int bytes = 0;  ///< Of an element; 0 if it is not in memory.
  bool is_input = false;
  bool is_per_row = false;
  bool is_full = false;            ///< It moves along every axis.
  bool has_subscripts = false;     ///< They move it too, in a way that no stride tells.
  bool has_named_strides = false;  ///< On every axis.
  bool is_shared = false;          ///< Another access loads from the same array.
  /// It is stored two to a byte, so a lane must take both. All such have one packed axis.
  bool stores_pairs = false;
};

/// The cuts of a kernel's one reduced axis.
struct Segments {
  Product count;
  int64_t longest = 0;  ///< As much of the axis as offsets of their type can reach.
};

/// The elements that a kernel ranges over.
struct Space {
  std::vector<Dim> dims;
  std::vector<Product> extents;
  std::vector<int> axes;  ///< The reduced ones.
  std::optional<Segments> segments;
  /// If above 0, neighbouring lanes of a wave must take each so many elements, in logical order, as
  /// one piece each. It is a power of two, and divides the length of a row.
  int window = 0;
  /// The inputs, the outputs, the coordinates that are read, and last the index. That stays 0 if
  /// nothing needs it.
  std::vector<Access> accesses;
};

/// What a team does with a row between passes.
enum class Memory : uint8_t {
  kHoldsValues,  ///< It keeps the inputs, and per-element values that a later pass reads again.
  kHoldsInputs,  ///< It keeps only the inputs.
  kNothing,      ///< It loads them again.
};

/// What one schedule of a kernel's stages asks of a lane.
struct Work {
  int levels = 0;         ///< Passes that fold. Pass number `levels` ranks and stores elements.
  int element_bytes = 1;  ///< The most for each element that a lane keeps in registers.
  int state_bytes = 0;    ///< Of all levels.
  int cost = 0;           ///< Roughly the instructions an element takes.
  int ranks = 0;          ///< The most elements of a row that are selected.
  int rankings = 0;       ///< The orders that they are selected in.
  int peak_words = 0;     ///< What selecting keeps in the workspace for each block of a row.
  int first_sifted = 0;  ///< The levels from here on, and before `sifted_end`, need only the blocks
  int sifted_end = 0;    ///< of a row that have the greatest peaks.
  bool searches = false;  ///< Some level takes several trips over a whole row, with one team.
  bool rounds = false;    ///< The order of combining can change a result.
  bool has_masks = false;
  bool reads_index = false;
  bool stores_elements = false;
  bool stores_results = false;
  bool aliases_results = false;
  /// Lanes must meet a row's elements in logical order, and each part of it must be one stretch.
  bool is_in_order = false;
  int split_levels = 0;  ///< Of `levels`, those that only a row in several parts needs.

  int walks() const { return levels + (stores_elements || ranks > 0 ? 1 : 0); }
  int unsplit_walks() const { return walks() - split_levels; }
  /// Whether it numbers the vectors of a row in logical order.
  bool selects() const { return ranks > 0 || searches; }
  /// Whether it reads each element once, and replaces nothing that it reads. Its loads may then
  /// overlap, and just one lane needs a row's results.
  bool is_one_trip() const { return levels == 1 && walks() == 1 && !aliases_results && !searches; }
};

struct Demands {
  Space space;
  std::array<Work, 3> works;  ///< For each Memory.
  /// Exact reducers give the same bits in any order, so they are portable without this.
  bool follows_portable_order = false;
  int least_count = 0;    ///< Shorter rows have no answer,
  std::string too_short;  ///< and this says why.

  const Work& work(Memory memory = Memory::kNothing) const {
    return works[static_cast<size_t>(memory)];
  }
};

}  // namespace foldsmith
