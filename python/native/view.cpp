#include "python/native/view.h"

#include <algorithm>

#include "python/native/errors.h"
#include "runtime/format.h"
#include "runtime/formula.h"

namespace foldsmith::python {
namespace {

/// Indexed by foldsmith_dtype, up to the types of 4 bits.
constexpr ElementType kTypes[] = {
    {"bool", "bool", kDLBool, 1},
    {"i8", "int8", kDLInt, 1},
    {"i16", "int16", kDLInt, 2},
    {"i32", "int32", kDLInt, 4},
    {"i64", "int64", kDLInt, 8},
    {"u8", "uint8", kDLUInt, 1},
    {"u16", "uint16", kDLUInt, 2},
    {"u32", "uint32", kDLUInt, 4},
    {"u64", "uint64", kDLUInt, 8},
    {"f16", "float16", kDLFloat, 2},
    {"bf16", "bfloat16", kDLBfloat, 2},
    {"f32", "float32", kDLFloat, 4},
    {"f64", "float64", kDLFloat, 8},
    {"f8e4m3fn", "float8_e4m3fn", kDLFloat8_e4m3fn, 1},
    {"f8e5m2", "float8_e5m2", kDLFloat8_e5m2, 1},
    {"f8e4m3fnuz", "float8_e4m3fnuz", kDLFloat8_e4m3fnuz, 1},
    {"f8e5m2fnuz", "float8_e5m2fnuz", kDLFloat8_e5m2fnuz, 1},
    {"f8e8m0", "float8_e8m0fnu", kDLFloat8_e8m0fnu, 1},
};
static_assert(std::size(kTypes) == FOLDSMITH_F4E2M1 &&
              std::size(runtime::kElementBytes) == FOLDSMITH_U4 + 1);

int64_t sum(int64_t a, int64_t b) { return runtime::apply(runtime::FormulaOp::kAdd, a, b, 0); }

int64_t magnitude(int64_t value) { return product(value, value < 0 ? -1 : 1); }

}  // namespace

const ElementType& element_type(foldsmith_dtype dtype) {
  return kTypes[dtype < FOLDSMITH_F4E2M1 ? dtype : FOLDSMITH_U8];
}

const ElementType& element_type(DLDataType type) {
  for (const ElementType& known : kTypes) {
    if (known.code == type.code && known.bytes * 8 == type.bits && type.lanes == 1) return known;
  }
  wrong_type("has a type that no kernel takes: DLPack's code " + std::to_string(type.code) +
             ", with " + std::to_string(type.lanes * type.bits) + " bits");
}

const ElementType& element_type(std::string_view numpy_name) {
  for (const ElementType& known : kTypes) {
    if (known.numpy_name == numpy_name) return known;
  }
  wrong_type("has a type that no kernel takes: " + std::string(numpy_name));
}

int64_t product(int64_t a, int64_t b) {
  return runtime::apply(runtime::FormulaOp::kMultiply, a, b, 0);
}

void View::set_rank(size_t new_rank) {
  if (new_rank > kMaxRank) {
    wrong_value("has " + std::to_string(new_rank) + " axes, more than any kernel takes");
  }
  rank = new_rank;
}

void View::make_row_major() {
  has_byte_strides = is_byte_swapped = false;
  int64_t stride = 1;
  for (size_t axis = rank; axis-- > 0;) {
    strides[axis] = stride;
    stride = product(stride, std::max<int64_t>(extents[axis], 1));
  }
}

void View::make_strides_positive() {
  for (size_t axis = 0; axis < rank; ++axis) strides[axis] = magnitude(strides[axis]);
}

int64_t View::byte_stride(size_t axis) const {
  return has_byte_strides ? strides[axis] : product(strides[axis], type->bytes);
}

bool View::is_empty() const { return std::ranges::count(shape(), 0) > 0; }

int64_t View::count() const {
  int64_t elements = 1;
  for (const int64_t extent : shape()) elements = product(elements, extent);
  return elements;
}

Reach View::reach() const {
  if (is_empty()) return {};
  Reach reach{.bytes = type->bytes};
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t distance = product(extents[axis] - 1, byte_stride(axis));
    if (distance < 0) reach.first = sum(reach.first, distance);
    reach.bytes = sum(reach.bytes, magnitude(distance));
  }
  if (reach.bytes >= int64_t{1} << 62) wrong_value("spans 2^62 bytes or more");
  return reach;
}

bool View::has_elements_apart() const {
  for (size_t axis = 0; axis < rank; ++axis) {
    if (strides[axis] == 0 && extents[axis] > 1) return false;
  }
  return has_nested_strides();
}

bool View::has_nested_strides() const {
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t stride = magnitude(strides[axis]);
    if (extents[axis] <= 1 || stride == 0) continue;
    int64_t reached = 0;
    for (size_t other = 0; other < rank; ++other) {
      const int64_t inner = magnitude(strides[other]);
      if (other != axis && inner <= stride && extents[other] > 1) {
        reached = sum(reached, product(extents[other] - 1, inner));
      }
    }
    if (reached >= stride) return false;
  }
  return true;
}

void refuse_unequal_elements(const View& placed) {
  wrong_value("has elements that differ where the kernel's strides, " + to_text(placed.steps()) +
              ", read the same one");
}

std::string to_text(std::span<const int64_t> numbers) {
  std::string text;
  for (const int64_t number : numbers) text += (text.empty() ? "" : ", ") + std::to_string(number);
  return "(" + text + (numbers.size() == 1 ? ",)" : ")");
}

}  // namespace foldsmith::python
