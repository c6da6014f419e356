#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

#include "tool/ir/kernel.h"
#include "tool/ir/segments.h"
#include "tool/spec/defaults.h"
#include "tool/spec/kernel.h"

// Every default is spelt out, so that a fat binary's kernels mean the same to a later release.

namespace foldsmith::spec {
namespace {

std::string size_text(Size size, const Kernel& kernel) {
  return size.is_named() ? fmt::format("\"{}\"", kernel.dims[size.dim].name)
                         : std::to_string(size.fixed);
}

std::string size_list(const std::vector<Size>& sizes, const Kernel& kernel) {
  std::vector<std::string> entries;
  entries.reserve(sizes.size());
  for (const Size& size : sizes) entries.push_back(size_text(size, kernel));
  return fmt::format("[{}]", fmt::join(entries, ", "));
}

std::string placement_text(const Operand& operand, const Kernel& kernel) {
  return operand.strides.empty() ? fmt::format("layout = [{}]", fmt::join(operand.layout, ", "))
                                 : "strides = " + size_list(operand.strides, kernel);
}

std::string shape_text(const Operand& operand, const Kernel& kernel) {
  std::vector<Size> extents;
  for (const OperandAxis& own : operand.axes) extents.push_back(own.extent);
  return "shape = " + size_list(extents, kernel);
}

std::string input_text(const Operand& input, const Kernel& kernel) {
  if (is_offsets(input)) {
    return fmt::format("segments = {{ offsets = \"{}\", count = {} }}\n", name_of(input.dtype),
                       size_text(segment_count(kernel), kernel));
  }
  std::vector<int> along;
  for (const OperandAxis& own : input.axes) along.push_back(own.axis);
  return fmt::format("inputs.{} = {{ dtype = \"{}\", {}{} }}\n", input.name, name_of(input.dtype),
                     input.has_own_axes() ? shape_text(input, kernel) + ", "
                     : along.size() == kernel.shape.size()
                         ? ""
                         : fmt::format("along = [{}], ", fmt::join(along, ", ")),
                     placement_text(input, kernel) + default_text(input.dtype, input.default_bits));
}

std::string array_text(const Operand& output, const Kernel& kernel) {
  std::string text = output.is_row_major() ? "" : placement_text(output, kernel) + "\n";
  if (output.may_alias < 0) return text;
  return text + fmt::format("may_alias = \"{}\"\n", kernel.inputs[output.may_alias].name);
}

bool has_subscripts(const Kernel& kernel) {
  for (int slot = 0; slot < std::ssize(kernel.inputs); ++slot) {
    if (kernel.inputs[slot].has_own_axes() || kernel.reads(ExprKind::kAt, slot)) return true;
  }
  return kernel.scatters();
}

/// Whether the stages come to the outputs in the order of the kernel's parameters.
bool stores_in_order(const Kernel& kernel) {
  int next = 0;
  return std::ranges::all_of(kernel.stages, [&](const Stage& stage) {
    return !stage.is_stored() || stage.output == next++;
  });
}

std::string output_text(const Stage& output, const OutputDraft& draft, const Kernel& kernel) {
  std::string text;
  const bool has_op = output.has_op();
  if (has_op)
    text += fmt::format("{} = \"{}\"\n", output.scans() ? "scan" : "op", name_of(output.op));
  if (output.scans()) {
    text += fmt::format("exclusive = {}\nreverse = {}\n", output.exclusive, output.reverse);
  }
  if (has_op && is_built_in_op(output.op)) {
    text += fmt::format("map = \"{}\"\n", to_text(draft.map));
    if (!tests_truth(output.op) && !output.reach) {
      text += fmt::format("acc_dtype = \"{}\"\n", name_of(output.acc_dtype));
    }
  }
  if (output.correction != 0) text += fmt::format("correction = {}\n", output.correction);
  if (output.eps && draft.eps) text += fmt::format("eps = \"{}\"\n", to_text(*draft.eps));
  for (size_t i = 0; i < output.state.size(); ++i) {
    const FieldDraft& field = draft.state[i];
    text += fmt::format(
        "state.{} = {{ dtype = \"{}\", identity = \"{}\", map = \"{}\", combine = \"{}\" }}\n",
        field.name, name_of(output.state[i].dtype), to_text(field.identity), to_text(field.map),
        to_text(field.combine));
  }
  if (output.ranks()) {
    text += fmt::format("k = {}\nlargest = {}\n", output.ranking.k, output.ranking.largest);
  }
  if (draft.reach) {
    text += fmt::format("reach = \"{}\"\nlargest = {}\n", to_text(*draft.reach),
                        output.ranking.largest);
  }
  if (output.own) text += fmt::format("along = [{}]\n", fmt::join(output.own->along, ", "));
  if (output.own && has_op) {
    text += fmt::format("axes = [{}{}]\n", output.own->joins_segments ? "\"segments\", " : "",
                        fmt::join(output.own->axes, ", "));
  }
  if (draft.subscripts) {
    std::vector<std::string> texts;
    for (const Syntax& each : draft.subscripts->operands)
      texts.push_back('"' + to_text(each) + '"');
    text += fmt::format("{}\nat = [{}]\n", shape_text(kernel.outputs[output.output], kernel),
                        fmt::join(texts, ", "));
  }
  if (draft.by) text += fmt::format("by = \"{}\"\n", to_text(*draft.by));
  if (draft.where) text += fmt::format("where = \"{}\"\n", to_text(*draft.where));
  text += fmt::format("{} = \"{}\"\nout_dtype = \"{}\"\n",
                      output.kind == StageKind::kPerElement ? "each" : "finish",
                      to_text(draft.finish), name_of(output.out_dtype));
  return text + (output.is_stored() ? array_text(kernel.outputs[output.output], kernel)
                                    : "stored = false\n");
}

/// Whether it has a type, a default or a number of arrays that format 2 lacks.
bool has_later_operands(const Kernel& kernel) {
  const auto is_later = [](DType type) { return type >= DType::kF8E8M0; };
  const auto is_later_parameter = [&](const auto& own) {
    return is_later(own.dtype) || own.default_bits;
  };
  const auto makes_later_type = [&](const Stage& stage) {
    return is_later(stage.out_dtype) ||
           std::ranges::any_of(stage.expressions(), [&](const Expr* expr) {
             return any_node(*expr, [&](const Expr& node) { return is_later(node.type); });
           });
  };
  return kernel.inputs.size() > (has_segments(kernel) ? 9 : 8) || kernel.stages.size() > 16 ||
         std::ranges::any_of(kernel.inputs, is_later_parameter) ||
         std::ranges::any_of(kernel.scalars, is_later_parameter) ||
         std::ranges::any_of(kernel.stages, makes_later_type);
}

}  // namespace

int least_format(const Kernel& kernel) {
  if (kernel.has_own_domains() || has_subscripts(kernel) || !kernel.gradient.empty()) return 3;
  if (kernel.reads(ExprKind::kSegment, 0)) return 3;
  if (std::ranges::any_of(kernel.stages, &Stage::scans)) return 3;
  const auto selects_anew = [](const Stage& stage) {
    return stage.reach || (stage.ranks() && (!stage.is_stored() || stage.ranking.k > 1024));
  };
  if (kernel.reads_top_k() || std::ranges::any_of(kernel.stages, selects_anew)) return 3;
  const auto lacks_axes = [&](const Operand& input) {
    return input.axes.size() < kernel.shape.size();
  };
  const auto makes_fp8 = [](const Stage& stage) {
    return is_fp8(stage.out_dtype) ||
           std::ranges::any_of(stage.expressions(), [](const Expr* expr) {
             return any_node(*expr, [](const Expr& node) {
               return node.kind == ExprKind::kCast && is_fp8(node.type);
             });
           });
  };
  if (has_later_operands(kernel)) return 3;
  const bool is_first = is_plain_reduction(kernel) && stores_in_order(kernel) &&
                        std::ranges::none_of(kernel.inputs, lacks_axes) &&
                        std::ranges::none_of(kernel.stages, makes_fp8);
  const auto has_common = [](const Dim& dim) { return !dim.common.empty(); };
  return is_first && std::ranges::none_of(kernel.dims, has_common) ? 1 : 2;
}

std::string write_definition(const Kernel& kernel, const KernelDraft& draft) {
  std::string text =
      fmt::format("format = {}\n\n[kernel.{}]\nshape = {}\naxes = [{}]\n", kernel.format,
                  kernel.name, size_list(kernel.shape, kernel), fmt::join(kernel.axes, ", "));
  if (kernel.portable) text += "determinism = \"portable\"\n";
  for (const Dim& dim : kernel.dims) {
    text += fmt::format(
        "dims.{} = {{ min = {}, max = {}, multiple_of = {}{} }}\n", dim.name, dim.min, dim.max,
        dim.multiple_of,
        dim.common.empty() ? "" : fmt::format(", common = [{}]", fmt::join(dim.common, ", ")));
  }
  for (const Operand& input : kernel.inputs) text += input_text(input, kernel);
  for (const Scalar& scalar : kernel.scalars) {
    const std::string type = fmt::format("\"{}\"", name_of(scalar.dtype));
    const std::string rest = default_text(scalar.dtype, scalar.default_bits);
    text += fmt::format("scalars.{} = {}\n", scalar.name,
                        rest.empty() ? type : fmt::format("{{ dtype = {}{} }}", type, rest));
  }
  std::vector<std::string> differentiated;
  for (const int slot : kernel.gradient) differentiated.push_back(kernel.inputs[slot].name);
  if (!differentiated.empty()) text += fmt::format("gradient = {}\n", differentiated);
  std::vector<size_t> order(kernel.stages.size());
  std::iota(order.begin(), order.end(), 0);
  if (!stores_in_order(kernel)) {
    std::ranges::stable_sort(order, {}, [&](size_t i) {
      return std::pair(!kernel.stages[i].is_stored(), kernel.stages[i].output);
    });
  }
  for (const size_t i : order) {
    text += fmt::format("\n[kernel.{}.outputs.{}]\n{}", kernel.name, kernel.stages[i].name,
                        output_text(kernel.stages[i], draft.outputs[i], kernel));
  }
  return text;
}

}  // namespace foldsmith::spec
