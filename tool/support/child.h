#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "tool/support/descriptor.h"

namespace foldsmith {

/// A forked copy of this process, and the socket over which the two exchange messages. Each of them
/// has this object.
class Child {
 public:
  /// A list of byte strings.
  using Message = std::vector<std::string>;

  /// Returns in both processes, or throws Error. The child gets `orphan_signal` if its parent dies.
  explicit Child(int orphan_signal);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { kill(); }

  bool is_this_process() const { return is_this_process_; }
  /// For poll().
  int socket() const { return socket_.get(); }

  /// False if the other process is gone.
  bool send(const Message& message) const;
  /// Waits for the next message. Nothing if the other process is gone.
  std::optional<Message> receive() const;

  /// For the parent. Both return the child's wait status.
  int wait();
  int kill();

 private:
  Descriptor socket_;
  pid_t process_ = 0;  ///< 0 in the child, and once the child has ended.
  bool is_this_process_ = false;
};

}  // namespace foldsmith
