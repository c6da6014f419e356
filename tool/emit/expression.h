#pragma once

#include <functional>
#include <string>

#include "tool/ir/kernel.h"

namespace foldsmith {

/// The device type that computes with `type`.
std::string_view value_type(DType type);
/// The device type that holds `type` in memory.
std::string_view storage_type(DType type);

/// The type in which a scalar is passed.
std::string_view scalar_type(const Scalar& scalar);

/// Writes expressions as device C++. No name from the spec appears in the result.
class ExpressionWriter {
 public:
  /// Spells a kStage or a kField.
  using ReferenceWriter = std::function<std::string(const Expr& leaf)>;

  explicit ExpressionWriter(ReferenceWriter write_reference)
      : write_reference_(std::move(write_reference)) {}

  /// Other leaves refer to `e` (an Element), `a` and `b` (States), `acc`, `count`, `scalarN` and
  /// `dimN`.
  std::string write(const Expr& expr) { return write(expr, false); }

  /// References are to this kernel's stages from now on. It must outlive their writing.
  void use_stages_of(const Kernel& lowered) { lowered_ = &lowered; }

  /// Whether anything written so far calls AMD's device library.
  bool needs_device_libraries() const { return needs_device_libraries_; }
  void note_device_libraries() { needs_device_libraries_ = true; }

 private:
  std::string write(const Expr& expr, bool within_choice);
  std::string write_leaf(const Expr& expr) const;
  /// The operand of a kExact, as a Whole.
  std::string write_whole(const Expr& expr);

  ReferenceWriter write_reference_;
  const Kernel* lowered_ = nullptr;
  bool needs_device_libraries_ = false;
};

std::string float_literal(double value, DType type);

}  // namespace foldsmith
