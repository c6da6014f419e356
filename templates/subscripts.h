#pragma once

#include "stores.h"

// Elements that subscripts pick. One that lies outside its array is neither read nor written.

namespace fs {

/// Where subscripts lead. An element's offset along the axes that it walks comes on top.
struct Address {
  u64 offset = 0;
  bool is_inside = true;
  bool is_absent = false;  ///< The array was left out, so all its elements have `default_bits`.
  u64 default_bits = 0;

  FS_DEVICE Address moved(i64 subscript, i64 extent, i64 stride) const {
    // So one that fits is not negative, which saves a product of high halves.
    __builtin_assume(extent >= 0);
    const bool fits = static_cast<u64>(subscript) < static_cast<u64>(extent);
    return {offset + static_cast<u64>(subscript) * static_cast<u64>(stride), is_inside && fits,
            is_absent, default_bits};
  }

  template <class T>
  FS_DEVICE T* from(T* first) const {
    return first + static_cast<i64>(offset);
  }
};

/// What lies outside an array: NaN, false, or an integer with all bits set.
template <class T>
FS_DEVICE T missing() {
  if constexpr (kSame<T, bool8>) {
    return T{};
  } else if constexpr (kIsFloat<decltype(widen(T{}))>) {
    return convert<T>(quiet_nan<f32>());
  } else {
    return convert<T>(i64{-1});
  }
}

/// What lies at an address that is not in memory.
template <class T>
FS_DEVICE T unread(Address address) {
  if (!address.is_absent || !address.is_inside) return missing<T>();
  T value;
  __builtin_memcpy(&value, &address.default_bits, sizeof(T));
  return value;
}

template <class T>
FS_DEVICE T fetch(const T* first, Address address) {
  return address.is_inside && !address.is_absent ? *address.from(first) : unread<T>(address);
}

template <class T>
FS_DEVICE void deposit(T* first, Address address, T value) {
  if (address.is_inside) *address.from(first) = value;
}

/// Whether the compiler can tell that a piece's addresses all agree in this member.
template <int kCount, class Member>
FS_DEVICE bool agree_in(Member Address::* member, const Address (&addresses)[kCount]) {
  bool same = true;
#pragma unroll
  for (int i = 1; i < kCount; ++i) same &= addresses[i].*member == addresses[0].*member;
  return kCount == 1 || (FS_IS_CONSTANT(same) && same);
}

/// They are all the same when they come from values that do not move along the piece.
template <int kCount>
FS_DEVICE bool are_one(const Address (&addresses)[kCount]) {
  return agree_in(&Address::offset, addresses) && agree_in(&Address::is_inside, addresses);
}

/// Whether the compiler knows how far apart they are, and so can merge the loads of neighbours.
template <int kCount>
FS_DEVICE bool have_known_gaps(const Address (&addresses)[kCount]) {
  bool known = true;
#pragma unroll
  for (int i = 1; i < kCount; ++i)
    known &= FS_IS_CONSTANT(addresses[i].offset - addresses[0].offset);
  return known;
}

/// Vector::load(), with each element moved to address_of(its column, its step).
template <class T, int kColumns, int kDepth, bool kContiguous, bool kNontemporal, class AddressOf>
FS_DEVICE void gather(Vector<T, kColumns, kDepth, kContiguous, kNontemporal>& vector,
                      const T* first, i64 column_stride, i64 depth_stride, AddressOf address_of) {
  constexpr int kCount = kColumns * kDepth;
  Address addresses[kCount];
#pragma unroll
  for (int i = 0; i < kCount; ++i) addresses[i] = address_of(i % kColumns, i / kColumns);
  const bool is_one = are_one(addresses);
  if (is_one && addresses[0].is_inside && !addresses[0].is_absent) {
    return vector.load(addresses[0].from(first), column_stride, depth_stride);
  }
  T elements[kCount];
  const bool is_one_test = agree_in(&Address::is_inside, addresses);
  bool are_inside =
      !is_one && !addresses[0].is_absent && (is_one_test || have_known_gaps(addresses));
#pragma unroll
  for (const Address& address : addresses) are_inside &= address.is_inside;
  if (are_inside) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const auto gap = static_cast<i64>(addresses[i].offset - addresses[0].offset);
      elements[i] = addresses[0].from(
          first)[gap + i % kColumns * column_stride + i / kColumns * depth_stride];
    }
    return vector.assign(elements);
  }
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    const T* own = first + i % kColumns * column_stride + i / kColumns * depth_stride;
    elements[i] = is_one_test ? unread<T>(addresses[0]) : fetch(own, addresses[i]);
  }
  vector.assign(elements);
}

/// OutputVector::store(), with each element moved to its address.
template <class T, class From, class G, int kTrack, int kCount>
FS_DEVICE void scatter(const OutputVector<T, From, G, kTrack>& vector, T* first, i64 column_stride,
                       i64 depth_stride, const Address (&addresses)[kCount]) {
  if (are_one(addresses)) {
    if (addresses[0].is_inside) vector.store(addresses[0].from(first), column_stride, depth_stride);
    return;
  }
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    deposit(first + i % G::kColumns * column_stride + i / G::kColumns * depth_stride, addresses[i],
            convert<T>(vector.values[i]));
  }
}

}  // namespace fs
