#pragma once

#include "runtime/manifest.h"

// From dims to variants and their launches. The loader and the tool both decide with this code.

namespace foldsmith::runtime {

/// Gives each of a Dispatch's nodes its value. `dims` have passed check_dims().
void evaluate(const Dispatch& dispatch, const int64_t* dims, int compute_units,
              int64_t* out_values);

Status check_dim_count(const foldsmith_signature& signature, size_t count);

/// Refuses a wrong number of dims, or one outside its bounds.
Status check_dims(const foldsmith_signature& signature, const int64_t* dims, size_t count);

Status check_requirements(const foldsmith_signature& signature, const Dispatch& dispatch,
                          const int64_t* values);

/// Finds the variant of one phase. Its workspace size is then not negative, and its grids are ones
/// that every release of HIP launches as given.
Status choose_variant(const foldsmith_signature& signature, const Dispatch& dispatch,
                      const int64_t* values, size_t phase, size_t& out_variant);

}  // namespace foldsmith::runtime
