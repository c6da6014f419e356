#include "tool/emit/assemble.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "tool/emit/expression.h"
#include "tool/emit/source_text.h"

namespace foldsmith {
namespace {

/// A GPU function's parameters, and what the loader passes for each.
class Parameters {
 public:
  explicit Parameters(FormulaTable& formulas) : formulas_(formulas) {}

  std::vector<std::string> declarations;
  std::vector<Argument> arguments;

  // These return the parameter's name.

  std::string add(std::string_view type, const std::string& name, Argument::Kind kind,
                  size_t index) {
    declarations.push_back(fmt::format("{} {}", type, name));
    arguments.push_back({kind, static_cast<uint16_t>(index)});
    return name;
  }

  std::string add(const LaunchValue& value) {
    return add(spelling_of(value.type), value.name,
               value.type.is_64_bit ? Argument::Kind::kValue64 : Argument::Kind::kValue32,
               formulas_.add(value.formula));
  }

 private:
  FormulaTable& formulas_;
};

std::string pointer_to(DType type, bool may_alias) {
  return fmt::format("{}*{}", storage_type(type), may_alias ? "" : " __restrict__");
}

/// Adds the parameters that make up a computation, and returns its members' initializers.
std::vector<std::string> add_computation(const Kernel& kernel, const FamilySource& parts,
                                         Parameters& parameters) {
  using Kind = Argument::Kind;
  std::vector<std::string> members;
  for (int i = 0; i < std::ssize(kernel.inputs); ++i) {
    const bool may_alias = std::ranges::count(kernel.outputs, i, &Operand::may_alias) != 0;
    members.push_back(parameters.add("const " + pointer_to(kernel.inputs[i].dtype, may_alias),
                                     fmt::format("in{}", i), Kind::kInput, i));
  }
  for (size_t i = 0; i < kernel.outputs.size(); ++i) {
    const Operand& output = kernel.outputs[i];
    members.push_back(parameters.add(pointer_to(output.dtype, output.may_alias >= 0),
                                     fmt::format("out{}", i), Kind::kOutput, i));
  }
  for (size_t i = 0; i < kernel.scalars.size(); ++i) {
    members.push_back(parameters.add(scalar_type(kernel.scalars[i]), fmt::format("scalar{}", i),
                                     Kind::kScalar, i));
  }
  for (const LaunchValue& size : parts.sizes) {
    members.push_back(size.formula.is_constant() ? std::to_string(size.formula.min())
                                                 : parameters.add(size));
  }
  return members;
}

/// Appends the function to `source`, unless it is there already.
Launch write_function(const Kernel& kernel, const FamilySource& parts,
                      const FunctionSource& written, FormulaTable& formulas, std::string& source) {
  const auto& [function, kernel_template, computation, geometry, is_repeat] = written;
  Parameters parameters(formulas);
  const std::vector<std::string> members = add_computation(kernel, parts, parameters);
  if (!geometry.workspace_type.empty()) {
    parameters.add(geometry.workspace_type + "* __restrict__", "workspace",
                   Argument::Kind::kWorkspace, 0);
  }
  for (const LaunchValue& value : geometry.values) parameters.add(value);

  Launch launch{.symbol = fmt::format("{}__{}", kernel.name, function.name),
                .block = {static_cast<uint32_t>(function.block), 1, 1},
                .arguments = parameters.arguments};
  std::ranges::transform(function.grid, launch.grid,
                         [&](const Formula& extent) { return formulas.add(extent); });
  if (is_repeat) return launch;
  append(source,
         "\nnamespace {{\n{}}}  // namespace\n\nFS_KERNEL({}) {}(\n    {}) {{\n  {}({}{{{}}},\n"
         "      {});\n}}\n",
         geometry.text, function.block, launch.symbol,
         fmt::join(parameters.declarations, ",\n    "), kernel_template, computation,
         fmt::join(members, ", "), geometry.initializer);
  return launch;
}

/// Appends the definitions and functions to `source`, and the variants to `dispatch`.
void write_parts(const Kernel& kernel, const FamilySource& parts, FormulaTable& formulas,
                 std::string& source, Dispatch& dispatch) {
  append(source, "\nnamespace {{\n{}}}  // namespace\n", parts.definitions);
  std::set<std::string> launched;
  for (const PlannedVariant& variant : parts.plan.variants) {
    for (const int place : variant.functions) launched.insert(parts.functions[place].function.name);
  }
  std::vector<Launch> launches;
  for (const FunctionSource& written : parts.functions) {
    launches.push_back(launched.contains(written.function.name)
                           ? write_function(kernel, parts, written, formulas, source)
                           : Launch{});
  }
  for (const PlannedVariant& variant : parts.plan.variants) {
    dispatch.variants.push_back(
        {variant.name, formulas.add(variant.condition), formulas.add(variant.workspace_bytes)});
    for (const int function : variant.functions) {
      dispatch.variants.back().launches.push_back(launches[function]);
    }
  }
}

}  // namespace

GeneratedKernel assemble_kernel(const Kernel& kernel, const Target& target, FamilySource parts,
                                std::vector<SpecialSource> specials) {
  std::set<std::string_view> headers = {parts.header};
  for (const SpecialSource& special : specials) headers.insert(special.parts.header);
  std::string source = fmt::format(
      "// Generated by foldsmith: the kernel {}.\n#include \"{}\"\n\nnamespace fs {{\n\n"
      "static_assert(kWaveSize == {});\n",
      kernel.name, fmt::join(headers, "\"\n#include \""), target.wave_size);
  Dispatch dispatch;
  FormulaTable formulas;
  for (const Precondition& precondition : parts.plan.preconditions) {
    dispatch.requirements.push_back(
        {precondition.kind, formulas.add(precondition.condition), precondition.message});
  }
  std::vector<PlannedVariant> variants;
  for (auto& [name, guard, special] : specials) {
    for (FunctionSource& written : special.functions) written.function.name.insert(0, name + "_");
    for (PlannedVariant& variant : special.plan.variants) {
      variant.name.insert(0, name + "_");
      variant.condition = both(guard, variant.condition);
      variants.push_back(variant);
      for (int& place : variants.back().functions) place += std::ssize(parts.functions);
    }
    append(source, "\nnamespace {} {{\n", name);
    write_parts(kernel, special, formulas, source, dispatch);
    append(source, "\n}}  // namespace {}\n", name);
    parts.functions.insert(parts.functions.end(), special.functions.begin(),
                           special.functions.end());
    parts.needs_device_libraries |= special.needs_device_libraries;
    parts.needs_fp8_conversions |= special.needs_fp8_conversions;
  }
  write_parts(kernel, parts, formulas, source, dispatch);
  parts.plan.variants.insert(parts.plan.variants.begin(), variants.begin(), variants.end());
  dispatch.nodes = formulas.nodes();
  return {source + "\n}  // namespace fs\n", parts.needs_device_libraries,
          parts.needs_fp8_conversions, std::move(dispatch), std::move(parts)};
}

}  // namespace foldsmith
