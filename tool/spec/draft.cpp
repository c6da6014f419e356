#include "tool/spec/draft.h"

#include <fmt/format.h>

#include "tool/ir/segments.h"
#include "tool/spec/limits.h"
#include "tool/spec/shape.h"
#include "tool/spec/vocabulary.h"

namespace foldsmith::spec {
namespace {

/// An input with `along` or `shape` is dense unless it says otherwise.
bool has_placement(const Node& table) {
  return table.find("along") != nullptr || table.find("shape") != nullptr ||
         table.find("layout") != nullptr || table.find("strides") != nullptr;
}

/// Inputs and scalars are read by name in expressions, so each needs a name of its own there.
void check_variable(const std::string& name, Offset at, const KernelDraft& draft,
                    Diagnostics& diagnostics) {
  if (!check_name(name, at, diagnostics)) return;
  if (is_built_in(name) || name == "acc" || name == "index") {
    diagnostics.error(
        at, fmt::format("{} has a meaning in expressions; choose another name", quote(name)));
  } else if (draft.space.offsets && name == kOffsetsName) {
    diagnostics.error(at, "'segments' adds an input named 'offsets'; choose another name");
  } else if (draft.find_input(name) >= 0) {
    diagnostics.error(at, fmt::format("{} is the name of an input already", quote(name)));
  }
}

std::optional<Node> default_of(const Node& entry) {
  const Node* value = entry.kind == Node::Kind::kTable ? entry.find("default") : nullptr;
  return value != nullptr ? std::optional(*value) : std::nullopt;
}

/// `own` is the input's entry: a type, or a table. What it leaves out comes from `kernel`.
void add_input(std::string name, const Node& own, const Node& kernel, KernelDraft& draft,
               Diagnostics& diagnostics) {
  InputDraft input{{.operand = {.name = std::move(name)}}};
  const bool is_table = own.kind == Node::Kind::kTable;
  if (is_table) expect_table(own, kInputKeys, diagnostics);
  input.at = own.key.empty() ? draft.at : own.key_at;
  input.default_value = default_of(own);
  if (const Node* dtype = is_table ? own.find("dtype") : &own) {
    if (dtype->kind == Node::Kind::kList) {
      diagnostics.error(dtype->at,
                        "only a kernel's 'dtype' may be a list; inputs without a type take it");
    } else if (const std::optional<DType> type = read_dtype(*dtype, diagnostics)) {
      input.operand.dtype = *type;
      input.has_type = true;
    }
  } else {
    input.takes_kernel_dtype = true;
    if (kernel.find("dtype") == nullptr) {
      require(kernel.find("inputs") != nullptr && !own.key.empty() ? own : kernel, "dtype",
              diagnostics);
    }
  }
  input.operand.axes = read_input_axes(own, draft.space, diagnostics);
  read_placement(has_placement(own) ? own : kernel, draft.space, input, diagnostics);
  draft.inputs.push_back(std::move(input));
}

void refuse_unused(const Node& kernel, std::string_view key, const KernelDraft& draft,
                   Diagnostics& diagnostics) {
  if (const Node* unused = kernel.find(key); unused != nullptr && !draft.inputs.empty()) {
    diagnostics.error(unused->key_at,
                      fmt::format("'{}' has no effect, as every input has its own", key));
  }
}

void read_inputs(const Node& kernel, KernelDraft& draft, Diagnostics& diagnostics) {
  const Node* inputs = kernel.find("inputs");
  if (inputs == nullptr) return add_input("x", {}, kernel, draft, diagnostics);
  const bool only_names = inputs->kind != Node::Kind::kTable;
  const std::span<const Node> entries = only_names ? inputs->items() : inputs->children;
  if (entries.empty()) diagnostics.error(inputs->at, "a kernel needs at least one input");
  for (const Node& entry : at_most(entries, kMaxInputs, "inputs", diagnostics)) {
    if (!only_names) {
      check_variable(entry.key, entry.key_at, draft, diagnostics);
      add_input(entry.key, entry, kernel, draft, diagnostics);
    } else if (expect(entry, Node::Kind::kString, diagnostics)) {
      check_variable(entry.text, entry.at, draft, diagnostics);
      add_input(entry.text, {}, kernel, draft, diagnostics);
    }
  }
  if (std::ranges::all_of(entries, has_placement)) {
    for (const char* key : {"layout", "strides"}) refuse_unused(kernel, key, draft, diagnostics);
  }
}

void read_scalars(const Node& kernel, KernelDraft& draft, Diagnostics& diagnostics) {
  const Node* scalars = kernel.find("scalars");
  if (scalars == nullptr || !expect(*scalars, Node::Kind::kTable, diagnostics)) return;
  for (const Node& entry : at_most(scalars->children, kMaxScalars, "scalars", diagnostics)) {
    check_variable(entry.key, entry.key_at, draft, diagnostics);
    std::optional<DType> type;
    if (entry.kind == Node::Kind::kInteger || entry.kind == Node::Kind::kReal) {
      diagnostics.error(
          entry.at, "a scalar's value is given at launch; here it needs a type, such as \"f32\"");
    } else if (entry.kind == Node::Kind::kTable) {
      expect_table(entry, kScalarKeys, diagnostics);
      if (const Node* dtype = require(entry, "dtype", diagnostics))
        type = read_dtype(*dtype, diagnostics);
    } else {
      type = read_dtype(entry, diagnostics);
    }
    if (type && (is_4_bit(*type) || (is_float(*type) && size_of(*type) < 4))) {
      diagnostics.error(entry.at,
                        fmt::format("a scalar cannot be {}, which C lacks; use {}", name_of(*type),
                                    is_float(*type) ? "f32" : name_of(whole_byte_twin(*type))));
    }
    draft.scalars.push_back({entry.key, type, default_of(entry)});
  }
}

bool read_portable(const Node& kernel, Diagnostics& diagnostics) {
  constexpr auto kLevels = std::to_array<std::string_view>({"default", "portable"});
  const Node* node = kernel.find("determinism");
  if (node == nullptr || !expect(*node, Node::Kind::kString, diagnostics)) return false;
  const std::string level = lower_case(node->text);
  if (std::ranges::count(kLevels, level) == 0) {
    diagnostics.error(node->at, fmt::format("unknown determinism {}{}", quote(node->text),
                                            suggest(node->text, kLevels)));
  }
  if (level == "portable" && kernel.find("segments") != nullptr) {
    diagnostics.error(node->at,
                      "segments cannot be portable: the order in which a segment is combined "
                      "depends on the target and on where the segment lies");
  }
  return level == "portable";
}

/// Counts the terms of all expressions, and refuses the functions that a portable kernel cannot
/// use.
void check_expressions(KernelDraft& draft, Diagnostics& diagnostics) {
  const auto check = [&](const Syntax& node) {
    ++draft.terms;
    if (draft.portable && node.operation != nullptr &&
        node.operation->typing == Typing::kApproximate) {
      diagnostics.error(node.at,
                        fmt::format("{} cannot be portable: it is not correctly rounded, so its "
                                    "last bits differ between targets",
                                    node.operation->spelling));
    }
  };
  for (const OutputDraft& output : draft.outputs) {
    OutputDraft::for_each_expression(output, [&](const Syntax& syntax) { visit(syntax, check); });
  }
  if (draft.terms > kMaxKernelTerms) {
    diagnostics.error(draft.at, fmt::format("this kernel's expressions have more than the limit of "
                                            "{} terms",
                                            kMaxKernelTerms));
  }
}

/// The kernel must have a `dtype` if an output mentions it, and may have one only if it is used.
void check_kernel_dtype(const Node& kernel, const KernelDraft& draft, Diagnostics& diagnostics) {
  std::vector<Offset> mentions;
  for (const OutputDraft& output : draft.outputs) {
    if (output.takes_kernel_dtype) mentions.push_back(output.out_dtype->at);
    OutputDraft::for_each_expression(output, [&](const Syntax& syntax) {
      visit(syntax, [&](const Syntax& node) {
        if (node.casts_to_kernel_dtype) mentions.push_back(node.at);
      });
    });
  }
  if (std::ranges::any_of(draft.inputs, &InputDraft::takes_kernel_dtype)) return;
  if (mentions.empty()) refuse_unused(kernel, "dtype", draft, diagnostics);
  if (kernel.find("dtype") != nullptr) return;
  for (const Offset at : mentions) {
    diagnostics.error(at, "this stands for the kernel's 'dtype', and the kernel has none");
  }
}

void resolve_casts(Syntax& syntax, DType dtype) {
  if (syntax.casts_to_kernel_dtype) syntax.cast = dtype;
  for (Syntax& operand : syntax.operands) resolve_casts(operand, dtype);
}

}  // namespace

int KernelDraft::find_input(std::string_view wanted) const {
  const auto found = std::ranges::find_if(
      inputs, [&](const InputDraft& input) { return input.operand.name == wanted; });
  return found == inputs.end() ? -1 : static_cast<int>(found - inputs.begin());
}

KernelDraft with_dtype(KernelDraft draft, DType dtype) {
  for (OutputDraft& output : draft.outputs) {
    if (output.takes_kernel_dtype) output.out_dtype->value = dtype;
    OutputDraft::for_each_expression(output, [&](Syntax& syntax) { resolve_casts(syntax, dtype); });
  }
  return draft;
}

bool is_built_in(std::string_view name) {
  return name == "count" || name == "inf" || name == "nan" || name == "true" || name == "false";
}

KernelDraft read_kernel(const Node& table, Diagnostics& diagnostics) {
  KernelDraft draft{.name = table.key, .at = table.key_at};
  expect_table(table, kKernelKeys, diagnostics, advise_on_key);
  draft.space = read_shape(table, diagnostics);
  if (const Node* dtype = table.find("dtype")) {
    draft.dtypes = read_choices(*dtype, read_dtype, diagnostics);
  }
  read_inputs(table, draft, diagnostics);
  read_scalars(table, draft, diagnostics);
  read_outputs(table, draft, diagnostics);
  sort_outputs(draft, diagnostics);
  read_bounds(table, draft.space, diagnostics);
  check_kernel_dtype(table, draft, diagnostics);
  draft.portable = read_portable(table, diagnostics);
  check_expressions(draft, diagnostics);
  return draft;
}

}  // namespace foldsmith::spec
