#include "tool/fatbin/evaluate.h"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/decide.h"
#include "tool/fatbin/encode.h"
#include "tool/support/error.h"

namespace foldsmith {

std::string name_of(const ChosenVariants& variants, const Dispatch& dispatch) {
  std::string names;
  for (const size_t i : variants) names += (names.empty() ? "" : "+") + dispatch.variants[i].name;
  return names;
}

struct DispatchEvaluator::Decoded {
  std::string file;
  runtime::Arena arena;
  runtime::Manifest manifest{};
  runtime::Span<runtime::Dispatch> dispatches;
  int compute_units = 0;
};

DispatchEvaluator::DispatchEvaluator(const Signature& signature, const Dispatch& dispatch,
                                     int compute_units)
    : decoded_(std::make_unique<Decoded>()) {
  Decoded& to = *decoded_;
  to.compute_units = compute_units;
  to.file = write_fatbin(
      {.name = signature.name, .kernels = {signature}, .targets = {{.dispatches = {dispatch}}}});
  if (runtime::read_manifest(as_bytes(to.file), to.arena, to.manifest) != FOLDSMITH_OK ||
      runtime::read_dispatches(to.manifest, to.manifest.targets[0], to.arena, to.dispatches) !=
          FOLDSMITH_OK) {
    throw Error(fmt::format("{}: {}", signature.name, foldsmith_last_error()));
  }
}

DispatchEvaluator::DispatchEvaluator(DispatchEvaluator&&) noexcept = default;
DispatchEvaluator& DispatchEvaluator::operator=(DispatchEvaluator&&) noexcept = default;
DispatchEvaluator::~DispatchEvaluator() = default;

Decision DispatchEvaluator::decide(std::span<const int64_t> dims) const {
  const foldsmith_signature& signature = decoded_->manifest.kernels[0];
  const runtime::Dispatch& dispatch = decoded_->dispatches[0];
  const auto refusal = [](foldsmith_status status) {
    return Decision{.status = status, .refusal = foldsmith_last_error()};
  };
  foldsmith_status status = runtime::check_dims(signature, dims.data(), dims.size());
  if (status != FOLDSMITH_OK) return refusal(status);

  Decision decision;
  decision.values.resize(dispatch.nodes.size);
  int64_t* values = decision.values.data();
  runtime::evaluate(dispatch, dims.data(), decoded_->compute_units, values);
  status = runtime::check_requirements(signature, dispatch, values);
  if (status != FOLDSMITH_OK) return refusal(status);
  for (size_t phase = 0; phase < dispatch.phases; ++phase) {
    size_t& chosen = decision.variants.emplace_back();
    status = runtime::choose_variant(signature, dispatch, values, phase, chosen);
    if (status != FOLDSMITH_OK) return refusal(status);
    const runtime::Variant& variant = dispatch.variants[chosen];
    decision.workspace_bytes =
        std::max<uint64_t>(decision.workspace_bytes, values[variant.workspace_bytes]);
    for (const runtime::Launch& launch : variant.launches) {
      auto& grid = decision.grids.emplace_back();
      for (size_t axis = 0; axis < grid.size(); ++axis) {
        grid[axis] = static_cast<uint32_t>(values[launch.grid[axis]]);
      }
    }
  }
  return decision;
}

}  // namespace foldsmith
