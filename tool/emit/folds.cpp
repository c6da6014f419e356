#include "tool/emit/folds.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tool/emit/source_text.h"
#include "tool/emit/together.h"
#include "tool/ir/segments.h"
#include "tool/lower/choices.h"

namespace foldsmith {
namespace {

/// Whether it is a magnitude, or -inf where a mask leaves that out.
bool is_f32_magnitude(const Expr& map) {
  if (map.type != DType::kF32) return false;
  if (map.kind == ExprKind::kSelect) {
    return is_f32_magnitude(map.operands[1]) && is_f32_magnitude(map.operands[2]);
  }
  return map.kind == ExprKind::kAbs || (map.kind == ExprKind::kLiteral && map.real == -HUGE_VAL);
}

/// Whether its reducer takes the operand of its map, and drops the signs itself.
bool takes_signs(const Accumulator& accumulator) {
  return accumulator.reducer == Reducer::kMax && accumulator.map.kind == ExprKind::kAbs &&
         accumulator.map.type == DType::kF32;
}

bool is_tried(const Accumulator& accumulator) { return info_of(accumulator.reducer).is_tried; }

size_t first_stage_of(const Workload& workload, size_t accumulator) {
  return std::ranges::find(workload.accumulator_of, accumulator) - workload.accumulator_of.begin();
}

std::string trial_name(const Workload& workload, size_t accumulator) {
  return fmt::format("trial{}", first_stage_of(workload, accumulator));
}

/// With the elements that a mask leaves out.
std::string length_of(const Stage& stage) { return stage.own ? "i64(kWindow)" : "count"; }

/// What each function of templates/trials.h takes first.
std::string trial_arguments(const Kernel& kernel, const Workload& workload, size_t accumulator) {
  return fmt::format("state.part{}, e.{}, {}", accumulator, trial_name(workload, accumulator),
                     length_of(kernel.stages[first_stage_of(workload, accumulator)]));
}

/// The type of a reducer whose state is the same in a portable kernel, but not what it does with
/// it.
std::string_view portable_type(const Accumulator& accumulator) {
  if (accumulator.reducer == Reducer::kSum && is_float(accumulator.type))
    return "PortableSum<{type}>";
  if (accumulator.reducer == Reducer::kTriedNorm) return "TriedPortableSquares<{type}>";
  if (accumulator.reducer == Reducer::kTriedKeptMoments) return "TriedPortableMoments<{type}>";
  return info_of(accumulator.reducer).device_type;
}

std::string reducer_type(const Kernel& kernel, const Workload& workload, size_t index) {
  const Accumulator& accumulator = workload.accumulators[index];
  const std::string_view type = value_type(accumulator.type);
  if (accumulator.reducer == Reducer::kSum && is_plain_byte(accumulator.map)) {
    return fmt::format("ByteSum<{}, {}>", type, is_signed(kernel.inputs[0].dtype));
  }
  if (takes_signs(accumulator)) return "PeakOfSigned";
  if (accumulator.reducer == Reducer::kMax && is_f32_magnitude(accumulator.map)) return "Peak";
  const std::string_view pattern =
      kernel.portable ? portable_type(accumulator) : info_of(accumulator.reducer).device_type;
  return fmt::format(fmt::runtime(pattern), fmt::arg("type", type),
                     fmt::arg("ranks", accumulator.ranks),
                     fmt::arg("index", value_type(workload.index_type)));
}

class FoldWriter {
 public:
  FoldWriter(const Kernel& kernel, const Workload& workload, ExpressionWriter& expressions)
      : kernel_(kernel), workload_(workload), expressions_(expressions) {}

  std::string write() {
    for (size_t i = 0; i < workload_.accumulators.size(); ++i) {
      if (is_custom(i)) {
        write_custom(i);
      } else {
        write_built_in(i);
      }
      if (const std::optional<Expr>& where = workload_.accumulators[i].where) {
        append(text_, "  FS_DEVICE bool keeps{}(const Element& e) const {{ return {}; }}\n", i,
               expressions_.write(*where));
      }
    }
    write_state();
    write_lane_steps();
    write_rare_cases();
    write_retrials();
    return text_;
  }

 private:
  bool is_custom(size_t accumulator) const {
    return workload_.accumulators[accumulator].reducer == Reducer::kCustom;
  }

  void write_built_in(size_t index) {
    const Accumulator& accumulator = workload_.accumulators[index];
    if (info_of(accumulator.reducer).calls_exp && accumulator.type == DType::kF64) {
      expressions_.note_device_libraries();
    }
    std::string map = write_map(accumulator);
    if (is_tried(accumulator)) map = fmt::format("e.{}.of({})", trial_name(workload_, index), map);
    append(text_, R"(
  using Reducer{0} = {1};
  using State{0} = Reducer{0}::State;
  FS_DEVICE {2} map{0}(const Element& e) const {{ return {3}; }}
)",
           index, reducer_type(kernel_, workload_, index), value_type(accumulator.map.type), map);
  }

  /// A portable sum is never -0. But it starts from 0, so with a negated term it is `0 - x`.
  std::string write_map(const Accumulator& accumulator) {
    const Expr& map = takes_signs(accumulator) ? accumulator.map.operands[0] : accumulator.map;
    const std::string text = expressions_.write(map);
    const bool is_square = map.kind == ExprKind::kMultiply && map.operands[0] == map.operands[1];
    const bool may_negate = !map.operands.empty() && map.kind != ExprKind::kAbs && !is_square &&
                            !(map.kind == ExprKind::kCast && map.operands[0].operands.empty());
    const bool adds =
        accumulator.reducer == Reducer::kSum || accumulator.reducer == Reducer::kPortableMean;
    const bool is_f32_sum = adds && map.type == DType::kF32;
    return kernel_.portable && is_f32_sum && may_negate ? "keep_zero_sign(" + text + ")" : text;
  }

  void write_custom(size_t index) {
    const std::vector<StateField>& fields =
        kernel_.stages[workload_.accumulators[index].custom_stage].state;
    const auto each = [&](Expr StateField::* expr) {
      return join(fields.size(), ",\n            ",
                  [&](size_t i) { return expressions_.write(fields[i].*expr); });
    };
    const std::string members = join(fields.size(), "", [&](size_t i) {
      const DType type = fields[i].dtype == DType::kBool ? DType::kU32 : fields[i].dtype;
      return fmt::format("    {} field{};\n", value_type(type), i);
    });
    append(text_, R"(
#pragma pack(push, 4)
  struct State{0} {{
{1}  }};
#pragma pack(pop)
  FS_DEVICE State{0} identity{0}() const {{
    return {{{2}}};
  }}
  FS_DEVICE State{0} lift{0}(const Element& e) const {{
    return {{{3}}};
  }}
  FS_DEVICE State{0} combine{0}(State{0} a, State{0} b) const {{
    return {{{4}}};
  }}
)",
           index, members, each(&StateField::identity), each(&StateField::map),
           each(&StateField::combine));
  }

  /// Each pattern is given the accumulator's number.
  std::string each_accumulator(std::string_view built_in, std::string_view custom,
                               std::string_view separator = ",\n            ") const {
    return join(workload_.accumulators.size(), separator, [&](size_t i) {
      return fmt::format(fmt::runtime(is_custom(i) ? custom : built_in), i);
    });
  }

  template <class Write>
  std::string join_accumulators(Write write) const {
    return join(workload_.accumulators.size(), ",\n            ", write);
  }

  std::string lift(size_t i) const {
    std::string state = is_custom(i) ? fmt::format("lift{}(e)", i)
                                     : fmt::format("As<Reducer{0}>::lift(map{0}(e), e.index)", i);
    if (!workload_.accumulators[i].where) return state;
    return fmt::format("keeps{0}(e) ? {1} : identity().part{0}", i, state);
  }

  std::string eps_argument(size_t accumulator) const {
    const std::optional<Expr>& eps = workload_.accumulators[accumulator].eps;
    return eps ? ", " + expressions_.write(*eps) : "";
  }

  /// If it adds up zeros outside the mask of some moments: their accumulator. Reading the elements
  /// as they do, it shares their choices and their count.
  std::optional<size_t> moments_with_mask_of(const Accumulator& sum) const {
    if (!info_of(sum.reducer).adds && sum.reducer != Reducer::kTriedMean) return std::nullopt;
    const Expr& map = sum.map;
    const bool is_masked =
        map.kind == ExprKind::kCast ||
        (map.kind == ExprKind::kSelect && map.operands[2] == Expr{.type = map.type});
    for (size_t i = 0; is_masked && i < workload_.accumulators.size(); ++i) {
      const Accumulator& other = workload_.accumulators[i];
      const bool is_moments = !is_custom(i) && !info_of(other.reducer).has_index;
      if (is_moments && other.where == map.operands[0]) return i;
    }
    return std::nullopt;
  }

  /// Whether it has 64 bits for a number that cannot exceed the Program's `count`.
  bool is_wide_count(size_t i) const {
    const Accumulator& accumulator = workload_.accumulators[i];
    return accumulator.reducer == Reducer::kSum && accumulator.type == DType::kU64 &&
           accumulator.map.kind == ExprKind::kCast &&
           accumulator.map.operands[0].type == DType::kBool && !has_segments(kernel_);
  }

  std::string combine(size_t i) const {
    if (is_custom(i)) return fmt::format("combine{0}(a.part{0}, b.part{0})", i);
    const std::string state = fmt::format("As<Reducer{0}>::combine(a.part{0}, b.part{0})", i);
    return is_wide_count(i) ? fmt::format("count_among(count, {})", state) : state;
  }

  std::string absorb(size_t i) const {
    const std::optional<size_t> mask =
        workload_.accumulators[i].where ? i : moments_with_mask_of(workload_.accumulators[i]);
    const bool has_where = mask.has_value();
    const std::string keeps =
        fmt::format("[&](const Element& e) FS_INLINE {{ return keeps{}(e); }}", mask.value_or(i));
    if (is_custom(i)) {
      return fmt::format(
          "absorb_one_by_one(state.part{0}, {1}, identity{0}(),\n"
          "                [&](int i) FS_INLINE {{ return lift{0}(batch[i]); }},\n"
          "                [&](State{0} a, State{0} b) FS_INLINE {{ return combine{0}(a, b); }})",
          i, has_where ? fmt::format("KeptBatch(batch, {})", keeps) : "batch");
    }
    const std::string operands =
        fmt::format("state.part{0}, batch, [&](int i) FS_INLINE {{ return map{0}(batch[i]); }}", i);
    const Accumulator& accumulator = workload_.accumulators[i];
    if (accumulator.reducer == Reducer::kSum && is_mostly_zero(accumulator.map, kernel_)) {
      return fmt::format("absorb_rarely<Reducer{}>({}{})", i, operands,
                         write_may_be_unusual(accumulator.map, kernel_, expressions_));
    }
    const std::string last = is_tried(accumulator) ? "" : eps_argument(i);
    return has_where ? fmt::format("absorb_kept<Reducer{}>({}, {}{})", i, operands, keeps, last)
                     : fmt::format("Reducer{}::absorb({}{})", i, operands, last);
  }

  void write_state() {
    constexpr std::string_view kPart = "    State{0} part{0};\n";
    append(text_, R"(
  struct State {{
{}  }};
  static_assert(sizeof(State) == {}, "the workspace is sized for this");
  FS_DEVICE State identity() const {{
    return {{{}}};
  }}
  template <template <class> class As = AsItIs>
  FS_DEVICE State lift(const Element& e) const {{
    return {{{}}};
  }}
  template <template <class> class As = AsItIs>
  FS_DEVICE State combine(State a, State b) const {{
    return {{{}}};
  }}
)",
           each_accumulator(kPart, kPart, ""), workload_.state_bytes,
           each_accumulator("Reducer{0}::identity()", "identity{0}()"),
           join_accumulators([&](size_t i) { return lift(i); }),
           join_accumulators([&](size_t i) { return combine(i); }));
    const bool takes_care =
        !workload_.scale_words.empty() || std::ranges::any_of(workload_.accumulators, is_tried);
    if (kernel_.portable && takes_care) return;
    append(text_, R"(  template <class Batch>
  FS_DEVICE State absorb(State state, const Batch& batch) const {{
    constexpr int kDepth = Batch::kDepth;
    return {{{}}};
  }}
)",
           join_accumulators([&](size_t i) { return absorb(i); }));
  }

  bool has(Reducer reducer) const {
    return std::ranges::count(workload_.accumulators, reducer, &Accumulator::reducer) > 0;
  }

  /// What templates/lanes.h may do in place of a tree of merges.
  void write_lane_steps() {
    using enum Reducer;
    if (has(kCustom)) return;
    append(text_, "  static constexpr bool kMergesByWord = {};\n",
           each_accumulator("kIsMergedByWord<Reducer{0}>", "", " && "));
    if (!has(kMoments) && !has(kScaledMoments) && !has(kLogSumExp)) return;
    append(text_, R"(  static constexpr bool kCombinesInRounds = true;
  template <class Wave>
  FS_DEVICE State across(const Wave& wave, State state) const {{
    return {{{}}};
  }}
)",
           join_accumulators([&](size_t i) {
             return is_wide_count(i)
                        ? fmt::format("count_across(wave, count, state.part{})", i)
                        : fmt::format("wave.template combine<Reducer{0}>(state.part{0})", i);
           }));
  }

  void write_rare_cases() {
    const std::vector<int>& words = workload_.scale_words;
    if (!words.empty() || has(Reducer::kMoments)) {
      text_ += "  static constexpr bool kHasRareCases = true;\n";
    }
    const auto count = [&](bool ReducerInfo::* flag) {
      return std::ranges::count(workload_.accumulators, true, [=](const Accumulator& accumulator) {
        return info_of(accumulator.reducer).*flag;
      });
    };
    if (words.empty()) return;
    append(text_, "  static constexpr bool kRescales = {};\n", count(&ReducerInfo::rescales) > 0);
    append(
        text_, "  static FS_DEVICE bool is_scale(u32 word) {{ return {}; }}\n",
        join(words.size(), " || ", [&](size_t i) { return fmt::format("word == {}", words[i]); }));
    if (!kernel_.portable) return;
    write_test("look_ordinary", /*takes_eps=*/true);
    write_test("are_harmless", /*takes_eps=*/false);
  }

  void write_retrials() {
    const auto each = [&](std::string_view pattern) {
      return join(workload_.accumulators.size(), "", [&](size_t i) {
        if (!is_tried(workload_.accumulators[i])) return std::string();
        return fmt::format(fmt::runtime(pattern), i,
                           trial_arguments(kernel_, workload_, i) + eps_argument(i));
      });
    };
    if (std::ranges::none_of(workload_.accumulators, is_tried)) return;
    append(text_, R"(  static constexpr bool kIsTried = true;
  FS_DEVICE bool is_doubtful(State state, const Row& e) const {{
    bool any = false;
{}    return any;
  }}
  FS_DEVICE void revise(State state, Row& e) const {{
{}  }}
)",
           each("    any |= Reducer{}::is_doubtful({});\n"), each("    Reducer{}::revise({});\n"));
  }

  /// One of the tests of fold_in_order(), which each reducer with scaled values must pass.
  void write_test(std::string_view name, bool takes_eps) {
    append(text_, R"(  template <int kCount, bool kOneRow>
  FS_DEVICE bool {}(const State* states) const {{
    bool all = true;
)",
           name);
    for (size_t i = 0; i < workload_.accumulators.size(); ++i) {
      const Accumulator& accumulator = workload_.accumulators[i];
      if (info_of(accumulator.reducer).scaled_values == 0) continue;
      const std::string eps = accumulator.eps ? expressions_.write(*accumulator.eps) : "0";
      append(text_,
             "    all &= Reducer{0}::{1}<kCount, kOneRow>(\n"
             "        [&](int i) FS_INLINE {{ return states[i].part{0}; }}{2});\n",
             i, name, takes_eps ? ", " + eps : "");
    }
    text_ += "    return all;\n  }\n";
  }

  const Kernel& kernel_;
  const Workload& workload_;
  ExpressionWriter& expressions_;
  std::string text_;
};

}  // namespace

std::string write_argument_members(const Kernel& kernel) {
  const auto pointer_to = [](std::string_view qualifier, DType type) {
    return fmt::format(fmt::runtime(is_4_bit(type) ? "Packed<{}{}>" : "{}{}*"), qualifier,
                       storage_type(type));
  };
  std::string text;
  for (size_t i = 0; i < kernel.inputs.size(); ++i) {
    append(text, "  {} in{};\n", pointer_to("const ", kernel.inputs[i].dtype), i);
  }
  for (size_t i = 0; i < kernel.outputs.size(); ++i) {
    append(text, "  {} out{};\n", pointer_to("", kernel.outputs[i].dtype), i);
  }
  for (size_t i = 0; i < kernel.scalars.size(); ++i) {
    append(text, "  {} scalar{};\n", scalar_type(kernel.scalars[i]), i);
  }
  return text;
}

std::string write_folds(const Kernel& kernel, const Workload& workload,
                        ExpressionWriter& expressions) {
  return FoldWriter(kernel, workload, expressions).write();
}

std::string write_trials(const Kernel& kernel, const Workload& workload) {
  return join(workload.accumulators.size(), "", [&](size_t i) {
    if (!is_tried(workload.accumulators[i])) return std::string();
    return fmt::format("    {}::Attempt {};\n", reducer_type(kernel, workload, i),
                       trial_name(workload, i));
  });
}

std::string write_result(const FoldResult& result, const Kernel& kernel, const Workload& workload,
                         size_t place) {
  const Stage& stage = kernel.stages[place];
  const int accumulator = workload.accumulator_of[place];
  const std::string state = is_tried(workload.accumulators[accumulator])
                                ? fmt::format("Reducer{}::concluded({})", accumulator,
                                              trial_arguments(kernel, workload, accumulator))
                                : fmt::format("state.part{}", accumulator);
  const std::string count =
      result.count_stage < 0 ? length_of(stage) : fmt::format("e.value{}", result.count_stage);
  // It reads no other stage, and has no call of a device library.
  const std::string eps = stage.eps ? ExpressionWriter({}).write(*stage.eps) : "0";
  return fmt::format(fmt::runtime(result.pattern), fmt::arg("state", state),
                     fmt::arg("reducer", fmt::format("Reducer{}", accumulator)),
                     fmt::arg("type", value_type(stage.acc_dtype)), fmt::arg("count", count),
                     fmt::arg("largest", stage.ranking.largest),
                     fmt::arg("result", value_type(stage.result_type)), fmt::arg("length", "count"),
                     fmt::arg("eps", eps),
                     fmt::arg("correction", float_literal(stage.correction, stage.acc_dtype)));
}

std::string stored_value(const Kernel& kernel, const Stage& stage, const std::string& value) {
  // bf16 and fp8 get one NaN from their conversions.
  const bool keeps_payload = stage.out_dtype != DType::kBF16 && !is_minifloat(stage.out_dtype);
  const bool is_canonical = kernel.portable && is_float(stage.finish.type) && keeps_payload;
  return is_canonical ? fmt::format("canonical_nan(widen({}))", value) : value;
}

}  // namespace foldsmith
