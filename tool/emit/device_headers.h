#pragma once

#include <span>
#include <string_view>

namespace foldsmith {

struct DeviceHeader {
  std::string_view name;
  std::string_view text;
};

/// The files in templates/.
std::span<const DeviceHeader> device_headers();

}  // namespace foldsmith
