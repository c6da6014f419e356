#include "tool/compile/cache.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "tool/support/descriptor.h"
#include "tool/support/digest.h"
#include "tool/support/error.h"
#include "tool/support/files.h"

// FOLDER/foldsmith-v1/ab/cdef... holds digest({key, value}) and then the value of key abcdef...
// The file `usage` beside those folders has one byte for each block in use. Appending to it is
// atomic and its length is the total, so nothing has to be listed until the bound is reached.
// A reservation is a lock on one byte of the empty file `reserved`, at an offset taken from the
// key.

namespace foldsmith {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kBlockBytes = 4096;

uint64_t blocks_of(uint64_t bytes) { return (bytes + kBlockBytes - 1) / kBlockBytes; }

fs::path environment_path(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

struct CachedFile {
  fs::file_time_type last_used;
  uint64_t blocks = 0;
  fs::path path;
};

/// Others may add and remove entries meanwhile.
std::vector<CachedFile> list_entries(const fs::path& folder) {
  std::vector<CachedFile> entries;
  std::error_code error;
  for (fs::recursive_directory_iterator file(folder, error), end; file != end;
       file.increment(error)) {
    if (file.depth() != 1) continue;
    const uint64_t bytes = file->file_size(error);
    if (!error) entries.push_back({file->last_write_time(error), blocks_of(bytes), file->path()});
  }
  return entries;
}

}  // namespace

Cache::Cache(const fs::path& folder, uint64_t max_bytes)
    : folder_(folder.empty() ? folder : folder / "foldsmith-v1"),
      max_blocks_(max_bytes / kBlockBytes) {}

fs::path Cache::default_folder() {
  if (fs::path chosen = environment_path("FOLDSMITH_CACHE_DIR"); !chosen.empty()) return chosen;
  if (const fs::path caches = environment_path("XDG_CACHE_HOME"); caches.is_absolute()) {
    return caches / "foldsmith";
  }
  const fs::path home = environment_path("HOME");
  return home.empty() ? home : home / ".cache" / "foldsmith";
}

fs::path Cache::path_of(const std::string& key) const {
  return folder_ / key.substr(0, 2) / key.substr(2);
}

std::optional<std::string> Cache::find(const std::string& key) const {
  if (folder_.empty()) return std::nullopt;
  const fs::path path = path_of(key);
  std::string entry;
  try {
    entry = read_file(path, max_blocks_ * kBlockBytes);
  } catch (const Error&) {
    return std::nullopt;
  }
  const std::string checksum = entry.substr(0, kDigestLength);
  entry.erase(0, kDigestLength);
  if (checksum != digest({key, entry})) return std::nullopt;
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return entry;
}

void Cache::store(const std::string& key, std::string_view value) {
  if (folder_.empty() || !failure_.empty()) return;
  const std::string entry = digest({key, value}).append(value);
  if (blocks_of(entry.size()) > max_blocks_ / 4) return;
  const fs::path path = path_of(key);
  try {
    make_folder(path.parent_path());
    account_for(entry.size());
    write_file(path, entry);
  } catch (const Error& error) {
    failure_ = error.what();
  }
}

Descriptor Cache::reserve(const std::string& key,
                          const std::function<void()>& before_waiting) const {
  if (folder_.empty()) return Descriptor();
  std::error_code ignored;
  create_directories(folder_, ignored);
  Descriptor file(open((folder_ / "reserved").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  const struct flock byte = {.l_type = F_WRLCK,
                             .l_whence = SEEK_SET,
                             .l_start = std::stol(key.substr(0, 15), nullptr, 16),
                             .l_len = 1};
  if (file && fcntl(file.get(), F_SETLK, &byte) != 0 && (errno == EAGAIN || errno == EACCES)) {
    before_waiting();
    fcntl(file.get(), F_SETLKW, &byte);
  }
  return file;
}

void Cache::account_for(uint64_t bytes) const {
  const fs::path path = folder_ / "usage";
  const Descriptor usage(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  const uint64_t added = blocks_of(bytes);
  bool is_counted = usage && usage.write_all(std::string(added, '\0'));
  if (is_counted && std::cmp_greater(lseek(usage.get(), 0, SEEK_END), max_blocks_)) {
    is_counted = ftruncate(usage.get(), static_cast<off_t>(evict() + added)) == 0;
  }
  if (!is_counted) {
    throw Error(fmt::format("cannot write {}: {}", path.string(), std::strerror(errno)));
  }
}

/// Makes room for a quarter of the bound, and returns the blocks still in use.
uint64_t Cache::evict() const {
  std::vector<CachedFile> entries = list_entries(folder_);
  std::ranges::sort(entries, std::greater(), &CachedFile::last_used);
  uint64_t kept = 0;
  uint64_t seen = 0;
  for (const CachedFile& entry : entries) {
    seen += entry.blocks;
    if (seen <= max_blocks_ - max_blocks_ / 4) {
      kept = seen;
    } else {
      unlink(entry.path.c_str());
    }
  }
  return kept;
}

}  // namespace foldsmith
