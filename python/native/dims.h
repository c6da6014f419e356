#pragma once

#include <foldsmith/foldsmith.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "python/native/view.h"
#include "runtime/format.h"

namespace foldsmith::python {

/// A launch's dims, as its arrays reveal them. What does not fit throws Mismatch. `source` is the
/// name of the argument that a value is from, and must outlive this.
class Dims {
 public:
  /// An array may have any number of *leading* axes in the place of the extent `folded_dim`, unless
  /// that is -1.
  Dims(const foldsmith_signature& signature, int folded_dim);

  void set(size_t dim, int64_t value, const char* source);
  void read_extents(const foldsmith_array& array, const View& view, const char* source);
  /// Needs all extents.
  void read_strides(const foldsmith_array& array, const View& view, const char* source);
  /// The same for an array that can be copied instead. Unless it fits, and suits the other arrays,
  /// this gives false and learns nothing.
  bool try_strides(const foldsmith_array& array, const View& view, const char* source);

  /// Gives each stride that no array has revealed a value, within its bounds, that keeps the
  /// elements of every array apart and close together.
  void choose_strides();

  bool is_known(size_t dim) const { return sources_[dim] != nullptr; }
  std::span<const int64_t> values() const { return {values_.data(), signature_.dim_count}; }

  /// Gives `view` the array's extents and strides. Strides that are still unknown are 0.
  void place(const foldsmith_array& array, View& view) const;

 private:
  using Strides = std::array<int64_t, runtime::kMaxParameters>;

  /// One for each of the array's axes in the spec.
  Strides strides_of(const foldsmith_array& array) const;
  int64_t value_of(foldsmith_size size) const;
  /// Nothing if the value fits, and is now the dim's. Else what a message should add, if anything.
  std::optional<std::string> match(foldsmith_size size, int64_t value, const char* source);
  std::optional<std::string> match_leading(std::span<const int64_t> extents, const char* source);
  std::optional<std::string> match_strides(const foldsmith_array& array, const View& view,
                                           const char* source);
  bool is_folded(foldsmith_size extent) const {
    return extent.dim >= 0 && extent.dim == folded_dim_;
  }
  /// How many of a view's axes stand for that extent.
  size_t axes_for(foldsmith_size extent) const;
  bool keeps_elements_apart(size_t dim) const;
  void choose_stride(size_t dim);

  const foldsmith_signature& signature_;
  int folded_dim_;
  View leading_;                          ///< Only its shape.
  const char* leading_source_ = nullptr;  ///< Null until an array has shown them.
  std::array<int64_t, runtime::kMaxParameters> values_;
  std::array<const char*, runtime::kMaxParameters> sources_;  ///< Null until the value is known.
};

/// Such as "(rows, 4096)".
std::string to_text(const foldsmith_signature& signature, std::span<const foldsmith_size> sizes);

}  // namespace foldsmith::python
