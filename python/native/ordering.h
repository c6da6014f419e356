#pragma once

#include <span>
#include <vector>

#include "python/native/operand.h"

namespace foldsmith::python {

/// Chooses a call's stream, and makes the kernel look to each array's library like work of its own.
/// Then no array needs to be held past the call, and no caller has to wait for a result.
class Ordering {
 public:
  /// Unless the caller names a stream, the first library that has a current one decides, or else
  /// the first of our own arrays.
  Ordering(int device, std::optional<Stream> named, std::span<const Operand> operands);

  const Queue& queue() const { return queue_; }
  nb::handle stream_owner() const { return owner_; }

  /// The stream for which to borrow that library's arrays.
  void* stream_for(const Producer& producer) const;

  /// Whether the kernel goes into a graph that some library knows nothing of.
  bool is_captured_apart() const;

  /// Makes the queue wait for the libraries' current streams.
  void enter() const;
  /// Makes those wait for the queue. For a library that names none, the host waits.
  void leave() const;

 private:
  struct Asked {
    const Producer* producer;
    std::optional<void*> stream;
  };

  Queue queue_;
  nb::object owner_;
  std::vector<Asked> elsewhere_;  ///< The libraries that are not working on the queue.
};

}  // namespace foldsmith::python
