#include <fmt/format.h>

#include <cmath>
#include <set>

#include "tool/ir/kernel.h"
#include "tool/spec/draft.h"
#include "tool/spec/limits.h"
#include "tool/spec/shape.h"
#include "tool/spec/typing.h"
#include "tool/spec/vocabulary.h"

namespace foldsmith::spec {
namespace {

/// Whether an output with this op, or with none, has a use for the key.
bool applies(std::string_view key, std::optional<Op> op) {
  if (!op) return key == "out_dtype";
  if (key == "map") return is_built_in_op(*op);
  if (key == "acc_dtype") return is_built_in_op(*op) && !tests_truth(*op) && op != Op::kInTop;
  if (key == "correction") return info_of(*op).takes_correction;
  if (key == "eps") return info_of(*op).takes_eps;
  if (key == "k") return is_top_k(*op);
  if (key == "by" || key == "largest") return has_order(*op);
  if (key == "reach") return op == Op::kInTop;
  return key != "state" || op == Op::kCustom;
}

/// Whether an output with this op takes the key from its kernel. Indices, counts and truth values
/// keep their types beside a kernel's `out_dtype`.
bool inherits(std::string_view key, std::optional<Op> op) {
  return key == "out_dtype" && op ? !is_arg_op(*op) && !tests_truth(*op) && op != Op::kInTop
                                  : applies(key, op);
}

/// Whether the key, on a kernel with `outputs`, is a default for them.
bool is_default_for_outputs(std::string_view key) {
  return key == "map" || key == "where" || key == "acc_dtype" || key == "out_dtype" ||
         key == "correction" || key == "eps" || key == "k" || key == "by" || key == "largest" ||
         key == "reach";
}

class OutputReader {
 public:
  OutputReader(const Node& kernel, KernelDraft& draft, Diagnostics& diagnostics)
      : kernel_(kernel), draft_(draft), diagnostics_(diagnostics) {}

  /// The kernel's own keys describe its only output.
  void read_single() {
    OutputDraft output{.name = "out", .at = kernel_.key_at, .takes_kernel_op = true};
    if (!read_each(kernel_, output)) {
      if (const Node* op = find_op(kernel_, output)) {
        draft_.ops = read_choices(*op, read_op, diagnostics_);
      }
    }
    auto& ops = draft_.ops.values;
    for (const Op loner : {Op::kCustom, Op::kInTop}) {
      const auto found = std::ranges::find(ops, loner, &Located<Op>::value);
      if (found == ops.end() || ops.size() == 1) continue;
      diagnostics_.error(found->at,
                         fmt::format("{} cannot be listed with other ops", name_of(loner)));
      ops.erase(found);
    }
    const auto ranking = std::ranges::find_if(ops, is_top_k, &Located<Op>::value);
    if (ranking != ops.end() && !std::ranges::all_of(ops, is_top_k, &Located<Op>::value)) {
      diagnostics_.error(ranking->at, "topk and argtopk can be listed only with each other");
      ops = {*ranking};
    }
    std::erase_if(ops, [&](const Located<Op>& op) { return !suits(op, output); });
    for (const Located<Op>& op : ops) ops_.emplace_back(op.value);
    read_body(kernel_, output);
    output.domain = draft_.space.usual_domain(output.kind);
    read_array(kernel_, {}, output);  // The kernel's placement is its input's.
    draft_.outputs.push_back(std::move(output));
  }

  void read_several(const Node& outputs) {
    if (!expect(outputs, Node::Kind::kTable, diagnostics_)) return;
    bool complete = true;
    for (const Node& entry : at_most(outputs.children, kMaxOutputs, "outputs", diagnostics_)) {
      draft_.outputs.push_back(read_named(entry));
      complete = complete && !ops_.empty();
    }
    for (const Node& entry : kernel_.children) {
      if (entry.key == "op" || entry.key == "finish" || entry.key == "state" ||
          entry.key == "each" || entry.key == "may_alias" || entry.key == "scan" ||
          entry.key == "exclusive" || entry.key == "reverse") {
        diagnostics_.error(entry.key_at, fmt::format("beside 'outputs', {} belongs in each output",
                                                     quote(entry.key)));
      } else if (complete && is_default_for_outputs(entry.key) && !inherited_.contains(&entry)) {
        diagnostics_.error(
            entry.key_at, fmt::format("{} has no effect, as no output takes it", quote(entry.key)));
      }
    }
    const auto is_derived = [](const OutputDraft& o) { return o.kind == StageKind::kPerResult; };
    if (std::ranges::all_of(draft_.outputs, is_derived)) {
      diagnostics_.error(outputs.key_at,
                         "a kernel needs at least one output with 'op', 'scan' or 'each'");
    } else if (std::ranges::none_of(draft_.outputs, &OutputDraft::stored)) {
      diagnostics_.error(outputs.key_at, "a kernel needs at least one output that is stored");
    }
  }

 private:
  OutputDraft read_named(const Node& table) {
    OutputDraft output{.name = table.key, .at = table.key_at};
    check_output_name(output);
    ops_.clear();
    if (!expect_table(table, kOutputKeys, diagnostics_, advise_on_key)) return output;
    if (!read_each(table, output)) read_own_op(table, output);
    if (const Node* stored = table.find("stored")) {
      output.stored = !expect(*stored, Node::Kind::kBool, diagnostics_) || stored->integer != 0;
    }
    read_body(table, output);
    const std::optional<Domain> own = read_domain(table, output.kind, draft_.space, diagnostics_);
    output.domain = own.value_or(draft_.space.usual_domain(output.kind));
    output.has_own_domain = own.has_value();
    read_array(table, table, output);
    return output;
  }

  void read_own_op(const Node& table, OutputDraft& output) {
    if (table.find("op") == nullptr && table.find("scan") == nullptr &&
        table.find("finish") != nullptr) {
      output.kind = StageKind::kPerResult;
      ops_.emplace_back();
    } else if (const Node* node = find_op(table, output)) {
      if (const std::optional<Op> op = read_op(*node, diagnostics_);
          op && suits({*op, node->at}, output)) {
        output.op = {*op, node->at};
        ops_.emplace_back(op);
      }
    }
  }

  /// The table's `op`, or its `scan`, which makes the output one.
  const Node* find_op(const Node& table, OutputDraft& output) {
    if (table.find("scan") == nullptr) return require(table, "op", diagnostics_);
    output.kind = StageKind::kScan;
    return either(table, "op", "scan", diagnostics_);
  }

  bool suits(Located<Op> op, const OutputDraft& output) {
    if (output.kind != StageKind::kScan || !has_order(op.value)) return true;
    diagnostics_.error(op.at,
                       fmt::format("{} has no running value; give it as 'op'", name_of(op.value)));
    return false;
  }

  void read_direction(const Node& table, OutputDraft& output) {
    for (const auto& [key, flag] :
         {std::pair("exclusive", &output.exclusive), {"reverse", &output.reverse}}) {
      const Node* node = table.find(key);
      if (node == nullptr) continue;
      if (output.kind != StageKind::kScan) {
        diagnostics_.error(node->key_at, fmt::format("'{}' applies only to a 'scan'", key));
      } else if (expect(*node, Node::Kind::kBool, diagnostics_)) {
        *flag = node->integer != 0;
      }
    }
  }

  void check_output_name(const OutputDraft& output) {
    const std::string& name = output.name;
    if (!check_name(name, output.at, diagnostics_)) return;
    if (name == "acc") {
      diagnostics_.error(output.at, "'acc' has a meaning in expressions; choose another name");
    } else if (std::ranges::count(draft_.scalars, name, &ScalarDraft::name) != 0) {
      diagnostics_.error(output.at, fmt::format("{} is the name of a scalar already", quote(name)));
    }
  }

  bool is(std::optional<Op> op) const { return std::ranges::count(ops_, op) != 0; }

  /// The output's own entry if its op has a use for it, or else the one it takes from its kernel.
  const Node* setting(const Node& table, std::string_view key) {
    if (const Node* own = table.find(key)) {
      if (ops_.empty() || std::ranges::any_of(ops_, [&](auto op) { return applies(key, op); })) {
        return own;
      }
      diagnostics_.error(own->key_at, fmt::format("'{}' does not apply to {}", key,
                                                  is(std::nullopt) ? "an output without an 'op'"
                                                                   : name_of(*ops_.front())));
      return nullptr;
    }
    const Node* shared = kernel_.find(key);
    if (shared == nullptr || ops_.empty() || !inherits(key, ops_.front())) return nullptr;
    inherited_.insert(shared);
    return shared;
  }

  void read_body(const Node& table, OutputDraft& output) {
    read_ranking(table, output);
    read_direction(table, output);
    output.map = read_map(table, output);
    if (is(Op::kInTop)) {
      if (!output.by) output.by = output.map;
      if (setting(table, "map") == nullptr) {
        output.map = {.kind = Syntax::Kind::kInteger, .at = output.at, .integer = 1};
      }
    }
    output.acc_dtype = read_type(setting(table, "acc_dtype"), "an accumulator");
    read_out_dtype(setting(table, "out_dtype"), output);
    if (const Node* where = setting(table, "where")) {
      output.where = read_expression(*where, diagnostics_);
    }
    if (output.acc_dtype && output.acc_dtype->value == DType::kBool) {
      diagnostics_.error(output.acc_dtype->at, "an accumulator cannot be bool; use u32");
      output.acc_dtype.reset();
    }
    if (const Node* correction = setting(table, "correction")) read_correction(*correction, output);
    if (const Node* eps = setting(table, "eps")) read_eps(*eps, output);
    if (is(Op::kCustom)) {
      if (const Node* state = require(table, "state", diagnostics_)) read_state(*state, output);
    } else if (table.find("state") != nullptr) {
      setting(table, "state");
    }
    read_finish(table, output);
  }

  void read_ranking(const Node& table, OutputDraft& output) {
    if (const Node* by = setting(table, "by")) output.by = read_expression(*by, diagnostics_);
    if (const Node* largest = setting(table, "largest")) {
      output.largest = !expect(*largest, Node::Kind::kBool, diagnostics_) || largest->integer != 0;
    }
    const Node* k = setting(table, "k");
    if (const Node* reach = setting(table, "reach")) {
      output.reach = read_expression(*reach, diagnostics_);
    } else if (is(Op::kInTop)) {
      require(table, "reach", diagnostics_);
    }
    if (is(Op::kInTop)) output.kind = StageKind::kInTop;
    if (!is(Op::kTopK) && !is(Op::kArgTopK)) return;
    output.kind = StageKind::kSelect;
    if (k == nullptr) {
      require(table, "k", diagnostics_);
    } else if (const int64_t value = read_integer(*k, 1, diagnostics_).value_or(1);
               value > kMaxRanks) {
      diagnostics_.error(k->at,
                         fmt::format("k is {}, more than the limit of {}", value, kMaxRanks));
    } else {
      output.k = {static_cast<int>(value), k->at};
    }
  }

  Syntax read_map(const Node& table, const OutputDraft& output) {
    if (const Node* map = setting(table, "map")) return read_expression(*map, diagnostics_);
    if (ops_.empty() || !applies("map", ops_.front()) || draft_.inputs.empty()) return {};
    if (output.by && !is(Op::kTopK)) return *output.by;
    if (draft_.inputs.size() == 1) return name_at(draft_.inputs.front().operand.name, output.at);
    diagnostics_.error(output.at,
                       fmt::format("there are several inputs, so {} needs a {}", quote(table.key),
                                   is(Op::kInTop) ? "'by' that says what to rank"
                                                  : "'map' that says what to reduce"));
    return {};
  }

  void read_finish(const Node& table, OutputDraft& output) {
    if (const Node* finish =
            table.find(output.kind == StageKind::kPerElement ? "each" : "finish")) {
      output.finish = read_expression(*finish, diagnostics_);
    } else if (!is(Op::kCustom)) {
      output.finish = name_at("acc", output.at);
    } else if (!output.state.empty()) {
      output.finish = name_at("acc." + output.state.front().name, output.at);
      output.only_fields = output.state.size() > 1;
      if (output.only_fields && output.stored) {
        diagnostics_.error(output.at,
                           fmt::format("a state of several fields needs a 'finish' that says what "
                                       "to store, such as \"{}\"",
                                       output.finish.name));
      }
    }
  }

  /// `computed` says what the type is for, if it must be one that kernels compute in.
  std::optional<Located<DType>> read_type(const Node* node, std::string_view computed) {
    if (node == nullptr) return std::nullopt;
    const std::optional<DType> type = read_dtype(*node, diagnostics_);
    if (!type) return std::nullopt;
    if (!computed.empty() && !is_compute_type(*type)) {
      diagnostics_.error(node->at, fmt::format("{} needs at least 32 bits, so it cannot be {}",
                                               computed, name_of(*type)));
      return std::nullopt;
    }
    return Located<DType>{*type, node->at};
  }

  void read_out_dtype(const Node* node, OutputDraft& output) {
    output.takes_kernel_dtype = node != nullptr && lower_case(node->text) == kKernelDType;
    output.out_dtype =
        output.takes_kernel_dtype ? Located<DType>{DType::kF32, node->at} : read_type(node, "");
  }

  /// `placement` is the table that has the output's `layout` or `strides`, if it has either.
  void read_array(const Node& table, const Node& placement, OutputDraft& output) {
    if (!output.stored) {
      for (const char* key : {"layout", "strides", "may_alias", "shape", "at"}) {
        if (const Node* unused = table.find(key)) {
          diagnostics_.error(unused->key_at,
                             fmt::format("'{}' has no effect, as this output is not stored", key));
        }
      }
      return;
    }
    output.position = stored_count_++;
    Operand& array = output.array.operand;
    array.name = output.name;
    array.axes = draft_.space.axes_of(output);
    if (output.kind == StageKind::kSelect) {
      array.axes.push_back({OperandAxis::kRanks, {.fixed = output.k.value}});
    }
    read_scatter(placement, output);
    read_placement(placement, draft_.space, output.array, diagnostics_);
    const Node* alias = table.find("may_alias");
    if (alias == nullptr || !expect(*alias, Node::Kind::kString, diagnostics_)) return;
    array.may_alias = draft_.find_input(alias->text);
    output.may_alias_at = alias->at;
    if (array.may_alias >= 0) return;
    std::vector<std::string_view> names;
    for (const InputDraft& input : draft_.inputs) names.push_back(input.operand.name);
    diagnostics_.error(alias->at, fmt::format("no input is named {}{}", quote(alias->text),
                                              suggest(alias->text, names)));
  }

  void read_scatter(const Node& table, OutputDraft& output) {
    if (table.find("shape") == nullptr && table.find("at") == nullptr) return;
    const Node* shape = require(table, "shape", diagnostics_);
    const Node* at = require(table, "at", diagnostics_);
    if (shape == nullptr || at == nullptr) return;
    if (output.kind == StageKind::kSelect) {
      return diagnostics_.error(at->key_at, "'at' does not apply to a top-k");
    }
    output.array.operand.axes = read_own_shape(*shape, draft_.space, diagnostics_);
    output.subscripts = read_subscripts(output.name, *at, diagnostics_);
  }

  /// Makes it an output without an op if the table has `each`.
  bool read_each(const Node& table, OutputDraft& output) {
    if (table.find("each") == nullptr) return false;
    output.kind = StageKind::kPerElement;
    ops_.emplace_back();
    for (const char* key : {"op", "scan", "finish"}) {
      if (const Node* other = table.find(key)) {
        diagnostics_.error(other->key_at,
                           fmt::format("give '{}' or 'each', not both; another output can read "
                                       "this one by its name",
                                       key));
      }
    }
    return true;
  }

  void read_correction(const Node& node, OutputDraft& output) {
    const bool is_real = node.kind == Node::Kind::kReal;
    const double value = is_real ? node.real : static_cast<double>(node.integer);
    if ((is_real || node.kind == Node::Kind::kInteger) && std::isfinite(value) && value >= 0) {
      output.correction = std::abs(value);
    } else {
      diagnostics_.error(node.at, "'correction' must be a finite number of at least 0");
    }
  }

  void read_eps(const Node& node, OutputDraft& output) {
    using enum Syntax::Kind;
    Syntax eps = read_expression(node, diagnostics_);
    if (eps.kind == kInteger || eps.kind == kReal ||
        (eps.kind == kName &&
         std::ranges::count(draft_.scalars, eps.name, &ScalarDraft::name) != 0)) {
      output.eps = std::move(eps);
    } else if (eps.kind != kInvalid) {
      diagnostics_.error(node.at,
                         "'eps' must be a number of at least 0, or the name of one of 'scalars'");
    }
  }

  void read_state(const Node& state, OutputDraft& output) {
    if (!expect(state, Node::Kind::kTable, diagnostics_)) return;
    if (state.children.empty()) diagnostics_.error(state.at, "a state needs at least one field");
    for (const Node& table : at_most(state.children, kMaxFields, "fields", diagnostics_)) {
      FieldDraft field{.name = table.key};
      check_name(field.name, table.key_at, diagnostics_);
      if (expect_table(table, kFieldKeys, diagnostics_)) {
        if (const auto type = read_type(table.find("dtype"), "a field")) field.dtype = type->value;
        const auto read = [&](std::string_view key) {
          const Node* node = require(table, key, diagnostics_);
          return node != nullptr ? read_expression(*node, diagnostics_) : Syntax{};
        };
        field.identity = read("identity");
        field.map = read("map");
        field.combine = read("combine");
      }
      output.state.push_back(std::move(field));
    }
  }

  const Node& kernel_;
  KernelDraft& draft_;
  Diagnostics& diagnostics_;
  std::vector<std::optional<Op>>
      ops_;  ///< What the output being read may have; empty after an error.
  std::set<const Node*> inherited_;
  size_t stored_count_ = 0;
};

}  // namespace

void read_outputs(const Node& table, KernelDraft& draft, Diagnostics& diagnostics) {
  OutputReader reader(table, draft, diagnostics);
  if (const Node* outputs = table.find("outputs")) {
    reader.read_several(*outputs);
  } else {
    reader.read_single();
  }
}

}  // namespace foldsmith::spec
