/* The foldsmith loader: opens a fat binary and launches its kernels through HIP.
 *
 * It needs only libc, and opens libamdhip64 when a device is first used. It never aborts, prints or
 * synchronises. Threads may call its functions at the same time, except those that close a library.
 * Functions that use a device use the calling thread's current HIP device, and leave it current. */
#ifndef FOLDSMITH_FOLDSMITH_H
#define FOLDSMITH_FOLDSMITH_H

#include <stddef.h>
#include <stdint.h>

#ifdef FOLDSMITH_BUILDING_SHARED_LOADER
#define FOLDSMITH_API __attribute__((visibility("default")))
#else
#define FOLDSMITH_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN: this header is C. */

/** The newest fat binary format that this release reads. */
#define FOLDSMITH_FORMAT_VERSION 3

/** A workspace must start at a multiple of this. Memory from hipMalloc does. */
#define FOLDSMITH_WORKSPACE_ALIGNMENT 16

/** The numbers never change. Later releases may add more. */
typedef enum foldsmith_status {
  FOLDSMITH_OK = 0,
  FOLDSMITH_ERROR_INVALID_ARGUMENT = 1, /**< A null or misaligned pointer, or a wrong count. */
  FOLDSMITH_ERROR_OUT_OF_MEMORY = 2,    /**< Host memory. */
  FOLDSMITH_ERROR_IO = 3,               /**< The file is missing or unreadable. */
  FOLDSMITH_ERROR_CORRUPT = 4,          /**< Not a fat binary, or truncated, or changed. */
  FOLDSMITH_ERROR_UNSUPPORTED = 5,      /**< A newer format, a size past a limit, or no libzstd. */
  FOLDSMITH_ERROR_STALE = 6,            /**< The file's kernels are not the expected ones. */
  FOLDSMITH_ERROR_NOT_FOUND = 7,        /**< No kernel has that name. */
  FOLDSMITH_ERROR_NO_HIP = 8,           /**< The HIP runtime cannot be opened. */
  FOLDSMITH_ERROR_NO_DEVICE = 9,        /**< HIP finds no GPU. */
  FOLDSMITH_ERROR_NO_TARGET = 10,       /**< The fat binary has no code for the device. */
  FOLDSMITH_ERROR_DIM = 11,             /**< A dim is out of bounds, or makes outputs overlap. */
  FOLDSMITH_ERROR_OVERFLOW = 12,        /**< The dims describe more than can be addressed. */
  FOLDSMITH_ERROR_EMPTY = 13,           /**< min, max or an arg op over no elements. */
  FOLDSMITH_ERROR_WORKSPACE = 14,       /**< The workspace is short, null or misaligned. */
  FOLDSMITH_ERROR_HIP = 15              /**< A HIP call failed: see foldsmith_last_hip_error. */
} foldsmith_status;

/** An element type. The numbers never change. */
typedef enum foldsmith_dtype {
  FOLDSMITH_BOOL = 0,
  FOLDSMITH_I8 = 1,
  FOLDSMITH_I16 = 2,
  FOLDSMITH_I32 = 3,
  FOLDSMITH_I64 = 4,
  FOLDSMITH_U8 = 5,
  FOLDSMITH_U16 = 6,
  FOLDSMITH_U32 = 7,
  FOLDSMITH_U64 = 8,
  FOLDSMITH_F16 = 9,
  FOLDSMITH_BF16 = 10,
  FOLDSMITH_F32 = 11,
  FOLDSMITH_F64 = 12,
  FOLDSMITH_F8E4M3FN = 13,
  FOLDSMITH_F8E5M2 = 14,
  FOLDSMITH_F8E4M3FNUZ = 15,
  FOLDSMITH_F8E5M2FNUZ = 16,
  FOLDSMITH_F8E8M0 = 17,
  FOLDSMITH_F4E2M1 = 18, /**< These three are two to a byte: see foldsmith_array. */
  FOLDSMITH_I4 = 19,
  FOLDSMITH_U4 = 20
} foldsmith_dtype;

/** An open fat binary. */
typedef struct foldsmith_library foldsmith_library;

/** One kernel. It, and all that it points to, lives as long as its library. */
typedef struct foldsmith_kernel foldsmith_kernel;

/** A hipStream_t. NULL is the default stream. */
typedef void* foldsmith_stream;

/* Errors ---------------------------------------------------------------------------------------*/

/** The loader's release, such as "0.1.0". */
FOLDSMITH_API const char* foldsmith_version(void);

/** The enumerator's name, such as "FOLDSMITH_ERROR_DIM". Never NULL. */
FOLDSMITH_API const char* foldsmith_status_name(foldsmith_status status);

/** What went wrong in this thread's last failed call. Valid until its next one; never NULL. */
FOLDSMITH_API const char* foldsmith_last_error(void);

/** The hipError_t behind this thread's last failed call, or 0 if HIP was not the cause. */
FOLDSMITH_API int foldsmith_last_hip_error(void);

/* Opening --------------------------------------------------------------------------------------*/

/** Start from FOLDSMITH_OPEN_OPTIONS_INIT. Later releases may add fields at the end. */
typedef struct foldsmith_open_options {
  size_t size; /**< sizeof(foldsmith_open_options). */
  /** The HIP runtime for this library, as dlopen takes it. If NULL: $FOLDSMITH_HIP_LIBRARY (ignored
   * in a privileged process), else libamdhip64. */
  const char* hip_library;
  /** Unless 0, a fat binary with another foldsmith_library_interface_id is refused as stale. */
  uint64_t interface_id;
} foldsmith_open_options;

#define FOLDSMITH_OPEN_OPTIONS_INIT {sizeof(foldsmith_open_options), NULL, 0}

/** Reads and checks a fat binary, without touching HIP. `options` may be NULL. */
FOLDSMITH_API foldsmith_status foldsmith_open_file(const char* path,
                                                   const foldsmith_open_options* options,
                                                   foldsmith_library** out_library);

/** Like foldsmith_open_file. The bytes are copied, so they may be freed when this returns. */
FOLDSMITH_API foldsmith_status foldsmith_open_memory(const void* data, size_t bytes,
                                                     const foldsmith_open_options* options,
                                                     foldsmith_library** out_library);

/** Loads the code for the current device now, rather than at its first use. */
FOLDSMITH_API foldsmith_status foldsmith_preload(foldsmith_library* library);

/** Unloads and closes the library, even if it reports a HIP error. NULL is allowed. First make sure
 * that no thread uses it, its launches have finished, and no graph that holds one will run. */
FOLDSMITH_API foldsmith_status foldsmith_close(foldsmith_library* library);

/* Listing --------------------------------------------------------------------------------------*/

/** An input, an output or a scalar. */
typedef struct foldsmith_parameter {
  const char* name;
  foldsmith_dtype dtype;
  uint32_t element_bytes; /**< 1 for a type of 4 bits. */
} foldsmith_parameter;

/** An extent or a stride that is given at launch, and its bounds. */
typedef struct foldsmith_dim {
  const char* name;
  int64_t min;
  int64_t max;
  int64_t multiple_of;
  int is_stride;
} foldsmith_dim;

/** One axis of the kernel's logical shape. Each array has its own: see foldsmith_array. */
typedef struct foldsmith_axis {
  int64_t extent; /**< Applies if `dim` is -1. */
  int dim;        /**< The index of the dim that gives the extent, or -1. */
  int is_reduced;
} foldsmith_axis;

/** An extent or a stride of an array: `constant`, plus the value of a dim unless `dim` is -1. */
typedef struct foldsmith_size {
  int64_t constant;
  int dim;
} foldsmith_size;

/** The shape and placement of an input or an output. Later releases may add fields at the end. */
typedef struct foldsmith_array {
  size_t rank;
  const foldsmith_size* shape;
  const foldsmith_size* strides; /**< In elements, one an axis. NULL if the array is dense. */
  const int* layout;             /**< If it is dense, its axes from minor to major; else NULL. */
  int may_alias;                 /**< The input whose pointer this output may share, or -1. */
  /* A loader without FOLDSMITH_I4 ends here. */
  /** For a type of 4 bits, the axis along which two elements share a byte, the first in its low
   * half; else -1. Extents and strides still count elements. */
  int packed_axis;
} foldsmith_array;

/** Later releases may add fields at the end. */
typedef struct foldsmith_signature {
  const char* name;
  const char* definition; /**< The kernel as a spec, in canonical form. */
  const foldsmith_parameter* inputs;
  size_t input_count;
  const foldsmith_parameter* outputs;
  size_t output_count;
  const foldsmith_dim* dims;
  size_t dim_count;
  const foldsmith_parameter* scalars;
  size_t scalar_count;
  const foldsmith_axis* axes;
  size_t rank;
  /* A loader whose FOLDSMITH_FORMAT_VERSION is 1 ends here. */
  const foldsmith_array* const* input_arrays;  /**< One for each input. */
  const foldsmith_array* const* output_arrays; /**< One for each output. */
  uint32_t definition_format;                  /**< The spec format that `definition` needs. */
  /* A loader without FOLDSMITH_I4 ends here. */
  /** For each input and each scalar, the element that a null pointer reads as; or NULL. */
  const void* const* input_defaults;
  const void* const* scalar_defaults;
} foldsmith_signature;

/* Given NULL, or an index past the end, these return NULL or 0. */
FOLDSMITH_API const char* foldsmith_library_name(const foldsmith_library* library);
/** A hash of the name and the kernels' signatures. Targets, tuning and compression leave it be. */
FOLDSMITH_API uint64_t foldsmith_library_interface_id(const foldsmith_library* library);
FOLDSMITH_API size_t foldsmith_target_count(const foldsmith_library* library);
FOLDSMITH_API const char* foldsmith_target_at(const foldsmith_library* library, size_t index);
FOLDSMITH_API size_t foldsmith_kernel_count(const foldsmith_library* library);
FOLDSMITH_API const foldsmith_kernel* foldsmith_kernel_at(const foldsmith_library* library,
                                                          size_t index);
FOLDSMITH_API const foldsmith_signature* foldsmith_kernel_signature(const foldsmith_kernel* kernel);

FOLDSMITH_API foldsmith_status foldsmith_find_kernel(const foldsmith_library* library,
                                                     const char* name,
                                                     const foldsmith_kernel** out_kernel);

/** The target whose code the current device runs. Loads that code if need be. */
FOLDSMITH_API foldsmith_status foldsmith_current_target(foldsmith_library* library,
                                                        const char** out_target);

/* Launching ------------------------------------------------------------------------------------*/

/** Each array is in the signature's order, and has the signature's count. */
typedef struct foldsmith_arguments {
  /** Device pointers to the element whose indices are all 0. NULL only if there is no element, or
   * to read the input's default. A scalar with a default may be NULL too. */
  const void* const* inputs;
  size_t input_count;
  void* const* outputs; /**< Device pointers. */
  size_t output_count;
  const int64_t* dims;
  size_t dim_count;
  const void* const* scalars; /**< Host pointers, each to a value of that scalar's type. */
  size_t scalar_count;
  /** Device memory that the launch has to itself until it finishes. It may hold anything, and may
   * be NULL if the size needed is 0. */
  void* workspace;
  size_t workspace_bytes;
} foldsmith_arguments;

/** The bytes of workspace that a launch with these dims needs on the current device. */
FOLDSMITH_API foldsmith_status foldsmith_workspace_size(const foldsmith_kernel* kernel,
                                                        const int64_t* dims, size_t dim_count,
                                                        size_t* out_bytes);

/** Enough workspace on the current device for every launch within the spec's bounds whose dims are
 * at most `max_dims`. NULL leaves just the spec's bounds. This searches, and takes milliseconds. */
FOLDSMITH_API foldsmith_status foldsmith_workspace_bound(const foldsmith_kernel* kernel,
                                                         const int64_t* max_dims, size_t dim_count,
                                                         size_t* out_bytes);

/** The greatest foldsmith_workspace_bound of the library's kernels, within the spec's bounds. */
FOLDSMITH_API foldsmith_status foldsmith_library_workspace_bound(foldsmith_library* library,
                                                                 size_t* out_bytes);

/** Checks the arguments and queues the kernel on a stream of the current device, which may be
 * capturing. Once the device's code is loaded, this takes no lock and allocates nothing. */
FOLDSMITH_API foldsmith_status foldsmith_launch(const foldsmith_kernel* kernel,
                                                const foldsmith_arguments* arguments,
                                                foldsmith_stream stream);

/* For generated code ---------------------------------------------------------------------------*/

/** A fat binary that is opened at its first use. Each generated NAME.c has a static one. */
typedef struct foldsmith_binding {
  size_t size;                /**< sizeof(foldsmith_binding). */
  foldsmith_library* library; /**< Starts as NULL, and belongs to the loader. */
  uint64_t interface_id;
  const void* data; /**< The embedded fat binary, which is not copied; NULL for a file. */
  size_t bytes;
  const char* file_name;
  const char* folders; /**< More places to look for the file, separated by colons; or NULL. */
} foldsmith_binding;

/** Opens the binding's fat binary, unless it is open. Takes no lock once it is. */
FOLDSMITH_API foldsmith_status foldsmith_binding_library(foldsmith_binding* binding,
                                                         foldsmith_library** out_library);

/** Makes the binding use this file. Fails if the binding is open. */
FOLDSMITH_API foldsmith_status foldsmith_binding_load_file(foldsmith_binding* binding,
                                                           const char* path);

/** foldsmith_close for a binding. Its next use opens it again. */
FOLDSMITH_API foldsmith_status foldsmith_binding_unload(foldsmith_binding* binding);

#ifdef __cplusplus
}
#endif

/* Checked pointers -----------------------------------------------------------------------------*/

/* Elements that C has no type for, if you have none from HIP or PyTorch either. */
typedef struct foldsmith_f16 {
  uint16_t bits;
} foldsmith_f16;
typedef struct foldsmith_bf16 {
  uint16_t bits;
} foldsmith_bf16;
typedef struct foldsmith_f8e4m3fn {
  uint8_t bits;
} foldsmith_f8e4m3fn;
typedef struct foldsmith_f8e5m2 {
  uint8_t bits;
} foldsmith_f8e5m2;
typedef struct foldsmith_f8e4m3fnuz {
  uint8_t bits;
} foldsmith_f8e4m3fnuz;
typedef struct foldsmith_f8e5m2fnuz {
  uint8_t bits;
} foldsmith_f8e5m2fnuz;
typedef struct foldsmith_f8e8m0 {
  uint8_t bits;
} foldsmith_f8e8m0;
typedef struct foldsmith_f4e2m1x2 {
  uint8_t bits;
} foldsmith_f4e2m1x2;

#if defined(__cplusplus) && __cplusplus >= 201402L && (defined(__clang__) || __GNUC__ >= 9) && \
    !defined(FOLDSMITH_UNCHECKED_POINTERS)
#define FOLDSMITH_CHECKS_POINTERS
extern "C++" {

/** Whether a function's `signature` ends in "= NAME]" or "::NAME]" for one of the `names`, each of
 * which a space follows. */
constexpr bool foldsmith_names_one_of(const char* signature, const char* names) {
  const char* name = signature;
  for (; *signature != '\0'; ++signature) {
    if (*signature == ' ' || *signature == ':') name = signature + 1;
  }
  while (*names != '\0') {
    const char* letter = name;
    for (; *names != ' ' && *names == *letter; ++letter) ++names;
    if (*names == ' ' && *letter == ']') return true;
    while (*names++ != ' ') continue;
  }
  return false;
}

/** The foldsmith_dtype that T is known to hold, or -1. Types go by their names, because HIP's
 * headers declare theirs differently for each compiler, and need not be there at all. */
template <typename T>
constexpr int foldsmith_dtype_of() {
  const char* self = __PRETTY_FUNCTION__;
  return foldsmith_names_one_of(self, "foldsmith_f16 _Float16 __fp16 __half __half2 Half ")
             ? FOLDSMITH_F16
         : foldsmith_names_one_of(
               self, "foldsmith_bf16 __bf16 __hip_bfloat16 __hip_bfloat162 hip_bfloat16 BFloat16 ")
             ? FOLDSMITH_BF16
         : foldsmith_names_one_of(self, "foldsmith_f8e4m3fn __hip_fp8_e4m3 Float8_e4m3fn ")
             ? FOLDSMITH_F8E4M3FN
         : foldsmith_names_one_of(self, "foldsmith_f8e5m2 __hip_fp8_e5m2 Float8_e5m2 ")
             ? FOLDSMITH_F8E5M2
         : foldsmith_names_one_of(self, "foldsmith_f8e4m3fnuz __hip_fp8_e4m3_fnuz Float8_e4m3fnuz ")
             ? FOLDSMITH_F8E4M3FNUZ
         : foldsmith_names_one_of(self, "foldsmith_f8e5m2fnuz __hip_fp8_e5m2_fnuz Float8_e5m2fnuz ")
             ? FOLDSMITH_F8E5M2FNUZ
         : foldsmith_names_one_of(self, "foldsmith_f8e8m0 Float8_e8m0fnu ")     ? FOLDSMITH_F8E8M0
         : foldsmith_names_one_of(self, "foldsmith_f4e2m1x2 Float4_e2m1fn_x2 ") ? FOLDSMITH_F4E2M1
                                                                                : -1;
}

/** Takes all that converts to `Void*`, except a pointer to a type known to hold another dtype. */
template <foldsmith_dtype kWanted, typename Void>
struct foldsmith_pointer {
  foldsmith_pointer(Void* pointer = nullptr) : address(pointer) {}
  template <typename T>
  foldsmith_pointer(T* pointer) : address(pointer) {
    static_assert(foldsmith_dtype_of<T>() == -1 || foldsmith_dtype_of<T>() == kWanted,
                  "the kernel takes an array of another element type here");
  }
  template <typename Class, typename = int Class::*>
  foldsmith_pointer(Class& object) : address(object) {}
  template <typename Class, typename = int Class::*>
  foldsmith_pointer(Class&& object) : address(static_cast<Class&&>(object)) {}

  Void* address;
};
}
#endif

/* NOLINTEND */

#endif
