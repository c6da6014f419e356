#include "tool/reference/scatter.h"

#include <algorithm>

namespace foldsmith {
namespace {

void set(Expected& expected, size_t place, const Range& range) {
  Block block;
  block.size = 1;
  block.set(0, 1, range);
  expected.set(place, block);
}

/// Stores the values of `source` densely. New outputs take whether it has each value, which in
/// segments it may not, and then each of its subscripts.
void unscatter(const Stage& source, Kernel& dense) {
  Operand& values = dense.outputs[source.output];
  values = dense.dense_array(source, values.dtype);
  Operand column = values;
  std::vector<Expr> columns = source.at;
  columns.insert(columns.begin(), {.type = DType::kI64, .integer = 1});
  for (Expr& expr : columns) {
    Stage stage{.kind = source.is_per_element() ? StageKind::kPerElement : StageKind::kPerResult,
                .finish = std::move(expr),
                .out_dtype = column.dtype = DType::kI64,
                .output = static_cast<int>(dense.outputs.size())};
    if (source.own) {
      stage.own = {source.own->axes_of_value(source.kind), {}, source.own->joins_segments};
    }
    dense.stages.push_back(std::move(stage));
    dense.outputs.push_back(column);
  }
}

Expected scattered(DType type, const Placement& array, std::byte untouched, const Expected& values,
                   std::span<const Expected> columns) {
  const Bytes element(array.element_bytes, untouched);
  const Range before = Range::only(load(type, element.data()));
  std::vector<std::optional<Range>> stored(array.elements);
  bool is_in_doubt = false;
  for (size_t i = 0; i < values.size() && !is_in_doubt; ++i) {
    is_in_doubt =
        std::ranges::any_of(columns, [&](const Expected& x) { return !x[i].is_single(); });
    bool lands = columns.front()[i].low.bits != 0;
    uint64_t place = 0;
    for (size_t axis = 0; axis < array.extents.size(); ++axis) {
      const uint64_t subscript = columns[axis + 1][i].low.bits;
      lands = lands && subscript < static_cast<uint64_t>(array.extents[axis]);
      place += subscript * array.row_strides[axis];
    }
    if (lands) stored[place] = stored[place] ? hull(type, *stored[place], values[i]) : values[i];
  }
  Expected expected(type, array.elements);
  for (size_t place = 0; place < stored.size(); ++place) {
    set(expected, place, is_in_doubt ? Range::anything(type) : stored[place].value_or(before));
  }
  return expected;
}

}  // namespace

Expectation expect_scattered(const Problem& problem) {
  const Kernel& kernel = *problem.kernel;
  Kernel dense = kernel;
  for (size_t i = 0; i < kernel.stages.size(); ++i) {
    if (kernel.stages[i].at.empty()) continue;
    dense.stages[i].at.clear();
    unscatter(kernel.stages[i], dense);
  }
  Expectation all =
      expect({dense, Sizes(dense, problem.sizes.dims), problem.inputs, problem.scalars});
  size_t next = kernel.outputs.size();
  for (const Stage& stage : kernel.stages) {
    if (stage.at.empty()) continue;
    all[stage.output] =
        scattered(stage.out_dtype, problem.sizes.outputs[stage.output], problem.untouched,
                  all[stage.output], std::span(all).subspan(next, stage.at.size() + 1));
    next += stage.at.size() + 1;
  }
  all.erase(all.begin() + std::ssize(kernel.outputs), all.end());
  return all;
}

}  // namespace foldsmith
