#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tool/reference/block.h"
#include "tool/reference/custom.h"
#include "tool/reference/grid.h"

namespace foldsmith {

/// Takes a run of a problem's rows through all its stages. Only results are kept for each row: a
/// per-element stage is computed again, a block at a time, for each stage that reads it.
class Batch {
 public:
  /// The problem must outlive it.
  explicit Batch(const Problem& problem);

  /// Is given each block of a stored stage's values, and the place of the first in row order.
  using Sink = std::function<void(const Stage& stage, size_t first, const Block& block)>;
  /// Is given a custom reducer, and the states of single elements.
  using StateSink = std::function<void(const Stage&, const CustomReducer&, const States&)>;

  void run(size_t first_row, size_t rows, const Sink& sink, const StateSink& on_states = {});
  /// Runs all rows, a few at a time.
  void run_all(const Sink& sink, const StateSink& on_states = {});

  /// For a kernel whose stages have domains of their own. It takes one stage at a time through all
  /// its rows, and keeps every value.
  static void run_stages(const Problem& problem, const Sink& sink, const StateSink& on_states = {});

  /// For any kernel. A value that no segment has is given to no sink.
  static void run_kernel(const Problem& problem, const Sink& sink);

 private:
  /// An expression's ranges at each element of the rows.
  struct Column {
    std::vector<Number> low;
    std::vector<Number> high;       ///< Empty if each is one value.
    std::vector<size_t> maybe_nan;  ///< Where it may or may not be, as a root of about zero may.

    Terms terms(size_t first, size_t count) const;
    Range operator[](size_t place) const;
  };
  /// A range for each row.
  using PerRow = std::vector<Range>;

  /// All the values of a stage that is done.
  struct Finished {
    std::vector<int64_t> steps;  ///< As Grid::steps().
    PerRow values;               ///< For a top-k, its totals.
    std::vector<PerRow> fields;
    PerRow ranks;
  };

  /// With `earlier`, it runs only the stage that follows those.
  Batch(const Problem& problem, const Domain& domain, const std::vector<Finished>* earlier);

  bool runs(size_t stage) const { return earlier_ == nullptr || stage == earlier_->size(); }
  /// Runs all rows of the domain, one segment after another. Its sink is given the place of each
  /// value in a block as well.
  using PlacedSink =
      std::function<void(const Stage&, size_t first, const Block&, std::span<const Number>)>;
  void run_segments(const Domain& domain, const PlacedSink& sink, const StateSink& on_states);
  /// `count`, where no mask decides it.
  Number whole_count() const;
  /// Evaluates at consecutive positions of the grid. `leaves` gives all but what subscripts pick,
  /// and the values of finished stages.
  void evaluate_on(const Grid& grid, size_t first, const Expr& expr, const LeafBlock& leaves,
                   Block& block) const;
  /// Calls visit(first) with the per-element stages that are `wanted`, and those that they read,
  /// computed for each block of elements in turn. Places count from the first row's start.
  void for_each_block(std::vector<bool> wanted, const std::function<void(size_t, size_t)>& visit);
  /// `counts` replaces the rows' length as `count`, unless it is empty.
  void evaluate_at(const Expr& expr, const PerRow& counts, size_t first, Block& block) const;
  /// The `finish` of a stage with a value for each element.
  void finish_at(size_t place, size_t first, Block& block) const;
  void read_leaf(const Expr& leaf, const PerRow& counts, size_t first, Block& values) const;
  void spread(const PerRow& ranges, size_t first, Block& block) const;
  const PerRow& referred_to(const Expr& reference) const;

  void compute(const Expr& expr, const PerRow& counts, Column& column);
  PerRow choose_elements(const Stage& stage);
  bool may_keep_nan(const Stage& stage, const Column& column, size_t first, size_t count) const;
  PerRow fold(const Stage& stage, const PerRow& counts);
  States lift(const Stage& stage, const CustomReducer& reducer, const PerRow& counts, size_t depth);
  std::vector<PerRow> fold_custom(const Stage& stage, const PerRow& counts,
                                  const StateSink& on_states);
  PerRow finish(const Stage& stage, const PerRow& results, const PerRow& counts, const Sink& sink);
  void scan(const Stage& stage, const PerRow& counts, const StateSink& on_states);
  void find_in_top(const Stage& stage, const PerRow& counts);
  double eps_of(const Stage& stage) const;
  void rank(const Stage& stage, const PerRow& counts, const Sink& sink);

  const Problem& problem_;
  const std::vector<Stage>& stages_;
  const std::vector<Finished>* earlier_;
  Grid element_grid_;
  Grid row_grid_;
  size_t count_;
  size_t kernel_count_;  ///< `count` outside an op.
  size_t first_row_ = 0;
  size_t rows_ = 0;
  // By stage. A scan has a range for each element: its `acc`, its fields and its `count`. So has an
  // in_top.
  std::vector<PerRow> values_;
  std::vector<std::vector<PerRow>> fields_;
  std::vector<PerRow> running_counts_;
  std::vector<Block> blocks_;
  // Of the current fold.
  Column kept_;
  Column mapped_;
  Column scores_;
};

}  // namespace foldsmith
