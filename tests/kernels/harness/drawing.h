#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "tool/arrays/problem.h"
#include "tool/fatbin/fatbin.h"
#include "tool/support/random.h"
#include "tool/tiling/knobs.h"

// What the property tests share.

namespace foldsmith::verify {

/// Their product is about 2^exponent. Many lie next to a power of two, and a few are 0.
std::vector<int64_t> draw_extents(Random& random, size_t rank, double exponent);

/// Any op but a top-k.
Op draw_fold_op(Random& random);

/// Any operator, function or cast, with an @ for each operand.
std::string draw_form(Random& random);

/// Replaces each @ of a form by what `draw` gives.
std::string fill_form(std::string form, const std::function<std::string()>& draw);

/// Draws until the spec reader accepts one.
std::string draw_valid_spec(const std::function<std::string()>& draw);

Knobs draw_knobs(Random& random);

/// Named strides are dense, padded, negative or 0.
Sizes draw_sizes(const Kernel& kernel, Random& random, double most_exponent);

bool uses_scratch(const FatBinary& fatbin);

}  // namespace foldsmith::verify
