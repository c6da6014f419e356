#pragma once

#include <span>

#include "tool/compile/device_header.h"

namespace foldsmith {

/// The files in templates/.
std::span<const DeviceHeader> device_headers();

}  // namespace foldsmith
