#include "tool/spec/pairs.h"

#include <fmt/format.h>

#include "templates/constants.h"
#include "tool/ir/order.h"
#include "tool/ir/segments.h"

namespace foldsmith::spec {
namespace {

bool is_multiple(const Size& size, int factor, const Kernel& kernel) {
  return (size.is_named() ? kernel.dims[size.dim].multiple_of : size.fixed) % factor == 0;
}

std::string how_to_make_multiple(const Size& size, int factor, const Kernel& kernel) {
  if (!size.is_named()) return fmt::format(", not {}", size.fixed);
  return fmt::format("; add dims.{}.multiple_of = {}", kernel.dims[size.dim].name, factor);
}

// These say what is wrong, and give nothing if all is well.

std::string placement_problem(const Operand& array, const Kernel& kernel) {
  const int packed = array.packed_place();
  if (packed < 0) return "it needs an axis whose stride is 1";
  if (const Size& extent = array.axes[packed].extent; !is_multiple(extent, 2, kernel)) {
    return "its innermost extent must be even" + how_to_make_multiple(extent, 2, kernel);
  }
  for (int place = 0; place < std::ssize(array.strides); ++place) {
    if (const Size& stride = array.strides[place];
        place != packed && !is_multiple(stride, 2, kernel)) {
      return "its other strides must be even" + how_to_make_multiple(stride, 2, kernel);
    }
  }
  if (has_segments(kernel) && kernel.reduces(array.axes[packed].axis)) {
    return "segments cannot cut its innermost axis";
  }
  return "";
}

std::string load_problem(int slot, const Kernel& kernel) {
  const Operand& input = kernel.inputs[slot];
  if (input.has_own_axes() || kernel.reads(ExprKind::kAt, slot)) {
    return "subscripts cannot read it; read it as u8, and shift";
  }
  return placement_problem(input, kernel);
}

bool may_follow_portable_order(const Kernel& kernel) {
  return std::ranges::any_of(kernel.stages, [&](const Stage& stage) {
    return stage.folds() && order_of(stage, kernel) != Order::kAny;
  });
}

std::string store_problem(size_t place, const Kernel& kernel) {
  const Operand& output = kernel.outputs[place];
  const std::string_view wider =
      is_float(output.dtype) ? "f8e4m3fn" : name_of(whole_byte_twin(output.dtype));
  if (!kernel.stage_of(place).is_per_element()) {
    return fmt::format("it needs 'each': different lanes store neighbouring results; use {}",
                       wider);
  }
  if (const Stage& stage = kernel.stage_of(place); stage.own || output.has_own_axes()) {
    return fmt::format("it cannot have 'along' or 'at'; use {}", wider);
  }
  const auto orders = [](const Stage& stage) { return stage.has_op() && !stage.folds(); };
  if (has_segments(kernel) || std::ranges::any_of(kernel.stages, orders)) {
    return fmt::format(
        "a kernel with segments, a scan, a top-k or an in_top cannot store it; use {}", wider);
  }
  if (std::string problem = placement_problem(output, kernel); !problem.empty()) return problem;
  const OperandAxis& packed = output.axes[output.packed_place()];
  for (const Operand& other : std::span(kernel.outputs).first(place)) {
    if (other.packed_place() >= 0 && other.axes[other.packed_place()] != packed) {
      return fmt::format("it needs the same innermost axis as {}", quote(other.name));
    }
  }
  if (may_follow_portable_order(kernel) &&
      (kernel.axes.empty() || kernel.has_own_domains() || packed.axis != kernel.axes.back() ||
       !is_multiple(packed.extent, fs::kPortableSlots, kernel))) {
    return fmt::format(
        "beside a portable sum its innermost axis must be the last that all ops reduce, "
        "with an extent that is a multiple of {}",
        fs::kPortableSlots);
  }
  return "";
}

}  // namespace

void check_pairs(const KernelDraft& draft, const Kernel& kernel, Diagnostics& diagnostics) {
  const auto note = [&](Offset at, const Operand& array, const std::string& problem) {
    if (problem.empty()) return;
    diagnostics.error(at, fmt::format("{} is {}, with two elements to a byte, so {}",
                                      quote(array.name), name_of(array.dtype), problem));
  };
  for (int i = 0; i < std::ssize(draft.inputs); ++i) {
    const Operand& input = kernel.inputs[i];
    if (is_4_bit(input.dtype)) note(draft.inputs[i].at, input, load_problem(i, kernel));
  }
  for (const OutputDraft& output : draft.outputs) {
    if (!output.stored || !is_4_bit(kernel.outputs[output.position].dtype)) continue;
    note(output.out_dtype ? output.out_dtype->at : output.at, kernel.outputs[output.position],
         store_problem(output.position, kernel));
  }
}

}  // namespace foldsmith::spec
