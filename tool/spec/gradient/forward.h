#pragma once

#include "tool/spec/gradient/graph.h"

namespace foldsmith::spec::gradient {

struct ForwardOutput {
  Id value;  ///< For a top-k, the value that the current element has if it is chosen.
  std::optional<Id> top_k;  ///< Its `acc`.
};

/// Adds the draft's outputs to the graph. `kernel` is what checking
/// has made of the draft.
std::vector<ForwardOutput> read_forward(const KernelDraft& draft, const Kernel& kernel,
                                        Graph& graph);

}  // namespace foldsmith::spec::gradient
