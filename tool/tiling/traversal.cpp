#include "tool/tiling/traversal.h"

#include <algorithm>

namespace foldsmith {
namespace {

Formula total_extent(const std::vector<Loop>& loops) {
  Formula total = 1;
  for (const Loop& loop : loops) total = total * loop.extent;
  return total;
}

std::vector<Formula> nonempty_dims(const Kernel& kernel) {
  std::vector<Formula> dims = dim_formulas(kernel);
  for (const Size& extent : kernel.shape) {
    if (extent.is_named()) dims[extent.dim] = dims[extent.dim].within(1, kUnbounded);
  }
  return dims;
}

Loop loop_of(const Run& run, const std::vector<Formula>& dims, bool with_index) {
  Loop loop{formula_of(run.extent, dims)};
  for (const Product& stride : run.strides) loop.step.offsets.push_back(formula_of(stride, dims));
  if (run.reduced && with_index) loop.step.index = formula_of(run.logical.back().stride, dims);
  return loop;
}

void start_at_far_end(const Run& run, const std::vector<Formula>& dims, bool with_index,
                      Traversal& traversal) {
  const Loop loop = loop_of(run, dims, with_index);
  const Formula last = loop.extent - 1;
  for (size_t i = 0; i < loop.step.offsets.size(); ++i) {
    traversal.origin.offsets[i] = traversal.origin.offsets[i] + last * loop.step.offsets[i];
  }
  traversal.origin.index = traversal.origin.index + last * loop.step.index;
  if (!run.reduced) {
    traversal.destination_origin =
        traversal.destination_origin + last * formula_of(run.logical.back().stride, dims);
  }
}

}  // namespace

Formula Traversal::row_count() const { return total_extent(rows); }

Formula Traversal::outer_count() const { return total_extent(outer); }

Traversal Traversal::where(const Formula& extent, int64_t least, int64_t most) const {
  Traversal result = *this;
  const auto narrow = [&](Loop& loop) {
    loop.extent = loop.extent.assuming(extent, least, most);
    for (Formula& offset : loop.step.offsets) offset = offset.assuming(extent, least, most);
  };
  for (auto* loops : {&result.rows, &result.outer}) std::ranges::for_each(*loops, narrow);
  narrow(result.columns);
  narrow(result.walk);
  return result;
}

std::vector<Formula> dim_formulas(const Kernel& kernel) {
  std::vector<Formula> dims;
  for (const Dim& dim : kernel.dims)
    dims.push_back(Formula::dim(static_cast<int>(dims.size()), dim));
  return dims;
}

Formula formula_of(const Product& product, const std::vector<Formula>& dims) {
  Formula result = product.factor;
  for (const int dim : product.dims) result = result * dims[dim];
  return result;
}

Traversal traverse(const Axes& canonical, const Kernel& kernel, bool with_index) {
  const std::vector<Formula> dims = nonempty_dims(kernel);
  Traversal traversal;
  traversal.origin.offsets.resize(kernel.inputs.size());
  traversal.columns.step = traversal.walk.step = traversal.origin;
  for (const Run& run : canonical.reversed) start_at_far_end(run, dims, with_index, traversal);

  std::vector<Digit> kept_digits;
  std::vector<Digit> reduced_digits;
  for (const Run& run : canonical.runs) {
    (run.reduced ? traversal.outer : traversal.rows).push_back(loop_of(run, dims, with_index));
    std::ranges::copy(run.logical, std::back_inserter(run.reduced ? reduced_digits : kept_digits));
  }
  for (const Digit& digit : simplify(kept_digits)) {
    traversal.destination.push_back(
        {formula_of(digit.extent, dims), {.index = formula_of(digit.stride, dims)}});
  }
  reduced_digits = simplify(reduced_digits);
  traversal.ascending = reduced_digits.empty() ||
                        (reduced_digits.size() == 1 && reduced_digits[0].stride == Product{1});

  traversal.by_columns = !canonical.runs.empty() && !canonical.runs.back().reduced;
  if (traversal.by_columns) {
    traversal.columns = traversal.rows.back();
    traversal.rows.pop_back();
  }
  if (!traversal.outer.empty()) {
    traversal.walk = traversal.outer.back();
    traversal.outer.pop_back();
  }
  return traversal;
}

Traversal traverse_logically(const Kernel& kernel) {
  Axes axes = drop_unit_axes(logical_axes(kernel));
  std::vector<Run> reduced;
  std::ranges::copy_if(axes.runs, std::back_inserter(reduced), &Run::reduced);
  std::erase_if(axes.runs, [](const Run& run) { return run.reduced; });
  if (reduced.empty()) {
    reduced.push_back(
        {.reduced = true, .strides = {kernel.inputs.size(), Product{0}}, .logical = {{}}});
  }
  axes = order_by_stride(std::move(axes), kernel);
  axes.runs.insert(axes.runs.end(), reduced.begin(), reduced.end());
  return traverse(merge_neighbours(std::move(axes), false), kernel, false);
}

}  // namespace foldsmith
