#pragma once

#include "tool/spec/kernel.h"

namespace foldsmith::spec {

/// Thrown for what has no gradient.
struct Refusal {
  Offset at = 0;
  std::string why;
};

/// The places of the inputs that a kernel's `gradient` names.
using GradientList = std::vector<Located<int>>;

GradientList read_gradient(const Node& table, const KernelDraft& draft, Diagnostics& diagnostics);

/// Derives the kernel `name`, which gives the gradients that are asked for. `kernel` is what
/// checking has made of the draft, without an error, and `text` is the spec's. Throws Refusal.
Kernel derive_backward(const KernelDraft& draft, const Kernel& kernel, const GradientList& asked,
                       const std::string& name, std::string_view text);

}  // namespace foldsmith::spec
