#include "tool/spec/gradient/forward.h"

#include <bit>

#include "tool/spec/gradient/ranks.h"

namespace foldsmith::spec::gradient {
namespace {

/// Names mean here what Names::scope() says. The kernel has no error, so each means something.
class ForwardReader {
 public:
  ForwardReader(const KernelDraft& draft, const Kernel& kernel, Graph& graph)
      : draft_(draft), kernel_(kernel), graph_(graph) {}

  std::vector<ForwardOutput> run() {
    std::vector<ForwardOutput> values;
    for (size_t i = 0; i < draft_.outputs.size(); ++i) {
      const OutputDraft& output = draft_.outputs[i];
      values.push_back(read_output(output, kernel_.stages[i]));
      outputs_[output.name] = values.back().value;
    }
    return values;
  }

 private:
  /// What the names mean that depend on the expression's place.
  struct Place {
    Axes counted = 0;
    bool is_result = false;
    std::function<Id()> count;
    std::map<std::string, Id> own;
  };

  /// What it takes to work out the `finish` of a top-k at any rank.
  struct Ranked {
    Id op;
    const Syntax* finish;
    Place place;
    DType wanted;
  };

  ForwardOutput read_output(const OutputDraft& output, const Stage& stage) {
    Place place{stage.has_op() ? graph_.reduced_by(output.domain) : graph_.row_axes()};
    place.count = [this, counted = place.counted] { return graph_.extent(counted); };
    std::optional<Id> op;
    if (stage.has_op()) op = read_op(output, stage, place);
    place.is_result = !stage.is_per_element();
    const DType wanted = stage.out_dtype == DType::kF64 ? stage.out_dtype : DType::kBool;
    const Id value = read(output.finish, place, wanted);
    graph_.labelled(value, output.name);
    if (op) graph_.labelled(*op, output.name + "_acc");
    if (!stage.ranks()) return {value};
    ranked_[output.name] = {*op, &output.finish, place, wanted};
    outputs_["sum(" + output.name + ")"] = total_of_ranks(*op, value);
    return {value, op};
  }

  Id total_of_ranks(Id top_k, Id value) {
    const DType type = graph_[value].type;
    OutputDraft like{.domain = graph_.form(top_k).domain};
    like.acc_dtype = {total_type(type)};
    return graph_.op_beside(like, is_chosen(graph_, top_k), Op::kSum, value);
  }

  /// Makes `place` that of the op's `finish`.
  Id read_op(const OutputDraft& output, const Stage& stage, Place& place) {
    OutputDraft form = output;
    form.op = Located<Op>{stage.op, output.op ? output.op->at : op_at()};
    form.acc_dtype.reset();
    if (!stage.is_custom() && !tests_truth(stage.op) && !form.reach)
      form.acc_dtype = {stage.acc_dtype};
    std::optional<Id> where;
    if (form.where) {
      where = graph_.as_condition(read(*form.where, place, DType::kBool));
      place.count = [this, where, like = OutputDraft{.domain = form.domain}] {
        return graph_.op_beside(like, {}, Op::kCountNonzero, *where);
      };
    }
    std::vector<Id> operands;
    for (const Syntax* syntax : operand_syntaxes(form)) {
      DType wanted = syntax == &form.map ? stage.acc_dtype : DType::kBool;
      if (operands.size() < stage.state.size()) wanted = stage.state[operands.size()].dtype;
      place.is_result = form.reach && syntax == &*form.reach;
      // An in_top's weights choose their own type, and its reach takes that.
      if (form.reach) wanted = place.is_result ? graph_[operands[0]].type : DType::kBool;
      operands.push_back(where && syntax == &*form.where ? *where : read(*syntax, place, wanted));
    }
    const Id op = graph_.op(form, std::move(operands), stage.result_type);
    place.own["acc"] = op;
    for (const StateField& field : stage.state) {
      place.own["acc." + field.name] = outputs_[output.name + "." + field.name] =
          graph_.part_of(Vertex::Kind::kField, field.name, {op}, field.dtype);
    }
    if (stage.scans()) {
      place.count = [this, where, op] {
        return graph_.op_beside(graph_.form(op), {}, Op::kCountNonzero,
                                where ? *where : graph_.whole(1));
      };
    }
    if (stage.ranks()) {
      Id own = is_arg_op(stage.op) ? graph_.index(place.counted) : graph_[op].operands[0];
      if (is_float(stage.result_type) && graph_[own].type != stage.result_type) {
        own = graph_.cast(own, stage.result_type);
      }
      place.own["acc"] = own;
      place.own[std::string(kTotalOfRanks)] = total_of_ranks(op, own);
    }
    return op;
  }

  Offset op_at() const { return draft_.ops.values.front().at; }

  /// As in typing.cpp, an expression computes in f32 unless something in it is f64, or nothing is a
  /// float. `wanted` counts as one of those things.
  Id read(const Syntax& syntax, const Place& place, DType wanted) {
    bool has_float = is_float(wanted);
    bool has_f64 = wanted == DType::kF64;
    visit(syntax, [&](const Syntax& node) {
      DType type = node.kind == Syntax::Kind::kCast ? node.cast : DType::kBool;
      if (node.kind == Syntax::Kind::kSubscripted && draft_.find_input(node.name) >= 0) {
        type = kernel_.inputs[draft_.find_input(node.name)].dtype;
      } else if (node.kind == Syntax::Kind::kSubscripted) {
        type = graph_[outputs_.at(node.name)].type;
      } else if (node.kind == Syntax::Kind::kName && node.name != kOwnCoordinate &&
                 !is_built_in(node.name)) {
        type = graph_[name(node, place)].type;
      } else if (node.operation != nullptr && node.operation->typing == Typing::kDrawing) {
        type = DType::kF32;
      }
      has_float |= is_float(type);
      has_f64 |= type == DType::kF64;
    });
    const bool is_wide = has_f64 || !has_float;
    const Graph::Resolver resolve = [&](const Syntax& node) {
      if (node.kind == Syntax::Kind::kName) return name(node, place);
      return element(node, [&](const Syntax& part) { return graph_.read(part, resolve, is_wide); });
    };
    return graph_.read(syntax, resolve, is_wide);
  }

  Id name(const Syntax& node, const Place& place) {
    const std::string& name = node.name;
    if (const auto own = place.own.find(name); own != place.own.end()) return own->second;
    const auto output = outputs_.find(name);
    if (output != outputs_.end() && place.is_result && !is_built_in(name)) return output->second;
    if (const int slot = draft_.find_input(name); slot >= 0) return Graph::input(slot);
    const auto scalar = std::ranges::find(kernel_.scalars, name, &Scalar::name);
    if (scalar != kernel_.scalars.end()) return graph_.leaf(name, scalar->dtype);
    if (name == "index") return graph_.index(place.counted);
    if (name == "count") return place.count();
    if (is_built_in(name)) {
      return graph_.leaf(name, name == "inf" || name == "nan" ? DType::kF32 : DType::kBool);
    }
    if (output != outputs_.end()) return output->second;
    if (const std::optional<int> axis = coordinate_axis(node)) {
      return graph_.coordinate(*axis < 0 ? *axis + static_cast<int>(kernel_.shape.size()) : *axis);
    }
    const bool is_dim = std::ranges::count(kernel_.dims, name, &Dim::name) != 0;
    return is_dim ? graph_.leaf(name, DType::kI64) : graph_.segment();
  }

  Id element(const Syntax& node, const Graph::Resolver& read_subscript) {
    const int slot = draft_.find_input(node.name);
    if (slot < 0) return rank_of(node, read_subscript);
    const std::vector<OperandAxis>& axes = kernel_.inputs[slot].axes;
    std::vector<Id> subscripts;
    for (size_t i = 0; i < axes.size(); ++i) {
      if (i < node.operands.size() && node.operands[i].name != kOwnCoordinate) {
        subscripts.push_back(read_subscript(node.operands[i]));
      } else if (axes[i].extent == Size{.fixed = 1}) {
        subscripts.push_back(graph_.whole(0));
      } else {
        const auto matched = static_cast<int>(kernel_.shape.size() + i - axes.size());
        subscripts.push_back(graph_.coordinate(axes[i].axis >= 0 ? axes[i].axis : matched));
      }
    }
    return graph_.element(slot, std::move(subscripts), node.at);
  }

  Id rank_of(const Syntax& node, const Graph::Resolver& read_subscript) {
    Ranked top_k = ranked_.at(node.name);
    const auto is_own = [](const Syntax& subscript) { return subscript.name == kOwnCoordinate; };
    const size_t rank = std::popcount(graph_[top_k.op].axes) + 1;
    if ((node.operands.size() != 1 && node.operands.size() != rank) ||
        is_own(node.operands.back()) ||
        !std::all_of(node.operands.begin(), node.operands.end() - 1, is_own)) {
      throw Refusal{node.at, "beside 'gradient', a top-k takes one subscript: a rank in the row"};
    }
    top_k.place.own["acc"] =
        graph_.part_of(Vertex::Kind::kRank, "", {top_k.op, read_subscript(node.operands.back())},
                       graph_[top_k.op].type);
    return read(*top_k.finish, top_k.place, top_k.wanted);
  }

  const KernelDraft& draft_;
  const Kernel& kernel_;
  Graph& graph_;
  std::map<std::string, Id> outputs_;  ///< And their fields and totals.
  std::map<std::string, Ranked> ranked_;
};

}  // namespace

std::vector<ForwardOutput> read_forward(const KernelDraft& draft, const Kernel& kernel,
                                        Graph& graph) {
  return ForwardReader(draft, kernel, graph).run();
}

}  // namespace foldsmith::spec::gradient
