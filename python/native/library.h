#pragma once

#include <foldsmith/foldsmith.h>
#include <nanobind/nanobind.h>

#include <memory>

namespace foldsmith::python {

namespace nb = nanobind;

/// An open fat binary. Once it has been on a device it stays open for good, like an extension
/// module: nothing tells when its last launch has finished, or a graph has dropped its kernels.
class Library : public std::enable_shared_from_this<Library> {
 public:
  /// A file with the contents of one that is open gives that one.
  static std::shared_ptr<Library> open(const nb::bytes& path);

  explicit Library(const nb::bytes& path);
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library();

  const foldsmith_library* get() const { return library_; }

  /// Comes before any call of the loader that needs a device.
  void prepare_for_devices();

  /// The kernels' signatures, as the arguments of foldsmith._signature.Kernel.
  nb::list describe() const;

 private:
  foldsmith_library* library_ = nullptr;
  std::shared_ptr<Library> kept_open_;  ///< Itself, once it has been on a device.
};

}  // namespace foldsmith::python
