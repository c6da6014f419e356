#include "tool/spec/vocabulary.h"

#include <fmt/format.h>

#include <algorithm>

#include "tool/spec/limits.h"
#include "tool/spec/lookalikes.h"

namespace foldsmith::spec {
namespace {

/// The rows of a table, by their own names and their aliases.
template <const auto& kTable, auto kKey>
struct Vocabulary {
  using Value = std::remove_cvref_t<decltype(kTable[0].*kKey)>;
  std::string_view what;
  std::optional<std::string> (*advise)(std::string_view name);

  static std::vector<std::string_view> spellings() {
    std::vector<std::string_view> names;
    for (const auto& row : kTable) names.push_back(row.name);
    for (const auto& row : kTable) std::ranges::copy(row.aliases, std::back_inserter(names));
    std::erase(names, "");
    return names;
  }

  static std::optional<Value> find(std::string_view name) {
    const std::string lowered = lower_case(name);
    for (const auto& row : kTable) {
      if (row.name == lowered || (!name.empty() && std::ranges::count(row.aliases, lowered) != 0)) {
        return row.*kKey;
      }
    }
    return std::nullopt;
  }

  std::optional<Value> read(const Node& node, Diagnostics& diagnostics) const {
    if (!expect(node, Node::Kind::kString, diagnostics)) return std::nullopt;
    const std::optional<Value> value = find(node.text);
    if (!value) {
      std::vector<std::string_view> names = spellings();
      if (closest(node.text, names).empty()) names.resize(kTable.size());
      diagnostics.error(node.at,
                        fmt::format("unknown {} {}{}", what, quote(node.text),
                                    advise(node.text).value_or(suggest(node.text, names))));
    }
    return value;
  }
};

using OpWords = Vocabulary<kOps, &OpInfo::op>;
using DTypeWords = Vocabulary<kDTypes, &DTypeInfo::type>;

}  // namespace

std::string_view advise_on_key(std::string_view key) {
  if (std::ranges::count(kSpecKeys, key) != 0) return " here; it belongs above the first [header]";
  if (std::ranges::count(kKernelKeys, key) != 0) return " here; it belongs under [kernel.NAME]";
  if (key == "along")
    return " here; it belongs to an input or an output, as in inputs.w = { along = [1] }";
  if (key == "at") return " here; it belongs to one of 'outputs'";
  if (key == "epsilon") return "; did you mean 'eps'?";
  if (key == "mask") return "; did you mean 'where'?";
  if (key == "alias") return "; did you mean 'may_alias'?";
  if (key == "store" || key == "stored") return "; an output takes 'stored = false'";
  if (key == "scale") return "; list it in 'scalars', and use it in an expression";
  if (key == "target") return "; 'targets' belongs above the first [header]";
  if (key == "dim") return "; 'axes' lists the axes to reduce, and 'dims' bounds named extents";
  if (key == "ddof" || key == "unbiased") return "; did you mean 'correction'?";
  if (key == "keepdim" || key == "keepdims") return "; an output has the same bytes either way";
  return "";
}

std::vector<std::string_view> op_spellings() { return OpWords::spellings(); }
std::vector<std::string_view> dtype_spellings() { return DTypeWords::spellings(); }
std::optional<Op> find_op(std::string_view name) { return OpWords::find(name); }
std::optional<DType> find_dtype(std::string_view name) { return DTypeWords::find(name); }

std::optional<Op> read_op(const Node& node, Diagnostics& diagnostics) {
  return OpWords{"op", advise_on_op}.read(node, diagnostics);
}

std::optional<DType> read_dtype(const Node& node, Diagnostics& diagnostics) {
  return DTypeWords{"type", advise_on_dtype}.read(node, diagnostics);
}

std::string name_problem(std::string_view name) {
  if (name.empty() || !is_letter(name.front())) return "it must start with a letter";
  if (!std::ranges::all_of(name, is_word_part)) return "use only letters, digits and '_'";
  if (name.find("__") != std::string_view::npos) return "C++ reserves names that hold '__'";
  if (name.size() > kMaxNameLength) {
    return fmt::format("it is longer than the limit of {} characters", kMaxNameLength);
  }
  return "";
}

bool check_name(std::string_view name, Offset at, Diagnostics& diagnostics) {
  const std::string problem = name_problem(name);
  if (problem.empty()) return true;
  diagnostics.error(at, fmt::format("{} cannot be a name: {}", quote(name), problem));
  return false;
}

}  // namespace foldsmith::spec
