#include "tool/spec/reader.h"

#include <fmt/format.h>

#include "tool/spec/c_names.h"
#include "tool/spec/gradient/backward.h"
#include "tool/spec/kernel.h"
#include "tool/spec/limits.h"
#include "tool/spec/vocabulary.h"
#include "tool/support/error.h"

namespace foldsmith {
namespace spec {
namespace {

/// The words of a list of targets, as views into it.
std::vector<std::string_view> target_words(std::string_view list) {
  constexpr std::string_view kSeparators = ",; \t\r\n";
  std::vector<std::string_view> words;
  for (size_t at = list.find_first_not_of(kSeparators); at != std::string_view::npos;) {
    const size_t end = list.find_first_of(kSeparators, at);
    words.push_back(list.substr(at, end - at));
    at = list.find_first_not_of(kSeparators, end);
  }
  return words;
}

std::vector<TargetName> read_targets(const Node& root, Diagnostics& diagnostics) {
  const Node* list = root.find("targets");
  if (list == nullptr) return {{"gfx90a"}, {"gfx942"}, {"gfx11xx"}};
  std::vector<TargetName> targets;
  bool readable = true;
  for (const Node& item : list->items()) {
    readable = expect(item, Node::Kind::kString, diagnostics) && readable;
    for (const std::string_view word : target_words(item.text)) {
      const auto [line, column] =
          diagnostics.position(item.text_at[word.data() - item.text.data()]);
      targets.push_back({lower_case(word), line, column});
    }
  }
  if (targets.empty() && readable) {
    diagnostics.error(list->at, "the list is empty; leave 'targets' out for the default ones");
  } else if (targets.size() > kMaxTargets) {
    diagnostics.error(list->at, fmt::format("more than the limit of {} targets", kMaxTargets));
  }
  return targets;
}

std::string read_name(const Node& root, const std::filesystem::path& path,
                      Diagnostics& diagnostics) {
  const Node* node = root.find("name");
  if (node != nullptr && !expect(*node, Node::Kind::kString, diagnostics)) return "NAME";
  std::string name = node != nullptr ? node->text : path.stem().string();
  const std::string problem = spec_name_problem(name);
  if (problem.empty()) return name;
  if (node != nullptr) {
    diagnostics.error(node->at, fmt::format("{} cannot be a name: {}", quote(name), problem));
  } else {
    diagnostics.error(0, fmt::format("the file's name, {}, cannot be the spec's: {}; start the "
                                     "file with name = \"NAME\"",
                                     quote(name), problem));
  }
  return "NAME";
}

/// Expands and checks all the kernels of a spec.
class KernelList {
 public:
  explicit KernelList(Diagnostics& diagnostics) : diagnostics_(diagnostics) {}

  void read(const Node& root) {
    const Node* tables = root.find("kernel");
    if (tables != nullptr && tables->kind != Node::Kind::kTable) {
      diagnostics_.error(tables->key_at, "give each kernel a name, as in [kernel.NAME]");
      return;
    }
    if (tables == nullptr || tables->children.empty()) {
      if (!diagnostics_.has_errors()) {
        diagnostics_.error(0, "the spec has no kernel; add a table such as [kernel.NAME]");
      }
      return;
    }
    for (const Node& table : tables->children) {
      if (table.kind == Node::Kind::kTable) {
        const KernelDraft draft = read_kernel(table, diagnostics_);
        expand(draft, read_gradient(table, draft, diagnostics_));
      } else {
        diagnostics_.error(
            table.key_at,
            fmt::format("{} is not a kernel's table, as in [kernel.NAME]", quote(table.key)));
      }
    }
    for (const auto& [at, why] : refusals_) diagnostics_.error(at, why);
  }

  std::vector<Kernel> take() { return std::move(kernels_); }
  const std::map<std::string, Offset>& places() const { return places_; }

 private:
  void expand(const KernelDraft& draft, const GradientList& gradient) {
    const bool named = check_name(draft.name, draft.at, diagnostics_);
    const auto& ops = draft.ops.values;
    const auto& dtypes = draft.dtypes.values;
    for (size_t i = 0; i < std::max<size_t>(ops.size(), 1); ++i) {
      for (size_t j = 0; j < std::max<size_t>(dtypes.size(), 1); ++j) {
        count(draft);
        Choice choice;
        if (i < ops.size()) choice.op = ops[i];
        if (j < dtypes.size()) choice.dtype = dtypes[j].value;
        const KernelDraft resolved = with_dtype(draft, choice.dtype.value_or(DType::kF32));
        Kernel kernel = check_kernel(resolved, choice, diagnostics_);
        if (draft.ops.is_list && choice.op) append(kernel.name, name_of(choice.op->value));
        if (draft.dtypes.is_list && choice.dtype) append(kernel.name, name_of(*choice.dtype));
        if (named) claim(kernel.name, draft.at);
        if (diagnostics_.has_errors()) continue;
        for (const Located<int>& input : gradient) kernel.gradient.push_back(input.value);
        kernel.format = least_format(kernel);
        kernel.definition = write_definition(kernel, resolved);
        kernels_.push_back(std::move(kernel));
        if (!gradient.empty() && !diagnostics_.is_built) add_backward(resolved, gradient);
      }
    }
  }

  /// Of the last kernel. What a list has added to that one's name stays at the end.
  void add_backward(const KernelDraft& draft, const GradientList& gradient) {
    const std::string name =
        draft.name + "_backward" + kernels_.back().name.substr(draft.name.size());
    count(draft);
    claim(name, gradient.front().at);
    if (diagnostics_.has_errors()) return;
    try {
      kernels_.push_back(
          derive_backward(draft, kernels_.back(), gradient, name, diagnostics_.text()));
    } catch (const Refusal& refusal) {
      refusals_.push_back(refusal);
    }
  }

  static void append(std::string& name, std::string_view suffix) { (name += '_') += suffix; }

  void count(const KernelDraft& draft) {
    terms_ += draft.terms;
    if (++count_ > kMaxKernels) {
      diagnostics_.fatal(draft.at, fmt::format("more than the limit of {} kernels, once lists are "
                                               "expanded",
                                               kMaxKernels));
    }
    if (terms_ > kMaxSpecTerms) {
      diagnostics_.fatal(draft.at, fmt::format("the spec's expressions have more than the limit "
                                               "of {} terms, once lists are expanded",
                                               kMaxSpecTerms));
    }
  }

  void claim(const std::string& name, Offset at) {
    if (!check_name(name, at, diagnostics_)) return;
    if (const auto [first, is_new] = places_.emplace(name, at); !is_new) {
      diagnostics_.error(at, fmt::format("the kernel on line {} is named {} too, once lists are "
                                         "expanded",
                                         diagnostics_.position(first->second).line, quote(name)));
    }
  }

  Diagnostics& diagnostics_;
  std::vector<Kernel> kernels_;
  std::map<std::string, Offset> places_;
  std::vector<Refusal> refusals_;  ///< They wait, since no kernel is derived after an error.
  size_t count_ = 0;
  size_t terms_ = 0;
};

Spec parse(std::string_view text, const std::filesystem::path& path, bool is_built) {
  if (text.size() > kMaxSpecBytes) {
    throw SourceError(fmt::format("{}:1:1: error: the spec is larger than the limit of {} bytes",
                                  path.string(), kMaxSpecBytes));
  }
  Diagnostics diagnostics(text, path.string());
  diagnostics.is_built = is_built;
  const Node root = parse_document(diagnostics);
  check_format(root, kFormat, diagnostics);
  expect_table(root, kSpecKeys, diagnostics, advise_on_key);
  KernelList kernels(diagnostics);
  kernels.read(root);
  Spec spec{read_name(root, path, diagnostics), read_targets(root, diagnostics), kernels.take()};
  check_c_names(spec.name, kernels.places(), diagnostics);
  diagnostics.throw_if_any();
  spec.warnings = diagnostics.warnings();
  return spec;
}

}  // namespace
}  // namespace spec

Spec parse_spec(std::string_view text, const std::filesystem::path& path) {
  return spec::parse(text, path, /*is_built=*/false);
}

Spec read_spec(const std::filesystem::path& path) {
  return parse_spec(spec::read_document(path, spec::kMaxSpecBytes), path);
}

Kernel parse_definition(std::string_view definition) {
  Spec spec = spec::parse(definition, "definition", /*is_built=*/true);
  if (spec.kernels.size() != 1) throw Error("a kernel's definition holds several kernels");
  return std::move(spec.kernels.front());
}

std::vector<std::string> split_target_list(std::string_view list) {
  std::vector<std::string> names;
  for (const std::string_view word : spec::target_words(list)) {
    names.push_back(spec::lower_case(word));
  }
  return names;
}

}  // namespace foldsmith
