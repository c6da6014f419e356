#include <fmt/format.h>

#include "tool/spec/draft.h"

namespace foldsmith::spec {
namespace {

class OutputSorter {
 public:
  OutputSorter(const KernelDraft& draft, Diagnostics& diagnostics)
      : draft_(draft), outputs_(draft.outputs), diagnostics_(diagnostics) {}

  /// Stored outputs keep their order wherever what they read allows it.
  std::vector<OutputDraft> sort() {
    for (const bool stored : {true, false}) {
      for (size_t i = 0; i < outputs_.size(); ++i) {
        if (outputs_[i].stored == stored) place(i);
      }
    }
    std::vector<OutputDraft> sorted;
    for (const size_t i : placed_) sorted.push_back(outputs_[i]);
    return sorted;
  }

 private:
  void place(size_t index) {
    if (std::ranges::count(placed_, index) != 0) return;
    const OutputDraft& output = outputs_[index];
    path_.push_back(index);
    const auto follow_all = [&](const Syntax& syntax, bool per_element) {
      visit(syntax, [&](const Syntax& node) { follow(node, per_element); });
    };
    follow_all(output.map, /*per_element=*/true);
    if (output.where) follow_all(*output.where, /*per_element=*/true);
    if (output.by) follow_all(*output.by, /*per_element=*/true);
    if (output.reach) follow_all(*output.reach, /*per_element=*/false);
    for (const FieldDraft& field : output.state) follow_all(field.map, /*per_element=*/true);
    const bool is_scan = output.kind == StageKind::kScan;
    visit(output.finish, [&](const Syntax& node) {
      if (is_scan && node.name.starts_with(output.name + ".")) return;
      follow(node, is_per_element(output.kind));
    });
    if (output.subscripts) follow_all(*output.subscripts, is_per_element(output.kind));
    path_.pop_back();
    placed_.push_back(index);
  }

  /// An output may share its name with an input or with `index`. For an element those come first.
  void follow(const Syntax& node, bool per_element) {
    const std::optional<std::string> top_k = top_k_read_by(node);
    if (!top_k && (node.kind != Syntax::Kind::kName || is_built_in(node.name))) return;
    const bool may_be_input = per_element || node.kind == Syntax::Kind::kSubscripted;
    if (may_be_input && (node.name == "index" || draft_.find_input(node.name) >= 0)) return;
    const std::string name = top_k.value_or(node.name.substr(0, node.name.find('.')));
    const size_t other = std::ranges::find(outputs_, name, &OutputDraft::name) - outputs_.begin();
    if (other == outputs_.size()) return;
    if (top_k && outputs_[other].kind != StageKind::kSelect) return;
    if (other == path_.back() && !per_element) return;
    const auto start = std::ranges::find(path_, other);
    if (start == path_.end()) return place(other);
    std::string cycle;
    for (auto step = start; step != path_.end(); ++step) cycle += outputs_[*step].name + " -> ";
    diagnostics_.error(
        node.at, fmt::format("{} depends on itself, in the cycle {}{}", quote(name), cycle, name));
  }

  const KernelDraft& draft_;
  const std::vector<OutputDraft>& outputs_;
  std::vector<size_t> path_;  ///< From the output being placed, each read by the one before.
  std::vector<size_t> placed_;
  Diagnostics& diagnostics_;
};

}  // namespace

void sort_outputs(KernelDraft& draft, Diagnostics& diagnostics) {
  draft.outputs = OutputSorter(draft, diagnostics).sort();
}

}  // namespace foldsmith::spec
