#include "tool/spec/gradient/ranks.h"

#include <bit>

namespace foldsmith::spec::gradient {
namespace {

using enum ExprKind;

/// Up to here an element is compared with each index. Past it, it bisects the ranks.
constexpr int kMostRanksCompared = 16;

Id score_of(Graph& graph, Id top_k) {
  const OutputDraft& form = graph.form(top_k);
  const Id score = graph[top_k].operands[form.by ? 1 : 0];
  const bool is_rounded =
      !form.by && graph[score].type == DType::kF64 && form.acc_dtype->value == DType::kF32;
  return is_rounded ? graph.cast(score, DType::kF32) : score;
}

/// The indices or the scores, in the order of the top-k.
Id ranked(Graph& graph, Id top_k, Op op) {
  OutputDraft form = graph.form(top_k);
  const Id score = score_of(graph, top_k);
  form.op->value = op;
  form.by.reset();
  form.acc_dtype.reset();
  std::vector<Id> operands = {score};
  if (const std::optional<Id> where = graph.where_of(top_k)) operands.push_back(*where);
  const DType result = op == Op::kArgTopK ? DType::kI64 : total_type(graph[score].type);
  return graph.labelled(graph.op(std::move(form), std::move(operands), result),
                        op == Op::kArgTopK ? "indices" : "scores");
}

Id at_rank(Graph& graph, Id top_k, Op op, Id rank) {
  const Id array = ranked(graph, top_k, op);
  return graph.part_of(Vertex::Kind::kRank, "", {array, rank}, graph[array].type);
}

Id own_index(Graph& graph, Id top_k) {
  return graph.index(graph.reduced_by(graph.form(top_k).domain));
}

/// Whether this rank has an element, and that comes before the current one.
Id comes_before(Graph& graph, Id top_k, Id rank) {
  const Id mine = score_of(graph, top_k);
  const Id theirs = at_rank(graph, top_k, Op::kTopK, rank);
  const Id index = at_rank(graph, top_k, Op::kArgTopK, rank);
  const Id is_earlier = graph.apply(kLess, {index, own_index(graph, top_k)});
  Id is_before = graph.apply(
      kSelect, {graph.apply(kEqual, {theirs, mine}), is_earlier,
                graph.apply(graph.form(top_k).largest ? kGreater : kLess, {theirs, mine})});
  if (is_float(graph[mine].type)) {
    const Id is_number = graph.apply(kEqual, {mine, mine});
    is_before = graph.apply(kSelect, {graph.apply(kEqual, {theirs, theirs}), is_before,
                                      graph.apply(kOr, {is_number, is_earlier})});
  }
  return graph.apply(kAnd, {graph.apply(kGreaterEqual, {index, graph.whole(0)}), is_before});
}

}  // namespace

Id has_rank(Graph& graph, Id top_k, Id rank) {
  return graph.apply(kEqual, {own_index(graph, top_k), at_rank(graph, top_k, Op::kArgTopK, rank)});
}

Id rank_in(Graph& graph, Id top_k) {
  const int k = graph.form(top_k).k.value;
  Id rank = graph.whole(k <= kMostRanksCompared ? k : 0);
  for (int next = k; k <= kMostRanksCompared && next-- > 0;) {
    rank =
        graph.apply(kSelect, {has_rank(graph, top_k, graph.whole(next)), graph.whole(next), rank});
  }
  for (unsigned step = std::bit_floor<unsigned>(k); k > kMostRanksCompared && step > 0; step /= 2) {
    const Id last = graph.apply(kAdd, {rank, graph.whole(step - 1)});
    const Id further = graph.apply(kAdd, {rank, graph.whole(step)});
    rank = graph.labelled(graph.apply(kSelect, {comes_before(graph, top_k, last), further, rank}),
                          "rank");
  }
  return graph.labelled(rank, "rank");
}

Id is_chosen(Graph& graph, Id top_k) {
  const int k = graph.form(top_k).k.value;
  const Id rank = rank_in(graph, top_k);
  return graph.labelled(k <= kMostRanksCompared ? graph.apply(kLess, {rank, graph.whole(k)})
                                                : has_rank(graph, top_k, rank),
                        "chosen");
}

}  // namespace foldsmith::spec::gradient
