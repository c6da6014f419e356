#pragma once

#include <gtest/gtest.h>

#include <string>

#include "tool/spec/reader.h"
#include "tool/support/error.h"

namespace foldsmith {

/// The kernel that these lines describe. Checks on the way that its definition reads back.
inline Kernel kernel_of(const std::string& lines) {
  Kernel kernel = parse_spec("[kernel.k]\n" + lines, "s.toml").kernels.at(0);
  EXPECT_TRUE(parse_definition(kernel.definition) == kernel) << kernel.definition;
  return kernel;
}

/// All that the reader says about this text, after a newline; empty if it is a valid spec.
inline std::string errors_of(const std::string& text, const std::string& file = "s.toml") {
  try {
    parse_spec(text, file);
  } catch (const SourceError& error) {
    return std::string("\n") + error.what();
  }
  return "";
}

}  // namespace foldsmith
