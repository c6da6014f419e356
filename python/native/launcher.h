#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <string>
#include <vector>

#include "python/native/library.h"

namespace foldsmith::python {

/// What stands behind one Python function: a kernel, or several that differ only in their types.
struct Launcher {
  std::shared_ptr<Library> library;
  std::string name;
  /// Their parameters have the same names. The types of a call's arrays choose among them.
  std::vector<const foldsmith_kernel*> kernels;
  /// The input whose type tells the kernels apart.
  size_t deciding_input = 0;
  /// Python's names for the inputs, the outputs, the scalars, the dims and the stream.
  std::vector<std::string> parameters;
  /// The extent for which an array may have any number of axes, or -1.
  int folded_dim = -1;
  /// For each output, whether a launch may leave some of its elements as they were.
  std::vector<bool> is_partly_written;

  /// Takes a value for each of `parameters`; None leaves an output, a dim or the stream open. Gives
  /// the one output, or a list of them.
  nb::object call(const nb::args& arguments) const;
};

}  // namespace foldsmith::python
