#include "tool/spec/document.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "runtime/format.h"
#include "tool/spec/limits.h"
#include "tool/support/error.h"
#include "tool/support/files.h"

// toml++ asserts conditions that malformed files break, and under NDEBUG it turns those into
// assumptions for the optimiser. Without them, the parser goes on to report the error.
#undef NDEBUG
#define TOML_ASSERT(condition) static_assert(true)
#define TOML_ENABLE_FORMATTERS 0
#define TOML_MAX_NESTED_VALUES foldsmith::spec::kMaxNesting
#include <toml++/toml.h>

namespace foldsmith::spec {
namespace {

bool is_ascii(char byte) { return static_cast<unsigned char>(byte) < 0x80; }

void refuse_fat_binary(std::string_view start, const std::filesystem::path& path) {
  // A key may start like a compressed bundle, whose version has a NUL in it.
  if (!start.starts_with(runtime::kBundleMagic) &&
      !(start.starts_with(runtime::kCompressedMagic) && start.find('\0') == 5)) {
    return;
  }
  throw Error(
      fmt::format("{} is a fat binary, where a TOML file belongs; give the spec that it was built "
                  "from, or look into it with `foldsmith inspect`",
                  path.string()));
}

/// The text that toml++ gets, with '?' for the bytes that it must not see. Those are harmless in
/// comments, are put back into strings, and anywhere else make it stop with an error.
/// - It has undefined behaviour on some letters outside ASCII, which mean nothing in a spec.
/// - It recurses once for each part of a dotted key, without bound. A key ends on its line.
std::string mask(std::string_view text) {
  constexpr size_t kDotsInALine = 1024;
  std::string masked(text);
  size_t dots = 0;
  for (char& byte : masked) {
    if (byte == '\n') dots = 0;
    if (!is_ascii(byte) || (byte == '.' && ++dots > kDotsInALine)) byte = '?';
  }
  return masked;
}

std::string too_deep() { return fmt::format("nested deeper than the limit of {}", kMaxNesting); }

/// Follows the escapes of the string or key written at `at`, whose value is `value`.
std::vector<Offset> locate_bytes(std::string_view source, size_t at, std::string_view value) {
  const std::string_view start = source.substr(at, 3);
  const bool is_quoted = start.starts_with('"') || start.starts_with('\'');
  const auto peek = [&](size_t ahead) {
    return at + ahead < source.size() ? source[at + ahead] : 0;
  };
  if (is_quoted) at += start == R"(""")" || start == "'''" ? 3 : 1;
  if (peek(0) == '\r') ++at;
  if (peek(0) == '\n') ++at;
  std::vector<Offset> places;
  while (places.size() < value.size() && at < source.size()) {
    if (peek(0) == '\r') {
      ++at;
    } else if (peek(0) != '\\' || start.starts_with('\'')) {
      places.push_back(at++);
    } else if (peek(1) <= ' ') {
      at = std::min(source.find_first_not_of(" \t\r\n", at + 1), source.size());
    } else {
      places.push_back(at);
      while (places.size() < value.size() && (value[places.size()] & 0xc0) == 0x80) {
        places.push_back(at);
      }
      at += peek(1) == 'u' ? 6 : peek(1) == 'U' ? 10 : 2;
    }
  }
  places.resize(value.size() + 1, std::min(at, source.size()));
  return places;
}

/// toml++ sees only ASCII, so its columns are bytes.
Offset offset_of(const toml::source_region& region, const Diagnostics& diagnostics) {
  const size_t line = diagnostics.offset({static_cast<int>(region.begin.line), 1});
  return std::min(line + std::max(region.begin.column, 1U) - 1, diagnostics.text().size());
}

/// Puts back the bytes that mask() hid. A backslash there starts an escape that stands for '?'.
std::string restore(std::string_view value, std::span<const Offset> places,
                    std::string_view source) {
  std::string text(value);
  for (size_t i = 0; i < text.size(); ++i) {
    const Offset at = places[i];
    if (text[i] == '?' && at < source.size() && source[at] != '\\') text[i] = source[at];
  }
  return text;
}

Node to_node(const toml::node& value, std::string_view key, Offset key_at, size_t depth,
             Diagnostics& diagnostics) {
  if (depth > kMaxNesting) diagnostics.fatal(key_at, too_deep());
  Node node{
      .at = offset_of(value.source(), diagnostics), .key = std::string(key), .key_at = key_at};
  const std::string_view source = diagnostics.text();
  if (const toml::table* table = value.as_table()) {
    if (!table->is_inline()) node.at = key_at;
    for (const auto& [name, entry] : *table) {
      const Offset at = offset_of(name.source(), diagnostics);
      const std::string own_key = restore(name.str(), locate_bytes(source, at, name.str()), source);
      node.children.push_back(to_node(entry, own_key, at, depth + 1, diagnostics));
    }
    std::ranges::sort(node.children, {}, &Node::key_at);
  } else if (const toml::array* list = value.as_array()) {
    node.kind = Node::Kind::kList;
    node.children.reserve(list->size());
    for (const toml::node& item : *list) {
      // Items need their key only for messages, which cut it short anyway.
      node.children.push_back(to_node(item, key.substr(0, kMaxNameLength + 1),
                                      offset_of(item.source(), diagnostics), depth + 1,
                                      diagnostics));
    }
  } else if (const auto* text = value.as_string()) {
    node.kind = Node::Kind::kString;
    node.text_at = locate_bytes(source, node.at, text->get());
    node.text = restore(text->get(), node.text_at, source);
  } else if (const auto* integer = value.as_integer()) {
    node.kind = Node::Kind::kInteger;
    node.integer = integer->get();
  } else if (const auto* real = value.as_floating_point()) {
    node.kind = Node::Kind::kReal;
    node.real = real->get();
  } else if (const auto* truth = value.as_boolean()) {
    node.kind = Node::Kind::kBool;
    node.integer = truth->get() ? 1 : 0;
  } else {
    node.kind = Node::Kind::kDate;
  }
  return node;
}

/// toml++'s message without its preamble, or the usual cause. `rest` starts where it stopped.
std::string explain(std::string_view description, std::string_view rest, bool stopped_at_mask) {
  if (stopped_at_mask && !rest.starts_with('.')) {
    return "only strings and comments may hold characters outside ASCII, such as curly quotes and "
           "no-break spaces";
  }
  if (stopped_at_mask || description.ends_with("(TOML_MAX_NESTED_VALUES)")) return too_deep();
  constexpr std::string_view kPreamble = "Error while parsing ";
  if (!description.starts_with(kPreamble)) return fmt::format("not valid TOML: {}", description);
  description.remove_prefix(kPreamble.size());
  const bool bare_word = description.find("could not determine value type") != std::string::npos ||
                         description.starts_with("boolean: expected") ||
                         description.starts_with("floating-point: expected 'inf'") ||
                         description.starts_with("floating-point: expected 'nan'");
  if (bare_word) {
    return R"(not valid TOML: expected "text" in quotes, a number, true, false or a [list])";
  }
  if (description.starts_with("inline table") && description.ends_with(R"(saw '\n')")) {
    return "not valid TOML: a table in { } must end on its line; give a long one a [header]";
  }
  return fmt::format("not valid TOML, in this {}", description);
}

std::string_view describe(Node::Kind kind) {
  constexpr std::array<std::string_view, 7> kNames = {
      "a table",          "a list",        "a string", "a whole number",
      "a decimal number", "true or false", "a date"};
  return kNames[static_cast<int>(kind)];
}

}  // namespace

const Node* Node::find(std::string_view name) const {
  if (kind != Kind::kTable) return nullptr;
  const auto entry = std::ranges::find(children, name, &Node::key);
  return entry == children.end() ? nullptr : &*entry;
}

std::span<const Node> Node::items() const {
  return kind == Kind::kList ? std::span(children) : std::span(this, 1);
}

Node parse_document(Diagnostics& diagnostics) {
  const std::string_view text = diagnostics.text();
  if (const size_t at = text.find('\0'); at != std::string_view::npos) {
    diagnostics.fatal(at, "the file has a NUL byte, as UTF-16 does; save it as UTF-8");
  }
  const std::string masked = mask(text);
  try {
    return to_node(toml::parse(masked), "", 0, 0, diagnostics);
  } catch (const toml::parse_error& error) {
    const Offset at = offset_of(error.source(), diagnostics);
    diagnostics.fatal(at, explain(error.description(), text.substr(at),
                                  at < text.size() && masked[at] != text[at]));
  }
}

bool expect(const Node& node, Node::Kind kind, Diagnostics& diagnostics) {
  if (node.kind == kind) return true;
  diagnostics.error(node.at, fmt::format("expected {} for {}, not {}", describe(kind),
                                         quote(node.key), describe(node.kind)));
  return false;
}

bool expect_table(const Node& node, std::span<const std::string_view> keys,
                  Diagnostics& diagnostics, std::string_view (*advise)(std::string_view)) {
  if (!expect(node, Node::Kind::kTable, diagnostics)) return false;
  for (const Node& entry : node.children) {
    if (std::ranges::find(keys, entry.key) != keys.end()) continue;
    const std::string_view advice = advise != nullptr ? advise(entry.key) : "";
    diagnostics.error(entry.key_at,
                      fmt::format("unknown key {}{}", quote(entry.key),
                                  advice.empty() ? suggest(entry.key, keys) : advice));
  }
  return true;
}

const Node* either(const Node& table, std::string_view key, std::string_view other_key,
                   Diagnostics& diagnostics) {
  const Node* first = table.find(key);
  const Node* second = table.find(other_key);
  if (first != nullptr && second != nullptr) {
    diagnostics.error(std::max(first->key_at, second->key_at),
                      fmt::format("give '{}' or '{}', not both", key, other_key));
  }
  return first != nullptr ? first : second;
}

const Node* require(const Node& table, std::string_view key, Diagnostics& diagnostics) {
  const Node* entry = table.find(key);
  // A misspelt key is an error already, with this one as its suggestion.
  const auto misspelt = [&](const Node& other) {
    return diagnostics.has_error_at(other.key_at) && !closest(other.key, {&key, 1}).empty();
  };
  if (entry == nullptr && std::ranges::none_of(table.children, misspelt)) {
    diagnostics.error(table.key_at,
                      fmt::format("{} needs the key '{}'",
                                  table.key.empty() ? "the file" : quote(table.key), key));
  }
  return entry;
}

std::optional<int64_t> read_integer(const Node& node, int64_t min, Diagnostics& diagnostics) {
  if (!expect(node, Node::Kind::kInteger, diagnostics)) return std::nullopt;
  if (node.integer >= min) return node.integer;
  diagnostics.error(node.at, fmt::format("{} must be at least {}", quote(node.key), min));
  return std::nullopt;
}

std::span<const Node> at_most(std::span<const Node> items, size_t limit, std::string_view what,
                              Diagnostics& diagnostics) {
  if (items.size() <= limit) return items;
  diagnostics.past_limit(items[limit].key_at,
                         fmt::format("more than the limit of {} {}", limit, what));
}

std::string read_document(const std::filesystem::path& path, uint64_t max_bytes) {
  // Most fat binaries are past the limit on size, which would say nothing of the mistake.
  if (std::error_code ignored; is_regular_file(path, ignored)) {
    std::string start(sizeof runtime::kBundleMagic, ' ');
    std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
    refuse_fat_binary(start, path);
  }
  std::string text = read_file(path, max_bytes);
  refuse_fat_binary(text, path);
  return text;
}

void check_format(const Node& root, int newest, Diagnostics& diagnostics) {
  const Node* format = root.find("format");
  if (format != nullptr && read_integer(*format, 1, diagnostics) > newest) {
    diagnostics.fatal(
        format->at, fmt::format("format {} needs a newer foldsmith; this one reads up to format {}",
                                format->integer, newest));
  }
}

}  // namespace foldsmith::spec
