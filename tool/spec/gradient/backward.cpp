#include "tool/spec/gradient/backward.h"

#include <fmt/format.h>

#include "tool/spec/gradient/adjoints.h"
#include "tool/spec/gradient/forward.h"
#include "tool/spec/gradient/outputs.h"
#include "tool/spec/gradient/ranks.h"
#include "tool/spec/reader.h"
#include "tool/support/error.h"

// Reverse-mode differentiation, from one draft to another:
//
//   forward.cpp    the kernel's outputs become a graph of values
//   adjoints.cpp   the gradients of the outputs flow back through it, as sums of terms
//   arrange.cpp    each input's terms become one expression
//   outputs.cpp    those expressions are cut into outputs again
//
// The result is written as a spec and read back, so it is a kernel like any other.

namespace foldsmith::spec {
namespace gradient {
namespace {

/// A gradient can be negative or 0, and neighbouring ones are stored apart.
bool holds_gradients(DType type) { return is_float(type) && (!is_minifloat(type) || is_fp8(type)); }

/// The gradient of a strided array is dense, since the strides may leave gaps or repeat elements.
Operand gradient_array(const Operand& array) {
  return {.name = "grad_" + array.name,
          .dtype = holds_gradients(array.dtype) ? array.dtype : DType::kF32,
          .axes = array.axes,
          .layout = array.strides.empty() ? array.layout : row_major_layout(array.axes.size())};
}

/// Of the input `slot`, which has the gradient of this output.
Id current_element(Graph& graph, int slot, const Operand& output, std::optional<Id> top_k) {
  std::vector<Id> subscripts;
  for (const OperandAxis& own : output.axes) {
    subscripts.push_back(own.axis >= 0                     ? graph.coordinate(own.axis)
                         : own.axis == OperandAxis::kRanks ? rank_in(graph, *top_k)
                                                           : graph.segment());
  }
  return graph.element(slot, std::move(subscripts), 0);
}

/// A definition may bound only the strides that it uses.
std::string without_unused_dims(std::string definition, const Kernel& kernel) {
  for (const Dim& dim : kernel.dims) {
    const Size named{.dim = static_cast<int>(&dim - kernel.dims.data())};
    const auto has_it = [&](const Operand& array) {
      return std::ranges::count(array.strides, named) != 0 ||
             std::ranges::count(array.axes, named, &OperandAxis::extent) != 0;
    };
    if (std::ranges::count(kernel.shape, named) != 0 ||
        std::ranges::any_of(kernel.inputs, has_it)) {
      continue;
    }
    const size_t start = definition.find(fmt::format("\ndims.{} =", dim.name));
    definition.erase(start, definition.find('\n', start + 1) - start);
  }
  return definition;
}

class Derivation {
 public:
  Derivation(const KernelDraft& draft, const Kernel& kernel, const GradientList& asked,
             const std::string& name)
      : draft_(draft), kernel_(kernel), asked_(asked) {
    backward_ = {.name = name, .space = draft.space, .scalars = draft.scalars};
    backward_.portable = draft.portable;
    for (size_t i = 0; i < draft.inputs.size(); ++i) {
      InputDraft& input = backward_.inputs.emplace_back(draft.inputs[i]);
      input.operand.dtype = kernel.inputs[i].dtype;
      input.takes_kernel_dtype = false;
      input.has_type = true;
    }
  }

  /// `text` is that of the spec, which the draft's positions lie in.
  Kernel run(std::string_view text) {
    std::vector<int> wanted;
    for (const auto& [slot, at] : asked_) wanted.push_back(checked_input(slot, at));
    const std::vector<std::pair<size_t, int>> seeds = add_gradient_inputs();
    Graph graph(backward_, wanted);
    const std::vector<ForwardOutput> values = read_forward(draft_, kernel_, graph);
    graph.end_forward(std::ranges::any_of(seeds, [&](const auto& seed) {
      return graph[values[seed.first].value].is_active &&
             graph[Graph::input(seed.second)].type == DType::kF64;
    }));
    refuse_scatters(graph, values);

    Adjoints adjoints(graph);
    for (const auto& [place, slot] : seeds) {
      const OutputDraft& output = draft_.outputs[place];
      const auto& [value, top_k] = values[place];
      Term seed{
          .factors = {{current_element(graph, slot, kernel_.outputs[output.position], top_k)}}};
      if (top_k) require(graph, seed, is_chosen(graph, *top_k));
      const Axes reduced =
          is_per_element(output.kind) || top_k ? 0 : graph.reduced_by(output.domain);
      adjoints.add(value, graph.along_of(output.domain) & ~reduced, std::move(seed));
    }
    adjoints.propagate();
    std::vector<Result> results;
    for (const int slot : wanted) {
      results.push_back({adjoints.of_input(slot), gradient_array(kernel_.inputs[slot])});
    }
    backward_.outputs = write_outputs(graph, results);
    return checked(text);
  }

 private:
  int checked_input(int slot, Offset at) const {
    const Operand& input = kernel_.inputs[slot];
    if (!holds_gradients(input.dtype)) {
      throw Refusal{at, fmt::format("{} is {}, which cannot hold a gradient", quote(input.name),
                                    name_of(input.dtype))};
    }
    if (input.has_own_axes()) {
      throw Refusal{at, fmt::format("{} has no gradient: it is a table, and adding into the places "
                                    "that its subscripts pick would take atomics",
                                    quote(input.name))};
    }
    require_free(gradient_array(input).name, at);
    return slot;
  }

  void require_free(const std::string& name, Offset at) const {
    if (draft_.find_input(name) >= 0 ||
        std::ranges::count(kernel_.scalars, name, &Scalar::name) != 0 ||
        std::ranges::count(kernel_.dims, name, &Dim::name) != 0) {
      throw Refusal{at, fmt::format("the backward kernel needs the name {}, which this kernel uses "
                                    "for something else",
                                    quote(name))};
    }
  }

  /// Gives the place of each stored float output, and the input that has its gradient.
  std::vector<std::pair<size_t, int>> add_gradient_inputs() {
    std::vector<std::pair<size_t, int>> seeds;
    for (size_t i = 0; i < kernel_.outputs.size(); ++i) {
      const Operand& output = kernel_.outputs[i];
      if (!is_float(output.dtype) || output.has_own_axes()) continue;
      const size_t place = &kernel_.stage_of(i) - kernel_.stages.data();
      InputDraft input{{gradient_array(output)}};
      require_free(input.operand.name, draft_.outputs[place].at);
      const auto lies_apart = [](const OperandAxis& own) { return own.axis < 0; };
      if (std::ranges::any_of(output.axes, lies_apart)) {
        for (OperandAxis& own : input.operand.axes) own.axis = OperandAxis::kOwn;
        if (draft_.space.offsets) require_free("segment", draft_.outputs[place].at);
      }
      input.has_type = true;
      input.default_value = Node{.kind = Node::Kind::kInteger};
      seeds.emplace_back(place, backward_.inputs.size());
      backward_.inputs.push_back(std::move(input));
    }
    return seeds;
  }

  void refuse_scatters(const Graph& graph, const std::vector<ForwardOutput>& values) const {
    for (size_t i = 0; i < values.size(); ++i) {
      const OutputDraft& output = draft_.outputs[i];
      if (output.subscripts && graph[values[i].value].is_active &&
          is_float(kernel_.stages[i].out_dtype)) {
        throw Refusal{output.subscripts->at,
                      fmt::format("{} has no gradient: with 'at', a value may be overwritten by "
                                  "another; store it in a kernel without 'gradient'",
                                  quote(output.name))};
      }
    }
  }

  /// What fails here is a limit, such as that on a kernel's inputs.
  Kernel checked(std::string_view text) const {
    try {
      Diagnostics diagnostics(text, "backward");
      Kernel kernel = check_kernel(backward_, {}, diagnostics);
      diagnostics.throw_if_any();
      kernel.format = least_format(kernel);
      const std::string definition =
          without_unused_dims(write_definition(kernel, backward_), kernel);
      return parse_definition(definition);
    } catch (const SourceError& error) {
      constexpr std::string_view kMark = "error: ";
      std::string_view why = error.what();
      why.remove_prefix(why.find(kMark) + kMark.size());
      throw Refusal{asked_.front().at, fmt::format("the backward kernel cannot be built: {}",
                                                   why.substr(0, why.find('\n')))};
    }
  }

  const KernelDraft& draft_;
  const Kernel& kernel_;
  const GradientList& asked_;
  KernelDraft backward_;
};

}  // namespace
}  // namespace gradient

GradientList read_gradient(const Node& table, const KernelDraft& draft, Diagnostics& diagnostics) {
  const Node* list = table.find("gradient");
  if (list == nullptr) return {};
  GradientList asked;
  if (list->items().empty()) diagnostics.error(list->at, "the list is empty");
  std::vector<std::string_view> names;
  for (const InputDraft& input : draft.inputs) names.push_back(input.operand.name);
  for (const Node& item : list->items()) {
    if (item.kind == Node::Kind::kBool) {
      diagnostics.error(item.at, "list the inputs whose gradients you want, as in [\"x\"]");
      continue;
    }
    if (!expect(item, Node::Kind::kString, diagnostics)) continue;
    const int slot = draft.find_input(item.text);
    if (std::ranges::count(draft.scalars, item.text, &ScalarDraft::name) != 0) {
      diagnostics.error(item.at, fmt::format("{} is a scalar, which has no gradient; make it an "
                                             "input with along = []",
                                             quote(item.text)));
    } else if (slot < 0) {
      diagnostics.error(item.at, fmt::format("no input is named {}{}", quote(item.text),
                                             suggest(item.text, names)));
    } else if (std::ranges::count(asked, slot, &Located<int>::value) != 0) {
      diagnostics.error(item.at, fmt::format("{} is listed twice", quote(item.text)));
    } else {
      asked.push_back({slot, item.at});
    }
  }
  return asked;
}

Kernel derive_backward(const KernelDraft& draft, const Kernel& kernel, const GradientList& asked,
                       const std::string& name, std::string_view text) {
  return gradient::Derivation(draft, kernel, asked, name).run(text);
}

}  // namespace foldsmith::spec
