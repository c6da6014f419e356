#include "python/native/library.h"

#include <map>
#include <span>

#include "python/native/errors.h"
#include "python/native/hip.h"
#include "python/native/view.h"
#include "runtime/checksum.h"
#include "runtime/library.h"

namespace foldsmith::python {
namespace {

/// Each is (dim's name or None, constant).
nb::object describe_sizes(const foldsmith_signature& signature, const foldsmith_size* sizes,
                          size_t count) {
  nb::list list;
  for (const foldsmith_size& size : std::span(sizes, count)) {
    const nb::object dim = size.dim < 0 ? nb::none() : nb::cast(signature.dims[size.dim].name);
    list.append(nb::make_tuple(dim, size.constant));
  }
  return nb::tuple(list);
}

constexpr const char* kPackedNames[] = {"f4e2m1", "i4", "u4"};

nb::list describe_arrays(const foldsmith_signature& signature,
                         std::span<const foldsmith_parameter> parameters,
                         const foldsmith_array* const* arrays) {
  nb::list list;
  for (const foldsmith_parameter& parameter : parameters) {
    const foldsmith_array& array = **arrays++;
    const size_t dense_rank = array.strides == nullptr ? array.rank : 0;
    nb::list layout;
    for (const int axis : std::span(array.layout, dense_rank)) layout.append(axis);
    list.append(nb::make_tuple(
        parameter.name,
        array.packed_axis < 0 ? element_type(parameter.dtype).name
                              : kPackedNames[parameter.dtype - FOLDSMITH_F4E2M1],
        element_type(parameter.dtype).numpy_name,
        describe_sizes(signature, array.shape, array.rank),
        describe_sizes(signature, array.strides, array.rank - dense_rank), nb::tuple(layout),
        array.may_alias < 0 ? nb::none() : nb::cast(signature.inputs[array.may_alias].name),
        array.packed_axis));
  }
  return list;
}

/// Tells files apart, short of their compression.
std::string identity(const runtime::Manifest& manifest) {
  std::string text = std::to_string(manifest.interface_id);
  for (const runtime::TargetEntry& target : manifest.targets) {
    text += std::string(" ") + target.id + " " + std::to_string(runtime::checksum(target.code)) +
            " " + std::to_string(runtime::checksum(target.dispatches));
  }
  return text;
}

}  // namespace

std::shared_ptr<Library> Library::open(const nb::bytes& path) {
  static auto& open_ones = *new std::map<std::string, std::weak_ptr<Library>>;
  std::erase_if(open_ones, [](const auto& entry) { return entry.second.expired(); });
  const auto opened = std::make_shared<Library>(path);
  return open_ones.emplace(identity(opened->library_->manifest), opened).first->second.lock();
}

Library::Library(const nb::bytes& path) {
  check(foldsmith_open_file(path.c_str(), nullptr, &library_));
}

Library::~Library() { foldsmith_close(library_); }

void Library::prepare_for_devices() {
  if (kept_open_) return;
  // Memory and launches must come from one runtime, whatever the environment says by now.
  library_->hip_library = hip().path();
  kept_open_ = shared_from_this();
}

nb::list Library::describe() const {
  nb::list kernels;
  for (const foldsmith_signature& signature : library_->manifest.kernels) {
    nb::list scalars;
    for (const foldsmith_parameter& scalar : std::span(signature.scalars, signature.scalar_count)) {
      scalars.append(nb::make_tuple(scalar.name, element_type(scalar.dtype).name));
    }
    nb::list optional;
    for (size_t i = 0; i < signature.input_count; ++i) {
      if (signature.input_defaults[i] != nullptr) optional.append(signature.inputs[i].name);
    }
    for (size_t i = 0; i < signature.scalar_count; ++i) {
      if (signature.scalar_defaults[i] != nullptr) optional.append(signature.scalars[i].name);
    }
    nb::list dims;
    for (const foldsmith_dim& dim : std::span(signature.dims, signature.dim_count)) {
      dims.append(nb::make_tuple(dim.name, dim.is_stride != 0));
    }
    kernels.append(
        nb::make_tuple(signature.name, signature.definition,
                       describe_arrays(signature, {signature.inputs, signature.input_count},
                                       signature.input_arrays),
                       describe_arrays(signature, {signature.outputs, signature.output_count},
                                       signature.output_arrays),
                       scalars, dims, optional));
  }
  return kernels;
}

}  // namespace foldsmith::python
