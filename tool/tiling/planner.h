#pragma once

#include <string>

#include "tool/tiling/budget.h"
#include "tool/tiling/plan.h"

namespace foldsmith {

/// How much of the walked axis one team takes.
enum class Reach : uint8_t {
  kOneBatch,  ///< All of it, which is promised to fit in a batch. Outer rows may still be split.
  kWhole,     ///< All of it, however long.
  kShared,    ///< A part, where the device would otherwise idle.
  kSpread,    ///< The same, but with very few rows a part is less than a batch.
};

/// The launches that one Planner is for.
struct Scope {
  std::string prefix;  ///< Of the names of its variants.
  Formula guard = 1;
  /// Whether it is worth a GPU function to save a few instructions. If not, it takes the fewest
  /// that keep memory busy, and may leave odd extents to a later scope.
  bool is_main = true;
};

/// Turns the strategies' choices into a Plan: it completes each tiling, and splits it where the
/// device would otherwise idle.
class Planner {
 public:
  Planner(const Demands& planned, const Target& planned_for, const Knobs& tuned, Plan& plan,
          Scope planned_scope = {});

  const Demands& demands;
  const Work& work;  ///< Of a team that walks.
  const Target& target;
  const Knobs& knobs;
  const Scope scope;
  const Budget budget;
  const int wave_bits;
  const int block_bits;

  /// The CU count for deciding between variants. It is a constant where `amount` is, so that a
  /// fixed shape has one variant; and never above a real part's, so that each variant can occur.
  Formula deciding_units(const Formula& amount) const;
  /// Whether `lanes` give every CU its share of waves.
  Formula fills_device(const Formula& lanes) const;
  /// Whether each step of `loop` starts at the same place in a cache line of the leading access.
  Formula starts_on_lines(const Loop& loop) const;
  /// Whether a variant with this condition could still be chosen.
  bool can_reach(const Formula& condition) const;

  /// A function with a workgroup for each tile of the rows, and a walk that is yet to be divided.
  Function start(const std::string& name, Form form, const Traversal& traversal,
                 const Tiling& tiling) const;
  /// One whose teams hold their rows in one batch.
  Function held(const std::string& name, const Traversal& traversal, const Tiling& tiling) const;
  /// One whose teams walk their rows.
  Function walked(const std::string& name, const Traversal& traversal, const Tiling& tiling) const;

  /// Adds the variants that run `tiling` when `condition` holds. `tiling` needs its bit fields,
  /// columns, depth and loads.
  void add(const std::string& name, const Formula& condition, const Traversal& traversal,
           Tiling tiling, Reach reach);
  /// Adds the variants of a function, which serves them whether it is split or not.
  void add_variant(const Formula& condition, Function function);
  void add_variant(PlannedVariant variant);
  /// Returns the number by which a launch refers to it.
  int add_function(Function function);
  /// For work of one trip: adds one second launch for all the split variants that still lack
  /// theirs, of earlier scopes too. They must number their rows as `traversal` does.
  void add_finish(const Traversal& traversal);

 private:
  void fill_short_batches(const Traversal& traversal, Tiling& tiling) const;

  Plan& plan_;
  bool is_complete_ = false;  ///< Its variants cover all of the scope.
};

}  // namespace foldsmith
