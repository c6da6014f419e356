#include "tool/spec/gradient/outputs.h"

#include <fmt/format.h>

#include <set>

#include "tool/spec/limits.h"

// An op needs an output of its own, and so does a part of an expression that computes in another
// float type than the rest. As far as a kernel has outputs to spare, they also go to the values
// that the spec named, and to those that are read twice.

namespace foldsmith::spec::gradient {
namespace {

class OutputWriter {
 public:
  /// A value of fewer terms than `least_terms` gets no output that it does not need.
  OutputWriter(Graph& graph, std::span<const Result> results, size_t least_terms)
      : graph_(graph), space_(graph.kernel().space), results_(results) {
    const KernelDraft& kernel = graph.kernel();
    for (const InputDraft& input : kernel.inputs) taken_.insert(input.operand.name);
    for (const ScalarDraft& scalar : kernel.scalars) taken_.insert(scalar.name);
    for (const Dim& dim : space_.dims) taken_.insert(dim.name);
    for (const Result& result : results) hides_input_ |= !taken_.insert(result.array.name).second;
    choose_named(least_terms);
  }

  std::vector<OutputDraft> run() {
    for (size_t i = 0; i < results_.size(); ++i) store(results_[i], i);
    return std::move(outputs_);
  }

 private:
  using Kind = Vertex::Kind;

  /// Where an expression stands.
  struct Place {
    Axes along = 0;
    bool is_wide = false;
    Id index = -1;  ///< The vertices that `index` and `count` mean there.
    Id count = -1;
    Id acc = -1;
    bool reads_only_ops = false;  ///< Any other output would have a value for each segment.
  };

  void choose_named(size_t least_terms) {
    uses_.resize(graph_.size());
    for (const Result& result : results_) ++uses_[result.value];
    for (Id id = graph_.size(); id-- > 0;) {
      for (const Id operand : graph_[id].operands) uses_[operand] += uses_[id] != 0 ? 1 : 0;
    }
    std::vector<size_t> terms(graph_.size(), 1);
    std::vector<size_t> depths(graph_.size(), 1);
    for (Id id = 0; id < graph_.size(); ++id) {
      const Vertex& vertex = graph_[id];
      for (const Id operand : vertex.operands) {
        terms[id] += terms[operand];
        depths[id] = std::max(depths[id], depths[operand] + 1);
      }
      // Integers stay where they are: alone they would wrap, and as subscripts they would be slow.
      const bool is_shared = uses_[id] > 1 && vertex.has_own_type && !is_integer(vertex.type);
      const bool deserves_it = !vertex.label.empty() || (is_shared && terms[id] > 2);
      if (vertex.kind == Kind::kOp || (deserves_it && terms[id] >= least_terms) ||
          depths[id] > kMaxExpressionDepth * 3 / 4 || terms[id] > kMaxKernelTerms) {
        named_.insert(id);
        terms[id] = depths[id] = 1;
      }
    }
  }

  Axes kept_axes() const { return graph_.all_axes() & ~graph_.row_axes(); }

  Place place_in(const OutputDraft& output, bool is_wide) {
    const bool counts_own = has_op(output.kind);
    const Axes counted = counts_own ? graph_.reduced_by(output.domain) : graph_.row_axes();
    const bool is_joined = (counted & kSegmentAxis) != 0;
    return {graph_.along_of(output.domain), is_wide, is_joined ? -1 : graph_.index(counted),
            output.where || is_joined ? -1 : graph_.extent(counted)};
  }

  Syntax expression(Id id, const Place& place) {
    if (id == place.acc) return name_at("acc", 0);
    const Vertex& vertex = graph_[id];
    const bool is_foreign =
        (vertex.has_floats && vertex.is_wide != place.is_wide) || vertex.kind == Kind::kInSegment;
    const bool is_built_in = (id == place.index || id == place.count) && !graph_.constant(id);
    const bool is_named =
        place.reads_only_ops ? vertex.kind == Kind::kOp : named_.contains(id) || is_foreign;
    if (is_built_in || graph_.constant(id) || !is_named) return in_full(id, place);
    return name_at(output_for(id, place.along), 0);
  }

  Syntax in_full(Id id, Place place) {
    const Vertex& vertex = graph_[id];
    if (id == place.index && !graph_.constant(id)) return name_at("index", 0);
    if (id == place.count && !graph_.constant(id)) return name_at("count", 0);
    if (vertex.kind == Kind::kField) {
      return name_at(output_for(vertex.operands[0], place.along) + "." + vertex.head.name, 0);
    }
    if (vertex.kind == Kind::kRank) {
      return {.kind = Syntax::Kind::kSubscripted,
              .name = output_for(vertex.operands[0], place.along),
              .operands = {expression(vertex.operands[1], place)}};
    }
    Syntax syntax = vertex.head;
    const bool has_subscripts = vertex.kind == Kind::kElement;
    // Lowering knows more about a subscript that is made of coordinates.
    if (has_subscripts && !space_.offsets) place.index = -1;
    for (size_t i = 0; i < vertex.operands.size(); ++i) {
      syntax.operands.push_back(has_subscripts && is_own_coordinate(vertex, i)
                                    ? name_at(std::string(kOwnCoordinate), 0)
                                    : expression(vertex.operands[i], place));
    }
    return syntax;
  }

  bool is_own_coordinate(const Vertex& element, size_t place) const {
    const std::vector<OperandAxis>& axes = graph_.kernel().inputs[element.slot].operand.axes;
    const Vertex& subscript = graph_[element.operands[place]];
    return subscript.kind == Kind::kCoord && subscript.slot == axes[place].axis;
  }

  void set_domain(OutputDraft& output, Domain domain) const {
    output.domain = std::move(domain);
    output.has_own_domain = output.domain != space_.usual_domain(output.kind);
  }

  OutputDraft op_output(Id id) {
    const OutputDraft& form = graph_.form(id);
    OutputDraft output = form;
    set_domain(output, form.domain);
    output.takes_kernel_op = output.takes_kernel_dtype = false;
    output.out_dtype.reset();
    output.subscripts.reset();
    output.array = {};
    output.finish = name_at(form.state.empty() ? "acc" : "acc." + form.state.front().name, 0);
    const std::vector<Syntax*> syntaxes = operand_syntaxes(output);
    const bool is_wide = form.acc_dtype && form.acc_dtype->value == DType::kF64;
    for (size_t i = 0; i < syntaxes.size(); ++i) {
      Place place = place_in(output, is_wide && syntaxes[i] == &output.map);
      if (output.reach && syntaxes[i] == &*output.reach)
        place.along &= ~graph_.reduced_by(form.domain);
      *syntaxes[i] = expression(graph_[id].operands[i], place);
    }
    return output;
  }

  OutputDraft value_output(Axes along) const {
    const bool is_result = along == kept_axes() && along != graph_.all_axes() && !hides_input_;
    OutputDraft output{.kind = is_result ? StageKind::kPerResult : StageKind::kPerElement};
    set_domain(output, {listed(along), {}});
    return output;
  }

  /// The fold whose `finish` the value can be: nothing else reads that, and the value reads only
  /// that and constants. Later phases then get the value, and need not work it out again.
  std::optional<Id> finished_fold(Id id) const {
    const Vertex& vertex = graph_[id];
    if (vertex.kind != Kind::kOperation && vertex.kind != Kind::kCast) return std::nullopt;
    std::optional<Id> fold;
    for (const Id operand : vertex.operands) {
      const Vertex& read = graph_[operand];
      if (read.kind == Kind::kLeaf ? read.axes == 0 : graph_.constant(operand).has_value())
        continue;
      if (fold || uses_[operand] != 1) return std::nullopt;
      if (read.kind == Kind::kOp && graph_.form(operand).kind == StageKind::kFold) {
        fold = operand;
      } else if (!named_.contains(operand) && read.is_wide == vertex.is_wide) {
        fold = finished_fold(operand);
      }
      if (!fold) return std::nullopt;
    }
    return fold;
  }

  /// The name of an output with this value, which can be read along these axes.
  const std::string& output_for(Id id, Axes readable) {
    const Vertex& vertex = graph_[id];
    Axes along = vertex.axes | (graph_.all_axes() & kSegmentAxis);
    const std::optional<Id> op = vertex.kind == Kind::kOp ? id : finished_fold(id);
    for (const Axes usual : {graph_.all_axes(), kept_axes()}) {
      const bool fits = lies_within(vertex.axes, usual) && lies_within(usual, readable);
      if (fits && !op) along = usual;
    }
    if (const auto known = names_.find({id, along}); known != names_.end()) return known->second;
    OutputDraft output = op ? op_output(*op) : value_output(along);
    if (op != id) {
      if (vertex.is_wide) output.out_dtype = {DType::kF64};
      output.finish = in_full(
          id, op ? Place{.is_wide = vertex.is_wide, .acc = *op} : place_in(output, vertex.is_wide));
    }
    output.stored = false;
    output.name = new_name(vertex);
    outputs_.push_back(std::move(output));
    return names_[{id, along}] = outputs_.back().name;
  }

  std::string new_name(const Vertex& vertex) {
    std::string stem = vertex.label.substr(0, kMaxNameLength - 8);
    if (stem.empty()) stem = vertex.kind == Kind::kOp ? "total" : "part";
    while (stem.ends_with('_')) stem.pop_back();
    std::string name = stem;
    for (int number = 2; is_built_in(name) || !taken_.insert(name).second; ++number) {
      name = fmt::format("{}_{}", stem, number);
    }
    return name;
  }

  void store(const Result& result, size_t position) {
    const auto& [id, array] = result;
    Axes along = 0;
    for (const OperandAxis& own : array.axes) along |= axis_bit(own.axis);
    if ((along & graph_.row_axes()) != 0) along |= graph_.all_axes() & kSegmentAxis;
    const Vertex& vertex = graph_[id];
    const bool is_op = vertex.kind == Kind::kOp && vertex.axes == along && uses_[id] == 1;
    OutputDraft output = is_op ? op_output(id) : value_output(along);
    if (!is_op && !lies_within(graph_.all_axes() & kSegmentAxis, along)) {
      // Only an op can have one value for all segments. This one just carries a `finish`.
      output = op_output(graph_.fold(Op::kSum, graph_.real(0), along | kSegmentAxis, kSegmentAxis));
      output.finish = expression(id, {.along = along, .reads_only_ops = true});
    } else if (!is_op) {
      const Place place = place_in(output, array.dtype == DType::kF64);
      output.finish = expression(id, place);
      // A kernel needs an output that has an op or is an `each`.
      if (position == 0 && outputs_.empty() && output.kind == StageKind::kPerResult) {
        output.kind = StageKind::kPerElement;
        set_domain(output, output.domain);
      }
    }
    output.name = array.name;
    output.stored = true;
    output.position = position;
    output.out_dtype = {array.dtype};
    output.array = {array};
    outputs_.push_back(std::move(output));
  }

  Graph& graph_;
  const IndexSpace& space_;
  std::span<const Result> results_;
  std::set<std::string> taken_ = {"acc", "index", "offsets", "segment"};
  bool hides_input_ = false;  ///< In a `finish`, the name of some input would mean a result.
  std::vector<int> uses_;
  std::set<Id> named_;
  std::map<std::pair<Id, Axes>, std::string> names_;
  std::vector<OutputDraft> outputs_;
};

}  // namespace

std::vector<OutputDraft> write_outputs(Graph& graph, std::span<const Result> results) {
  for (size_t least_terms = 1;; least_terms *= 2) {
    std::vector<OutputDraft> outputs = OutputWriter(graph, results, least_terms).run();
    if (outputs.size() <= kMaxOutputs || least_terms >= kMaxKernelTerms) return outputs;
  }
}

}  // namespace foldsmith::spec::gradient
