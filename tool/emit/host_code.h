#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "tool/ir/signature.h"

namespace foldsmith {

/// NAME.h: a typed C function for each kernel. It does not depend on the targets.
std::string generate_host_header(const std::string& name, std::span<const Signature> kernels);

/// NAME.c: the functions' bodies, with `file`, the bytes of NAME.fatbin, embedded. Compiling it
/// with FOLDSMITH_EXTERNAL leaves them out; FOLDSMITH_SHARED exports the functions.
std::string generate_host_source(const std::string& name, std::span<const Signature> kernels,
                                 uint64_t interface_id, std::string_view file);

}  // namespace foldsmith
