#pragma once

#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "tool/verify/subjects.h"
#include "tool/verify/trial.h"

namespace foldsmith::verify {

/// Runs cases on their devices, on several threads, and tells their trials how they went. Data and
/// reference are made once for all the targets that have a case in common.
class Runner {
 public:
  /// `file_digest` tells this file's cases from another's in the journal.
  Runner(const Subjects& subjects, std::string file_digest, const VerifyOptions& options)
      : subjects_(subjects), digest_(std::move(file_digest)), options_(options) {}

  /// The trial and its cases must last until they have run.
  void add(size_t subject, Trial& trial, const std::vector<Case>& cases);
  /// Runs what was added, the smaller cases first.
  void run();

 private:
  struct Job {
    int64_t elements;
    std::string kernel;
    Dims dims;
    Data data;

    auto operator<=>(const Job&) const = default;
  };
  struct Run {
    size_t subject;
    Trial* trial;
    const Case* test;
  };
  using Jobs = std::map<Job, std::vector<Run>>;
  using Stations = std::map<size_t, std::deque<Station>>;
  struct Exam;

  void run_round(int units, const Jobs& jobs);
  void run_job(const Job& job, const std::vector<Run>& runs, Stations& stations, size_t thread);
  std::optional<Failure> run_case(Station& station, const Job& job, const Exam& exam) const;
  void show_progress(const Trial& trial);

  const Subjects& subjects_;
  std::string digest_;
  const VerifyOptions& options_;
  /// The simulator has one set of devices at a time: those of one CU count, for some targets.
  std::map<std::pair<int, size_t>, Jobs> rounds_;

  std::mutex large_case_mutex_;
  std::mutex progress_mutex_;
  size_t done_ = 0;
  size_t total_ = 0;
};

}  // namespace foldsmith::verify
