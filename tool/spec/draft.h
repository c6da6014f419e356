#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "tool/ir/kernel.h"
#include "tool/spec/syntax.h"

// A draft is one [kernel.NAME] table with its defaults filled in, before its lists of ops and
// types are expanded and its expressions are typed. Where an error has been noted, a draft holds
// what could be read, so that checking goes on.

namespace foldsmith::spec {

template <typename Value>
struct Located {
  Value value;
  Offset at = 0;
};

/// An `op` or `dtype` key, which may list several.
template <typename Value>
struct Choices {
  std::vector<Located<Value>> values;  ///< Those that were valid.
  bool is_list = false;                ///< Each kernel's name then ends in its choice.
};

/// An operand's axes and placement; its type may depend on the kernel's choice.
struct OperandDraft {
  Operand operand;
  Offset strides_at = 0;
};

struct InputDraft : OperandDraft {
  bool takes_kernel_dtype = false;
  bool has_type = false;
  Offset at = 0;
  std::optional<Node> default_value;
};

struct ScalarDraft {
  std::string name;
  std::optional<DType> dtype;
  std::optional<Node> default_value;
};

struct FieldDraft {
  std::string name;
  std::optional<DType> dtype;
  Syntax identity;
  Syntax map;
  Syntax combine;
};

struct OutputDraft {
  std::string name;
  Offset at = 0;
  StageKind kind = StageKind::kFold;
  Domain domain;
  bool has_own_domain = false;
  std::optional<Located<Op>> op;
  bool takes_kernel_op = false;
  Syntax map;
  std::optional<Syntax> where;
  std::optional<Syntax> by;
  std::optional<Syntax> reach;
  Located<int> k{1};
  bool largest = true;
  bool exclusive = false;
  bool reverse = false;
  Syntax finish;             ///< Or `each`.
  bool only_fields = false;  ///< A state of several fields with no `finish` of its own.
  std::optional<Located<DType>> acc_dtype;
  std::optional<Located<DType>> out_dtype;
  bool takes_kernel_dtype = false;  ///< `out_dtype` is set once the kernel's list is expanded.
  double correction = 0;
  std::optional<Syntax> eps;
  std::vector<FieldDraft> state;
  bool stored = true;
  size_t position = 0;  ///< Among the stored outputs, as they were written.
  OperandDraft array;
  Offset may_alias_at = 0;
  std::optional<Syntax> subscripts;  ///< Its `at`, as subscripts of its own name.

  /// Calls visitor(syntax) for each of its expressions. Self is OutputDraft, const or not.
  template <typename Self, typename Visitor>
  static void for_each_expression(Self& output, const Visitor& visitor) {
    visitor(output.map);
    if (output.where) visitor(*output.where);
    if (output.by) visitor(*output.by);
    if (output.reach) visitor(*output.reach);
    visitor(output.finish);
    if (output.subscripts) visitor(*output.subscripts);
    for (auto& field : output.state) {
      for (auto* part : {&field.identity, &field.map, &field.combine}) visitor(*part);
    }
  }
};

/// A kernel's shape, its reduced axes and the dims that it names.
struct IndexSpace {
  bool has_shape = false;
  Offset shape_at = 0;
  std::vector<Size> shape;
  std::vector<int> axes;
  std::vector<Dim> dims;
  std::optional<Operand> offsets;  ///< With `segments`: the input that follows the spec's own.

  Domain usual_domain(StageKind kind) const;
  std::vector<OperandAxis> with_extents(const std::vector<int>& listed) const;
  /// The axes of an output's values, without the ranks of a top-k.
  std::vector<OperandAxis> axes_of(const OutputDraft& output) const;
  /// Whether it reduces the elements of all segments together, which have no `index`.
  bool joins_elements(const OutputDraft& output) const {
    return output.domain.joins_segments &&
           std::ranges::binary_search(output.domain.axes, axes.front());
  }
  /// The extents that its `index` and `count` go by.
  std::vector<Size> row_of(const OutputDraft& output) const;
};

struct KernelDraft {
  std::string name;
  Offset at = 0;
  Choices<Op> ops;
  Choices<DType> dtypes;
  IndexSpace space;
  std::vector<InputDraft> inputs;
  std::vector<ScalarDraft> scalars;
  std::vector<OutputDraft> outputs;  ///< Each reads only earlier ones.
  bool portable = false;
  size_t terms = 0;  ///< Of all its expressions.

  /// The place of the input of that name; -1 if there is none.
  int find_input(std::string_view wanted) const;
};

KernelDraft read_kernel(const Node& table, Diagnostics& diagnostics);

/// Fills in `draft.ops` and `draft.outputs`, from `outputs` or from the kernel's own keys.
void read_outputs(const Node& table, KernelDraft& draft, Diagnostics& diagnostics);

/// Puts each output after those that it reads. Notes an error for each cycle.
void sort_outputs(KernelDraft& draft, Diagnostics& diagnostics);

/// The draft with `dtype` in place of each mention of the kernel's.
KernelDraft with_dtype(KernelDraft draft, DType dtype);

/// The names that every expression knows, and `count`.
bool is_built_in(std::string_view name);

/// Reads one value or a list of them. Notes an error if it is empty or repeats itself.
template <typename Value>
Choices<Value> read_choices(const Node& node,
                            std::optional<Value> (*read)(const Node&, Diagnostics&),
                            Diagnostics& diagnostics) {
  Choices<Value> choices{.is_list = node.kind == Node::Kind::kList};
  if (node.items().empty()) diagnostics.error(node.at, "the list is empty");
  for (const Node& item : node.items()) {
    const std::optional<Value> value = read(item, diagnostics);
    if (!value) continue;
    if (std::ranges::count(choices.values, *value, &Located<Value>::value) != 0) {
      diagnostics.error(item.at, std::string(name_of(*value)) + " is listed twice");
    } else {
      choices.values.push_back({*value, item.at});
    }
  }
  return choices;
}

}  // namespace foldsmith::spec
