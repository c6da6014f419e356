#include "tool/compile/comgr_library.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include <cstdlib>
#include <filesystem>

#include "tool/compile/comgr_api.h"
#include "tool/support/error.h"

namespace foldsmith::comgr {
namespace {

namespace fs = std::filesystem;

constexpr int kOpenMode = RTLD_LAZY | RTLD_LOCAL;
constexpr const char* kFileNames[] = {"libamd_comgr.so.3", "libamd_comgr.so.2", "libamd_comgr.so"};

[[noreturn]] void refuse(std::string_view cause) {
  throw Error(fmt::format(
      "{}\n"
      "foldsmith compiles and simulates with comgr 2.7 to 3.x, which is part of ROCm 6.1 and "
      "later\n"
      "and of PyTorch for ROCm. To get it alone: conda install -c conda-forge rocm-comgr\n"
      "To choose one, set FOLDSMITH_COMGR_LIBRARY to its libamd_comgr.so, or ROCM_PATH to its "
      "ROCm.",
      cause));
}

/// Empty if it is not set.
fs::path setting(const char* variable) {
  const char* value = secure_getenv(variable);
  return value == nullptr ? "" : value;
}

/// The program or shared library that this code is part of.
fs::path own_file() {
  Dl_info ignored{};
  link_map* module = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_file), &ignored, reinterpret_cast<void**>(&module),
          RTLD_DL_LINKMAP);
  std::error_code error;
  return fs::canonical(*module->l_name != '\0' ? module->l_name : "/proc/self/exe", error);
}

fs::path search() {
  if (fs::path chosen = setting("FOLDSMITH_COMGR_LIBRARY"); !chosen.empty()) return chosen;
  const std::pair<fs::path, const char*> places[] = {
      {own_file().parent_path().parent_path(), "lib/foldsmith"},
      {setting("ROCM_PATH"), "lib"},
      {setting("CONDA_PREFIX"), "lib"},
      {"/opt/rocm", "lib"}};
  for (const auto& [prefix, folder] : places) {
    for (const char* name : kFileNames) {
      std::error_code ignored;
      if (!prefix.empty() && exists(prefix / folder / name, ignored)) return prefix / folder / name;
    }
  }
  // The dynamic linker says where it would find a library only by loading it.
  for (const char* name : kFileNames) {
    const link_map* loaded = nullptr;
    void* handle = dlopen(name, kOpenMode);
    if (handle != nullptr && dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) == 0) {
      return loaded->l_name;
    }
  }
  refuse(
      "cannot find the GPU compiler in $ROCM_PATH/lib, $CONDA_PREFIX/lib, /opt/rocm/lib or on the "
      "library path");
}

}  // namespace

const std::string& library_path() {
  static const std::string path = [] {
    const fs::path found = search();
    std::error_code error;
    // Links are followed, because comgr finds its own libraries from the path that opens it.
    const fs::path file = canonical(found, error);
    if (error) {
      refuse(fmt::format("cannot open the GPU compiler {}: {}", found.string(), error.message()));
    }
    return file.string();
  }();
  return path;
}

const Library& open_library() {
  static const Library library = [] {
    const std::string& path = library_path();
    Library opened{.handle = dlopen(path.c_str(), kOpenMode)};
    if (opened.handle == nullptr) {
      refuse(fmt::format("cannot load the GPU compiler {}: {}", path, dlerror()));
    }
    void* get_version = dlsym(opened.handle, "amd_comgr_get_version");
    if (get_version == nullptr) refuse(fmt::format("{} is not comgr", path));
    reinterpret_cast<api::get_version*>(get_version)(&opened.major, &opened.minor);
    if (opened.major != 3 && (opened.major != 2 || opened.minor < 7)) {
      refuse(fmt::format("cannot use {}, which is comgr {}.{}", path, opened.major, opened.minor));
    }
    return opened;
  }();
  return library;
}

void* find(const char* name) {
  void* address = dlsym(open_library().handle, name);
  if (address == nullptr) refuse(fmt::format("{} lacks {}", library_path(), name));
  return address;
}

}  // namespace foldsmith::comgr
