#pragma once

#include <string>
#include <string_view>

#include "tool/compile/assembly.h"

namespace foldsmith {

/// Once the vector ALU of a gfx12 processor has read a pair of scalar registers, a later write to
/// that pair may not have arrived when an instruction reads it, unless an s_wait_alu lies between.
/// LLVM knows this from version 20 (llvm-project pull request 118750).
///
/// Adds the waits that LLVM's assembly for gfx12 lacks. At worst that doubles the code's length.
std::string add_scalar_waits(std::string_view assembly);

/// The rules of that hazard: what may be true at one place in the code, by any path to it. Counters
/// are the bits of s_wait_alu's operand that are 0.
class ScalarHazards {
 public:
  bool operator==(const ScalarHazards&) const = default;

  void include(const ScalarHazards& other);
  /// For where other code has run.
  void expose_all();
  void wait_for(uint16_t counters);
  /// Moves past an instruction. Returns the counters that must be waited for before it.
  uint16_t pass(const AssemblyLine& line);

 private:
  RegisterSet::Scalars exposed_;  ///< The pairs that the vector ALU has read.
  // Writes to those that may be under way.
  RegisterSet::Scalars from_scalar_alu_;
  RegisterSet::Scalars from_vector_alu_;
};

}  // namespace foldsmith
