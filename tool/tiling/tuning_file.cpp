#include "tool/tiling/tuning_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <set>

#include "tool/spec/document.h"
#include "tool/spec/vocabulary.h"

namespace foldsmith {
namespace {

using spec::Diagnostics;
using spec::Node;

constexpr int kFormat = 1;
constexpr size_t kMaxBytes = size_t{8} << 20;

constexpr auto kFileKeys = std::to_array<std::string_view>({"format", "tuned"});
constexpr auto kEntryKeys = std::to_array<std::string_view>(
    {"block_size", "loads_in_flight", "workgroups_per_unit", "nontemporal", "modelled", "note"});

struct NumberKnob {
  std::string_view key;
  std::optional<int> Knobs::* member;
  int min;
  int max;
  bool power_of_two;
};

constexpr auto kNumberKnobs = std::to_array<NumberKnob>({
    {"block_size", &Knobs::block_size, 64, 1024, true},
    {"loads_in_flight", &Knobs::loads_in_flight, 1, 16, true},
    {"workgroups_per_unit", &Knobs::workgroups_per_unit, 1, 64, false},
});

/// The table's entry, unless it has none of this kind.
const Node* find(const Node& table, std::string_view key, Node::Kind kind,
                 Diagnostics& diagnostics) {
  const Node* node = table.find(key);
  return node != nullptr && expect(*node, kind, diagnostics) ? node : nullptr;
}

TuningEntry read_entry(const Node& table, Diagnostics& diagnostics) {
  TuningEntry entry;
  for (const NumberKnob& knob : kNumberKnobs) {
    const Node* node = find(table, knob.key, Node::Kind::kInteger, diagnostics);
    if (node == nullptr) continue;
    if (node->integer < knob.min || node->integer > knob.max ||
        (knob.power_of_two && !std::has_single_bit(static_cast<uint64_t>(node->integer)))) {
      diagnostics.error(
          node->at, fmt::format("'{}' must be {}from {} to {}", knob.key,
                                knob.power_of_two ? "a power of two " : "", knob.min, knob.max));
    }
    entry.knobs.*knob.member = static_cast<int>(node->integer);
  }
  if (const Node* node = find(table, "nontemporal", Node::Kind::kBool, diagnostics)) {
    entry.knobs.nontemporal = node->integer != 0;
  }
  if (const Node* node = find(table, "modelled", Node::Kind::kBool, diagnostics)) {
    entry.modelled = node->integer != 0;
  }
  if (const Node* node = find(table, "note", Node::Kind::kString, diagnostics)) {
    entry.note = node->text;
  }
  return entry;
}

void read_kernel(const Node& kernel, Tuning& tuning, Diagnostics& diagnostics) {
  spec::check_name(kernel.key, kernel.key_at, diagnostics);
  if (!expect(kernel, Node::Kind::kTable, diagnostics)) return;
  for (const Node& table : kernel.children) {
    const std::optional<Target> target = parse_target(spec::lower_case(table.key));
    if (!target || target->id.find("xx") != std::string::npos) {
      diagnostics.error(table.key_at, fmt::format("{} is not one target, such as gfx942",
                                                  spec::quote(table.key)));
    } else if (expect_table(table, kEntryKeys, diagnostics) &&
               !tuning.entries.insert({{kernel.key, target->id}, read_entry(table, diagnostics)})
                    .second) {
      diagnostics.error(table.key_at, fmt::format("{} is listed twice", target->id));
    }
  }
}

std::string toml_string(std::string_view text) {
  std::string result = "\"";
  for (const unsigned char c : text) {
    if (c < ' ' || c == 0x7f) {
      result += fmt::format("\\u{:04x}", c);
      continue;
    }
    if (c == '"' || c == '\\') result += '\\';
    result += static_cast<char>(c);
  }
  return result + '"';
}

}  // namespace

Knobs Tuning::knobs_for(const Kernel& kernel, const Target& target) const {
  auto entry = entries.find({kernel.name, target.id});
  if (entry == entries.end()) entry = entries.find({kernel.name, target.processor});
  return entry == entries.end() ? Knobs{} : entry->second.knobs;
}

std::vector<std::string> Tuning::warnings(const Spec& spec) const {
  std::set<std::string> unknown;
  bool modelled = false;
  for (const auto& [key, entry] : entries) {
    if (std::ranges::count(spec.kernels, key.first, &Kernel::name) == 0) {
      unknown.insert(key.first);
    } else {
      modelled = modelled || (entry.modelled && entry.knobs != Knobs{});
    }
  }
  std::vector<std::string> warnings;
  if (!unknown.empty()) {
    warnings.push_back(fmt::format("the tuning file has kernels that the spec lacks: {}",
                                   fmt::join(unknown, ", ")));
  }
  if (modelled) {
    warnings.emplace_back(
        "the tuning file has settings from the simulator's modelled clock, which may be slower on "
        "a GPU than the defaults");
  }
  return warnings;
}

Tuning parse_tuning(std::string_view text, const std::filesystem::path& path) {
  Diagnostics diagnostics(text, path.string());
  const Node root = parse_document(diagnostics);
  check_format(root, kFormat, diagnostics);
  if (const Node* kernel = root.find("kernel")) {
    diagnostics.fatal(kernel->key_at, "this is a spec, not a tuning file");
  }
  expect_table(root, kFileKeys, diagnostics);
  require(root, "format", diagnostics);
  Tuning tuning;
  if (const Node* kernels = find(root, "tuned", Node::Kind::kTable, diagnostics)) {
    for (const Node& kernel : kernels->children) read_kernel(kernel, tuning, diagnostics);
  }
  diagnostics.throw_if_any();
  return tuning;
}

Tuning read_tuning(const std::filesystem::path& path) {
  return parse_tuning(spec::read_document(path, kMaxBytes), path);
}

std::string format_tuning(const Tuning& tuning) {
  std::string text = fmt::format(
      "# For `foldsmith build --tuning`. Whatever is not set here is the planner's choice.\n"
      "format = {}\n",
      kFormat);
  for (const auto& [key, entry] : tuning.entries) {
    const auto& [kernel, target] = key;
    text +=
        fmt::format("\n[tuned.{}.{}]\n", kernel,
                    std::ranges::all_of(target, spec::is_word_part) ? target : toml_string(target));
    for (const std::string& knob : describe_knobs(entry.knobs)) text += knob + '\n';
    if (entry.modelled) text += "modelled = true\n";
    if (!entry.note.empty()) text += fmt::format("note = {}\n", toml_string(entry.note));
  }
  return text;
}

std::vector<std::string> describe_knobs(const Knobs& knobs) {
  std::vector<std::string> settings;
  for (const NumberKnob& knob : kNumberKnobs) {
    if (const std::optional<int> value = knobs.*knob.member) {
      settings.push_back(fmt::format("{} = {}", knob.key, *value));
    }
  }
  if (knobs.nontemporal) settings.push_back(fmt::format("nontemporal = {}", *knobs.nontemporal));
  return settings;
}

}  // namespace foldsmith
