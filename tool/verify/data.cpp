#include "tool/verify/data.h"

#include <algorithm>
#include <array>
#include <set>

#include "tool/arrays/segments.h"
#include "tool/ir/segments.h"
#include "tool/verify/offsets.h"
#include "tool/verify/rows.h"
#include "tool/verify/scalars.h"
#include "tool/verify/thresholds.h"

namespace foldsmith::verify {
namespace {

using enum Pattern;

bool is_among(Pattern pattern, std::initializer_list<Pattern> patterns) {
  return std::ranges::count(patterns, pattern) > 0;
}

/// Most patterns are made for what is folded. A weight must differ from place to place.
Pattern pattern_for_role(Pattern pattern, const Role& role, bool is_whole) {
  const bool suits = is_whole ? role.is_folded || is_among(pattern, {kPeaks, kVoids, kScaled})
                              : role.is_folded && is_among(pattern, {kBalanced, kSigns, kHoles});
  const bool suits_all = is_among(pattern, {kSpread, kUniform, kAwkward, kConstant, kOffset});
  return suits || suits_all || !role.limits.empty() ? pattern : kPositive;
}

/// Decides how each input of one case is drawn.
class InputDrawer {
 public:
  InputDrawer(const Kernel& kernel, const Sizes& sizes, const Roles& roles, Data data,
              const DrawnScalars& scalars, uint64_t seed)
      : kernel_(kernel),
        sizes_(sizes),
        roles_(roles),
        draw_(data.draw),
        seed_(seed),
        size_(scalars.data_size),
        patterns_(data.pattern == kMixed ? patterns_for(kernel) : std::vector{data.pattern}) {
    if (std::ranges::none_of(patterns_, has_thresholds_strewn)) return;
    Random random(seed);
    thresholds_ = find_thresholds(kernel, scalars.values, random).inputs;
  }

  /// Rows are cut at `cuts`, and each piece is drawn as a row.
  Bytes draw(size_t input, const std::set<int64_t>& cuts) const {
    const Placement& placement = sizes_.inputs[input];
    std::vector<RowDrawer> drawers;
    for (const Pattern pattern : patterns_)
      drawers.emplace_back(request_for(input, pattern), mix(seed_, input + 1));
    std::vector<int64_t> ends(cuts.upper_bound(0),
                              cuts.lower_bound(std::max<int64_t>(placement.row_length, 1)));
    ends.push_back(placement.row_length);

    Bytes bytes(placement.elements * placement.element_bytes);
    Random places(seed_);
    size_t turn = 0;
    for (int64_t first = 0; first < placement.elements; first += placement.row_length) {
      int64_t begin = 0;
      for (const int64_t end : ends) {
        drawers[turn].draw(&bytes[(first + begin) * placement.element_bytes], end - begin, places);
        turn = turn + 1 == drawers.size() ? 0 : turn + 1;
        begin = end;
      }
    }
    return bytes;
  }

 private:
  static bool has_thresholds_strewn(Pattern pattern) {
    return is_among(pattern, {kThresholds, kScalars});
  }

  RowRequest request_for(size_t input, Pattern pattern) const {
    const Operand& operand = kernel_.inputs[input];
    const Placement& placement = sizes_.inputs[input];
    RowRequest request{
        .type = operand.dtype,
        .role = roles_.inputs[input],
        .is_whole = operand.axes.size() == kernel_.shape.size() || operand.has_own_axes(),
        .voids_nan = uses(kernel_, {ExprKind::kIsNan, ExprKind::kIsFinite}),
        .elements = placement.elements,
        .rows = placement.elements / std::max<int64_t>(placement.row_length, 1)};
    if (request.is_whole) request.size = size_;
    if (has_thresholds_strewn(pattern)) request.thresholds = thresholds_[input];
    if (pattern == kThresholds) request.literals = compared_literals(kernel_);
    // A scalar's trial is about the scalar, so its first row is of the most varied kind.
    const int draw = pattern == kScalars ? 0 : draw_;
    if (has_thresholds_strewn(pattern)) pattern = kPeaks;
    // An input of the kernel's whole shape may be plain data as well.
    if (request.is_whole && !request.role.is_subscript && !is_among(pattern, {kPeaks, kPositive})) {
      request.role.limits.clear();
    }
    if (is_among(pattern, {kUniform, kAwkward, kConstant})) request.role.is_mask = false;
    request.data = {pattern_for_role(pattern, request.role, request.is_whole), draw};
    return request;
  }

  const Kernel& kernel_;
  const Sizes& sizes_;
  const Roles& roles_;
  int draw_;
  uint64_t seed_;
  double size_;
  std::vector<Pattern> patterns_;
  std::vector<std::vector<Number>> thresholds_;  ///< By input.
};

}  // namespace

Problem make_problem(const Kernel& kernel, Sizes sizes, Pattern pattern, uint64_t seed, int draw) {
  if (draw > 0) seed = mix(seed, draw);
  const Roles roles(kernel, sizes);
  DrawnScalars scalars = draw_scalars(kernel, roles, {pattern, draw}, mix(seed, 0));
  std::vector<Bytes> inputs(kernel.inputs.size());
  std::set<int64_t> cuts;
  if (has_segments(kernel)) {
    const size_t offsets = offsets_input(kernel);
    inputs[offsets] = draw_offsets(kernel, sizes, {pattern, draw}, mix(seed, offsets + 1));
    for (const Segment& segment :
         segments_of(inputs[offsets], kernel.inputs[offsets].dtype, sizes.count)) {
      cuts.insert({segment.begin, segment.begin + segment.length});
    }
  }
  const InputDrawer drawer(kernel, sizes, roles, {pattern, draw}, scalars, seed);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (kernel.inputs[i].default_bits &&
        Random(mix(mix(seed, i), static_cast<uint64_t>(pattern))).one_in(3)) {
      inputs[i] = default_values(kernel.inputs[i], sizes.inputs[i]);
    } else if (!is_offsets(kernel.inputs[i])) {
      inputs[i] = drawer.draw(i, cuts);
    }
  }
  Problem problem(kernel, std::move(sizes), std::move(inputs), std::move(scalars.values));
  problem.untouched = std::byte{1};  // A value of every type, and not what clearing leaves.
  return problem;
}

}  // namespace foldsmith::verify
