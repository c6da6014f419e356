#include "tool/support/parallel.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

namespace foldsmith {

void in_parallel(size_t count, int threads, const std::function<void(size_t, size_t)>& work) {
  std::atomic<size_t> next = 0;
  const auto take_items = [&](size_t thread) {
    try {
      for (size_t item = next++; item < count; item = next++) work(item, thread);
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> others;
  for (size_t thread = 1; thread < std::min<size_t>(threads, count); ++thread) {
    others.push_back(std::async(std::launch::async, take_items, thread));
  }
  take_items(0);
  for (std::future<void>& other : others) other.get();
}

}  // namespace foldsmith
