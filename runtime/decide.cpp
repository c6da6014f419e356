#include "runtime/decide.h"

#include <inttypes.h>

namespace foldsmith::runtime {
namespace {

Status refuse_dim(const foldsmith_signature& signature, const foldsmith_dim& dim, int64_t value,
                  const char* relation, int64_t bound) {
  return fail(FOLDSMITH_ERROR_DIM, "%s: %s is %" PRId64 ", but must be %s %" PRId64, signature.name,
              dim.name, value, relation, bound);
}

/// Past these limits, some releases of HIP refuse a launch and others wrap silently.
bool is_safe_grid(const Launch& launch, const int64_t* values) {
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t groups = values[launch.grid[axis]];
    if (groups < 1 || groups > (axis == 0 ? INT32_MAX : UINT16_MAX) ||
        groups * launch.block[axis] > UINT32_MAX) {
      return false;
    }
  }
  return true;
}

Status check_variant(const foldsmith_signature& signature, const Variant& variant,
                     const int64_t* values) {
  const int64_t workspace = values[variant.workspace_bytes];
  bool fits = workspace >= 0 && workspace < INT64_MAX;
  for (const Launch& launch : variant.launches) fits = fits && is_safe_grid(launch, values);
  if (fits) return FOLDSMITH_OK;
  return fail(FOLDSMITH_ERROR_OVERFLOW, "%s: the grid or workspace of variant %s is out of range",
              signature.name, variant.name);
}

Status status_of(RequirementKind kind) {
  switch (kind) {
    case RequirementKind::kNotEmpty:
      return FOLDSMITH_ERROR_EMPTY;
    case RequirementKind::kNoOverlap:
      return FOLDSMITH_ERROR_DIM;
    case RequirementKind::kNoOverflow:
      break;
  }
  return FOLDSMITH_ERROR_OVERFLOW;
}

}  // namespace

// Operands come before their users. The conditions and the chosen variant need most of a kernel's
// nodes, and decisions are cached, so one pass takes them all.
[[gnu::flatten]] void evaluate(const Dispatch& dispatch, const int64_t* dims, int compute_units,
                               int64_t* out_values) {
  const int64_t* values = out_values;
  int64_t* value = out_values;
  for (const FormulaNode& node : dispatch.nodes) {
    if (node.op == FormulaOp::kConstant) {
      *value++ = node.value;
    } else if (node.op == FormulaOp::kDim) {
      *value++ = dims[node.value];
    } else if (node.op == FormulaOp::kComputeUnits) {
      *value++ = compute_units;
    } else {
      *value++ = apply(node.op, values[node.a], values[node.b], values[node.c]);
    }
  }
}

Status check_dim_count(const foldsmith_signature& signature, size_t count) {
  if (count == signature.dim_count) return FOLDSMITH_OK;
  return fail(FOLDSMITH_ERROR_INVALID_ARGUMENT, "%s: the number of dims is %zu, but must be %zu",
              signature.name, count, signature.dim_count);
}

Status check_dims(const foldsmith_signature& signature, const int64_t* dims, size_t count) {
  FOLDSMITH_TRY(check_dim_count(signature, count));
  if (count > 0 && dims == nullptr) return null_argument("dims");
  for (size_t i = 0; i < count; ++i) {
    const foldsmith_dim& dim = signature.dims[i];
    if (dims[i] < dim.min) return refuse_dim(signature, dim, dims[i], "at least", dim.min);
    if (dims[i] > dim.max) return refuse_dim(signature, dim, dims[i], "at most", dim.max);
    if (dim.multiple_of > 1 && dims[i] % dim.multiple_of != 0) {
      return refuse_dim(signature, dim, dims[i], "a multiple of", dim.multiple_of);
    }
  }
  return FOLDSMITH_OK;
}

Status check_requirements(const foldsmith_signature& signature, const Dispatch& dispatch,
                          const int64_t* values) {
  for (const Requirement& requirement : dispatch.requirements) {
    if (values[requirement.condition] != 0) continue;
    return fail(status_of(requirement.kind), "%s: %s", signature.name, requirement.message);
  }
  return FOLDSMITH_OK;
}

Status choose_variant(const foldsmith_signature& signature, const Dispatch& dispatch,
                      const int64_t* values, size_t phase, size_t& out_variant) {
  for (out_variant = 0; out_variant < dispatch.variants.size; ++out_variant) {
    const Variant& variant = dispatch.variants[out_variant];
    if (values[variant.condition] != 0 && variant.phase == phase) {
      return check_variant(signature, variant, values);
    }
  }
  return fail(FOLDSMITH_ERROR_UNSUPPORTED, "%s: no variant covers these dims", signature.name);
}

}  // namespace foldsmith::runtime
