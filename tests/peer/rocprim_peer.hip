// An ordinary HIP library, host code and kernels, that is linked to the simulator in place of
// libamdhip64. So what runs is rocPRIM's own choice of launches.

#include "rocprim_peer.h"

#include <cstdint>
#include <iostream>  // rocPRIM 5.3 uses it without including it.
#include <limits>

#include <rocprim/device/device_reduce.hpp>
#include <rocprim/device/device_segmented_reduce.hpp>
#include <rocprim/device/device_segmented_scan.hpp>
#include <rocprim/iterator/counting_iterator.hpp>
#include <rocprim/iterator/transform_iterator.hpp>
#include <rocprim/rocprim_version.hpp>

namespace foldsmith::peer {
namespace {

struct BFloat16 {
  uint16_t bits;
  __host__ __device__ explicit operator float() const {
    return __builtin_bit_cast(float, uint32_t{bits} << 16);
  }
};

template <typename To>
struct Widen {
  template <typename From>
  __host__ __device__ To operator()(From value) const {
    return static_cast<To>(value);
  }
};

/// Pairs an element with its index in the whole input, as hipCUB's ArgMax does.
template <typename Element>
struct Indexed {
  const Element* input;
  __host__ __device__ IndexAndValue operator()(int index) const {
    return {index, static_cast<float>(input[index])};
  }
};

/// The first among equals. Unlike ours, it makes no promise about NaN.
struct Greater {
  __host__ __device__ IndexAndValue operator()(IndexAndValue a, IndexAndValue b) const {
    return b.value > a.value || (b.value == a.value && b.index < a.index) ? b : a;
  }
};

struct MomentsOfOne {
  template <typename Element>
  __host__ __device__ Moments operator()(Element value) const {
    return {1, static_cast<float>(value), 0};
  }
};

/// Chan's merge. The approximate reciprocal costs the peer one instruction, not a division's ten.
struct Merge {
  __device__ Moments operator()(Moments a, Moments b) const {
    const float count = a.count + b.count;
    const float share = b.count * __builtin_amdgcn_rcpf(count);
    const float delta = b.mean - a.mean;
    return {count, a.mean + delta * share, a.m2 + b.m2 + delta * delta * a.count * share};
  }
};

/// Computing the offsets spares the peer from reading an array of them.
struct RowStart {
  unsigned length;
  __host__ __device__ unsigned operator()(unsigned row) const { return row * length; }
};

template <typename Input, typename State, typename Combine>
int reduce_rows(Input input, void* output, size_t rows, size_t length, State identity,
                Combine combine, void* temporary, size_t* temporary_bytes) {
  State* results = static_cast<State*>(output);
  if (rows == 1) {
    return rocprim::reduce(temporary, *temporary_bytes, input, results, identity, length, combine);
  }
  const auto starts = rocprim::make_transform_iterator(rocprim::make_counting_iterator(0U),
                                                       RowStart{static_cast<unsigned>(length)});
  return rocprim::segmented_reduce(temporary, *temporary_bytes, input, results, rows, starts,
                                   starts + 1, combine, identity);
}

template <typename Element, typename Total, typename... Rest>
int sum(const void* input, void* output, size_t rows, size_t length, Rest... rest) {
  const auto* elements = static_cast<const Element*>(input);
  if constexpr (std::is_same_v<Element, Total>) {
    return reduce_rows(elements, output, rows, length, Total{}, rocprim::plus<Total>(), rest...);
  } else {
    return reduce_rows(rocprim::make_transform_iterator(elements, Widen<Total>()), output, rows,
                       length, Total{}, rocprim::plus<Total>(), rest...);
  }
}

/// Like Greater, it makes no promise about NaN.
struct Larger {
  template <typename T>
  __host__ __device__ T operator()(T a, T b) const {
    if constexpr (std::is_same_v<T, float>) return __builtin_fmaxf(a, b);
    return a < b ? b : a;
  }
};

struct Magnitude {
  template <typename Element>
  __host__ __device__ float operator()(Element value) const {
    return __builtin_fabsf(static_cast<float>(value));
  }
};

struct Square {
  template <typename Element>
  __host__ __device__ float operator()(Element value) const {
    return static_cast<float>(value) * static_cast<float>(value);
  }
};

template <typename Element, typename Map, typename Combine, typename... Rest>
int mapped(const void* input, void* output, size_t rows, size_t length, Rest... rest) {
  using State = decltype(Map()(Element()));
  const State identity = std::is_same_v<Combine, Larger> ? std::numeric_limits<State>::lowest() : 0;
  return reduce_rows(rocprim::make_transform_iterator(static_cast<const Element*>(input), Map()),
                     output, rows, length, identity, Combine(), rest...);
}

template <typename Element, typename... Rest>
int argmax(const void* input, void* output, size_t rows, size_t length, Rest... rest) {
  const auto pairs = rocprim::make_transform_iterator(
      rocprim::make_counting_iterator(0), Indexed<Element>{static_cast<const Element*>(input)});
  const IndexAndValue lowest = {std::numeric_limits<int>::max(),
                                -std::numeric_limits<float>::infinity()};
  return reduce_rows(pairs, output, rows, length, lowest, Greater(), rest...);
}

template <typename Element, typename... Rest>
int var(const void* input, void* output, size_t rows, size_t length, Rest... rest) {
  const auto moments =
      rocprim::make_transform_iterator(static_cast<const Element*>(input), MomentsOfOne());
  return reduce_rows(moments, output, rows, length, Moments{}, Merge(), rest...);
}

/// Writes every element's running sum, which it keeps in f32. A workgroup takes each row.
template <typename Element>
int cumsum(const void* input, void* output, size_t rows, size_t length, void* temporary,
           size_t* temporary_bytes) {
  const auto values =
      rocprim::make_transform_iterator(static_cast<const Element*>(input), Widen<float>());
  auto* sums = static_cast<Element*>(output);
  const auto starts = rocprim::make_transform_iterator(rocprim::make_counting_iterator(0U),
                                                       RowStart{static_cast<unsigned>(length)});
  return rocprim::segmented_inclusive_scan(temporary, *temporary_bytes, values, sums, rows, starts,
                                           starts + 1, rocprim::plus<float>());
}

}  // namespace

#define DEFINE_REDUCTION(name, ...)                                                \
  extern "C" int name(const void* input, void* output, size_t rows, size_t length, \
                      void* temporary, size_t* temporary_bytes) {                  \
    return __VA_ARGS__(input, output, rows, length, temporary, temporary_bytes);   \
  }

DEFINE_REDUCTION(rocprim_sum_f32, sum<float, float>)
DEFINE_REDUCTION(rocprim_sum_f16, sum<_Float16, float>)
DEFINE_REDUCTION(rocprim_sum_bf16, sum<BFloat16, float>)
DEFINE_REDUCTION(rocprim_sum_i8, sum<int8_t, int64_t>)
DEFINE_REDUCTION(rocprim_sum_f16_in_f16, sum<_Float16, _Float16>)
DEFINE_REDUCTION(rocprim_argmax_f32, argmax<float>)
DEFINE_REDUCTION(rocprim_argmax_f16, argmax<_Float16>)
DEFINE_REDUCTION(rocprim_var_f32, var<float>)
DEFINE_REDUCTION(rocprim_var_bf16, var<BFloat16>)

extern "C" int rocprim_segment_sums(const float* input, const int* offsets, float* output,
                                    size_t segments, void* temporary, size_t* temporary_bytes) {
  return rocprim::segmented_reduce(temporary, *temporary_bytes, input, output, segments, offsets,
                                   offsets + 1, rocprim::plus<float>(), 0.0F);
}

// Only the benchmark runs these, and they take long to compile.
#ifdef FOLDSMITH_PEER_FOR_SWEEP
static_assert(ROCPRIM_VERSION_MAJOR == FOLDSMITH_PEER_FOR_SWEEP, "the wrong headers were found");
DEFINE_REDUCTION(rocprim_sum_f64, sum<double, double>)
DEFINE_REDUCTION(rocprim_sum_i32, sum<int32_t, int64_t>)
DEFINE_REDUCTION(rocprim_max_f32, mapped<float, Widen<float>, Larger>)
DEFINE_REDUCTION(rocprim_max_f16, mapped<_Float16, Widen<float>, Larger>)
DEFINE_REDUCTION(rocprim_max_i8, mapped<int8_t, Widen<int>, Larger>)
DEFINE_REDUCTION(rocprim_absmax_f32, mapped<float, Magnitude, Larger>)
DEFINE_REDUCTION(rocprim_absmax_bf16, mapped<BFloat16, Magnitude, Larger>)
DEFINE_REDUCTION(rocprim_norm2_f32, mapped<float, Square, rocprim::plus<float>>)
DEFINE_REDUCTION(rocprim_norm2_f16, mapped<_Float16, Square, rocprim::plus<float>>)
DEFINE_REDUCTION(rocprim_cumsum_f32, cumsum<float>)
DEFINE_REDUCTION(rocprim_cumsum_f16, cumsum<_Float16>)
#endif

}  // namespace foldsmith::peer
