#include "tool/device/supervisor.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "tool/support/child.h"
#include "tool/support/error.h"

namespace foldsmith {
namespace {

// The child tells its parent of each piece of work: one of these, a key and a text.
constexpr const char* kStarted = "started";
constexpr const char* kReturned = "returned";
constexpr const char* kThrew = "threw";
constexpr const char* kLackedMemory = "lacked memory";

constexpr int kRestartStatus = 75;

struct Outcome {
  std::string kind;
  std::string text;
};

struct Journal {
  std::optional<Child> child;  ///< The one that runs the command.
  std::map<std::string, std::deque<Outcome>> earlier;
  std::mutex mutex;
  std::atomic<bool> has_advanced = false;

  void add(const char* kind, const std::string& key, const std::string& text) {
    const std::scoped_lock lock(mutex);
    child->send({kind, key, text});
  }

  std::optional<Outcome> take_earlier(const std::string& key) {
    const std::scoped_lock lock(mutex);
    std::deque<Outcome>& outcomes = earlier[key];
    if (outcomes.empty()) return std::nullopt;
    Outcome outcome = std::move(outcomes.front());
    outcomes.pop_front();
    return outcome;
  }

  /// Listens until the child ends. Returns the work that it had last started and not finished.
  std::optional<std::string> follow_child() {
    std::vector<std::string> unfinished;
    while (const std::optional<Child::Message> message = child->receive()) {
      const Child::Message& fields = *message;
      const std::string& key = fields[1];
      if (fields[0] == kStarted) {
        unfinished.push_back(key);
      } else {
        std::erase(unfinished, key);
        earlier[key].push_back({fields[0], fields[2]});
      }
    }
    return unfinished.empty() ? std::nullopt : std::optional(unfinished.back());
  }
};

Journal& journal() {
  static Journal instance;
  return instance;
}

bool is_crash(int status) {
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  return signal == SIGABRT || signal == SIGSEGV || signal == SIGBUS;
}

[[noreturn]] void end_as(int status) {
  if (WIFSIGNALED(status)) std::raise(WTERMSIG(status));
  _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 1);
}

}  // namespace

void supervise() {
  std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, the child's status would be lost.
  std::fflush(nullptr);
  while (true) {
    Child& child = journal().child.emplace(SIGTERM);
    if (child.is_this_process()) return;
    const std::optional<std::string> unfinished = journal().follow_child();
    const int status = child.wait();
    if (is_crash(status) && unfinished) {
      journal().earlier[*unfinished].push_back(
          {kThrew, fmt::format("the process died ({}), as it does when a kernel faults on the GPU",
                               strsignal(WTERMSIG(status)))});
    } else if (!WIFEXITED(status) || WEXITSTATUS(status) != kRestartStatus) {
      end_as(status);
    }
  }
}

std::string journalled(const std::string& key, const std::function<std::string()>& work) {
  Journal& notes = journal();
  if (!notes.child) return work();
  if (const std::optional<Outcome> outcome = notes.take_earlier(key)) {
    if (outcome->kind == kLackedMemory) throw OutOfMemory(outcome->text);
    if (outcome->kind == kThrew) throw Error(outcome->text);
    return outcome->text;
  }
  notes.has_advanced = true;
  notes.add(kStarted, key, "");
  try {
    std::string result = work();
    notes.add(kReturned, key, result);
    return result;
  } catch (const std::bad_alloc&) {
    notes.add(kLackedMemory, key, "the host is out of memory");
    throw;
  } catch (const OutOfMemory& error) {
    notes.add(kLackedMemory, key, error.what());
    throw;
  } catch (const Error& error) {
    notes.add(kThrew, key, error.what());
    throw;
  }
}

void restart_if_supervised() {
  if (journal().has_advanced) _exit(kRestartStatus);
}

}  // namespace foldsmith
