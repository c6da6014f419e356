#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "tool/verify/values.h"

namespace foldsmith::verify {

/// How to draw the rows of one input.
struct RowRequest {
  DType type = DType::kF32;
  Data data;
  Role role;               ///< Without what the pattern overrides.
  bool is_whole = true;    ///< The input has all of the kernel's axes.
  bool voids_nan = false;  ///< For kVoids: whether the kernel looks for NaN.
  int64_t elements = 0;    ///< Of the input.
  int64_t rows = 0;
  double size = 1;                 ///< What every other row of floats is multiplied by.
  std::vector<Number> thresholds;  ///< They are strewn over the pattern.
  std::vector<double> literals;    ///< So are values of about their sizes.
};

/// Draws one row after another.
class RowDrawer {
 public:
  RowDrawer(RowRequest request, uint64_t seed);

  /// `places` is the same for all inputs, so that their rare values meet.
  void draw(std::byte* row, int64_t count, Random& places);

 private:
  /// An element as it is stored, in the low bytes.
  using Code = uint64_t;

  Code encode(Number value) const;
  void put_code(int64_t place, Code code);
  void put(int64_t place, Number value) { put_code(place, encode(value)); }
  bool is_first() const { return rows_ == 0; }
  /// Counts rows and draws together, so that a shape of one row meets each kind of row in turn.
  int64_t turn() const { return request_.data.draw * request_.rows + rows_; }
  int64_t rare_place(Random& random) const;

  void draw_pattern(Random& places);
  void draw_common(Random& places);
  void draw_positions();
  void draw_mask();
  void draw_voids();
  void draw_scaled();
  void draw_spread();
  void draw_balanced();
  void draw_offset();
  void resize_values();
  void strew_thresholds();

  RowRequest request_;
  DType type_;
  Pattern pattern_;
  int element_bytes_;
  Random random_;
  std::vector<Code> palette_;
  int64_t rows_ = 0;  ///< Drawn so far.
  std::byte* row_ = nullptr;
  int64_t count_ = 0;
};

}  // namespace foldsmith::verify
