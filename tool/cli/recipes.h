#pragma once

#include <span>
#include <string_view>

namespace foldsmith::cli {

/// A spec in recipes/. It opens with comments: a line that says what it is for, any more detail, a
/// line "Group: HEADING", and a line "Like: FUNCTIONS" with those of other libraries that it
/// replaces.
struct Recipe {
  std::string_view file;
  std::string_view text;

  std::string_view name() const { return file.substr(0, file.find('.')); }
  std::string_view summary() const { return text.substr(2, text.find('\n') - 2); }
  std::string_view group() const { return labelled("\n# Group: "); }
  std::string_view likes() const { return labelled("\n# Like: "); }

 private:
  /// The rest of the line; empty if there is no such label.
  std::string_view labelled(std::string_view label) const {
    const size_t at = text.find(label);
    if (at == std::string_view::npos) return {};
    const std::string_view rest = text.substr(at + label.size());
    return rest.substr(0, rest.find('\n'));
  }
};

std::span<const Recipe> recipes();

}  // namespace foldsmith::cli
