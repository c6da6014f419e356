#pragma once

#include <cstddef>
#include <string>

// Finds and opens comgr. That waits for the first use, because loading it takes several times as
// long as a whole build that finds everything in the cache. Every function throws Error, which says
// how to get a comgr.

namespace foldsmith::comgr {

/// The file, from the first of the places that docs/install.md lists.
const std::string& library_path();

struct Library {
  void* handle = nullptr;
  size_t major = 0;
  size_t minor = 0;
};

/// Opens the library, unless it is open, and refuses a version whose numbering we do not know.
const Library& open_library();

/// The address of one of the library's functions.
void* find(const char* name);

}  // namespace foldsmith::comgr
