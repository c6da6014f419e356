#pragma once

#include <fmt/format.h>

#include <iterator>
#include <string>
#include <string_view>

namespace foldsmith {

template <class... Args>
void append(std::string& text, fmt::format_string<Args...> pattern, Args&&... args) {
  fmt::format_to(std::back_inserter(text), pattern, std::forward<Args>(args)...);
}

/// write(0), write(1), ... with `separator` between them.
template <class Write>
std::string join(size_t count, std::string_view separator, Write write) {
  std::string text;
  for (size_t i = 0; i < count; ++i) {
    if (i != 0) text += separator;
    text += write(i);
  }
  return text;
}

}  // namespace foldsmith
