#include "tool/support/child.h"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "tool/support/error.h"
#include "tool/support/pack.h"

// On the socket a message is its size in bytes, and then its parts, packed.

namespace foldsmith {

Child::Child(int orphan_signal) {
  std::array<int, 2> ends = {-1, -1};
  const bool is_connected = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0;
  Descriptor parents_end(ends[0]);
  Descriptor childs_end(ends[1]);
  const pid_t parent = getpid();
  process_ = is_connected ? fork() : -1;
  if (process_ < 0) throw Error(fmt::format("cannot start a process: {}", std::strerror(errno)));
  is_this_process_ = process_ == 0;
  socket_ = std::move(is_this_process_ ? childs_end : parents_end);
  if (!is_this_process_) return;
  prctl(PR_SET_PDEATHSIG, orphan_signal);
  if (getppid() != parent) _exit(1);
}

bool Child::send(const Message& message) const {
  std::string bytes = pack(message);
  const size_t size = bytes.size();
  bytes.insert(0, reinterpret_cast<const char*>(&size), sizeof size);
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t sent =
        TEMP_FAILURE_RETRY(::send(socket(), rest.data(), rest.size(), MSG_NOSIGNAL));
    if (sent < 0) return false;
    rest.remove_prefix(sent);
  }
  return true;
}

std::optional<Child::Message> Child::receive() const {
  size_t size = 0;
  if (!socket_.read_all(&size, sizeof size)) return std::nullopt;
  std::string bytes(size, '\0');
  if (!socket_.read_all(bytes.data(), size)) return std::nullopt;
  return unpack(bytes);
}

int Child::wait() {
  int status = 0;
  if (const pid_t process = std::exchange(process_, 0); process > 0) {
    TEMP_FAILURE_RETRY(waitpid(process, &status, 0));
  }
  return status;
}

int Child::kill() {
  if (process_ > 0) ::kill(process_, SIGKILL);
  return wait();
}

}  // namespace foldsmith
