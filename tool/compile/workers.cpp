#include "tool/compile/workers.h"

#include <fmt/format.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <deque>
#include <list>
#include <numeric>
#include <optional>
#include <set>
#include <thread>
#include <vector>

#include "tool/compile/comgr.h"
#include "tool/support/child.h"
#include "tool/support/error.h"
#include "tool/support/files.h"
#include "tool/support/signals.h"

namespace foldsmith {
namespace {

/// LLVM leaks a little with every compile, so a worker is replaced after this many.
constexpr int kJobsPerWorker = 200;

// A worker is sent a job's number. It answers with one of these, and the result or the error.
constexpr const char* kJobDone = "done";
constexpr const char* kJobFailed = "failed";

[[noreturn]] void fail_to_start() {
  throw Error(fmt::format("cannot start a compiler process: {}", std::strerror(errno)));
}

/// Variables such as CPATH and AMD_COMGR_DRIVER_OPTIONS_APPEND would change the compiler's output
/// behind the cache's back. comgr's own cache would only repeat ours.
void isolate_compiler(const TemporaryFolder& folder) {
  clearenv();
  setenv("TMPDIR", folder.path().c_str(), 1);
  setenv("AMD_COMGR_CACHE", "0", 1);
}

/// A worker's life. It must never unwind into the frames that it inherited.
[[noreturn]] void serve(const Jobs& jobs, const Child& parent) noexcept {
  while (const std::optional<Child::Message> job = parent.receive()) {
    try {
      parent.send({kJobDone, jobs.run(std::stoull(job->front()))});
    } catch (const std::exception& error) {
      parent.send({kJobFailed, error.what()});
    }
  }
  _exit(0);
}

Descriptor make_output_file() {
  Descriptor file(memfd_create("compiler output", MFD_CLOEXEC));
  if (!file) fail_to_start();
  return file;
}

class Worker {
 public:
  Worker(const Jobs& jobs, const TemporaryFolder& folder) : jobs_(jobs) {
    if (!child_.is_this_process()) return;
    dup2(output_.get(), STDOUT_FILENO);
    dup2(output_.get(), STDERR_FILENO);
    isolate_compiler(folder);
    serve(jobs, child_);
  }

  int socket() const { return child_.socket(); }
  size_t job() const { return job_; }
  bool is_worn_out() const { return jobs_started_ >= kJobsPerWorker; }

  /// If the worker has died, receive() will tell.
  void start(size_t job) {
    job_ = job;
    ++jobs_started_;
    child_.send({std::to_string(job)});
  }

  /// Nothing if the worker has died.
  std::optional<std::string> receive() const {
    std::optional<Child::Message> reply = child_.receive();
    if (!reply) return std::nullopt;
    if (reply->front() == kJobDone) return std::move(reply->back());
    throw Error(fmt::format("while {}: {}", jobs_.describe(job_), reply->back()));
  }

  /// How the worker died, and what it printed.
  std::string cause_of_death() {
    const int status = child_.kill();
    std::string output(4096, '\0');
    output.resize(std::max<ssize_t>(pread(output_.get(), output.data(), output.size(), 0), 0));
    output.erase(output.find_last_not_of('\n') + 1);
    return fmt::format("{}{}{}",
                       WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                                           : fmt::format("exit status {}", WEXITSTATUS(status)),
                       output.empty() ? "" : "\n", output);
  }

 private:
  const Jobs& jobs_;
  Descriptor output_ = make_output_file();
  Child child_{SIGKILL};
  size_t job_ = 0;
  int jobs_started_ = 0;
};

class Pool {
 public:
  explicit Pool(const Jobs& jobs)
      : jobs_(jobs),
        interruption_(signalfd(-1, &deferred_.signals(), SFD_CLOEXEC)),
        waiting_(jobs.count) {
    if (!interruption_) fail_to_start();
    std::iota(waiting_.begin(), waiting_.end(), 0);
  }

  void run(size_t size) {
    while (!waiting_.empty() || !workers_.empty()) {
      while (!waiting_.empty() && workers_.size() < size) {
        start_next(workers_.emplace_back(jobs_, folder_));
      }
      const std::vector<pollfd> events = wait_for_events();
      auto event = events.begin();
      for (auto worker = workers_.begin(); worker != workers_.end(); ++event) {
        const bool is_busy = event->revents == 0 || attend_to(*worker);
        worker = is_busy ? std::next(worker) : workers_.erase(worker);
      }
    }
  }

  /// comgr does not say so when it fails for lack of space.
  std::string note_on_space() const {
    constexpr uintmax_t kAmpleBytes = 16 << 20;
    std::error_code error;
    const uintmax_t available = std::filesystem::space(folder_.path(), error).available;
    if (error || available >= kAmpleBytes) return {};
    return fmt::format("\nthe temporary folder {} has only {} bytes free; set TMPDIR to another",
                       folder_.path().parent_path().string(), available);
  }

 private:
  void start_next(Worker& worker) {
    worker.start(waiting_.front());
    waiting_.pop_front();
  }

  /// One entry for each worker, in order.
  std::vector<pollfd> wait_for_events() const {
    std::vector<pollfd> events;
    for (const Worker& worker : workers_) events.push_back({worker.socket(), POLLIN, 0});
    events.push_back({interruption_.get(), POLLIN, 0});
    if (TEMP_FAILURE_RETRY(poll(events.data(), events.size(), -1)) < 0) {
      throw Error(fmt::format("cannot wait for the compiler: {}", std::strerror(errno)));
    }
    // The signal stays pending, and ends the process as soon as we have cleaned up.
    if (events.back().revents != 0) throw Error("interrupted");
    return events;
  }

  /// Takes the worker's answer. Returns whether it has a new job.
  bool attend_to(Worker& worker) {
    const size_t job = worker.job();
    std::optional<std::string> result = worker.receive();
    if (!result) {
      if (!retried_.insert(job).second) {
        throw Error(fmt::format("the compiler crashed twice while {}: {}", jobs_.describe(job),
                                worker.cause_of_death()));
      }
      waiting_.push_front(job);
      return false;
    }
    const bool goes_on = !waiting_.empty() && !worker.is_worn_out();
    if (goes_on) start_next(worker);
    jobs_.finish(job, std::move(*result));
    return goes_on;
  }

  const Jobs& jobs_;
  // These are destroyed last to first: the workers, then their files, then signals take effect.
  DeferredSignals deferred_;
  Descriptor interruption_;
  TemporaryFolder folder_;
  std::list<Worker> workers_;
  std::deque<size_t> waiting_;
  std::set<size_t> retried_;
};

}  // namespace

void run_in_workers(const Jobs& jobs, int workers) {
  if (jobs.count == 0) return;
  comgr::open_library();  // Once, for all workers.
  Pool pool(jobs);
  try {
    pool.run(std::max(workers, 1));
  } catch (const Error& error) {
    throw Error(error.what() + pool.note_on_space());
  }
}

int available_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0
             ? CPU_COUNT(&cores)
             : static_cast<int>(std::thread::hardware_concurrency());
}

}  // namespace foldsmith
