#include <cuda_fp8.h>

#include "rig.h"

namespace rig {
namespace {

using foldsmith::Argument;
using foldsmith::runtime::FormulaOp;

std::vector<int64_t> evaluate(const foldsmith::Dispatch& dispatch, const std::vector<int64_t>& dims,
                              int multiprocessors) {
  std::vector<int64_t> values;
  for (const auto& node : dispatch.nodes) {
    if (node.op == FormulaOp::kConstant) {
      values.push_back(node.value);
    } else if (node.op == FormulaOp::kDim) {
      values.push_back(dims.at(node.value));
    } else if (node.op == FormulaOp::kComputeUnits) {
      values.push_back(multiprocessors);
    } else {
      values.push_back(foldsmith::runtime::apply(node.op, values.at(node.a), values.at(node.b),
                                                 values.at(node.c)));
    }
  }
  return values;
}

struct Bf16 {
  __nv_bfloat16 value;

  explicit operator double() const { return __bfloat162float(value); }
};

/// One launch, with all but its pointers worked out.
struct Step {
  const void* function;
  dim3 grid;
  dim3 block;
  std::vector<Argument> arguments;
  std::vector<int64_t> values;  ///< CUDA reads a 32-bit argument from the low half.

  void launch(const void* input, const void* weights, void* output, void* workspace) {
    void* places[64] = {};
    for (size_t i = 0; i < arguments.size(); ++i) {
      places[i] = &values[i];
      if (arguments[i].kind == Argument::Kind::kInput)
        places[i] = arguments[i].index == 0 ? &input : &weights;
      if (arguments[i].kind == Argument::Kind::kOutput) places[i] = &output;
      if (arguments[i].kind == Argument::Kind::kWorkspace) places[i] = &workspace;
    }
    check(cudaLaunchKernel(function, grid, block, places, 0, nullptr));
  }
};

Step make_step(const Plan& plan, const foldsmith::Launch& launch,
               const std::vector<int64_t>& values) {
  Step step{nullptr,
            dim3(values.at(launch.grid[0]), values.at(launch.grid[1]), values.at(launch.grid[2])),
            dim3(launch.block[0], launch.block[1], launch.block[2]), launch.arguments};
  for (const auto& [symbol, function] : plan.functions) {
    if (symbol == launch.symbol) step.function = function;
  }
  if (launch.arguments.size() > 64) throw std::runtime_error("too many arguments");
  for (const Argument& argument : launch.arguments) {
    const bool is_value =
        argument.kind == Argument::Kind::kValue32 || argument.kind == Argument::Kind::kValue64;
    step.values.push_back(is_value ? values.at(argument.index) : 0);
  }
  return step;
}

}  // namespace

Contestant planned(const Case& test, int multiprocessors, const void* weights) {
  const Plan plan = test.plan();
  const std::vector<int64_t> values = evaluate(plan.dispatch, test.dims, multiprocessors);
  const bool gives_integers =
      test.op == Op::kArgMax || (test.op == Op::kSum && is_integer(test.dtype));
  const bool gives_bf16 = is_per_element(test.op) && test.dtype == DType::kBF16;
  const Encoding encoding = test.op == Op::kQuantise ? encoding_of<__nv_fp8_e4m3>()
                            : gives_integers         ? encoding_of<int64_t>()
                            : gives_bf16             ? encoding_of<Bf16>()
                                                     : encoding_of<float>();
  for (const foldsmith::Variant& variant : plan.dispatch.variants) {
    if (values.at(variant.condition) == 0) continue;
    std::vector<Step> steps;
    for (const auto& launch : variant.launches) steps.push_back(make_step(plan, launch, values));
    return {variant.name, encoding, static_cast<size_t>(values.at(variant.workspace_bytes)),
            [steps, weights](const void* input, void* output, void* workspace) mutable {
              for (Step& step : steps) step.launch(input, weights, output, workspace);
            }};
  }
  throw std::runtime_error("no variant applies");
}

}  // namespace rig
