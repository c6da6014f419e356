#pragma once

#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cstdint>
#include <cstring>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "runtime/formula.h"
#include "tool/ir/dtype.h"
#include "tool/tiling/dispatch.h"

namespace rig {

using foldsmith::DType;

enum class Op { kSum, kArgMax, kVar, kRmsNorm, kSoftmax, kQuantise };

/// Whether the output has the input's shape. Such a kernel is timed beside a copy.
constexpr bool is_per_element(Op op) { return op >= Op::kRmsNorm; }

/// One generated kernel: its variants, as a fat binary would hold them, and its GPU functions.
struct Plan {
  foldsmith::Dispatch dispatch;
  std::vector<std::pair<std::string, const void*>> functions;
};

/// The input in memory order. The outer and the inner axis are reduced.
struct View {
  int64_t outer;
  int64_t kept;
  int64_t inner;

  int64_t elements() const { return outer * kept * inner; }
};

/// How one output is stored.
struct Encoding {
  size_t bytes = 0;
  double (*read)(const char*) = nullptr;
};

/// For a type that converts to the result that it stands for.
template <typename Stored>
Encoding encoding_of() {
  return {sizeof(Stored), [](const char* bytes) {
            Stored stored;
            std::memcpy(&stored, bytes, sizeof stored);
            return static_cast<double>(stored);
          }};
}

/// A reduction with its sizes fixed.
struct Contestant {
  std::string name;
  Encoding encoding;
  size_t workspace_bytes = 0;
  std::function<void(const void* input, void* output, void* workspace)> launch;
};

struct Case {
  std::string name;
  Op op;
  DType dtype;
  View view;
  int64_t offset;  ///< In elements, from the start of the allocation.
  std::vector<int64_t> dims;
  Plan (*plan)();
  Contestant (*peer)(View);  ///< Null where CUB has no call for the shape.
};

/// The suite; generated.
std::vector<Case> cases();

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

/// Follows the plan's variants as the loader does, with SMs for compute units. `weights` is the
/// second input, if there is one.
Contestant planned(const Case& test, int multiprocessors, const void* weights);

/// A case's input, in its own type, and what each output must be.
struct Data {
  std::vector<unsigned char> input;
  std::vector<unsigned char> weights;
  std::vector<double> expected;
};

Data make_data(const Case& test);

}  // namespace rig
