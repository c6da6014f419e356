#include "python/native/call.h"

#include <algorithm>
#include <cstring>

#include "python/native/errors.h"
#include "python/native/overlap.h"
#include "python/native/scalars.h"

namespace foldsmith::python {

Call::Call(const Launcher& its_launcher, const nb::args& its_arguments)
    : launcher(its_launcher),
      arguments(its_arguments),
      kernel(launcher.kernels.front()),
      signature(foldsmith_kernel_signature(kernel)),
      inputs(signature->input_count) {
  const size_t count = inputs + signature->output_count;
  if (count > few_.size()) many_.resize(count);
  operands = {many_.empty() ? few_.data() : many_.data(), count};
}

std::optional<Stream> Call::named_stream() {
  const nb::handle stream = look_at(launcher.parameters.size() - 1);
  return stream.is_none() ? std::nullopt : std::optional(stream_of(stream));
}

void Call::check(const Ordering& ordering) {
  borrow_arrays(ordering);
  choose_kernel();
  dims.emplace(*signature, launcher.folded_dim);
  read_extents();
  read_strides();
  refuse_overlaps();
  read_scalars();
}

const ElementType& Call::type_of(size_t operand) const {
  return element_type(
      (is_output(operand) ? signature->outputs[operand - inputs] : signature->inputs[operand])
          .dtype);
}

int Call::inspect_arrays() {
  int device = kHost;
  for (size_t i = 0; i < operands.size(); ++i) {
    const nb::handle argument = look_at(i);
    if (argument.is_none() && (is_output(i) || signature->input_defaults[i] != nullptr)) continue;
    if (argument.is_none()) wrong_type("must be given, since it has no default");
    Operand& operand = operands[i];
    operand.inspect(argument, is_output(i));
    if (operand.is_tensor()) any_tensor = argument;
    if (!operand.is_on_device()) continue;
    if (device == kHost) {
      device = operand.device;
      first_on_device = subject;
    } else if (operand.device != device) {
      wrong_value("is on device " + std::to_string(operand.device) +
                  ", but the arrays before it are on device " + std::to_string(device));
    }
    if (operand.is_tensor()) device_tensor = argument;
  }
  return device == kHost ? current_device() : device;
}

void Call::borrow_arrays(const Ordering& ordering) {
  for (size_t i = 0; i < operands.size(); ++i) {
    Operand& operand = operands[i];
    if (!operand.is_on_device() || operand.producer == nullptr) continue;
    look_at(i);
    operand.borrow_for(ordering.stream_for(*operand.producer), is_output(i));
  }
  // PyTorch would give the graph's memory to other tensors.
  if (ordering.is_captured_apart()) device_tensor = {};
}

void Call::choose_kernel() {
  const size_t deciding = launcher.deciding_input;
  const auto deciding_type = [&](const foldsmith_kernel* member) {
    return &element_type(foldsmith_kernel_signature(member)->inputs[deciding].dtype);
  };
  if (launcher.kernels.size() > 1) {
    const ElementType* given = operands[deciding].view.type;
    const auto found = std::ranges::find(launcher.kernels, given, deciding_type);
    if (found == launcher.kernels.end()) {
      std::string allowed;
      for (const foldsmith_kernel* member : launcher.kernels) {
        allowed += (allowed.empty() ? "" : " or ") + std::string(deciding_type(member)->name);
      }
      refuse_type(deciding, allowed);
    }
    kernel = *found;
    signature = foldsmith_kernel_signature(kernel);
  }
  for (size_t i = 0; i < operands.size(); ++i) {
    Operand& operand = operands[i];
    operand.placed.type = &type_of(i);
    if (operand.is_given() && operand.view.type != &type_of(i)) refuse_type(i, type_of(i).name);
  }
}

void Call::refuse_type(size_t operand, const std::string& allowed) {
  look_at(operand);
  const ElementType& given = *operands[operand].view.type;
  wrong_type(std::string("has the type ") + given.name + " (" + given.numpy_name +
             "), but must have " + allowed);
}

void Call::read_extents() {
  const size_t first_dim = operands.size() + signature->scalar_count;
  for (size_t dim = 0; dim < signature->dim_count; ++dim) {
    const nb::handle value = look_at(first_dim + dim);
    if (value.is_none()) continue;
    dims->set(dim, static_cast<int64_t>(scalar_bits(value, element_type(FOLDSMITH_I64))), subject);
  }
  for (size_t i = 0; i < operands.size(); ++i) {
    look_at(i);
    if (operands[i].is_given()) dims->read_extents(array_of(i), operands[i].view, subject);
  }
  for (size_t dim = 0; dim < signature->dim_count; ++dim) {
    if (dims->is_known(dim) || signature->dims[dim].is_stride != 0) continue;
    look_at(first_dim + dim);
    wrong_type("must be given, since none of the arrays has that extent");
  }
}

void Call::read_strides() {
  // The arrays that cannot be copied have the first say.
  for (const bool can_be_copied : {false, true}) {
    for (size_t i = 0; i < operands.size(); ++i) {
      Operand& operand = operands[i];
      if (!operand.is_on_device()) continue;
      if (can_be_copied != (!is_output(i) && operand.is_tensor() && device_tensor)) continue;
      look_at(i);
      if (!can_be_copied) dims->read_strides(array_of(i), operand.view, subject);
      operand.is_in_place = !can_be_copied || dims->try_strides(array_of(i), operand.view, subject);
    }
  }
  dims->choose_strides();
}

void Call::refuse_overlaps() {
  for (size_t i = inputs; i < operands.size(); ++i) {
    const Operand& output = operands[i];
    if (!output.is_given()) continue;
    look_at(i);
    if (overlaps_itself(output.view)) wrong_value("has elements that overlap each other");
    for (size_t j = 0; j < i; ++j) {
      const Operand& other = operands[j];
      // An input that is copied has been read before anything is written.
      if (!other.is_given() || other.device != output.device) continue;
      if (!is_output(j) && !other.is_in_place) continue;
      const bool may_alias = static_cast<int>(j) == array_of(i).may_alias;
      if ((may_alias && other.view.data == output.view.data) || !overlap(output.view, other.view)) {
        continue;
      }
      wrong_value(std::string("overlaps ") + name_of(j) +
                  (may_alias ? ", but is not the same array" : ", which the spec does not allow"));
    }
  }
}

void Call::read_scalars() {
  for (size_t i = 0; i < signature->scalar_count; ++i) {
    const nb::handle value = look_at(operands.size() + i);
    const ElementType& type = element_type(signature->scalars[i].dtype);
    if (const void* usual = signature->scalar_defaults[i]; value.is_none() && usual != nullptr) {
      std::memcpy(&scalars[i], usual, type.bytes);
    } else {
      scalars[i] = scalar_bits(value, type);
    }
  }
}

}  // namespace foldsmith::python
