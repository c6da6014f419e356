#pragma once

#include "tool/spec/gradient/graph.h"

// A top-k is seen from its elements: each finds its own rank, and takes that rank's gradient.

namespace foldsmith::spec::gradient {

/// The current element's rank in a top-k. It means nothing unless the element is chosen.
Id rank_in(Graph& graph, Id top_k);

/// Whether the current element is among the k.
Id is_chosen(Graph& graph, Id top_k);

/// Whether the current element has this rank.
Id has_rank(Graph& graph, Id top_k, Id rank);

}  // namespace foldsmith::spec::gradient
