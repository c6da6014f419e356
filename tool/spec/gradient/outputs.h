#pragma once

#include "tool/spec/gradient/graph.h"

namespace foldsmith::spec::gradient {

/// A vertex, and the array that it goes to.
struct Result {
  Id value;
  Operand array;
};

/// The outputs of a kernel that stores these results. Each reads only earlier ones.
std::vector<OutputDraft> write_outputs(Graph& graph, std::span<const Result> results);

}  // namespace foldsmith::spec::gradient
