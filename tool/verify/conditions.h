#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tool/arrays/problem.h"

namespace foldsmith::verify {

/// Each way that a kernel's masks and conditions can go. What lies behind a way that no case took
/// has not been checked.
class Conditions {
 public:
  /// Leaves out the ways that the types and the dims rule out, as `index < 0`; but never that a
  /// mask keeps something. `fixed_dims` has an entry for each dim. The kernel must outlive it.
  Conditions(const Kernel& kernel, const std::vector<std::optional<int64_t>>& fixed_dims);

  /// By number.
  using Ways = std::set<size_t>;
  Ways all() const;

  /// Those of `wanted` that the problem's data takes, however it is rounded.
  Ways taken(const Problem& problem, const Ways& wanted) const;

  /// A sentence for the first of each output's ways that were not taken. Others often follow from
  /// it.
  std::set<std::string> describe(const Ways& untaken) const;

 private:
  struct Way {
    const Stage* stage;
    const Expr* condition;
    bool is_true;
    Stage probe;  ///< Its value is true somewhere if the way is taken.
  };
  class Finder;

  const Kernel& kernel_;
  std::vector<Way> ways_;
};

}  // namespace foldsmith::verify
