#pragma once

#include <link.h>

#include "runtime/hip.h"

namespace foldsmith::runtime {

/// All of the table, for the tool and the Python package. The loader includes none of this.
struct WholeHip : Hip {
  FOLDSMITH_OTHER_HIP_FUNCTIONS(FOLDSMITH_HIP_MEMBER)

  /// The file that open() found. It lives for good.
  const char* path() const {
    const link_map* loaded = nullptr;
    dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&loaded));
    return loaded->l_name;
  }

  /// Comes after open(). Gives the name of a function that the library lacks, or null.
  const char* find_others() {
    const char* missing = nullptr;
    FOLDSMITH_OTHER_HIP_FUNCTIONS(FOLDSMITH_FIND_HIP_MEMBER)
    return missing;
  }
};

}  // namespace foldsmith::runtime
