#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "tool/simulator/isa/instruction.h"
#include "tool/simulator/isa/width.h"

namespace foldsmith::sim {

/// A load or store in which each lane has its own address.
struct VectorMemoryForm {
  enum Space : uint8_t { kGlobal, kFlat, kLds, kScratch };
  enum Half : uint8_t { kWhole, kLow, kHigh };

  /// ds_read2 and ds_write2 have two of these, everything else one.
  struct Part {
    int data;
    int64_t offset;
  };

  Space space = kGlobal;
  bool store = false;
  Width width;
  Half half = kWhole;
  bool counts_as_load = true;  ///< On RDNA, stores have a counter of their own.
  Operand address;             ///< Null only for scratch.
  Operand base;                ///< A scalar pair, for scratch one scalar, or null.
  /// Four scalars that describe a buffer, with the space kScratch. Only their value tells whether
  /// it is in global memory, or is the scratch of a target before gfx942 and gfx11. In that case
  /// `base` counts the bytes of all lanes together.
  Operand buffer;
  std::vector<Part> parts;
};

std::unique_ptr<Instruction> make_vector_memory(const VectorMemoryForm& form);

}  // namespace foldsmith::sim
