#pragma once

#include <cstdint>

#include "tool/reference/expected.h"

namespace foldsmith::verify {

/// What a case demands of an output: the last of these that holds for any of its elements.
enum class Demand : uint8_t {
  kNothing,  ///< The output is empty.
  kBlank,    ///< 0, NaN or an infinity, which many wrong kernels give as well.
  kLittle,   ///< Rounding leaves it open by more than a quarter, so a wrong answer may well pass.
  kNumber,   ///< A number, or nearly.
};

Demand demand_on(DType type, const Expected& output);

}  // namespace foldsmith::verify
