#include "tool/spec/diagnostics.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "tool/spec/limits.h"
#include "tool/support/error.h"

namespace foldsmith::spec {
namespace {

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

std::string printable(std::string_view text) {
  std::string result(text);
  std::ranges::replace_if(
      result, [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7f; }, '?');
  return result;
}

/// Insertions, deletions, replacements and swaps of neighbours each count 1.
size_t edit_distance(std::string_view a, std::string_view b) {
  const size_t width = b.size() + 1;
  std::vector<size_t> table((a.size() + 1) * width);
  const auto at = [&](size_t i, size_t j) -> size_t& { return table[i * width + j]; };
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        at(i, j) = i + j;
        continue;
      }
      at(i, j) = std::min(
          {at(i - 1, j) + 1, at(i, j - 1) + 1, at(i - 1, j - 1) + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        at(i, j) = std::min(at(i, j), at(i - 2, j - 2) + 1);
      }
    }
  }
  return table.back();
}

}  // namespace

Diagnostics::Diagnostics(std::string_view text, std::string file)
    : text_(text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0)),
      file_(std::move(file)),
      lines_{0} {
  for (Offset at = 0; at < text_.size(); ++at) {
    if (at == 0 || text_[at - 1] == '\n' || !is_continuation(text_[at])) code_points_.push_back(at);
    if (text_[at] == '\n') lines_.push_back(code_points_.size());
  }
  code_points_.push_back(text_.size());
}

Position Diagnostics::position(Offset at) const {
  const auto point = std::ranges::upper_bound(code_points_, at) - code_points_.begin() - 1;
  const auto line = std::ranges::upper_bound(lines_, point) - lines_.begin();
  return {static_cast<int>(line), static_cast<int>(point - lines_[line - 1] + 1)};
}

Offset Diagnostics::offset(Position position) const {
  const size_t line = std::clamp<size_t>(position.line, 1, lines_.size());
  const size_t end = line < lines_.size() ? lines_[line] : code_points_.size();
  return code_points_[std::min<size_t>(lines_[line - 1] + std::max(position.column, 1), end) - 1];
}

void Diagnostics::error(Offset at, std::string message) {
  std::pair error(at, std::move(message));
  if (std::ranges::find(errors_, error) != errors_.end()) return;
  if (errors_.size() == kMaxErrors) {
    throw SourceError(fmt::format("{}\n{}: stopped after {} errors", report(), file_, kMaxErrors));
  }
  errors_.push_back(std::move(error));
}

void Diagnostics::fatal(Offset at, std::string message) {
  error(at, std::move(message));
  throw SourceError(report());
}

void Diagnostics::past_limit(Offset at, std::string message) {
  const std::string earlier = has_errors() ? "\n" + report() : "";
  errors_ = {{at, std::move(message)}};
  throw SourceError(report() + earlier);
}

bool Diagnostics::has_error_at(Offset at) const {
  return std::ranges::any_of(errors_, [&](const auto& error) { return error.first == at; });
}

void Diagnostics::throw_if_any() const {
  if (!errors_.empty()) throw SourceError(report());
}

void Diagnostics::warning(Offset at, std::string message) {
  std::pair warning(at, std::move(message));
  if (warnings_.size() < kMaxErrors && std::ranges::count(warnings_, warning) == 0) {
    warnings_.push_back(std::move(warning));
  }
}

std::string Diagnostics::warnings() const {
  return warnings_.empty() ? "" : describe(warnings_, "warning") + "\n";
}

std::string Diagnostics::describe(Notes notes, std::string_view severity) const {
  std::ranges::stable_sort(notes, {}, [](const auto& note) { return note.first; });
  std::string text;
  for (const auto& [at, message] : notes) {
    const auto [line, column] = position(at);
    text += fmt::format("{}{}:{}:{}: {}: {}\n{}", text.empty() ? "" : "\n", file_, line, column,
                        severity, printable(message), excerpt(at));
  }
  return text;
}

std::string Diagnostics::excerpt(Offset at) const {
  constexpr int kContext = 100;
  const auto [line, column] = position(at);
  const int first = std::max(1, column - kContext);
  const Offset begin = offset({line, first});
  std::string_view shown = text_.substr(begin, offset({line, column + kContext}) - begin);
  if (shown.ends_with('\r')) shown.remove_suffix(1);
  std::string indent;
  for (int before = first; before < column; ++before) {
    indent += text_[offset({line, before})] == '\t' ? '\t' : ' ';
  }
  return fmt::format("  {}\n  {}^", printable(shown), indent);
}

std::string quote(std::string_view text) {
  if (text.size() <= kMaxNameLength) return "'" + printable(text) + "'";
  size_t end = kMaxNameLength;
  while (end > 0 && is_continuation(text[end])) --end;
  return "'" + printable(text.substr(0, end)) + "...'";
}

std::vector<std::string_view> closest(std::string_view word,
                                      std::span<const std::string_view> candidates) {
  if (word.size() > 3 * kMaxNameLength) return {};
  const std::string typed = lower_case(word);
  std::vector<std::string_view> best;
  size_t least = std::min<size_t>((word.size() + 1) / 3, 3);
  for (const std::string_view candidate : candidates) {
    if (candidate.size() > word.size() + least) continue;
    const size_t distance = edit_distance(typed, lower_case(candidate));
    if (distance < least) best.clear();
    if (distance <= least && std::ranges::count(best, candidate) == 0) best.push_back(candidate);
    least = std::min(least, distance);
  }
  return best;
}

std::string suggest(std::string_view word, std::span<const std::string_view> candidates) {
  constexpr size_t kMostListed = 48;
  constexpr size_t kMostGuessed = 4;
  if (const auto best = closest(word, candidates); !best.empty() && best.size() <= kMostGuessed) {
    std::string names;
    for (const std::string_view& name : best) {
      names += (names.empty() ? "" : &name == &best.back() ? " or " : ", ") + quote(name);
    }
    return fmt::format("; did you mean {}?", names);
  }
  if (candidates.empty() || candidates.size() > kMostListed) return "";
  if (candidates.size() == 1) return fmt::format("; expected {}", candidates.front());
  return fmt::format("; expected {} or {}",
                     fmt::join(candidates.first(candidates.size() - 1), ", "), candidates.back());
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return result;
}

}  // namespace foldsmith::spec
