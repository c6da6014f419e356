#pragma once

#include <deque>
#include <map>

#include "tool/spec/gradient/backward.h"
#include "tool/spec/gradient/fingerprint.h"

// All values of a kernel and of its gradient, in one graph. Equal expressions are one vertex, and
// the outputs that they were written in are only labels.

namespace foldsmith::spec::gradient {

using Id = int;

/// A bit for each axis of the kernel's shape, and one for the segments.
using Axes = uint32_t;
inline constexpr Axes kSegmentAxis = Axes{1} << kMaxRank;

constexpr Axes axis_bit(int axis) { return Axes{1} << axis; }
constexpr bool lies_within(Axes axes, Axes outer) { return (axes & ~outer) == 0; }
Axes axes_in(const std::vector<int>& listed);
/// Without the segments.
std::vector<int> listed(Axes axes);

struct Vertex {
  enum class Kind : uint8_t {
    kLeaf,       ///< A number or a name that means the same in every output.
    kInput,      ///< The current element of input `slot`.
    kElement,    ///< Of input `slot`, with an operand for each of its axes.
    kCoord,      ///< On axis `slot`.
    kInSegment,  ///< `index` or `count`.
    kCast,
    kOperation,
    kOp,     ///< The `acc` of Graph::form(), with an operand for each of its operand_syntaxes().
    kField,  ///< Of the custom state that is its operand.
    kRank,   ///< Of the top-k that is its first operand, at its second.
  };

  Kind kind = Kind::kLeaf;
  Syntax head;  ///< Without operands. For an op, a name that tells it from all others.
  std::vector<Id> operands;
  DType type = DType::kI64;
  int slot = 0;
  bool is_wide = false;  ///< It computes on floats, in f64.
  Axes axes = 0;         ///< Those that it varies along.

  bool is_active = false;     ///< It changes smoothly with an input whose gradient is wanted,
  bool is_past_op = false;    ///< and does so through an op.
  bool has_floats = false;    ///< It or an operand is a float, so `is_wide` matters.
  bool has_own_type = false;  ///< Written alone, it would take its float type from a name or cast.
  Fingerprint fingerprint;
  std::string label;

  bool is(ExprKind wanted) const {
    return kind == Kind::kOperation && head.operation->kind == wanted;
  }
};

/// The expressions that an op takes, but for its `finish`. `map` is first, and `where` last.
std::vector<Syntax*> operand_syntaxes(OutputDraft& output);

/// A formula from the tables of tool/ir. For an operation, the one for this operand; if the table
/// has none, an invalid one.
const Syntax& formula_of(std::string_view text);
const Syntax& derivative_of(const Operation& operation, size_t operand);

class Graph {
 public:
  /// Gives the vertex for a name, or for a name with subscripts.
  using Resolver = std::function<Id(const Syntax&)>;

  /// `kernel` has the inputs of the backward kernel with their types, and must outlive this.
  Graph(const KernelDraft& kernel, std::span<const int> wanted_inputs);

  /// A reference stays valid as the graph grows. An operand comes before the vertices that read it.
  const Vertex& operator[](Id id) const { return vertices_[id]; }
  Id size() const { return static_cast<Id>(vertices_.size()); }
  const KernelDraft& kernel() const { return kernel_; }

  /// The segments count as an axis that is kept.
  Axes all_axes() const { return all_axes_; }
  Axes row_axes() const { return axes_in(kernel_.space.axes); }
  Axes along_of(const Domain& domain) const;
  Axes reduced_by(const Domain& domain) const;

  /// Whether the gradient is worked out in f64.
  bool is_wide() const { return is_wide_; }
  DType float_type() const { return is_wide_ ? DType::kF64 : DType::kF32; }
  /// All that is added from here on is part of the gradient.
  void end_forward(bool has_wide_gradients);

  Id read(const Syntax& syntax, const Resolver& resolve, bool is_wide);
  Id leaf(const std::string& name, DType type, Axes axes = 0);
  Id real(double value);
  Id whole(int64_t value);
  static Id input(int slot) { return slot; }
  Id element(int slot, std::vector<Id> subscripts, Offset at);
  Id coordinate(int axis);
  Id segment();
  /// What `index` and `count` are in an op over these axes that has no mask.
  Id index(Axes axes);
  Id extent(Axes axes);
  Id apply(ExprKind kind, std::vector<Id> operands);
  Id cast(Id value, DType type);
  Id as_float(Id value);
  Id as_condition(Id value);
  /// The same vertex, of other operands.
  Id with_operands(Id id, std::vector<Id> operands);
  Id part_of(Vertex::Kind kind, std::string name, std::vector<Id> operands, DType type);

  /// The form's operand_syntaxes() only say which of them there are.
  Id op(OutputDraft form, std::vector<Id> operands, DType type);
  /// Another op over the elements of `like`.
  Id op_beside(const OutputDraft& like, std::optional<Id> where, Op op, Id map);
  Id fold(Op op, Id map, Axes along, Axes reduced);
  const OutputDraft& form(Id op) const { return forms_[vertices_[op].slot]; }
  std::optional<Id> where_of(Id op) const;

  /// A vertex keeps its first label. One that is only a name takes none.
  Id labelled(Id id, std::string label);
  std::optional<double> constant(Id id) const;
  /// A product or quotient that the forward kernel computes anyway.
  std::optional<Id> known_product(Fingerprint fingerprint, Axes axes) const;
  /// Notes that this value adds up to 1 over the elements of the op.
  void note_unit_sum(Id op, Id value);

 private:
  Id add(Vertex vertex);
  Id operation(Syntax head, std::vector<Id> operands, bool is_wide);
  std::optional<Id> folded(ExprKind kind, std::span<const Id> operands);
  Id extent_of_axis(int axis);
  bool depends_on_operand(const Vertex& vertex, size_t operand) const;
  Fingerprint fingerprint_of(const Vertex& vertex) const;
  /// The factor of a product that is the same all along these axes.
  Fingerprint steady_part(Id id, Axes axes) const;

  using Key = std::tuple<Vertex::Kind, std::string, std::vector<Id>, DType, bool>;

  const KernelDraft& kernel_;
  Axes all_axes_;
  bool is_forward_ = true;
  bool is_wide_ = false;
  std::deque<Vertex> vertices_;
  std::deque<OutputDraft> forms_;
  std::map<Key, Id> ids_;
  std::map<std::pair<Fingerprint, Axes>, Id> products_;
  std::map<std::pair<Fingerprint, Axes>, Fingerprint> known_sums_;
};

}  // namespace foldsmith::spec::gradient
