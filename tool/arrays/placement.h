#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

// Where an array's elements lie, on the host and on a device. Sizes that overflow are INT64_MAX.

namespace foldsmith {

using Bytes = std::vector<std::byte>;

/// Dense strides, with these axes from minor to major.
std::vector<int64_t> dense_strides(std::span<const int64_t> extents, std::span<const int> layout);
std::vector<int64_t> row_major_strides(std::span<const int64_t> extents);

int64_t element_count(std::span<const int64_t> extents);

/// How many elements lie from an array's lowest address to its highest, if it has any.
int64_t span_of(std::span<const int64_t> extents, std::span<const int64_t> strides);

/// Copies each element of an array between two layouts.
void copy_elements(std::span<const int64_t> extents, int element_bytes, const std::byte* from,
                   std::span<const int64_t> from_strides, std::byte* to,
                   std::span<const int64_t> to_strides);

/// One array, in its own shape. Strides are in elements.
struct Placement {
  int element_bytes = 1;
  std::vector<int64_t> extents;
  std::vector<int64_t> strides;  ///< In device memory.
  /// The host keeps it dense and in row order: the kernel's kept axes first, then its reduced ones.
  std::vector<int64_t> row_strides;
  int64_t elements = 1;
  int64_t row_length = 1;  ///< How many of its elements belong to one row of the kernel.
  /// Along this axis two elements share a byte of device memory; -1 if none do.
  int packed_axis = -1;

  /// How many elements lie from its lowest address to its highest.
  int64_t span() const { return elements == 0 ? 0 : span_of(extents, strides); }
  /// The bytes of an array with a `packed_axis`, as an array.
  Placement pairs() const;
  /// False if the strides nest, so that each element has an address of its own.
  bool may_overlap() const;
  /// The logical indices of the element at a place in row order.
  std::vector<int64_t> indices_of(int64_t place) const;
};

/// An array as it lies in device memory. Wide gaps between its elements take no host memory.
struct Image {
  /// With no pieces.
  explicit Image(const Placement& placement);

  /// Makes the missing pieces that hold an element, with `filler` in all their bytes.
  void add_pieces(const Placement& placement, std::byte filler);
  /// Both take and give the elements in row order.
  void write(const Placement& placement, const Bytes& values);
  Bytes read(const Placement& placement) const;

  size_t bytes = 0;
  size_t origin = 0;               ///< The offset of the element whose indices are all 0.
  std::map<size_t, Bytes> pieces;  ///< By offset.
};

}  // namespace foldsmith
