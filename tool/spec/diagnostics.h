#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace foldsmith::spec {

/// A byte position in a file's text.
using Offset = uint32_t;

/// Both count from 1; a column is one Unicode code point.
struct Position {
  int line = 1;
  int column = 1;
};

/// Collects the errors in one file, so that all of them are reported in one run.
class Diagnostics {
 public:
  /// `text` must outlive this object. A byte order mark is not part of text().
  Diagnostics(std::string_view text, std::string file);

  std::string_view text() const { return text_; }
  Position position(Offset at) const;
  Offset offset(Position position) const;

  /// Notes an error, unless the same one is noted already. Throws SourceError past kMaxErrors.
  void error(Offset at, std::string message);
  /// Notes an error that leaves nothing more to check, and throws.
  [[noreturn]] void fatal(Offset at, std::string message);
  /// Throws this error, and after it those noted so far. Checking on without what lies past a limit
  /// would find errors that are not there.
  [[noreturn]] void past_limit(Offset at, std::string message);
  /// An error in a spec. A fat binary that holds such a kernel was built all the same, and opens.
  void refuse_to_build(Offset at, std::string message) {
    if (!is_built) error(at, std::move(message));
  }
  bool has_error_at(Offset at) const;
  bool has_errors() const { return !errors_.empty(); }
  /// Throws SourceError if there are errors: each with its line and a caret, in the file's order.
  void throw_if_any() const;

  /// Notes what is valid but hardly meant. Past kMaxErrors, warnings are dropped.
  void warning(Offset at, std::string message);
  /// In the form of errors, with a newline at the end; empty if there are none.
  std::string warnings() const;

  bool is_built = false;  ///< The text is a kernel's definition, from a fat binary.

 private:
  using Notes = std::vector<std::pair<Offset, std::string>>;

  std::string report() const { return describe(errors_, "error"); }
  std::string describe(Notes notes, std::string_view severity) const;
  std::string excerpt(Offset at) const;

  std::string_view text_;
  std::string file_;
  std::vector<Offset> code_points_;  ///< Where each starts, and then the text's size.
  std::vector<Offset> lines_;        ///< The first code point of each line.
  Notes errors_;
  Notes warnings_;
};

/// A user's text in quotes, cut short and made safe for a terminal.
std::string quote(std::string_view text);

/// The candidates that `word` is most likely a misspelling of; none if none is close.
std::vector<std::string_view> closest(std::string_view word,
                                      std::span<const std::string_view> candidates);

/// "; did you mean 'sum'?", or else "; expected " and the candidates, if there are any.
std::string suggest(std::string_view word, std::span<const std::string_view> candidates);

std::string lower_case(std::string_view text);

}  // namespace foldsmith::spec
