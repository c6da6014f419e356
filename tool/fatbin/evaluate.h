#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/include/foldsmith/foldsmith.h"
#include "tool/fatbin/fatbin.h"

namespace foldsmith {

/// What the loader does with some dims.
struct Decision {
  foldsmith_status status = FOLDSMITH_OK;  ///< Else the launch is refused, and only this and
  std::string refusal;                     ///< the loader's message are set.
  ChosenVariants variants;
  uint64_t workspace_bytes = 0;
  std::vector<std::array<uint32_t, 3>> grids;  ///< One for each of the variants' launches.
  /// By NodeId, so a kValue32 or kValue64 argument is values[argument.index].
  std::vector<int64_t> values;

  bool refused() const { return status != FOLDSMITH_OK; }
};

/// The variants' names, joined by "+".
std::string name_of(const ChosenVariants& variants, const Dispatch& dispatch);

/// Runs a Dispatch through the loader's own reader and evaluator. Making one costs tens of
/// microseconds, and a decision a few. It keeps no reference to its arguments.
class DispatchEvaluator {
 public:
  /// `compute_units` is HIP's multiProcessorCount. Throws Error if the Dispatch is malformed.
  DispatchEvaluator(const Signature& signature, const Dispatch& dispatch, int compute_units);
  DispatchEvaluator(DispatchEvaluator&&) noexcept;
  DispatchEvaluator& operator=(DispatchEvaluator&&) noexcept;
  ~DispatchEvaluator();

  /// `dims` is in the signature's order.
  Decision decide(std::span<const int64_t> dims) const;

 private:
  struct Decoded;
  std::unique_ptr<Decoded> decoded_;
};

}  // namespace foldsmith
