#pragma once

#include "functions.h"
#include "quotients.h"
#include "rare.h"

// Stages that a lane computes for all kCount elements of a piece at once. That lets two elements
// share a packed instruction, and all of them one test for rare values. No element's result depends
// on the others. Each function sets `member` of the elements, and takes its operands as functions
// of one element.

namespace fs {

/// replace(values) turns the arguments of all elements into their results.
template <int kCount, class Element, class Argument, class Replace>
FS_DEVICE void replace_each(Element* all, f32 Element::* member, Argument argument,
                            Replace replace) {
  f32 values[kCount];
#pragma unroll
  for (int i = 0; i < kCount; ++i) values[i] = argument(all[i]);
  replace(values);
#pragma unroll
  for (int i = 0; i < kCount; ++i) all[i].*member = values[i];
}

/// With kCoarse, quotients below 2^-24 need only be tiny and have the right sign.
template <int kCount, bool kCoarse, class Element, class Operands>
FS_DEVICE void divide_each(Element* all, f32 Element::* member, Operands operands) {
  constexpr i32 kLeastExponent = -72;
  f32 quotients[kCount];
  f32 least = highest<f32>();
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    const Division division = operands(all[i]);
    quotients[i] = division.quick();
    if constexpr (!kCoarse) least = min_number(least, abs(division.dividend));
  }
  const bool overflows = may_have_nan<kCount>(quotients);
  bool fails = kCount == 1;
  if (kCount > 1 && is_rare(overflows | (least < power_of_two<f32>(kLeastExponent)))) {
    // Zeros do no harm, and their exponent counts as 0.
    i32 exponent = 0;
#pragma unroll
    for (int i = 0; i < (kCoarse ? 0 : kCount); ++i) {
      exponent = min(exponent, exponent_of(operands(all[i]).dividend));
    }
    fails = kCoarse || is_rare(overflows | (exponent < kLeastExponent));
  }
  if (fails) {
    Division divisions[kCount];
#pragma unroll
    for (int i = 0; i < kCount; ++i) divisions[i] = operands(all[i]);
    replace_in_turn(divisions,
                    [](Division own) FS_INLINE { return Division{own.exact(), own.divisor, 0}; });
#pragma unroll
    for (int i = 0; i < kCount; ++i) quotients[i] = divisions[i].dividend;
  }
#pragma unroll
  for (int i = 0; i < kCount; ++i) all[i].*member = quotients[i];
}

/// Whether `position` may be the index of an element in a piece of kDepth steps, given one of them.
template <int kDepth, class Element>
FS_DEVICE bool may_be_in_piece(i64 position, const Element& e) {
  return static_cast<u32>(position) - static_cast<u32>(e.start) < kDepth;
}

/// A choice whose condition seldom changes along a row. It gives usual(), unless may_differ().
template <int kCount, class Element, class T, class Usual, class MayDiffer, class Chosen>
FS_DEVICE void choose_each(Element* all, T Element::* member, Usual usual, MayDiffer may_differ,
                           Chosen chosen) {
  bool is_open = false;
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    all[i].*member = usual(all[i]);
    is_open |= may_differ(all[i]);
  }
  if (kCount < 4 || is_rare(is_open)) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) all[i].*member = chosen(all[i]);
  }
}

}  // namespace fs
