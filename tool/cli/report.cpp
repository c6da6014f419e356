#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <nlohmann/json.hpp>

#include "tool/cli/command.h"
#include "tool/cli/recipes.h"
#include "tool/compile/compiler.h"
#include "tool/device/device.h"
#include "tool/support/error.h"
#include "tool/support/files.h"
#include "tool/support/signals.h"

// Each step is another run of the tool, so that whatever a GPU does to one, the report is written.

namespace foldsmith::cli {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

struct Step {
  int status = 0;  ///< As a shell gives it.
  std::string output;
  std::string messages;

  Json to_json() const {
    const Json result = Json::parse(output, nullptr, false);
    return {{"status", status},
            {"messages", messages},
            {"result", result.is_discarded() ? Json() : result}};
  }
};

/// A temporary folder, in which the tool can be run.
class Workshop {
 public:
  const fs::path& path() const { return folder_.path(); }

  Step run(std::vector<std::string> words) const {
    words.insert(words.begin(), "foldsmith");
    std::vector<char*> argv(words.size() + 1);
    std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
    const fs::path output = path() / "output";
    const fs::path messages = path() / "messages";
    constexpr int kReplace = O_WRONLY | O_CREAT | O_TRUNC;

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, output.c_str(), kReplace, 0600);
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, messages.c_str(), kReplace, 0600);
    posix_spawnattr_t no_blocked_signals;
    posix_spawnattr_init(&no_blocked_signals);
    posix_spawnattr_setflags(&no_blocked_signals, POSIX_SPAWN_SETSIGMASK);
    pid_t child = 0;
    const int error =
        posix_spawn(&child, "/proc/self/exe", &files, &no_blocked_signals, argv.data(), environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&no_blocked_signals);
    if (error != 0) throw Error(fmt::format("cannot start a process: {}", std::strerror(error)));

    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    sigset_t pending{};
    sigpending(&pending);
    if (sigisemptyset(&pending) == 0) throw Error("interrupted");
    return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read_file(output),
            read_file(messages)};
  }

 private:
  DeferredSignals deferred_;  ///< Until the folder is gone.
  TemporaryFolder folder_;
};

/// A spec to report on.
struct ReportedSpec {
  std::string name;  ///< A recipe's, or a file's path.
  const Recipe* recipe = nullptr;
};

std::vector<ReportedSpec> choose_subjects(const std::vector<std::string>& paths) {
  std::vector<ReportedSpec> subjects(paths.size());
  std::ranges::transform(paths, subjects.begin(),
                         [](const std::string& path) { return ReportedSpec{path}; });
  if (!subjects.empty()) return subjects;
  for (const Recipe& recipe : recipes()) subjects.push_back({std::string(recipe.name()), &recipe});
  return subjects;
}

/// Only our own simulator makes itself known. Any other emulator looks like a GPU through HIP.
Json whether_simulated(const Device& device) { return device.is_simulated() ? Json(true) : Json(); }

Json describe_machine(const Device& device) {
  utsname system{};
  uname(&system);
  const char* disguise = std::getenv("HSA_OVERRIDE_GFX_VERSION");
  return {{"format", 1},
          {"versions",
           {{"foldsmith", FOLDSMITH_VERSION},
            {"comgr", compiler_version()},
            {"hip", device.hip_version()},
            {"hip_library", device.hip_library()},
            {"linux", system.release}}},
          {"device",
           {{"product", device.product()},
            {"architecture", device.architecture()},
            {"compute_units", device.compute_units()},
            {"simulated", whether_simulated(device)},
            {"HSA_OVERRIDE_GFX_VERSION", disguise == nullptr ? Json() : Json(disguise)}}},
          {"results", Json::array()}};
}

Json examine(const ReportedSpec& subject, const Device& device) {
  const Workshop workshop;
  fs::path spec = subject.name;
  if (subject.recipe != nullptr) {
    spec = workshop.path() / subject.recipe->file;
    write_file(spec, subject.recipe->text);
  }
  const std::string processor = device.architecture().substr(0, device.architecture().find(':'));
  const Step build =
      workshop.run({"build", "-o", workshop.path(), "--targets", processor, "--", spec});
  Json result = {{"name", subject.name}, {"passed", build.status == 0}, {"build", build.to_json()}};
  for (const fs::directory_entry& file : fs::directory_iterator(workshop.path())) {
    if (file.path().extension() != ".fatbin") continue;
    for (const char* command : {"verify", "bench"}) {
      const Step step = workshop.run({command, file.path(), "--device", device.name(), "--json"});
      result[command] = step.to_json();
      Json& details = result[command]["result"];
      if (details.contains("simulated")) details["simulated"] = whether_simulated(device);
      if (step.status != 0) result["passed"] = false;
    }
  }
  return result;
}

int report(const Arguments& arguments) {
  const Device device = Device::named(arguments.text("device").value_or("0"));
  const fs::path path = arguments.text("output").value_or("foldsmith-report.json");
  const std::vector<ReportedSpec> subjects = choose_subjects(arguments.operands);
  Json json = describe_machine(device);
  const auto save = [&] {
    write_file(path, json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
  };
  if (path.has_parent_path()) make_folder(path.parent_path());
  save();
  size_t passed = 0;
  for (const ReportedSpec& subject : subjects) {
    const Json result = examine(subject, device);
    json["results"].push_back(result);
    save();  // A hung GPU may take the machine with it.
    passed += result["passed"] ? 1 : 0;
    fmt::print("{}: {}\n", subject.name, result["passed"] ? "passed" : "FAILED");
    std::fflush(stdout);
  }
  fmt::print("{} of {} passed on {}; the report is in {}\n", passed, subjects.size(),
             device.product(), path.string());
  return passed == subjects.size() ? 0 : 1;
}

const Registration kReportCommand([] {
  return Command{
      .name = "report",
      .summary = "Build, verify and time the recipes on one device, and write it all to one file.",
      .operands = "[SPEC...]",
      .max_operands = SIZE_MAX,
      .options = {{"device", "D", "a GPU's number, or sim:TARGET (default: 0)"},
                  {"output,o", "FILE", "the file to write (default: foldsmith-report.json)"}},
      .examples =
          "  foldsmith report\n"
          "  foldsmith report llm.toml --device 1   # this spec in place of the recipes\n",
      .run = report};
});

}  // namespace
}  // namespace foldsmith::cli
