#pragma once

#include "tool/spec/gradient/terms.h"

namespace foldsmith::spec::gradient {

/// Turns the gradient by an element that subscripts pick into one by its input's current element,
/// and gives the axes that this ranges over. Throws Refusal if there is no telling who read that.
std::pair<Axes, Term> transposed(Graph& graph, Id element, Term term);

}  // namespace foldsmith::spec::gradient
