#pragma once

#include <string>

namespace foldsmith {

/// A kernel whose first arguments are preloaded into registers starts with 256 bytes that only
/// firmware without that feature runs. LLVM 19 puts a trap there. This puts the loads there
/// instead, as later versions do, whose assembly it leaves as it is.
std::string add_argument_loads(std::string assembly);

}  // namespace foldsmith
