#pragma once

#include <nanobind/nanobind.h>

#include <memory>

#include "python/native/memory.h"
#include "python/native/view.h"

namespace foldsmith::python {

namespace nb = nanobind;

/// A hipStream_t, and the Python object, if any, whose end would destroy it.
struct Stream {
  void* handle = nullptr;
  nb::object owner;
};

/// foldsmith.Array: a view, and a share in the memory behind it.
struct Array {
  View view;
  std::shared_ptr<Block> block;
  nb::object stream_owner;  ///< Of the block's queue, which each consumer must wait for.
};

/// `__dlpack__`.
nb::object export_array(const Array& array, nb::handle stream, nb::handle max_version,
                        nb::handle dl_device, nb::handle copy);

/// From an integer, or from a stream of PyTorch or CuPy. Throws Mismatch.
Stream stream_of(nb::handle stream);
/// Gives the default stream its one name, null. Throws Mismatch.
void* checked_stream(void* handle);

nb::tuple to_tuple(std::span<const int64_t> numbers);

/// Gives `view` the numbers of two Python sequences. Throws Mismatch.
void read_sizes(nb::handle shape, nb::handle strides, View& view);

/// A name that Python looks up by its address.
inline nb::object interned(const char* name) { return nb::steal(PyUnicode_InternFromString(name)); }

}  // namespace foldsmith::python
