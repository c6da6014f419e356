#pragma once

#include "python/native/array.h"

// Arrays in the host's memory, and their copies to and from a device. The queue's device must be
// current.

namespace foldsmith::python {

/// Fills `view`, and gives whether the array can be written. Throws Mismatch.
bool describe_numpy_array(nb::handle array, View& view);

/// An array with the type, shape and strides of `view`, which gets its address.
nb::object make_numpy_array(View& view);

/// These copy between two views of one type and shape, and wait. upload() throws Mismatch if the
/// device's strides cannot hold the values.
void upload(const Queue& queue, const View& host, const View& device);
void download(const Queue& queue, const View& device, const View& host);

/// `foldsmith.to_device`, with the strides of `placed`.
Array copy_to_device(int device, const View& host, const View& placed);

/// `Array.to_numpy`. It waits for all that may have written the array.
nb::object to_numpy(const Array& array);

/// An array's values in row-major order, and an array of them again.
nb::bytes to_bytes(const Array& array);
Array from_bytes(int device, const nb::bytes& values, const View& placed);

}  // namespace foldsmith::python
