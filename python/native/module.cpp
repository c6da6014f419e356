// foldsmith._native: what the package's Python code calls.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/native/array.h"
#include "python/native/errors.h"
#include "python/native/host.h"
#include "python/native/launcher.h"
#include "python/native/operand.h"

namespace foldsmith::python {
namespace {

using nb::literals::operator""_a;

void raise_failure(const Failure& failure) {
  // A path in the message may be any bytes.
  const nb::object message = nb::steal(PyUnicode_DecodeFSDefault(failure.what()));
  const nb::object error = nb::module_::import_("foldsmith._errors")
                               .attr("error_for")(foldsmith_status_name(failure.status), message);
  PyErr_SetObject(error.type().ptr(), error.ptr());
}

void translate(const std::exception_ptr& thrown, void* /*context*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Failure& failure) {
    raise_failure(failure);
  } catch (const Mismatch& mismatch) {
    PyErr_SetString(mismatch.kind == Mismatch::Kind::kType ? PyExc_TypeError : PyExc_ValueError,
                    mismatch.what());
  }
}

/// Gives a Mismatch that `body` throws the name of its argument.
template <typename Body>
auto naming(const char* argument, const Body& body) {
  try {
    return body();
  } catch (const Mismatch& mismatch) {
    throw Mismatch(mismatch.kind, std::string(argument) + " " + mismatch.what());
  }
}

Array to_device(nb::handle array, std::optional<int> device) {
  return naming("to_device: array", [&] {
    Operand source;
    source.inspect(array, false);
    if (!source.is_on_host()) wrong_type("must be on the CPU");
    View placed = source.view;
    placed.make_row_major();
    return copy_to_device(device ? *device : current_device(), source.view, placed);
  });
}

nb::object as_numpy(const Array& array, nb::handle dtype, nb::handle copy) {
  if (copy.is(Py_False)) throw nb::value_error("NumPy cannot see a foldsmith.Array without a copy");
  const nb::object values = to_numpy(array);
  return dtype.is_none() ? values : values.attr("astype")(dtype);
}

nb::tuple pickled(const Array& array) {
  return nb::make_tuple(array.block->queue().device, to_bytes(array), array.view.type->numpy_name,
                        to_tuple(array.view.shape()), to_tuple(array.view.steps()));
}

void unpickle(Array& array, const nb::tuple& state) {
  naming("a pickled foldsmith.Array", [&] {
    View placed{.type = &element_type(nb::cast<nb::str>(state[2]).c_str())};
    read_sizes(state[3], state[4], placed);
    new (&array) Array(from_bytes(nb::cast<int>(state[0]), nb::cast<nb::bytes>(state[1]), placed));
  });
}

std::string to_text(const Array& array) {
  return std::string("foldsmith.Array(") + array.view.type->name +
         ", shape=" + python::to_text(array.view.shape()) +
         ", device=" + std::to_string(array.block->queue().device) + ")";
}

void bind_array(nb::module_& module) {
  nb::class_<Array> type(module, "Array",
                         "An array on an AMD GPU. torch.from_dlpack, cupy.from_dlpack and\n"
                         "jax.numpy.from_dlpack take it without a copy.");
  type.attr("__module__") = "foldsmith";
  type.def_prop_ro("shape", [](const Array& self) { return to_tuple(self.view.shape()); })
      .def_prop_ro(
          "strides", [](const Array& self) { return to_tuple(self.view.steps()); }, "In elements.")
      .def_prop_ro(
          "dtype", [](const Array& self) { return self.view.type->name; }, "As in a spec: 'f16'.")
      .def_prop_ro("device", [](const Array& self) { return self.block->queue().device; })
      .def("to_numpy", to_numpy, "Waits for the array, and copies it to the host.")
      .def("__array__", as_numpy, "dtype"_a = nb::none(), "copy"_a = nb::none())
      .def("__getstate__", pickled)
      .def("__setstate__", unpickle)
      .def("__repr__", &to_text)
      .def("__dlpack_device__",
           [](const Array& self) {
             return nb::make_tuple(int{kDLROCM}, self.block->queue().device);
           })
      .def(
          "__dlpack__",
          [](const Array& self, nb::handle stream, nb::handle max_version, nb::handle dl_device,
             nb::handle copy) {
            return naming("__dlpack__: stream",
                          [&] { return export_array(self, stream, max_version, dl_device, copy); });
          },
          nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
          "dl_device"_a = nb::none(), "copy"_a = nb::none());
}

Launcher make_launcher(const std::shared_ptr<Library>& library, const std::string& name,
                       const std::vector<size_t>& kernels, size_t deciding_input,
                       const std::vector<std::string>& parameters, int folded_dim,
                       const std::vector<bool>& is_partly_written) {
  Launcher launcher{library, name, {}, deciding_input, parameters, folded_dim, is_partly_written};
  for (const size_t index : kernels) {
    launcher.kernels.push_back(foldsmith_kernel_at(library->get(), index));
  }
  return launcher;
}

void bind(nb::module_& module) {
  // Arrays that a framework holds, and the types of its own, live until the process ends.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("version") = foldsmith_version();
  bind_array(module);
  module.def(
      "to_device", to_device, "array"_a, "device"_a = nb::none(),
      "Copies an array from the CPU to a device, by default the current one, in row-major order.");
  module.def("empty_cache", free_cached_blocks,
             "Returns to HIP the memory of the outputs and workspaces that are no longer in use.");
  module.def("use_hip", [](const nb::bytes& path) { use_hip(path.c_str()); });
  module.def("device_targets", device_targets);
  nb::class_<Library>(module, "Library")
      .def_static("open", Library::open)
      .def_prop_ro("name", [](const Library& self) { return foldsmith_library_name(self.get()); })
      .def_prop_ro("interface_id",
                   [](const Library& self) { return foldsmith_library_interface_id(self.get()); })
      .def("describe", &Library::describe)
      .def("launcher", make_launcher);
  nb::class_<Launcher>(module, "Launcher").def("call", &Launcher::call);
}

}  // namespace
}  // namespace foldsmith::python

NB_MODULE(_native, module) { foldsmith::python::bind(module); }
