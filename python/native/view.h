#pragma once

#include <dlpack/dlpack.h>
#include <foldsmith/foldsmith.h>

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace foldsmith::python {

struct ElementType {
  const char* name;  ///< As in a spec.
  const char* numpy_name;
  uint8_t code;  ///< A DLDataTypeCode.
  uint8_t bytes;
};

/// An array of 4 bits is one of u8, with half the extent along its packed axis.
const ElementType& element_type(foldsmith_dtype dtype);
/// These throw Mismatch if no kernel can take the type.
const ElementType& element_type(DLDataType type);
const ElementType& element_type(std::string_view numpy_name);

/// Far above any spec's, since many axes may stand for its first.
constexpr size_t kMaxRank = 32;

/// The bytes that an array reaches, counted from the element whose indices are all 0.
struct Reach {
  int64_t first = 0;
  int64_t bytes = 0;
};

/// An array in memory that somebody else owns.
struct View {
  char* data = nullptr;
  const ElementType* type = nullptr;
  size_t rank = 0;
  std::array<int64_t, kMaxRank> extents;
  std::array<int64_t, kMaxRank> strides;  ///< In elements, unless `has_byte_strides`.
  /// Only NumPy's arrays have these two.
  bool has_byte_strides = false;
  bool is_byte_swapped = false;

  /// Throws Mismatch past kMaxRank.
  void set_rank(size_t new_rank);
  void make_row_major();
  void make_strides_positive();

  std::span<const int64_t> shape() const { return {extents.data(), rank}; }
  std::span<const int64_t> steps() const { return {strides.data(), rank}; }
  int64_t byte_stride(size_t axis) const;
  bool is_empty() const;
  /// Of elements. Saturates.
  int64_t count() const;
  /// Throws Mismatch if it is too far to address.
  Reach reach() const;
  /// Whether each stride that is not 0 clears all that the smaller ones reach.
  bool has_nested_strides() const;
  /// That, and no axis repeats an element.
  bool has_elements_apart() const;
};

/// Throws the Mismatch for values that a copy with the strides of `placed` cannot hold.
[[noreturn]] void refuse_unequal_elements(const View& placed);

/// Such as "(3, 4)".
std::string to_text(std::span<const int64_t> numbers);

/// Saturates.
int64_t product(int64_t a, int64_t b);

}  // namespace foldsmith::python
