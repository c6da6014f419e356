#pragma once

#include <cstddef>
#include <memory>

#include "python/native/hip.h"
#include "python/native/view.h"

namespace foldsmith::python {

/// Device memory for a call that has no tensor to take PyTorch's allocator from. hipMalloc and
/// hipFree take tens of microseconds, and the latter waits for the device, so a block that is done
/// with is kept for the next request on its stream, which orders the two uses. Destroying one calls
/// nothing of HIP's, and any thread may do it. All else needs its device to be current.
class Block {
 public:
  /// A block of no bytes has a null pointer.
  Block(const Queue& queue, size_t bytes);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block();

  char* data() const { return data_; }
  const Queue& queue() const { return queue_; }

  /// Orders the work that `user` is about to get after the block's last write.
  void prepare_for(const Queue& user, bool writes);
  /// Makes the host wait for whatever may be writing it.
  void wait_for_writes() const;
  /// Says that the last write has finished.
  void settle() { is_settled_ = true; }
  /// Says that an unknown stream may use it.
  void share() { is_shared_ = true; }

 private:
  char* data_ = nullptr;
  size_t bytes_;
  Queue queue_;  ///< Of the last write.
  bool is_settled_ = false;
  bool is_shared_ = false;  ///< So it can be used again only after the device has been idle.
  /// A graph writes it, on whichever stream replays that. Nothing tells when the graph is gone, so
  /// it can never be used again.
  bool is_captured_ = false;
};

/// Memory for the type, shape and strides of `view`, which gets its address.
std::shared_ptr<Block> allocate(const Queue& queue, View& view);

/// Returns the memory of all finished blocks to HIP, which waits for their devices.
void free_cached_blocks();

}  // namespace foldsmith::python
