#pragma once

#include "tool/spec/draft.h"
#include "tool/spec/typing.h"

namespace foldsmith::spec {

/// Where in an output an expression stands, which decides what it can read.
enum class Context : uint8_t {
  kElement,  ///< `map`, `where` and `each`.
  kCombine,  ///< A custom state's `identity` and `combine`.
  kResult,   ///< `finish`.
};

inline constexpr std::string_view kIsState = "is a state; name one of its fields after a dot";

Value leaf(ExprKind kind, DType type, size_t slot = 0, size_t stage = 0);
Value stored_as(DType storage, Value value);

/// The names that a kernel's expressions can see, as its outputs are checked one after another.
class Names {
 public:
  /// Both must outlive this. Only the kernel's axes and inputs are read.
  Names(const KernelDraft& draft, const Kernel& kernel) : draft_(draft), kernel_(kernel) {}

  /// Without a type, an error has been noted for it.
  void add_input(const Operand& input, bool has_type);
  /// A field of the state of the output being checked.
  void add_field(const std::string& name, std::optional<Value> value);
  /// Moves on to the next output. Without a value, an error has been noted for this one.
  void end_output(std::optional<Value> value);

  /// `own`, and after it the names that any output has in this context.
  Scope scope(Context context, const Syntax& syntax, Scope own) const;

  /// What `node` means: a kAt of `array`, whose operands are what ':' stands for. The array's kOwn
  /// axes match the last of `matched`.
  Binding subscripted(const Syntax& node, const Operand& array, Value element,
                      const std::vector<int>& matched, Context context) const;

  /// How far `index` and `count` go in the output being checked.
  Reach reach_of_index() const;
  Reach reach_of_count() const;

 private:
  struct Known {
    Binding binding;
    std::vector<int> axes;  ///< Those that it varies along.
    bool per_element = false;
    bool per_segment = false;
  };

  const OutputDraft& current() const { return draft_.outputs[current_]; }
  /// The binding, or else why it cannot be read here.
  Binding in_context(const Known& known, Context context) const;
  Known coordinate(const std::string& name, int axis) const;
  Scope outputs(Context context) const;
  void add_places(Context context, const Syntax& syntax, Scope& scope) const;
  /// What `sum(NAME)` or `NAME[...]` means, where NAME is no input that takes subscripts.
  Binding part_of_top_k(const Syntax& node, const std::string& name, Context context) const;
  Binding element_of_input(const Syntax& node, Context context) const;

  const KernelDraft& draft_;
  const Kernel& kernel_;
  std::vector<Known> inputs_;
  std::vector<Known> results_;  ///< The outputs checked so far, and their fields.
  Scope own_fields_;
  size_t current_ = 0;
};

}  // namespace foldsmith::spec
