#pragma once

#include "subscripts.h"

// What the kernels need of their generated Program, which says what to compute. A Place has an
// offset for each input, each output, each coordinate that an expression reads, and the index.

namespace fs {

/// The type at that place in the list.
template <int kPlace, class First, class... Rest>
struct Nth : Nth<kPlace - 1, Rest...> {};
template <class First, class... Rest>
struct Nth<0, First, Rest...> {
  using Type = First;
};

/// An fp8 element with its value, because a vector's bytes decode faster together.
template <class T>
struct Decoded : T {
  f32 value;
};

template <class T>
FS_DEVICE f32 widen(Decoded<T> element) {
  return element.value;
}

/// Element i of a Vector.
template <class Vector>
FS_DEVICE auto pick(const Vector& vector, int i) {
  if constexpr (requires { vector[i].kIsFnuz; }) {
    return Decoded<decltype(vector[i])>{vector[i], widened(vector, i)};
  } else {
    return vector[i];
  }
}

template <class T>
using AsStored = T;
/// The type that pick() gives. nvcc's pass for the host cannot deduce it from a device function.
template <class T>
struct PickedType {
  using Type = T;
};
template <Fp8 kFormat>
struct PickedType<fp8<kFormat>> {
  using Type = Decoded<fp8<kFormat>>;
};
template <class T>
using Picked = typename PickedType<T>::Type;

/// A kernel's stages, sorted into passes over a row. Pass i below kLevels runs the folds of
/// Level<i>, and the last pass stores the per-element outputs. Levels between them fold windows.
template <class P>
concept StagedProgram = requires(const P& program, typename P::Row row, typename P::Place at) {
  P::kLevels;
  P::kLastPass;
  P::kWindow;      // The elements of a window; see steps/store.h.
  P::kFoldLevels;  // A bit for each level that has folds,
  P::kScanLevels;  // and for each that has a Scan<i>; see steps/scan.h.
  P::kScansRead;   // For each pass, the levels whose scans it reads.
  P::kReverses;    // Its scans start from the end of a row.
  P::kStoresElements;
  P::kAliasesResults;   // A per-row output may be given the pointer of an input.
  P::kOneTrip;          // It has one level, and only the lane that stores them needs its results.
  P::kCrowdsRegisters;  // Its elements read their index, or its states are wide.
  typename P::Element;  // A Row, and one element's inputs and values.
  typename P::Held;     // The values of an element that a later pass reads again.
  row = program.load_row(at);
  program.template settle<0>(row);  // Computes the per-row values that a pass is first to have.
  program.store_row(row, at);
};

/// Calls body<i>(level) for each level from kLevel up to kEnd, until that returns false.
template <int kLevel, int kEnd, class P, class Body>
FS_DEVICE bool for_levels(const P& program, Body body) {
  if constexpr (kLevel < kEnd) {
    return body.template operator()<kLevel>(typename P::template Level<kLevel>{program}) &&
           for_levels<kLevel + 1, kEnd>(program, body);
  } else {
    return true;
  }
}

template <class Level, int kCount>
FS_DEVICE void set_to_identity(const Level& level, typename Level::State (&states)[kCount]) {
#pragma unroll
  for (auto& state : states) state = level.identity();
}

}  // namespace fs
