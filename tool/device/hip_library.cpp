#include "tool/device/hip_library.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include "tool/device/search/open_hip.h"
#include "tool/support/error.h"

namespace foldsmith {
namespace {

/// Without a name, searches as the loader does.
HipLibrary open_library(const char* name) {
  HipLibrary hip{};
  if (const char* error = foldsmith_open_hip(hip, name)) throw Error(error);
  if (const char* missing = hip.find_others())
    throw Error(fmt::format("{} has no function {}", hip.path(), missing));
#define FOLDSMITH_FIND(name) \
  hip.name = reinterpret_cast<decltype(&::name)>(dlsym(hip.handle, #name));
  FOLDSMITH_SIMULATOR_FUNCTIONS(FOLDSMITH_FIND)
#undef FOLDSMITH_FIND
  return hip;
}

}  // namespace

const HipLibrary& HipLibrary::simulator() {
  static const HipLibrary library = [] {
    // The tool's run path leads to it.
    runtime::WholeHip found{};
    found.handle = dlopen("libfoldsmith_sim.so", RTLD_NOW | RTLD_LOCAL);
    if (found.handle == nullptr)
      throw Error(fmt::format("cannot open the simulator: {}", dlerror()));
    HipLibrary opened = open_library(found.path());
    opened.foldsmith_sim_set_quiet(1);
    return opened;
  }();
  return library;
}

const HipLibrary& HipLibrary::of_user() {
  static const HipLibrary library = open_library(nullptr);
  return library;
}

}  // namespace foldsmith
