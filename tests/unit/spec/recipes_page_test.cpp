// Writes the list in docs/recipes.md from the recipes themselves.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdlib>
#include <filesystem>
#include <map>
#include <set>
#include <sstream>

#include "tests/unit/spec/helpers.h"
#include "tool/cli/recipes.h"
#include "tool/ir/signature.h"
#include "tool/support/files.h"

namespace foldsmith {
namespace {

/// The comments above the recipe's group.
std::string description_of(const cli::Recipe& recipe) {
  std::string text;
  std::istringstream lines{std::string(recipe.text)};
  for (std::string line; std::getline(lines, line) && !line.starts_with("# Group: ");) {
    if (line.starts_with("# ")) text += line.substr(2) + "\n";
  }
  return text;
}

std::string table_row_of(const Signature& kernel) {
  const auto arrays = [&](const std::vector<Parameter>& parameters) {
    std::vector<std::string> cells;
    for (const Parameter& array : parameters) {
      cells.push_back(fmt::format("`{}: {}{}`", array.name, name_of(array.dtype),
                                  describe_shape(kernel, array)));
      if (array.may_alias >= 0) {
        cells.back() += fmt::format(" (may replace `{}`)", kernel.inputs[array.may_alias].name);
      }
    }
    return fmt::to_string(fmt::join(cells, ", "));
  };
  std::vector<std::string> scalars(kernel.scalars.size());
  std::ranges::transform(kernel.scalars, scalars.begin(), [](const Scalar& scalar) {
    return fmt::format("`{}: {}`", scalar.name, name_of(scalar.dtype));
  });
  return fmt::format("| `{}` | {} | {} | {} |\n", kernel.name, arrays(kernel.inputs),
                     fmt::join(scalars, ", "), arrays(kernel.outputs));
}

std::string section_of(const cli::Recipe& recipe) {
  std::string text = fmt::format("\n### [{}](../recipes/{})\n\n{}\n", recipe.name(), recipe.file,
                                 description_of(recipe));
  if (!recipe.likes().empty()) text += fmt::format("It stands in for {}.\n\n", recipe.likes());
  text += "| kernel | inputs | scalars | outputs |\n|---|---|---|---|\n";
  for (const Kernel& kernel : parse_spec(recipe.text, std::string(recipe.file)).kernels) {
    text += table_row_of(signature_of(kernel));
  }
  return text;
}

TEST(Manual, ListsTheRecipesAsTheyAre) {
  const std::filesystem::path root = FOLDSMITH_SOURCE_DIR;
  const std::set<std::filesystem::path> files(std::filesystem::directory_iterator(root / "recipes"),
                                              {});
  std::map<std::string, std::string> groups;
  for (const std::filesystem::path& path : files) {
    if (path.extension() != ".toml") continue;
    const std::string file = path.filename();
    const std::string text = read_file(path);
    const cli::Recipe recipe{file, text};
    ASSERT_NE(recipe.group(), "") << file << " needs a comment '# Group: HEADING'";
    groups[std::string(recipe.group())] += section_of(recipe);
  }

  constexpr std::string_view kMark = "<!-- The rest is generated: see CONTRIBUTING.md. -->\n";
  const std::string page = read_file(root / "docs/recipes.md");
  ASSERT_NE(page.find(kMark), std::string::npos);
  std::string fresh = page.substr(0, page.find(kMark) + kMark.size());
  for (const auto& [heading, sections] : groups) {
    fresh += fmt::format("\n## {}\n{}", heading, sections);
  }
  if (std::getenv("FOLDSMITH_TEST_REWRITE") != nullptr) {
    write_file(root / "docs/recipes.md", fresh);
  } else {
    EXPECT_EQ(page, fresh) << "To rewrite it: FOLDSMITH_TEST_REWRITE=1 ./dev ctest -R Manual";
  }
}

}  // namespace
}  // namespace foldsmith
