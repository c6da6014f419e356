#include "tool/emit/generate.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "tool/emit/geometry.h"
#include "tool/emit/program.h"
#include "tool/emit/source_text.h"
#include "tool/lower/partners.h"
#include "tool/support/error.h"
#include "tool/tiling/limits.h"

namespace foldsmith {
namespace {

struct Template {
  Form form;
  std::string_view name;
  std::string_view header;
};

constexpr auto kTemplates = std::to_array<Template>({
    {Form::kHoldRows, "hold_rows", "held"},
    {Form::kSumHeldRows, "sum_held_rows", "summed"},
    {Form::kWalkRows, "walk_rows", "walked"},
    {Form::kFinishRows, "finish_rows", "walked"},
    {Form::kStartSegments, "start_segments", "segments"},
    {Form::kWalkChunks, "walk_chunks", "segments"},
    {Form::kFindSieve, "find_sieve", "sifted"},
    {Form::kSiftRows, "sift_rows", "sifted"},
    {Form::kRankHeldRows, "rank_held_rows", "ranked"},
    {Form::kRankRows, "rank_rows", "ranked"},
    {Form::kFindPeaks, "find_peaks", "ranked"},
    {Form::kRankSegments, "rank_segments", "ranked"},
    {Form::kRankShortSegments, "rank_short_segments", "ranked"},
    {Form::kFindPeaksOfChunks, "find_peaks_of_chunks", "ranked"},
});
static_assert(is_indexed_by(kTemplates, &Template::form));

/// A GPU function's parameters, and what the loader passes for each.
struct Parameters {
  FormulaTable& formulas;
  const Case& own;
  std::vector<std::string> declarations;
  std::vector<Argument> arguments;

  // These return the parameter's name.

  std::string add(std::string_view type, const std::string& name, Argument::Kind kind,
                  size_t index) {
    declarations.push_back(fmt::format("{} {}", type, name));
    arguments.push_back({kind, static_cast<uint16_t>(index)});
    return name;
  }

  /// A pointer to `type`. Returns an expression for it.
  std::string add_array(const std::string& type, bool may_alias, const std::string& name,
                        Home home) {
    using enum Argument::Kind;
    const std::string pointer = type + (may_alias ? "*" : "* __restrict__");
    if (home.kind != Home::Kind::kScratch) {
      return add(pointer, name, home.kind == Home::Kind::kInput ? kInput : kOutput, home.index);
    }
    add(pointer, name, kWorkspace, 0);
    return moved(name, type, own.scratch_starts[home.index]);
  }

  /// An expression for the parameter `pointer`, so many bytes on.
  std::string moved(const std::string& pointer, std::string_view type, const Formula& bytes) {
    if (bytes.is(0)) return pointer;
    return fmt::format(
        "{} + {} / sizeof({})", pointer,
        bytes.is_constant() ? std::to_string(bytes.min()) : add({pointer + "_offset", kI64, bytes}),
        type);
  }

  std::string add(const LaunchValue& value) {
    return add(spelling_of(value.type), value.name,
               value.type.is_64_bit ? Argument::Kind::kValue64 : Argument::Kind::kValue32,
               formulas.add(own.resolved(value.formula)));
  }
};

/// Adds the parameters that make up a Program, and returns its members' initializers.
std::vector<std::string> add_program_members(const Case& own, const Function& function,
                                             Parameters& parameters) {
  const Kernel& kernel = own.phase.kernel;
  const Computation& computation = own.computation;
  using Kind = Argument::Kind;
  std::vector<std::string> members;
  for (int i = 0; i < std::ssize(kernel.inputs); ++i) {
    const bool may_alias = std::ranges::count(kernel.outputs, i, &Operand::may_alias) != 0;
    members.push_back(
        parameters.add_array(fmt::format("const {}", storage_type(kernel.inputs[i].dtype)),
                             may_alias, fmt::format("in{}", i), own.phase.inputs[i]));
  }
  for (size_t view = members.size(); view < computation.sources.size(); ++view) {
    members.push_back(members[computation.sources[view]]);
  }
  for (size_t i = 0; i < kernel.outputs.size(); ++i) {
    const Operand& output = kernel.outputs[i];
    members.push_back(parameters.add_array(std::string(storage_type(output.dtype)),
                                           output.may_alias >= 0, fmt::format("out{}", i),
                                           own.phase.outputs[i]));
  }
  for (size_t i = 0; i < kernel.scalars.size(); ++i) {
    members.push_back(parameters.add(scalar_type(kernel.scalars[i]), fmt::format("scalar{}", i),
                                     Kind::kScalar, i));
  }
  const auto add_size = [&](const std::string& name, const Formula& size) {
    members.push_back(size.is_constant() ? std::to_string(size.min())
                                         : parameters.add({name, kI64, size}));
  };
  const Space& space = computation.demands.space;
  // Each team of a segment gives its Program the count of its own.
  const Formula count = space.segments ? 0 : total_extent(space, true);
  const Formula walked = function.traversal.count();
  if (function.form == Form::kWalkRows && function.walk.moves_back && !count.is_constant() &&
      walked.max() <= UINT32_MAX) {
    // Its bounds make dividing by it cheaper.
    members.push_back(fmt::format("Bounded<{}, {}>{{{}}}", walked.min(), walked.max(),
                                  parameters.add({"count", kU32, count})));
  } else {
    add_size("count", count);
  }
  for (const int dim : computation.dims_read) {
    add_size(fmt::format("dim{}", dim), Formula::dim(dim, space.dims[dim]));
    // This tells the compiler which low bits are 0, so that neighbours share a block of random().
    const int64_t multiple = space.dims[dim].multiple_of;
    if (multiple % 2 == 0) members.back() += fmt::format(" & {}", -(multiple & -multiple));
  }
  return members;
}

class KernelWriter {
 public:
  KernelWriter(const Kernel& kernel, const Target& target, const Knobs& knobs, bool shortcuts)
      : kernel_(kernel), target_(target) {
    result_.plan = JoinedPlan(kernel, target, knobs, shortcuts);
  }

  /// Nothing if a fat binary cannot hold its dispatch.
  std::optional<GeneratedKernel> write() {
    Dispatch& dispatch = result_.dispatch;
    if (result_.plan.most_variants > runtime::kMaxVariants) return std::nullopt;
    for (const Case& own : result_.plan.cases) {
      if (own.is_general) add_requirements(own);
    }
    for (const PlannedVariant& planned : result_.plan.variants) {
      Variant variant{planned.name,
                      formulas_.add(planned.condition),
                      formulas_.add(planned.workspace_bytes),
                      {},
                      static_cast<uint16_t>(planned.phase)};
      for (const PlannedLaunch& launch : planned.launches) variant.launches.push_back(add(launch));
      dispatch.variants.push_back(std::move(variant));
    }
    dispatch.nodes = formulas_.nodes();
    if (dispatch.nodes.size() > runtime::kMaxFormulaNodes) return std::nullopt;
    result_.source = fmt::format(
        "// Generated by foldsmith: the kernel {}.\n{}\nnamespace fs {{\n\n"
        "static_assert(kWaveSize == {});\n{}\n}}  // namespace fs\n",
        kernel_.name, fmt::join(includes_, ""), target_.wave_size, text_);
    result_.needs_device_libraries = expressions_.needs_device_libraries();
    result_.needs_fp8_conversions =
        target_.fp8 != Fp8Conversions::kNone &&
        std::ranges::any_of(kernel_.outputs, [&](const Operand& out) {
          // gfx950 converts to these too, which the same compile for its own processor brings.
          const bool is_later = out.dtype == DType::kBF16 || out.dtype == DType::kF4E2M1;
          return is_fp8(out.dtype) || (is_later && target_.processor == "gfx950");
        });
    return std::move(result_);
  }

 private:
  void add_requirements(const Case& own) {
    std::vector<Requirement>& all = result_.dispatch.requirements;
    for (const Precondition& limit : limits_of(own.phase.kernel, own.computation.demands)) {
      const NodeId condition = formulas_.add(limit.condition);
      if (std::ranges::count(all, condition, &Requirement::condition) == 0) {
        all.push_back({limit.kind, condition, limit.message});
      }
    }
  }

  /// Returns the program's name.
  std::string add_program(const Case& own, Memory memory) {
    constexpr std::array kNames = {"HoldingValues", "HoldingInputs", "Reloading"};
    std::string name = own.prefix + kNames[static_cast<size_t>(memory)];
    if (std::ranges::any_of(own.computation.schedule(memory).kernel.inputs, is_partner)) {
      includes_.insert("#include \"partners.h\"\n");
    }
    if (written_.insert(name).second) {
      append(text_, "\nnamespace {{\n{}}}  // namespace\n",
             write_program(name, own.computation, memory, expressions_));
    }
    return name;
  }

  /// Writes the launch's function, unless an earlier one has it too.
  Launch add(const PlannedLaunch& planned) {
    const Function& function = result_.plan.functions[planned.function];
    const Case& own = result_.plan.case_of(planned.function);
    GeometrySource geometry = write_geometry(fmt::format("Geometry{}", planned.function), function);
    Parameters parameters{formulas_, own};
    const std::vector<std::string> members = add_program_members(own, function, parameters);
    std::string prologue;
    if (geometry.uses_workspace) {
      parameters.add("u32* __restrict__", "workspace", Argument::Kind::kWorkspace, 0);
      const Formula& scratch_bytes = own.scratch_starts.back();
      if (!scratch_bytes.is(0)) {
        prologue = "  workspace = " + parameters.moved("workspace", "u32", scratch_bytes) + ";\n";
      }
    }
    const auto before_values = std::ssize(parameters.arguments);
    for (LaunchValue& value : geometry.values) {
      if (value.is_pass) value.formula = planned.pass;
      parameters.add(value);
    }
    // Only the first 14 words can be preloaded, so those come first that the loads need.
    const auto advance_values = [&](auto& list) {
      std::rotate(list.begin() + std::ssize(own.phase.inputs), list.begin() + before_values,
                  list.end());
    };
    advance_values(parameters.declarations);
    advance_values(parameters.arguments);
    Launch launch{
        .symbol = fmt::format("{}__{}", kernel_.name, function.name),
        .grid = {formulas_.add(function.tiles.grid), formulas_.add(planned.height),
                 formulas_.add(function.tiles.layers)},
        .block = {static_cast<uint32_t>(planned.block == 0 ? function.tiles.block : planned.block),
                  1, 1},
        .arguments = parameters.arguments};
    if (!written_.insert(launch.symbol).second) return launch;

    const Template& kernel_template = kTemplates[static_cast<size_t>(function.form)];
    includes_.insert(fmt::format("#include \"kernels/{}.h\"\n", kernel_template.header));
    const std::string program = add_program(own, function.memory);
    append(text_,
           "\nnamespace {{\n{}}}  // namespace\n\nFS_KERNEL({}) {}(\n    {}) {{\n{}  {}({}{{{}}},\n"
           "      {});\n}}\n",
           geometry.text, function.tiles.block, launch.symbol,
           fmt::join(parameters.declarations, ",\n    "), prologue, kernel_template.name, program,
           fmt::join(members, ", "), geometry.initializer);
    return launch;
  }

  const Kernel& kernel_;
  const Target& target_;
  GeneratedKernel result_;
  FormulaTable formulas_;
  ExpressionWriter expressions_{write_reference};
  std::set<std::string> includes_ = {"#include \"lanes.h\"\n"};
  std::set<std::string> written_;  ///< The names of programs and functions.
  std::string text_;
};

}  // namespace

GeneratedKernel generate_kernel(const Kernel& kernel, const Target& target, const Knobs& knobs) {
  for (const bool shortcuts : {true, false}) {
    if (auto generated = KernelWriter(kernel, target, knobs, shortcuts).write())
      return *std::move(generated);
  }
  throw Error(fmt::format(
      "{} needs more than the limit of {} formulas or {} variants to choose its launches; "
      "give it fewer common values, bound or fix some of its dims, or make two kernels of it",
      kernel.name, runtime::kMaxFormulaNodes, runtime::kMaxVariants));
}

}  // namespace foldsmith
