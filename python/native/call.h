#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "python/native/dims.h"
#include "python/native/launcher.h"
#include "python/native/ordering.h"

namespace foldsmith::python {

/// One call's arguments, read and checked against a kernel's signature. What does not fit throws
/// Mismatch. Nothing here allocates or changes device memory.
class Call {
 public:
  Call(const Launcher& its_launcher, const nb::args& its_arguments);

  /// Gives the arrays' device, or the current one if all are on the host.
  int inspect_arrays();
  std::optional<Stream> named_stream();
  /// Comes after inspect_arrays(), with that device current.
  void check(const Ordering& ordering);

  /// Makes a parameter the subject, and gives its argument.
  nb::handle look_at(size_t parameter) {
    subject = name_of(parameter);
    return arguments[parameter];
  }

  bool is_output(size_t operand) const { return operand >= inputs; }

  const foldsmith_array& array_of(size_t operand) const {
    return is_output(operand) ? *signature->output_arrays[operand - inputs]
                              : *signature->input_arrays[operand];
  }

  const Launcher& launcher;
  const nb::args& arguments;
  const foldsmith_kernel* kernel;
  const foldsmith_signature* signature;
  size_t inputs;
  std::span<Operand> operands;  ///< The inputs, then the outputs.
  std::optional<Dims> dims;
  std::array<uint64_t, runtime::kMaxParameters> scalars;

  const char* subject = nullptr;          ///< The parameter that a Mismatch is about, if any.
  const char* first_on_device = nullptr;  ///< That array's name; null if all are on the host.
  nb::handle any_tensor;
  nb::handle device_tensor;  ///< Null unless the call takes its memory from PyTorch.

 private:
  const char* name_of(size_t parameter) const { return launcher.parameters[parameter].c_str(); }
  const ElementType& type_of(size_t operand) const;
  void borrow_arrays(const Ordering& ordering);
  void choose_kernel();
  [[noreturn]] void refuse_type(size_t operand, const std::string& allowed);
  void read_extents();
  void read_strides();
  void refuse_overlaps();
  void read_scalars();

  std::array<Operand, 6> few_;  ///< They are too large for malloc's quick path.
  std::vector<Operand> many_;
};

}  // namespace foldsmith::python
