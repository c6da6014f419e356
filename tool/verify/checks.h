#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tool/device/launch.h"
#include "tool/reference/reference.h"

// Each check describes the fault or the wrong answer, if there is one. A lack of memory is neither,
// so OutOfMemory and std::bad_alloc are thrown.

namespace foldsmith::verify {

/// Runs one problem, with buffers placed by the seed. A kernel that may run in place runs with its
/// outputs apart, and then in each of its ways in place.
std::optional<std::string> check(const Library& library, const Problem& problem,
                                 const Expectation& expectation, uint64_t seed);

/// Runs it at two sets of addresses, the second in place if it may, which must give the same bits.
std::optional<std::string> check_repeatable(const Library& library, const Problem& problem,
                                            uint64_t seed);

/// Tries the laws of the kernel's custom reducers, on the host.
std::optional<std::string> check_laws(Kernel kernel, uint64_t seed);

}  // namespace foldsmith::verify
