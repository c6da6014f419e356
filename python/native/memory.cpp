#include "python/native/memory.h"

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "python/native/errors.h"

namespace foldsmith::python {
namespace {

constexpr size_t kLeastBytes = 512;
/// Past this, a request that the cache cannot meet empties it.
constexpr size_t kMostCachedBytes = size_t{1} << 30;
/// One wait for the device makes this many shared blocks, or bytes of them, usable again.
constexpr size_t kSharedBlocksPerWait = 256;
constexpr size_t kSharedBytesPerWait = size_t{256} << 20;

/// Eight sizes for each doubling, so that a size that varies finds a block and wastes little.
size_t block_size(size_t bytes) {
  const size_t step = std::max(std::bit_floor(bytes) / 8, kLeastBytes);
  return (bytes + step - 1) / step * step;
}

/// One device's finished blocks. It is locked only to move them, never during a call of HIP.
class Cache {
 public:
  /// The least block of `bytes` to twice that, whose size `bytes` becomes. Null if there is none.
  char* take(void* stream, size_t& bytes) {
    const std::scoped_lock lock(mutex_);
    const auto found = by_stream_.lower_bound({stream, bytes});
    if (found == by_stream_.end() || found->first > std::pair(stream, 2 * bytes)) return nullptr;
    char* data = found->second;
    bytes = found->first.second;
    by_stream_.erase(found);
    bytes_ -= bytes;
    return data;
  }

  void put(void* stream, char* data, size_t bytes) {
    const std::scoped_lock lock(mutex_);
    by_stream_.insert({{stream, bytes}, data});
    bytes_ += bytes;
  }

  void put_shared(char* data, size_t bytes) {
    const std::scoped_lock lock(mutex_);
    shared_.emplace_back(data, bytes);
    shared_bytes_ += bytes;
  }

  /// Hands the shared blocks to a stream, if there are enough to be worth the wait.
  void reclaim_shared(void* stream) {
    std::unique_lock lock(mutex_);
    if (shared_.size() < kSharedBlocksPerWait && shared_bytes_ < kSharedBytesPerWait) return;
    const Shared reclaimed = std::exchange(shared_, {});
    shared_bytes_ = 0;
    lock.unlock();
    wait_for_device();
    for (const auto& [data, bytes] : reclaimed) put(stream, data, bytes);
  }

  /// Frees all, if the streams' blocks come to `least_bytes`.
  void empty(size_t least_bytes = 0) {
    std::unique_lock lock(mutex_);
    if (bytes_ < least_bytes) return;
    const ByStream by_stream = std::exchange(by_stream_, {});
    const Shared shared = std::exchange(shared_, {});
    bytes_ = shared_bytes_ = 0;
    lock.unlock();
    for (const auto& [key, data] : by_stream) check_hip(hip().free(data), "hipFree");
    for (const auto& [data, bytes] : shared) check_hip(hip().free(data), "hipFree");
  }

 private:
  using ByStream = std::multimap<std::pair<void*, size_t>, char*>;
  using Shared = std::vector<std::pair<char*, size_t>>;

  std::mutex mutex_;
  ByStream by_stream_;
  size_t bytes_ = 0;
  Shared shared_;
  size_t shared_bytes_ = 0;
};

/// Never destroyed, because a framework may drop an array at any time.
struct Caches {
  std::mutex mutex;
  std::map<int, Cache> by_device;
};

Caches& caches() {
  static auto* const all = new Caches;
  return *all;
}

Cache& cache_of(int device) {
  const std::scoped_lock lock(caches().mutex);
  return caches().by_device[device];
}

/// `may_wait` allows what a capture forbids. `bytes` may grow.
char* allocate_afresh(const Queue& queue, size_t& bytes, bool may_wait) {
  const RelaxedCapture relaxed;
  Cache& cache = cache_of(queue.device);
  if (may_wait) {
    cache.reclaim_shared(queue.stream);
    if (char* data = cache.take(queue.stream, bytes)) return data;
    cache.empty(kMostCachedBytes);
  }
  void* data = nullptr;
  int error = hip().allocate(&data, bytes);
  if (error == runtime::kHipErrorOutOfMemory && may_wait) {
    hip().get_last_error();
    cache.empty();
    error = hip().allocate(&data, bytes);
  }
  if (error != 0) check_hip(error, ("hipMalloc of " + std::to_string(bytes) + " bytes").c_str());
  return static_cast<char*>(data);
}

}  // namespace

Block::Block(const Queue& queue, size_t bytes) : bytes_(block_size(bytes)), queue_(queue) {
  if (bytes == 0) return;
  is_captured_ = queue.is_capturing();
  if (!is_captured_) data_ = cache_of(queue.device).take(queue.stream, bytes_);
  if (data_ == nullptr) data_ = allocate_afresh(queue, bytes_, !is_captured_);
}

Block::~Block() {
  if (data_ == nullptr || is_captured_) return;
  Cache& cache = cache_of(queue_.device);
  if (is_shared_) {
    cache.put_shared(data_, bytes_);
  } else {
    cache.put(queue_.stream, data_, bytes_);
  }
}

void Block::prepare_for(const Queue& user, bool writes) {
  if (is_captured_ || (user.stream != queue_.stream && !is_settled_)) {
    // No event stands for a write by a graph that is complete, or from before a capture.
    if (is_captured_ != queue_.is_capturing() && !user.is_capturing()) {
      wait_for_device();
    } else if (user.stream != queue_.stream) {
      user.wait_for(queue_.stream);
    }
  }
  if (user.stream != queue_.stream) is_shared_ = true;
  if (writes) {
    queue_ = user;
    is_settled_ = false;
    is_captured_ = is_captured_ || user.is_capturing();
  }
}

void Block::wait_for_writes() const {
  if (is_shared_ || is_captured_ || queue_.is_capturing()) return wait_for_device();
  if (!is_settled_) queue_.synchronize();
}

std::shared_ptr<Block> allocate(const Queue& queue, View& view) {
  const Reach reach = view.reach();
  auto block = std::make_shared<Block>(queue, reach.bytes);
  view.data = block->data() - reach.first;
  return block;
}

void free_cached_blocks() {
  std::vector<int> devices;
  {
    const std::scoped_lock lock(caches().mutex);
    for (const auto& [device, cache] : caches().by_device) devices.push_back(device);
  }
  for (const int device : devices) {
    const DeviceScope scope(device);
    const RelaxedCapture relaxed;
    cache_of(device).empty();
  }
}

}  // namespace foldsmith::python
