#pragma once

#include "tool/spec/draft.h"

namespace foldsmith::spec {

/// Reads a kernel's `shape`, `axes` and `segments`.
IndexSpace read_shape(const Node& kernel, Diagnostics& diagnostics);

/// The axes of an input: those of its own `shape`, those that its `along` names, or all.
std::vector<OperandAxis> read_input_axes(const Node& input, IndexSpace& space,
                                         Diagnostics& diagnostics);

/// The axes of an array whose `shape` is this node.
std::vector<OperandAxis> read_own_shape(const Node& shape, IndexSpace& space,
                                        Diagnostics& diagnostics);

/// What an output's `along` and `axes` say, if that is not usual for its kind.
std::optional<Domain> read_domain(const Node& output, StageKind kind, const IndexSpace& space,
                                  Diagnostics& diagnostics);

/// Reads the `layout` or `strides` of this table, for an array whose axes are set; row-major if it
/// has neither.
void read_placement(const Node& table, IndexSpace& space, OperandDraft& array,
                    Diagnostics& diagnostics);

/// Reads a kernel's `dims`, once every extent and stride has been named.
void read_bounds(const Node& kernel, IndexSpace& space, Diagnostics& diagnostics);

/// Notes an error if even the least extents describe more than can be addressed.
void check_sizes(const KernelDraft& draft, const Kernel& kernel, Diagnostics& diagnostics);

/// The least product of these extents in a launch with any elements; saturates.
/// 0 if there can never be any.
uint64_t least_count(const std::vector<Size>& extents, const std::vector<Dim>& dims);
uint64_t most_count(const std::vector<Size>& extents, const std::vector<Dim>& dims);

}  // namespace foldsmith::spec
