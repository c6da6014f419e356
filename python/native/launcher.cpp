#include "python/native/launcher.h"

#include <algorithm>
#include <optional>

#include "python/native/array.h"
#include "python/native/dims.h"
#include "python/native/errors.h"
#include "python/native/foreign.h"
#include "python/native/host.h"
#include "python/native/scalars.h"

namespace foldsmith::python {
namespace {

/// An input or an output of one call.
struct Operand {
  enum class Kind : uint8_t { kNotGiven, kOurs, kForeign, kNumPy };

  // NOLINTNEXTLINE(modernize-use-equals-default): that would clear `view` in every call.
  Operand() {}

  Kind kind = Kind::kNotGiven;
  nb::handle given;
  Producer* producer = nullptr;
  View view;
  std::shared_ptr<Block> block;  ///< Unless it is foreign.

  bool is_on_device() const { return kind == Kind::kOurs || kind == Kind::kForeign; }
};

/// Whether two arrays surely have an element in common. Views that interleave may have none.
bool overlap(const View& a, const View& b) {
  if (a.is_empty() || b.is_empty()) return false;
  if (a.data == b.data) return true;
  const auto bytes_of = [](const View& view) {
    const Reach reach = view.reach();
    const char* first = view.data + reach.first * view.type->bytes;
    return std::pair(first, first + reach.count * view.type->bytes);
  };
  const auto [a_first, a_end] = bytes_of(a);
  const auto [b_first, b_end] = bytes_of(b);
  if (a_end <= b_first || b_end <= a_first) return false;
  // An array with no gaps holds all that lies within it, and every array holds its two ends.
  return (!a.has_gaps() && (a_first <= b_first || b_end <= a_end || !b.has_gaps())) ||
         (!b.has_gaps() && (b_first <= a_first || a_end <= b_end));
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
    classify();
    choose_queue();
    const DeviceScope scope(queue_.device);
    read_arrays();
    choose_kernel();
    Dims dims(*signature_);
    read_dims(dims);
    refuse_overlaps();
    read_scalars();
    provide_memory(dims);
    launch(dims);
    return results();
  }

  /// The parameter that was last looked at, which a Mismatch is about; null during the launch.
  const char* subject() const { return subject_; }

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

  void classify() {
    for (size_t i = 0; i < operands_.size(); ++i) {
      Operand& operand = operands_[i];
      operand.given = look_at(i);
      if (operand.given.is_none() && is_output(i)) continue;
      if (nb::isinstance<Array>(operand.given)) {
        const auto& array = nb::cast<const Array&>(operand.given);
        operand.kind = Operand::Kind::kOurs;
        operand.view = array.view;
        operand.block = array.block;
      } else {
        operand.producer = &Producer::of(operand.given);
        operand.kind =
            operand.producer->is_numpy() ? Operand::Kind::kNumPy : Operand::Kind::kForeign;
      }
    }
  }

  /// The first array on a device decides the device. Unless the caller names a stream, the first
  /// library that has a current one decides that, or else the first of our own arrays.
  void choose_queue() {
    const nb::handle named = look_at(launcher_.parameters.size() - 1);
    std::optional<void*> stream;
    if (!named.is_none()) stream = stream_of(named);
    const auto first = std::ranges::find_if(operands_, &Operand::is_on_device);
    has_device_array_ = first != operands_.end();
    if (!has_device_array_) {
      queue_ = {current_device(), stream.value_or(nullptr)};
      return;
    }
    look_at(first - operands_.begin());
    queue_.device = first->block ? first->block->queue().device : Producer::device_of(first->given);
    for (const Operand& operand : operands_) {
      if (!stream && operand.kind == Operand::Kind::kForeign)
        stream = stream_for(*operand.producer);
    }
    for (const Operand& operand : operands_) {
      if (!stream && operand.block) stream = operand.block->queue().stream;
    }
    queue_.stream = stream.value_or(nullptr);
  }

  /// Asks a library once, since all arrays of a call tend to be from one.
  std::optional<void*> stream_for(const Producer& producer) {
    if (asked_ != &producer) answer_ = producer.current_stream(queue_.device);
    asked_ = &producer;
    return answer_;
  }

  void read_arrays() {
    for (size_t i = 0; i < operands_.size(); ++i) {
      Operand& operand = operands_[i];
      look_at(i);
      if (operand.kind == Operand::Kind::kOurs) {
        require_device(operand.block->queue().device, queue_);
      } else if (operand.kind == Operand::Kind::kNumPy) {
        describe_host_array(operand.given, is_output(i), operand.view);
      } else if (operand.kind == Operand::Kind::kForeign) {
        const bool is_current = stream_for(*operand.producer) == queue_.stream;
        must_wait_ |= !is_current;
        loans_.reserve(operands_.size());
        loans_.push_back(operand.producer->borrow(operand.given, queue_, is_current, is_output(i),
                                                  operand.view));
      }
    }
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
      if (operands_[i].kind == Operand::Kind::kNotGiven) operands_[i].view.type = &type_of(i);
      if (operands_[i].view.type != &type_of(i)) refuse_type(i, type_of(i).name);
    }
  }

  [[noreturn]] void refuse_type(size_t operand, const std::string& allowed) {
    look_at(operand);
    const ElementType& given = *operands_[operand].view.type;
    wrong_type(std::string("has the type ") + given.name + " (" + given.numpy_name +
               "), but must have " + allowed);
  }

  void read_dims(Dims& dims) {
    const size_t first_dim = operands_.size() + signature_->scalar_count;
    for (size_t dim = 0; dim < signature_->dim_count; ++dim) {
      const nb::handle value = look_at(first_dim + dim);
      if (value.is_none()) continue;
      dims.set(dim, static_cast<int64_t>(scalar_bits(value, element_type(FOLDSMITH_I64))),
               subject_);
    }
    for (size_t i = 0; i < operands_.size(); ++i) {
      if (!look_at(i).is_none()) dims.read_extents(array_of(i), operands_[i].view, subject_);
    }
    for (size_t dim = 0; dim < signature_->dim_count; ++dim) {
      if (dims.is_known(dim) || signature_->dims[dim].is_stride != 0) continue;
      look_at(first_dim + dim);
      wrong_type("must be given, since none of the arrays has that extent");
    }
    for (size_t i = 0; i < operands_.size(); ++i) {
      look_at(i);
      if (operands_[i].is_on_device()) dims.read_strides(array_of(i), operands_[i].view, subject_);
    }
    dims.choose_strides();
  }

  void refuse_overlaps() {
    for (size_t i = inputs_; i < operands_.size(); ++i) {
      if (!operands_[i].is_on_device()) continue;
      look_at(i);
      const View& output = operands_[i].view;
      for (size_t other = 0; other < i; ++other) {
        const View& view = operands_[other].view;
        const bool may_alias = static_cast<int>(other) == array_of(i).may_alias;
        if (!operands_[other].is_on_device() || (may_alias && view.data == output.data)) continue;
        if (overlap(output, view)) {
          wrong_value(
              std::string("overlaps ") + name_of(other) +
              (may_alias ? ", but is not the same array" : ", which the spec does not allow"));
        }
      }
    }
  }

  void read_scalars() {
    for (size_t i = 0; i < signature_->scalar_count; ++i) {
      scalars_[i] =
          scalar_bits(look_at(operands_.size() + i), element_type(signature_->scalars[i].dtype));
    }
  }

  void provide_memory(const Dims& dims) {
    // This refuses what the loader would, before any memory is spent on it.
    subject_ = nullptr;
    launcher_.library->prepare_for_devices();
    check(foldsmith_workspace_size(kernel_, dims.values().data(), dims.values().size(),
                                   &workspace_bytes_));
    for (size_t i = 0; i < operands_.size(); ++i) {
      Operand& operand = operands_[i];
      look_at(i);
      if (operand.kind == Operand::Kind::kOurs) operand.block->prepare_for(queue_, is_output(i));
      if (operand.is_on_device()) continue;
      dims.place(array_of(i), operand.view);
      // An output is copied in too, because a kernel with segments may leave some of it alone.
      Array array = operand.kind == Operand::Kind::kNumPy
                        ? upload(queue_, operand.given, operand.view)
                        : allocate_array(queue_, operand.view);
      operand.view.data = array.view.data;
      operand.block = std::move(array.block);
    }
  }

  void launch(const Dims& dims) {
    subject_ = nullptr;
    std::array<void*, 3 * runtime::kMaxParameters> pointers;
    for (size_t i = 0; i < operands_.size(); ++i) pointers[i] = operands_[i].view.data;
    void** scalars = &pointers[operands_.size()];
    for (size_t i = 0; i < signature_->scalar_count; ++i) scalars[i] = &scalars_[i];
    const Block workspace(queue_, workspace_bytes_);
    const foldsmith_arguments given = {pointers.data(),
                                       inputs_,
                                       &pointers[inputs_],
                                       signature_->output_count,
                                       dims.values().data(),
                                       dims.values().size(),
                                       scalars,
                                       signature_->scalar_count,
                                       workspace.data(),
                                       workspace_bytes_};
    const nb::gil_scoped_release released;  // A launch waits while the device's queue is full.
    check(foldsmith_launch(kernel_, &given, queue_.stream));
    // A library that does not know of the launch could read its arrays, or reuse them, too soon.
    if (must_wait_ && !queue_.is_capturing()) {
      check_hip(hip().stream_synchronize(queue_.stream), "hipStreamSynchronize");
    }
  }

  nb::object result(Operand& output) const {
    if (output.is_on_device()) return nb::borrow(output.given);
    Array array{output.view, std::move(output.block)};
    if (output.kind == Operand::Kind::kNotGiven && has_device_array_) {
      return nb::cast(std::move(array));
    }
    return download(array, output.given);
  }

  nb::object results() {
    if (signature_->output_count == 1) return result(operands_.back());
    nb::list list;
    for (size_t i = inputs_; i < operands_.size(); ++i) list.append(result(operands_[i]));
    return list;
  }

  const Launcher& launcher_;
  const nb::args& arguments_;
  const foldsmith_kernel* kernel_;
  const foldsmith_signature* signature_;
  size_t inputs_;
  std::vector<Operand> operands_;  ///< The inputs, then the outputs.
  const char* subject_ = nullptr;

  Queue queue_;
  bool has_device_array_ = false;
  const Producer* asked_ = nullptr;
  std::optional<void*> answer_;
  std::vector<Loan> loans_;
  bool must_wait_ = false;
  std::array<uint64_t, runtime::kMaxParameters> scalars_;
  size_t workspace_bytes_ = 0;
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
    if (call.subject() == nullptr || !error.matches(PyExc_Exception) ||
        error.matches(PyExc_MemoryError)) {
      throw;
    }
    nb::raise_from(error, PyExc_ValueError, "%s: %s cannot be used: %S", name.c_str(),
                   call.subject(), error.value().ptr());
  }
}

}  // namespace foldsmith::python
