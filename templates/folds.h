#pragma once

#include "arithmetic.h"

// Sums over the values that one lane holds in its registers.

namespace fs {

/// A count below 2^48, rounded once. A conversion of any i64 takes twice the instructions.
template <class T>
FS_DEVICE T count_as(i64 count) {
  if constexpr (kSame<T, f32>) {
    const auto high = static_cast<f32>(static_cast<u32>(count >> 24));
    return fma(high, 0x1p24F, static_cast<f32>(static_cast<u32>(count) & 0xffffff));
  } else {
    return static_cast<T>(count);
  }
}

/// Folds the upper half onto the lower until one value is left. The depth bounds the rounding
/// error, and with kPacks, neighbours make independent, packed additions.
template <int kCount, bool kPacks = true, class T>
FS_DEVICE T sum_of(T* values) {
  if constexpr (kCount == 1) {
    return values[0];
  } else {
    constexpr bool kPacked = kPacks && kSame<T, f32> && kCount % 2 == 0 && kCount > 2;
    constexpr int kKept = kPacked ? (kCount + 2) / 4 * 2 : (kCount + 1) / 2;
#pragma unroll
    for (int i = 0; i < kCount - kKept; i += kPacked ? 2 : 1) {
      if constexpr (kPacked) {
        add_pair(values[i], values[i + 1], values[kKept + i], values[kKept + i + 1]);
      } else {
        values[i] = add(values[i], values[kKept + i]);
      }
    }
    return sum_of<kKept, kPacks>(values);
  }
}

/// Whether there may be a NaN among these. One sum of products tells, which takes four values an
/// instruction where those are packed.
template <int kCount, class From>
FS_DEVICE bool may_have_nan(const From* values) {
  if constexpr (kSame<From, f32> && kCount % 4 == 0) {
    f32 sums[] = {-0.0F, -0.0F};
#pragma unroll
    for (int i = 0; i < kCount; i += 4) add_products(sums[0], sums[1], values + i, values + i + 2);
    return either_is_nan(sums[0], sums[1]);
  } else {
    From terms[kCount];
#pragma unroll
    for (int i = 0; i < kCount; ++i) terms[i] = values[i];
    return isnan(sum_of<kCount>(terms));
  }
}

/// Where neighbours in registers belong to other columns, packing two of a batch takes moves.
template <class Batch>
constexpr bool kPacksWell = !requires { requires Batch::kHasNeighbours; };

/// The sum of a batch's valid values, in their own type.
template <class Batch, class Value>
FS_DEVICE auto sum_batch(const Batch& batch, Value value) {
  decltype(value(0)) values[Batch::kSize];
#pragma unroll
  for (int i = 0; i < Batch::kSize; ++i) {
    const auto x = value(i);
    values[i] = batch.valid(i) ? x : 0;
  }
  return sum_of<Batch::kSize, kPacksWell<Batch>>(values);
}

/// The same values, each computed once. LLVM does not merge the copies of a map that branches, and
/// with too many of them it stops inlining and unrolling, which puts the batch in scratch memory.
template <int kSize, class Value>
FS_DEVICE auto remembered(Value value) {
  decltype(value(0)) values[kSize];
#pragma unroll
  for (int i = 0; i < kSize; ++i) values[i] = value(i);
  return [values](int i) FS_INLINE { return values[i]; };
}

/// The sum of value(i) squared, in kChains chains of fused additions.
template <class Batch, int kChains, class Value>
FS_DEVICE auto sum_of_squares(Value value) {
  constexpr int kSize = Batch::kSize;
  using T = decltype(value(0));
  constexpr int kUsed = kPacksWell<Batch> ? (kSize < 2 * kChains ? 1 : kChains) : (kSize + 7) / 8;
  constexpr int kPaired = kPacksWell<Batch> && kSame<T, f32> && kUsed % 2 == 0 ? kSize / 2 * 2 : 0;
  T sums[kUsed] = {};
  if constexpr (kPaired > 0) {
#pragma unroll
    for (int i = 0; i < kPaired; i += 2) {
      const f32 roots[] = {value(i), value(i + 1)};
      add_products(sums[i % kUsed], sums[i % kUsed + 1], roots, roots);
    }
  }
#pragma unroll
  for (int i = kPaired; i < kSize; ++i) {
    const T x = value(i);
    sums[i % kUsed] = i < kUsed ? x * x : fma(x, x, sums[i % kUsed]);
  }
  return sum_of<kUsed, kPacksWell<Batch>>(sums);
}

}  // namespace fs
