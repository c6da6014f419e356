#pragma once

#include <cstddef>
#include <functional>

namespace foldsmith {

/// Calls work(item, thread) for each item in [0, count), in order, on up to `threads` threads,
/// which are numbered from 0. The first exception stops the loop and is passed on.
void in_parallel(size_t count, int threads, const std::function<void(size_t, size_t)>& work);

}  // namespace foldsmith
