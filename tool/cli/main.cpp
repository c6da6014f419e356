#include <fmt/format.h>
#include <getopt.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <ranges>
#include <span>

#include "tool/cli/command.h"
#include "tool/support/error.h"

namespace foldsmith::cli {
namespace {

std::string overview() {
  std::string text =
      "foldsmith builds reduction kernels for AMD GPUs, ahead of time.\n\n"
      "usage: foldsmith COMMAND [ARGUMENTS]\n"
      "       foldsmith COMMAND --help\n"
      "       foldsmith --version\n\ncommands:\n";
  for (const Command& command : commands()) {
    text += fmt::format("  {:<9}{}\n", command.name, command.summary);
  }
  return text;
}

/// One way to write an option.
struct Spelling {
  const Option* option;
  std::string name;

  std::string written() const { return (name.size() == 1 ? "-" : "--") + name; }
};

std::vector<Spelling> spellings_of(const Option& option) {
  std::vector<Spelling> spellings;
  for (const auto name : std::views::split(option.name, ',')) {
    spellings.push_back({&option, {name.begin(), name.end()}});
  }
  return spellings;
}

std::string describe_options(const Command& command) {
  std::string text = "options:\n";
  for (const Option& option : command.options) {
    std::string forms;
    for (const Spelling& spelling : spellings_of(option)) {
      forms += (forms.empty() ? "" : ", ") + spelling.written();
    }
    text += fmt::format("  {:<26} {}\n", fmt::format("{} {}", forms, option.value), option.help);
  }
  return text;
}

/// A command's options, as getopt_long takes them. For a long one it returns kFirstLong and its
/// index.
struct OptionTable {
  static constexpr int kOperand = 1;
  static constexpr int kFirstLong = 256;

  std::vector<Spelling> spellings;
  std::string letters = "-:";  ///< Operands come in order, and errors are ours to print.
  std::vector<option> names;

  explicit OptionTable(const Command& command) {
    for (const Option& known : command.options) {
      std::ranges::copy(spellings_of(known), std::back_inserter(spellings));
    }
    for (int code = kFirstLong; const auto& [known, name] : spellings) {
      const bool is_switch = known->value.empty();
      if (name.size() == 1) letters += name + (is_switch ? "" : ":");
      names.push_back({name.c_str(), is_switch ? no_argument : required_argument, nullptr, code++});
    }
    names.push_back({});
  }

  const Spelling* find(int code) const {
    if (code >= kFirstLong) return &spellings[code - kFirstLong];
    const auto found =
        std::ranges::find(spellings, std::string(1, static_cast<char>(code)), &Spelling::name);
    return found == spellings.end() ? nullptr : &*found;
  }
};

/// `words` starts with the command's name.
Arguments parse(const Command& command, std::span<char*> words) {
  const OptionTable table(command);
  Arguments arguments;
  while (optind < std::ssize(words)) {
    const std::string_view word = words[optind];
    const int code = getopt_long(static_cast<int>(words.size()), words.data(),
                                 table.letters.c_str(), table.names.data(), nullptr);
    if (code == -1) break;
    if (code == OptionTable::kOperand) {
      arguments.operands.emplace_back(optarg);
      continue;
    }
    const Spelling* spelling = table.find(code == '?' || code == ':' ? optopt : code);
    const std::string_view typed = word.substr(0, word.find('='));
    // No abbreviations: a new option must never change the meaning of a working command line.
    if (spelling == nullptr || (word.starts_with("--") && typed != spelling->written())) {
      throw UsageError(fmt::format("unrecognised option '{}'", typed));
    }
    if (code == '?') throw UsageError(fmt::format("{} takes no value", typed));
    const std::string_view value = optarg == nullptr ? "" : optarg;
    const bool took_next_option = optarg == words[optind - 1] && value.starts_with("--");
    if (code == ':' || took_next_option || word == spelling->written() + "=") {
      throw UsageError(fmt::format("{} needs a value", spelling->written()));
    }
    const std::string key = spellings_of(*spelling->option).front().name;
    if (arguments.has(key) && !spelling->option->repeats && key != "help") {
      throw UsageError(fmt::format("--{} is given more than once", key));
    }
    arguments.options[key].emplace_back(value);
  }
  arguments.operands.insert(arguments.operands.end(), words.begin() + optind, words.end());
  return arguments;
}

int run_command(Command command, std::span<char*> words) {
  command.options.push_back({"help,h", "", "show this help"});
  const Arguments arguments = parse(command, words);
  const std::string usage =
      fmt::format("usage: foldsmith {} {} [OPTIONS]", command.name, command.operands);
  if (arguments.has("help")) {
    fmt::print("{}\n\n{}\n\n{}\nexamples:\n{}", usage, command.summary, describe_options(command),
               command.examples);
    return 0;
  }
  if (arguments.operands.size() < command.min_operands) {
    throw UsageError("an argument is missing\n" + usage);
  }
  if (arguments.operands.size() > command.max_operands) {
    throw UsageError(fmt::format("unexpected argument '{}'\n{}",
                                 arguments.operands[command.max_operands], usage));
  }
  return command.run(arguments);
}

int run(std::span<char*> words) {
  if (words.empty()) throw UsageError("no command given\n\n" + overview());
  const std::string_view name = words.front();
  if (name == "--version") {
    fmt::print("foldsmith {}\n", FOLDSMITH_VERSION);
    return 0;
  }
  if (name == "--help" || name == "-h" || name == "help") {
    fmt::print("{}", overview());
    return 0;
  }
  for (const Command& command : commands()) {
    if (command.name == name) return run_command(command, words);
  }
  throw UsageError(fmt::format("unknown command '{}'\n\n{}", name, overview()));
}

}  // namespace
}  // namespace foldsmith::cli

int main(int argc, char** argv) {
  // A write past the limit on file sizes should fail like one to a full disk, not end the process.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    const int status = foldsmith::cli::run({argv + 1, argv + argc});
    if (std::fflush(stdout) != 0) throw foldsmith::Error("cannot write to standard output");
    return status;
  } catch (const foldsmith::SourceError& error) {
    std::fprintf(stderr, "%s\n", error.what());
  } catch (const foldsmith::UsageError& error) {
    std::fprintf(stderr, "foldsmith: error: %s\n", error.what());
    return 2;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "foldsmith: error: %s\n", error.what());
  }
  return 1;
}
