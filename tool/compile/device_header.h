#pragma once

#include <string_view>

namespace foldsmith {

/// A file that device code may #include.
struct DeviceHeader {
  std::string_view name;
  std::string_view text;
};

}  // namespace foldsmith
