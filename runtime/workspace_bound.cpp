// The most workspace that any launch within some bounds can need. Larger dims do not always need
// more, so this searches: it evaluates the formulas over boxes of dims, and keeps halving the box
// that may need the most. Once that box is one launch, its need is the answer. Until then it is an
// upper bound, so the search can stop at any step.
//
// No range of dims settles an equation such as "the pitch is a multiple of a cache line". So a box
// has a side for each equation too, and may be cut into the launches where it holds and the rest.

#include <inttypes.h>

#include "runtime/decide.h"
#include "runtime/library.h"

namespace foldsmith::runtime {
namespace {

/// Enough for the exact answer over one dim, and a close one over several, in milliseconds.
constexpr size_t kMostBoxes = 4096;
constexpr size_t kMostSides = kMaxParameters;

constexpr Range kEither = {0, 1};

class Search {
 public:
  Search(const foldsmith_signature& signature, const Dispatch& dispatch, int compute_units)
      : signature_(signature), dispatch_(dispatch), compute_units_(compute_units) {}

  Status run(const int64_t* max_dims, int64_t& out_bytes) {
    side_count_ = signature_.dim_count;
    for (const FormulaNode& node : dispatch_.nodes) {
      if (node.op == FormulaOp::kEqual && side_count_ < kMostSides) ++side_count_;
    }
    const size_t count = side_count_;
    values_ = arena_.allocate<Range>(dispatch_.nodes.size);
    heap_ = arena_.allocate<Box>(kMostBoxes);
    auto* sides = arena_.allocate<Range>(kMostBoxes * count);
    if (values_ == nullptr || heap_ == nullptr || sides == nullptr) return out_of_memory();
    FOLDSMITH_TRY(first_box(max_dims, sides));
    push({need(sides), sides});

    // What some launch is known to need. No box has to be refined below that.
    int64_t reached = 0;
    while (size_ < kMostBoxes && heap_[0].need > reached) {
      sides += count;
      const Box box = heap_[0];
      for (size_t i = 0; i < count; ++i) {
        sides[i] = i < signature_.dim_count ? Range{box.sides[i].min, box.sides[i].min} : kEither;
      }
      if (const int64_t bytes = need(sides); bytes > reached) reached = bytes;
      if (box.need <= reached) break;
      memcpy(sides, box.sides, count * sizeof *sides);
      const size_t cut = best_cut(box.sides);
      box.sides[cut].max = middle(sides[cut]);
      sides[cut].min = box.sides[cut].max + 1;
      replace_top({need(box.sides), box.sides});
      push({need(sides), sides});
    }
    out_bytes = heap_[0].need;
    return FOLDSMITH_OK;
  }

 private:
  struct Box {
    int64_t need;
    Range* sides;  ///< For each dim, in units of its `multiple_of`; then for equations.
  };

  Status first_box(const int64_t* max_dims, Range* out_sides) const {
    for (size_t i = 0; i < signature_.dim_count; ++i) {
      const foldsmith_dim& dim = signature_.dims[i];
      const int64_t most = max_dims != nullptr && max_dims[i] < dim.max ? max_dims[i] : dim.max;
      out_sides[i] = {apply(FormulaOp::kDivideUp, dim.min, dim.multiple_of, 0),
                      most / dim.multiple_of - (most % dim.multiple_of < 0 ? 1 : 0)};
      if (out_sides[i].min > out_sides[i].max) {
        return fail(FOLDSMITH_ERROR_DIM, "%s: the spec allows no %s of at most %" PRId64,
                    signature_.name, dim.name, most);
      }
    }
    for (size_t i = signature_.dim_count; i < side_count_; ++i) out_sides[i] = kEither;
    return FOLDSMITH_OK;
  }

  /// At least what any launch in the box needs; exactly that, if the box is one launch.
  [[gnu::noinline]] int64_t need(const Range* sides) const {
    Range* value = values_;
    size_t equation = signature_.dim_count;
    for (const FormulaNode& node : dispatch_.nodes) {
      if (node.op == FormulaOp::kConstant) {
        *value++ = {node.value, node.value};
      } else if (node.op == FormulaOp::kDim) {
        const int64_t unit = signature_.dims[node.value].multiple_of;
        *value++ = {sides[node.value].min * unit, sides[node.value].max * unit};
      } else if (node.op == FormulaOp::kComputeUnits) {
        *value++ = {compute_units_, compute_units_};
      } else {
        *value++ = range_of(node.op, values_[node.a], values_[node.b], values_[node.c]);
      }
      if (node.op == FormulaOp::kEqual && equation < side_count_) {
        const Range assumed = sides[equation++];
        if (assumed.min != assumed.max) continue;
        if (!value[-1].holds(assumed.min)) return 0;
        value[-1] = assumed;
      }
    }
    for (const Requirement& requirement : dispatch_.requirements) {
      if (values_[requirement.condition].is(0)) return 0;
    }
    int64_t most = 0;
    size_t open_phase = 0;  // The first for which no variant is sure to apply.
    for (const Variant& variant : dispatch_.variants) {
      if (variant.phase < open_phase) continue;
      const Range condition = values_[variant.condition];
      const int64_t bytes = values_[variant.workspace_bytes].max;
      if (!condition.is(0) && bytes > most) most = bytes;
      if (!condition.holds(0)) open_phase = variant.phase + 1U;
    }
    return most;
  }

  /// The last value of a side's lower half. A side that spans magnitudes is halved by those.
  static int64_t middle(Range side) {
    if (side.min < 0 && side.max >= 0) return -1;
    const int low = ceil_log2(side.min);
    const int high = ceil_log2(side.max);
    if (high - low >= 2) return int64_t{1} << (low + high) / 2;
    return side.min + (side.max - side.min - 1) / 2;
  }

  /// The side whose halves need the least. Among equals, the one that spans the most magnitudes.
  size_t best_cut(Range* sides) const {
    size_t best = 0;
    double best_need = __builtin_inf();
    double best_ratio = 0;
    for (size_t i = 0; i < side_count_; ++i) {
      const Range side = sides[i];
      if (side.min == side.max) continue;
      sides[i].max = middle(side);
      auto total = static_cast<double>(need(sides));
      sides[i] = {sides[i].max + 1, side.max};
      total += static_cast<double>(need(sides));
      sides[i] = side;
      // Strides and equations rarely matter, and so come last.
      const double ratio =
          i >= signature_.dim_count || signature_.dims[i].is_stride != 0
              ? 0
              : (static_cast<double>(side.max) + 1) / (static_cast<double>(side.min) + 1);
      if (total < best_need || (total == best_need && ratio > best_ratio)) {
        best = i;
        best_need = total;
        best_ratio = ratio;
      }
    }
    return best;
  }

  void push(Box box) {
    size_t at = size_++;
    for (; at > 0 && heap_[(at - 1) / 2].need <= box.need; at = (at - 1) / 2) {
      heap_[at] = heap_[(at - 1) / 2];
    }
    heap_[at] = box;
  }

  void replace_top(Box box) {
    size_t at = 0;
    for (size_t child = 1; child < size_; child = 2 * at + 1) {
      if (child + 1 < size_ && heap_[child + 1].need > heap_[child].need) ++child;
      if (heap_[child].need <= box.need) break;
      heap_[at] = heap_[child];
      at = child;
    }
    heap_[at] = box;
  }

  const foldsmith_signature& signature_;
  const Dispatch& dispatch_;
  int compute_units_;
  size_t side_count_ = 0;
  Arena arena_;
  Range* values_ = nullptr;
  Box* heap_ = nullptr;  ///< The box that may need the most comes first.
  size_t size_ = 0;
};

/// Raises `bytes` to the kernel's bound.
Status include_bound(const foldsmith_kernel& kernel, const int64_t* max_dims, size_t& bytes) {
  DeviceCode* device = nullptr;
  FOLDSMITH_TRY(current_device(*kernel.library, device));
  Search search(*kernel.signature, device->dispatches[kernel.index], device->compute_units);
  int64_t bound = 0;
  FOLDSMITH_TRY(search.run(max_dims, bound));
  if (bound == INT64_MAX) {
    return fail(FOLDSMITH_ERROR_OVERFLOW, "%s: the workspace has no bound; give each dim a max",
                kernel.signature->name);
  }
  if (static_cast<size_t>(bound) > bytes) bytes = bound;
  return FOLDSMITH_OK;
}

}  // namespace
}  // namespace foldsmith::runtime

namespace runtime = foldsmith::runtime;

foldsmith_status foldsmith_workspace_bound(const foldsmith_kernel* kernel, const int64_t* max_dims,
                                           size_t dim_count, size_t* out_bytes) {
  if (out_bytes == nullptr) return runtime::null_argument("out_bytes");
  *out_bytes = 0;
  if (kernel == nullptr) return runtime::null_argument("kernel");
  if (max_dims != nullptr) FOLDSMITH_TRY(runtime::check_dim_count(*kernel->signature, dim_count));
  return runtime::include_bound(*kernel, max_dims, *out_bytes);
}

foldsmith_status foldsmith_library_workspace_bound(foldsmith_library* library, size_t* out_bytes) {
  if (out_bytes == nullptr) return runtime::null_argument("out_bytes");
  *out_bytes = 0;
  if (library == nullptr) return runtime::null_argument("library");
  size_t bytes = 0;
  for (size_t i = 0; i < library->manifest.kernels.size; ++i) {
    FOLDSMITH_TRY(runtime::include_bound(library->kernels[i], nullptr, bytes));
  }
  *out_bytes = bytes;
  return FOLDSMITH_OK;
}
