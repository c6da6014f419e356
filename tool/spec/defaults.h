#pragma once

#include "tool/spec/draft.h"

namespace foldsmith::spec {

/// Gives the kernel's inputs and scalars their defaults, now that their types are known.
void set_defaults(const KernelDraft& draft, Kernel& kernel, Diagnostics& diagnostics);

/// Such as ", default = 1.0"; empty if there is none.
std::string default_text(DType type, std::optional<uint64_t> bits);

}  // namespace foldsmith::spec
