#include "tool/compile/compiler_info.h"

#include <fmt/format.h>
#include <link.h>
#include <sys/stat.h>

#include <charconv>
#include <cstdlib>
#include <cstring>

#include "tool/compile/comgr_library.h"
#include "tool/compile/compiler.h"
#include "tool/support/digest.h"
#include "tool/support/pack.h"

namespace foldsmith {
namespace {

// As in the table of docs/install.md.
constexpr const char* kNewestComgr = "3.0";
constexpr int kNewestLlvm = 21;

/// The libraries are hundreds of megabytes, too many to hash in every build. Name, size and time
/// stand in for the content; unlike a path, they survive unpacking a package elsewhere.
std::string identity_of(const std::vector<std::string>& libraries) {
  std::string identity;
  for (const std::string& library : libraries) {
    struct stat status = {};
    stat(library.c_str(), &status);
    identity += fmt::format("{}:{}:{};", library.substr(library.rfind('/') + 1), status.st_size,
                            status.st_mtime);
  }
  return identity;
}

/// comgr, and the parts of LLVM that were not linked into it.
std::vector<std::string> loaded_compiler_libraries() {
  comgr::open_library();
  std::vector<std::string> libraries = {comgr::library_path()};
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t /*size*/, void* found) {
        const std::string name = std::filesystem::path(library->dlpi_name).filename();
        if (name.starts_with("libLLVM") || name.starts_with("libclang") ||
            name.starts_with("liblld")) {
          static_cast<std::vector<std::string>*>(found)->emplace_back(library->dlpi_name);
        }
        return 0;
      },
      &libraries);
  return libraries;
}

/// The cache entry is the version, the identity, the processors and the libraries. Nothing if one
/// of those libraries has changed.
std::optional<CompilerInfo> parse_entry(const std::string& entry) {
  const std::vector<std::string> parts = unpack(entry);
  if (identity_of(unpack(parts.at(3))) != parts[1]) return std::nullopt;
  return CompilerInfo{.version = parts[0], .processors = unpack(parts[2]), .identity = parts[1]};
}

}  // namespace

CompilerInfo describe_compiler(Cache& cache) {
  const char* search_path = std::getenv("LD_LIBRARY_PATH");  // It may choose another LLVM.
  const std::string key =
      digest({"compiler 3", comgr::library_path(), search_path == nullptr ? "" : search_path});
  if (const std::optional<std::string> entry = cache.find(key)) {
    if (std::optional<CompilerInfo> known = parse_entry(*entry)) return *known;
  }
  const std::vector<std::string> libraries = loaded_compiler_libraries();
  CompilerInfo info{compiler_version(), compiler_processors(), identity_of(libraries)};
  const std::string parts[] = {info.version, info.identity, pack(info.processors), pack(libraries)};
  cache.store(key, pack(parts));
  return info;
}

CompilerInfo describe_compiler() {
  Cache none;
  return describe_compiler(none);
}

std::optional<std::string> warn_of_untried(const CompilerInfo& compiler,
                                           std::string_view code_object) {
  constexpr std::string_view kStamp = "clang version ";
  int llvm = 0;
  if (const size_t at = code_object.find(kStamp); at != std::string_view::npos) {
    std::from_chars(code_object.data() + at + kStamp.size(), code_object.end(), llvm);
  }
  if (llvm <= kNewestLlvm && strverscmp(compiler.version.c_str(), kNewestComgr) <= 0) {
    return std::nullopt;
  }
  return fmt::format(
      "comgr {} with LLVM {} is newer than any that foldsmith has been run with; check the result "
      "with `foldsmith verify`",
      compiler.version, llvm);
}

}  // namespace foldsmith
