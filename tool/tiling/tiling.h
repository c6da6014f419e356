#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "tool/target/target.h"
#include "tool/tiling/formula.h"

// How every family's functions spread over workgroups and lanes; see templates/geometry.h.

namespace foldsmith {

inline constexpr int kLoadBytes = 16;
inline constexpr int kCacheLineBytes = 128;
/// Eight lanes of 128 bits read a whole cache line.
inline constexpr int kLineLaneBits = 3;
inline constexpr int kMaxGridYZ = 65535;
/// Four workgroups of 256 are half of a CU's waves on every target. More only lengthens a second
/// launch.
inline constexpr int kThreadsPerUnit = 1024;
/// The largest cache in front of any target's memory. Only larger inputs gain from bypassing it.
inline constexpr int64_t kCacheBytes = int64_t{256} << 20;

int log2_of(int power);
/// At least 1.
int floor_power_of_two(int64_t value);

/// Whether a counter that runs up to `limit` needs 64 bits.
bool needs_64_bits(const Formula& limit);

/// The CU count for deciding between variants. It is a constant where `work` is, so that a fixed
/// shape has one variant; and never above a real part's, so that each variant can occur.
Formula deciding_units(const Target& target, const Formula& work);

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

/// templates/lanes.h explains the bit fields.
struct Teams {
  Formula low_bits;
  Formula along_bits;
  int max_end = 0;
  bool repeats = false;
};

Teams teams_of(const Tiles& tiles, const Formula& low_bits, const Formula& along_bits);

/// One GPU function, as the loader and `explain` see it.
struct GpuFunction {
  std::string name;
  int block = 0;
  std::array<Formula, 3> grid;
  Formula lanes_per_output;
  int outputs_per_lane = 1;
  int elements_per_load = 1;
  int loads_in_flight = 1;
};

}  // namespace foldsmith
