#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "tool/ir/table.h"

namespace foldsmith {

/// An element type. Fat binaries store these numbers: add to the end, never renumber.
enum class DType : uint8_t {
  kBool,
  kI8,
  kI16,
  kI32,
  kI64,
  kU8,
  kU16,
  kU32,
  kU64,
  kF16,
  kBF16,
  kF32,
  kF64,
  kF8E4M3FN,
  kF8E5M2,
  kF8E4M3FNUZ,
  kF8E5M2FNUZ,
  kF8E8M0,
  kF4E2M1,
  kI4,
  kU4,
};

enum class TypeClass : uint8_t { kBool, kSigned, kUnsigned, kFloat };

struct DTypeInfo {
  DType type;
  std::string_view name;  ///< In specs, and in device code.
  int bytes;  ///< 1 for the types of 4 bits, which only device memory holds two to a byte.
  TypeClass type_class;
  std::string_view c_type;  ///< What generated pointers point to; void where C has no one type.
  /// C's names have C's sizes on 64-bit Linux, as in PyTorch.
  std::array<std::string_view, 4> aliases;
};

inline constexpr auto kDTypes = std::to_array<DTypeInfo>({
    {DType::kBool, "bool", 1, TypeClass::kBool, "void", {"boolean"}},
    {DType::kI8, "i8", 1, TypeClass::kSigned, "int8_t", {"int8"}},
    {DType::kI16, "i16", 2, TypeClass::kSigned, "int16_t", {"int16", "short"}},
    {DType::kI32, "i32", 4, TypeClass::kSigned, "int32_t", {"int32", "int"}},
    {DType::kI64, "i64", 8, TypeClass::kSigned, "int64_t", {"int64", "long"}},
    {DType::kU8, "u8", 1, TypeClass::kUnsigned, "uint8_t", {"uint8"}},
    {DType::kU16, "u16", 2, TypeClass::kUnsigned, "uint16_t", {"uint16"}},
    {DType::kU32, "u32", 4, TypeClass::kUnsigned, "uint32_t", {"uint32"}},
    {DType::kU64, "u64", 8, TypeClass::kUnsigned, "uint64_t", {"uint64"}},
    {DType::kF16, "f16", 2, TypeClass::kFloat, "void", {"float16", "fp16", "half"}},
    {DType::kBF16, "bf16", 2, TypeClass::kFloat, "void", {"bfloat16"}},
    {DType::kF32, "f32", 4, TypeClass::kFloat, "float", {"float32", "fp32", "float", "single"}},
    {DType::kF64, "f64", 8, TypeClass::kFloat, "double", {"float64", "fp64", "double"}},
    {DType::kF8E4M3FN, "f8e4m3fn", 1, TypeClass::kFloat, "void", {"float8_e4m3fn"}},
    {DType::kF8E5M2, "f8e5m2", 1, TypeClass::kFloat, "void", {"float8_e5m2"}},
    {DType::kF8E4M3FNUZ, "f8e4m3fnuz", 1, TypeClass::kFloat, "void", {"float8_e4m3fnuz"}},
    {DType::kF8E5M2FNUZ, "f8e5m2fnuz", 1, TypeClass::kFloat, "void", {"float8_e5m2fnuz"}},
    {DType::kF8E8M0, "f8e8m0", 1, TypeClass::kFloat, "void", {"float8_e8m0fnu"}},
    {DType::kF4E2M1, "f4e2m1", 1, TypeClass::kFloat, "void", {"float4_e2m1fn"}},
    {DType::kI4, "i4", 1, TypeClass::kSigned, "void", {"int4"}},
    {DType::kU4, "u4", 1, TypeClass::kUnsigned, "void", {"uint4"}},
});
static_assert(is_indexed_by(kDTypes, &DTypeInfo::type));

constexpr const DTypeInfo& info_of(DType type) { return kDTypes[static_cast<size_t>(type)]; }
constexpr std::string_view name_of(DType type) { return info_of(type).name; }
constexpr int size_of(DType type) { return info_of(type).bytes; }
constexpr bool is_signed(DType type) { return info_of(type).type_class == TypeClass::kSigned; }
constexpr bool is_unsigned(DType type) { return info_of(type).type_class == TypeClass::kUnsigned; }
constexpr bool is_integer(DType type) { return is_signed(type) || is_unsigned(type); }
constexpr bool is_float(DType type) { return info_of(type).type_class == TypeClass::kFloat; }
constexpr bool is_4_bit(DType type) {
  return type == DType::kF4E2M1 || type == DType::kI4 || type == DType::kU4;
}
constexpr int bits_of(DType type) { return is_4_bit(type) ? 4 : 8 * size_of(type); }
/// A float of at most 8 bits. A conversion to one saturates.
constexpr bool is_minifloat(DType type) { return is_float(type) && size_of(type) == 1; }
/// The four kinds with a sign and a mantissa.
constexpr bool is_fp8(DType type) {
  return is_minifloat(type) && type != DType::kF8E8M0 && type != DType::kF4E2M1;
}

/// The type of a byte that holds an integer type of 4 bits; any other type itself.
constexpr DType whole_byte_twin(DType type) {
  return type == DType::kI4 ? DType::kI8 : type == DType::kU4 ? DType::kU8 : type;
}

/// The unsigned type of a signed one's width; any other type itself.
constexpr DType unsigned_twin(DType type) {
  for (const DTypeInfo& other : kDTypes) {
    if (is_signed(type) && is_unsigned(other.type) && bits_of(other.type) == bits_of(type)) {
      return other.type;
    }
  }
  return type;
}

}  // namespace foldsmith
