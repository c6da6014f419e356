#include "tool/lower/groups.h"

#include <algorithm>

#include "templates/constants.h"
#include "tool/lower/windows.h"

namespace foldsmith {
namespace {

using enum ExprKind;

constexpr int64_t kLongestGroupedRow = 512;
/// Each is compared with all the others.
constexpr int64_t kMostGroups = 32;

class Grouping {
 public:
  Grouping(const Kernel& kernel, const std::vector<int>& window) : kernel_(kernel) {
    const Domain rows = kernel.usual_domain(StageKind::kFold);
    within_ = {rows.along, window};
    std::ranges::set_difference(rows.along, window, std::back_inserter(among_.along));
    std::ranges::set_difference(rows.axes, window, std::back_inserter(among_.axes));
  }

  /// It must be given the stages in order.
  bool takes(const Stage& stage) {
    is_late_.push_back(false);
    is_late_.back() = (stage.has_op() && stage.own) ||
                      std::ranges::any_of(stage.reads(), [&](int read) { return is_late_[read]; });
    const auto is_top_k = [&](int read) { return kernel_.stages[read].ranks(); };
    if (std::ranges::any_of(stage.reads(), is_top_k) || stage.scans()) return false;
    if (stage.is_stored() && (stage.own || stage.is_per_element())) return false;
    if (!stage.has_op()) return true;
    if (stage.own) return stage.folds() ? takes_window(stage) : takes_in_top(stage);
    return stage.ranks() ? takes_top_k(stage) : !is_late_.back();
  }

 private:
  static bool counts(const Stage& stage, ExprKind what) {
    return std::ranges::any_of(stage.expressions(),
                               [&](const Expr* expr) { return has_node(*expr, what); });
  }

  bool takes_window(const Stage& stage) const {
    const auto varies = [&](const Expr& node) {
      return node.kind == kInput || node.kind == kCoord ||
             (is_reference(node) && &kernel_.stages[node.stage] != &stage);
    };
    return stage.own == within_ && !is_arg_op(stage.op) && !any_node(stage.finish, varies);
  }

  bool takes_in_top(const Stage& stage) const {
    return stage.kind == StageKind::kInTop && stage.own == among_ && stage.finish.kind == kAcc &&
           !counts(stage, kIndex) && !counts(stage, kCount);
  }

  /// The k values that it gathers are computed without their windows.
  bool takes_top_k(const Stage& stage) const {
    const auto is_late = [&](const Expr& node) {
      return is_reference(node) && is_late_[node.stage];
    };
    const bool gathers = !is_arg_op(stage.op) && stage.map != stage.ranking.by;
    return stage.ranking.k <= fs::kMostTeamRanks && !(gathers && any_node(stage.map, is_late)) &&
           !(stage.where && counts(stage, kCount));
  }

  const Kernel& kernel_;
  Domain within_;
  Domain among_;
  std::vector<bool> is_late_;  ///< For each stage, whether it depends on a window's value.
};

/// 0 if it is too long, or not fixed.
int64_t fixed_row_length(const Kernel& kernel) {
  int64_t length = 1;
  for (const int axis : kernel.axes) {
    const Size extent = kernel.shape[axis];
    if (extent.is_named() || extent.fixed > kLongestGroupedRow / length || extent.fixed == 0)
      return 0;
    length *= extent.fixed;
  }
  return length;
}

}  // namespace

std::optional<GroupedKernel> as_grouped(Kernel kernel) {
  const auto first = std::ranges::find_if(
      kernel.stages, [](const Stage& stage) { return stage.folds() && stage.own; });
  const auto may_alias = [](const Operand& output) { return output.may_alias >= 0; };
  if (first == kernel.stages.end() || std::ranges::none_of(kernel.stages, &Stage::ranks) ||
      std::ranges::any_of(kernel.outputs, may_alias)) {
    return std::nullopt;
  }
  const std::vector<int> axes = first->own->axes;
  const int window = size_of_last_axes(kernel, axes);
  const int64_t length = fixed_row_length(kernel);
  if (window == 0 || length <= window || length > window * kMostGroups ||
      !std::ranges::includes(kernel.axes, axes)) {
    return std::nullopt;
  }
  Grouping grouping(kernel, axes);
  for (const Stage& stage : kernel.stages) {
    if (!grouping.takes(stage)) return std::nullopt;
  }
  for (Stage& stage : kernel.stages) {
    if (!stage.own) continue;
    if (stage.folds()) {
      count_within_window(stage, window);
    } else if (stage.has_op()) {
      stage.kind = StageKind::kFold;
    } else {
      const std::vector<int> along = std::exchange(stage.own, {})->along;
      const bool varies = std::ranges::find_first_of(along, kernel.axes) != along.end();
      stage.kind = varies ? StageKind::kPerElement : StageKind::kPerResult;
    }
  }
  return GroupedKernel{std::move(kernel), window};
}

}  // namespace foldsmith
