#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "tool/cli/command.h"
#include "tool/cli/recipes.h"
#include "tool/spec/c_names.h"
#include "tool/spec/vocabulary.h"
#include "tool/support/error.h"
#include "tool/support/files.h"

namespace foldsmith::cli {
namespace {

constexpr std::string_view kStarter =
    R"toml(# Reduction kernels for AMD GPUs. `foldsmith build` compiles this file, and
# `foldsmith explain` shows how each kernel will run.
format = 1
name = "@NAME@"  # Gives @NAME@.fatbin, @NAME@.h and @NAME@.c.
targets = ["gfx90a", "gfx942", "gfx11xx"]  # gfx11xx is every gfx11 part.

# Each [kernel.NAME] becomes a C function: this one is @NAME@_total.
[kernel.total]
# sum prod min max absmax argmin argmax mean center var std rms norm1 norm2
# logsumexp any all count_nonzero bit_and bit_or bit_xor topk argtopk custom
op = "sum"
dtype = "f32"  # bool, i8 to i64, u8 to u64, f16, bf16, f32, f64 or an fp8 type.
shape = ["n"]  # A number is compiled in; a name is given at launch.

[kernel.row_argmax]
op = "argmax"
dtype = ["f16", "bf16"]  # A list makes row_argmax_f16 and row_argmax_bf16.
shape = ["batch", 32000]
axes = [-1]  # The axes to reduce; all of them by default.
dims.batch = { max = 512 }  # Bounds mean fewer variants, and are checked at launch.

# Work before and after the reduction is fused into the same pass.
[kernel.rms_rstd]
op = "mean"
dtype = "bf16"
out_dtype = "f32"
shape = ["rows", 4096]
axes = [1]
scalars = { eps = "f32" }  # Given at launch.
map = "x * x"  # For each element.
finish = "rsqrt(acc + eps)"  # For each result.
)toml";

constexpr std::string_view kDefaultName = "kernels";

/// The file's stem, as near as a spec's name can come to it.
std::string name_for(const std::filesystem::path& path) {
  std::string name = path.stem().string();
  std::ranges::replace_if(name, [](char c) { return !spec::is_word_part(c); }, '_');
  return spec::spec_name_problem(name).empty() ? name : std::string(kDefaultName);
}

std::string starter(const std::string& name) {
  constexpr std::string_view kMark = "@NAME@";
  std::string text(kStarter);
  for (size_t at = text.find(kMark); at != std::string::npos; at = text.find(kMark, at)) {
    text.replace(at, kMark.size(), name);
  }
  return text;
}

int list_recipes() {
  size_t width = 0;
  for (const Recipe& recipe : recipes()) width = std::max(width, recipe.name().size());
  std::map<std::string_view, std::string> groups;
  for (const Recipe& recipe : recipes()) {
    groups[recipe.group()] += fmt::format("  {:<{}}  {}\n", recipe.name(), width, recipe.summary());
  }
  for (const auto& [heading, lines] : groups) fmt::print("{}\n{}\n", heading, lines);
  fmt::print("To write one: foldsmith init --recipe NAME\n");
  return 0;
}

const Recipe& find_recipe(const std::string& typed) {
  std::string name = spec::lower_case(typed);
  std::ranges::replace(name, '-', '_');
  std::vector<std::string_view> names;
  for (const Recipe& recipe : recipes()) {
    if (recipe.name() == name || recipe.file == name) return recipe;
    names.push_back(recipe.name());
  }
  throw UsageError(
      fmt::format("there is no recipe {}{}", spec::quote(typed), spec::suggest(name, names)));
}

/// A recipe takes its name from its file, so that several can be joined, unless that cannot be one.
std::string spec_for(const std::filesystem::path& path, const Recipe* recipe) {
  const std::string name = name_for(path);
  if (recipe == nullptr) return starter(name);
  const bool needs_name = path != "-" && name != path.stem();
  return (needs_name ? fmt::format("name = \"{}\"\n\n", name) : "") + std::string(recipe->text);
}

int init(const Arguments& arguments) {
  const std::optional<std::string> wanted = arguments.text("recipe");
  if (arguments.has("list")) {
    if (wanted || !arguments.operands.empty())
      throw UsageError("--list takes no recipe and no file");
    return list_recipes();
  }
  const Recipe* recipe = wanted ? &find_recipe(*wanted) : nullptr;
  std::filesystem::path path = arguments.operands.empty() ? "" : arguments.operands.front();
  if (path == "-") {
    fmt::print("{}", spec_for(path, recipe));
    return 0;
  }
  if (!path.has_filename() || std::filesystem::is_directory(path)) {
    path /= recipe != nullptr ? recipe->name() : kDefaultName;
  }
  if (!path.has_extension()) path += ".toml";
  if (std::filesystem::exists(std::filesystem::symlink_status(path))) {
    throw Error(fmt::format("{} exists already; name another file", path.string()));
  }
  if (path.has_parent_path()) make_folder(path.parent_path());
  write_file(path, spec_for(path, recipe));
  fmt::print("wrote {0}; next: foldsmith build {0} -o out\n", path.string());
  return 0;
}

const Registration kInitCommand([] {
  return Command{
      .name = "init",
      .summary = "Write a commented starter spec, or a recipe.",
      .operands = "[FILE]",
      .max_operands = 1,
      .options = {{"list", "", "name the recipes"}, {"recipe", "NAME", "write this recipe"}},
      .examples =
          "  foldsmith init              # writes kernels.toml\n"
          "  foldsmith init norms.toml\n"
          "  foldsmith init --recipe rms_norm   # writes rms_norm.toml\n"
          "  foldsmith init -            # prints it\n",
      .run = init,
  };
});

}  // namespace
}  // namespace foldsmith::cli
