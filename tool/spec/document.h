#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tool/spec/diagnostics.h"

namespace foldsmith::spec {

/// A TOML value that knows where it was written.
struct Node {
  enum class Kind : uint8_t { kTable, kList, kString, kInteger, kReal, kBool, kDate };

  Kind kind = Kind::kTable;
  Offset at = 0;
  std::string key;  ///< The items of a list have the list's key.
  Offset key_at = 0;
  std::vector<Node> children;  ///< Of a table or list, in the file's order.
  std::string text;
  std::vector<Offset> text_at;  ///< Where each byte of `text` was written, and then its end.
  int64_t integer = 0;          ///< Also a bool's value.
  double real = 0;

  /// A table's entry, or null.
  const Node* find(std::string_view name) const;
  /// A list's items; any other value stands for a list of itself.
  std::span<const Node> items() const;
};

/// The text of a spec or a tuning file. Throws Error.
std::string read_document(const std::filesystem::path& path, uint64_t max_bytes);

/// Parses `diagnostics.text()`. Throws SourceError unless it is TOML within the limits.
Node parse_document(Diagnostics& diagnostics);

/// Notes an error unless the node is of this kind.
bool expect(const Node& node, Node::Kind kind, Diagnostics& diagnostics);

/// Notes an error unless the node is a table, and one for each of its keys that is not listed.
/// What `advise` says about an unknown key, if anything, replaces the guess at a misspelling.
bool expect_table(const Node& node, std::span<const std::string_view> keys,
                  Diagnostics& diagnostics, std::string_view (*advise)(std::string_view) = nullptr);

/// The table's entry; notes an error if there is none.
const Node* require(const Node& table, std::string_view key, Diagnostics& diagnostics);

/// The table's entry under either key; notes an error if it has both.
const Node* either(const Node& table, std::string_view key, std::string_view other_key,
                   Diagnostics& diagnostics);

/// Notes an error unless the node is a whole number of at least `min`.
std::optional<int64_t> read_integer(const Node& node, int64_t min, Diagnostics& diagnostics);

/// The items. Throws SourceError at the first one past the limit.
std::span<const Node> at_most(std::span<const Node> items, size_t limit, std::string_view what,
                              Diagnostics& diagnostics);

/// Throws SourceError if the file's `format` key asks for a release that reads more than `newest`.
void check_format(const Node& root, int newest, Diagnostics& diagnostics);

}  // namespace foldsmith::spec
