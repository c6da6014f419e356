#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tool/ir/dtype.h"
#include "tool/ir/expr.h"
#include "tool/ir/op.h"

// The one description of a kernel, which the spec reader makes and all else works from.

namespace foldsmith {

inline constexpr int kMaxRank = 12;

/// An extent or a stride that is given at launch.
struct Dim {
  std::string name;
  bool is_stride = false;  ///< Used only in `strides`, so it may be negative.
  int64_t min = 0;
  int64_t max = std::numeric_limits<int64_t>::max();
  int64_t multiple_of = 1;
  std::vector<int64_t> common;  ///< Ascending. Each gets the variants of a fixed value.

  bool operator==(const Dim&) const = default;
};

/// A number that is compiled in, or one of the kernel's dims.
struct Size {
  int64_t fixed = 0;
  int dim = -1;  ///< An index into Kernel::dims, or -1 if `fixed` applies.

  bool is_named() const { return dim >= 0; }
  bool operator==(const Size&) const = default;
};

/// One axis of an array.
struct OperandAxis {
  static constexpr int kRanks = -1;     ///< The k places of a top-k.
  static constexpr int kSegments = -2;  ///< One entry for each segment.
  static constexpr int kOwn = -3;       ///< Only subscripts reach along it.

  int axis = 0;  ///< The axis of Kernel::shape that it is, or one of the above.
  Size extent;
  int extra = 0;  ///< Entries past `extent`: offsets have one more than there are segments.

  bool operator==(const OperandAxis&) const = default;
};

/// An array in device memory. The pointer given at launch addresses the element whose indices are
/// all 0.
struct Operand {
  std::string name;
  DType dtype = DType::kF32;
  std::vector<OperandAxis> axes;  ///< In logical order.
  std::vector<Size> strides;      ///< In elements, one for each of `axes`; or `layout` applies.
  std::vector<int> layout;        ///< Dense, with these places in `axes` from minor to major.
  int may_alias = -1;             ///< For an output: the input whose pointer it may be given.
  /// Only lowering sets these. They make it a view: an input that is loaded for every element, with
  /// one of these for each kOwn axis.
  std::optional<std::vector<Expr>> subscripts;
  /// For an input: the element that a null pointer reads as, in the low bits.
  std::optional<uint64_t> default_bits;

  bool is_row_major() const;
  bool has_own_axes() const;
  /// Whether only a kAt reads it.
  bool is_table() const { return has_own_axes() && !subscripts; }
  /// For a type of 4 bits, the place in `axes` along which two elements share a byte. Else -1.
  int packed_place() const;
  bool operator==(const Operand&) const = default;
};

/// The layout in which the last of `rank` axes is the minor one.
std::vector<int> row_major_layout(size_t rank);

struct Scalar {
  std::string name;
  DType dtype = DType::kF32;             ///< bool, an integer type, f32 or f64.
  std::optional<uint64_t> default_bits;  ///< As in Operand.

  bool operator==(const Scalar&) const = default;
};

/// One field of a custom reducer's state. All three expressions have the field's type.
struct StateField {
  std::string name;
  DType dtype = DType::kF32;  ///< bool, i32, u32, i64, u64, f32 or f64.
  Expr identity;              ///< Of literals and scalars.
  Expr map;                   ///< The state of one element.
  Expr combine;               ///< Of kLeft, kRight, literals and scalars.

  bool operator==(const StateField&) const = default;
};

enum class StageKind : uint8_t {
  kFold,        ///< finish(op(map(element)...)), for each row.
  kPerResult,   ///< `finish` alone, which reads other stages.
  kPerElement,  ///< `finish` is the spec's `each`: a value for every element.
  kSelect,      ///< finish(map(element)), or of its index, for the k first of each row.
  /// At each element, finish(op(map(element)...)) over its row up to there. In `finish`, kCount is
  /// how many elements that has taken.
  kScan,
  /// At each element, finish(whether it is among the fewest, in the order of `ranking`, whose maps
  /// add up to `reach`).
  kInTop,
};

constexpr bool has_op(StageKind kind) {
  return kind != StageKind::kPerResult && kind != StageKind::kPerElement;
}
/// Whether it has a value for every element that it ranges over.
constexpr bool is_per_element(StageKind kind) {
  return kind == StageKind::kPerElement || kind == StageKind::kScan || kind == StageKind::kInTop;
}

/// The order in which a top-k or an in_top takes the elements of a row: NaN first, and of equals
/// the lower index.
struct Ranking {
  int k = 0;
  bool largest = true;
  Expr by;  ///< Of type i32, u32, i64, u64, f32 or f64.

  bool operator==(const Ranking&) const = default;
};

/// The type in which a top-k's values of this type are added up.
constexpr DType total_type(DType type) {
  if (is_float(type)) return type == DType::kF64 ? type : DType::kF32;
  return type == DType::kU64 ? type : DType::kI64;
}

/// Where a stage works. Both lists are ascending axes of Kernel::shape.
struct Domain {
  std::vector<int> along;       ///< Those that it ranges over,
  std::vector<int> axes;        ///< and those of them that it reduces.
  bool joins_segments = false;  ///< It reduces over all segments too, so its value belongs to none.

  std::vector<int> kept() const;
  std::vector<int> axes_of_value(StageKind kind) const {
    return is_per_element(kind) ? along : kept();
  }
  bool operator==(const Domain&) const = default;
};

/// One of a spec's outputs, as a step of the computation.
struct Stage {
  std::string name;
  StageKind kind = StageKind::kFold;
  Op op = Op::kSum;  ///< This, and all down to `result_type`, is for a stage with an op.
  /// The op's operand, of type acc_dtype: at least a kCast of the only input, unless that has the
  /// type already. Unused by kCustom.
  Expr map;
  /// What the op computes in: f32 or f64 for mean, var, std, norm2 and logsumexp; bool for any,
  /// all and count_nonzero; else one of i32, u32, i64, u64, f32 and f64.
  DType acc_dtype = DType::kF32;
  /// The type of `acc` in `finish`: i64 for indices and counts, the unsigned twin of a signed
  /// acc_dtype for absmax, else acc_dtype.
  DType result_type = DType::kF32;
  std::optional<Expr> where;  ///< A bool: a fold leaves out the elements for which it is false.
  Expr finish;                ///< Always present; plain kAcc by default.
  DType out_dtype = DType::kF32;
  double correction = 0;    ///< var and std divide by max(count - correction, 0).
  std::optional<Expr> eps;  ///< Of literals and scalars: rms and std add it under their root.
  std::vector<StateField> state;
  bool exclusive = false;  ///< A scan leaves the element itself out.
  bool reverse = false;    ///< A scan starts from the end of the row.
  Ranking ranking;         ///< For a top-k, like `vacant`.
  Expr vacant;             ///< A literal: `acc` at the ranks for which `where` leaves no element.
  std::optional<Expr> reach;  ///< For an in_top: an f64 for each row.
  int output = -1;            ///< Its place in Kernel::outputs; -1 if it only feeds other stages.
  std::optional<Domain> own;  ///< Unless it is Kernel::usual_domain() of its kind.
  std::vector<Expr> at;       ///< Where its value goes: an i64 for each kOwn axis of its output.

  bool is_stored() const { return output >= 0; }
  bool folds() const { return kind == StageKind::kFold; }
  bool ranks() const { return kind == StageKind::kSelect; }
  bool scans() const { return kind == StageKind::kScan; }
  bool has_op() const { return foldsmith::has_op(kind); }
  bool is_per_element() const { return foldsmith::is_per_element(kind); }
  /// Whether its op merges states.
  bool has_state() const { return folds() || scans(); }
  bool is_custom() const { return has_state() && op == Op::kCustom; }
  /// The expressions that an op evaluates for each element: its maps, `by` and `where`.
  std::vector<const Expr*> element_expressions() const;
  /// Those, and all its others.
  std::vector<const Expr*> expressions() const;
  /// The places of the stages that those read.
  std::vector<int> reads() const;
  /// Replaces each of expressions() by what with_nodes() makes of it.
  void rewrite(const std::function<Expr(Expr)>& replace);

  bool operator==(const Stage&) const = default;
};

/// A launch with a greater extent is refused, as an index or count might wrap.
struct CountLimit {
  std::vector<Size> extents;  ///< Their product is the extent.
  int64_t most = 0;
  std::string message;

  bool operator==(const CountLimit&) const = default;
};

/// One checked kernel, after lists of ops and types have been expanded.
struct Kernel {
  std::string name;
  std::vector<Size> shape;
  std::vector<int> axes;  ///< The reduced axes, ascending, in [0, rank).
  /// Extents in order of first use, the kernel's `shape` first; then strides in order of first use.
  std::vector<Dim> dims;
  std::vector<Operand> inputs;  ///< In the spec's order, like scalars and outputs.
  std::vector<Scalar> scalars;
  std::vector<Operand> outputs;
  std::vector<Stage> stages;  ///< Each reads only earlier ones.
  std::vector<CountLimit> count_limits;
  bool portable = false;
  /// Of a phase: others may compute its values again and compare them, so the bits must agree.
  bool has_other_phases = false;
  std::vector<int> gradient;  ///< The inputs whose gradients the next kernel of its spec gives.
  int format = 1;             ///< The least spec format that has all that it uses.
  /// This kernel alone as a spec in canonical form: equal kernels have equal text, however they
  /// were typed. parse_definition() reads it back.
  std::string definition;

  bool reduces(int axis) const;
  /// Whether the array has one entry for each row, or fewer: none of its axes is reduced.
  bool is_per_row(const Operand& operand) const;
  /// All the axes of `shape`, and those that are not reduced.
  std::vector<OperandAxis> element_axes() const;
  std::vector<OperandAxis> result_axes() const;
  Domain usual_domain(StageKind kind) const;
  Domain domain_of(const Stage& stage) const;
  bool has_own_domains() const;
  /// The axes of the values of a stage with this kind and domain, but for the ranks of a top-k.
  std::vector<OperandAxis> value_axes(StageKind kind, const Domain& domain) const;
  /// A row-major array of a stage's values, wherever its `at` would put them.
  Operand dense_array(const Stage& stage, DType type) const;
  /// For each stage, whether it is stored or one that is needed reads it.
  std::vector<bool> needed_stages() const;
  /// Whether any expression has such a node.
  bool reads(ExprKind kind, int slot) const;
  /// Whether any stage reads a top-k.
  bool reads_top_k() const;
  /// Whether any output has `at`.
  bool scatters() const;
  /// The stage whose values go to this output.
  const Stage& stage_of(size_t output) const;

  bool operator==(const Kernel&) const = default;
};

/// Whether each stage is a fold of the inputs alone, over whole rows, or follows from such folds;
/// and each output is a row-major array of its own.
bool is_plain_reduction(const Kernel& kernel);

/// A target as the user named it, in lower case. Only the compiler knows which ones exist.
struct TargetName {
  std::string text;
  int line = 0;  ///< 0 if it is not from the spec's text.
  int column = 0;
};

struct Spec {
  std::string name;
  std::vector<TargetName> targets;
  std::vector<Kernel> kernels;  ///< In the spec's order.
  std::string warnings;         ///< Whole lines, for standard error.
};

}  // namespace foldsmith
