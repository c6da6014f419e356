#include "tool/spec/syntax.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "tool/spec/limits.h"
#include "tool/spec/lookalikes.h"
#include "tool/spec/vocabulary.h"

namespace foldsmith::spec {
namespace {

constexpr std::string_view kCoordName = "coord";

/// What people bring from other languages, and what to write here.
constexpr auto kForeignSpellings = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"**", "x * x or pow(x, y)"},
    {"=", "'=='"},
    {"and", "'&&'"},
    {"or", "'||'"},
    {"not", "'!'"},
    {"if", "CONDITION ? A : B"},
    {"where", "CONDITION ? A : B"},
});

std::string_view translate(std::string_view foreign) {
  for (const auto& [spelling, ours] : kForeignSpellings) {
    if (spelling == foreign) return ours;
  }
  return {};
}

/// Ends the parse of one expression, once its error is noted.
struct Abandoned : std::exception {};

class Parser {
 public:
  /// `places` has a position for each byte of `text`, and one for its end.
  Parser(std::string_view text, std::span<const Offset> places, Diagnostics& diagnostics)
      : text_(text), places_(places), diagnostics_(diagnostics) {}

  Syntax parse() {
    try {
      Syntax syntax = expression(kConditionalLevel);
      if (!rest().empty()) unexpected("an operator");
      return syntax;
    } catch (const Abandoned&) {
      return {.at = places_.front()};
    }
  }

 private:
  /// The text from the next token on.
  std::string_view rest() {
    next_ = std::min(text_.find_first_not_of(" \t\r\n", next_), text_.size());
    return text_.substr(next_);
  }

  Offset here() {
    rest();
    return places_[next_];
  }

  bool take(std::string_view token) {
    if (!rest().starts_with(token)) return false;
    next_ += token.size();
    return true;
  }

  /// The letters, digits, underscores and dots that come next.
  std::string_view word() {
    const std::string_view text = rest();
    return {text.begin(),
            std::ranges::find_if(text, [](char c) { return !is_word_part(c) && c != '.'; })};
  }

  [[noreturn]] void fail(Offset at, std::string message) {
    diagnostics_.error(at, std::move(message));
    throw Abandoned();
  }

  [[noreturn]] void unexpected(std::string_view wanted) {
    const std::string_view text = rest();
    if (text.empty()) fail(here(), fmt::format("expected {}, but the expression ends", wanted));
    size_t size = text.starts_with("**") ? 2 : std::max<size_t>(word().size(), 1);
    while (size < text.size() && (text[size] & 0xc0) == 0x80) ++size;
    const std::string_view token = text.substr(0, size);
    if (const std::string_view ours = translate(token); !ours.empty()) {
      fail(here(), fmt::format("there is no {}; write {}", quote(token), ours));
    }
    fail(here(), fmt::format("expected {}, not {}", wanted, quote(token)));
  }

  [[noreturn]] void too_deep(Offset at) {
    fail(at, fmt::format("the expression is deeper than the limit of {}", kMaxExpressionDepth));
  }

  void add_operand(Syntax& parent, Syntax operand) {
    parent.depth = std::max(parent.depth, operand.depth + 1);
    parent.terms += operand.terms;
    parent.operands.push_back(std::move(operand));
    if (parent.depth > kMaxExpressionDepth) too_deep(parent.at);
    if (parent.terms > kMaxKernelTerms) {
      fail(parent.at, fmt::format("more than the limit of {} terms", kMaxKernelTerms));
    }
  }

  const Operation* next_operator(bool unary) {
    if (rest().starts_with("**")) return nullptr;
    const auto* found = std::ranges::find_if(kOperations, [&](const Operation& operation) {
      return operation.precedence != 0 && (operation.arity == 1) == unary &&
             rest().starts_with(operation.spelling);
    });
    return found == kOperations.end() ? nullptr : found;
  }

  Syntax take_operator(const Operation* operation) {
    Syntax node{.kind = Syntax::Kind::kOperation, .at = here(), .operation = operation};
    take(operation->spelling);
    return node;
  }

  /// An operand, and the operators after it that bind at least as tightly as `level`.
  Syntax expression(int level) {
    // Each level of the tree may also have its own brackets.
    if (++recursion_ > 2 * kMaxExpressionDepth) too_deep(here());
    Syntax left = operand();
    bool compared = false;
    for (const Operation* operation = next_operator(false);
         operation != nullptr && operation->precedence >= level; operation = next_operator(false)) {
      if (std::exchange(compared, operation->precedence == kComparisonLevel) && compared) {
        fail(here(), "comparisons do not chain; join them with '&&' or '||'");
      }
      Syntax node = take_operator(operation);
      add_operand(node, std::move(left));
      if (operation->arity == 3) {
        add_operand(node, expression(kConditionalLevel));
        if (!take(":")) unexpected("':'");
      }
      add_operand(node, expression(operation->precedence + (operation->arity == 3 ? 0 : 1)));
      left = std::move(node);
    }
    --recursion_;
    return left;
  }

  Syntax operand() {
    if (const Operation* operation = next_operator(true)) {
      Syntax node = take_operator(operation);
      add_operand(node, expression(kUnaryLevel));
      return node;
    }
    if (take("+")) return expression(kUnaryLevel);
    if (take("(")) {
      Syntax inner = expression(kConditionalLevel);
      if (!take(")")) unexpected("')'");
      return inner;
    }
    const Offset at = here();
    const std::string_view name = word();
    if (name.empty() || name == "not") unexpected("a value");
    if (is_digit(name.front()) || name.front() == '.') return number();
    take(name);
    if (take("[")) return subscripted(name, at);
    return take("(") ? call(name, at) : name_at(std::string(name), at);
  }

  Syntax subscripted(std::string_view name, Offset at) {
    Syntax node{.kind = Syntax::Kind::kSubscripted, .at = at, .name = std::string(name)};
    for (bool has_more = true; has_more; has_more = take(",")) {
      const Offset start = here();
      add_operand(node, take(kOwnCoordinate) ? name_at(std::string(kOwnCoordinate), start)
                                             : expression(kConditionalLevel));
    }
    if (rest().starts_with(':')) fail(here(), "a subscript cannot be a slice; add to coord(AXIS)");
    if (!take("]")) unexpected("',' or ']'");
    if (rest().starts_with('[')) fail(here(), "write all subscripts in one pair of brackets");
    return node;
  }

  Syntax number() {
    Syntax node{.kind = Syntax::Kind::kInteger, .at = here()};
    const std::string_view text = rest();
    const char* const end = text.data() + text.size();
    const bool hex = text.starts_with("0x") || text.starts_with("0X");
    auto parsed = std::from_chars(text.data() + (hex ? 2 : 0), end, node.integer, hex ? 16 : 10);
    if (!hex && parsed.ptr != end &&
        std::string_view(".eE").find(*parsed.ptr) != std::string_view::npos) {
      node.kind = Syntax::Kind::kReal;
      parsed = std::from_chars(text.data(), text.data() + text.size(), node.real);
      if (parsed.ptr != end && *parsed.ptr == 'f') ++parsed.ptr;  // As C writes a float.
    }
    const size_t size = parsed.ptr - text.data();
    if (parsed.ec == std::errc::result_out_of_range) {
      fail(node.at, fmt::format("{} is out of range", quote(text.substr(0, size))));
    }
    if (parsed.ec != std::errc() || size < word().size()) {
      fail(node.at, fmt::format("{} is not a number", quote(word())));
    }
    next_ += size;
    return node;
  }

  Syntax call(std::string_view name, Offset at) {
    Syntax node{.at = at};
    if (!take(")")) {
      add_operand(node, expression(kConditionalLevel));
      while (take(",")) add_operand(node, expression(kConditionalLevel));
      if (!take(")")) unexpected("',' or ')'");
    }
    const auto* function = std::ranges::find(kOperations, name, &Operation::spelling);
    if (name == kCoordName) return coordinate(node);
    if (name == "sum" && node.operands.size() == 1 &&
        node.operands.front().kind == Syntax::Kind::kName &&
        !node.operands.front().name.ends_with(')')) {
      return name_at(fmt::format("sum({})", node.operands.front().name), at);
    }
    node.casts_to_kernel_dtype = name == kKernelDType;
    const std::optional<DType> type = node.casts_to_kernel_dtype ? DType::kF32 : find_dtype(name);
    const size_t arity = function != kOperations.end() ? function->arity : 1;
    if (function == kOperations.end() && !type) {
      unknown_function(name, at);
    } else if (node.operands.size() != arity) {
      diagnostics_.error(at, fmt::format("{} takes {} argument{}, not {}", quote(name), arity,
                                         arity == 1 ? "" : "s", node.operands.size()));
    } else if (!type) {
      node.kind = Syntax::Kind::kOperation;
      node.operation = function;
    } else {
      node.kind = Syntax::Kind::kCast;
      node.cast = *type;
    }
    return node;
  }

  /// A coordinate is a leaf, so it becomes a name.
  Syntax coordinate(const Syntax& call) {
    if (call.operands.size() == 1) {
      const Syntax& axis = call.operands.front();
      const bool is_negative =
          axis.operation != nullptr && axis.operation->kind == ExprKind::kNegate;
      const Syntax& number = is_negative ? axis.operands.front() : axis;
      if (number.kind == Syntax::Kind::kInteger && number.integer <= INT32_MAX) {
        return name_at(fmt::format("{}({})", kCoordName, to_text(axis)), call.at);
      }
    }
    diagnostics_.error(call.at, "'coord' takes the number of an axis, as in coord(1)");
    return {.at = call.at};
  }

  void unknown_function(std::string_view name, Offset at) {
    std::vector<std::string_view> names;
    for (const Operation& operation : kOperations) {
      if (operation.precedence == 0) names.push_back(operation.spelling);
    }
    std::vector<std::string_view> with_casts = names;
    std::ranges::copy(dtype_spellings(), std::back_inserter(with_casts));
    with_casts.insert(with_casts.end(), {kCoordName, kKernelDType});
    if (!closest(name, with_casts).empty()) names = with_casts;
    const std::string_view ours = translate(name);
    diagnostics_.error(
        at, fmt::format("unknown function {}{}", quote(name),
                        ours.empty() ? advise_on_function(name).value_or(suggest(name, names))
                                     : fmt::format("; write {}", ours)));
  }

  std::string_view text_;
  std::span<const Offset> places_;
  Diagnostics& diagnostics_;
  size_t next_ = 0;
  size_t recursion_ = 0;
};

/// In brackets if it binds less tightly than `level`.
std::string operand_text(const Syntax& operand, int level) {
  const int own = operand.operation != nullptr ? operand.operation->precedence : 0;
  return own != 0 && own < level ? "(" + to_text(operand) + ")" : to_text(operand);
}

std::string list_text(std::span<const Syntax> operands) {
  std::vector<std::string> texts;
  for (const Syntax& operand : operands) texts.push_back(to_text(operand));
  return fmt::format("{}", fmt::join(texts, ", "));
}

std::string operation_text(const Operation& operation, std::span<const Syntax> operands) {
  const int level = operation.precedence;
  if (level == 0) return fmt::format("{}({})", operation.spelling, list_text(operands));
  if (operation.arity == 1) {
    return fmt::format("{}{}", operation.spelling, operand_text(operands[0], level));
  }
  if (operation.arity == 2) {
    return fmt::format("{} {} {}",
                       operand_text(operands[0], level + (level == kComparisonLevel ? 1 : 0)),
                       operation.spelling, operand_text(operands[1], level + 1));
  }
  return fmt::format("{} ? {} : {}", operand_text(operands[0], level + 1), to_text(operands[1]),
                     to_text(operands[2]));
}

/// Never reads back as an integer.
std::string real_text(double value) {
  const std::string text = fmt::format("{}", value);
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

}  // namespace

Syntax read_expression(const Node& node, Diagnostics& diagnostics) {
  std::string text;
  if (node.kind == Node::Kind::kInteger) {
    text = std::to_string(node.integer);
  } else if (node.kind == Node::Kind::kReal) {
    text = real_text(node.real);
  } else if (node.kind == Node::Kind::kBool) {
    text = node.integer != 0 ? "true" : "false";
  } else if (expect(node, Node::Kind::kString, diagnostics)) {
    return Parser(node.text, node.text_at, diagnostics).parse();
  } else {
    return {.at = node.at};
  }
  return Parser(text, std::vector(text.size() + 1, node.at), diagnostics).parse();
}

Syntax read_subscripts(std::string name, const Node& list, Diagnostics& diagnostics) {
  Syntax node{.kind = Syntax::Kind::kSubscripted, .at = list.at, .name = std::move(name)};
  for (const Node& item : at_most(list.items(), kMaxRank, "subscripts", diagnostics)) {
    node.operands.push_back(item.text == kOwnCoordinate ? name_at(item.text, item.at)
                                                        : read_expression(item, diagnostics));
  }
  return node;
}

std::string binding_name(const Syntax& syntax) {
  if (syntax.kind != Syntax::Kind::kSubscripted) return syntax.name;
  std::vector<std::string_view> marks;
  for (const Syntax& operand : syntax.operands) {
    marks.push_back(operand.name == kOwnCoordinate ? kOwnCoordinate : "_");
  }
  return fmt::format("{}[{}]", syntax.name, fmt::join(marks, ", "));
}

std::optional<std::string> top_k_read_by(const Syntax& node) {
  constexpr std::string_view kStart = "sum(";
  if (node.kind == Syntax::Kind::kSubscripted) return node.name;
  if (!node.name.starts_with(kStart) || node.name == kTotalOfRanks) return std::nullopt;
  return node.name.substr(kStart.size(), node.name.size() - kStart.size() - 1);
}

Syntax name_at(std::string name, Offset at) {
  return {.kind = Syntax::Kind::kName, .at = at, .name = std::move(name)};
}

std::string to_text(const Syntax& syntax) {
  switch (syntax.kind) {
    case Syntax::Kind::kInteger:
      return std::to_string(syntax.integer);
    case Syntax::Kind::kReal:
      return real_text(syntax.real);
    case Syntax::Kind::kCast:
      return fmt::format("{}({})", name_of(syntax.cast), to_text(syntax.operands[0]));
    case Syntax::Kind::kOperation:
      return operation_text(*syntax.operation, syntax.operands);
    case Syntax::Kind::kSubscripted:
      return fmt::format("{}[{}]", syntax.name, list_text(syntax.operands));
    case Syntax::Kind::kName:
    case Syntax::Kind::kInvalid:
      break;
  }
  return syntax.name;
}

std::optional<int> coordinate_axis(const Syntax& name) {
  if (!name.name.ends_with(')') || !name.name.starts_with(kCoordName)) return std::nullopt;
  return std::stoi(name.name.substr(kCoordName.size() + 1));
}

void visit(const Syntax& syntax, const std::function<void(const Syntax&)>& visitor) {
  visitor(syntax);
  for (const Syntax& operand : syntax.operands) visit(operand, visitor);
}

}  // namespace foldsmith::spec
