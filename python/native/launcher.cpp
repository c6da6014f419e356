#include "python/native/launcher.h"

#include <algorithm>
#include <optional>

#include "python/native/dims.h"
#include "python/native/errors.h"
#include "python/native/host.h"
#include "python/native/ordering.h"
#include "python/native/overlap.h"
#include "python/native/scalars.h"

namespace foldsmith::python {
namespace {

bool has_gaps(const View& view) { return view.reach().bytes != view.count() * view.type->bytes; }

/// Whether a copy with the strides of `placed` holds `view`, whatever its values.
bool surely_holds(const View& placed, const View& view) {
  for (size_t axis = 0; axis < view.rank; ++axis) {
    if (view.extents[axis] > 1 && placed.strides[axis] == 0 && view.strides[axis] != 0)
      return false;
  }
  return placed.has_nested_strides();
}

class Call {
 public:
  Call(const Launcher& launcher, const nb::args& arguments)
      : launcher_(launcher),
        arguments_(arguments),
        kernel_(launcher.kernels.front()),
        signature_(foldsmith_kernel_signature(kernel_)),
        inputs_(signature_->input_count),
        operands_(inputs_ + signature_->output_count) {}

  nb::object run() {
    const int device = inspect_arrays();
    const nb::handle stream = look_at(launcher_.parameters.size() - 1);
    const Ordering ordering(
        device, stream.is_none() ? std::nullopt : std::optional(stream_of(stream)), operands_);
    queue_ = ordering.queue();
    subject_ = first_on_device_;
    const DeviceScope scope(device);
    borrow_arrays(ordering);
    choose_kernel();
    Dims dims(*signature_, launcher_.folded_dim);
    read_extents(dims);
    read_strides(dims);
    refuse_overlaps();
    read_scalars();
    is_reading_ = false;
    provide_memory(dims, ordering);
    tell_autograd();
    launch(dims, ordering);
    return results(ordering);
  }

  /// The parameter that was last looked at, which a Mismatch is about; null during the launch.
  const char* subject() const { return subject_; }
  /// Whether a Python exception is the subject's fault. Later ones, such as PyTorch's for a full
  /// device, keep their types.
  bool is_reading() const { return is_reading_ && subject_ != nullptr; }

 private:
  const char* name_of(size_t parameter) const { return launcher_.parameters[parameter].c_str(); }

  nb::handle look_at(size_t parameter) {
    subject_ = name_of(parameter);
    return arguments_[parameter];
  }

  bool is_output(size_t operand) const { return operand >= inputs_; }

  const foldsmith_array& array_of(size_t operand) const {
    return is_output(operand) ? *signature_->output_arrays[operand - inputs_]
                              : *signature_->input_arrays[operand];
  }

  const ElementType& type_of(size_t operand) const {
    return element_type(
        (is_output(operand) ? signature_->outputs[operand - inputs_] : signature_->inputs[operand])
            .dtype);
  }

  bool is_partly_written(size_t operand) const {
    return is_output(operand) && launcher_.is_partly_written[operand - inputs_];
  }

  /// Gives the arrays' device, or the current one if all are on the host.
  int inspect_arrays() {
    int device = kHost;
    for (size_t i = 0; i < operands_.size(); ++i) {
      const nb::handle argument = look_at(i);
      if (argument.is_none() && is_output(i)) continue;
      Operand& operand = operands_[i];
      operand.inspect(argument, is_output(i));
      if (operand.is_tensor()) any_tensor_ = argument;
      if (!operand.is_on_device()) continue;
      if (device == kHost) {
        device = operand.device;
        first_on_device_ = subject_;
      } else if (operand.device != device) {
        wrong_value("is on device " + std::to_string(operand.device) +
                    ", but the arrays before it are on device " + std::to_string(device));
      }
      if (operand.is_tensor()) device_tensor_ = argument;
    }
    return device == kHost ? current_device() : device;
  }

  void borrow_arrays(const Ordering& ordering) {
    for (size_t i = 0; i < operands_.size(); ++i) {
      Operand& operand = operands_[i];
      if (!operand.is_on_device() || operand.producer == nullptr) continue;
      look_at(i);
      operand.borrow_for(ordering.stream_for(*operand.producer), is_output(i));
    }
    // PyTorch would give the graph's memory to other tensors.
    if (ordering.is_captured_apart()) device_tensor_ = {};
  }

  void choose_kernel() {
    const size_t deciding = launcher_.deciding_input;
    const auto deciding_type = [&](const foldsmith_kernel* kernel) {
      return &element_type(foldsmith_kernel_signature(kernel)->inputs[deciding].dtype);
    };
    if (launcher_.kernels.size() > 1) {
      const ElementType* given = operands_[deciding].view.type;
      const auto found = std::ranges::find(launcher_.kernels, given, deciding_type);
      if (found == launcher_.kernels.end()) {
        std::string allowed;
        for (const foldsmith_kernel* kernel : launcher_.kernels) {
          allowed += (allowed.empty() ? "" : " or ") + std::string(deciding_type(kernel)->name);
        }
        refuse_type(deciding, allowed);
      }
      kernel_ = *found;
      signature_ = foldsmith_kernel_signature(kernel_);
    }
    for (size_t i = 0; i < operands_.size(); ++i) {
      Operand& operand = operands_[i];
      operand.placed.type = &type_of(i);
      if (operand.is_given() && operand.view.type != &type_of(i)) refuse_type(i, type_of(i).name);
    }
  }

  [[noreturn]] void refuse_type(size_t operand, const std::string& allowed) {
    look_at(operand);
    const ElementType& given = *operands_[operand].view.type;
    wrong_type(std::string("has the type ") + given.name + " (" + given.numpy_name +
               "), but must have " + allowed);
  }

  void read_extents(Dims& dims) {
    const size_t first_dim = operands_.size() + signature_->scalar_count;
    for (size_t dim = 0; dim < signature_->dim_count; ++dim) {
      const nb::handle value = look_at(first_dim + dim);
      if (value.is_none()) continue;
      dims.set(dim, static_cast<int64_t>(scalar_bits(value, element_type(FOLDSMITH_I64))),
               subject_);
    }
    for (size_t i = 0; i < operands_.size(); ++i) {
      subject_ = name_of(i);
      if (operands_[i].is_given()) dims.read_extents(array_of(i), operands_[i].view, subject_);
    }
    for (size_t dim = 0; dim < signature_->dim_count; ++dim) {
      if (dims.is_known(dim) || signature_->dims[dim].is_stride != 0) continue;
      look_at(first_dim + dim);
      wrong_type("must be given, since none of the arrays has that extent");
    }
  }

  /// The arrays that cannot be copied have the first say.
  void read_strides(Dims& dims) {
    for (const bool can_be_copied : {false, true}) {
      for (size_t i = 0; i < operands_.size(); ++i) {
        Operand& operand = operands_[i];
        if (!operand.is_on_device()) continue;
        if (can_be_copied != (!is_output(i) && operand.is_tensor() && device_tensor_)) continue;
        subject_ = name_of(i);
        if (!can_be_copied) dims.read_strides(array_of(i), operand.view, subject_);
        operand.is_in_place =
            !can_be_copied || dims.try_strides(array_of(i), operand.view, subject_);
      }
    }
    dims.choose_strides();
  }

  void refuse_overlaps() {
    for (size_t i = inputs_; i < operands_.size(); ++i) {
      const Operand& output = operands_[i];
      if (!output.is_given()) continue;
      subject_ = name_of(i);
      if (overlaps_itself(output.view)) wrong_value("has elements that overlap each other");
      for (size_t j = 0; j < i; ++j) {
        const Operand& other = operands_[j];
        // An input that is copied has been read before anything is written.
        if (!other.is_given() || other.device != output.device) continue;
        if (!is_output(j) && !other.is_in_place) continue;
        const bool may_alias = static_cast<int>(j) == array_of(i).may_alias;
        if ((may_alias && other.view.data == output.view.data) ||
            !overlap(output.view, other.view)) {
          continue;
        }
        wrong_value(
            std::string("overlaps ") + name_of(j) +
            (may_alias ? ", but is not the same array" : ", which the spec does not allow"));
      }
    }
  }

  void read_scalars() {
    for (size_t i = 0; i < signature_->scalar_count; ++i) {
      scalars_[i] =
          scalar_bits(look_at(operands_.size() + i), element_type(signature_->scalars[i].dtype));
    }
  }

  void provide_memory(Dims& dims, const Ordering& ordering) {
    // This refuses what the loader would, before any memory is spent on it.
    subject_ = nullptr;
    launcher_.library->prepare_for_devices();
    size_t workspace_bytes = 0;
    check(foldsmith_workspace_size(kernel_, dims.values().data(), dims.values().size(),
                                   &workspace_bytes));
    ordering.enter();  // It may draw the queue into a capture, which allocation must know of.
    for (size_t i = 0; i < operands_.size(); ++i) {
      Operand& operand = operands_[i];
      subject_ = name_of(i);
      if (operand.ours != nullptr) {
        operand.ours->block->prepare_for(queue_, is_output(i));
        if (is_output(i)) operand.ours->stream_owner = nb::borrow(ordering.stream_owner());
      }
      if (operand.is_in_place) continue;
      dims.place(array_of(i), operand.placed);
      if (operand.is_on_device()) {
        allocate_on_device(operand);
        fill_tensor(operand.made, operand.placed, operand.plain);
        if (!surely_holds(operand.placed, operand.view) &&
            !tensor_holds(operand.made, operand.placed, operand.plain)) {
          refuse_unequal_elements(operand.placed);
        }
      } else if (operand.is_on_host() || first_on_device_ == nullptr) {
        stage(i);
      } else {
        allocate_on_device(operand);
      }
    }
    subject_ = nullptr;
    workspace_.placed.type = &element_type(FOLDSMITH_U8);
    workspace_.placed.rank = 1;
    workspace_.placed.extents[0] = static_cast<int64_t>(workspace_bytes);
    workspace_.placed.strides[0] = 1;
    if (workspace_bytes > 0) allocate_on_device(workspace_);
  }

  void allocate_on_device(Operand& operand) {
    if (device_tensor_) {
      operand.made = make_tensor(device_tensor_, operand.placed);
    } else {
      operand.block = allocate(queue_, operand.placed);
    }
  }

  /// For an array on the host, or a result that will be.
  void stage(size_t i) {
    Operand& operand = operands_[i];
    if (queue_.is_capturing())
      wrong_value("is on the CPU, which a stream capture cannot copy from");
    operand.block = allocate(queue_, operand.placed);
    if (operand.is_given()) {
      if (!is_output(i) || is_partly_written(i)) upload(queue_, operand.view, operand.placed);
      return;
    }
    View& result = operand.view = operand.placed;
    result.make_strides_positive();
    operand.made =
        any_tensor_ ? make_tensor(any_tensor_, result) : Tensor{make_numpy_array(result)};
    if (has_gaps(result)) std::fill_n(result.data, result.reach().bytes, 0);
  }

  /// It comes before the launch, since PyTorch refuses to let some tensors be written.
  void tell_autograd() {
    if (!any_tensor_) return;
    const size_t count = operands_.size() + signature_->scalar_count;
    const auto is_source = [&](size_t i) {
      return (i >= operands_.size() ? !PyFloat_CheckExact(arguments_[i].ptr())
                                    : operands_[i].is_tensor()) &&
             is_differentiated(arguments_[i]);
    };
    bool has_news = std::ranges::any_of(std::span(operands_).subspan(inputs_), &Operand::is_tensor);
    for (size_t i = 0; i < count && !has_news; ++i) has_news = is_source(i);
    if (!has_news) return;
    nb::list outputs;
    nb::list sources;
    for (size_t i = 0; i < count; ++i) {
      if ((!is_output(i) || i >= operands_.size()) && is_source(i)) sources.append(arguments_[i]);
    }
    for (const Operand& output : std::span(operands_).subspan(inputs_)) {
      if (output.is_tensor()) outputs.append(output.given);
      if (output.made.object) outputs.append(output.made.object);
    }
    record_writes(launcher_.name, outputs, sources);
  }

  void launch(const Dims& dims, const Ordering& ordering) {
    std::array<void*, 3 * runtime::kMaxParameters> pointers;
    for (size_t i = 0; i < operands_.size(); ++i) {
      pointers[i] = (operands_[i].is_in_place ? operands_[i].view : operands_[i].placed).data;
    }
    void** scalars = &pointers[operands_.size()];
    for (size_t i = 0; i < signature_->scalar_count; ++i) scalars[i] = &scalars_[i];
    const foldsmith_arguments given = {pointers.data(),
                                       inputs_,
                                       &pointers[inputs_],
                                       signature_->output_count,
                                       dims.values().data(),
                                       dims.values().size(),
                                       scalars,
                                       signature_->scalar_count,
                                       workspace_.placed.data,
                                       static_cast<size_t>(workspace_.placed.count())};
    const nb::gil_scoped_release released;  // A launch waits while the device's queue is full.
    if (device_tensor_) ordering.enter();   // PyTorch's copies and memory belong to its stream.
    for (size_t i = inputs_; i < operands_.size(); ++i) {
      // New memory must not show what it held before.
      const View& placed = operands_[i].placed;
      if (operands_[i].is_given() || !(is_partly_written(i) || has_gaps(placed))) continue;
      queue_.clear(placed.data + placed.reach().first, placed.reach().bytes);
    }
    check(foldsmith_launch(kernel_, &given, queue_.stream));
    ordering.leave();
  }

  nb::object result(Operand& output, const Ordering& ordering) const {
    if (output.is_in_place) return nb::borrow(output.given);
    if (output.is_given() || first_on_device_ == nullptr) {
      download(queue_, output.placed, output.view);
      return output.is_given() ? nb::borrow(output.given) : output.made.object;
    }
    if (output.block) {
      return nb::cast(
          Array{output.placed, std::move(output.block), nb::borrow(ordering.stream_owner())});
    }
    undo_reversal(output.made, output.placed);
    return output.made.object;
  }

  nb::object results(const Ordering& ordering) {
    if (signature_->output_count == 1) return result(operands_.back(), ordering);
    nb::list list;
    for (size_t i = inputs_; i < operands_.size(); ++i) list.append(result(operands_[i], ordering));
    return list;
  }

  const Launcher& launcher_;
  const nb::args& arguments_;
  const foldsmith_kernel* kernel_;
  const foldsmith_signature* signature_;
  size_t inputs_;
  std::vector<Operand> operands_;  ///< The inputs, then the outputs.
  const char* subject_ = nullptr;
  bool is_reading_ = true;

  Queue queue_;
  const char* first_on_device_ = nullptr;  ///< That array's name; null if all are on the host.
  nb::handle any_tensor_;
  nb::handle device_tensor_;  ///< Null unless the call takes its memory from PyTorch.
  std::array<uint64_t, runtime::kMaxParameters> scalars_;
  Operand workspace_;
};

}  // namespace

nb::object Launcher::call(const nb::args& arguments) const {
  if (arguments.size() != parameters.size()) throw nb::type_error("wrong number of arguments");
  Call call(*this, arguments);
  try {
    return call.run();
  } catch (const Mismatch& mismatch) {
    const std::string subject = call.subject() == nullptr ? "the workspace" : call.subject();
    throw Mismatch(mismatch.kind, name + ": " + subject + " " + mismatch.what());
  } catch (nb::python_error& error) {
    if (!call.is_reading() || !error.matches(PyExc_Exception) || error.matches(PyExc_MemoryError)) {
      throw;
    }
    nb::raise_from(error, PyExc_ValueError, "%s: %s cannot be used: %S", name.c_str(),
                   call.subject(), error.value().ptr());
  }
}

}  // namespace foldsmith::python
