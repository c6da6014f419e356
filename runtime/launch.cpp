// The warm path: checking a caller's arguments and launching.

#include <alloca.h>

#include "runtime/arrays.h"
#include "runtime/decide.h"
#include "runtime/library.h"

namespace foldsmith::runtime {
namespace {

/// Words on the caller's stack. A kernel takes what it needs, which is far less than the format's
/// limits allow.
#define FOLDSMITH_STACK_WORDS(count) alloca((count) * sizeof(uint64_t))

/// A fixed-size copy for each size, which compiles to one move.
void put(uint64_t* buffer, const Argument& argument, const void* value) {
  void* to = reinterpret_cast<uint8_t*>(buffer) + argument.offset;
  if (argument.bytes == 8) {
    memcpy(to, value, 8);
  } else if (argument.bytes == 4) {
    memcpy(to, value, 4);
  } else if (argument.bytes == 2) {
    memcpy(to, value, 2);
  } else {
    memcpy(to, value, 1);
  }
}

DecisionCache::Key key_of(const foldsmith_kernel& kernel, const int64_t* dims) {
  return {kernel.index, {dims, kernel.signature->dim_count}};
}

/// Out of line, so that a warm launch does not set up the formulas' stack frame.
[[gnu::noinline]] Status decide_afresh(const foldsmith_kernel& kernel, const DeviceCode& device,
                                       const int64_t* dims, uint64_t* out_decision) {
  const Dispatch& dispatch = device.dispatches[kernel.index];
  auto* values = static_cast<int64_t*>(FOLDSMITH_STACK_WORDS(dispatch.nodes.size));
  evaluate(dispatch, dims, device.compute_units, values);
  FOLDSMITH_TRY(check_requirements(*kernel.signature, dispatch, values));
  uint64_t& workspace = out_decision[kDecisionWorkspace] = 0;
  uint64_t* at = out_decision + kDecisionPhases;
  for (size_t phase = 0; phase < dispatch.phases; ++phase) {
    size_t chosen = 0;
    FOLDSMITH_TRY(choose_variant(*kernel.signature, dispatch, values, phase, chosen));
    const Variant& variant = dispatch.variants[chosen];
    if (const uint64_t own = values[variant.workspace_bytes]; own > workspace) workspace = own;
    *at++ = chosen;
    for (const Launch& launch : variant.launches) {
      for (const uint16_t node : launch.grid) *at++ = values[node];
      memset(at, 0, launch.argument_words * sizeof *at);
      for (const Argument& argument : launch.from_formulas) {
        const int64_t value = values[argument.index];
        put(at, argument, &value);
      }
      at += launch.argument_words;
    }
  }
  device.cache.store(key_of(kernel, dims), {out_decision, static_cast<size_t>(at - out_decision)});
  return FOLDSMITH_OK;
}

/// The dims have passed check_dims().
Status decide(const foldsmith_kernel& kernel, const DeviceCode& device, const int64_t* dims,
              uint64_t* out_decision) {
  if (device.cache.find(key_of(kernel, dims), out_decision)) return FOLDSMITH_OK;
  return decide_afresh(kernel, device, dims, out_decision);
}

enum class Role : uint8_t { kInput, kOutput, kScalar };
constexpr const char* kRoleNames[] = {"input", "output", "scalar"};

/// hipMalloc gives a null pointer for no bytes, so an array with no elements may have one.
bool may_be_null(const foldsmith_signature& signature, Role role, size_t index,
                 const int64_t* dims) {
  if (role == Role::kScalar) return signature.scalar_defaults[index] != nullptr;
  if (role == Role::kInput && signature.input_defaults[index] != nullptr) return true;
  const auto* arrays = role == Role::kInput ? signature.input_arrays : signature.output_arrays;
  return !has_elements(*arrays[index], dims);
}

[[gnu::always_inline]] inline Status check_pointers(const foldsmith_signature& signature, Role role,
                                                    Span<const foldsmith_parameter> parameters,
                                                    Span<const void* const> pointers,
                                                    const int64_t* dims) {
  const char* role_name = kRoleNames[static_cast<int>(role)];
  if (pointers.size != parameters.size) {
    return fail(FOLDSMITH_ERROR_INVALID_ARGUMENT, "%s: the number of %ss is %zu, but must be %zu",
                signature.name, role_name, pointers.size, parameters.size);
  }
  for (size_t i = 0; i < pointers.size; ++i) {
    const foldsmith_parameter& parameter = parameters[i];
    if (pointers.data == nullptr ||
        (pointers[i] == nullptr && !may_be_null(signature, role, i, dims))) {
      return fail(FOLDSMITH_ERROR_INVALID_ARGUMENT, "%s: %s %s is null", signature.name, role_name,
                  parameter.name);
    }
    if (role != Role::kScalar &&
        (reinterpret_cast<uintptr_t>(pointers[i]) & (parameter.element_bytes - 1)) != 0) {
      return fail(FOLDSMITH_ERROR_INVALID_ARGUMENT, "%s: %s %s (%p) is not aligned to %u bytes",
                  signature.name, role_name, parameter.name, pointers[i], parameter.element_bytes);
    }
  }
  return FOLDSMITH_OK;
}

Status check_arguments(const foldsmith_signature& signature, const foldsmith_arguments& given) {
  FOLDSMITH_TRY(check_dims(signature, given.dims, given.dim_count));
  FOLDSMITH_TRY(check_pointers(signature, Role::kInput, {signature.inputs, signature.input_count},
                               {given.inputs, given.input_count}, given.dims));
  FOLDSMITH_TRY(check_pointers(signature, Role::kOutput,
                               {signature.outputs, signature.output_count},
                               {given.outputs, given.output_count}, given.dims));
  return check_pointers(signature, Role::kScalar, {signature.scalars, signature.scalar_count},
                        {given.scalars, given.scalar_count}, given.dims);
}

Status check_workspace(const char* kernel, const foldsmith_arguments& given, size_t needed) {
  if (given.workspace == nullptr || given.workspace_bytes < needed) {
    return fail(FOLDSMITH_ERROR_WORKSPACE, "%s: the workspace %shas %zu bytes, but needs %zu",
                kernel, given.workspace == nullptr ? "is null, so it " : "",
                given.workspace == nullptr ? 0 : given.workspace_bytes, needed);
  }
  if (reinterpret_cast<uintptr_t>(given.workspace) % FOLDSMITH_WORKSPACE_ALIGNMENT != 0) {
    return fail(FOLDSMITH_ERROR_WORKSPACE, "%s: the workspace (%p) is not aligned to %d bytes",
                kernel, given.workspace, FOLDSMITH_WORKSPACE_ALIGNMENT);
  }
  return FOLDSMITH_OK;
}

const void* value_of(const Argument& argument, const foldsmith_signature& signature,
                     const foldsmith_arguments& given, void* const& workspace) {
  if (argument.kind == ArgumentKind::kInput) return &given.inputs[argument.index];
  if (argument.kind == ArgumentKind::kOutput) return &given.outputs[argument.index];
  if (argument.kind != ArgumentKind::kScalar) return &workspace;
  const void* scalar = given.scalars[argument.index];
  return scalar != nullptr ? scalar : signature.scalar_defaults[argument.index];
}

/// `words` is the launch's part of a decision. HIP copies the arguments before it returns.
Status enqueue(const Hip& hip, const Launch& launch, uint64_t* words, void* stream) {
  size_t bytes = launch.argument_words * sizeof *words;
  void* extra[] = {reinterpret_cast<void*>(kHipLaunchBuffer), words + kGridWords,
                   reinterpret_cast<void*>(kHipLaunchBufferSize), &bytes,
                   reinterpret_cast<void*>(kHipLaunchEnd)};
  const int error = hip.module_launch_kernel(launch.function, words[0], words[1], words[2],
                                             launch.block[0], launch.block[1], launch.block[2], 0,
                                             stream, nullptr, bytes == 0 ? nullptr : extra);
  return hip.check(error, "hipModuleLaunchKernel", launch.symbol);
}

Status launch_kernel(const foldsmith_kernel& kernel, const foldsmith_arguments& given,
                     void* stream) {
  FOLDSMITH_TRY(check_arguments(*kernel.signature, given));
  DeviceCode* device = nullptr;
  FOLDSMITH_TRY(current_device(*kernel.library, device));
  const Dispatch& dispatch = device->dispatches[kernel.index];
  auto* decision = static_cast<uint64_t*>(FOLDSMITH_STACK_WORDS(dispatch.decision_words));
  FOLDSMITH_TRY(decide(kernel, *device, given.dims, decision));

  void* workspace = nullptr;
  if (const uint64_t needed = decision[kDecisionWorkspace]; needed > 0) {
    FOLDSMITH_TRY(check_workspace(kernel.signature->name, given, needed));
    workspace = given.workspace;
  }
  uint64_t* words = decision + kDecisionPhases;
  for (size_t phase = 0; phase < dispatch.phases; ++phase) {
    for (const Launch& launch : dispatch.variants[*words++].launches) {
      for (const Argument& argument : launch.from_caller) {
        put(words + kGridWords, argument, value_of(argument, *kernel.signature, given, workspace));
      }
      FOLDSMITH_TRY(enqueue(kernel.library->hip, launch, words, stream));
      words += kGridWords + launch.argument_words;
    }
  }
  return FOLDSMITH_OK;
}

}  // namespace
}  // namespace foldsmith::runtime

namespace runtime = foldsmith::runtime;

foldsmith_status foldsmith_workspace_size(const foldsmith_kernel* kernel, const int64_t* dims,
                                          size_t dim_count, size_t* out_bytes) {
  if (out_bytes == nullptr) return runtime::null_argument("out_bytes");
  *out_bytes = 0;
  if (kernel == nullptr) return runtime::null_argument("kernel");
  FOLDSMITH_TRY(runtime::check_dims(*kernel->signature, dims, dim_count));
  runtime::DeviceCode* device = nullptr;
  FOLDSMITH_TRY(runtime::current_device(*kernel->library, device));
  auto* decision = static_cast<uint64_t*>(
      FOLDSMITH_STACK_WORDS(device->dispatches[kernel->index].decision_words));
  FOLDSMITH_TRY(runtime::decide(*kernel, *device, dims, decision));
  *out_bytes = decision[runtime::kDecisionWorkspace];
  return FOLDSMITH_OK;
}

foldsmith_status foldsmith_launch(const foldsmith_kernel* kernel,
                                  const foldsmith_arguments* arguments, foldsmith_stream stream) {
  if (kernel == nullptr) return runtime::null_argument("kernel");
  if (arguments == nullptr) return runtime::null_argument("arguments");
  return runtime::launch_kernel(*kernel, *arguments, stream);
}
