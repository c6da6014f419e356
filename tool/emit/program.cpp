#include "tool/emit/program.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>

#include "tool/emit/column_sums.h"
#include "tool/emit/folds.h"
#include "tool/emit/rankings.h"
#include "tool/emit/searches.h"
#include "tool/emit/source_text.h"
#include "tool/emit/subscripts.h"
#include "tool/emit/together.h"
#include "tool/ir/segments.h"
#include "tool/lower/column_sums.h"
#include "tool/lower/partners.h"

namespace foldsmith {
namespace {

constexpr std::string_view kEachElement = R"(#pragma unroll
    for (int i = 0; i < kCount; ++i) {
    Element& e = all[i];
    Held& held = helds[i];
)";

bool is_gathered(const Operand& input) { return input.subscripts && input.has_own_axes(); }

/// Whether it is not loaded with the other inputs, but follows from them.
bool is_followed(const Operand& input) { return is_gathered(input) || is_partner(input); }

class ProgramWriter {
 public:
  ProgramWriter(const std::string& name, const Computation& computation, Memory memory,
                ExpressionWriter& expressions)
      : name_(name),
        computation_(computation),
        schedule_(computation.schedule(memory)),
        kernel_(schedule_.kernel),
        window_(computation.demands.space.window),
        expressions_(expressions) {}

  std::string write() {
    expressions_.use_stages_of(kernel_);
    append(text_, "struct {} {{\n{}  i64 count;\n", name_, write_argument_members(kernel_));
    for (const int dim : computation_.dims_read) append(text_, "  i64 dim{};\n", dim);
    write_constants();
    text_ += write_selection_constants(schedule_);
    text_ += write_address_functions(kernel_);
    write_row();
    write_element();
    write_stores();
    text_ += write_column_sums(kernel_, expressions_);
    text_ += "};\n";
    int earlier_bytes = 0;
    for (int level = 0; level < schedule_.last_pass(); ++level) {
      write_level(level, earlier_bytes);
      earlier_bytes += schedule_.levels[level].state_bytes;
      write_scans(level, earlier_bytes);
      earlier_bytes += schedule_.scans[level].state_bytes;
    }
    if (!schedule_.rankings.empty()) text_ += write_rankings(name_, schedule_, expressions_);
    return text_;
  }

 private:
  enum class Scope : uint8_t { kRow, kElement };

  // These join what write(number) gives for each input, axis, or needed stage of a scope.

  template <class Write>
  std::string each_input(Scope scope, Write write) const {
    return join(kernel_.inputs.size(), "", [&](size_t i) {
      if (kernel_.inputs[i].is_table()) return std::string();
      const bool is_per_row = kernel_.is_per_row(kernel_.inputs[i]);
      return is_per_row == (scope == Scope::kRow) ? write(i) : std::string();
    });
  }

  template <class Write>
  std::string each_coordinate(Scope scope, Write write) const {
    return join(kernel_.shape.size(), "", [&](size_t axis) {
      const bool is_own = kernel_.reduces(static_cast<int>(axis)) == (scope == Scope::kElement);
      return is_own && computation_.access_of_coordinate[axis] >= 0 ? write(axis) : std::string();
    });
  }

  template <class Write>
  std::string each_stage(Scope scope, Write write) const {
    return join(kernel_.stages.size(), "", [&](size_t i) {
      const bool per_element = kernel_.stages[i].is_per_element();
      const bool is_own = per_element == (scope == Scope::kElement) && !kernel_.stages[i].ranks();
      return is_own && schedule_.timings[i].is_needed ? write(i) : std::string();
    });
  }

  template <class Write>
  std::string each_output(Scope scope, Write write) const {
    return each_stage(scope, [&](size_t i) {
      const Stage& stage = kernel_.stages[i];
      if (!stage.is_stored() || is_summed(kernel_, stage)) return std::string();
      return write(stage, kernel_.inputs.size() + stage.output,
                   stored_value(kernel_, stage, fmt::format("e.value{}", i)));
    });
  }

  /// The element that a null pointer reads as; empty if the input has no default.
  std::string default_of(size_t slot) const {
    const Operand& input = kernel_.inputs[slot];
    if (!input.default_bits) return "";
    return fmt::format("bit_cast<{}>(u{}{{{:#x}}})", storage_type(input.dtype),
                       8 * size_of(input.dtype), *input.default_bits);
  }

  std::string value_member(size_t place) const {
    const Stage& stage = kernel_.stages[place];
    if (!stage.at.empty() && stage.kind == StageKind::kPerElement) {
      return fmt::format("    {0} value{1};\n    Address address_of{2};\n",
                         value_type(stage.finish.type), place, stage.output);
    }
    if (stage.state.empty())
      return fmt::format("    {} value{};\n", value_type(stage.finish.type), place);
    return join(stage.state.size(), "", [&](size_t i) {
      return fmt::format("    {} field{}_{};\n", value_type(stage.state[i].dtype), place, i);
    });
  }

  std::string members(Scope scope) const {
    return each_input(scope,
                      [&](size_t i) {
                        return fmt::format("    {}<{}> in{};\n",
                                           scope == Scope::kRow ? "AsStored" : "Picked",
                                           storage_type(kernel_.inputs[i].dtype), i);
                      }) +
           each_coordinate(scope,
                           [](size_t axis) { return fmt::format("    i64 coord{};\n", axis); }) +
           (reads_segment(scope) ? "    i64 segment;\n" : "") +
           each_stage(scope, [&](size_t i) { return value_member(i); });
  }

  bool reads_segment(Scope scope) const {
    return scope == Scope::kRow && computation_.access_of_segment >= 0;
  }

  std::string coordinates(Scope scope) const {
    const std::string segment =
        fmt::format("    e.segment = at.offset[{}];\n", computation_.access_of_segment);
    return (reads_segment(scope) ? segment : "") + each_coordinate(scope, [&](size_t axis) {
             // Within windows, a vector starts at a multiple of its length. Told so, the compiler
             // knows each element's low bits.
             const bool is_aligned = window_ > 0 && axis + 1 == kernel_.shape.size();
             return fmt::format(
                 fmt::runtime(is_aligned
                                  ? "    e.coord{} = ((at.offset[{}] - i) & -Shape::kDepth) | i;\n"
                                  : "    e.coord{} = at.offset[{}];\n"),
                 axis, computation_.access_of_coordinate[axis]);
           });
  }

  void write_constants() {
    const size_t levels = schedule_.levels.size();
    const Work& work = schedule_.work;
    const auto may_alias = [](const Operand& output) { return output.may_alias >= 0; };
    append(text_, R"(
  using Place = fs::Place<{}>;
  static constexpr int kLevels = {};
  static constexpr int kLastPass = {};
  static constexpr int kWindow = {};
  static constexpr bool kReplacesWindows = {};
  static constexpr bool kStoresElements = {};
  static constexpr bool kAliasesResults = {};
  static constexpr bool kOneTrip = {};
  static constexpr bool kCrowdsRegisters = {};
  static constexpr bool kHasViews = {};
  struct Rankings;
{}  template <int kLevel>
  using Level = typename Nth<kLevel, {}void>::Type;
)",
           computation_.demands.space.accesses.size(), work.levels, levels, window_,
           window_ > 0 && std::ranges::any_of(kernel_.outputs, may_alias), work.stores_elements,
           work.aliases_results, work.is_one_trip(), work.reads_index || work.state_bytes > 16,
           std::ranges::any_of(kernel_.inputs, is_followed),
           join(levels, "", [](size_t i) { return fmt::format("  struct Level{};\n", i); }),
           join(levels, "", [](size_t i) { return fmt::format("Level{}, ", i); }));
    write_order();
    if (const Operand* offsets = offsets_of(kernel_)) {
      append(text_, "  FS_DEVICE auto offset(u64 entry) const {{ return in{}[entry]; }}\n",
             offsets - kernel_.inputs.data());
    }
  }

  void write_order() {
    const auto levels_with = [](const std::vector<Workload>& workloads) {
      uint32_t levels = 0;
      for (size_t i = 0; i < workloads.size(); ++i)
        levels |= (workloads[i].state_bytes > 0 ? 1U : 0) << i;
      return levels;
    };
    append(text_, R"(  static constexpr u32 kFoldLevels = {:#b};
  static constexpr u32 kScanLevels = {:#b};
  static constexpr u32 kScansRead[] = {{{:#b}}};
  static constexpr bool kReverses = {};
  template <int kLevel>
  struct Scan;
)",
           levels_with(schedule_.levels), levels_with(schedule_.scans),
           fmt::join(schedule_.scans_read, ", "),
           std::ranges::any_of(kernel_.stages, &Stage::reverse));
  }

  void write_row() {
    const auto load = [&](size_t i) {
      const std::string absent = default_of(i);
      return fmt::format("    e.in{0} = {1}in{0}[at.offset[{0}]];\n", i,
                         absent.empty() ? "" : fmt::format("!in{} ? {} : ", i, absent));
    };
    const auto settle = [&](size_t i) {
      if (kernel_.stages[i].folds()) return std::string();
      return fmt::format("    if constexpr (kPass == {}) e.value{} = {};\n",
                         schedule_.timings[i].ready, i,
                         expressions_.write(kernel_.stages[i].finish));
    };
    append(text_, R"(
  struct Row {{
{}{}  }};
  FS_DEVICE Row load_row(const Place& at) const {{
    Row e;
{}{}    return e;
  }}
  template <int kPass>
  FS_DEVICE void settle(Row& e) const {{
{}  }}
)",
           members(Scope::kRow),
           join(schedule_.levels.size(), "",
                [&](size_t i) { return write_trials(kernel_, schedule_.levels[i]); }),
           each_input(Scope::kRow, load), coordinates(Scope::kRow),
           each_stage(Scope::kRow, settle));
  }

  std::string address_of(const Stage& stage) {
    return write_address(kernel_.inputs.size() + stage.output, stage.at, expressions_);
  }

  /// The Program's member that gives the Address of a view's element.
  std::string view_function(size_t view) {
    if (!is_gathered(kernel_.inputs[view])) return "";
    const std::vector<Expr>& subscripts = *kernel_.inputs[view].subscripts;
    const auto pick = [&](size_t i) {
      const bool is_read = std::ranges::any_of(subscripts, [&](const Expr& subscript) {
        return has_leaf(subscript, ExprKind::kInput, static_cast<int>(i));
      });
      return is_read ? pick_input(i) : "";
    };
    return fmt::format(R"(  template <class Shape>
  FS_DEVICE Address view{}(const Loaded<Shape>& loaded, int i, const Place& at) const {{
    Element e;
    e.index = e.start = at.index();
    e.step = 0;
{}{}    return {};
  }}
)",
                       view, each_input(Scope::kElement, pick), coordinates(Scope::kElement),
                       write_address(view, subscripts, expressions_));
  }

  static std::string pick_input(size_t i) {
    return fmt::format("    e.in{0} = pick(loaded.in{0}, i);\n", i);
  }

  std::string compute(size_t place) {
    const Timing& timing = schedule_.timings[place];
    if (const Stage& stage = kernel_.stages[place]; stage.scans()) {
      const auto copy = [&](const std::string& member) {
        return fmt::format("    if constexpr (({0:#b} >> kPass & 1) != 0) e.{1} = held.{1};\n",
                           timing.passes, member);
      };
      if (!stage.is_custom()) return copy(fmt::format("value{}", place));
      return join(stage.state.size(), "",
                  [&](size_t i) { return copy(fmt::format("field{}_{}", place, i)); });
    }
    const auto in = [&](uint32_t passes, const std::string& statement) {
      return fmt::format("    if constexpr (((kAgain ? {:#b} : {:#b}) >> kPass & 1) != 0) {};\n",
                         timing.is_held ? 0 : timing.passes_again, passes, statement);
    };
    const Stage& stage = kernel_.stages[place];
    const uint32_t computing = timing.is_held ? timing.passes & -timing.passes : timing.passes;
    const std::string together = write_together(kernel_, place, expressions_);
    std::string text =
        together.empty()
            ? in(computing, fmt::format("e.value{} = {}", place, expressions_.write(stage.finish)))
            : fmt::format("    }}\n{}{}", in(computing, together), kEachElement);
    if (!stage.at.empty()) {
      append(text, "    if constexpr (kPass == kLastPass) e.address_of{} = {};\n", stage.output,
             address_of(stage));
    } else if (timing.is_held) {
      text += in(computing, fmt::format("held.value{0} = e.value{0}", place)) +
              in(timing.passes - computing, fmt::format("e.value{0} = held.value{0}", place));
      append(text, "    if constexpr (kAgain) e.value{0} = afresh(held.value{0});\n", place);
    }
    return text;
  }

  void write_element() {
    const auto held = [&](size_t i) { return schedule_.timings[i].is_held ? value_member(i) : ""; };
    const auto vector = [&](size_t i) {
      return fmt::format("    InputVector<{0}, Shape, {1}> in{1};\n",
                         storage_type(kernel_.inputs[i].dtype), i);
    };
    const auto follow = [&](size_t i) {
      if (is_partner(kernel_.inputs[i])) {
        const std::vector<Expr>& from = kernel_.inputs[i].subscripts.value();
        return fmt::format("      take_partners<{}>(in{}, in{});\n", from[1].integer, i,
                           from[0].slot);
      }
      if (!is_gathered(kernel_.inputs[i])) return std::string();
      return fmt::format(
          R"(      gather(in{0}, p.in{0} + at.offset[{0}], column.offset[{0}], depth.offset[{0}],
             [&](int c, int d) FS_INLINE {{
               return p.view{0}(*this, d * Shape::kColumns + c, at.moved(column, c).moved(depth, d));
             }});
)",
          i);
    };
    const auto load = [&](size_t i) {
      if (is_followed(kernel_.inputs[i])) return std::string();
      const std::string absent = default_of(i);
      return fmt::format(
          "      {1}in{0}.load(p.in{0} + at.offset[{0}], column.offset[{0}], depth.offset[{0}]);\n",
          i,
          absent.empty() ? ""
                         : fmt::format("if (!p.in{0}) in{0}.fill({1});\n      else ", i, absent));
    };
    append(text_, R"(
  struct Element : Row {{
    i64 index;
    int step;
    i64 start;
{}  }};
  struct Held {{
{}  }};
  template <class Shape>
  struct Loaded {{
{}    FS_DEVICE void load(const {}& p, const Place& at, const Place& column, const Place& depth) {{
{}    }}
    FS_DEVICE void follow(const {}& p, const Place& at, const Place& column, const Place& depth) {{
{}    }}
  }};
{}  template <class Shape>
  FS_DEVICE Element element(const Row& row, const Loaded<Shape>& loaded, int i,
                            const Place& at, i64 start) const {{
    Element e;
    static_cast<Row&>(e) = row;
    e.index = at.index();
    e.step = i / Shape::kColumns;
    e.start = start;
{}{}    return e;
  }}
  template <int kPass, int kCount, int kDepth, bool kAgain = false>
  FS_DEVICE void compute(Element* all, Held* helds) const {{
{}{}    }}
  }}
)",
           members(Scope::kElement), each_stage(Scope::kElement, held),
           each_input(Scope::kElement, vector), name_, each_input(Scope::kElement, load), name_,
           each_input(Scope::kElement, follow),
           each_input(Scope::kElement, [&](size_t i) { return view_function(i); }),
           each_input(Scope::kElement, pick_input), coordinates(Scope::kElement), kEachElement,
           each_stage(Scope::kElement, [&](size_t i) { return compute(i); }));
  }

  void write_stores() {
    // A cast has done all that a second conversion to bf16 would.
    const auto widened = [&](const Stage& stage, std::string_view value) {
      const bool is_done =
          stage.out_dtype == DType::kBF16 && rounds_to_bf16(through_names(stage.finish, kernel_));
      return fmt::format(fmt::runtime(is_done ? "AlreadyBf16{{{}}}" : "widen({})"), value);
    };
    const auto vector = [&](const Stage& stage, size_t track, const std::string&) {
      if (schedule_.peaks.contains(stage.output)) {
        return fmt::format("    QuantisedVector<{}, Shape, {}> out{};\n",
                           storage_type(stage.out_dtype), track, stage.output);
      }
      const std::string addresses =
          fmt::format("    Address addresses{}[Shape::kColumns * Shape::kDepth];\n", stage.output);
      return (stage.at.empty() ? "" : addresses) +
             fmt::format("    OutputVector<{}, decltype({}), Shape, {}> out{};\n",
                         storage_type(stage.out_dtype),
                         widened(stage, fmt::format("{}()", value_type(stage.finish.type))), track,
                         stage.output);
    };
    const auto set = [&](const Stage& stage, size_t, const std::string& value) {
      if (const auto peak = schedule_.peaks.find(stage.output); peak != schedule_.peaks.end()) {
        const bool rounds = stage.finish.kind == ExprKind::kRound;
        const std::vector<Expr>& of = (rounds ? stage.finish.operands[0] : stage.finish).operands;
        return fmt::format("      out{}.set(i, {{{}, {}, {}}}, e.value{});\n", stage.output,
                           write_reference(of[0]), write_reference(of[1]), write_reference(of[2]),
                           peak->second);
      }
      const std::string address =
          fmt::format("      addresses{0}[i] = e.address_of{0};\n", stage.output);
      return (stage.at.empty() ? "" : address) +
             fmt::format("      out{}.set(i, {});\n", stage.output, widened(stage, value));
    };
    const auto store = [](const Stage& stage, size_t track, const std::string&) {
      const std::string where = fmt::format(
          "p.out{0} + at.offset[{1}], column.offset[{1}], depth.offset[{1}]", stage.output, track);
      return stage.at.empty()
                 ? fmt::format("      out{}.store({});\n", stage.output, where)
                 : fmt::format("      scatter(out{0}, {1}, addresses{0});\n", stage.output, where);
    };
    const auto store_result = [&](const Stage& stage, size_t track, const std::string& value) {
      if (is_per_window(kernel_, stage)) return std::string();
      if (!stage.at.empty()) {
        return fmt::format("    deposit(out{} + at.offset[{}], {}, convert<{}>({}));\n",
                           stage.output, track, address_of(stage), storage_type(stage.out_dtype),
                           value);
      }
      return fmt::format("    out{}[at.offset[{}]] = convert<{}>({});\n", stage.output, track,
                         storage_type(stage.out_dtype), value);
    };
    const auto store_window = [&](const Stage& stage, size_t track, const std::string& value) {
      if (!is_per_window(kernel_, stage)) return std::string();
      return fmt::format(
          "    if ((at.offset[{1}] & (kWindow - 1)) == 0) out{0}[at.offset[{1}] >> {2}] = "
          "convert<{3}>({4});\n",
          stage.output, track, std::countr_zero(static_cast<unsigned>(window_)),
          storage_type(stage.out_dtype), value);
    };
    append(text_, R"(
  template <class Shape>
  struct Stored {{
{}    FS_DEVICE void set(int i, const Element& e) {{
{}    }}
    FS_DEVICE void store(const {}& p, const Place& at, const Place& column, const Place& depth) {{
{}    }}
  }};
  FS_DEVICE void store_row(const Row& e, const Place& at) const {{
{}  }}
  FS_DEVICE void store_window(const Row& e, const Place& at) const {{
{}  }}
)",
           each_output(Scope::kElement, vector), each_output(Scope::kElement, set), name_,
           each_output(Scope::kElement, store), each_output(Scope::kRow, store_result),
           each_output(Scope::kRow, store_window));
  }

  std::string keep(size_t place, const Workload& workload) const {
    const Stage& stage = kernel_.stages[place];
    const int accumulator = workload.accumulator_of[place];
    if (stage.is_custom()) {
      return join(stage.state.size(), "", [&](size_t i) {
        return fmt::format("    e.field{0}_{1} = state.part{2}.field{1};\n", place, i, accumulator);
      });
    }
    return fmt::format("    e.value{} = {};\n", place,
                       write_result(schedule_.results[place], kernel_, workload, place));
  }

  std::string write_folds_of(const Workload& workload) {
    const std::string results = join(kernel_.stages.size(), "", [&](size_t i) {
      return workload.accumulator_of[i] < 0 ? "" : keep(i, workload);
    });
    return fmt::format(R"(  static constexpr u64 kInputsRead = {:#x};
{}  FS_DEVICE void keep(State state, Row& e) const {{
{}  }}
)",
                       inputs_read(workload), write_folds(kernel_, workload, expressions_),
                       results);
  }

  /// A bit for each input that a level's results depend on; all if they depend on a row's place in
  /// any other way.
  uint64_t inputs_read(const Workload& level) const {
    std::vector<uint64_t> of_stage(kernel_.stages.size());
    uint64_t of_level = 0;
    for (size_t i = 0; i < of_stage.size(); ++i) {
      const auto add = [&](const Expr& node) {
        const bool is_input = node.kind == ExprKind::kInput;
        if (is_input) of_stage[i] |= uint64_t{1} << node.slot;
        if (is_reference(node)) of_stage[i] |= of_stage[node.stage];
        return (is_input && is_followed(kernel_.inputs[node.slot])) ||
               (node.kind == ExprKind::kCoord && !kernel_.reduces(node.slot)) ||
               node.kind == ExprKind::kSegment;
      };
      for (const Expr* expr : kernel_.stages[i].expressions()) {
        if (any_node(*expr, add)) of_stage[i] = UINT64_MAX;
      }
      if (level.accumulator_of[i] >= 0) of_level |= of_stage[i];
    }
    return of_level;
  }

  void write_level(int level, int earlier_bytes) {
    const Workload& workload = schedule_.levels[level];
    if (workload.state_bytes == 0)
      return append(text_, "\nstruct {0}::Level{1} : {0} {{}};\n", name_, level);
    append(text_, R"(
struct {0}::Level{1} : {0} {{
  static constexpr int kEarlierStateBytes = {2};
{3}{4}}};
)",
           name_, level, earlier_bytes,
           schedule_.searches[level] < 0 ? write_folds_of(workload)
                                         : write_search(schedule_, level, expressions_),
           write_sifted(schedule_, level, expressions_));
  }

  void write_scans(int level, int earlier_bytes) {
    const Workload& workload = schedule_.scans[level];
    if (workload.state_bytes == 0) return;
    const std::string results = join(kernel_.stages.size(), "", [&](size_t i) {
      if (workload.accumulator_of[i] < 0) return std::string();
      return fmt::format("    state = {};\n{}", kernel_.stages[i].exclusive ? "before" : "through",
                         keep(i, workload));
    });
    append(text_, R"(
template <>
struct {0}::Scan<{1}> : {0} {{
  static constexpr int kEarlierStateBytes = {2};
{3}  FS_DEVICE void keep(State before, State through, Held& e) const {{
    State state;
{4}  }}
}};
)",
           name_, level, earlier_bytes, write_folds(kernel_, workload, expressions_), results);
  }

  const std::string& name_;
  const Computation& computation_;
  const Schedule& schedule_;
  const Kernel& kernel_;
  const int window_;
  ExpressionWriter& expressions_;
  std::string text_;
};

}  // namespace

std::string write_reference(const Expr& leaf) {
  return leaf.kind == ExprKind::kField ? fmt::format("e.field{}_{}", leaf.stage, leaf.slot)
                                       : fmt::format("e.value{}", leaf.stage);
}

std::string write_program(const std::string& name, const Computation& computation, Memory memory,
                          ExpressionWriter& expressions) {
  return ProgramWriter(name, computation, memory, expressions).write();
}

}  // namespace foldsmith
