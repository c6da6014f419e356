#pragma once

#include <optional>
#include <string>
#include <string_view>

// Names from NumPy, PyTorch and C that a spec lacks. Each means something else than the word of
// ours that it resembles, so a guess at a misspelling would mislead.

namespace foldsmith::spec {

/// These give the end of the message for an unknown name, if it is one of those.
std::optional<std::string> advise_on_op(std::string_view name);
std::optional<std::string> advise_on_function(std::string_view name);
std::optional<std::string> advise_on_dtype(std::string_view name);

}  // namespace foldsmith::spec
