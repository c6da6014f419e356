#pragma once

#include <cstddef>

// What a spec may hold. docs/spec.md lists these; a release may raise them, but never lower them.

namespace foldsmith::spec {

inline constexpr int kFormat = 3;

inline constexpr size_t kMaxSpecBytes = size_t{1} << 20;
inline constexpr size_t kMaxNesting = 16;  ///< Of tables and lists.
inline constexpr size_t kMaxNameLength = 64;
inline constexpr size_t kMaxKernels = 4096;  ///< After lists are expanded.
inline constexpr size_t kMaxTargets = 256;
inline constexpr size_t kMaxInputs = 16;
inline constexpr size_t kMaxOutputs = 32;
inline constexpr size_t kMaxScalars = 16;
inline constexpr size_t kMaxDims = 32;
/// Ways to give one or more dims a common value each; every one of them is compiled.
inline constexpr size_t kMaxCommonCases = 8;
inline constexpr size_t kMaxFields = 32;
inline constexpr int kMaxRanks = 4096;           ///< A top-k's k.
inline constexpr int kMaxRankedCount = 1 << 30;  ///< The elements in a row of a top-k.
inline constexpr size_t kMaxStateBytes = 256;    ///< Over all of a kernel's outputs.
inline constexpr size_t kMaxExpressionDepth = 64;
inline constexpr size_t kMaxKernelTerms = 4096;  ///< Names, numbers, operators and calls.
inline constexpr size_t kMaxSpecTerms = 500'000;
inline constexpr size_t kMaxErrors = 200;

}  // namespace foldsmith::spec
